"""Classifiers of single epochs. Each fits to arrays, and predicts from them with numpy alone."""

from wristsleep.staging.classifiers import forest, lda, qda, svm

CLASSIFIERS = {"lda": lda, "qda": qda, "forest": forest, "svm": svm}
"""Modules with `fit(training) -> Arrays` and `predict_proba(arrays, inputs) -> Floats`."""
