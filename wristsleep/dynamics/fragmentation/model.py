"""Which terms a model has, and the parameters that go with them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from wristsleep.core.errors import UsageError, suggestion
from wristsleep.dynamics.fragmentation.exposure import ExposureSource
from wristsleep.dynamics.terms import Term

RATES = ("u", "v")
"""From wake to sleep and from sleep to wake, per minute."""

Misclassification = Literal["constant", "none", "printed"]
Start = Literal["auto", "wake", "even", "estimated"]
DrugEffect = Literal["none", "linear", "power", "emax", "printed"]
Delayed = Literal["none", "u", "v", "both"]
Values = Mapping[str, float]
"""Parameters by name, on their natural scales."""

_LOGIT_LIMIT = 20.0


@dataclass(frozen=True)
class HiddenMarkovModel:
    """The structure of a model. The last three fields come from the fitted data."""

    block_min: float = 5.0
    cutoff_min: float = 2.5
    misclassification: Misclassification = "constant"
    start: Start = "auto"
    covariates: tuple[str, ...] = ()
    placebo: bool = False
    drug_effect: DrugEffect = "none"
    effect_compartment: Delayed = "none"
    exposure: ExposureSource = "dose"
    random_effects: bool = False
    fixed: Values = field(default_factory=dict)
    terms: tuple[Term, ...] = ()
    peak_concentration: float = 1.0
    longest_min: float = 720.0

    def __post_init__(self) -> None:
        if not 0 < self.block_min < math.inf:
            raise UsageError(f"A block cannot last {self.block_min:g} min.")
        if not 0 <= self.cutoff_min < self.block_min:
            raise UsageError(
                f"The cut-off of {self.cutoff_min:g} min must lie within the block of "
                f"{self.block_min:g} min."
            )
        for name, kind in _CHOICES.items():
            if (value := getattr(self, name)) not in get_args(kind):
                advice = suggestion(str(value), get_args(kind))
                raise UsageError(f"'{name}' cannot be {value!r}. {advice}")
        if self.effect_compartment != "none" and self.drug_effect == "none":
            raise UsageError("An effect compartment delays a drug effect: add --drug-effect.")

    def is_delayed(self, rate: str) -> bool:
        """Whether the drug acts on this rate through an effect compartment."""
        return self.effect_compartment in (rate, "both")


_CHOICES = {
    "misclassification": Misclassification,
    "start": Start,
    "drug_effect": DrugEffect,
    "effect_compartment": Delayed,
}


@dataclass(frozen=True)
class ParameterSpec:
    """A parameter, its limits, and the scale on which it is searched for."""

    name: str
    scale: Literal["linear", "log", "logit"]
    lower: float
    upper: float
    starts: tuple[float, ...] = (0.0,)
    """A parameter that shapes a curve has three, because its likelihood may have several peaks."""
    unit: float = 1.0
    """On the linear scale: a change that matters."""

    def to_search_scale(self, value: float) -> float:
        """Return a value on the search scale."""
        if self.scale == "linear":
            return value / self.unit
        if self.scale == "log":
            return math.log(value)
        return math.log(value / (1 - value)) if 0 < value < 1 else (2 * value - 1) * _LOGIT_LIMIT

    def from_search_scale(self, searched: float) -> float:
        """Undo `to_search_scale`."""
        if self.scale == "linear":
            return searched * self.unit
        return math.exp(searched) if self.scale == "log" else 1 / (1 + math.exp(-searched))

    def slope(self, value: float) -> float:
        """Return the derivative of `from_search_scale` at a natural value."""
        return {"linear": self.unit, "log": value, "logit": value * (1 - value)}[self.scale]

    def allows(self, value: float) -> bool:
        """Whether the model has a meaning with the parameter fixed at this value."""
        if self.scale == "log":
            return 0 < value < math.inf
        unsigned = self.scale == "logit" or self.lower == 0
        return self.lower <= value <= self.upper if unsigned else math.isfinite(value)


def parameter_specs(
    model: HiddenMarkovModel,
    baseline: tuple[float, float] = (0.1, 0.1),
    spans: Values | None = None,
) -> list[ParameterSpec]:
    """Return the model's parameters, given rough rates and the range of each covariate term."""
    slowest, fastest = 1e-8 / model.block_min, 10 / model.block_min
    specs = [
        ParameterSpec(rate, "log", slowest, fastest, (start,))
        for rate, start in zip(RATES, baseline, strict=True)
    ]
    specs += _observation_specs(model)
    for term in model.terms:
        unit = 1 / spans[term.name] if spans else 1.0
        specs += [_effect(f"{term.name}:{rate}", unit) for rate in RATES]
    if model.placebo:
        # By a factor of e^8, a block is certain to end in one state.
        specs += [ParameterSpec(f"placebo_{rate}", "linear", -8, 8) for rate in RATES]
        specs.append(_half_life("placebo_half_life_min", model, (10.0, 30.0, 120.0)))
    for rate in RATES:
        specs += _drug_specs(model, rate)
    if model.random_effects:
        specs += [
            ParameterSpec(f"variance_{rate}", "linear", 0, 25, (0.1,), 0.25) for rate in RATES
        ]
    return specs


