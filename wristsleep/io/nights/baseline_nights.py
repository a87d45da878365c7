"""Which nights of a trial came before its treatment."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Bools
from wristsleep.core.covariates import CONTROLS, header_for, spelling
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.trial import TrialColumns
from wristsleep.io.tables.cells import distinct
from wristsleep.io.tables.long_tables import LongTable

_YES, _NO = ("1", "true", "yes"), ("0", "false", "no", "")


def with_baseline(
    roles: TrialColumns, rows: LongTable, headers: Sequence[str], option: str | None
) -> TrialColumns:
    """Find them among the columns `headers`, from "COLUMN=VALUE", a column or a value.

    Without an option, they are the nights that some column calls "baseline".
    """
    if option == "none":
        return roles
    column, equals, value = (option or "baseline").rpartition("=")
    named = rows.table.find(header_for(column if equals else value, headers))
    by = rows.headers[roles.by]
    if named not in headers:
        searched = [] if equals else sorted(headers, key=lambda header: header != by)
        mark = _first_mark(rows, searched, [value])
    elif equals:
        mark = _first_mark(rows, [str(named)], [value])
    else:
        is_flag = set(map(spelling, distinct(rows.cells[str(named)])[0])) <= {*_YES, *_NO}
        mark = _first_mark(rows, [str(named)], _YES if is_flag else ["baseline"])
    if mark and mark[0] != by:
        return _if_usual(roles, rows, *mark) if option is None else replace(roles, baseline=mark)
    if mark and (option or not _is_before_and_after(rows, roles, mark[1])):
        return replace(roles, baseline=(roles.by, mark[1]))
    if option is None:
        return roles
    if named in headers and not equals and rows.covariate(str(named)).dtype.kind == "f":
        # The column holds the baseline values themselves.
        return replace(roles, covariates=tuple(dict.fromkeys([*roles.covariates, str(named)])))
    raise UsageError(
        f"{rows.name}: no night is marked '{option}'. Give --baseline a column and the value in "
        "it that marks the nights before treatment, such as visit=1."
    )


def _first_mark(
    rows: LongTable, headers: Sequence[str], values: Sequence[str]
) -> tuple[str, str] | None:
    marks = ((h, text) for h in headers for value in values for text in _matching(rows, h, value))
    return next(marks, None)


def _matching(rows: LongTable, header: str, value: str) -> list[str]:
    """Return a column's spellings of a value, as `LongTable.covariate` will give them."""
    with contextlib.suppress(ValueError):
        number = float(value)
        if (cells := rows.covariate(header)).dtype.kind == "f":
            return [f"{number:.12g}"] if (cells == number).any() else []
    initial, wanted = value[:1].lower(), spelling(value)
    texts = distinct(rows.cells[header])[0]
    return [text for text in texts if text[:1].lower() == initial and spelling(text) == wanted]


def _share_with(rows: LongTable, roles: TrialColumns, marked: Bools) -> float:
    """Return the share of the subjects who have a marked night."""
    return float(pd.Series(marked).groupby(rows.text(roles.subject)).any().mean())


def _if_usual(roles: TrialColumns, rows: LongTable, header: str, value: str) -> TrialColumns:
    """Unasked, a baseline that few have must not cost the trial all its other subjects."""
    cells = rows.covariate(header)
    marked = np.isin(cells, np.array(_matching(rows, header, value)).astype(cells.dtype))
    if _share_with(rows, roles, marked) < 0.5:
        raise WristsleepError(
            f"{rows.name}: '{header}' marks {marked.sum():,} of {len(marked):,} nights as a "
            "baseline, but most subjects have none. Give "
            f"--baseline '{header}={value}' to analyse only those who have one, or --baseline "
            "none to count those nights like any other."
        )
    return roles if marked.all() else replace(roles, baseline=(header, value))


def _is_before_and_after(rows: LongTable, roles: TrialColumns, baseline: str) -> bool:
    """Tell visits that are compared with the baseline from arms that follow it."""
    arms = pd.Series(rows.text(roles.by))
    later = arms[(arms != baseline) & (arms != "")]
    if later.nunique() < 2 or _share_with(rows, roles, (arms == baseline).to_numpy()) < 0.5:
        return True
    has_control = later.str.lower().isin(CONTROLS).any()
    each_has_several = later.groupby(rows.text(roles.subject)[later.index]).nunique().median() > 1
    return bool(each_has_several and not has_control)
