"""What a model knows of its own errors per night, by kind of input."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field

INPUT_KINDS: dict[str, tuple[str, ...]] = {
    "beats+motion": ("rate+motion", "beats", "rate"),
    "rate+motion": ("rate",),
    "beats": ("rate",),
    "rate": (),
    "motion": (),
}
"""Each kind of input, with the poorer kinds that may stand in for it, nearest first."""

INTERVAL_MEASURES = (
    *("tst_min", "efficiency_pct", "sol_min", "waso_min"),
    *("light_min", "deep_min", "rem_min"),
)
INTERVAL_COLUMNS = tuple(f"{name}_{end}" for name in INTERVAL_MEASURES for end in ("low", "high"))
COVERAGE = 0.9


@dataclass(frozen=True)
class MeasureAccuracy:
    """How one sleep measure followed PSG in people whom the model had not seen."""

    subjects: int
    slope: float | None
    """Of the estimate on PSG, given cohort and time in bed: the share of a difference kept."""
    correlation: float | None
    bias: float
    """The mean of estimate minus PSG."""
    mean_error: float
    """Mean absolute error."""
    constant_error: float
    """That of giving everybody the cohort's median, or if better its median per time in bed."""


@dataclass(frozen=True)
class PredictionInterval:
    """A location-scale regression of PSG's value on the estimate. See `staging.intervals`."""

    location: tuple[float, ...]
    log_scale: tuple[float, ...]
    quantiles: tuple[float, ...]
    """Of the standardised residuals: where the interval starts and ends."""


@dataclass(frozen=True)
class HeldOutErrors:
    """A model's errors with one kind of input, by sleep measure."""

    accuracy: Mapping[str, MeasureAccuracy] = field(default_factory=dict)
    intervals: Mapping[str, PredictionInterval] = field(default_factory=dict)


def nearest_kind(kind: str, known: Container[str]) -> str | None:
    """Return this kind of input if it is known, or else the nearest that may stand in for it."""
    return next((each for each in (kind, *INPUT_KINDS.get(kind, ())) if each in known), None)
