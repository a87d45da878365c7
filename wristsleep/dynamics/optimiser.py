"""A Newton optimiser within bounds, for objectives that can approximate their own curvature."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools, Floats

Quadratic = Callable[[Floats], tuple[float, Floats, Floats]]
"""Parameters to -2 log L, its gradient, and a positive semi-definite stand-in for its Hessian."""

_MOST_STEPS = 200
_WIDEST = 4.0


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a search ended."""

    x: Floats
    value: float
    converged: bool
    curvature: Floats
    step: Floats
    """The step that would have come next."""
    remaining: float
    """The fall in the objective that this step promises."""


def minimise(
    objective: Quadratic,
    start: Floats,
    lower: Floats,
    upper: Floats,
    kinked: Bools | None = None,
    tolerance: float = 1e-4,
) -> Optimum:
    """Minimise by Newton steps in a box-shaped trust region. Scale parameters to about 1.

    Equal bounds fix a parameter. The objective may have corners along `kinked` parameters: their
    sides of the box halve whenever they turn back, which closes in on a corner as bisection would
    while the others go on taking full steps.
    """
    kinked = np.zeros(len(start), bool) if kinked is None else kinked
    x = np.clip(start, lower, upper)
    value, gradient, curvature = objective(x)
    radius, previous = np.where(kinked, 0.25, 2.0), np.zeros(len(x))
    for _ in range(_MOST_STEPS):
        box = np.maximum(lower - x, -radius), np.minimum(upper - x, radius)
        step, promised = quadratic_step(gradient, curvature, *box)
        if promised < tolerance:
            break
        trial = np.clip(x + step, lower, upper)
        found = objective(trial)
        ratio = (value - found[0]) / promised
        turned = kinked & (step * previous < 0)
        radius = _resized(radius, step, ratio, kinked, turned)
        if ratio > 0:
            x, previous = trial, step
            value, gradient, curvature = found
    # A collapsed trust region also promises little, so judge by a step of ordinary size.
    reach = np.where(kinked, 0.0, 1.0)
    box = np.maximum(lower - x, -reach), np.minimum(upper - x, reach)
    converged = quadratic_step(gradient, curvature, *box)[1] < max(100 * tolerance, 0.01)
    return Optimum(
        x, float(value), converged and promised < 100 * tolerance, curvature, step, promised
    )


def _resized(radius: Floats, step: Floats, ratio: float, kinked: Bools, turned: Bools) -> Floats:
    size = np.abs(step)
    if not ratio > 0.1:  # Also when the trial was not finite.
        return np.where(kinked, np.maximum(size, radius / 16), size.max(initial=0.0)) / 2
    if ratio > 0.5:
        radius = np.clip(np.where(kinked, 1.5, 2.5) * size, radius, _WIDEST)
    return np.where(turned, size / 2, radius)


def quadratic_step(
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
