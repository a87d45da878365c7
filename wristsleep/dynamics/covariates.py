"""Turn the covariates of an epoch table into the numbers that a model multiplies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.hypnogram import Covariates, Night

_CONTROLS = ("placebo", "vehicle", "control", "baseline")
"""A category with one of these names is the reference, wherever it sorts."""
_MOST_LEVELS = 12
_MOST_NAMED = 20


@dataclass(frozen=True, order=True)
class Regressor:
    """A number made from a covariate, which is zero for the reference night."""

    covariate: str
    shape: Literal["linear", "above", "level"] = "linear"
    """`above` is the change of slope above the centre; `level` marks one category."""
    centre: float = 0.0
    level: str = ""

    @property
    def name(self) -> str:
        """As parameter names write it."""
        suffixes = {"linear": "", "above": "[above median]", "level": f"[{self.level}]"}
        return self.covariate + suffixes[self.shape]

    def values(self, nights: Sequence[Covariates]) -> Floats:
        """Return its value on each night; zero where the covariate is not given."""
        given = [night.get(self.covariate) for night in nights]
        if self.shape == "level":
            return np.array([value == self.level for value in given], float)
        centred = np.array([0.0 if v is None else float(v) - self.centre for v in given])
        return np.maximum(centred, 0.0) if self.shape == "above" else centred


def regressors(nights: Sequence[Night], name: str, piecewise: bool = False) -> list[Regressor]:
    """Return the regressors of one covariate.

    A number is centred on its median, or on its lower value if it has only two. Text gives one
    indicator for each category but the reference. `piecewise` lets the slope change at the median.
    """
    values = covariate_values(nights, name)
    if len(set(values)) < 2:
        raise WristsleepError(
            f"The covariate '{name}' is {values[0]} on every night, so its effect cannot be "
            "estimated. Leave it out."
        )
    if categories := levels(nights, name):
        return [Regressor(name, "level", level=level) for level in categories[1:]]
    numbers = np.array(values, float)
    centre = float(numbers.min() if len(set(values)) == 2 else np.median(numbers))
    bends = piecewise and numbers.min() < centre < numbers.max()
    return [Regressor(name, "linear", centre), *[Regressor(name, "above", centre)] * int(bends)]


def levels(nights: Sequence[Night], name: str) -> tuple[str, ...]:
    """Return a covariate's categories with the reference first; none if it is a number."""
    values = covariate_values(nights, name)
    words = {value for value in values if not is_number(value)}
    if not words:
        return ()
    found = sorted(map(str, set(values)), key=lambda v: (v.lower() not in _CONTROLS, v))
    if len(found) - len(words) > 2:
        odd = _listed([n for n, value in zip(nights, values, strict=True) if value in words])
        raise WristsleepError(
            f"The covariate '{name}' holds numbers, but text such as '{min(map(str, words))}' "
            f"for {odd}. Correct those values."
        )
    if len(found) > _MOST_LEVELS:
        raise WristsleepError(
            f"The covariate '{name}' has {len(found)} categories, and at most {_MOST_LEVELS} "
            "can be fitted. Group them."
        )
    return tuple(found)


def covariate_values(nights: Sequence[Night], name: str) -> list[str | float]:
    """Return a covariate's value on each night, or name the recordings that lack it."""
    known = sorted({key for night in nights for key in night.covariates})
    if name not in known:
        advice = suggestion(name, known) if known else "It has no covariate columns."
        raise UsageError(f"The table has no covariate '{name}'. {advice}")
    if lacking := [night for night in nights if lacks(night, name)]:
        raise WristsleepError(
            f"The covariate '{name}' is missing for {_listed(lacking)}. "
            "Fill it in, or leave those recordings out."
        )
    return [value for night in nights if (value := night.covariates[name]) is not None]


def lacks(night: Night, name: str) -> bool:
    """Say whether a night has no usable value of a covariate."""
    value = night.covariates.get(name)
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def is_number(value: str | float) -> bool:
    """Say whether a value is a finite number, or the text of one."""
    try:
        return math.isfinite(float(value))
    except ValueError:
        return False


def _listed(nights: Sequence[Night]) -> str:
    names = list(dict.fromkeys(night.recording for night in nights))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
