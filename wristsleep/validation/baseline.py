"""What can be known of the stages from the time of night alone."""

import numpy as np

from wristsleep.core.arrays import Ints
from wristsleep.core.stages import positions
from wristsleep.validation.agreement import Matrices
from wristsleep.validation.sample import Pair, Sample

BIN_S = 600
BINS = 24 * 3600 // BIN_S
"""Whatever lies beyond 24 hours shares the last bin."""
EXPECTED_KAPPA = 0.2
"""Roughly what the time of night achieves: 0.16 to 0.19 in sleep-accel, Sleep-EDF and BOAS."""


def time_only_matrices(sample: Sample) -> Matrices:
    """Return each subject's confusion matrix for a rule learned from all the other subjects.

    At each time since the night's start, the rule names the stage with the greatest
    P(stage | time) - (1 - kappa) P(stage), which maximises kappa. Naming the commonest stage
    would say Light nearly always, and be too easy to beat.
    """
    counts = np.zeros((len(sample.subjects), BINS, sample.classes), int)
    for subject, pair in zip(sample.subject, sample.pairs, strict=True):
        counts[subject] += _stages_by_time(pair, sample.classes)
    others = counts.sum(0) - counts
    overall = others.sum(1, keepdims=True) / np.maximum(others.sum((1, 2), keepdims=True), 1)
    guess = (others - (1 - EXPECTED_KAPPA) * others.sum(2, keepdims=True) * overall).argmax(2)
    # At a time that nobody else reached, there is only the commonest stage to go by.
    guess = np.where(others.any(2), guess, overall.argmax(2))
    matrices: Matrices = counts.transpose(0, 2, 1) @ np.eye(sample.classes, dtype=int)[guess]
    return matrices if len(sample.subjects) > 1 else np.zeros_like(matrices)


def _stages_by_time(pair: Pair, classes: int) -> Ints:
    elapsed_s = np.flatnonzero(pair.compared) * pair.reference.epoch_s
    bins = np.minimum(elapsed_s // BIN_S, BINS - 1).astype(int)
    cells = bins * classes + positions(pair.reference.stages[pair.compared], classes)
    return np.bincount(cells, minlength=BINS * classes).reshape(BINS, classes)
