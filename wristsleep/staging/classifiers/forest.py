"""A random forest, grown by scikit-learn and stored as flat arrays of nodes."""

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.model import Arrays
from wristsleep.staging.classifiers.training_set import TrainingSet
from wristsleep.staging.examples import CLASSES

TREES = 100
LEAF_EPOCHS = 10
TREE_EPOCHS = 4_000
"""Neighbouring epochs are nearly copies, so each tree draws only this many."""

_MOST_EPOCHS = 200_000


def fit(training: TrainingSet) -> Arrays:
    """Grow the trees and join their nodes. A leaf is its own child."""
    from sklearn.ensemble import RandomForestClassifier

    inputs, stages = training.epochs(_MOST_EPOCHS)
    forest = RandomForestClassifier(
        TREES,
        min_samples_leaf=LEAF_EPOCHS,
        max_samples=min(TREE_EPOCHS, len(stages)),
        random_state=training.seed,
    ).fit(inputs, stages)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.hstack([[tree.children_left, tree.children_right] for tree in trees])
    shares = np.zeros((sum(sizes), CLASSES), np.float32)
    shares[:, forest.classes_] = np.vstack([tree.value[:, 0] for tree in trees])
    return {
        "roots": roots,
        "children": np.where(children < 0, np.arange(len(shares)), children + roots.repeat(sizes)),
        "input": np.concatenate([tree.feature for tree in trees]).clip(0),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "shares": shares,
    }


def predict_proba(arrays: Arrays, inputs: Floats) -> Floats:
    """Walk every epoch down every tree at once, and average the leaves."""
    inputs, epochs = inputs.astype(np.float32), np.arange(len(inputs))[:, None]
    nodes = np.tile(arrays["roots"], (len(inputs), 1))
    while True:
        right = inputs[epochs, arrays["input"][nodes]] > arrays["threshold"][nodes]
        children = arrays["children"][right.astype(int), nodes]
        if (children <= nodes).all():
            return np.asarray(arrays["shares"][nodes].mean(axis=1, dtype=float))
        nodes = np.maximum(children, nodes)
