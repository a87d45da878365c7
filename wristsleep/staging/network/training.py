"""Train the ensemble, then its intercepts and the evidence of the beats."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice

import numpy as np
from scipy.optimize import minimize

from wristsleep.core.arrays import Floats, softmax
from wristsleep.core.model import Arrays
from wristsleep.core.settings.staging import NetworkSettings
from wristsleep.features.traces import Traces
from wristsleep.staging.evidence import signals_in
from wristsleep.staging.examples import CLASSES, Example
from wristsleep.staging.network.augmentation import altered
from wristsleep.staging.network.batches import Version, batches
from wristsleep.staging.network.descent import descend
from wristsleep.staging.network.ensemble import MEMBER, mean_scores
from wristsleep.staging.network.grafting import TracedNight, grafted
from wristsleep.staging.network.inputs import BEAT_INPUTS, INPUTS, beat_inputs, network_inputs
from wristsleep.staging.network.layers import initial_weights

_USUAL_NIGHTS = 30
_MOST_COPIES = 12
_COPIES_IN_ALL = 600
"""A large study brings its own variety, and its copies would fill the memory."""
_MOST_DONORS = 100
_MOST_CORRECTION_NIGHTS = 300
_BEAT_PENALTY = 1500.0
"""The ridge on the beats' weights, against a log loss summed over epochs."""


def fit_network(
    examples: Callable[[], Iterable[Example]],
    periods: int,
    settings: NetworkSettings,
    seed: int,
    run: Callable[..., Iterable[Arrays]],
) -> tuple[list[str], set[str | None], Arrays]:
    """Return the names of the inputs that were learned, their signals, and the arrays."""
    random = np.random.default_rng(seed)
    copies = min(_MOST_COPIES, _COPIES_IN_ALL // periods)
    signals: set[str | None] = {None}
    nights, originals = [], []
    with_motion = (each for each in examples() if (each.columns["quality_motion"] > 0).mean() > 0.9)
    donors = [_traced(each) for each in islice(with_motion, _MOST_DONORS)]
    for example in examples():
        signals |= signals_in(example.columns)
        nights.append(_versions(_traced(example), copies, donors, random))
        if random.random() < _MOST_CORRECTION_NIGHTS / periods:
            originals.append((nights[-1][0], beat_inputs(example.columns)))

    steps = round(settings.steps * max(periods / _USUAL_NIGHTS, 1) ** 0.5)
    member = partial(_member, nights, settings.channels, steps)
    members = list(run(member, random.spawn(settings.members)))
    arrays = {MEMBER + name: np.stack([each[name] for each in members]) for name in members[0]}
    names = [each.name for each in INPUTS if each.signal in signals]
    names += BEAT_INPUTS if "beats" in signals else []
    return names, signals, arrays | _correction(arrays, originals)


def _member(
    nights: Sequence[Sequence[Version]], channels: int, steps: int, random: np.random.Generator
) -> Arrays:
    weights = initial_weights(len(INPUTS), channels, random)
    return descend(weights, batches(nights, channels, random), steps)


def _traced(example: Example) -> TracedNight:
    return Traces.from_columns(example.columns), example.targets


def _versions(
    night: TracedNight, copies: int, donors: Sequence[TracedNight], random: np.random.Generator
) -> list[Version]:
    """Return the inputs and targets of a night, and then of its altered copies."""
    traces, targets = night
    borrows = bool(donors and np.isnan(traces.counts).all())
    variants = [night]
    for _ in range(max(copies, borrows)):
        if borrows:
            traces = grafted(night, donors[int(random.integers(len(donors)))], random)
        variants.append(altered(traces, targets, random))
    return [(network_inputs(traces), targets) for traces, targets in variants]


def _correction(arrays: Arrays, originals: Sequence[tuple[Version, Floats]]) -> Arrays:
    """Fit a multinomial regression on the beats' inputs, with the networks' scores as its offset.

    Its intercepts also undo the bias that comes from training on noise and staging without it.
    """
    targets = np.concatenate([targets for (_, targets), _ in originals])
    scored = targets < CLASSES
    offsets = np.vstack([mean_scores(arrays, inputs) for (inputs, _), _ in originals])[scored]
    beats = np.vstack([beats for _, beats in originals])[scored]
    design, truth = np.column_stack([beats, np.ones(len(beats))]), np.eye(CLASSES)[targets[scored]]
    penalty = np.append(np.full(len(BEAT_INPUTS), _BEAT_PENALTY), 1.0)[:, None]

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(-1, CLASSES)
        probabilities = softmax(offsets + design @ weights)
        value = (penalty * weights**2).sum() / 2 - np.log((probabilities * truth).sum(axis=1)).sum()
        return value, (design.T @ (probabilities - truth) + penalty * weights).ravel()

    start = np.zeros(len(penalty) * CLASSES)
    weights = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(-1, CLASSES)
    return {"beat_weights": weights[:-1], "intercepts": weights[-1]}
