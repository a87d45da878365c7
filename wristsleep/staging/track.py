"""One recording as one device saw it, once it has been staged."""

from dataclasses import dataclass, replace

from wristsleep.core.epoch_features import EpochFeatures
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

    def in_local_time(self, zone: str) -> "Track":
        """Give Unix time and UTC the user's zone, for what shows the time of day."""
        clock = self.features.clock.shown_in(zone, *self.features.columns["time"][[0, -1]])
        return replace(self, features=replace(self.features, clock=clock))
