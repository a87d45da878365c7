"""The model: for each stage, the logits of leaving it for each other stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.hypnogram import EPOCH_S, Covariates
from wristsleep.core.stages import SCHEMES, Stage
from wristsleep.dynamics.terms import Term

INITIAL = "Initial"
"""The sub-model of wake before the first epoch of sleep: initial sleeplessness."""
ANY = "Any"
"""The one target of a sub-model that asks only whether its stage is left."""
POINTS = ("A", "B", "C")
PAPER_NAMES = {"Wake": "AW", "N1": "ST1", "N2": "ST2", "Deep": "SWS"}
PAPER_BLOCKS: dict[str, tuple[tuple[str, ...], ...]] = {
    "Wake": (("N1", "N2"), ("REM",)),
    "N1": (("Wake", "N2", "REM"),),
    "N2": (("Wake",), ("N1",), ("Deep",), ("REM",)),
    "Deep": (("N1",), ("N2",)),
    "REM": (("Wake",), ("N1",), ("N2",)),
}
"""The 15 random effects of equation 10, as Table II shows them."""
LOGIT_LIMIT = 10.0
"""Table II fixes a logit that runs to minus infinity at -10."""


@dataclass(frozen=True)
class Regressor(Term):
    """A term that is zero for the reference night."""

    above: bool = False
    """Whether it is the change of slope above the centre."""

    @property
    def name(self) -> str:
        """As parameter names write it."""
        return super().name + ("[above median]" if self.above else "")

    @property
    def reference(self) -> str | float:
        """The covariate's value on the reference night."""
        return self.levels[0] if self.levels else self.centre

    def values(self, nights: Sequence[Covariates]) -> Floats:
        """Return its value on each night. A night without the covariate is the reference."""
        column = np.array([night.get(self.column, self.reference) for night in nights])
        term = self.of(column if column.dtype.kind == "U" else column.astype(float))
        return np.maximum(term, 0.0) if self.above else term


@dataclass(frozen=True)
class LogitEffect:
    """A regressor's place on one logit (equations 13 to 16)."""

    regressor: Regressor
    target: str
    point: str = ""
    """One of `POINTS`, or empty for the same effect all night."""

    @property
    def name(self) -> str:
        """As parameter names write it."""
        return self.regressor.name + (f"@{self.point}" if self.point else "")


