"""From probabilities to stages."""

import numpy as np

from wristsleep.core.arrays import Floats, softmax
from wristsleep.core.stages import Stages

_ROUNDS = 60
_STEP = 0.25
_SHARPNESS = 8.0
_MOST_LOG_WEIGHT = 0.8
"""Keeps a stage that is nowhere likely, such as REM in a nap, from being forced in."""


def balanced_stages(probabilities: Floats) -> Stages:
    """Choose stages so that each one's minutes come near the sum of its probabilities.

    Taking the likeliest stage of every epoch gives too much of the common stages and too little
    of the rare ones. So each stage gets a weight for this night, found by iterative scaling.
    """
    with np.errstate(divide="ignore"):
        scores = np.log(probabilities)
    expected, log_weights = probabilities.sum(axis=0), np.zeros(probabilities.shape[1])
    for _ in range(_ROUNDS):
        chosen = softmax(_SHARPNESS * (scores + log_weights)).sum(axis=0)
        log_weights += _STEP * np.log((expected + 1) / (chosen + 1))
        log_weights = (log_weights - log_weights.mean()).clip(-_MOST_LOG_WEIGHT, _MOST_LOG_WEIGHT)
    return np.asarray((scores + log_weights).argmax(axis=1).astype(np.int8))
