"""One network: dilated residual convolutions beside linear paths."""

from typing import Any

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.model import Arrays
from wristsleep.staging.examples import CLASSES
from wristsleep.staging.network.structure import NetworkStructure


def initial_weights(
    structure: NetworkStructure, channels: int, random: np.random.Generator
) -> Arrays:
    """Return the weights before training."""

    def normal(gain: float, *shape: int) -> Floats:
        return random.normal(0, gain / np.sqrt(shape[-2]), shape)

    inputs, blocks = len(structure.inputs), len(structure.dilations)
    weights = {
        "entry": normal(1, inputs, channels),
        "entry_bias": np.zeros(channels),
        "taps": normal(1, blocks, 3 * channels, channels),
        "taps_bias": np.zeros((blocks, channels)),
        "mix": normal(0.3, blocks, channels, channels),
        "exit": normal(0.1, channels, CLASSES),
        "exit_bias": np.zeros(CLASSES),
        "linear": np.zeros((inputs, CLASSES * (1 + len(structure.gates)))),
    }
    return {name: array.astype(np.float32) for name, array in weights.items()}


def forward(
    structure: NetworkStructure,
    weights: Any,
    inputs: Any,
    inside: Any = 1,
    dropout: Any = None,
    xp: Any = np,
) -> Any:
    """Return nights by epochs by stage scores, under `numpy` to stage or `jax.numpy` to train.

    In training, `inside` is 0 on the padding of short nights, and `dropout` has each layer's mask.
    """
    epochs = inputs.shape[1]
    masks = np.ones(len(structure.dilations) + 1, np.float32) if dropout is None else dropout
    state = xp.maximum(inputs @ weights["entry"] + weights["entry_bias"], 0) * inside * masks[0]
    for block, dilation in enumerate(structure.dilations):
        padded = xp.pad(state, ((0, 0), (dilation, dilation), (0, 0)))
        taps = xp.concatenate([padded[:, :epochs], state, padded[:, 2 * dilation :]], axis=-1)
        hidden = xp.maximum(taps @ weights["taps"][block] + weights["taps_bias"][block], 0)
        state = state + (hidden * masks[block + 1]) @ weights["mix"][block] * inside
    linear, *gated = xp.split(inputs @ weights["linear"], 1 + len(structure.gates), axis=-1)
    for gate, path in zip(structure.gates, gated, strict=True):
        linear = linear + inputs[..., gate, None] * path
    return state @ weights["exit"] + weights["exit_bias"] + structure.linear_gain * linear
