"""Find the times in bed in a recording of any length."""

import numpy as np

from wristsleep.core.arrays import Bools, Floats, true_runs
from wristsleep.core.epoch_features import Columns
from wristsleep.core.settings.periods import PeriodSettings


def find_periods(columns: Columns, settings: PeriodSettings) -> list[slice]:
    """Return the epochs of each sleep period, in order."""
    counts, bpm = columns["motion_counts_30s"], columns["heart_rate_mean_30s"]
    seen = np.isfinite(counts) | np.isfinite(bpm)
    if not seen.any():
        return []
    level = np.zeros(len(bpm))
    if np.isfinite(bpm).any():
        level = np.nan_to_num(np.clip(2 * (0.25 - np.log(bpm / np.nanpercentile(bpm, 10))), -1, 1))
    evidence = np.where(np.isfinite(counts), np.where(counts > 0, -1.0, 0.5), level)
    periods: list[slice] = []
    for start, end in zip(*true_runs(_best_path(evidence, 10.0)), strict=True):
        if periods and seen[periods[-1].stop : start].sum() <= 2 * settings.longest_break_min:
            start = periods.pop().start
        periods.append(slice(int(start), int(end)))
    if periods and periods[0].start <= 60:
        periods[0] = slice(0, periods[0].stop)
    if periods and len(seen) - periods[-1].stop <= 60:
        periods[-1] = slice(periods[-1].start, len(seen))
    return [period for period in periods if seen[period].sum() >= 2 * settings.shortest_min]


def _best_path(evidence: Floats, cost: float) -> Bools:
    lead, leads = 0.0, []
    for value in evidence.tolist():
        lead = min(max(lead, -cost), cost) + value
        leads.append(lead)
    state, path = lead > 0, []
    for lead in reversed(leads):
        state = lead > 0 if abs(lead) > cost else state
        path.append(state)
    return np.array(path[::-1])
