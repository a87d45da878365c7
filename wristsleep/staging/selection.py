"""Recursive feature elimination with LDA (Beattie 2017, section 2.5)."""

from dataclasses import replace

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.settings.staging import ModelSettings
from wristsleep.staging.tally import Moments

_LEAST_RIDGE = 1e-8
"""Keeps the covariance invertible when two inputs are the same."""


def regularised(covariance: Floats, ridge: float) -> Floats:
    """Return the covariance with the ridge on its diagonal."""
    return covariance + max(ridge, _LEAST_RIDGE) * np.eye(len(covariance))


def eliminate(moments: Moments, settings: ModelSettings) -> Moments:
    """Drop the least useful input, refit, and repeat until `settings.features` are left.

    Dropping an input changes the inverse covariance by a rank-one term, so a refit costs one
    row of that inverse and never touches the epochs.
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
