"""A study laid out for a model, and the rates of equations 3 to 7 in each of its blocks."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.core.errors import WristsleepError
from wristsleep.dynamics.fragmentation.blocks import ROUNDING, Occasion
from wristsleep.dynamics.fragmentation.exposure import Exposure, latest_dose
from wristsleep.dynamics.fragmentation.model import RATES, HiddenMarkovModel, Values

Slopes = dict[str, Floats]
"""The derivatives of one log rate by blocks, for each parameter that it depends on."""
Part = tuple[Floats, Slopes]

_SURE_SHARE = 0.3
"""Of a block: the paper's 1 and 4 minutes lie this far from its cut-off."""


class BlockDesign:
    """The blocks of all occasions, end to end."""

    def __init__(self, occasions: Sequence[Occasion], model: HiddenMarkovModel) -> None:
        self.occasions, self.model = tuple(occasions), model
        lengths = np.array([len(each) for each in occasions])
        self.starts: Ints = np.cumsum(lengths) - lengths
        self.occasion: Ints = np.repeat(np.arange(len(occasions)), lengths)
        self.subjects, index = np.unique([each.subject for each in occasions], return_inverse=True)
        self.subject: Ints = index[self.occasion]
        self.minute = model.block_min * (np.arange(lengths.sum()) - self.starts[self.occasion])
        self.wake_min: Floats = np.concatenate([each.wake_min for each in occasions])
        self.scored: Bools = ~np.isnan(self.wake_min)
        self.awake: Bools = self.wake_min > model.cutoff_min + ROUNDING

    def __len__(self) -> int:
        return len(self.wake_min)

    def column(self, name: str) -> NDArray[Any]:
        """Return a covariate by blocks."""
        if any(name not in each.columns for each in self.occasions):
            raise WristsleepError(f"The model needs the covariate '{name}', which is not here.")
        return np.concatenate([each.columns[name] for each in self.occasions])

    @cached_property
    def terms(self) -> dict[str, Floats]:
        """Each covariate term by blocks."""
        return {term.name: term.of(self.column(term.column)) for term in self.model.terms}

    @cached_property
    def exposure(self) -> Exposure:
        """The drug's concentrations."""
        return Exposure(self.occasions, self.model.block_min, self.model.exposure)

    @cached_property
    def after_dose_min(self) -> Floats:
        """Since the latest dose, or without doses since the recording's start."""
        minutes = np.split(self.minute, self.starts[1:])
        return np.concatenate(
            [
                latest_dose(each.doses, minute)[0] if each.doses else minute
                for each, minute in zip(self.occasions, minutes, strict=True)
            ]
        )

    @cached_property
    def first_scored(self) -> Ints:
        """The first scored block of each occasion."""
        scored = np.flatnonzero(self.scored)
        return scored[np.unique(self.occasion[scored], return_index=True)[1]]

    @cached_property
    def steps_between_scored(self) -> tuple[Ints, Ints]:
        """Each scored block that has a later one in its occasion, and that later one."""
        scored = np.flatnonzero(self.scored)
        same = np.diff(self.occasion[scored]) == 0
        return scored[:-1][same], scored[1:][same]

    @cached_property
    def closeness(self) -> tuple[Floats, Bools, Bools]:
        """Equation 10's delta, and the blocks that are surely asleep and surely awake.

        Distances are in fifths of a block, which for the paper's blocks are its minutes.
        """
        distance = np.nan_to_num(self.wake_min - self.model.cutoff_min) / self.model.block_min
        sure = np.abs(distance) > _SURE_SHARE + ROUNDING
        return np.exp(-5 * np.abs(distance)), sure & ~self.awake, sure & self.awake

    def log_rates(self, values: Values) -> tuple[Floats, list[Slopes]]:
        """Return log u and log v of a typical subject at each block's start, and their slopes."""
        result, slopes = np.zeros((2, len(self))), []
        for row, rate in zip(result, RATES, strict=True):
            slopes.append({rate: np.broadcast_to(1 / values[rate], len(self))})
            row += np.log(values[rate])
            for effect, more in self._parts(values, rate):
                row += effect
                slopes[-1].update(more)
        return result, slopes

    def drug_part(self, values: Values, rate: str) -> Part:
        """Return the drug's effect on a log rate (equations 5 to 7)."""
        form = _FORMS[self.model.drug_effect]
        if not self.model.is_delayed(rate):
            return form(self.exposure.plasma, values, rate, self.model)[:2]
        name = f"delay_half_life_min_{rate}"
        concentration, lag = self.exposure.delayed(values[name])
        effect, slopes, by_log_concentration = form(concentration, values, rate, self.model)
        relative_lag = lag / np.maximum(concentration, 1e-300)
        return effect, {**slopes, name: by_log_concentration * relative_lag}

    def term_part(self, values: Values, rate: str, term: str) -> Part:
        """Return a covariate term's effect on a log rate."""
        return values[f"{term}:{rate}"] * self.terms[term], {f"{term}:{rate}": self.terms[term]}

    def _parts(self, values: Values, rate: str) -> Iterator[Part]:
        yield from (self.term_part(values, rate, term) for term in self.terms)
        if self.model.placebo:
            half_life, size = values["placebo_half_life_min"], values[f"placebo_{rate}"]
            halvings = np.minimum(self.after_dose_min / half_life, 200)
            left = np.exp2(-halvings)
            by_half_life = size * np.log(2) / half_life * halvings * left
            yield size * left, {f"placebo_{rate}": left, "placebo_half_life_min": by_half_life}
        if self.model.drug_effect != "none":
            yield self.drug_part(values, rate)


# Each form returns its effect, its slopes, and its derivative in the log of the concentration.
_Form = tuple[Floats, Slopes, Floats]


def _linear(concentration: Floats, values: Values, rate: str, _model: HiddenMarkovModel) -> _Form:
    effect = values[f"slope_{rate}"] * concentration
    return effect, {f"slope_{rate}": concentration}, effect


def _power(concentration: Floats, values: Values, rate: str, model: HiddenMarkovModel) -> _Form:
    share, exponent = concentration / model.peak_concentration, values[f"exponent_{rate}"]
    shape = share**exponent
    effect = values[f"peak_effect_{rate}"] * shape
    by_exponent = effect * np.log(np.maximum(share, 1e-300))
    slopes = {f"peak_effect_{rate}": shape, f"exponent_{rate}": by_exponent}
    return effect, slopes, effect * exponent


def _saturating(
    concentration: Floats, values: Values, rate: str, model: HiddenMarkovModel
) -> _Form:
    """Emax C / (C + EC50). As printed, C is first multiplied by exp(C - EC50)."""
    ec50, printed = values[f"ec50_{rate}"], model.drug_effect == "printed"
    weighted = concentration
    if printed:
        weighted = concentration * np.exp(np.clip(concentration - ec50, -200, 200))
    shape = weighted / (weighted + ec50)
    effect = values[f"emax_{rate}"] * shape
    by_logit = effect * (1 - shape)
    slopes = {f"emax_{rate}": shape, f"ec50_{rate}": -by_logit * (1 / ec50 + printed)}
    return effect, slopes, by_logit * (1 + printed * concentration)


_FORMS = {"linear": _linear, "power": _power, "emax": _saturating, "printed": _saturating}
