"""From scores to probabilities."""

import numpy as np

from wristsleep.core.arrays import Floats, Ints


def softmax(scores: Floats) -> Floats:
    """Return probabilities proportional to exp(score) along the last axis."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def log_shares(stage_epochs: Ints) -> Floats:
    """Return the logarithm of each stage's share; minus infinity for one that never occurred."""
    with np.errstate(divide="ignore"):
        return np.log(stage_epochs / stage_epochs.sum())
