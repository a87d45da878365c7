"""Intervals from resampling whole subjects, whose epochs and nights are not independent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.validation.agreement import Matrices, ratio

RESAMPLES = 2000


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """One set of resamples. Statistics that share it can be compared in pairs."""

    draws: Floats
    """Resamples by subjects: how often each subject was drawn."""

    @classmethod
    def of(cls, subjects: int, seed: int) -> Self:
        """Draw the resamples."""
        drawn = np.random.default_rng(seed).integers(subjects, size=(RESAMPLES, subjects))
        drawn += subjects * np.arange(RESAMPLES)[:, None]
        counts = np.bincount(drawn.ravel(), minlength=drawn.size)
        return cls(counts.reshape(drawn.shape).astype(float))

    def sums(self, values: Matrices) -> Floats:
        """Return each resample's total of values that have subjects on the first axis."""
        return np.tensordot(self.draws, values, 1)

    def pooled(
        self, statistic: Callable[[Matrices], Floats], matrices: Matrices
    ) -> dict[str, Floats]:
        """Return a statistic of the subjects' summed matrices, with its 95% interval."""
        low, high = self._interval(statistic(self.sums(matrices)))
        return {"pooled": statistic(matrices.sum(0)), "pooled_low": low, "pooled_high": high}

    def averaged(self, values: Floats) -> dict[str, Floats]:
        """Return the mean, its 95% interval and the SD over the subjects who have a value."""
        known = np.isfinite(values)
        low, high = self._interval(ratio(self.sums(np.where(known, values, 0)), self.sums(known)))
        mean, sd = mean_and_sd(values)
        low, high = np.where(np.isnan(sd), np.nan, [low, high])
        return {"mean": mean, "sd": sd, "mean_low": low, "mean_high": high}

    def _interval(self, resampled: Floats) -> Floats:
        undefined = np.isnan(resampled).all(0) | (self.draws.shape[1] < 2)
        limits = np.nanquantile(np.where(undefined, 0, resampled), [0.025, 0.975], axis=0)
        return np.where(undefined, np.nan, limits)


def mean_and_sd(values: Floats) -> tuple[Floats, Floats]:
    """Return the mean and sample SD along the first axis, skipping NaN; NaN from too few."""
    count = np.isfinite(values).sum(0)
    mean = ratio(np.nansum(values, 0), count)
    return mean, np.sqrt(ratio(np.nansum((values - mean) ** 2, 0), np.maximum(count - 1, 0)))