@dataclass(frozen=True, eq=False)
class SubModel:
    """The logits of leaving one stage, against staying in it (equations 6, 11 and 12)."""

    name: str
    targets: tuple[str, ...]
    night: Floats
    """Logits, [night points, targets]: three points, or one if night time has no effect."""
    stage: Floats
    """Added at the second and third stage-time knots: [2, targets], or [0, targets]."""
    omega: Floats
    """Covariance of the subjects' deviations from the logits, [targets, targets]."""
    night_knots: tuple[float, ...] = ()
    stage_knots: tuple[float, ...] = ()
    onset_to: float = 0.0
    """If not zero, night time is the share of the way from sleep onset to this epoch."""
    effects: Mapping[LogitEffect, float] = field(default_factory=dict)
    blocks: tuple[tuple[str, ...], ...] = ()
    """The targets that have random effects, grouped into those that may be correlated."""
    fixed: tuple[str, ...] = ()
    """The names of the parameters that a fit leaves as they are."""

    @property
    def origin(self) -> str:
        """The stage that is left."""
        return Stage.WAKE.label if self.name == INITIAL else self.name

    @property
    def regressors(self) -> list[Regressor]:
        """Those that have an effect."""
        return list(dict.fromkeys(effect.regressor for effect in self.effects))

    @property
    def varied(self) -> list[str]:
        """The targets that have random effects."""
        return [target for target in self.targets if any(target in b for b in self.blocks)]

    @property
    def coefficients(self) -> Floats:
        """The entries of `night`, `stage` and `effects`, in that order."""
        return np.concatenate([self.night.ravel(), self.stage.ravel(), [*self.effects.values()]])

    def with_coefficients(self, values: Floats) -> "SubModel":
        """Return the sub-model with other `coefficients`."""
        night, stage, effects = np.split(values, np.cumsum([self.night.size, self.stage.size]))
        return replace(
            self,
            night=night.reshape(self.night.shape),
            stage=stage.reshape(self.stage.shape),
            effects=dict(zip(self.effects, effects.tolist(), strict=True)),
        )

    def transition(self, target: str) -> str:
        """Return the name of one of its logits."""
        return f"{self.name}-{target}"

    def effect_name(self, effect: LogitEffect) -> str:
        """Return the name of one of its effects, as a parameter."""
        return f"{self.transition(effect.target)}:{effect.name}"

    def night_time(self, epoch: Ints | Floats, onset: Ints | float) -> Floats:
        """Return epochs on the scale of `night_knots`."""
        if not self.onset_to:
            return np.asarray(epoch, float)
        return np.asarray((epoch - onset) / np.maximum(self.onset_to - onset, 1.0))

    def night_logits(self, nights: Sequence[Covariates]) -> Floats:
        """Return the logits with covariate effects, [nights, night points, targets]."""
        logits = np.tile(self.night, (len(nights), 1, 1))
        values = {regressor: regressor.values(nights) for regressor in self.regressors}
        for effect, size in self.effects.items():
            points = [POINTS.index(effect.point)] if effect.point else slice(None)
            target = self.targets.index(effect.target)
            logits[:, points, target] += size * values[effect.regressor][:, None]
        return logits

    def stage_effect(self, stage_time: Ints | Floats) -> Floats:
        """Return what is added to the logits, [stage times, targets]."""
        return linear_spline_basis(stage_time, self.stage_knots)[1:].T @ self.stage


@dataclass(frozen=True, eq=False)
class MarkovModel:
    """All sub-models, with what a simulation needs to start a night."""

    submodels: tuple[SubModel, ...]
    classes: int = 5
    epochs: int = 960
    """The usual length of a night."""
    epoch_s: float = EPOCH_S
    first_stages: Mapping[str, float] = field(default_factory=lambda: {Stage.WAKE.label: 1.0})
    """The share of nights that start in each stage."""
    partial: bool = False
    """Whether some sub-models were left out."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The stages that it tells apart."""
        return tuple(stage.label for stage in SCHEMES[self.classes])

    @property
    def pooled(self) -> bool:
        """Whether it says only when a stage is left, and not for which."""
        return any(ANY in sub.targets for sub in self.submodels)

    @property
    def covariates(self) -> dict[str, Regressor]:
        """Each covariate that has an effect, with a regressor that tells its centre or levels."""
        return {r.column: r for sub in self.submodels for r in sub.regressors}


def linear_spline_basis(x: Ints | Floats, knots: Sequence[float] | Floats) -> Floats:
    """Return the weight of each knot in a piecewise-linear function, [knots, len(x)].

    The function is constant beyond the outer knots. Without knots it is one constant.
    """
    if len(knots) == 0:
        return np.ones((1, len(x)))
    first, middle, last = knots
    weights = np.empty((3, len(x)))
    np.clip((middle - x) / (middle - first), 0.0, 1.0, out=weights[0])
    np.clip((x - middle) / (last - middle), 0.0, 1.0, out=weights[2])
    weights[1] = 1.0 - weights[0] - weights[2]
    return weights


def linear_spline_slopes(x: Floats, knots: Sequence[float], weights: Floats) -> Floats:
    """Return the derivatives of the `linear_spline_basis`, `weights`, in the middle knot."""
    first, middle, last = knots
    left = weights[1] * (x <= middle)
    rising, falling = left / (middle - first), (left - weights[1]) / (last - middle)
    return np.stack([rising, -rising - falling, falling])
