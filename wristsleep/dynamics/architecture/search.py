"""Find a sub-model's maximum likelihood, which has several peaks along each break point."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.dynamics.architecture.layout import BreakPoint, with_break_at
from wristsleep.dynamics.architecture.likelihood import SubModelLikelihood
from wristsleep.dynamics.optimiser import Optimum, minimise

_STRETCHES = (0, 0.05, 0.13, 0.25, 0.38, 0.52, 0.66, 0.8, 0.92, 1)
"""A break point is tried between each pair of these quantiles of the steps' times."""
_ROUGH = 3.0
"""Within this of a minimum, its quadratic estimate is close enough to rank the stretches."""
_RIVAL = 1.5
"""A stretch whose rough minimum is within this of the best is searched in full as well."""
_PLAUSIBLE = 5.0
"""A stretch within this of the best may reach into the 95% interval, which ends at 3.84."""
_PLACES = 3
"""In each plausible stretch, for the profile likelihood."""
_NEGLIGIBLE = 1e-3

Stretch = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Search:
    """The best minimum, and what was seen of the rest of each break point's range."""

    optimum: Optimum
    plausible: dict[BreakPoint, list[Stretch]]
    """The stretches that come close to the best."""
    rises: dict[BreakPoint, list[tuple[float, float]]]
    """The lowest place in each stretch, as the vector has it, and -2 log L there over the best."""


def search(likelihood: SubModelLikelihood) -> Search:
    """Minimise -2 log L from the layout's own sub-model, over the whole range of each break."""
    layout = likelihood.layout
    starts, plausible = [np.clip(layout.pack(layout.sub), layout.lower, layout.upper)], {}
    rises = {}
    if layout.breaks:
        lower, upper = np.where(layout.kinked, starts[0], [layout.lower, layout.upper])
        first = minimise(likelihood, starts[0], lower, upper, tolerance=_ROUGH)
        starts = [first.x + first.step]
    for point in reversed(layout.breaks):  # Stage time matters most, so it goes first.
        rough = _by_stretch(likelihood, starts[0], point)
        ranked = sorted(rough.values(), key=lambda each: each.least)
        least = ranked[0].least
        starts = [each.x + each.step for each in ranked[:2] if each.least < least + _RIVAL]
        plausible[point] = [at for at, each in rough.items() if each.least < least + _PLAUSIBLE]
        place = layout.place(point)
        rises[point] = [((each.x + each.step)[place], each.least - least) for each in ranked]
    optimum = min((refine(likelihood, x) for x in starts), key=lambda each: each.value)
    for point in layout.breaks:
        if point.clock == "stage":
            optimum = _across_epochs(likelihood, optimum, point)
    return Search(_at_zero_variances(likelihood, optimum), plausible, rises)


def refine(likelihood: SubModelLikelihood, x: Floats, tolerance: float = 1e-4) -> Optimum:
    """Minimise from a vector, to the nearest minimum."""
    layout = likelihood.layout
    return minimise(likelihood, x, layout.lower, layout.upper, layout.kinked, tolerance)


def profile(likelihood: SubModelLikelihood, searched: Search, point: BreakPoint) -> list[Optimum]:
    """Return minima with a break point held at places across its plausible stretches."""
    x, most = searched.optimum.x, searched.optimum.value + _PLAUSIBLE
    places = np.unique([np.linspace(*stretch, _PLACES) for stretch in searched.plausible[point]])
    return [_between(likelihood, x, point, (at, at), _ROUGH, most) for at in places]


def _by_stretch(
    likelihood: SubModelLikelihood, x: Floats, point: BreakPoint
) -> dict[Stretch, Optimum]:
    """Return a rough minimum in each stretch, nearest first so that poor ones are soon given up."""
    edges = np.quantile(likelihood.times[point.clock], _STRETCHES)
    edges = np.unique(np.clip(edges, point.lowest, point.highest)).tolist()
    middle = point.knot(x[likelihood.layout.place(point)])
    stretches = list(pairwise(edges)) or [(point.lowest, point.highest)]
    minima, least = {}, math.inf
    for stretch in sorted(stretches, key=lambda ends: abs(sum(ends) / 2 - middle)):
        minima[stretch] = _between(likelihood, x, point, stretch, _ROUGH, least + _PLAUSIBLE)
        least = min(least, minima[stretch].least)
    return minima


def _across_epochs(likelihood: SubModelLikelihood, optimum: Optimum, point: BreakPoint) -> Optimum:
    """Try the neighbouring epochs. Stage times are whole numbers, and the likelihood can have a
    peak between each two."""
    place = likelihood.layout.place(point)
    for direction in (-1, 1):
        epoch = math.floor(point.knot(optimum.x[place])) + direction
        while point.lowest < epoch + 1 and epoch < point.highest:
            stretch = max(epoch, point.lowest), min(epoch + 1, point.highest)
            trial = _between(likelihood, optimum.x, point, stretch, 0.05, optimum.value)
            if trial.least > optimum.value - 0.01:
                break
            optimum = min(optimum, refine(likelihood, trial.x), key=lambda each: each.value)
            epoch += direction
    return optimum


def _between(
    likelihood: SubModelLikelihood,
    x: Floats,
    point: BreakPoint,
    stretch: Stretch,
    tolerance: float,
    to_beat: float,
) -> Optimum:
    """Minimise with one break point inside a stretch, and the other and omega as they are."""
    layout = likelihood.layout
    x = layout.pack(with_break_at(layout.unpack(x), point.clock, sum(stretch) / 2))
    lower, upper = x.copy(), x.copy()
    part, place = layout.coefficient_part, layout.place(point)
    lower[part], upper[part] = layout.lower[part], layout.upper[part]
    lower[place], upper[place] = map(point.packed, stretch)
    return minimise(likelihood, x, lower, upper, tolerance=tolerance, to_beat=to_beat)


def _at_zero_variances(likelihood: SubModelLikelihood, optimum: Optimum) -> Optimum:
    """Put on the boundary what the search has only come close to: first whole variances, then
    what is left of a variance after its correlations."""
    layout = likelihood.layout
    rows, columns = layout.pairs
    entries = np.arange(layout.size)[layout.root_part]
    for row in np.unique(rows):
        for chosen in (entries[rows == row], entries[(rows == row) & (columns == row)]):
            if 0 < (optimum.x[chosen] ** 2).sum() < 0.02:
                x = optimum.x.copy()
                x[chosen] = 0.0
                value = float(likelihood.by_subject(x)[0].sum())
                if value < optimum.value + _NEGLIGIBLE:
                    optimum = replace(optimum, x=x, value=value)
    return optimum
