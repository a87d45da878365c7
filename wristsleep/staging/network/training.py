"""Train the ensemble, then the evidence of the beats."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress, islice

import numpy as np
from scipy.optimize import minimize

from wristsleep.core.arrays import Bools, Floats, softmax
from wristsleep.core.epoch_features import Columns
from wristsleep.core.mapper import Mapper
from wristsleep.core.model import Arrays
from wristsleep.core.settings.staging import NetworkSettings
from wristsleep.features.traces import Traces
from wristsleep.staging.evidence import MIN_COVERAGE, signals_in
from wristsleep.staging.examples import CLASSES, Example
from wristsleep.staging.network.augmentation import TracedNight, altered, grafted
from wristsleep.staging.network.batches import NightVersion, TrainingNight, batches
from wristsleep.staging.network.descent import descend
from wristsleep.staging.network.ensemble import MEMBER, mean_scores
from wristsleep.staging.network.inputs import beat_inputs, signal_of, trace_inputs
from wristsleep.staging.network.layers import initial_weights
from wristsleep.staging.network.recipe import STRUCTURE

_USUAL_NIGHTS = 30
_MOST_COPIES = 12
_COPIES_IN_ALL = 900
"""A large study brings its own variety, and its copies would fill the memory."""
_MOST_DONORS = 100
_MOST_BEAT_NIGHTS = 300
_BEAT_PENALTY = 100.0
"""The ridge on the beats' weights, against a log loss summed over epochs."""
_SPARSE_RATE_WEIGHT, _MOTION_ONLY_WEIGHT = 0.5, 0.4
"""Such nights teach little but Wake and sleep, so they count less than densely sampled ones."""
_LEAST_BAGS = 4
"""With fewer networks, each would lose too many nights by leaving its share out."""


def fit_network(
    examples: Callable[[], Iterable[Example]],
    periods: int,
    settings: NetworkSettings,
    seed: int,
    run: Mapper,
) -> tuple[list[str], set[str | None], Arrays]:
    """Return the names of the inputs that were learned, their signals, and the arrays."""
    random = np.random.default_rng(seed)
    copies = min(_MOST_COPIES, _COPIES_IN_ALL // periods)
    signals: set[str | None] = {None}
    nights: list[TrainingNight] = []
    beats: dict[int, Floats] = {}
    with_motion = (each for each in examples() if (each.columns["quality_motion"] > 0).mean() > 0.9)
    donors = [_traced(each) for each in islice(with_motion, _MOST_DONORS)]
    for example in examples():
        present = signals_in(example.columns)
        signals |= present
        weight = _weight(example.columns)
        versions = _versions(_traced(example), round(copies * weight**0.5), donors, random)
        nights.append(TrainingNight(versions, weight))
        if random.random() < _MOST_BEAT_NIGHTS / periods and "beats" in present:
            beats[len(nights) - 1] = beat_inputs(STRUCTURE.beat_inputs, example.columns)

    steps = round(settings.steps * max(periods / _USUAL_NIGHTS, 1) ** 0.5)
    left_out = _left_out(len(nights), settings.members)
    member = partial(_member, nights, settings.channels, steps)
    members = list(run(member, list(zip(left_out, random.spawn(settings.members), strict=True))))
    arrays = {MEMBER + name: np.stack([each[name] for each in members]) for name in members[0]}
    inputs = (*STRUCTURE.inputs, *STRUCTURE.beat_inputs)
    names = [each.name for each in inputs if signal_of(each) in signals]
    return names, signals, arrays | {"beat_weights": _beat_weights(arrays, left_out, nights, beats)}


def _weight(columns: Columns) -> float:
    if np.isfinite(columns["heart_rate_step_2min"]).mean() >= MIN_COVERAGE:
        return 1.0
    return _SPARSE_RATE_WEIGHT if "rate" in signals_in(columns) else _MOTION_ONLY_WEIGHT


def _left_out(nights: int, members: int) -> Bools:
    """Return networks by nights: each night is left out of one network, if there are enough."""
    if not _LEAST_BAGS <= members <= nights:
        return np.zeros((members, nights), bool)
    return np.equal.outer(np.arange(members), np.arange(nights) % members)


def _member(
    nights: Sequence[TrainingNight],
    channels: int,
    steps: int,
    draw: tuple[Bools, np.random.Generator],
) -> Arrays:
    left_out, random = draw
    nights = list(compress(nights, ~left_out))
    weights = initial_weights(STRUCTURE, channels, random)
    return descend(weights, batches(nights, channels, random), steps)


def _traced(example: Example) -> TracedNight:
    return Traces.from_columns(example.columns), example.targets


def _versions(
    night: TracedNight, copies: int, donors: Sequence[TracedNight], random: np.random.Generator
) -> list[NightVersion]:
    """Return the inputs and targets of a night, and then of its altered copies."""
    traces, targets = night
    borrows = bool(donors and np.isnan(traces.counts).all())
    variants = [night]
    for _ in range(max(copies, borrows)):
        if borrows:
            traces = grafted(night, donors[int(random.integers(len(donors)))], random)
        variants.append(altered(traces, targets, random))
    return [(trace_inputs(STRUCTURE.inputs, traces), targets) for traces, targets in variants]


def _beat_weights(
    arrays: Arrays, left_out: Bools, nights: Sequence[TrainingNight], beats: dict[int, Floats]
) -> Floats:
    """Fit a multinomial regression on the beats' inputs, with the networks' scores as its offset.

    The scores are out of bag: on a night that they have learned, the networks leave the beats too
    little to explain. There is no intercept, or having beats would stand for the cohort with them.
    """
    start = np.zeros((len(STRUCTURE.beat_inputs), CLASSES))
    if not beats:
        return start
    parts = []
    for number, own_beats in beats.items():
        inputs, targets = nights[number].versions[0]
        judges = left_out[:, number] if left_out.any() else slice(None)
        unseen = {name: array[judges] for name, array in arrays.items()}
        part = (mean_scores(STRUCTURE, unseen, inputs), own_beats, targets)
        parts.append([each[targets < CLASSES] for each in part])
    offsets, design, targets = map(np.concatenate, zip(*parts, strict=True))
    truth = np.eye(CLASSES)[targets]

    def loss(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(start.shape)
        probabilities = softmax(offsets + design @ weights)
        log_likelihood = np.log((probabilities * truth).sum(axis=1)).sum()
        gradient = design.T @ (probabilities - truth) + _BEAT_PENALTY * weights
        return _BEAT_PENALTY * (weights**2).sum() / 2 - log_likelihood, gradient.ravel()

    return minimize(loss, start.ravel(), jac=True, method="L-BFGS-B").x.reshape(start.shape)
