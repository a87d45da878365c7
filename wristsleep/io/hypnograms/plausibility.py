"""Whether stages, once they have their times, make a night that is possible."""

import numpy as np

from wristsleep.core.arrays import Floats, runs
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.stages import Stages, is_asleep
from wristsleep.io.hypnograms.grid import is_whole

LONGEST_NIGHT_S = 16 * 3600.0
_LONG_NIGHT_S = 11 * 3600.0
_MANY_BOUTS = 10
_MOST_SLEEP = 0.6
"""Nobody sleeps a greater share of several days."""
_SHORTEST_NIGHT_S = 1500.0
_SHORTEST_USUAL_EPOCH_S = 4
_FEWEST_ROWS = 6


def check_counted(name: object, hypnogram: Hypnogram) -> None:
    """Refuse stages without times that cannot be epochs of the usual 30 s."""
    span_s = len(hypnogram) * hypnogram.epoch_s
    # Many bouts, all of an even length, say sooner than a few that the rows are not epochs.
    many = len(runs(hypnogram.stages)[0]) > _MANY_BOUTS
    if span_s <= (_LONG_NIGHT_S if many else LONGEST_NIGHT_S):
        return
    sleep_s = np.count_nonzero(is_asleep(hypnogram.stages)) * hypnogram.epoch_s
    if (rows := _rows_per_epoch(hypnogram.stages)) > 1:
        cause = f"and change only every {rows} rows"
    elif sleep_s > max(LONGEST_NIGHT_S, _MOST_SLEEP * span_s):
        cause = f"with {sleep_s / 3600:,.0f} h of sleep"
    else:
        return
    raise WristsleepError(
        f"{name}: as epochs of {EPOCH_S:g} s, its stages would last {span_s / 3600:,.0f} h, "
        f"{cause}. Give the length of a row, as in --epoch-s 1. If it holds several nights, name "
        "them in a column 'recording', beside 'time'."
    )


def check_seconds(name: object, time_s: Floats, stages: Stages) -> None:
    """Refuse times without a unit that are more like epoch numbers or minutes than seconds."""
    if (time_s[1:] - time_s[:-1] >= EPOCH_S).all() and time_s[-1] - time_s[0] >= _SHORTEST_NIGHT_S:
        return
    if not (np.diff(time_s) % EPOCH_S).any():
        return
    starts_s, rows = np.unique(time_s, return_index=True)
    steps_s, stages = np.diff(starts_s), stages[rows]
    if _rises_by_one(starts_s) and _rows_per_epoch(stages) < _SHORTEST_USUAL_EPOCH_S:
        cause = "rise by 1"
    elif len(starts_s) >= _FEWEST_ROWS and _are_fleeting_bouts(steps_s, stages):
        cause = f"would give bouts of about {np.median(steps_s):g} s"
    else:
        return
    raise WristsleepError(
        f"{name}: its times {cause}, so they may be epoch numbers or minutes, and not seconds. "
        "Call that column 'epoch', 'time_min' or 'time_s', or give the length of an epoch, as in "
        "--epoch-s 30."
    )


def _are_fleeting_bouts(steps_s: Floats, stages: Stages) -> bool:
    if np.mean(stages[1:] != stages[:-1]) < 0.5 or len(np.unique(steps_s.round(1))) < 4:
        return False
    in_epochs = any(is_whole(steps_s, epoch_s).mean() > 0.9 for epoch_s in (4, 5))
    return bool(
        steps_s.sum() < _SHORTEST_NIGHT_S or (np.median(steps_s) < EPOCH_S and not in_epochs)
    )


def are_epoch_numbers(numbers: Floats, epoch_s: float) -> bool:
    """Tell whether whole numbers lie too close to be the seconds of epochs of a known length."""
    steps = np.diff(np.unique(numbers))
    if (numbers % 1).any() or not len(steps):
        return False
    return bool(steps.min() == 1 < epoch_s and np.median(steps) < 0.9 * epoch_s)


def _rises_by_one(numbers: Floats) -> bool:
    """Tell whether numbers are whole and mostly consecutive, in whatever order the rows are."""
    different = np.unique(numbers)
    return (
        len(different) > 1 and not (different % 1).any() and int(np.median(np.diff(different))) == 1
    )


def _rows_per_epoch(stages: Stages) -> int:
    """Return the greatest number that divides the length of every whole bout; 1 with too few."""
    changes = runs(stages)[0][1:]
    return int(np.gcd.reduce(np.diff(changes))) if len(changes) > 2 else 1
