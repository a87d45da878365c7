"""A model's errors per night, from held-out stages: accuracy and prediction intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from wristsleep.core.accuracy import (
    COVERAGE,
    INPUT_KINDS,
    INTERVAL_MEASURES,
    HeldOutErrors,
    MeasureAccuracy,
    PredictionInterval,
)
from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.hypnogram import Night
from wristsleep.core.stages import Stage
from wristsleep.measures.sleep import MEASURES, measures_of
from wristsleep.staging.intervals import FITTED, Terms, intervals_table
from wristsleep.validation.sample import Pair

LEAST_SUBJECTS = 2
LEAST_COMPARED_MIN = 30.0

# Gaussian priors, as (mean, weight in subjects), for the terms of `Terms` in their order. With
# few people they hold the interval around the estimate, and widen it for short or unsure nights.
_LOCATION_PRIOR = ((0.0, 3.0), (1.0, 3.0), (0.0, 10.0))
_LOG_SCALE_PRIOR = ((0.0, 1e-6), (0.4, 20.0), (0.3, 10.0), (0.0, 20.0))
_KIND_WEIGHT = 15.0
"""What it takes, in subjects, to move one kind of input half way from the others."""
_QUANTILE_SUBJECTS = 50.0
"""With this many subjects, the residuals' own quantiles weigh as much as Student's."""
_LEAST_RESIDUAL = 0.05
_SCALE_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class HeldOutNight:
    """A sleep period and its reference, staged by a model that never saw the subject."""

    night: Night
    kind: str
    cohort: str = ""

    @cached_property
    def measures(self) -> tuple[dict[str, float], ...]:
        """The reference's and the estimate's, over the epochs that both scored; or nothing."""
        if self.night.reference is None:
            return ()
        pair = Pair(self.night, self.night.reference)
        if pair.compared.sum() * pair.reference.epoch_s / 60 < LEAST_COMPARED_MIN:
            return ()
        both = measures_of(list(pair.on_compared_epochs()), 4)
        sides = tuple({name: float(both[name][side]) for name in MEASURES} for side in (0, 1))
        for side in sides:  # Epochs that were set aside are neither sleep nor wake.
            side["tib_min"] -= side["unscored_min"]
            side["efficiency_pct"] = 100 * side["tst_min"] / side["tib_min"]
        return sides

    @property
    def is_main(self) -> bool:
        """Whether it is no nap."""
        return self.night.validity is None or self.night.validity.kind == "main"

    def has(self, measure: str) -> bool:
        """Tell whether both sides define a measure."""
        return bool(self.measures) and not any(math.isnan(side[measure]) for side in self.measures)

    def terms(self, measure: str) -> Terms:
        """Return what the measure's interval depends on."""
        _, estimate = self.measures
        return Terms.of(self.night, measure, estimate[measure], estimate["tib_min"])


def held_out_errors(nights: Sequence[HeldOutNight]) -> dict[str, HeldOutErrors]:
    """Return the errors of each kind of input that at least two subjects have."""
    intervals = {name: fit_intervals(nights, name) for name in FITTED}
    errors = {
        kind: HeldOutErrors(
            measure_accuracy([each for each in nights if each.kind == kind and each.is_main]),
            {name: fits[kind] for name, fits in intervals.items() if kind in fits},
        )
        for kind in INPUT_KINDS
    }
    return {kind: own for kind, own in errors.items() if own.accuracy or own.intervals}


def measure_accuracy(nights: Sequence[HeldOutNight]) -> dict[str, MeasureAccuracy]:
    """Return each measure's slope, correlation and errors. Subjects weigh alike."""
    accuracy = {}
    for name in MEASURES:
        usable = [each for each in nights if each.has(name)]
        if name not in ("tib_min", "unscored_min") and _subject_count(usable) >= LEAST_SUBJECTS:
            accuracy[name] = _accuracy(usable, name)
    return accuracy


def accuracy_table(
    nights: Sequence[HeldOutNight], errors: Mapping[str, HeldOutErrors]
) -> pd.DataFrame:
    """Return the accuracy of each measure in main sleeps, and how a model's intervals held."""
    nights = [each for each in nights if each.is_main]
    accuracy = measure_accuracy(nights)
    table = pd.DataFrame([{"measure": name, **asdict(own)} for name, own in accuracy.items()])
    checks = interval_checks(nights, errors)
    if table.empty or checks.empty:
        return table
    held = checks.groupby("measure").agg(coverage=("held", "mean"), width=("width", "median"))
    return table.join(held.add_prefix("interval_"), on="measure")


