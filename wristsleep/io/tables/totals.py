"""Rows of totals, means and the like, which spreadsheets add to a table of measurements."""

import re
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Bools, Floats, Ints, runs

_SUMMARY = re.compile(
    r"(?i)(?<![\w-])((sub)?total[es]?|totaal|sum(m?a|me)?|somme|gesamt\w*|ergebnis|overall|"
    r"mean|average|avg|median|mittelwert|moyenne|promedio|gemiddelde|std?\.? ?dev|"
    r"standard deviation|minimum|maximum|合計|合计|总计|平均|итого|всего)(?![\w-])"
)
"""No subject is called so."""
_SHORT_FORMS = frozenset(("sd", "std", "se", "sem", "min", "max", "n", "m", "count", "all"))
"""A subject may be: these could be initials or a first name."""
_EVERYONE = re.compile(r"(?i)(all|alle|tous|todos|tutti|everyone|group|pooled)\b\D*")
"""Nor is a subject called so, if all the others have numbers."""
_MOST_ROWS = 8
_LEAST_SUMMED = 4

_STATISTICS: dict[str, Callable[[Floats], object]] = {
    "sum": np.sum,
    "mean": np.mean,
    "sd": lambda values: np.std(values, ddof=1),
    "se": lambda values: np.std(values, ddof=1) / np.sqrt(len(values)),
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "count": len,
}


def names_a_total(name: str) -> bool:
    """Tell whether a name is a word such as `Total` or `Mean`, and nothing else."""
    return bool(_SUMMARY.fullmatch(re.sub(r"(?i)^grand |[.:]$", "", name)))


def summary_rows(subjects: NDArray[np.str_], values: Floats) -> Bools:
    """Mark the rows that sum up the others: by their names, or else by their arithmetic."""
    names, index, counts = np.unique(subjects, return_inverse=True, return_counts=True)
    named = np.array([bool(_SUMMARY.search(name)) for name in names])
    if named.mean() > 0.5 and all(re.search(r"\d", name) for name in names[named]):
        named[:] = False  # The subjects of a study with such a name, as in "SUM 01".
    if all(re.search(r"\d", name) for name in names[~named] if not _EVERYONE.fullmatch(name)):
        named |= [bool(_EVERYONE.fullmatch(name)) for name in names]
    marked: Bools = named[index]
    marked[_subtotals(np.flatnonzero(~marked & np.isfinite(values)), index, values)] = True
    alone = (counts == 1)[index] | (subjects == "")
    for order in (slice(None), slice(None, None, -1)):  # At the foot of the table, or at its head.
        rows = np.flatnonzero(~marked & np.isfinite(values))[order]
        marked[_footer(rows, subjects, values, alone)] = True
    return marked


def _subtotals(rows: Ints, subjects: Ints, values: Floats) -> Ints:
    """Return the row that opens or closes each subject's, if it is always their sum or mean."""
    rows = rows[np.argsort(subjects[rows], kind="stable")]
    starts, ends = runs(subjects[rows])
    sizes, own = ends - starts - 1, values[rows]
    if (telling := sizes > 1).sum() < _LEAST_SUMMED:
        return rows[:0]
    spread = np.maximum.reduceat(own, starts) - np.minimum.reduceat(own, starts)
    for edge in (ends - 1, starts):
        rounding = 0.51 * 10.0 ** -_decimals(own[edge])
        sums = np.add.reduceat(own, starts) - own[edge]
        for statistic in (sums, sums / np.maximum(sizes, 1)):
            equal = np.isclose(statistic, own[edge], 1e-14, rounding)
            if equal[sizes > 0].all() and np.median(spread[telling]) > 10 * rounding:
                return rows[edge[sizes > 0]]
    return rows[:0]


def _footer(
    rows: NDArray[np.intp], subjects: NDArray[np.str_], values: Floats, alone: Bools
) -> NDArray[np.intp]:
    """Return the longest run of last rows that are each a statistic of the rows above the run."""
    for count in range(min(_MOST_ROWS, len(rows) - _LEAST_SUMMED), 0, -1):
        body, footer = rows[:-count], rows[-count:]
        if alone[footer].all() and np.ptp(values[body]):
            numbered = all(re.search(r"\d", name) for name in subjects[body[:100]])
            if all(_sums_up(subjects[row], values[row], values[body], numbered) for row in footer):
                return footer
    return rows[:0]


def _sums_up(name: str, value: float, body: Floats, numbered: bool) -> bool:
    """A true value can equal a mean by chance, so that takes an odd name or extra decimals too."""
    decimals = _decimals(np.array([value]))
    odd_name = name.casefold().strip(".:") in _SHORT_FORMS or (
        numbered and not re.search(r"\d", name)
    )
    if odd_name:
        kinds = list(_STATISTICS)
    elif decimals > _decimals(body):
        kinds = ["mean", "sd", "se"]
    else:
        kinds = ["sum"] if abs(value) > 2 * np.abs(body).max() else []
    statistics = np.array([_STATISTICS[kind](body) for kind in kinds], float)
    return bool(np.isclose(statistics, value, rtol=1e-4, atol=0.51 * 10.0**-decimals).any())


def _decimals(values: Floats) -> int:
    return next((n for n in range(8) if np.allclose(values, values.round(n), 0, 1e-9)), 8)
