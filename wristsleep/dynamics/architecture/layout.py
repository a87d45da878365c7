"""A sub-model's parameters as one vector: coefficients, break points, then omega's root."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.dynamics.architecture.model import (
    LOGIT_LIMIT,
    POINTS,
    LogitEffect,
    Regressor,
    SubModel,
    linear_spline_basis,
)

TimeAxis = Literal["night", "stage"]
KNOT_NAMES: dict[TimeAxis, tuple[str, str]] = {"night": ("BPB", "BPC"), "stage": ("BPsb", "BPsc")}
"""The paper's names for the middle and the last knot."""

_JITTER = 1e-7
_LARGEST_SD = 5.0
_LARGEST_EFFECT = 3 * LOGIT_LIMIT
"""On the most extreme night. The two slopes of a piecewise effect can be large and cancel."""
_EDGE = 0.01
"""A break point keeps this share of the steps on either side, or it could fit a single epoch."""


def coefficient_names(sub: SubModel) -> list[str]:
    """Return the names of `sub.coefficients`."""
    rows = [f"night_{point}" for point in POINTS] if sub.night_knots else ["logit"]
    rows += ["stage_b", "stage_c"][: len(sub.stage)]
    names = [f"{sub.transition(target)}.{row}" for row in rows for target in sub.targets]
    return names + list(map(sub.effect_name, sub.effects))


def knots_of(sub: SubModel, clock: TimeAxis) -> tuple[float, ...]:
    """Return the knots of night time or of stage time."""
    return sub.night_knots if clock == "night" else sub.stage_knots


def with_knots(sub: SubModel, clock: TimeAxis, knots: tuple[float, ...]) -> SubModel:
    """Return the sub-model with other knots and the same coefficients."""
    return replace(sub, night_knots=knots) if clock == "night" else replace(sub, stage_knots=knots)


def with_break_at(sub: SubModel, clock: TimeAxis, middle: float) -> SubModel:
    """Move a middle knot along the present curve, so that the logits change little."""
    first, _, last = knots = knots_of(sub, clock)
    weights = linear_spline_basis(np.array([middle]), knots)[:, 0]
    night, stage = sub.night.copy(), sub.stage.copy()
    if clock == "night":
        night[1] = weights @ night
    else:
        stage[0] = weights[1:] @ stage
    return with_knots(replace(sub, night=night, stage=stage), clock, (first, middle, last))


@dataclass(frozen=True)
class BreakPoint:
    """A middle knot. The vector holds the logit of its share of the way between the outer two."""

    name: str
    clock: TimeAxis
    first: float
    last: float
    lowest: float
    highest: float

    def packed(self, middle: float) -> float:
        """Return the vector's entry for a knot."""
        return float(np.log((middle - self.first) / (self.last - middle)))

    def knot(self, packed: float) -> float:
        """Return the knot for an entry of the vector."""
        share = float(1 + np.tanh(packed / 2)) / 2
        # Rounding keeps a knot that is on an epoch from falling just short of it.
        return round(self.first + (self.last - self.first) * share, 9)

    def slope(self, middle: float) -> float:
        """Return the derivative of `knot`, at that knot."""
        return (middle - self.first) * (self.last - middle) / (self.last - self.first)


def free_breaks(sub: SubModel, times: Mapping[TimeAxis, Floats]) -> list[BreakPoint]:
    """Return the middle knots that are estimated, with the ranges that the steps' times allow."""
    points = []
    for clock, (label, _) in KNOT_NAMES.items():
        name, knots = f"{sub.name}.{label}", knots_of(sub, clock)
        if knots and name not in sub.fixed:
            first, middle, last = knots
            epoch = 1 / sub.onset_to if clock == "night" and sub.onset_to else 1.0
            edges = np.quantile(times[clock], [_EDGE, 1 - _EDGE]) if len(times[clock]) else middle
            edges = np.clip(edges, first + epoch, last - epoch)
            points.append(
                BreakPoint(name, clock, first, last, float(edges.min()), float(edges.max()))
            )
    return points