def drug_parameters(model: HiddenMarkovModel) -> set[str]:
    """Return the names of the parameters of the drug effect."""
    return {each.name for rate in RATES for each in _drug_specs(model, rate)}


def check_values(values: Values, every: Sequence[ParameterSpec]) -> None:
    """Refuse values that the user gave to parameters that do not exist, or cannot have them."""
    known = {each.name: each for each in every}
    for name, value in values.items():
        if name not in known:
            raise UsageError(f"This model has no parameter '{name}'. {suggestion(name, known)}")
        if not known[name].allows(value):
            raise UsageError(f"'{name}' cannot be {value:g}.")


def _observation_specs(model: HiddenMarkovModel) -> list[ParameterSpec]:
    specs = []
    if model.misclassification == "constant":  # The limits of a half keep the states' names apart.
        specs = [
            ParameterSpec("p0", "logit", 0, 0.5, (0.02,)),
            ParameterSpec("p1", "logit", 0.5, 1, (0.97,)),
        ]
    if model.misclassification == "printed":
        specs = [
            ParameterSpec(f"theta{state}", "linear", -100, 100, (start,), 4.0)
            for state, start in enumerate((-3.0, 3.0))
        ]
    if model.start == "estimated":
        specs.append(ParameterSpec("start_awake", "logit", 0, 1, (0.5,)))
    return specs


def _drug_specs(model: HiddenMarkovModel, rate: str) -> list[ParameterSpec]:
    peak, specs = model.peak_concentration, []
    if model.drug_effect == "linear":
        specs = [_effect(f"slope_{rate}", 1 / peak)]
    elif model.drug_effect == "power":
        exponent = ParameterSpec(f"exponent_{rate}", "log", 0.02, 10, (0.3, 0.7, 1.5))
        specs = [_effect(f"peak_effect_{rate}"), exponent]
    elif model.drug_effect != "none":
        starts = (0.03 * peak, 0.15 * peak, 0.5 * peak)
        ec50 = ParameterSpec(f"ec50_{rate}", "log", peak / 1e4, 10 * peak, starts)
        specs = [ParameterSpec(f"emax_{rate}", "linear", -200, 200, unit=5.0), ec50]
    if model.is_delayed(rate):
        specs.append(_half_life(f"delay_half_life_min_{rate}", model, (10.0, 20.0, 40.0)))
    return specs


def _effect(name: str, unit: float = 1.0) -> ParameterSpec:
    """An addition to a log rate. At its limits the rate is, to the data, zero or infinite."""
    return ParameterSpec(name, "linear", -20 * unit, 20 * unit, unit=unit)


def _half_life(name: str, model: HiddenMarkovModel, starts: tuple[float, ...]) -> ParameterSpec:
    """One that outlasts the recordings could not be told from a change of baseline or of size."""
    return ParameterSpec(name, "log", min(model.block_min, 5) / 20, model.longest_min, starts)
