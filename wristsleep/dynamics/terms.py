"""Columns of a table as the terms of a linear predictor."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.covariates import CONTROLS, spelling
from wristsleep.core.errors import WristsleepError

MOST_LEVELS = 100

Centring = Literal["never", "always", "distant"]
"""When a number is centred. "distant": if it stays far from zero, as age does but no dose."""


@dataclass(frozen=True)
class Term:
    """A numeric column less its centre, or the indicator of one level against the first."""

    column: str
    centre: float = 0.0
    level: str = ""
    levels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """Such as `age` or `sex=M`."""
        return f"{self.column}={self.level}" if self.levels else self.column

    def of(self, values: NDArray[Any]) -> Floats:
        """Return the term for each value of its column."""
        if not self.levels:
            if values.dtype.kind != "f":
                raise WristsleepError(f"'{self.column}' must hold numbers, as in the fitted data.")
            return np.asarray(values - self.centre, float)
        names = labels(values)
        if unknown := sorted(set(names[~np.isin(names, self.levels)])):
            raise WristsleepError(
                f"'{self.column}' is '{unknown[0]}' here, and the fit knows only "
                f"{', '.join(self.levels)}."
            )
        return np.where(names == self.level, 1.0, 0.0)


def names_of(given: str | Iterable[str]) -> tuple[str, ...]:
    """Return one name or several as a tuple, each of them once."""
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))


def labels(values: NDArray[Any]) -> NDArray[np.str_]:
    """Return values as text, with whole numbers written without a point."""
    distinct, index = np.unique(values, return_inverse=True)
    return np.array([f"{v:.12g}" if isinstance(v, float) else str(v) for v in distinct])[index]


def control_first(levels: Iterable[str]) -> tuple[str, ...]:
    """Move a level such as "placebo" to the front, where it is the reference."""
    return tuple(sorted(levels, key=lambda level: level.lower() not in CONTROLS))


def require_one_spelling(names: Iterable[str]) -> None:
    """Refuse names such as "Drug" and "drug.", which may be one group or two."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(spelling(name), name)
        if other != name:
            raise WristsleepError(
                f"'{other}' and '{name}' differ only in spelling. Write them alike, or if they "
                "are different, give them clearly different names."
            )


def numbered(values: NDArray[Any]) -> tuple[tuple[str, ...], Ints]:
    """Return the different values as text, with the control first, and which one each is."""
    distinct, index = np.unique(values, return_inverse=True)
    names = labels(distinct).tolist()
    require_one_spelling(names)
    levels = control_first(names)
    position = {level: at for at, level in enumerate(levels)}
    return levels, np.array([position[name] for name in names])[index]


def level_terms(column: str, values: NDArray[Any], most_levels: int = MOST_LEVELS) -> list[Term]:
    """Return an indicator for each value but the control, or else the lowest."""
    levels = numbered(_distinct(column, values))[0]
    if len(levels) > most_levels:
        raise WristsleepError(
            f"'{column}' has {len(levels):,} different values, and at most {most_levels} can each "
            "have an effect of their own. Group them, or use a column of numbers as a covariate."
        )
    return [Term(column, level=level, levels=levels) for level in levels[1:]]


def column_terms(
    column: str, values: NDArray[Any], centring: Centring = "never", most_levels: int = MOST_LEVELS
) -> list[Term]:
    """Return one slope for a column of floats, or indicators for a column of text.

    A number is centred on its median, or on its lower value if it has only two.
    """
    if values.dtype.kind != "f":
        return level_terms(column, values, most_levels)
    distinct = _distinct(column, values)
    distant = max(distinct[0], -distinct[-1]) > 0.1 * np.ptp(distinct)
    if centring == "never" or (centring == "distant" and not distant):
        return [Term(column)]
    return [Term(column, float(distinct[0] if len(distinct) == 2 else np.median(values)))]


def require_separable(names: Sequence[str], columns: Sequence[Floats]) -> None:
    """Refuse a term that a constant and the terms before it determine."""
    if not names:
        return
    centred = np.column_stack([column - column.mean() for column in columns])
    left = np.zeros(len(names))
    left[: len(centred)] = np.abs(np.diag(np.linalg.qr(centred, mode="r")))
    determined = left <= 1e-8 * np.linalg.norm(centred, axis=0)
    if determined.any():
        index = int(determined.argmax())
        raise WristsleepError(
            f"The effect of '{names[index]}' cannot be identified: these data cannot tell it from "
            f"{', '.join(['the baseline', *names[:index]])}. Leave one of them out."
        )


def _distinct(column: str, values: NDArray[Any]) -> NDArray[Any]:
    distinct = np.unique(values)
    if len(distinct) < 2:
        raise WristsleepError(
            f"The effect of '{column}' cannot be identified, because it has only one value in "
            "these data. Leave it out."
        )
    return distinct