class ParameterLayout:
    """Where each parameter of one sub-model stands in the vector, and its bounds.

    Each effect is held multiplied by its regressor's `scale`, so that all are of one size.
    Omega is held as a lower-triangular root, which keeps it a covariance and can reach zero.
    """

    def __init__(
        self, sub: SubModel, breaks: list[BreakPoint], scale: Mapping[Regressor, float]
    ) -> None:
        self.sub, self.breaks = sub, breaks
        self.names = coefficient_names(sub)
        plain = sub.night.size + sub.stage.size
        self.scales = np.array([1.0] * plain + [scale[e.regressor] for e in sub.effects])
        self.terms = list(dict.fromkeys((e.regressor, e.point) for e in sub.effects))
        """The design's columns after those of night time and stage time."""
        rows, width = len(sub.night) + len(sub.stage), len(sub.targets)
        self.columns = rows + len(self.terms)
        cells = [(row, target) for row in range(rows) for target in range(width)] + [
            (rows + self.terms.index((e.regressor, e.point)), sub.targets.index(e.target))
            for e in sub.effects
        ]
        self.cells = _transposed(cells)
        """The design column and the target of each coefficient."""
        blocks = [sorted(map(sub.targets.index, block)) for block in sub.blocks]
        self.pairs = _transposed([(i, j) for b in blocks for i in b for j in b if j <= i])
        """The row and the column of each entry of omega's root."""
        ends = np.cumsum([len(cells), len(breaks), self.pairs.shape[1]]).tolist()
        self.coefficient_part, self.break_part = slice(ends[0]), slice(*ends[:2])
        self.root_part, self.size = slice(*ends[1:]), ends[2]
        self.kinked = np.zeros(self.size, bool)
        self.kinked[self.break_part] = True
        self.lower, self.upper = self._bounds()

    def _bounds(self) -> tuple[Floats, Floats]:
        upper = np.full(self.size, LOGIT_LIMIT)
        upper[self.places(self.sub.effects)] = _LARGEST_EFFECT
        upper[self.root_part] = _LARGEST_SD
        lower = -upper
        lower[self.break_part] = [point.packed(point.lowest) for point in self.breaks]
        upper[self.break_part] = [point.packed(point.highest) for point in self.breaks]
        fixed = [index for index, name in enumerate(self.names) if name in self.sub.fixed]
        lower[fixed] = upper[fixed] = self.pack(self.sub)[fixed]
        return lower, upper

    def interior(self, x: Floats) -> Bools:
        """Mark the parameters that are neither fixed nor on a boundary, such as a variance of 0."""
        free = (x > self.lower + 1e-9) & (x < self.upper - 1e-9)
        zero = np.abs(np.diag(self.root(x))) < 2 * _JITTER**0.5
        free[self.root_part] &= ~zero[self.pairs[1]] & (x[self.root_part] != 0)
        return free

    def places(self, effects: Iterable[LogitEffect]) -> list[int]:
        """Return where some effects stand in the vector."""
        order = list(self.sub.effects)
        return [len(self.names) - len(order) + order.index(effect) for effect in effects]

    def place(self, point: BreakPoint) -> int:
        """Return where a break point stands in the vector."""
        return len(self.names) + self.breaks.index(point)

    def pack(self, sub: SubModel) -> Floats:
        """Return the vector of a sub-model that has this layout."""
        middles = [point.packed(knots_of(sub, point.clock)[1]) for point in self.breaks]
        # A root of exactly zero is a stationary point, which no search would leave.
        root = np.linalg.cholesky(sub.omega + _JITTER * np.eye(len(sub.omega)))
        return np.concatenate([sub.coefficients * self.scales, middles, root[*self.pairs]])

    def unpack(self, x: Floats) -> SubModel:
        """Return the sub-model that a vector describes."""
        sub, root = self.sub.with_coefficients(x[self.coefficient_part] / self.scales), self.root(x)
        for point, packed in zip(self.breaks, x[self.break_part], strict=True):
            sub = with_knots(sub, point.clock, (point.first, point.knot(packed), point.last))
        return replace(sub, omega=root @ root.T)

    def coefficients(self, x: Floats) -> Floats:
        """Return [targets, design columns]."""
        matrix = np.zeros((self.columns, len(self.sub.targets)))
        matrix[*self.cells] = x[self.coefficient_part]
        return matrix.T

    def root(self, x: Floats) -> Floats:
        """Return the matrix L with omega = L L'."""
        matrix = np.zeros_like(self.sub.omega)
        matrix[*self.pairs] = x[self.root_part]
        return matrix

    def omega_slopes(self, x: Floats) -> Floats:
        """Return the derivative of omega by each entry of its root: [entries, targets, targets]."""
        rows, columns = self.pairs
        half = np.eye(len(self.sub.targets))[rows, :, None] * self.root(x).T[columns, None, :]
        return half + half.transpose(0, 2, 1)


def _transposed(pairs: list[tuple[int, int]]) -> np.ndarray:
    return np.array(pairs, np.intp).reshape(-1, 2).T
