"""One recording as one device saw it, once it has been staged."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import Stage, Stages, collapse, finest_scheme
from wristsleep.core.validity import explain_flags
from wristsleep.measures.timing import local_clock
from wristsleep.staging.evidence import within
from wristsleep.staging.screening import Period, SleepPeriods
from wristsleep.staging.stager import Staged
from wristsleep.staging.vitals import VITALS, sleep_vitals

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

    @classmethod
    def of(cls, features: EpochFeatures, sleep: SleepPeriods, staged: Staged) -> Self:
        """Keep what is shown of a recording whose sleep periods were staged."""
        stages, probabilities = staged.stages.copy(), staged.probabilities.astype(np.float32)
        for period in sleep.unscored:
            stages[period.epochs], probabilities[period.epochs] = Stage.UNSCORED, np.nan
        periods = sleep.with_gaps(stages)
        notes = (*explain_flags([period.validity for period in periods]), *staged.notes)
        staged = replace(staged, stages=stages, probabilities=probabilities, notes=notes)
        kept = {name: features.columns[name] for name in KEPT_COLUMNS}
        kept["quality_off_wrist"] = sleep.columns["quality_off_wrist"]
        vitals = [
            sleep_vitals(within(sleep.columns, period.epochs), staged.stages[period.epochs])
            for period in sleep.periods
        ]
        features = replace(features, columns=kept)
        return cls(features, staged, periods, np.reshape(vitals, (-1, len(VITALS))))

    @property
    def reference(self) -> Stages:
        """The scored stages, in no more classes than a model has."""
        scored = self.features.columns["reference"]
        return collapse(scored, min(finest_scheme(scored), 4))

    def nights(self) -> list[Night]:
        """Return each sleep period, with its probabilities and any reference."""
        whole = self.night(slice(None)).reference
        return [
            replace(
                self.night(period.epochs),
                period=number,
                bounds_source=period.bounds_source,
                validity=period.validity,
                whole_reference=whole,
            )
            for number, period in enumerate(self.periods, 1)
        ]

    def night(self, epochs: slice) -> Night:
        """Return any stretch of the recording as one night."""
        features = self.features

        def hypnogram(stages: Stages) -> Hypnogram:
            start_s = float(features.columns["time"][epochs][0])
            return Hypnogram(stages[epochs], start_s, clock=features.clock)

        return Night(
            features.recording,
            features.subject,
            hypnogram(self.staged.stages),
            features.device,
            covariates=features.covariates,
            reference=hypnogram(self.reference) if features.has_reference else None,
            probabilities=self.staged.probabilities[epochs],
        )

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
