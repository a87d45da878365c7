"""Altered copies of a night: another sleeper, another device, gaps, and borrowed movement."""

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.stages import Stage, Stages
from wristsleep.features.rhythm import per_epoch
from wristsleep.features.traces import BLOCKS, RATE_STEPS, Traces
from wristsleep.signals.windows import moving_mean, with_gaps_of

TracedNight = tuple[Traces, Stages]

_SPARSE_STEPS = 60
"""A watch that is not recording a workout still samples heart rate every 5 min."""


def altered(traces: Traces, targets: Stages, random: np.random.Generator) -> TracedNight:
    """Return a plausible variant of a night, and its stages."""
    traces, targets = _stretched(traces, targets, random)
    bpm = _on_another_device(_of_another_heart(traces.bpm, random), random)
    traces = _with_gaps(Traces(bpm, traces.counts, traces.axes), random)
    seen = np.isfinite(per_epoch(traces.bpm)) | np.isfinite(traces.counts[::BLOCKS])
    return traces, np.where(seen, targets, np.int8(Stage.UNSCORED))


def _stretched(traces: Traces, targets: Stages, random: np.random.Generator) -> TracedNight:
    """Start later, end sooner, and run up to a fifth faster or slower."""
    late, early = random.random(2) * (random.random(2) < 0.5)
    first, last = late * min(30, len(targets) / 8) + random.random(), len(targets) * (1 - early / 4)
    speed = np.exp(random.uniform(-0.18, 0.18))
    epochs = max(int((last - first) / speed), 1)

    def positions(steps: int) -> Floats:
        exact = first * steps + (np.arange(epochs * steps) + 0.5) * speed
        return np.asarray(np.minimum(exact, len(targets) * steps - 0.5))

    bpm = np.interp(positions(RATE_STEPS) - 0.5, np.arange(len(traces.bpm)), traces.bpm)
    blocks = positions(BLOCKS).astype(int)
    stretched = Traces(bpm, traces.counts[blocks], traces.axes[blocks])
    return stretched, targets[positions(1).astype(int)]


def _of_another_heart(bpm: Floats, random: np.random.Generator) -> Floats:
    """Change the level, the trend, and the gains of slow and of fast variation."""
    if np.isnan(bpm).all():
        return bpm
    median = np.nanmedian(bpm)
    variation = np.log(bpm / median)
    slow = moving_mean(variation, 61)
    slow_gain, fast_gain = np.exp(random.normal(0, [0.2, 0.25]))
    level = random.normal(0, 0.08) + random.normal(0, 0.03) * np.linspace(-1, 1, len(bpm))
    return np.asarray(median * np.exp(slow * slow_gain + (variation - slow) * fast_gain + level))


def _on_another_device(bpm: Floats, random: np.random.Generator) -> Floats:
    """Smooth or roughen, sample less often, and round."""
    kind = random.random()
    if kind < 0.3:
        bpm = with_gaps_of(bpm, moving_mean(bpm, random.choice([3, 3, 5, 7])))
    elif kind < 0.6:
        bpm = bpm * (1 + random.normal(0, random.uniform(0, 0.025), len(bpm)))
    if random.random() < 0.35:  # Often, or a sparse rate would stand for the cohort that has one.
        every, steps = random.choice([2, 3, 6, 6, 12, 12]), np.arange(len(bpm))
        bpm = np.interp(steps, steps[::every], moving_mean(bpm, every | 1)[::every])
    return bpm.round() if random.random() < 0.5 else bpm


def _with_gaps(traces: Traces, random: np.random.Generator) -> Traces:
    """Lose stretches of motion, of all but a few heart rate samples, or of both."""
    bpm, counts, axes = traces.bpm.copy(), traces.counts.copy(), traces.axes.copy()
    for _ in range(random.poisson(0.7)):
        first = random.integers(len(counts) // BLOCKS)
        last, kind = first + 1 + int(random.exponential(30)), random.random()
        if kind < 0.7:
            counts[first * BLOCKS : last * BLOCKS] = axes[first * BLOCKS : last * BLOCKS] = np.nan
        if kind > 0.4:
            lost = bpm[first * RATE_STEPS : last * RATE_STEPS]
            lost[np.arange(len(lost)) % _SPARSE_STEPS > 0] = np.nan
    return Traces(bpm, counts, axes)


def grafted(night: TracedNight, donor: TracedNight, random: np.random.Generator) -> Traces:
    """Return the night's heart rate with the donor's movement from epochs of the same stages.

    If only one cohort wore an accelerometer, a network learns to read the presence of motion data
    as the cohort. With borrowed movement, every night occurs with and without motion equally often.
    """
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
