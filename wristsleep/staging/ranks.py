"""Normalise values within a sleep period."""

import math

import numpy as np

from wristsleep.core.arrays import Floats

# A table of the normal distribution spares staging the import of scipy.
_SCORES = np.linspace(-4, 4, 801)
_SHARES = np.array([math.erfc(-score / math.sqrt(2)) / 2 for score in _SCORES])


def normal_scores(values: Floats) -> Floats:
    """Replace each value by the normal quantile of its rank. Ties share a rank; NaN stays NaN."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    ordered = values[order]
    ranks = (np.searchsorted(ordered, ordered) + np.searchsorted(ordered, ordered, "right")) / 2
    scores = np.full(len(values), np.nan)
    scores[order] = np.interp(ranks / max(len(order), 1), _SHARES, _SCORES)
    return scores
