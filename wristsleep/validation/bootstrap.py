"""Intervals from resampling whole subjects, whose epochs and nights are not independent.

Every statistic here lies between -1 and 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.dynamics.estimation import Z_95
from wristsleep.dynamics.inference import t_quantile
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
        total = matrices.sum(0)
        estimate, known = statistic(total), np.isfinite(statistic(matrices))
        left_out = np.where(known, statistic(total - matrices), np.nan)
        error = mean_and_sd(left_out)[1] * ratio(known.sum(0) - 1, np.sqrt(known.sum(0)))
        percentiles = _percentiles(statistic(self.sums(matrices)))
        low, high = _interval(estimate, percentiles, error, known.sum(0))
        return {"pooled": estimate, "pooled_low": low, "pooled_high": high}

    def averaged(self, values: Floats) -> dict[str, Floats]:
        """Return the mean, its 95% interval and the SD over the subjects who have a value.

        `menghini_low` and `menghini_high` are Menghini 2021's basic bootstrap interval.
        """
        known = np.isfinite(values)
        percentiles = _percentiles(ratio(self.sums(np.where(known, values, 0)), self.sums(known)))
        mean, sd = mean_and_sd(values)
        low, high = _interval(mean, percentiles, ratio(sd, np.sqrt(known.sum(0))), known.sum(0))
        basic = np.where(np.isnan(sd), np.nan, 2 * mean - percentiles)
        limits = {"mean_low": low, "mean_high": high}
        return {
            "mean": mean,
            "sd": sd,
            **limits,
            "menghini_low": basic[1],
            "menghini_high": basic[0],
        }


def _percentiles(resampled: Floats) -> Floats:
    undefined = np.isnan(resampled).all(0)
    limits = np.nanquantile(np.where(undefined, 0, resampled), [0.025, 0.975], axis=0)
    return np.where(undefined, np.nan, limits)


def _interval(estimate: Floats, percentiles: Floats, error: Floats, subjects: Ints) -> Floats:
    """Return the wider, at each end, of the jackknife's t interval and the expanded percentiles.

    Percentiles alone cover about 83% with 5 subjects. Expanded by what separates a t interval from
    a z interval, they follow a skew; the jackknife follows a subject who outweighs the others.
    """
    freedom = np.where(subjects > 1, subjects - 1, np.nan)
    t = t_quantile(freedom)
    below, above = (percentiles - estimate) * t * np.sqrt(subjects / freedom) / Z_95
    ends = [np.minimum(below, -t * error), np.maximum(above, t * error)]
    return np.asarray(np.clip(estimate + np.array(ends), -1, 1))


def mean_and_sd(values: Floats) -> tuple[Floats, Floats]:
    """Return the mean and sample SD along the first axis, skipping NaN; NaN from too few."""
    count = np.isfinite(values).sum(0)
    mean = ratio(np.nansum(values, 0), count)
    return mean, np.sqrt(ratio(np.nansum((values - mean) ** 2, 0), np.maximum(count - 1, 0)))
