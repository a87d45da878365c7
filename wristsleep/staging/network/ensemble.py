"""The networks' average, corrected by the evidence of the beats."""

import numpy as np

from wristsleep.core.arrays import Floats, softmax
from wristsleep.core.epoch_features import Columns
from wristsleep.core.model import Arrays, Model
from wristsleep.features.traces import Traces
from wristsleep.staging.network.inputs import beat_inputs, network_inputs
from wristsleep.staging.network.layers import forward

MEMBER = "member_"
"""The prefix of arrays that have a row per network."""


def predict_proba(model: Model, period: Columns) -> Floats:
    """Return the probabilities of the four stages in each epoch of one sleep period."""
    traces = Traces.from_columns(period)
    for signal, trace in (("rate", traces.bpm), ("counts", traces.counts), ("axes", traces.axes)):
        if signal not in model.signals:  # Its weights were never trained.
            trace[:] = np.nan
    inputs = network_inputs(traces)
    correction = beat_inputs(period) @ model.arrays["beat_weights"] + model.arrays["intercepts"]
    return softmax(mean_scores(model.arrays, inputs) + correction)


def mean_scores(arrays: Arrays, inputs: Floats) -> Floats:
    """Return the logarithm of the networks' mean probabilities."""
    stacked = {name.removeprefix(MEMBER): arrays[name] for name in arrays if MEMBER in name}
    total = np.zeros(1)
    for weights in zip(*stacked.values(), strict=True):
        scores = forward(dict(zip(stacked, weights, strict=True)), inputs[None])[0]
        total = total + softmax(scores.astype(float))
    return np.log(total / len(stacked["entry"]))
