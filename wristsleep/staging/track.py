"""One recording as one device saw it, once it has been staged."""

from dataclasses import dataclass, replace

from wristsleep.core.arrays import Floats
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.stages import Stage
from wristsleep.measures.timing import local_clock
from wristsleep.staging.screening import Period
from wristsleep.staging.stager import Staged

KEPT_COLUMNS = (
    *("time", "reference", "heart_rate_mean_30s", "motion_counts_30s"),
    *("quality_heart", "quality_motion", "quality_off_wrist"),
)
"""What the tables and the report show of a recording's features."""


@dataclass(frozen=True, eq=False)
class Track:
    """Stages and sleep periods. `features` holds `KEPT_COLUMNS` alone."""

    features: EpochFeatures
    staged: Staged
    periods: tuple[Period, ...]
    vitals: Floats
    """Periods by `VITALS`."""

    def in_local_time(self, zone: str) -> "Track":
        """Give Unix time and UTC the wearer's zone, for what shows the time of day."""
        features = self.features
        clock = local_clock(features.clock, features.covariates, zone, features.columns["time"])
        return replace(self, features=replace(features, clock=clock))

    def hypnogram(self, only_valid: bool = False) -> Hypnogram:
        """Return the whole recording's stages, perhaps with its invalid periods Unscored."""
        stages = self.staged.stages.copy()
        for period in self.periods:
            if only_valid and not period.validity.valid:
                stages[period.epochs] = Stage.UNSCORED
        return Hypnogram(stages, float(self.features.columns["time"][0]), clock=self.features.clock)