def interval_checks(
    nights: Sequence[HeldOutNight], errors: Mapping[str, HeldOutErrors]
) -> pd.DataFrame:
    """Return a row per night and measure: its interval's width, and whether it held PSG's value.

    Only nights that PSG scored all but throughout can tell.
    """
    checked, references = [], []
    for each in nights:
        if (reference := each.night.reference) is None:
            continue
        gaps = reference.stages == Stage.UNSCORED
        if gaps.mean() < 0.1:  # In those few, the estimate stands in for PSG.
            stages = np.where(gaps, each.night.hypnogram.stages, reference.stages)
            checked.append(each)
            references.append(replace(reference, stages=stages))
    if not (checked and errors):
        return pd.DataFrame(columns=["kind", "measure", "held", "width"])
    kinds, truth = [each.kind for each in checked], measures_of(references, 4)
    ends = intervals_table([each.night for each in checked], kinds, errors)
    parts = []
    for name in INTERVAL_MEASURES:
        low, high, true = ends[f"{name}_low"], ends[f"{name}_high"], truth[name].round(4)
        held = (low <= true) & (true <= high)
        part = pd.DataFrame({"kind": kinds, "measure": name, "held": held, "width": high - low})
        parts.append(part[low.notna() & np.isfinite(true)])
    return pd.concat(parts, ignore_index=True)


def fit_intervals(nights: Sequence[HeldOutNight], measure: str) -> dict[str, PredictionInterval]:
    """Fit one measure's intervals, for all kinds of input together.

    The residuals that set the width are those of whole cohorts left out of this fit too, or with
    fewer than three cohorts those of subjects. So the width includes the fit's own error.
    """
    nights = [each for each in nights if each.has(measure)]
    kinds = [
        kind
        for kind in INPUT_KINDS
        if _subject_count([each for each in nights if each.kind == kind]) >= LEAST_SUBJECTS
    ]
    nights = [each for each in nights if each.kind in kinds]
    if not nights:
        return {}
    terms = [each.terms(measure) for each in nights]
    truth = np.array(
        [own.logit(each.measures[0][measure]) for own, each in zip(terms, nights, strict=True)]
    )
    of_kind = np.array([[each.kind == kind for kind in kinds] for each in nights], float)
    subject, cohort = _subjects(nights), _codes([each.cohort for each in nights])
    weights = _weights(subject, cohort)
    location = _Ridge.of([own.location for own in terms], of_kind, _LOCATION_PRIOR)
    log_scale = _Ridge.of([own.log_scale for own in terms], of_kind, _LOG_SCALE_PRIOR)

    residuals = _jackknifed(location, truth, weights, cohort if cohort.max() >= 2 else subject)
    scale_fit = _fit_log_scale(log_scale, residuals, weights)
    standardised = residuals / np.exp(log_scale.design @ scale_fit)
    quantiles = _quantiles(standardised, weights, int(subject.max()) + 1)
    centre_fit = location.fit(truth, weights)
    return {
        kind: PredictionInterval(
            location.of_kind(centre_fit, place), log_scale.of_kind(scale_fit, place), quantiles
        )
        for place, kind in enumerate(kinds)
    }


@dataclass(frozen=True, eq=False)
class _Ridge:
    """A linear model with Gaussian priors: shared terms, then a constant for each kind of input."""

    design: Floats
    mean: Floats
    precision: Floats
    shared: int

    @classmethod
    def of(
        cls, rows: Sequence[Floats], of_kind: Floats, prior: Sequence[tuple[float, float]]
    ) -> "_Ridge":
        mean, weight = np.array([*prior, *[(0, _KIND_WEIGHT)] * of_kind.shape[1]]).T
        design = np.hstack([rows, of_kind])
        # The priors are on the terms less their means, so that the slopes turn about the middle.
        turn = np.eye(len(mean))
        turn[0, 1 : len(prior)] = np.mean(rows, axis=0)[1:]
        return cls(design, mean, turn.T @ np.diag(weight) @ turn, len(prior))

    def fit(self, values: Floats, weights: Floats) -> Floats:
        weighted = self.design.T * weights
        surprise = weighted @ (values - self.design @ self.mean)
        step: Floats = np.linalg.solve(weighted @ self.design + self.precision, surprise)
        return self.mean + step

    def of_kind(self, fit: Floats, place: int) -> tuple[float, ...]:
        return _rounded([fit[0] + fit[self.shared + place], *fit[1 : self.shared]])


