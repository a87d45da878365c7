"""The likelihood of a study and its exact gradient, with and without random effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.dynamics.fragmentation.chain import Smoothed, Transitions, smooth, steps_into
from wristsleep.dynamics.fragmentation.design import BlockDesign
from wristsleep.dynamics.fragmentation.model import RATES, ParameterSpec, Values
from wristsleep.dynamics.laplace import Modes, find_modes

_STEP = 1e-5
_STEP_IN_SDS = 0.02
VARIANCES = tuple(f"variance_{rate}" for rate in RATES)


@dataclass(frozen=True, eq=False)
class ForwardBackward:
    """The likelihood given each subject's effects."""

    minus2loglik: Floats
    """By subjects."""
    score: Floats
    """Of log L in the effects: subjects by rates."""
    gradient: dict[str, Floats]
    """Of log L in the parameters: in total, or by subjects."""
    by_rate: Floats
    """Of log L in each block's log u and log v."""
    steps: Floats
    smoothed: Smoothed


class ConditionalLikelihood:
    """A study's likelihood at given parameters, as a function of the subjects' effects."""

    def __init__(self, design: BlockDesign, values: Values, by_subject: bool = False) -> None:
        self.design, self.values, self.by_subject = design, values, by_subject
        self.log_rates, self._slopes = design.log_rates(values)
        self.emission, self._emission_slopes = _emission(design, values)

    def steps(self, effects: Floats | None = None) -> tuple[Floats, Transitions, Ints]:
        """Return the chances of leaving on the step into each block, and what they are made of."""
        design, log_rates = self.design, self.log_rates
        if effects is not None:
            log_rates = log_rates + effects.T.take(design.subject, axis=1)
        transitions = Transitions.of(log_rates, design.model.block_min)
        starts = design.starts
        if (
            design.model.misclassification == "none"
        ):  # ConditionalLikelihood on the first observation.
            starts = np.append(starts, design.first_scored)
            awake = design.awake[starts].astype(float)
        else:
            usual = 0.5 if design.model.start == "even" else 1.0
            awake = np.full(len(starts), self.values.get("start_awake", usual))
        return steps_into(transitions.leave, starts, awake), transitions, starts

    def __call__(self, effects: Floats | None = None) -> ForwardBackward:
        steps, transitions, starts = self.steps(effects)
        smoothed = smooth(steps, self.emission)
        by_step = smoothed.leave_gradient
        by_start = by_step[1, starts] - by_step[0, starts]
        by_start = np.bincount(self.design.subject[starts], by_start).astype(float)
        gradient = {"start_awake": by_start if self.by_subject else by_start.sum()}
        by_step[:, starts] = 0
        by_rate = transitions.rate_gradient(np.roll(by_step, -1, axis=1))
        for row, slopes in zip(by_rate, self._slopes, strict=True):
            for name, slope in slopes.items():
                gradient[name] = gradient.get(name, 0.0) + self._dot(row, slope)
        for row, (name, slope) in zip(
            smoothed.emission_gradient, self._emission_slopes, strict=False
        ):
            gradient[name] = self._dot(row, slope)
        total, *score = map(self._by_subject, (smoothed.log_likelihood, *by_rate))
        return ForwardBackward(
            -2 * total, np.column_stack(score), gradient, by_rate, steps, smoothed
        )

    def modes(self, start: Floats | None = None) -> Modes:
        """Integrate over the subjects' effects by Laplace's method, as the paper does."""

        def with_information(effects: Floats) -> tuple[Floats, Floats, Floats]:
            moved = np.stack([self(effects + _STEP * unit).score for unit in np.eye(2)], axis=1)
            here = self(effects)
            information = (here.score[:, None, :] - moved) / _STEP
            return here.minus2loglik, here.score, _floored(information, omega)

        omega = np.diag([self.values[name] for name in VARIANCES])
        start = np.zeros((len(self.design.subjects), 2)) if start is None else start
        return find_modes(with_information, omega, start)

    def _dot(self, left: Floats, right: Floats) -> Floats:
        return self._by_subject(left * right) if self.by_subject else np.asarray(left @ right)

    def _by_subject(self, blocks: Floats) -> Floats:
        starts = self.design.starts
        return np.bincount(self.design.subject[starts], np.add.reduceat(blocks, starts)).astype(
            float
        )


