"""The networks' average, corrected by the evidence of the beats."""

import numpy as np

from wristsleep.core.arrays import Floats, softmax
from wristsleep.core.epoch_features import Columns
from wristsleep.core.model import Arrays, Model
from wristsleep.features.traces import Traces
from wristsleep.staging.network.inputs import beat_inputs, trace_inputs
from wristsleep.staging.network.layers import forward
from wristsleep.staging.network.structure import NetworkStructure, SelfTraining

MEMBER = "member_"
"""The prefix of arrays that have a row per network."""

_PROBABILITY_FLOOR = 0.02
"""In self-training, it does not matter how unlikely an unlikely stage is."""
_LEAST_SELF_TRAINING_EPOCHS = 60


def predict_proba(model: Model, period: Columns) -> Floats:
    """Return the probabilities of the four stages in each epoch of one sleep period."""
    structure, traces = NetworkStructure.from_json(model.structure), Traces.from_columns(period)
    for signal, trace in (("rate", traces.bpm), ("counts", traces.counts), ("axes", traces.axes)):
        if signal not in model.signals:  # Its weights were never trained.
            trace[:] = np.nan
    scores = mean_scores(structure, model.arrays, trace_inputs(structure.inputs, traces))
    scores += model.arrays.get("intercepts", 0)
    if "beats" not in model.signals or not period["quality_beats"].any():
        return softmax(scores)
    scores += beat_inputs(structure.beat_inputs, period) @ model.arrays["beat_weights"]
    if structure.self_training:
        return self_trained(softmax(scores), period, structure.self_training)
    return softmax(scores)


def stored_series(model: Model) -> list[str]:
    """Return what a network reads from a period's columns. The rest it derives from the traces."""
    structure = NetworkStructure.from_json(model.structure)
    own = structure.self_training.inputs if structure.self_training else ()
    return [each.series for each in (*structure.beat_inputs, *own)]


def mean_scores(structure: NetworkStructure, arrays: Arrays, inputs: Floats) -> Floats:
    """Return the logarithm of the networks' mean probabilities."""
    stacked = {name.removeprefix(MEMBER): arrays[name] for name in arrays if MEMBER in name}
    scores = [
        forward(structure, dict(zip(stacked, weights, strict=True)), inputs[None])[0]
        for weights in zip(*stacked.values(), strict=True)
    ]
    return np.asarray(np.log(softmax(np.array(scores, float)).mean(axis=0)))


def self_trained(probabilities: Floats, period: Columns, method: SelfTraining) -> Floats:
    """Move the probabilities towards what the night's own beats predict of them.

    How heart rate variability goes with the stages differs between people: in apnoea it falls on
    waking, and in health it rises. So it is learned within the night, with the model's own log
    probabilities as the target. The fit is added, less the part of it that merely repeats the
    target. Both vanish if the beats are mostly noise.
    """
    design = beat_inputs(method.inputs, period)
    known = design.any(axis=1)
    if known.sum() < _LEAST_SELF_TRAINING_EPOCHS:
        return probabilities
    design, target = design[known], np.log(probabilities[known] + _PROBABILITY_FLOOR)
    target -= target.mean(axis=0)
    gram = design.T @ design + method.ridge * len(design) * np.eye(design.shape[1])
    fitted = design @ np.linalg.solve(gram, design.T @ target)
    agreeing = (fitted * target).sum(axis=0) / np.maximum((target**2).sum(axis=0), 1e-12)
    refined = probabilities.copy()
    refined[known] *= np.exp(method.gain * (fitted - method.overlap * agreeing * target))
    return np.asarray(refined / refined.sum(axis=1, keepdims=True))
