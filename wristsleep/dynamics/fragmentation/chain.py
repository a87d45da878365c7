"""A hidden chain of two states, sleep (0) and wake (1): filtering, decoding and simulation.

All recordings are laid end to end as one chain. The step into a recording's first block forgets
the state before it, so nothing is padded, and time and memory follow the number of blocks.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from wristsleep.core.arrays import Bools, Floats, Ints

_LOG_RATE_RANGE = (-22.0, 8.0)
"""Per block. Beyond it a transition probability would round to 0 or 1."""


@dataclass(frozen=True, eq=False)
class Transitions:
    """Equations 1 and 2 over one block: the chances of leaving wake (P10) and sleep (P01)."""

    leave: Floats
    """P10 and P01 by blocks, in the order of the rates u and v that drive them."""
    _share: Floats
    _decay: Floats
    _in_range: Bools

    @classmethod
    def of(cls, log_rates: Floats, block_min: float) -> "Transitions":
        """From log u and log v, per minute, by blocks."""
        logs = log_rates + np.log(block_min)
        clipped = np.clip(logs, *_LOG_RATE_RANGE)
        rates = np.exp(clipped)
        total = rates[0] + rates[1]
        share, moved = rates / total, -np.expm1(-total)
        return cls(share * moved, share, rates * (1 - moved), clipped == logs)

    def rate_gradient(self, gradient: Floats) -> Floats:
        """Turn a gradient in P10 and P01 into one in log u and log v."""
        result = self._decay * (gradient[0] * self._share[0] + gradient[1] * self._share[1])
        shift = (gradient[0] - gradient[1]) * self.leave[0] * self._share[1]
        result[0] += shift
        result[1] -= shift
        return np.asarray(result * self._in_range)


@dataclass(frozen=True, eq=False)
class Smoothed:
    """What the forward and backward passes give for each block."""

    log_likelihood: Floats
    """Of the block's observation, given the earlier ones."""
    predicted: Floats
    """The chance of wake, given the earlier observations."""
    leave_gradient: Floats
    """Of the whole log likelihood, in the chances of leaving on the step into the block."""
    emission_gradient: Floats
    """Likewise in the emissions. Times the emission, it is the state's posterior probability."""


def steps_into(leave: Floats, starts: Ints, start_awake: Floats) -> Floats:
    """Move each block's chances of leaving to the block that follows, and restart at `starts`."""
    steps = np.empty_like(leave)
    steps[:, 1:] = leave[:, :-1]
    steps[:, starts] = 1 - start_awake, start_awake
    return steps


def smooth(steps: Floats, emission: Floats) -> Smoothed:
    """Run the forward-backward algorithm. `emission` is states by blocks."""
    matrices = np.array([[1 - steps[1], steps[1]], [steps[0], 1 - steps[0]]])
    before, after = _sweep(matrices * emission)
    before /= before[0] + before[1]
    predicted = before[0] * matrices[0] + before[1] * matrices[1]
    joint = predicted * emission
    after /= joint[0] * after[0] + joint[1] * after[1]
    waking = emission[1] * after[1] - emission[0] * after[0]
    return Smoothed(
        log_likelihood=np.log(joint[0] + joint[1]),
        predicted=predicted[1],
        leave_gradient=np.array([-before[1] * waking, before[0] * waking]),
        emission_gradient=predicted * after,
    )


def _sweep(matrices: Floats) -> tuple[Floats, Floats]:
    """Return, up to scale, the products of all the 2 x 2 matrices before and after each one.

    Multiplying neighbours halves the chain, so n blocks take log n rounds of array operations.
    """
    count = matrices.shape[-1]
    if count == 1:
        return np.ones((2, 1)), np.ones((2, 1))
    if count % 2:
        matrices = np.concatenate([matrices, np.eye(2)[..., None]], axis=-1)
    left, right = matrices[..., 0::2], matrices[..., 1::2]
    pairs = left[:, 0, None] * right[0] + left[:, 1, None] * right[1]
    pairs /= pairs.reshape(4, -1).sum(axis=0)
    ahead, behind = _sweep(pairs)
    before, after = np.empty((2, 2, matrices.shape[-1]))
    before[:, 0::2], before[:, 1::2] = ahead, ahead[0] * left[0] + ahead[1] * left[1]
    after[:, 1::2], after[:, 0::2] = behind, right[:, 0] * behind[0] + right[:, 1] * behind[1]
    return before[:, :count], after[:, :count]


def most_likely_path(steps: Floats, emission: Floats) -> Bools:
    """Return the Viterbi path, True for wake."""
    logs = np.log(np.maximum(np.array([*steps, *(1 - steps), *emission]), 1e-200))
    fall_asleep, wake_up, stay_awake, stay_asleep = logs[:4]

    def advance(lead: float, step: tuple[float, ...]) -> float:
        return max(lead + step[2], step[1]) - max(lead + step[0], step[3]) + step[5] - step[4]

    # With two states it is enough to carry the lead of the best waking path over the best other.
    rows = zip(*(row.data for row in logs), strict=True)  # Plain floats, one block at a time.
    lead = np.fromiter(accumulate(rows, advance, initial=0.0), float)
    from_wake_if_asleep = np.append(lead[1:-1] + fall_asleep[1:] > stay_asleep[1:], lead[-1] > 0)
    from_wake_if_awake = np.append(lead[1:-1] + stay_awake[1:] > wake_up[1:], lead[-1] > 0)
    return _carried(from_wake_if_asleep[::-1], ~from_wake_if_awake[::-1])[::-1]


def draw_states(steps: Floats, random: np.random.Generator) -> Bools:
    """Simulate the chain, True for wake.

    In continuous time P01 never exceeds P11, so one uniform draw either sets the next state
    whatever the last one was, or leaves it unchanged.
    """
    draws = random.random(steps.shape[1])
    return _carried(draws < steps[1], draws >= 1 - steps[0])


def _carried(to_wake: Bools, to_sleep: Bools) -> Bools:
    """Return the state that was last set."""
    return to_wake[np.maximum.accumulate(np.where(to_wake | to_sleep, np.arange(len(to_wake)), 0))]
