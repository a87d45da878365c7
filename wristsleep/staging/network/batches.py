"""Noisy stretches of the training nights, a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.stages import Stage, Stages
from wristsleep.staging.examples import CLASSES
from wristsleep.staging.network.inputs import INPUTS
from wristsleep.staging.network.layers import LAYERS

Version = tuple[Floats, Stages]
"""The inputs and targets of a night, or of an altered copy of it."""

_NIGHTS = 6
_EPOCHS = 384
_OFFSET_SD = 0.5
"""Each input is shifted by this for a whole stretch, so that no single one is trusted."""
_NOISE_SD = 0.4
_NOISE_ROWS = 20_000
_INPUT_DROPOUT = 0.4
_CHANNEL_DROPOUT = 0.3
_WITHHELD = {("counts", "axes"): 0.45, ("axes",): 0.12, ("rate",): 0.04, ("rate", "axes"): 0.03}
"""How often signals are withheld, so that the network learns every kind of input."""

_NOISY = np.array([not each.exact for each in INPUTS])
_GAP = np.array([each.name == "rate_gap" for each in INPUTS])
_OF_SIGNAL = {
    signal: np.array([each.signal == signal for each in INPUTS])
    for signal in (None, "rate", "counts", "axes")
}
_TARGETS = np.eye(len(Stage), CLASSES, dtype=np.float32)


class Batch(NamedTuple):
    """The arguments of one training step."""

    inputs: Floats
    targets: Floats
    inside: Floats
    kept: Floats


def batches(
    nights: Sequence[Sequence[Version]], channels: int, random: np.random.Generator
) -> Iterator[Batch]:
    """Yield batches without end. A night is drawn in proportion to its scored epochs."""
    scored = np.array([np.sum(versions[0][1] != Stage.UNSCORED) for versions in nights])
    noise = _NOISE_SD * random.standard_normal((_NOISE_ROWS, len(INPUTS)), np.float32) * _NOISY
    while True:
        inputs = np.zeros((_NIGHTS, _EPOCHS, len(INPUTS)), np.float32)
        stages = np.full((_NIGHTS, _EPOCHS), Stage.UNSCORED)
        inside = np.zeros((_NIGHTS, _EPOCHS, 1), np.float32)
        for row, night in enumerate(random.choice(len(nights), _NIGHTS, p=scored / scored.sum())):
            values, targets = _stretch(nights[night], random)
            length = len(targets)
            inputs[row, :length] = _disturbed(values, noise, random)
            stages[row, :length], inside[row, :length] = targets, 1
        _splice_pairs(stages, (inputs, stages, inside), random)
        kept = random.random((LAYERS, _NIGHTS, 1, channels)) > _CHANNEL_DROPOUT
        yield Batch(inputs, _TARGETS[stages], inside, kept / np.float32(1 - _CHANNEL_DROPOUT))


def _stretch(versions: Sequence[Version], random: np.random.Generator) -> Version:
    inputs, targets = versions[int(random.integers(len(versions)))]
    centre = int(random.integers(len(targets)))
    first = max(min(centre - _EPOCHS // 2, len(targets) - _EPOCHS), 0)
    return inputs[first : first + _EPOCHS], targets[first : first + _EPOCHS]


def _disturbed(inputs: Floats, noise: Floats, random: np.random.Generator) -> Floats:
    gain = np.where(_NOISY, (random.random(len(INPUTS)) > _INPUT_DROPOUT) / (1 - _INPUT_DROPOUT), 1)
    offsets = random.normal(0, _OFFSET_SD, len(INPUTS)) * _NOISY
    present = _present(inputs, random)
    first = random.integers(_NOISE_ROWS - _EPOCHS)
    disturbed = inputs + noise[first : first + len(inputs)] + offsets.astype(np.float32)
    return np.asarray(disturbed * (gain * present).astype(np.float32) + (_GAP & ~present))


def _present(inputs: Floats, random: np.random.Generator) -> Bools:
    """Return the inputs of the signals that the stretch has and that are not withheld."""
    varied = inputs.any(axis=0) & _NOISY
    signals = {signal for signal, own in _OF_SIGNAL.items() if (varied & own).any()}
    choice = np.searchsorted(np.cumsum(list(_WITHHELD.values())), random.random())
    left = signals.difference([*_WITHHELD, ()][choice])
    if left & {"rate", "counts"}:
        signals = left
    return np.asarray(np.logical_or.reduce([_OF_SIGNAL[signal] for signal in (None, *signals)]))


def _splice_pairs(stages: Stages, arrays: Sequence[Floats], random: np.random.Generator) -> None:
    """Swap the ends of two nights where both are in the same stage, which makes two new nights."""
    for row in range(0, _NIGHTS - 1, 2):
        joints = np.flatnonzero((stages[row] == stages[row + 1]) & (stages[row] != Stage.UNSCORED))
        if len(joints):
            joint = random.choice(joints)
            for array in arrays:
                array[[row, row + 1], joint:] = array[[row + 1, row], joint:]
