"""Prediction intervals: what PSG would have given over the same time in bed.

A measure is taken as the logit of its share of the time in bed, so that no interval can leave the
possible range. On that scale PSG's value is `location + scale * residual`, where location and the
logarithm of scale are linear in the terms below. `validation.night_errors` fits them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from wristsleep.core.accuracy import (
    INPUT_KINDS,
    INTERVAL_COLUMNS,
    HeldOutErrors,
    PredictionInterval,
    nearest_kind,
)
from wristsleep.core.arrays import Floats
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import SCHEMES, Stage, finest_scheme
from wristsleep.measures.sleep import measures_of

FITTED: dict[str, tuple[Stage, float]] = {
    "tst_min": (Stage.WAKE, 10.0),
    "sol_min": (Stage.WAKE, 5.0),
    "waso_min": (Stage.WAKE, 10.0),
    "light_min": (Stage.LIGHT, 10.0),
    "deep_min": (Stage.DEEP, 40.0),
    "rem_min": (Stage.REM, 40.0),
}
"""Each measure's stage, and the minutes added at both ends of its range so that 0 has a logit."""

_USUAL_NIGHT_MIN = 480.0
_USUAL_UNCERTAINTY = 0.5
_LEAST_UNCERTAINTY = 0.1


@dataclass(frozen=True)
class Terms:
    """What the interval of one measure in one night depends on."""

    estimate_min: float
    span_min: float
    margin_min: float
    uncertainty: float
    """The share of the stage's variance between epochs that the probabilities leave open."""
    detected: bool

    @classmethod
    def of(cls, night: Night, measure: str, estimate_min: float, span_min: float) -> "Terms":
        """Return the terms of a night that a model staged."""
        stage, margin_min = FITTED[measure]
        detected = night.bounds_source == "detection"
        return cls(estimate_min, span_min, margin_min, _uncertainty(night, stage), detected)

    def logit(self, minutes: float) -> float:
        """Put minutes on the scale of the regression."""
        minutes = min(minutes, self.span_min)
        return math.log((minutes + self.margin_min) / (self.span_min - minutes + self.margin_min))

    def minutes(self, logit: float) -> float:
        """Undo `logit`, within the possible range."""
        share = (1 + math.tanh(logit / 2)) / 2
        minutes = share * (self.span_min + 2 * self.margin_min) - self.margin_min
        return min(max(minutes, 0.0), self.span_min)

    @property
    def location(self) -> Floats:
        """A constant, the estimate, and whether the time in bed was detected."""
        return np.array([1, self.logit(self.estimate_min), self.detected], float)

    @property
    def log_scale(self) -> Floats:
        """A constant, how short the night is, the model's uncertainty, and detection."""
        shortness = math.log(max(_USUAL_NIGHT_MIN / self.span_min, 1))
        return np.array(
            [1, shortness, math.log(self.uncertainty / _USUAL_UNCERTAINTY), self.detected], float
        )

    def interval(self, fit: PredictionInterval) -> tuple[float, float]:
        """Return the interval in minutes. It is stretched, if need be, to hold the estimate."""
        centre = float(self.location @ fit.location)
        scale = math.exp(self.log_scale @ fit.log_scale)
        low, high = (self.minutes(centre + scale * quantile) for quantile in fit.quantiles)
        return min(low, self.estimate_min), max(high, self.estimate_min)


def intervals_table(
    nights: Sequence[Night], kinds: Sequence[str], errors: Mapping[str, HeldOutErrors]
) -> pd.DataFrame:
    """Return `INTERVAL_COLUMNS` for each night and its kind of input; NaN where there is none."""
    table = pd.DataFrame(np.nan, range(len(nights)), list(INTERVAL_COLUMNS))
    if not (nights and errors):
        return table
    possible = [[night.hypnogram, *_with_gaps_filled(night.hypnogram)] for night in nights]
    measures = measures_of([each for own in possible for each in own], 4)
    rows, first = [], 0
    for night, kind, own in zip(nights, kinds, possible, strict=True):
        values = {name: measures[name][first : first + len(own)] for name in ("tib_min", *FITTED)}
        known = nearest_kind(kind, errors)
        rows.append(_night_intervals(night, values, errors[known]) if known else {})
        first += len(own)
    return pd.DataFrame(rows, columns=table.columns, dtype=float)


def stager_name(digest: str, kind: str) -> str:
    """Return the cell of the column `stager`: a model's digest, and the kind of input."""
    return f"{digest}:{kind}" if kind else ""


def stagers(
    errors: Mapping[str, HeldOutErrors], digest: str
) -> dict[str, dict[str, dict[str, float | None]]]:
    """Return each measure's held-out accuracy, by `stager_name`."""
    return {
        stager_name(digest, kind): {
            measure: asdict(accuracy) for measure, accuracy in errors[known].accuracy.items()
        }
        for kind in INPUT_KINDS
        if (known := nearest_kind(kind, errors))
    }


def _night_intervals(
    night: Night, measures: Mapping[str, Floats], errors: HeldOutErrors
) -> dict[str, float]:
    """`measures` are the night's own, and then those that it could have with its gaps filled."""
    span_min, ends = float(measures["tib_min"][0]), {}
    for name, fit in errors.intervals.items():
        estimate, *others = measures[name].tolist()
        if math.isnan(estimate):
            continue
        terms = Terms.of(night, name, estimate, span_min)
        values = {value for value in (estimate, *others) if not math.isnan(value)}
        limits = [end for v in values for end in replace(terms, estimate_min=v).interval(fit)]
        # Outwards to whole epochs, in which PSG is scored.
        ends[f"{name}_low"] = math.floor(2 * min(limits)) / 2
        ends[f"{name}_high"] = math.ceil(2 * max(limits)) / 2
    for end in ("low", "high"):
        if f"tst_min_{end}" in ends:
            ends[f"efficiency_pct_{end}"] = round(100 * ends[f"tst_min_{end}"] / span_min, 4)
    return ends


def _uncertainty(night: Night, stage: Stage) -> float:
    if night.probabilities is None:
        return _USUAL_UNCERTAINTY
    chance = night.probabilities[np.isfinite(night.probabilities[:, stage]), stage].astype(float)
    total = chance.mean() * (1 - chance.mean()) if len(chance) else 0
    return max(np.mean(chance * (1 - chance)) / total, _LEAST_UNCERTAINTY) if total > 0 else 1.0


def _with_gaps_filled(hypnogram: Hypnogram) -> list[Hypnogram]:
    """Put each stage in turn in the unscored epochs, to which PSG would have given one."""
    gaps = hypnogram.stages == Stage.UNSCORED
    stages = SCHEMES[min(finest_scheme(hypnogram.stages), 4)] if gaps.any() else ()
    return [replace(hypnogram, stages=np.where(gaps, np.int8(s), hypnogram.stages)) for s in stages]
