"""Whether what was read can be one person's signal. Asked before sorting hides the evidence."""

from collections.abc import Callable
from functools import partial

import numpy as np

from wristsleep.core.arrays import Bools, Floats, in_stretches
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.limits import DAY_S
from wristsleep.io.tables.separation import overlap_row
from wristsleep.io.wrist.streams import RAW, first_of_each, is_coarse, usual_step_s

_SEVERAL = "If it holds several people, give each a file, or add a column 'subject'."
_FEWEST_ROWS = 50
"""Fewer rows than this do not show how a column behaves."""
_MOST_CODES = 12
_JUMP_BPM = 5.0
_HALF_HOUR_S = 1800.0
_MOST_CONTESTED = 0.25


def check_one_recording(
    name: object,
    kind: str,
    time_s: Floats,
    values: Floats,
    clock: Clock,
    row_number: Callable[[int], int] | None = None,
) -> None:
    """Refuse a signal whose rows, in the order written, cannot be one recording.

    `row_number` tells which row of its table a sample is.
    """
    known = _known(kind, time_s, values)
    if not known.all():
        time_s, values = time_s[known], values[known]
    if (row := overlap_row(time_s, values) or _row_of_hours_back(time_s)) is not None:
        before, after = _shown(time_s[row - 1 : row + 1], clock)
        place = f", data row {row_number(np.flatnonzero(known)[row]):,}" if row_number else ""
        raise WristsleepError(
            f"{name}{place}: the time steps back from {before} to {after}, and other values "
            f"follow. If the clock was put back or restarted, correct the later times. {_SEVERAL}"
        )
    if (at_s := _interleaved_at(kind, time_s, values)) is not None:
        raise _overlap(name, at_s, clock)


def contested(name: object, kind: str, time_s: Floats, values: Floats, clock: Clock) -> Bools:
    """Mark the stretches of an export's sorted rates or counts in which two sources take turns.

    An app that merges sources may do so now and then. More than that is refused.
    """
    mixed = in_stretches(_two_rates, time_s, values) if kind == "heart_rate" else _two_grids(time_s)
    if mixed.mean() > _MOST_CONTESTED:
        raise _overlap(name, time_s[mixed.argmax()], clock)
    return mixed


def check_restated(name: object, time_s: Floats, bpm: Floats, clock: Clock) -> None:
    """Refuse an export that gives two series of heart rates for much of its time."""
    order = np.argsort(time_s, kind="stable")
    order = order[np.isfinite(bpm[order])]
    contested(name, "heart_rate", time_s[order], bpm[order], clock)


def whole_hours_on(time_s: Floats, clock: Clock) -> str:
    """Say where the only gap is of whole hours, as if the clock had been put forward; else ""."""
    steps_s = np.diff(time_s)
    (gaps,) = np.nonzero(steps_s > _HALF_HOUR_S / 3)
    if len(gaps) != 1:
        return ""
    hours, over_s = divmod(float(steps_s[gaps[0]]), 2 * _HALF_HOUR_S)
    if not 1 <= hours <= 3 or over_s > min(2 * usual_step_s(time_s), 60):
        return ""
    return (
        f"a gap of exactly {hours:.0f} h follows {_shown(time_s[gaps], clock)[0]}. "
        "If the clock was put forward, correct the later times."
    )


def _overlap(name: object, at_s: float, clock: Clock) -> WristsleepError:
    return WristsleepError(
        f"{name}: from about {_shown(np.array([at_s]), clock)[0]}, its rows are of two "
        f"signals that overlap in time. {_SEVERAL} If the clock stepped back, export it "
        "unsorted and correct the later times."
    )


def is_mixed(kind: str, time_s: Floats, values: Floats) -> bool:
    """Tell whether rows, in the order written, hold several signals for the same time."""
    known = _known(kind, time_s, values)
    time_s, values = time_s[known], values[known]
    return bool(overlap_row(time_s, values)) or _interleaved_at(kind, time_s, values) is not None


def is_counter(values: Floats) -> bool:
    """Tell whether a column numbers the rows or adds something up, even if it starts again."""
    steps = np.diff(values[np.isfinite(values)])
    moves = steps[steps != 0]
    if len(steps) < _FEWEST_ROWS or len(moves) < 10:
        return False
    return bool(max(np.mean(moves > 0), np.mean(moves < 0)) > 0.8)


