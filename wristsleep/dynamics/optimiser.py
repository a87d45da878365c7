"""A Newton optimiser within bounds, for objectives that can approximate their own curvature."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools, Floats

Quadratic = Callable[[Floats], tuple[float, Floats, Floats]]
"""Parameters to -2 log L, its gradient, and a positive semi-definite stand-in for its Hessian."""

_MOST_STEPS = 200
_WIDEST = 4.0
_SECANTS = 4
_NEAR = 1.0
"""The gradient's change over a longer step says little of the curvature at its end."""
_CLOSE = 0.01
"""A search has converged when no step promises a greater fall than this."""


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a search ended."""

    x: Floats
    value: float
    converged: bool
    curvature: Floats
    step: Floats
    """The step that would have come next."""
    least: float
    """The value that this step promises."""


def minimise(
    objective: Quadratic,
    start: Floats,
    lower: Floats,
    upper: Floats,
    kinked: Bools | None = None,
    tolerance: float = 1e-4,
    to_beat: float = math.inf,
) -> Optimum:
    """Minimise by Newton steps in a box-shaped trust region. Scale parameters to about 1.

    Equal bounds fix a parameter. The objective may have corners along `kinked` parameters: their
    sides of the box halve whenever they turn back, which closes in on a corner as bisection would
    while the others go on taking full steps. A search that clearly cannot get below `to_beat`
    ends at once.
    """
    kinked = np.zeros(len(start), bool) if kinked is None else kinked
    x = np.clip(start, lower, upper)
    value, gradient, curvature = objective(x)
    radius: Floats = np.where(kinked, 0.25, 2.0)
    previous: Floats = np.zeros(len(x))
    secants: deque[tuple[Floats, Floats]] = deque(maxlen=_SECANTS)

    def best_step(reach: Floats) -> tuple[Floats, float]:
        box = np.maximum(lower - x, -reach), np.minimum(upper - x, reach)
        return _quadratic_step(gradient, _corrected(curvature, secants), *box)

    for _ in range(_MOST_STEPS):
        step, promised = best_step(radius)
        if promised < tolerance or value - 1.5 * promised > to_beat:
            break
        trial = np.clip(x + step, lower, upper)
        tried = objective(trial)
        ratio = (value - tried[0]) / promised
        radius = _resized(radius, step, ratio, kinked, kinked & (step * previous < 0))
        if np.abs(step).max() < _NEAR and np.isfinite(tried[0]):
            secants.append((step, tried[1] - gradient))
        if ratio > 0:
            x, previous = trial, step
            value, gradient, curvature = tried
    # A collapsed trust region also promises little, so judge by a step of ordinary size.
    left = max(promised, best_step(np.where(kinked, 0.0, 1.0))[1])
    return Optimum(x, float(value), bool(left < _CLOSE), curvature, step, value - promised)


def _corrected(curvature: Floats, secants: Iterable[tuple[Floats, Floats]]) -> Floats:
    """Mend the stand-in, by BFGS updates, along the steps that have just put it to the test."""
    for step, change in secants:
        expected = curvature @ step
        actual, predicted = step @ change, step @ expected
        if predicted > 0 and actual > 0.05 * predicted:
            curvature = curvature + np.outer(change, change) / actual
            curvature = curvature - np.outer(expected, expected) / predicted
    return curvature


def _resized(radius: Floats, step: Floats, ratio: float, kinked: Bools, turned: Bools) -> Floats:
    size = np.abs(step)
    if not ratio > 0.1:  # Also when the trial was not finite.
        # While a corner may be to blame, the smooth parameters keep some room.
        smooth = max(size.max() / 2, 0.1 if size[kinked].max(initial=0.0) > 1e-6 else 0.0)
        return np.where(kinked, np.maximum(size, radius / 8) / 3, smooth)
    if ratio > 0.5:
        radius = np.clip(2.5 * size, radius, _WIDEST)
    return np.where(turned, size / 2, radius)


def _quadratic_step(
    gradient: Floats, curvature: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, float]:
    """Return the step in a box round zero that most lowers a convex quadratic, and the fall."""
    curvature = curvature + np.diag(1e-9 * np.diag(curvature) + 1e-9)
    step = np.zeros(len(gradient))
    held = ((lower >= 0) & (gradient >= 0)) | ((upper <= 0) & (gradient <= 0))
    for _ in range(4 * len(step)):
        free = ~held
        move = np.zeros(len(step))
        slope = gradient + curvature @ step
        move[free] = -np.linalg.solve(curvature[np.ix_(free, free)], slope[free])
        wall = np.where(move > 0, upper, lower)
        room = np.divide(wall - step, move, out=np.full(len(step), np.inf), where=move != 0)
        first = room.argmin()
        step += min(room[first], 1.0) * move
        if room[first] < 1:
            step[first], held[first] = wall[first], True
            continue
        slope = gradient + curvature @ step
        inward = held * np.where(slope > 0, step > lower, step < upper) * np.abs(slope)
        if inward.max() < 1e-9:
            break
        held[inward.argmax()] = False
    return step, float(-gradient @ step - step @ curvature @ step / 2)
