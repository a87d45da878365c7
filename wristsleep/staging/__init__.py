"""Classifiers, feature selection, smoothing and sleep periods."""
