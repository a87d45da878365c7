"""Sufficient statistics of scored epochs, from which scaling, imputation, selection and LDA follow.

Sums add and subtract. So a fold's training set is the whole study minus the subjects left out,
and neither memory nor the time per fold grows with the study.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.staging import ModelSettings
from wristsleep.features.catalogue import SIGNAL_NAMES
from wristsleep.staging.evidence import signals_in
from wristsleep.staging.examples import CLASSES, Example
from wristsleep.staging.inputs import candidate_inputs, input_matrix, signal_of

MIN_SIGNAL_SHARE = 0.75
"""A signal is used only if this share of the training periods have it: the rest are refused."""
MIN_PRESENT_SHARE = 0.2
"""An input is dropped unless this share of the training epochs have it."""

_CONSTANT = 1e-9
_LEAST_RIDGE = 1e-8
"""Keeps the covariance invertible when two inputs are the same."""


@dataclass(frozen=True, eq=False)
class Moments:
    """The usable inputs. All but `centre` and `scale` are in standardised units."""

    names: list[str]
    centre: Floats
    scale: Floats
    stage_epochs: Ints
    stage_means: Floats
    covariance: Floats
    """Within stages, pooled."""

    @property
    def log_priors(self) -> Floats:
        """The logarithm of each stage's share; minus infinity for one that never occurred."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.divide(self.stage_epochs, self.stage_epochs.sum())))


@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    """What a set of examples contributes to training."""

    products: Floats
    """Sums of products of: the inputs (0 where missing), their being missing, and the stages."""
    periods: Ints
    """The number of periods that have each kind of signal, and then their total."""

    def __add__(self, other: Self) -> Self:
        return type(self)(self.products + other.products, self.periods + other.periods)

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.products - other.products, self.periods - other.periods)


def sufficient_statistics(
    examples: Iterable[Example], settings: ModelSettings
) -> SufficientStatistics:
    """Sum the examples, one at a time."""
    names = candidate_inputs(settings)
    products = np.zeros((2 * len(names) + CLASSES,) * 2)
    periods = np.zeros(len(SIGNAL_NAMES) + 1, int)
    for example in examples:
        inputs = input_matrix(example.columns, names, settings.logarithms)[example.scored]
        missing = np.isnan(inputs)
        stages = np.eye(CLASSES)[example.targets[example.scored]]
        terms = np.hstack([np.where(missing, 0, inputs), missing, stages])
        used = np.flatnonzero(terms.any(axis=0))
        terms = terms[:, used]
        products[np.ix_(used, used)] += terms.T @ terms
        present = signals_in(example.columns)
        periods += [*(signal in present for signal in SIGNAL_NAMES), True]
    return SufficientStatistics(products, periods)


def training_epochs(sums: SufficientStatistics) -> Ints:
    """Return the number of epochs of each stage, if they are enough to learn from."""
    stage_epochs = np.diag(sums.products)[-CLASSES:].round().astype(int)
    _require_stages(stage_epochs)
    return stage_epochs


def moments(sums: SufficientStatistics, settings: ModelSettings) -> Moments:
    """Return the moments that the inputs have once each gap is filled with the input's mean."""
    names = np.array(candidate_inputs(settings))
    stage_epochs = training_epochs(sums)
    epochs = stage_epochs.sum()
    totals = sums.products[:, -CLASSES:].sum(axis=1)
    present = epochs - totals[len(names) : -CLASSES]
    common = _common_signals(sums.periods)
    usable = [signal_of(name) in common for name in names] & (present >= MIN_PRESENT_SHARE * epochs)

    # A filled input is (the input, or 0) + (its mean if it is missing): linear in the summed terms.
    value = np.flatnonzero(usable)
    gap = value + len(names)
    centre = totals[value] / present[value]
    filled = sums.products[value] + centre[:, None] * sums.products[gap]
    scatter = filled[:, value] + filled[:, gap] * centre - epochs * np.outer(centre, centre)
    varies = np.diag(scatter) > _CONSTANT * epochs * (centre**2 + _CONSTANT)
    if not any(signal_of(name) for name in names[value[varies]]):
        raise WristsleepError(
            f"No feature of the groups {', '.join(settings.groups)} is present in most of the "
            "training recordings. Choose other groups, or train on recordings of one kind."
        )
    centre, scale = centre[varies], np.sqrt(np.diag(scatter)[varies] / epochs)
    stage_sums = filled[varies, -CLASSES:].T - np.outer(stage_epochs, centre)
    means = stage_sums / np.maximum(stage_epochs, 1)[:, None] / scale
    total = scatter[np.ix_(varies, varies)] / np.outer(scale, scale)
    within = (total - (means.T * stage_epochs) @ means) / epochs
    return Moments(names[value[varies]].tolist(), centre, scale, stage_epochs, means, within)


def regularised(covariance: Floats, ridge: float) -> Floats:
    """Return the covariance with the ridge on its diagonal."""
    return covariance + max(ridge, _LEAST_RIDGE) * np.eye(len(covariance))


def eliminate(moments: Moments, settings: ModelSettings) -> Moments:
    """Recursive feature elimination with LDA (Beattie 2017, section 2.5).

    The least useful input is dropped until `settings.features` are left. That changes the inverse
    covariance by a rank-one term, so a refit costs one row of it and never touches the epochs.
    """
    # By way of its factor the inverse is exactly symmetric, which the downdates rely on.
    root = np.linalg.inv(np.linalg.cholesky(regularised(moments.covariance, settings.ridge)))
    inverse = root.T @ root
    coefficients = moments.stage_means @ inverse
    diagonal = np.diag(inverse).copy()
    kept = np.ones(len(inverse), bool)
    downdates = np.empty((max(len(inverse) - settings.features, 0), len(inverse)))
    for step in range(len(downdates)):
        candidates = np.flatnonzero(kept)
        squares = coefficients[:, candidates] ** 2
        if settings.elimination == "coefficients":
            usefulness = squares.sum(axis=0)
        else:  # The loss of Mahalanobis distance between the stages' means.
            usefulness = moments.stage_epochs @ squares / diagonal[candidates]
        worst = candidates[usefulness.argmin()]
        row = inverse[worst] - downdates[:step, worst] @ downdates[:step]
        coefficients -= np.outer(coefficients[:, worst], row / row[worst])
        downdates[step] = row / np.sqrt(row[worst])
        diagonal -= downdates[step] ** 2
        kept[worst] = False
    return replace(
        moments,
        names=[name for name, keep in zip(moments.names, kept, strict=True) if keep],
        centre=moments.centre[kept],
        scale=moments.scale[kept],
        stage_means=moments.stage_means[:, kept],
        covariance=moments.covariance[np.ix_(kept, kept)],
    )


def _require_stages(stage_epochs: Ints) -> None:
    """Refuse a training set from which nothing can be learned."""
    if np.count_nonzero(stage_epochs) < 2:
        raise WristsleepError(
            "Training needs epochs of at least two of Wake, Light, Deep and REM within a sleep "
            "period. Check that the recordings have hypnograms that overlap their wrist data."
        )


def _common_signals(periods: Ints) -> set[str | None]:
    enough = periods[:-1] >= MIN_SIGNAL_SHARE * periods[-1]
    return {None, *(signal for signal, kept in zip(SIGNAL_NAMES, enough, strict=True) if kept)}
