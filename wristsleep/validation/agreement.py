"""Epoch-by-epoch agreement, all of it computed from confusion matrices.

A matrix has the reference in rows and the estimate in columns, in the order of `SCHEMES`.
Every statistic also takes a stack of matrices, and is NaN where its denominator is zero.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.stages import SCHEMES, Stage, Stages, positions

Matrices = NDArray[Any]

_DEPTH_ORDER = (Stage.WAKE, Stage.REM, Stage.LIGHT, Stage.DEEP, Stage.NREM, Stage.SLEEP)
"""The order in which a hypnogram is drawn, which weighted kappa takes as its scale."""


def confusion(reference: Stages, stages: Stages, classes: int = 4) -> Ints:
    """Count the epochs that both sides scored."""
    true, estimated = (positions(side, classes, unscored=classes) for side in (reference, stages))
    cells = true * (classes + 1) + estimated
    counts = np.bincount(cells, minlength=(classes + 1) ** 2)
    return counts.reshape(classes + 1, classes + 1)[:classes, :classes]


def membership(finer: int, coarser: int) -> Ints:
    """Return a 1 where a class of the finer scheme (row) belongs to one of the coarser (column)."""
    return np.eye(coarser, dtype=int)[positions(np.array(SCHEMES[finer], np.int8), coarser)]


def merged(matrices: Matrices, classes: int) -> Matrices:
    """Return the matrices in a scheme with fewer classes."""
    member = membership(matrices.shape[-1], classes)
    return member.T @ matrices @ member


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide, with NaN where the denominator is zero."""
    return np.divide(numerator, np.where(np.equal(denominator, 0), np.nan, denominator))


def accuracy(matrices: Matrices) -> Floats:
    """Return the share of epochs on which both sides agree."""
    return ratio(np.trace(matrices, axis1=-2, axis2=-1), matrices.sum((-2, -1)))


def kappa(matrices: Matrices) -> Floats:
    """Return Cohen's kappa (Beattie 2017, section 2.6)."""
    return _kappa(matrices, 1 - np.eye(matrices.shape[-1]))


def weighted_kappa(matrices: Matrices, power: int = 1) -> Floats:
    """Return kappa with linear (1) or quadratic (2) weights along Wake, REM, Light, Deep."""
    depth = [_DEPTH_ORDER.index(stage) for stage in SCHEMES[matrices.shape[-1]]]
    rank = np.argsort(np.argsort(depth))
    return _kappa(matrices, np.abs(rank[:, None] - rank) ** power)


def row_shares(matrices: Matrices) -> Floats:
    """Return the error matrix: where the epochs of each reference stage went."""
    return ratio(matrices, matrices.sum(-1, keepdims=True))


def stage_statistics(matrices: Matrices) -> dict[str, Floats]:
    """Return each stage's statistics against all other stages, with stages on the last axis.

    Beattie 2017's per-stage agreement is `sensitivity`. Its sleep sensitivity and wake
    specificity are Wake's `specificity` and `sensitivity`. The rest follow Menghini 2021.
    """
    hits = np.diagonal(matrices, axis1=-2, axis2=-1)
    misses, false_alarms = matrices.sum(-1) - hits, matrices.sum(-2) - hits
    total = matrices.sum((-2, -1))[..., None]
    rejections = total - hits - misses - false_alarms
    pairs = np.stack([hits, misses, false_alarms, rejections], -1).reshape(*hits.shape, 2, 2)
    return {
        "sensitivity": ratio(hits, hits + misses),
        "specificity": ratio(rejections, rejections + false_alarms),
        "ppv": ratio(hits, hits + false_alarms),
        "npv": ratio(rejections, rejections + misses),
        "accuracy": accuracy(pairs),
        "f1": ratio(2 * hits, 2 * hits + misses + false_alarms),
        "kappa": kappa(pairs),
        "pabak": 2 * accuracy(pairs) - 1,
        "prevalence_index": ratio(hits - rejections, total),
    }


def _kappa(matrices: Matrices, cost: Matrices) -> Floats:
    counts = matrices.astype(float)
    by_chance = counts.sum(-1)[..., :, None] * counts.sum(-2)[..., None, :]
    observed = (counts * cost).sum((-2, -1)) * counts.sum((-2, -1))
    return 1 - ratio(observed, (by_chance * cost).sum((-2, -1)))
