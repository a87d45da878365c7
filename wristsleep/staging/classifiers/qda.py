"""Quadratic discriminant analysis: a covariance for each stage."""

import numpy as np

from wristsleep.core.arrays import Floats, softmax
from wristsleep.core.model import Arrays
from wristsleep.staging.classifiers.training_set import TrainingSet
from wristsleep.staging.moments import regularised

_MOST_EPOCHS = 200_000


def fit(training: TrainingSet) -> Arrays:
    """Fit a Gaussian to each stage."""
    inputs, stages = training.epochs(_MOST_EPOCHS)
    means, whitening = training.moments.stage_means, []
    for stage, mean in enumerate(means):
        residuals = inputs[stages == stage] - mean
        covariance = residuals.T @ residuals / max(len(residuals), 1)
        variances, axes = np.linalg.eigh(regularised(covariance, training.settings.ridge))
        whitening.append(axes / np.sqrt(variances))
    intercepts = training.moments.log_priors + np.linalg.slogdet(whitening)[1]
    return {"means": means, "whitening": np.array(whitening), "intercepts": intercepts}


def predict_proba(arrays: Arrays, inputs: Floats) -> Floats:
    """Return each epoch's probabilities of the four stages."""
    white = (inputs - arrays["means"][:, None]) @ arrays["whitening"]
    return softmax(arrays["intercepts"] - (white**2).sum(axis=2).T / 2)