def behaves_like_movement(counts: Floats, named_counts: bool) -> bool:
    """Tell activity counts, which rest near zero and burst, from counters, codes and noise.

    Unless the column is named `counts`, its bursts must also cluster and be of many sizes.
    """
    counts = counts[np.isfinite(counts)]
    if len(counts) < _FEWEST_ROWS:
        return not (np.diff(counts) == 1).all()
    rest, high = np.quantile(counts, [0.2, 0.999])
    if counts.min() < 0 or rest > 0.1 * high or is_counter(counts):
        return False
    varied = len(np.unique(counts)) >= min(_MOST_CODES, len(counts) / 20)
    if named_counts:
        return bool(varied or counts.max() > _MOST_CODES)
    return varied and _is_autocorrelated(counts > np.median(counts))


def is_code_or_level(values: Floats) -> bool:
    """Tell whether a column holds a few lasting categories, or never comes near zero."""
    values = values[np.isfinite(values)]
    if len(values) < _FEWEST_ROWS:
        return False
    rest, high = np.quantile(values, [0.01, 0.99])
    different, rows = np.unique(values, return_counts=True)
    unusual = values[:-1] != different[rows.argmax()]
    lasting = (values[1:] == values[:-1])[unusual].sum() > 0.5 * unusual.sum()
    return bool(rest > 0.1 * high or (len(different) <= _MOST_CODES and lasting))


def behaves_like_heart_rate(bpm: Floats) -> bool:
    """Tell a heart rate, which wanders up and down, from a clock's hour, a code or noise."""
    bpm = bpm[bpm > 0]
    if len(bpm) < _FEWEST_ROWS:
        return True
    steps = np.diff(bpm)
    wanders = min(np.mean(steps > 0), np.mean(steps < 0)) > 0.02 and not is_counter(bpm)
    return bool(np.median(bpm) >= 30 and wanders and _is_autocorrelated(bpm))


def behaves_like_beats(time_s: Floats, interval_s: Floats) -> bool:
    """Tell beat intervals, which vary and add up to the time, from a sampling interval."""
    known = np.isfinite(interval_s)
    if known.sum() < _FEWEST_ROWS:
        return len(known) < _FEWEST_ROWS
    time_s, interval_s = time_s[known], interval_s[known]
    elapsed_s = np.median(time_s[10:] - time_s[:-10]) / 10
    usual_s = np.median(interval_s)
    varies = len(np.unique(interval_s)) > 10 and _is_autocorrelated(interval_s)
    return bool(varies and 0.8 * usual_s < elapsed_s < 1.5 * usual_s)


def _is_autocorrelated(values: Floats | Bools) -> bool:
    """Whether neighbours are alike, by over four standard errors of a correlation of noise."""
    centred = values - np.mean(values)
    return bool(centred[1:] @ centred[:-1] > 4 / np.sqrt(len(values)) * (centred @ centred))


def _known(kind: str, time_s: Floats, values: Floats) -> Bools:
    known = np.isfinite(time_s)
    return known if kind == "beats" else known & np.isfinite(values.reshape(len(known), -1)[:, 0])


def _shown(time_s: Floats, clock: Clock) -> list[str]:
    written = clock.format(np.clip(time_s, -1e11, 1e11)).tolist()
    return [each if isinstance(each, str) else f"{each:.13g}" for each in written]


def _row_of_hours_back(time_s: Floats) -> int | None:
    """Find a clock that was put back so far that the later rows all come before the earlier.

    Parts that were joined in the wrong order meet without a gap, or are of different days.
    """
    (back,) = np.nonzero(time_s[1:] < time_s[:-1] - _HALF_HOUR_S)
    if len(back) != 1 or not _FEWEST_ROWS < (row := int(back[0]) + 1) < len(time_s) - _FEWEST_ROWS:
        return None
    slack_s = max(3 * usual_step_s(time_s), 30.0)
    apart = time_s[:row].min() - time_s[row:].max() > 2 * slack_s
    return row if apart and time_s[row - 1] - time_s[row] < DAY_S + slack_s else None


def _interleaved_at(kind: str, time_s: Floats, values: Floats) -> float | None:
    """Return a time from which two signals take turns in the sorted rows, if they do."""
    if len(time_s) < _FEWEST_ROWS:
        return None
    if (time_s[1:] < time_s[:-1]).any():
        order = np.argsort(time_s, kind="stable")
        time_s, values = time_s[order], values[order]
    if kind in RAW:
        return _zigzag_at(time_s, values.reshape(len(time_s), -1))
    values = values.reshape(len(time_s), -1)[:, 0]
    mixed = in_stretches(partial(_mixed_rows, kind), time_s, values)
    return float(time_s[mixed.argmax()]) if mixed.any() else None


def _mixed_rows(kind: str, time_s: Floats, values: Floats) -> Bools:
    values = np.nan_to_num(values)
    if kind == "beats":
        return _too_many_beats(time_s, values)
    new = first_of_each(time_s) | first_of_each(values)
    time_s, values = time_s[new], values[new]
    mixed = np.zeros(len(new), bool)
    mixed[new] = _two_rates(time_s, values) if kind == "heart_rate" else _two_grids(time_s)
    mixed[new] |= _shared_stamps(kind, time_s)
    return mixed


