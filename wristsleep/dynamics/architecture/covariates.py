"""Turn the covariates of nights into the numbers that the logits multiply."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import UsageError, WristsleepError, first_few, suggestion
from wristsleep.core.hypnogram import Covariates, Night
from wristsleep.dynamics.terms import Term, column_terms

_MOST_LEVELS = 12
_MOST_NAMED = 20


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
        found = self.of(_column([night.get(self.column, self.reference) for night in nights]))
        return np.maximum(found, 0.0) if self.above else found


def regressors(nights: Sequence[Night], name: str, piecewise: bool = False) -> list[Regressor]:
    """Return the regressors of one covariate.

    A number is centred on its median, or on its lower value if it has only two. Text gives one
    indicator for each category but the reference. `piecewise` lets the slope change at the median.
    """
    values = covariate_values(nights, name)
    if values.dtype.kind != "f":
        _require_categories(nights, name, values)
    terms = column_terms(name, values)
    if terms[0].levels:
        return [Regressor(name, level=term.level, levels=term.levels) for term in terms]
    centre = float(values.min() if len(np.unique(values)) == 2 else np.median(values))
    bends = piecewise and values.min() < centre < values.max()
    return [Regressor(name, centre, above=above) for above in (False, True)[: 1 + bool(bends)]]


def covariate_values(nights: Sequence[Night], name: str) -> NDArray[Any]:
    """Return a covariate's value on each night, or name the recordings that lack it."""
    if lacking := [night for night in nights if lacks(night, name)]:
        _require_column(nights, name)
        raise WristsleepError(
            f"The covariate '{name}' is missing for {listed(lacking)}. "
            "Fill it in, or leave those recordings out with --drop-incomplete."
        )
    return _column([night.covariates[name] for night in nights])


def _require_column(nights: Sequence[Night], name: str) -> None:
    """Refuse a covariate that no night mentions."""
    known = sorted({key for night in nights for key in night.covariates})
    if name not in known:
        advice = suggestion(name, known) if known else "It has no covariate columns."
        raise UsageError(f"The table has no covariate '{name}'. {advice}")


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


def listed(nights: Sequence[Night]) -> str:
    """Return the recordings' names for a message."""
    return first_few(list(dict.fromkeys(night.recording for night in nights)), _MOST_NAMED)


def _column(values: Sequence[object]) -> NDArray[Any]:
    found = np.array(values)
    return found if found.dtype.kind == "U" else found.astype(float)


def _require_categories(nights: Sequence[Night], name: str, values: NDArray[np.str_]) -> None:
    """Refuse text that is really a number with a slip in it, or that names each night apart."""
    distinct = set(values.tolist())
    words = sorted(value for value in distinct if not is_number(value))
    if words and len(distinct) - len(words) > 4:
        odd = [night for night, value in zip(nights, values, strict=True) if value in words]
        raise WristsleepError(
            f"The covariate '{name}' holds numbers, but text such as '{words[0]}' for "
            f"{listed(odd)}. Correct those values."
        )
    if len(distinct) > _MOST_LEVELS:
        raise WristsleepError(
            f"The covariate '{name}' has {len(distinct)} categories, and at most {_MOST_LEVELS} "
            "can be fitted. Group them."
        )
