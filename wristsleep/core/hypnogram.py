"""A sequence of stages, and one night of an epoch table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np

from wristsleep.core.arrays import Floats, runs
from wristsleep.core.clock import Clock
from wristsleep.core.errors import UsageError, counted
from wristsleep.core.stages import LABELS, Stage, Stages, collapse, finest_scheme
from wristsleep.core.validity import Validity

if TYPE_CHECKING:
    import mne
    import yasa

EPOCH_S = 30.0

Covariates = Mapping[str, str | float | None]


@dataclass(frozen=True, eq=False)
class Hypnogram:
    """Stages on a regular grid. A hole in the scoring is `Stage.UNSCORED`."""

    stages: Stages
    start_s: float = 0.0
    epoch_s: float = EPOCH_S
    clock: Clock = field(default_factory=Clock)

    def __post_init__(self) -> None:
        if not (isinstance(self.stages, np.ndarray) and self.stages.dtype == np.int8):
            if np.ndim(self.stages) != 1 or not np.isin(self.stages, list(Stage)).all():
                raise UsageError(
                    "A Hypnogram holds `Stage` values. `summarize` takes labels as they are."
                )
            object.__setattr__(self, "stages", np.asarray(self.stages, np.int8))

    def __len__(self) -> int:
        return len(self.stages)

    def __repr__(self) -> str:
        (start,) = self.clock.format([self.start_s])
        return f"<Hypnogram: {counted(len(self), 'epoch')} of {self.epoch_s:g} s from {start}>"

    @property
    def time_s(self) -> Floats:
        """The start of each epoch."""
        return self.start_s + self.epoch_s * np.arange(len(self))

    @property
    def end_s(self) -> float:
        """The end of the last epoch."""
        return self.start_s + self.epoch_s * len(self)

    def at(self, time_s: Floats) -> Stages:
        """Return the stage in force at each time; unscored outside the hypnogram."""
        index = np.floor((time_s - self.start_s) / self.epoch_s).astype(np.intp)
        inside = (index >= 0) & (index < len(self))
        stages = np.full(len(index), Stage.UNSCORED, np.int8)
        stages[inside] = self.stages[index[inside]]
        return stages

    def collapse(self, classes: int) -> "Hypnogram":
        """Return the same night in the scheme with that many classes."""
        return replace(self, stages=collapse(self.stages, classes))

    @property
    def labels(self) -> list[str]:
        """The name of each epoch's stage."""
        return [LABELS[stage] for stage in self.stages.tolist()]

    def to_yasa(self) -> "yasa.Hypnogram":
        """Return a YASA hypnogram, in the finest scheme that the labels support."""
        import yasa

        classes = finest_scheme(self.stages)
        names = {"Unscored": "UNS", "Deep": "N3" if classes == 5 else "Deep"}
        labels = [names.get(label, label) for label in self.collapse(classes).labels]
        (start,) = self.clock.format([self.start_s]).tolist()
        start = start if isinstance(start, str) else self._utc_start()
        return yasa.Hypnogram(labels, classes, freq=f"{self.epoch_s:g}s", start=start)

    def to_mne(self) -> "mne.Annotations":
        """Return an MNE annotation per bout. Like MNE, it takes a time without a zone for UTC."""
        import mne

        starts, ends = runs(self.stages)
        origin = self._utc_start()
        return mne.Annotations(
            starts * self.epoch_s + (0 if origin else self.start_s),
            (ends - starts) * self.epoch_s,
            [LABELS[stage] for stage in self.stages[starts]],
            orig_time=origin,
        )

    def _utc_start(self) -> datetime | None:
        return datetime.fromtimestamp(self.start_s, UTC) if self.clock.is_dated else None


@dataclass(frozen=True, eq=False)
class Night:
    """One sleep period as one device saw it: the unit of every analysis of an epoch table."""

    recording: str
    subject: str
    hypnogram: Hypnogram
    device: str = ""
    period: int = 1
    covariates: Covariates = field(default_factory=dict)
    reference: Hypnogram | None = None
    """On the same grid as `hypnogram`."""
    probabilities: Floats | None = None
    """Epochs by Wake, Light, Deep, REM. Present when the stages were predicted by a model."""
    bounds_source: str = "hypnogram"
    """What set the time in bed."""
    validity: Validity | None = None
    """As `stage` judged it or its table states it. `measures.validity` judges the others."""
    whole_reference: Hypnogram | None = None
    """The reference of the whole recording, where it may reach beyond this period."""