class ChainLikelihood:
    """-2 log L on the search scales of the free parameters."""

    def __init__(self, design: BlockDesign, free: Sequence[ParameterSpec], fixed: Values) -> None:
        self.design, self.free, self._fixed = design, tuple(free), fixed
        self._mixed = VARIANCES[0] in {*fixed, *(each.name for each in free)}
        self._last_score: Floats | None = None

    def values(self, x: Floats) -> dict[str, float]:
        """Return all the parameters on their natural scales."""
        free = {
            each.name: each.from_search_scale(float(v))
            for each, v in zip(self.free, x, strict=True)
        }
        return {**self._fixed, **free}

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """Return -2 log L and its gradient."""
        return self._evaluate(x)[:2]

    def subject_gradients(self, x: Floats) -> Floats:
        """Return each subject's gradient of -2 log L, [subjects, parameters]."""
        return self._evaluate(x, by_subject=True)[1].reshape(len(x), len(self.design.subjects)).T

    def with_curvature(self, x: Floats) -> tuple[float, Floats, Floats]:
        """Also return the Hessian, made positive. With random effects it is approximate."""
        value, gradient, modes = self._evaluate(x)
        if modes is None:
            moved = [self._given(x + step, None)[0] for step in _STEP * np.eye(len(x))]
            curvature: Floats = (np.reshape(moved, (len(x), len(x))) - gradient) / _STEP
        else:
            curvature = self._mixed_curvature(x, modes)
        sizes, directions = np.linalg.eigh((curvature + curvature.T) / 2)
        return value, gradient, (directions * np.abs(sizes)) @ directions.T

    def _mixed_curvature(self, x: Floats, modes: Modes) -> Floats:
        """Return the Hessian with the effects profiled out, and Fisher's for their variances."""
        gradient, score = self._given(x, modes.effects)
        curvature, cross = np.zeros((len(x), len(x))), np.zeros((len(x), *score.shape))
        for index, step in enumerate(_STEP * np.eye(len(x))):
            moved = self._given(x + step, modes.effects)
            curvature[index], cross[index] = (
                (moved[0] - gradient) / _STEP,
                (moved[1] - score) / _STEP,
            )
        curvature -= 2 * np.einsum("isa,sab,jsb->ij", cross, modes.covariance, cross, optimize=True)
        units = [
            [each.unit if each.name == name else 0.0 for each in self.free] for name in VARIANCES
        ]
        fisher = (_marginal_information(modes) ** 2).sum(axis=0)
        return np.asarray(curvature + np.transpose(units) @ fisher @ units)

    def _given(self, x: Floats, effects: Floats | None) -> tuple[Floats, Floats]:
        values = self.values(x)
        passes = ConditionalLikelihood(self.design, values)(effects)
        return -2 * self._vector(passes.gradient, values), passes.score

    def _evaluate(self, x: Floats, by_subject: bool = False) -> tuple[float, Floats, Modes | None]:
        values = self.values(x)
        conditional = ConditionalLikelihood(self.design, values, by_subject)
        if not self._mixed:
            passes = conditional()
            return (
                float(passes.minus2loglik.sum()),
                -2 * self._vector(passes.gradient, values),
                None,
            )
        modes = conditional.modes(self._last_score)
        self._last_score = modes.score
        return float(modes.minus2loglik.sum()), self._laplace_gradient(conditional, modes), modes

    def _laplace_gradient(self, conditional: ConditionalLikelihood, modes: Modes) -> Floats:
        """Differentiate -2 log L + log det(I + H omega) at the modes, which move as well.

        With C the effects' covariance given the data, the determinant changes by tr(C dH). That
        is a second difference of the exact gradient along the axes of C, for all subjects at once.
        """

        def at(shift: Floats) -> tuple[Floats, Floats]:
            passes = conditional(modes.effects + _STEP_IN_SDS * shift)
            return self._vector(passes.gradient, conditional.values), passes.score

        centre, score = at(np.zeros_like(modes.effects))
        gradient, by_effects = -2 * centre, np.zeros_like(score)
        sizes, axes = np.linalg.eigh(modes.covariance)
        for axis in np.moveaxis(axes * np.sqrt(np.abs(sizes))[:, None, :], 2, 0):
            ahead, behind = at(axis), at(-axis)
            gradient -= (ahead[0] - 2 * centre + behind[0]) / _STEP_IN_SDS**2
            by_effects -= (ahead[1] - 2 * score + behind[1]) / _STEP_IN_SDS**2
        pull = np.einsum("sab,sb->sa", modes.covariance, by_effects)
        gradient += (at(pull)[0] - at(-pull)[0]) / (2 * _STEP_IN_SDS)
        passed_on = by_effects - np.einsum("sab,sb->sa", modes.information, pull)
        by_variance = (
            np.einsum("saa->sa", _marginal_information(modes)) + (passed_on - score) * score
        )
        by_variance = by_variance.T if conditional.by_subject else by_variance.sum(axis=0)
        variances = dict(zip(VARIANCES, by_variance, strict=True))
        return gradient + self._vector(variances, conditional.values)

    def _vector(self, gradient: Mapping[str, Floats], values: Values) -> Floats:
        """Put a gradient in the natural parameters on the search scales."""
        zero = np.zeros_like(next(iter(gradient.values())))
        return np.array([gradient.get(e.name, zero) * e.slope(values[e.name]) for e in self.free])


def _marginal_information(modes: Modes) -> Floats:
    """Return the inverse of (omega + inverse(H)) for each subject."""
    return modes.information - modes.information @ modes.covariance @ modes.information


def _floored(information: Floats, omega: Floats) -> Floats:
    """Keep I + H omega positive where a subject's likelihood curves the wrong way."""
    sizes, axes = np.linalg.eigh((information + information.swapaxes(1, 2)) / 2)
    sizes = np.maximum(sizes, -0.5 / max(omega.max(), 1e-9))
    return np.asarray((axes * sizes[:, None, :]) @ axes.swapaxes(1, 2))


def _emission(design: BlockDesign, values: Values) -> tuple[Floats, list[tuple[str, Floats]]]:
    """Return each block's chance of its observation in each state, and their derivatives."""
    sign = np.where(design.awake, 1.0, -1.0) * design.scored
    if design.model.misclassification == "printed":  # Equations 8 to 10.
        delta, surely_asleep, surely_awake = design.closeness
        logits = np.outer([values["theta0"], values["theta1"]], delta).clip(-25, 25)
        seen_awake = 1 / (1 + np.exp(-logits))
        seen_awake[0, surely_awake], seen_awake[1, surely_asleep] = 0.0, 1.0
        by_theta = sign * delta * seen_awake * (1 - seen_awake)
        slopes = [("theta0", by_theta[0]), ("theta1", by_theta[1])]
    else:
        seen_awake = np.array([[values.get("p0", 0.0)], [values.get("p1", 1.0)]])
        slopes = [("p0", sign), ("p1", sign)]
    return ~design.awake + sign * seen_awake, slopes
