"""Adapt a model to a laboratory's own people, by a correction to its log probabilities.

The correction is a multinomial logistic regression with a ridge penalty, whose offset is the base
model's output. So with little evidence it changes little, and it works on any classifier.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wristsleep.core.accuracy import INPUT_KINDS, nearest_kind
from wristsleep.core.arrays import Floats, softmax
from wristsleep.core.epoch_features import Columns
from wristsleep.core.errors import WristsleepError
from wristsleep.core.model import Adaptation
from wristsleep.core.settings.staging import ModelSettings
from wristsleep.core.stages import Stage, Stages
from wristsleep.staging.examples import CLASSES, Example
from wristsleep.staging.inputs import (
    RANK,
    TIME_OF_NIGHT,
    candidate_inputs,
    input_matrix,
    signal_of,
    standardised,
)
from wristsleep.staging.moments import MIN_PRESENT_SHARE

# Ridge penalties, against a log loss summed over epochs.
_RANK_PENALTY = 1000.0
_LEVEL_PENALTY = 700.0
"""Features in their own units tell how much a person is awake. They mislead on the other stages,
so they act on Wake alone."""
_INTERCEPT_PENALTY = 200.0
_OFFSET_PENALTY = 300.0
"""On the departure of the base model's weight from 1."""
_FEW_NIGHTS, _FEW_NIGHTS_FOR_LEVELS = 8, 24
"""With this many nights the penalties are doubled, since one odd sleeper could pass for the rule.
Levels differ mostly between people, so they take more."""

_MOST_SD = 4.0
_LEAST_PROBABILITY = 1e-4
_USUAL_CURVATURE = 0.15


@dataclass(frozen=True, eq=False)
class AdaptationRows:
    """Every `step`th scored epoch of one sleep period; neighbours are nearly copies."""

    kind: str
    offsets: Floats
    inputs: Floats
    targets: Stages
    step: int

    @classmethod
    def of(cls, example: Example, kind: str, probabilities: Floats, step: int) -> "AdaptationRows":
        """Return the rows of a period to which the base model gave these probabilities."""
        rows = np.flatnonzero(example.scored)[::step]
        inputs = input_matrix(example.columns, _candidates(), logarithms=True)[rows]
        offsets = _offsets(probabilities[rows])
        return cls(kind, offsets, inputs.astype(np.float32), example.targets[rows], step)


def applies(adaptation_kind: str, kind: str) -> bool:
    """Tell whether what was learned on one kind of input holds for another."""
    return nearest_kind(kind, [adaptation_kind]) is not None


def adapted(adaptation: Adaptation, period: Columns, probabilities: Floats) -> Floats:
    """Return the corrected probabilities of one sleep period."""
    inputs = input_matrix(period, adaptation.inputs, logarithms=True)
    design = _design(inputs, adaptation.centre, adaptation.scale)
    return softmax(adaptation.offset_weight * _offsets(probabilities) + design @ adaptation.weights)


