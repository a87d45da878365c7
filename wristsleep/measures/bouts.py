"""The bouts of many hypnograms at once, so that a measure is a few array operations for a study."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.core.stages import Stage, Stages


@dataclass(frozen=True, eq=False)
class Bouts:
    """Runs of one stage, in order. `start` and `length` count a night's epochs.

    Each statistic has a value per night, which is NaN where it needs a bout and there is none.
    """

    nights: int
    night: Ints
    stage: Stages
    start: Ints
    length: Ints

    @classmethod
    def of(cls, hypnograms: Sequence[Stages]) -> "Bouts":
        """Run-length encode each night."""
        firsts = np.cumsum([0, *map(len, hypnograms)])
        stages = np.concatenate([np.empty(0, np.int8), *hypnograms])
        is_edge = np.ones(len(stages) + 1, bool)
        np.not_equal(stages[1:], stages[:-1], out=is_edge[1:-1])
        is_edge[firsts] = True
        edges = np.flatnonzero(is_edge)
        night = np.searchsorted(firsts, edges[:-1], "right") - 1
        start = edges[:-1] - firsts[night]
        return cls(len(hypnograms), night, stages[edges[:-1]], start, np.diff(edges))

    def relabelled(self, stage: Stages) -> "Bouts":
        """Give each bout a new stage, and join neighbours that are then alike."""
        first = np.flatnonzero((np.diff(stage, prepend=-1) | np.diff(self.night, prepend=-1)) != 0)
        length = np.diff(np.append(0, np.cumsum(self.length))[np.append(first, len(stage))])
        return Bouts(self.nights, self.night[first], stage[first], self.start[first], length)

    def where(self, kept: Bools) -> "Bouts":
        """Return some of the bouts."""
        at = np.flatnonzero(kept)
        return Bouts(self.nights, self.night[at], self.stage[at], self.start[at], self.length[at])

    def of_stage(self, stage: int) -> "Bouts":
        """Return the bouts of one stage."""
        return self.where(self.stage == stage)

    def starting(self, earliest: Floats | None = None, before: Floats | None = None) -> "Bouts":
        """Return the bouts that start between two epochs of each night."""
        kept = np.ones(len(self.night), bool)
        if earliest is not None:
            kept &= self.start >= earliest[self.night]
        if before is not None:
            kept &= self.start < before[self.night]
        return self.where(kept)

    def epochs_between(self, first: Floats, end: Floats) -> Floats:
        """Return their total length between two epochs of each night."""
        edges = np.clip([self.start, self.start + self.length], first[self.night], end[self.night])
        return np.bincount(self.night, edges[1] - edges[0], self.nights).astype(float)

    @property
    def follows_scored(self) -> Bools:
        """Mark the bouts that begin with a change of stage, among all the bouts of the nights."""
        return np.asarray(np.roll(self.stage != Stage.UNSCORED, 1) & (self.start > 0))

    @property
    def count(self) -> Floats:
        """The number of bouts."""
        return np.bincount(self.night, minlength=self.nights).astype(float)

    @property
    def epochs(self) -> Floats:
        """Their total length."""
        return np.bincount(self.night, self.length, self.nights).astype(float)

    @property
    def mean_length(self) -> Floats:
        """Their mean length."""
        return self.epochs / np.where((count := self.count) > 0, count, np.nan)

    @property
    def longest(self) -> Floats:
        """The length of the longest."""
        return self._reduced(np.maximum, self.length)

    @property
    def first_start(self) -> Floats:
        """The start of the first."""
        return self._reduced(np.minimum, self.start)

    @property
    def last_end(self) -> Floats:
        """The end of the last."""
        return self._reduced(np.maximum, self.start + self.length)

    def _reduced(self, choose: np.ufunc, values: Ints) -> Floats:
        first = np.flatnonzero(np.diff(self.night, prepend=-1))
        result = np.full(self.nights, np.nan)
        result[self.night[first]] = choose.reduceat(values, first)
        return result
