"""Noisy stretches of the training nights, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.stages import Stage, Stages
from wristsleep.staging.examples import CLASSES
from wristsleep.staging.network.inputs import signal_of
from wristsleep.staging.network.recipe import EXACT_INPUTS, STRUCTURE

NightVersion = tuple[Floats, Stages]
"""The inputs and targets of a night, or of an altered copy of it."""

_NIGHTS = 6
_EPOCHS = 384
_OFFSET_SD = 0.2
"""Each input is shifted by this for a whole stretch, so that no single one is trusted."""
_NOISE_SD = 0.3
_NOISE_ROWS = 8000
_INPUT_DROPOUT = 0.2
_CHANNEL_DROPOUT = 0.3
_WITHHELD = {("counts", "axes"): 0.35, ("axes",): 0.12, ("rate",): 0.11, ("rate", "axes"): 0.04}
"""How often signals are withheld, so that the network learns every kind of input."""
_WITHHELD_BOUNDS = np.cumsum(list(_WITHHELD.values()))

_INPUTS = len(STRUCTURE.inputs)
_NOISY = np.arange(_INPUTS) >= EXACT_INPUTS
_GAP = np.array([each.series == "rate_gap" for each in STRUCTURE.inputs])
_OF_SIGNAL = {
    signal: np.array([signal_of(each) == signal for each in STRUCTURE.inputs])
    for signal in (None, "rate", "counts", "axes")
}
_TARGETS = np.eye(len(Stage), CLASSES, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class TrainingNight:
    """A night as it was recorded, then its altered copies."""

    versions: Sequence[NightVersion]
    weight: float
    """How much each of its scored epochs counts."""


class Batch(NamedTuple):
    """The arguments of one training step."""

    inputs: Floats
    targets: Floats
    inside: Floats
    dropout: Floats


def batches(
    nights: Sequence[TrainingNight], channels: int, random: np.random.Generator
) -> Iterator[Batch]:
    """Yield batches without end. A night is drawn in proportion to its weighted scored epochs."""
    odds = np.array([each.weight * np.sum(each.versions[0][1] < CLASSES) for each in nights])
    noise = np.where(_NOISY, random.normal(0, _NOISE_SD, (_NOISE_ROWS, _INPUTS)), 0)
    noise, layers = noise.astype(np.float32), len(STRUCTURE.dilations) + 1
    while True:
        inputs = np.zeros((_NIGHTS, _EPOCHS, _INPUTS), np.float32)
        stages = np.full((_NIGHTS, _EPOCHS), Stage.UNSCORED)
        inside = np.zeros((_NIGHTS, _EPOCHS, 1), np.float32)
        for row, night in enumerate(random.choice(len(nights), _NIGHTS, p=odds / odds.sum())):
            values, targets = _stretch(nights[night].versions, random)
            length = len(targets)
            inputs[row, :length] = _disturbed(values, noise, random)
            stages[row, :length], inside[row, :length] = targets, 1
        _splice_pairs(stages, (inputs, stages, inside), random)
        dropout = _dropout_mask((layers, _NIGHTS, 1, channels), _CHANNEL_DROPOUT, random)
        yield Batch(inputs, _TARGETS[stages], inside, dropout)


def _stretch(versions: Sequence[NightVersion], random: np.random.Generator) -> NightVersion:
    inputs, targets = versions[int(random.integers(len(versions)))]
    centre = int(random.integers(len(targets)))
    first = max(min(centre - _EPOCHS // 2, len(targets) - _EPOCHS), 0)
    return inputs[first : first + _EPOCHS], targets[first : first + _EPOCHS]


def _dropout_mask(shape: tuple[int, ...], rate: float, random: np.random.Generator) -> Floats:
    return np.where(random.random(shape) > rate, 1 / (1 - rate), 0).astype(np.float32)


def _disturbed(inputs: Floats, noise: Floats, random: np.random.Generator) -> Floats:
    present, first = _present(inputs, random), random.integers(_NOISE_ROWS - _EPOCHS)
    gains = np.where(_NOISY, _dropout_mask((_INPUTS,), _INPUT_DROPOUT, random), 1)
    disturbed: Floats = inputs + noise[first : first + len(inputs)]
    disturbed += np.where(_NOISY, random.normal(0, _OFFSET_SD, _INPUTS), 0).astype(np.float32)
    disturbed *= np.where(present, gains, 0)
    disturbed[:, _GAP & ~present] = 1
    return disturbed


def _present(inputs: Floats, random: np.random.Generator) -> Bools:
    """Return the inputs of the signals that the stretch has and that are not withheld."""
    varied = inputs.any(axis=0) & _NOISY
    signals = {signal for signal, own in _OF_SIGNAL.items() if (varied & own).any()}
    withheld = [*_WITHHELD, ()][np.searchsorted(_WITHHELD_BOUNDS, random.random())]
    if (left := signals.difference(withheld)) & {"rate", "counts"}:
        signals = left
    return np.asarray(np.any([_OF_SIGNAL[signal] for signal in (None, *signals)], axis=0))


def _splice_pairs(stages: Stages, arrays: Sequence[Floats], random: np.random.Generator) -> None:
    """Swap the ends of two nights where both are in the same stage, which makes two new nights."""
    for row in range(0, _NIGHTS - 1, 2):
        joints = np.flatnonzero((stages[row] == stages[row + 1]) & (stages[row] != Stage.UNSCORED))
        if len(joints):
            joint = random.choice(joints)
            for array in arrays:
                array[[row, row + 1], joint:] = array[[row + 1, row], joint:]
