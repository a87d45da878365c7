"""Support vector machines with a Gaussian kernel, one per stage against the rest."""

import numpy as np

from wristsleep.core.arrays import Floats, softmax
from wristsleep.core.errors import WristsleepError
from wristsleep.core.model import Arrays
from wristsleep.staging.classifiers.training_set import TrainingSet
from wristsleep.staging.examples import CLASSES

_MOST_EPOCHS = 8_000
"""Fitting takes time in the square of the epochs."""
_PENALTY = 1.0
_WIDTH = 4.0
"""The kernel's squared width per input. A wide kernel keeps it from learning single nights."""


def fit(training: TrainingSet) -> Arrays:
    """Fit the machines to half of the epochs, and their probabilities to the other half."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    inputs, stages = training.epochs(_MOST_EPOCHS)
    vectors, kernel = inputs[::2], _kernel(inputs, inputs[::2])
    if min(len(np.unique(stages[::2])), len(np.unique(stages[1::2]))) < 2:
        raise WristsleepError("The SVM needs more epochs of a second stage. Add recordings.")
    duals = np.zeros((len(vectors), CLASSES))
    for stage in np.unique(stages[::2]):
        machine = SVC(C=_PENALTY, kernel="precomputed").fit(kernel[::2], stages[::2] == stage)
        duals[machine.support_, stage] = machine.dual_coef_[0]
    link = LogisticRegression(max_iter=1000).fit(kernel[1::2] @ duals, stages[1::2])
    # With two stages scikit-learn fits only the second, against a first that stays at 0.
    fitted = link.classes_[-len(link.coef_) :]
    weights, intercepts = np.zeros_like(duals), np.full(CLASSES, -np.inf)
    intercepts[link.classes_] = 0
    weights[:, fitted], intercepts[fitted] = duals @ link.coef_.T, link.intercept_
    support = duals.any(axis=1)
    return {"vectors": vectors[support], "weights": weights[support], "intercepts": intercepts}


def predict_proba(arrays: Arrays, inputs: Floats) -> Floats:
    """Return each epoch's probabilities of the four stages."""
    return softmax(_kernel(inputs, arrays["vectors"]) @ arrays["weights"] + arrays["intercepts"])


def _kernel(inputs: Floats, vectors: Floats) -> Floats:
    exponent = 2 * inputs @ vectors.T
    exponent -= (inputs**2).sum(axis=1)[:, None]
    exponent -= (vectors**2).sum(axis=1)
    exponent /= _WIDTH * inputs.shape[1]
    return np.exp(exponent, out=exponent)
