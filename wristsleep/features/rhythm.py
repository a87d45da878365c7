"""Series that follow from heart rate alone: its baselines, surges and fluctuation."""

from functools import cache, cached_property

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.features import series
from wristsleep.features.traces import RATE_STEPS
from wristsleep.signals.windows import moving_mean, moving_quantile, with_gaps_of

BOUT_SURGE = 0.12
"""A surge this large, which most arousals cause, ends a bout."""

_CALM_SURGE = 0.10
_CALM_STEPS = 19
_FLUX_FLOOR_PCT = 0.2


class Rhythm:
    """Heart rate every 5 s: `bpm` wherever its level is known, `dense_bpm` where it is sampled
    often enough to show its variation."""

    def __init__(self, bpm: Floats, dense_bpm: Floats) -> None:
        self.bpm, self.dense_bpm = bpm, dense_bpm
        # Every window and stretch of epochs asks for the same whole-recording series.
        self.above = cache(self._above)
        self.calm_flux_pct = cache(self._calm_flux_pct)
        self.typical_flux_pct = cache(self._typical_flux_pct)

    @cached_property
    def surge(self) -> Floats:
        """The share by which heart rate exceeds its mean in the 5 min around."""
        return self.dense_bpm / moving_mean(self.dense_bpm, 61) - 1

    @cached_property
    def flux_pct(self) -> Floats:
        """The unsigned difference between heart rate's 15 s and 65 s means."""
        return series.fluctuation(self._log_pct, 3, 13)

    @cached_property
    def bout_flux_pct(self) -> Floats:
        """Per epoch, the geometric mean flux from one surge to the next."""
        surged = per_epoch((self.surge > BOUT_SURGE).astype(float)) > 0
        return np.exp(series.bout_means(self._log_flux, surged))

    def _above(self, span_min: int, quantile: float) -> Floats:
        """Return heart rate minus a quantile of it over the minutes around."""
        baseline = moving_quantile(per_epoch(self.bpm), 2 * span_min + 1, quantile)
        return self.bpm - np.repeat(baseline, RATE_STEPS)

    def _calm_flux_pct(self, fast: int, slow: int) -> Floats:
        """Return the fluctuation away from surges: arousals would hide what REM sleep adds."""
        aroused = moving_mean((self.surge > _CALM_SURGE).astype(float), _CALM_STEPS) > 0
        return series.fluctuation(np.where(aroused, np.nan, self._log_pct), fast, slow)

    def _typical_flux_pct(self, span_min: int, ahead_min: int = 0) -> Floats:
        """Return, per epoch, the geometric mean flux over a span centred `ahead_min` later."""
        smooth = moving_mean(self._log_flux, 2 * span_min + 1)
        centres = np.clip(np.arange(len(smooth)) + 2 * ahead_min, 0, len(smooth) - 1)
        return np.exp(with_gaps_of(self._log_flux, smooth[centres]))

    @cached_property
    def _log_pct(self) -> Floats:
        return 100 * np.log(self.dense_bpm)

    @cached_property
    def _log_flux(self) -> Floats:
        return np.asarray(np.log(per_epoch(self.flux_pct) + _FLUX_FLOOR_PCT))


def per_epoch(every_5s: Floats) -> Floats:
    """Return each epoch's mean."""
    return series.row_means(every_5s.reshape(-1, RATE_STEPS))
