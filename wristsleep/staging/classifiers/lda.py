"""Linear discriminant analysis, the classifier of Beattie 2017."""

import numpy as np

from wristsleep.core.arrays import Floats, softmax
from wristsleep.core.model import Arrays
from wristsleep.staging.classifiers.training_set import TrainingSet
from wristsleep.staging.moments import regularised


def fit(training: TrainingSet) -> Arrays:
    """Fit from the moments alone."""
    moments = training.moments
    means = moments.stage_means.T
    weights = np.linalg.solve(regularised(moments.covariance, training.settings.ridge), means)
    intercepts = moments.log_priors - (weights * means).sum(axis=0) / 2
    return {"weights": weights, "intercepts": intercepts}


def predict_proba(arrays: Arrays, inputs: Floats) -> Floats:
    """Return each epoch's probabilities of the four stages."""
    return softmax(inputs @ arrays["weights"] + arrays["intercepts"])