def _ahead(values: Floats | Bools, width: int) -> Floats:
    """Return the sum of the `width` values from each on; 0 where fewer are left."""
    total = np.append(0, np.cumsum(values))
    return np.append(total[width:] - total[:-width], np.zeros(width))[: len(values)]


def _shared_stamps(kind: str, time_s: Floats) -> Bools:
    """Mark stretches in which many stamps have two values, unless the stamps are just coarse."""
    shared = ~first_of_each(time_s)
    ticks_s = time_s[~shared]
    if not shared.any() or len(ticks_s) < 2:
        return np.zeros(len(time_s), bool)
    if kind == "heart_rate":
        return (_ahead(shared, 40) >= 10) & (usual_step_s(ticks_s) > 1.5)
    # Two sleepers' counts are mostly the same zero, so they differ only now and then.
    return shared if shared.sum() >= max(10, 0.01 * len(time_s)) else np.zeros_like(shared)


def _two_grids(time_s: Floats) -> Bools:
    """Mark stretches in which long and short steps alternate, as those of two series of bins."""
    steps_s = np.diff(time_s)
    odd = np.abs(steps_s[1:-1] - steps_s[:-2]) > 0.3 * steps_s[:-2]
    even = np.abs(steps_s[2:] - steps_s[:-2]) < 0.01 * steps_s[:-2]
    return np.append(_ahead(odd & even, 100) >= 90, np.zeros(3, bool))[: len(time_s)]


def _two_rates(time_s: Floats, bpm: Floats) -> Bools:
    """Mark stretches in which the rate keeps jumping between two levels.

    Artefacts jump too, but only every second of their jumps lands where the one before left.
    """
    mixed = np.zeros(len(bpm), bool)
    steps_bpm = np.abs(np.diff(bpm))
    (jumps,) = np.nonzero((steps_bpm >= _JUMP_BPM) & (np.diff(time_s) < 60))
    width = 60
    if len(jumps) <= width + 1:
        return mixed
    returns = np.abs(bpm[jumps[1:] + 1] - bpm[jumps[:-1]]) <= steps_bpm[jumps[1:]] / 3
    first, last = jumps[: -width - 1], jumps[width + 1 :]
    dense = (_ahead(returns, width)[: len(first)] >= 0.85 * width) & (last - first < 10 * width)
    starts, ends = (np.bincount(rows[dense], minlength=len(bpm)) for rows in (first, last + 1))
    mixed = np.cumsum(starts - ends) > 0
    lasting_s = np.minimum(np.diff(time_s), 60)[mixed[:-1]].sum()
    return mixed if lasting_s > _HALF_HOUR_S / 2 else np.zeros_like(mixed)


def _too_many_beats(time_s: Floats, interval_s: Floats) -> Bools:
    """Mark stretches whose intervals add up to far more than their time."""
    width, mixed = 1000, np.zeros(len(time_s), bool)
    repeated = ~(first_of_each(time_s) | first_of_each(interval_s))
    if (time_s % 1).any() and not is_coarse(time_s, interval_s):
        interval_s = np.where(repeated, 0.0, interval_s)
    if not interval_s.any():  # Only the times are given: no heart beats twice in 0.2 s.
        steps_s = np.diff(time_s, prepend=-np.inf)
        return _ahead((steps_s > 0) & (steps_s < 0.2), width) > 0.15 * width
    usual_s = np.median(interval_s[interval_s > 0])
    if len(time_s) > width and 0.2 <= usual_s <= 3:
        total_s = _ahead(np.minimum(interval_s, 1.5 * usual_s), width)[:-width]
        mixed[:-width] = total_s > 1.6 * (time_s[width:] - time_s[:-width])
    return mixed


def _zigzag_at(time_s: Floats, values: Floats) -> float | None:
    """Find where a raw signal is far nearer to its second neighbour than to its first."""
    width = min(256, len(time_s))
    starts = np.linspace(0, len(time_s) - width, min(64, len(time_s) // width)).astype(int)
    windows = np.nan_to_num(values[starts[:, None] + np.arange(width)].astype(float))
    windows = np.clip(windows, -1e30, 1e30)
    first, second = (np.abs(windows[:, k:] - windows[:, :-k]).mean(axis=(1, 2)) for k in (1, 2))
    zigzag = (first > 3 * second) & (second > 0)
    return float(time_s[starts[zigzag.argmax()]]) if zigzag.mean() > 0.1 else None