def _jackknifed(model: _Ridge, values: Floats, weights: Floats, groups: Ints) -> Floats:
    residuals = np.empty(len(values))
    for group in range(groups.max() + 1):
        own = groups == group
        fit = model.fit(values, np.where(own, 0, weights))
        residuals[own] = values[own] - model.design[own] @ fit
    return residuals


def _fit_log_scale(model: _Ridge, residuals: Floats, weights: Floats) -> Floats:
    """Gamma regression of the absolute residuals, by iteratively reweighted least squares."""
    sizes = np.hypot(residuals, _LEAST_RESIDUAL)
    fit = model.fit(np.log(sizes), weights)
    for _ in range(_SCALE_ROUNDS):
        fitted = model.design @ fit
        fit = model.fit(fitted + np.minimum(sizes / np.exp(fitted) - 1, 5), weights)
    return fit


def _quantiles(residuals: Floats, weights: Floats, subjects: int) -> tuple[float, ...]:
    """Blend the residuals' quantiles with Student's, which are wide when the people are few."""
    levels = np.array([1 - COVERAGE, 1 + COVERAGE]) / 2
    order = np.argsort(residuals)
    shares = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    observed = np.interp(levels, shares, residuals[order])
    spread = max(math.sqrt(np.average(residuals**2, weights=weights)), 1)
    student = stdtrit(subjects - 1, levels) * spread
    trust = subjects**2 / (subjects**2 + _QUANTILE_SUBJECTS**2)
    return _rounded(trust * observed + (1 - trust) * student)


def _weights(subject: Ints, cohort: Ints) -> Floats:
    """Weigh subjects alike within a cohort, and cohorts by the root of their size."""
    weights = 1 / np.bincount(subject)[subject]
    weights /= np.sqrt(np.bincount(cohort, weights))[cohort]
    return np.asarray(weights * (subject.max() + 1) / weights.sum())


def _accuracy(nights: Sequence[HeldOutNight], measure: str) -> MeasureAccuracy:
    """Give the model no credit for knowing the time in bed, which alone predicts most totals."""
    subject, cohort = _subjects(nights), _codes([each.cohort for each in nights])
    weights = 1 / np.bincount(subject)[subject]
    sides = np.array([[side[measure] for side in each.measures] for each in nights])
    truth, estimate = sides.T
    in_bed = np.array([each.measures[0]["tib_min"] for each in nights])

    def mean(values: Floats) -> float:
        return round(float(np.average(values, weights=weights)), 4)

    def median(values: Floats) -> Floats:
        return np.asarray(pd.Series(values).groupby(cohort).transform("median"))

    constants = median(truth), median(truth / in_bed) * in_bed
    accuracy = MeasureAccuracy(
        subjects=int(subject.max()) + 1,
        slope=None,
        correlation=None,
        bias=mean(estimate - truth),
        mean_error=mean(abs(estimate - truth)),
        constant_error=min(mean(abs(constant - truth)) for constant in constants),
    )
    root = np.sqrt(weights)[:, None]
    known = root * np.column_stack([np.eye(cohort.max() + 1)[cohort], in_bed])
    fit, _, rank, _ = np.linalg.lstsq(known, root * sides, rcond=None)
    residuals = root * sides - known @ fit
    (true_variance, covariance), (_, variance) = residuals.T @ residuals
    # With one degree of freedom left, the correlation is always 1 or -1.
    if accuracy.subjects - rank < 2 or true_variance < 1e-9:
        return accuracy
    correlation = covariance / math.sqrt(true_variance * variance) if variance > 1e-9 else 0
    slope, correlation = _rounded([covariance / true_variance, correlation])
    return replace(accuracy, slope=slope, correlation=correlation)


def _subjects(nights: Sequence[HeldOutNight]) -> Ints:
    return _codes([f"{each.cohort}/{each.night.subject}" for each in nights])


def _subject_count(nights: Sequence[HeldOutNight]) -> int:
    return len({(each.cohort, each.night.subject) for each in nights})


def _codes(names: Sequence[str]) -> Ints:
    return np.unique(names, return_inverse=True)[1]


def _rounded(values: Floats | Sequence[float]) -> tuple[float, ...]:
    return tuple(round(float(value), 4) for value in values)
