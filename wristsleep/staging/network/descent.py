"""Train one network by gradient descent. This is the only module that uses jax."""

import os
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from wristsleep.core.errors import UsageError
from wristsleep.core.model import Arrays
from wristsleep.staging.network.batches import Batch
from wristsleep.staging.network.layers import forward
from wristsleep.staging.network.recipe import STRUCTURE

# The network is too small to gain from threads, and its sums must round alike on any machine size.
os.environ.setdefault("PJRT_NPROC", "1")
os.environ.setdefault("JAX_PLATFORMS", "cpu")

try:
    import jax
    import optax
except ImportError:
    raise UsageError(
        "Training the network needs the `train` extra. Install it with: pip install jax optax"
    ) from None

_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.05


def descend(weights: Arrays, batches: Iterator[Batch], steps: int) -> Arrays:
    """Return the weights after that many batches."""
    optimiser, step = _compiled(steps)
    state = optimiser.init(weights)
    for batch in islice(batches, steps):
        weights, state = step(weights, state, batch)
    return {name: np.asarray(array) for name, array in weights.items()}


def _loss(weights: Any, batch: Batch) -> Any:
    scores = forward(STRUCTURE, weights, batch.inputs, batch.inside, batch.dropout, jax.numpy)
    return -(jax.nn.log_softmax(scores) * batch.targets).sum() / (batch.targets.sum() + 1)


@cache
def _compiled(steps: int) -> tuple[Any, Any]:
    schedule = optax.warmup_cosine_decay_schedule(0, _LEARNING_RATE, steps // 10, steps)
    optimiser = optax.chain(
        optax.clip_by_global_norm(1.0), optax.adamw(schedule, weight_decay=_WEIGHT_DECAY)
    )

    def step(weights: Any, state: Any, batch: Batch) -> tuple[Any, Any]:
        updates, state = optimiser.update(jax.grad(_loss)(weights, batch), state, weights)
        return optax.apply_updates(weights, updates), state

    return optimiser, jax.jit(step)
