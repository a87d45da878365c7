"""Lend movement to training nights that have none.

If only one cohort wore an accelerometer, a network learns to read the presence of motion data as
the cohort, and its absence as the other. With borrowed movement, every night occurs with and
without motion equally often, so only what the signals show can tell people apart.
"""

import numpy as np

from wristsleep.core.arrays import Ints
from wristsleep.core.stages import Stages
from wristsleep.features.traces import BLOCKS, Traces
from wristsleep.signals.windows import with_gaps_of

TracedNight = tuple[Traces, Stages]


def grafted(night: TracedNight, donor: TracedNight, random: np.random.Generator) -> Traces:
    """Return the night's heart rate with the donor's movement from epochs of the same stages."""
    epochs = _matching_epochs(night[1], donor[1], random)
    blocks = (epochs[:, None] * BLOCKS + np.arange(BLOCKS)).ravel()
    # Changes of posture are copied, not postures, or every joint would look like a turn.
    steps = np.diff(donor[0].axes, axis=0, prepend=donor[0].axes[:1])[blocks]
    axes = with_gaps_of(steps, np.nancumsum(steps, axis=0))
    return Traces(night[0].bpm, donor[0].counts[blocks], axes)


def _matching_epochs(stages: Stages, donor: Stages, random: np.random.Generator) -> Ints:
    """Follow the donor while its stage matches; then jump, to the same transition if it has one."""
    epochs, position = np.zeros(len(stages), int), len(donor)
    for epoch, stage in enumerate(stages):
        position += 1
        if position >= len(donor) or donor[position] != stage:
            same = donor == stage
            transition = same & (np.roll(donor, 1) == stages[epoch - 1])
            choices = next(each for each in (transition, same, ~same) if each.any())
            position = random.choice(np.flatnonzero(choices))
        epochs[epoch] = position
    return epochs
