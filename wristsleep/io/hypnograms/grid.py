"""Place scored rows on a regular grid of epochs: by their times, never by their row numbers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from wristsleep.core import limits
from wristsleep.core.arrays import Bools, Floats, Ints, true_runs
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import LABELS, Stage, Stages
from wristsleep.io.hypnograms import labels
from wristsleep.io.tables.cells import distinct
from wristsleep.io.timestamps.wall_clock import in_rising_order

_USUAL_EPOCHS_S = (30.0, 20.0, 10.0, 5.0, 4.0)
_TOLERANCE = 0.02
"""Of an epoch. Exports round their times."""
_STRAY_S = 8 * 3600.0
_FEWEST_CHANGES = 8
"""With fewer rows, a list of changes is told from a list with holes only by its long steps."""


@dataclass(frozen=True, eq=False)
class Grid:
    """Epochs, and the row of the input that scores each; -1 in a hole."""

    start_s: float
    epoch_s: float
    clock: Clock
    rows: Ints

    def hypnogram(self, stages: Stages) -> Hypnogram:
        """Return the hypnogram, given the stage of each row."""
        placed = stages.take(self.rows)
        placed[self.rows < 0] = Stage.UNSCORED.value
        return Hypnogram(placed, self.start_s, self.epoch_s, self.clock)

    def spread(self, by_row: NDArray[Any]) -> NDArray[Any]:
        """Return any column epoch by epoch, with NaN in the holes."""
        placed, holes = by_row[self.rows], self.rows < 0
        if holes.any():
            placed = placed.astype(float if placed.dtype.kind in "iufb" else object)
            placed[holes] = np.nan
        return placed


def lay_out(
    name: object, time_s: Floats, stages: Stages, clock: Clock, duration_s: Floats | None = None
) -> Grid:
    """Find the epoch length, and the epochs that each row covers."""
    if duration_s is None and (step_s := _even_step_s(time_s)):
        limits.check_duration(name, step_s * (len(time_s) - 1))
        limits.check_epoch(name, step_s)
        return Grid(float(time_s[0]), step_s, clock, np.arange(len(time_s)))
    written_s, order = time_s, np.argsort(time_s, kind="stable")
    time_s, stages = time_s[order], stages[order]
    start_s = float(time_s[0])
    limits.check_duration(name, float(time_s[-1]) - start_s)
    onsets_s = time_s - start_s
    if duration_s is not None and (duration_s > 0).any():
        duration_s = np.nan_to_num(duration_s[order]).clip(0)
    else:
        duration_s = _until_next(onsets_s, stages)
    epochs: Ints
    rows: Ints
    if duration_s is None:
        epoch_s = _step_s(np.diff(onsets_s))
        _check_evenly_spaced(name, np.diff(onsets_s), epoch_s, written_s)
        limits.check_epoch(name, epoch_s)
        epochs, rows = np.round(onsets_s / epoch_s).astype(np.intp), np.arange(len(order))
    else:
        limits.check_duration(name, float(duration_s.max()))
        epoch_s = _common_epoch_s(duration_s)
        limits.check_epoch(name, epoch_s)
        epochs, rows = _covered(name, onsets_s / epoch_s, duration_s / epoch_s)
    grid = Grid(start_s, epoch_s, clock, _first_rows(epochs, order[rows]))
    _refuse_clashes(name, grid, epochs, stages[rows], lambda stage: LABELS[stage])
    _check_holes(name, grid, stages)
    return grid


def _check_evenly_spaced(name: object, steps_s: Floats, epoch_s: float, written_s: Floats) -> None:
    """Refuse rows that are not epochs, or are two sets of epochs whose times interlock."""
    steps_s = steps_s[steps_s > 0]
    if len(steps_s) < _FEWEST_CHANGES:
        return
    epochs = steps_s / epoch_s
    uneven = np.mean(np.abs(epochs - np.round(epochs)) > 0.15) > 0.2
    ordered_s = in_rising_order(written_s)
    crowded = (epochs < 0.5) & (epochs > _TOLERANCE)
    if (
        uneven
        or crowded.any()
        or (ordered_s is not None and _step_s(np.diff(ordered_s)) > 1.2 * epoch_s)
    ):
        raise WristsleepError(
            f"{name}: its rows are not evenly spaced epochs. If they are bouts, add a column "
            "'duration'. If they are of several people or nights, name those in a column "
            "'recording'."
        )


def _check_holes(name: object, grid: Grid, stages: Stages) -> None:
    """Refuse holes that show the times to be wrong. `stages` are in the order of time."""
    starts, ends = true_runs(grid.rows < 0)
    if not len(starts) or len(stages) < _FEWEST_CHANGES:
        return
    # Epochs with many missing between them still repeat their stage, as bouts do not.
    if len(starts) > 0.3 * len(stages) and np.mean(stages[1:] != stages[:-1]) > 0.7:
        raise WristsleepError(
            f"{name}: many of its rows end long before the next begins. If they are bouts, give "
            "their lengths in a column such as 'duration_s' or 'duration_min'."
        )
    longest = (ends - starts).argmax()
    before, after = starts[longest], len(grid.rows) - ends[longest]
    hole_s = (ends[longest] - starts[longest]) * grid.epoch_s
    if hole_s > _STRAY_S and min(before, after) <= 2 < max(before, after):
        (when,) = grid.clock.format(
            [grid.start_s + grid.epoch_s * (0 if before <= 2 else ends[longest])]
        )
        raise WristsleepError(
            f"{name}: the row at {when} lies {hole_s / 3600:,.0f} h from all the others. "
            "Correct its time, or remove it."
        )
    wall_s = grid.start_s + grid.clock.offset_at(grid.start_s)
    whole_day = abs(len(grid.rows) * grid.epoch_s - limits.DAY_S) <= grid.epoch_s
    if (
        grid.clock.is_dated
        and whole_day
        and wall_s % limits.DAY_S < grid.epoch_s
        and hole_s > _STRAY_S
    ):
        raise WristsleepError(
            f"{name}: its stages start at midnight, break off for {hole_s / 3600:.0f} h and end at "
            "the next midnight, as when a night's rows all have one date. Give the morning its own."
        )


def lay_out_blocks(name: object, time_s: Floats, values: Floats, clock: Clock) -> Grid:
    """Return the grid of rows that each sum up one block. Blocks must be evenly spaced."""
    onsets_s = time_s - time_s.min()
    limits.check_duration(name, float(onsets_s.max()))
    steps_s = np.diff(np.unique(onsets_s))
    shortest_s = steps_s[steps_s < 1.1 * steps_s.min()]
    step_s = float(max(np.round(shortest_s.mean()), limits.MIN_EPOCH_S))
    if not is_whole(onsets_s, step_s).all():
        raise WristsleepError(f"{name}: its blocks are not evenly spaced. Correct their times.")
    blocks = np.round(onsets_s / step_s).astype(np.intp)
    grid = Grid(float(time_s.min()), step_s, clock, _first_rows(blocks, np.arange(len(blocks))))
    _refuse_clashes(name, grid, blocks, values, "{:g}".format)
    return grid


def _first_rows(epochs: Ints, rows: Ints) -> Ints:
    """Return the first row that covers each epoch; -1 where none does."""
    first = np.full(epochs.max() + 1, -1)
    first[epochs[::-1]] = rows[::-1]
    return first


def _refuse_clashes(
    name: object, grid: Grid, epochs: Ints, values: NDArray[Any], label: Callable[[Any], str]
) -> None:
    """Refuse rows that give one epoch different values. A repeated row does no harm."""
    earlier = values[_first_rows(epochs, np.arange(len(epochs)))[epochs]]
    clashes = (earlier != values) & ~(np.isnan(earlier) & np.isnan(values))
    if clashes.any():
        at = clashes.argmax()
        (when,) = grid.clock.format([grid.start_s + grid.epoch_s * epochs[at]])
        raise WristsleepError(
            f"{name}: the epoch at {when} is scored both {label(earlier[at])} and "
            f"{label(values[at])}. Keep one scoring, give times to the second, and name each "
            "night in a 'recording' column."
        )


def from_labels(
    cells: pa.Array, settings: ReadingSettings, legend: Mapping[int, Stage] | None = None
) -> Stages:
    """Return the stage of each cell of a column that holds nothing but stages."""
    texts, which = distinct(cells)
    return labels.parse_stages(texts, settings, legend).take(which)


def is_whole(seconds: Floats, epoch_s: float) -> Bools:
    """Mark the lengths that are a whole number of epochs."""
    epochs = seconds / epoch_s
    return np.asarray(np.abs(epochs - np.round(epochs)) <= _TOLERANCE)


def _even_step_s(time_s: Floats) -> float:
    """Return the step of rows that are a grid already, as most are; otherwise 0."""
    steps_s = time_s[1:] - time_s[:-1]
    return max(float(steps_s[0]), 0.0) if len(steps_s) and (steps_s == steps_s[0]).all() else 0.0


def _step_s(steps_s: Floats) -> float:
    """Return the shortest step between rows that is a usual one."""
    steps_s = np.sort(steps_s[steps_s > 0])
    if not len(steps_s):
        return EPOCH_S
    short_s = steps_s[len(steps_s) // 5]
    step_s = float(steps_s[np.abs(steps_s - short_s) <= 0.1 * short_s].mean())
    return float(round(step_s)) if abs(step_s - round(step_s)) < 0.01 * step_s else round(step_s, 6)


def _until_next(onsets_s: Floats, stages: Stages) -> Floats | None:
    """Return durations if the rows list only the changes of stage."""
    steps_s = np.diff(onsets_s)
    if len(stages) < (3 if steps_s.min(initial=np.inf) > 2 * EPOCH_S else _FEWEST_CHANGES):
        return None
    # Stages 3 and 4 follow each other as Deep, and a scorer may enter a stage twice.
    repeated = stages[1:] == stages[:-1]
    if repeated.mean() > 0.5 or (repeated & (stages[1:] != Stage.DEEP)).mean() > 0.05:
        return None
    uneven = np.mean(steps_s > 1.5 * steps_s.min()) > 0.3
    return np.append(steps_s, 0.0) if uneven and steps_s.min() > 0 else None


def _common_epoch_s(duration_s: Floats) -> float:
    # The last row may be cut short by the end of the recording.
    lengths_s = duration_s[:-1] if len(duration_s) > 1 else duration_s
    usual_s = float(np.median(lengths_s))
    if len(lengths_s) > 2 and 0 < usual_s <= 60 and np.mean(lengths_s == usual_s) > 0.9:
        return usual_s
    fitting = (s for s in _USUAL_EPOCHS_S if is_whole(lengths_s, s).mean() > 0.9)
    return next(fitting, EPOCH_S)


def _covered(name: object, onsets: Floats, lengths: Floats) -> tuple[Ints, Ints]:
    """Return each epoch whose middle a row covers, and that row. Both arguments are in epochs."""
    starts = np.ceil(onsets - 0.5).astype(np.intp)
    counts = np.where(lengths > 0, np.ceil(onsets + lengths - 0.5).astype(np.intp) - starts, 1)
    if not counts.any():
        counts[0] = 1
    if counts.sum() > 10 * (starts + counts).max() + len(counts):
        raise WristsleepError(f"{name}: its stages overlap. Give durations in seconds.")
    rows = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(rows)) + (starts - np.cumsum(counts) + counts)[rows], rows