def fit_adaptation(periods: Sequence[AdaptationRows]) -> Adaptation:
    """Fit the correction, for the richest kind of input that most of the periods offer."""
    if not periods:
        raise WristsleepError(
            "No scored sleep period has the signals that the model needs, so it cannot be adapted. "
            "Check that the recordings have hypnograms that overlap their signals."
        )
    kind = _common_kind([each.kind for each in periods])
    periods = [each for each in periods if applies(kind, each.kind)]
    inputs = np.vstack([each.inputs for each in periods])
    names = np.array(_candidates())
    signals = {None, *(("counts", "axes") if "motion" in kind else ())}
    signals |= {"rate", "beats"} if "beats" in kind else {"rate"} if "rate" in kind else set()
    present = np.isfinite(inputs).mean(axis=0) >= MIN_PRESENT_SHARE
    kept = np.flatnonzero(present & [signal_of(name) in signals for name in names])
    scale = np.nanstd(inputs[:, kept], axis=0, dtype=float)
    kept, scale = kept[scale > 1e-6], scale[scale > 1e-6]
    centre = np.nanmean(inputs[:, kept], axis=0, dtype=float)

    relative = [name.endswith(RANK) or name in TIME_OF_NIGHT for name in names[kept]]
    strength, for_levels = (
        (1 + (few / len(periods)) ** 2) / periods[0].step
        for few in (_FEW_NIGHTS, _FEW_NIGHTS_FOR_LEVELS)
    )
    penalties = np.where(relative, strength * _RANK_PENALTY, for_levels * _LEVEL_PENALTY)
    offset_weight, weights = ridge_multinomial(
        _design(inputs[:, kept], centre, scale).astype(np.float32),
        np.vstack([each.offsets for each in periods]),
        np.concatenate([each.targets for each in periods]),
        np.append(penalties, strength * _INTERCEPT_PENALTY),
        strength * _OFFSET_PENALTY,
        in_sleep=np.flatnonzero([*relative, True]).tolist(),
    )
    return Adaptation(kind, tuple(names[kept].tolist()), centre, scale, weights, offset_weight)


def _common_kind(kinds: Sequence[str]) -> str:
    counts = Counter(kinds)
    served = {kind: sum(counts[own] for own in counts if applies(kind, own)) for kind in counts}
    enough = 0.75 * max(served.values())
    return next(kind for kind in INPUT_KINDS if served.get(kind, 0) >= enough)


def ridge_multinomial(
    design: Floats,
    offsets: Floats,
    targets: Stages,
    penalties: Floats,
    offset_penalty: float,
    in_sleep: Sequence[int],
) -> tuple[float, Floats]:
    """Return the offset's weight and the inputs'. Only the rows `in_sleep` act beyond Wake."""
    from scipy.optimize import minimize

    truth = np.eye(CLASSES)[targets]
    # The features are nearly collinear. Searching in units of the loss's curvature takes a tenth
    # of the steps.
    curvature = _USUAL_CURVATURE * (design.T @ design).astype(float) + np.diag(penalties)
    whiten = np.zeros((CLASSES, *curvature.shape))
    whiten[Stage.WAKE] = np.linalg.inv(np.linalg.cholesky(curvature)).T
    block = np.ix_(in_sleep, in_sleep)
    whiten[Stage.LIGHT :, block[0], block[1]] = np.linalg.inv(
        np.linalg.cholesky(curvature[block])
    ).T
    offset_unit = 1 / np.sqrt(2 * _USUAL_CURVATURE * len(targets) + offset_penalty)

    def unpacked(point: Floats) -> tuple[float, Floats]:
        return point[0] * offset_unit, (whiten @ point[1:].reshape(CLASSES, -1, 1))[..., 0].T

    def loss(point: Floats) -> tuple[float, Floats]:
        change, weights = unpacked(point)
        probabilities = softmax((1 + change) * offsets + design @ weights.astype(np.float32))
        errors, pull = probabilities - truth, penalties[:, None] * weights
        penalty = ((pull * weights).sum() + offset_penalty * change**2) / 2
        by_weights = (design.T @ errors.astype(np.float32) + pull).T[:, None] @ whiten
        by_change = ((errors * offsets).sum() + offset_penalty * change) * offset_unit
        value = penalty - np.log((probabilities * truth).sum(axis=1) + 1e-300).sum()
        return value, np.append(by_change, by_weights)

    start = np.zeros(1 + CLASSES * len(penalties))
    change, weights = unpacked(
        minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
    )
    return float(1 + change), weights


def _candidates() -> list[str]:
    return candidate_inputs(ModelSettings())


def _design(inputs: Floats, centre: Floats, scale: Floats) -> Floats:
    bounded = standardised(inputs, centre, scale).clip(-_MOST_SD, _MOST_SD)
    return np.column_stack([bounded, np.ones(len(inputs))])


def _offsets(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, _LEAST_PROBABILITY))
