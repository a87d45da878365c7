"""One sub-model's -2 log L under the Laplace approximation, with its exact gradient.

For a subject with effects eta, let a be the score and A the information of log L in eta. Then
-2 log L = -2 log L(eta) + eta' inverse(omega) eta + log det(I + A omega), at the eta that
minimises the first two terms. The gradient follows the last term through A and through that eta.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.dynamics.architecture.layout import ParameterLayout, TimeAxis, free_breaks, knots_of
from wristsleep.dynamics.architecture.model import (
    POINTS,
    SubModel,
    linear_spline_basis,
    linear_spline_slopes,
)
from wristsleep.dynamics.architecture.study import Steps
from wristsleep.dynamics.estimation import hessian
from wristsleep.dynamics.inference import ClusterRobust
from wristsleep.dynamics.laplace import Modes, find_modes

_GROUP_ROWS = 8000
"""Subjects are taken in groups of about this many rows, whose arrays fit the processor's cache."""


class SubModelLikelihood:
    """The likelihood of some steps, as a function of the vector that `layout` describes."""

    def __init__(self, sub: SubModel, steps: Steps, by_night: bool = False) -> None:
        steps = steps.where(steps.outcomes(sub.targets) >= 0)
        self.observations, self.exits = len(steps), steps.exits()
        self.times: dict[TimeAxis, Floats] = {
            "night": sub.night_time(steps.epoch, steps.onsets[steps.night]),
            "stage": steps.stage_time.astype(float),
        }
        values = {regressor: regressor.values(steps.covariates) for regressor in sub.regressors}
        scale = {r: float(np.abs(value).max()) or 1.0 for r, value in values.items()}
        self.layout = ParameterLayout(sub, free_breaks(sub, self.times), scale)
        factors = np.array([values[r] / scale[r] for r, _ in self.layout.terms])
        factors = factors.reshape(-1, len(steps.subjects))

        apart = np.arange(len(steps.subjects), dtype=float)[None] if by_night else factors
        first, counts = _merged(sub, steps, apart)
        night = steps.night[first]
        self._nights, self._night_of_row = len(steps.subjects), night
        self.subjects, starts = np.unique(steps.subjects[night], return_index=True)
        cuts = starts[np.unique(starts // _GROUP_ROWS, return_index=True)[1]]
        self._groups = [
            _Group(
                self.layout,
                starts[(starts >= start) & (starts < end)] - start,
                {clock: time[first[start:end]] for clock, time in self.times.items()},
                factors[:, night[start:end]],
                counts[:, start:end],
            )
            for start, end in pairwise([*cuts, len(first)])
        ]
        # Getting fresh memory for the largest array would take longer than filling it.
        scratch = np.empty(max((g.trials.size * len(g.pick) for g in self._groups), default=0))
        for group in self._groups:
            group.scratch = scratch

    def __call__(self, x: Floats) -> tuple[float, Floats, Floats]:
        """Return -2 log L, its gradient, and the expected value of its Hessian."""
        layout = self.layout
        value, gradient = 0.0, np.zeros(layout.size)
        curvature, by_omega = np.zeros((layout.size, layout.size)), np.zeros_like(layout.sub.omega)
        for group in self._groups:
            design = group.design(x)
            evaluation = group.evaluate(x, design)
            value += evaluation.modes.minus2loglik.sum()
            gradient += evaluation.gradients.sum(axis=0)
            curvature += group.curvature(x, design, evaluation)[0]
            by_omega += evaluation.by_omega
        # Omega is quadratic in its root. Near a variance of zero this term is all the curvature.
        rows, columns = layout.pairs
        bend = 2 * by_omega[np.ix_(rows, rows)] * (columns[:, None] == columns)
        values, vectors = np.linalg.eigh(bend)
        upward = (vectors * np.maximum(values, 0.0)) @ vectors.T
        curvature[layout.root_part, layout.root_part] += upward
        return value, gradient, curvature

    def by_subject(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the -2 log L, the gradient and the random effects of each of `subjects`."""
        parts = [group.evaluate(x, group.design(x)) for group in self._groups]
        return (
            np.concatenate([part.modes.minus2loglik for part in parts]),
            np.concatenate([part.gradients for part in parts]),
            np.concatenate([part.modes.effects for part in parts]),
        )

    def cluster_robust(self, x: Floats, free: Bools) -> ClusterRobust:
        """Return the sandwich estimator of the `free` parameters, with the expected information."""
        gradients, curvatures = [], []
        for group in self._groups:
            evaluation = group.evaluate(x, design := group.design(x))
            gradients.append(evaluation.gradients[:, free])
            curvatures.append(group.curvature(x, design, evaluation, True)[:, free][..., free])
        return ClusterRobust(-np.concatenate(gradients) / 2, np.concatenate(curvatures) / 2)

    def night_scores(self, x: Floats) -> Floats:
        """Return the gradient of log L in each night's own logits, [nights, points, targets].

        The likelihood must have been made `by_night`.
        """
        points, by_row = len(self.layout.sub.night), []
        for group in self._groups:
            by_logit = group.evaluate(x, design := group.design(x)).by_logit
            by_row.append(np.einsum("pr,tr->rpt", design.columns[:points], by_logit) / -2)
        scores = np.zeros((self._nights, *self.layout.sub.night.shape))
        np.add.at(scores, self._night_of_row, np.concatenate(by_row))
        return scores

    def hessian(self, x: Floats, free: Bools) -> Floats:
        """Return the observed Hessian, with the logits taken as linear in the break points.

        The objective has a corner wherever a break point passes an epoch, so its second
        derivative along one says nothing of the precision.
        """
        return np.asarray(sum(group.hessian(x, free) for group in self._groups))


def _merged(sub: SubModel, steps: Steps, factors: Floats) -> tuple[Ints, Floats]:
    """Merge the steps that the sub-model cannot tell apart into rows, in order of subject.

    Return one step of each row, and the row's count of each target and then of stays.
    """
    nights = np.column_stack([steps.subjects, steps.onsets * bool(sub.onset_to), factors.T])
    key = np.unique(nights, axis=0, return_inverse=True)[1].ravel()[steps.night]
    for knots, time in ((sub.night_knots, steps.epoch), (sub.stage_knots, steps.stage_time)):
        if knots:
            key = key * (time.max(initial=0) + 1) + time
    _, first, row = np.unique(key, return_index=True, return_inverse=True)
    shape = len(sub.targets) + 1, len(first)
    cell = steps.outcomes(sub.targets) * len(first) + row
    return first, np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape).astype(float)


@dataclass(frozen=True, eq=False)
class _Design:
    columns: Floats
    """[design columns, rows]"""
    slopes: Floats
    """Of the logits along each break point: [targets, break points, rows]."""
    breaks: Floats
    """The break points at which both were made."""


@dataclass(frozen=True, eq=False)
class _Evaluation:
    modes: Modes
    probabilities: Floats
    by_logit: Floats
    """The gradient in each row's logits."""
    gradients: Floats
    """[subjects, parameters]"""
    by_omega: Floats
    """The gradient in the entries of omega itself."""
    precision: Floats
    """A - A covariance A: what is left of each subject's information once eta is unknown."""


class _Group:
    """The rows of some subjects. Rows are the last axis of every array."""

    def __init__(
        self,
        layout: ParameterLayout,
        starts: Ints,
        times: dict[TimeAxis, Floats],
        factors: Floats,
        counts: Floats,
    ) -> None:
        self.layout, self.starts, self.times, self.factors = layout, starts, times, factors
        self.exits, self.trials = counts[:-1].copy(), counts.sum(axis=0)
        self.sizes = np.diff(starts, append=len(self.trials))
        self.spans = [slice(*span) for span in pairwise([*starts, len(self.trials)])]
        self.totals = self._summed(self.exits)
        self.modes: Modes | None = None
        # Derivatives are found for every target and every design column or break point, and
        # this matrix picks out the coefficients and adds up the break points over targets.
        width, breaks = len(self.exits), len(layout.breaks)
        pick = np.zeros((width, layout.columns + breaks, layout.root_part.start))
        pick[layout.cells[1], layout.cells[0], np.arange(len(layout.names))] = 1.0
        pick[:, layout.columns :, layout.break_part] = np.eye(breaks)
        self.pick = pick.reshape(width * pick.shape[1], pick.shape[2])
        self.scratch = np.empty(0)

    def _summed(self, by_row: Floats) -> Floats:
        return np.add.reduceat(by_row, self.starts, axis=-1).T

    def _spread(self, by_subject: Floats) -> Floats:
        return np.repeat(by_subject.T, self.sizes, axis=-1)

    def _products(self, left: Floats, right: Floats) -> Floats:
        """Return each subject's left @ right.T."""
        return np.array([left[:, span] @ right[:, span].T for span in self.spans])

    def design(self, x: Floats) -> _Design:
        layout, sub = self.layout, self.layout.unpack(x)
        weights = {
            clock: linear_spline_basis(time, knots_of(sub, clock))
            for clock, time in self.times.items()
        }
        coefficients = layout.coefficients(x)
        slopes = np.empty((len(self.exits), len(layout.breaks), len(self.trials)))
        for index, point in enumerate(layout.breaks):
            knots = knots_of(sub, point.clock)
            moved = linear_spline_slopes(self.times[point.clock], knots, weights[point.clock])
            scaled = coefficients * point.slope(knots[1])
            if point.clock == "night":
                slopes[:, index] = scaled[:, :3] @ moved
                if layout.terms:
                    slopes[:, index] += scaled[:, -len(layout.terms) :] @ self._terms(moved, 0.0)
            else:
                slopes[:, index] = scaled[:, len(sub.night) :][:, :2] @ moved[1:]
        columns = [weights["night"], weights["stage"][1:], self._terms(weights["night"], 1.0)]
        return _Design(np.concatenate(columns), slopes, x[layout.break_part])

    def _terms(self, by_point: Floats, all_night: float) -> Floats:
        columns = self.factors.copy()
        for column, (_, point) in zip(columns, self.layout.terms, strict=True):
            column *= by_point[POINTS.index(point)] if point else all_night
        return columns

    def evaluate(self, x: Floats, design: _Design) -> _Evaluation:
        layout = self.layout
        logits = layout.coefficients(x) @ design.columns
        if (moved := x[layout.break_part] - design.breaks).any():
            logits += moved @ design.slopes
        root = layout.root(x)
        modes, p = self._integrated(logits, root @ root.T)
        expected = p * self.trials
        by_logit = 2 * (expected - self.exits)
        score, information, spread = modes.score, modes.information, modes.covariance
        by_omega, precision = np.zeros_like(information), information
        if len(layout.pairs[0]):
            # tr(covariance dA) by logit; `drift` is how the mode answers it.
            own = self._spread(np.einsum("sii->si", spread))
            shared = np.hstack([s @ p[:, span] for s, span in zip(spread, self.spans, strict=True)])
            tilt = own - 2 * shared
            tilt = expected * (tilt - (p * tilt).sum(axis=0))
            total = self._summed(tilt)
            drift = np.einsum("sij,sj->si", spread, total)
            along = self._spread(drift)
            by_logit += tilt - expected * (along - (p * along).sum(axis=0))
            precision = information - information @ spread @ information
            rest = total - np.einsum("sij,sj->si", information, drift) - score
            outer = rest[:, :, None] * score[:, None, :]
            by_omega = precision + (outer + outer.transpose(0, 2, 1)) / 2
        by_column = self._products(by_logit, design.columns)
        by_break = self._summed(np.einsum("tbr,tr->br", design.slopes, by_logit))
        by_root = 2 * (by_omega @ root)[:, *layout.pairs]
        gradients = np.hstack([by_column[:, layout.cells[1], layout.cells[0]], by_break, by_root])
        return _Evaluation(modes, p, by_logit, gradients, by_omega.sum(axis=0), precision)

    def _integrated(self, logits: Floats, omega: Floats) -> tuple[Modes, Floats]:
        """Return the modes, and the probabilities of leaving at them."""
        odds, p = np.exp(logits), np.empty_like(logits)
        linear = self._summed(np.einsum("tr,tr->r", self.exits, logits))
        identity = np.eye(len(odds))

        def conditional(effects: Floats) -> tuple[Floats, Floats, Floats]:
            np.multiply(odds, self._spread(np.exp(effects)), out=p)
            total = 1 + p.sum(axis=0)
            np.divide(p, total, out=p)
            weighted = p * self.trials
            expected = self._summed(weighted)
            loglik = linear + (self.totals * effects).sum(axis=1)
            loglik -= self._summed(self.trials * np.log(total))
            information = expected[:, :, None] * identity - self._products(weighted, p)
            return -2 * loglik, self.totals - expected, information

        start = self.modes.start_for(omega) if self.modes else np.zeros_like(self.totals)
        self.modes = find_modes(conditional, omega, start)
        return self.modes, p

    def curvature(
        self, x: Floats, design: _Design, evaluation: _Evaluation, by_subject: bool = False
    ) -> Floats:
        """Return the Fisher information of -2 log L, as if each eta were observed with noise.

        Its first axis holds each subject's, or else only their sum.
        """

        def products(left: Floats, right: Floats) -> Floats:
            return self._products(left, right) if by_subject else (left @ right.T)[None]

        def kept(each: Floats) -> Floats:
            return each if by_subject else each.sum(axis=0, keepdims=True)

        layout, p, width = self.layout, evaluation.probabilities, len(self.exits)
        plain, depth, roots = layout.columns, len(self.pick) // width, np.sqrt(self.trials)
        # Over targets and columns z, a step's information is diag(p z z') - (p z)(p z)'.
        weighted = self.scratch[: len(self.pick) * len(roots)].reshape(width, depth, -1)
        np.multiply(design.columns, (p * roots)[:, None], out=weighted[:, :plain])
        np.multiply(design.slopes, (p * roots)[:, None], out=weighted[:, plain:])
        flat = weighted.reshape(width * depth, -1)
        information, columns = -products(flat, flat), design.columns * roots
        for target, own in enumerate(weighted):
            block = information[:, target * depth :, target * depth :][:, :depth, :depth]
            block[..., :plain] += products(own, columns)
            block[..., plain:] += products(own, design.slopes[target] * roots)
        information = self.pick.T @ information @ self.pick
        result, fixed = np.zeros((len(information), layout.size, layout.size)), self.pick.shape[1]
        if len(layout.pairs[0]):
            sums = self._products(flat, np.vstack([p * roots, roots]))
            own = np.repeat(np.eye(width), depth, axis=0)
            with_eta = self.pick.T @ (sums[..., -1:] * own - sums[..., :-1])
            information -= kept(with_eta @ evaluation.modes.covariance @ with_eta.mT)
            moved = evaluation.precision[:, None] @ layout.omega_slopes(x)
            result[:, fixed:, fixed:] = kept(np.einsum("saij,sbji->sab", moved, moved))
        result[:, :fixed, :fixed] = 2 * information
        return result

    def hessian(self, x: Floats, free: Bools) -> Floats:
        design = self.design(x)

        return hessian(
            lambda moved: self.evaluate(moved, design).gradients.sum(axis=0), x, free, step=1e-4
        )
