"""Which nights of a trial came before its treatment."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from wristsleep.core.covariates import BASELINE_NAME, CONTROLS, header_for, spelling
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.trial import TrialColumns
from wristsleep.io.tables.cells import distinct
from wristsleep.io.tables.long_tables import LongTable

logger = logging.getLogger(__name__)

Mark = tuple[str, tuple[str, ...]]
"""A header, and the values under it that mark a baseline night."""

_YES, _NO = ("1", "true", "yes"), ("0", "false", "no", "")


def with_baseline(
    roles: TrialColumns, rows: LongTable, headers: Sequence[str], option: str | None
) -> TrialColumns:
    """Find them among the columns `headers`, from "COLUMN=VALUE,VALUE", a column or a value.

    Without an option, they are the nights that some column calls "baseline", "pre" or the like.
    """
    if option == "none":
        return roles
    by = rows.headers[roles.by]
    headers = sorted(headers, key=lambda header: header != by)
    if option is None:
        marks = (mark for header in headers if (mark := _named_baseline(rows, header)))
        mark = next((mark for mark in marks if _precedes_treatment(roles, rows, mark)), None)
        if mark:
            logger.info("Baseline nights are those whose '%s' is %s.", mark[0], ", ".join(mark[1]))
    else:
        column, equals, value = option.rpartition("=")
        named = rows.table.find(header_for(column if equals else value, headers))
        if named in headers and not equals:
            mark = _named_baseline(rows, str(named), asked=True)
            if not mark and rows.covariate(str(named)).dtype.kind == "f":
                # The column holds the baseline values themselves.
                covariates = dict.fromkeys([*roles.covariates, str(named)])
                return replace(roles, covariates=tuple(covariates))
        else:
            searched = [header for header in headers if header == named or not equals]
            marks = (mark for header in searched if (mark := _listed(rows, header, value)))
            mark = next(marks, None)
        if not mark:
            raise UsageError(
                f"{rows.name}: no night is marked '{option}'. Give --baseline a column and the "
                "values in it that mark the nights before treatment, such as visit=1 or night=1,2."
            )
    return replace(roles, baseline=mark and (roles.by if mark[0] == by else mark[0], mark[1]))


def _named_baseline(rows: LongTable, header: str, asked: bool = False) -> Mark | None:
    """Return the values that name a baseline, or the yeses of a column that is one's flag."""
    texts = distinct(rows.cells[header])[0]
    if (asked or spelling(header) == "baseline") and set(map(spelling, texts)) <= {*_YES, *_NO}:
        values = next(filter(None, (_matching(rows, header, yes) for yes in _YES)), [])
    else:
        words = (text for text in texts if text[:1].isalpha())
        values = [word for word in words if BASELINE_NAME.fullmatch(spelling(word))]
    return (header, tuple(values)) if values else None


def _listed(rows: LongTable, header: str, values: str) -> Mark | None:
    """Return a value, or else each of a list of them, provided that the column has them all."""
    for wanted in ([values], values.split(",")):
        if all(found := [_matching(rows, header, value) for value in wanted]):
            return header, tuple(text for texts in found for text in texts)
    return None


def _matching(rows: LongTable, header: str, value: str) -> list[str]:
    """Return a column's spellings of a value, as `LongTable.covariate` will give them."""
    with contextlib.suppress(ValueError):
        number = float(value)
        if (cells := rows.covariate(header)).dtype.kind == "f":
            return [f"{number:.12g}"] if (cells == number).any() else []
    wanted = spelling(value)
    return [text for text in distinct(rows.cells[header])[0] if spelling(text) == wanted]


def _precedes_treatment(roles: TrialColumns, rows: LongTable, mark: Mark) -> bool:
    """Tell a baseline that nobody asked for from an arm, or from a group such as premenopausal."""
    header, values = mark
    cells = rows.covariate(header)
    marked = np.isin(cells, np.array(values).astype(cells.dtype))
    arms = pd.Series(rows.text(roles.by))
    later = arms[~marked & (arms != "")]
    if later.nunique() < 2:
        return False
    subjects = rows.text(roles.subject)
    have_both = np.intersect1d(subjects[marked], subjects[~marked])
    usual = len(have_both) >= len(np.unique(subjects)) / 2
    if header == rows.headers[roles.by]:
        # Without a control, several later values each are visits to compare with the baseline.
        each_has_several = later.groupby(subjects[later.index]).nunique().median() > 1
        return usual and bool(later.str.lower().isin(CONTROLS).any() or not each_has_several)
    if "baseline" not in map(spelling, (header, *values)):
        adjusted = [rows.headers[name] for name in (roles.period, *roles.covariates) if name]
        return usual and header not in adjusted
    if not usual:
        raise WristsleepError(
            f"{rows.name}: '{header}' marks {marked.sum():,} of {len(marked):,} nights as a "
            "baseline, but most subjects have none, or nothing else. Give "
            f"--baseline '{header}={','.join(values)}' to analyse only those who have both, or "
            "--baseline none to count those nights like any other."
        )
    return True
