"""One network: dilated residual convolutions beside a linear path."""

from typing import Any

import numpy as np

from wristsleep.core.model import Arrays
from wristsleep.staging.examples import CLASSES

DILATIONS = (1, 3, 9, 27, 81)
"""Together they reach an hour to each side, which is most of a sleep cycle."""
LAYERS = len(DILATIONS) + 1

_LINEAR_GAIN = 3.0
"""The linear path learns this much faster, which leaves the rest less to overfit."""


def initial_weights(inputs: int, channels: int, random: np.random.Generator) -> Arrays:
    """Return the weights before training."""

    def normal(gain: float, *shape: int) -> Any:
        return random.normal(0, gain / np.sqrt(shape[-2]), shape)

    blocks = len(DILATIONS)
    weights = {
        "entry": normal(1, inputs, channels),
        "entry_bias": np.zeros(channels),
        "taps": normal(1, blocks, 3 * channels, channels),
        "taps_bias": np.zeros((blocks, channels)),
        "mix": normal(0.3, blocks, channels, channels),
        "exit": normal(0.1, channels, CLASSES),
        "exit_bias": np.zeros(CLASSES),
        "linear": np.zeros((inputs, CLASSES)),
    }
    return {name: array.astype(np.float32) for name, array in weights.items()}


def forward(
    weights: Any, inputs: Any, inside: Any = 1, kept: Any = (1,) * LAYERS, xp: Any = np
) -> Any:
    """Return nights by epochs by stage scores, under `numpy` to stage or `jax.numpy` to train.

    In training, `inside` is 0 on the padding of short nights, and `kept` is each layer's dropout.
    """
    epochs = inputs.shape[1]
    state = xp.maximum(inputs @ weights["entry"] + weights["entry_bias"], 0) * inside * kept[0]
    for block, reach in enumerate(DILATIONS):
        padded = xp.pad(state, ((0, 0), (reach, reach), (0, 0)))
        taps = xp.concatenate([padded[:, :epochs], state, padded[:, 2 * reach :]], axis=-1)
        hidden = xp.maximum(taps @ weights["taps"][block] + weights["taps_bias"][block], 0)
        state = state + (hidden * kept[block + 1]) @ weights["mix"][block] * inside
    linear = _LINEAR_GAIN * (inputs @ weights["linear"])
    return state @ weights["exit"] + weights["exit_bias"] + linear
