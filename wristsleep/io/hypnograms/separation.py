"""Which columns of a table of stages tell several people or nights apart, whatever their names.

The rule for rows that have times is that of wrist tables. To it come two that only stages need: for
nights with a day between them, and for rows that have no times.
"""

from collections.abc import Mapping

import numpy as np

from wristsleep.core.arrays import Ints, runs
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.stages import Stages
from wristsleep.io.hypnograms.timing import TimedRows
from wristsleep.io.tables.cells import CellError
from wristsleep.io.tables.identifiers import Coded
from wristsleep.io.tables.separation import (
    is_occasion,
    is_person_header,
    rows_by_code,
    separating_columns,
)

_DAY_BETWEEN_S = 4 * 3600.0
_ONE_NIGHT_S = 12 * 3600.0
_SHORTEST_SLEEP_S = 2 * 3600.0


def separators(
    rows: TimedRows,
    stages: Stages,
    columns: Mapping[str, Coded],
    people_only: bool = False,
    by_day: bool = True,
) -> list[str]:
    """Return the headers of the columns that split these rows into recordings; mostly none.

    `stages` and `columns` are those of the whole table. With `by_day`, nights that follow one
    another are split too.
    """
    headers = [
        h for h in columns if rows.varies(columns[h]) and _may_name(rows.of(columns[h].codes), h)
    ]
    varying = {
        header: np.unique(rows.of(columns[header].codes), return_inverse=True)[1]
        for header in sorted(headers, key=_precedence)
        if is_person_header(header) or not people_only
    }
    if not varying:
        return []
    own_stages, (time_s, _) = rows.of(stages), rows.starts
    steps_s = np.diff(time_s)
    if steps_s[0] > 0 and (steps_s == steps_s[0]).all():
        step_s = float(steps_s[0]) if rows.is_timed else rows.table.settings.epoch_s or EPOCH_S
        stacked = (h for h in varying if _is_stacked(h, varying[h], own_stages, rows, step_s))
        return list(stacked)[:1]

    def is_mixed(own: Ints) -> bool:
        part = rows.part(own)
        try:
            part.grid("", own_stages[own])
        except (WristsleepError, CellError):
            return True
        return len(np.unique(part.starts[0])) < 0.6 * len(own)  # Two nights with like stages.

    texts = {h: ([""] * (codes.max() + 1), codes) for h, codes in varying.items()}
    if headers := separating_columns(texts, time_s, is_mixed):
        return headers
    days = (h for h in varying if (by_day or is_person_header(h)) and _by_day(varying[h], time_s))
    if headers := list(days)[:1]:
        return headers
    restarting = [
        h for h in varying if _restarts(varying[h], time_s) and len(rows) < 20 * len(texts[h][0])
    ]
    return restarting[:1]


def _precedence(header: str) -> tuple[bool, bool, bool]:
    """An id names a recording better than the age that changes with it."""
    return (
        not is_person_header(header, False),
        not is_person_header(header),
        not is_occasion(header),
    )


def _may_name(codes: Ints, header: str) -> bool:
    """Tell a column that may name nights from a measurement of every epoch."""
    return is_person_header(header) or len(np.unique(codes)) <= len(codes) / 3


def _is_stacked(header: str, codes: Ints, stages: Stages, rows: TimedRows, step_s: float) -> bool:
    """Tell whether a column cuts an unbroken list into whole hypnograms, one below the other."""
    starts, ends = runs(codes)
    if len(starts) > codes.max() + 1:
        return False
    too_long = len(codes) * step_s > _ONE_NIGHT_S
    if too_long and (ends - starts).min() * step_s >= _SHORTEST_SLEEP_S:
        return not rows.is_timed or is_person_header(header)
    varied = [bool(np.ptp(stages[start:end])) for start, end in zip(starts, ends, strict=True)]
    named = is_person_header(header) or is_occasion(header)
    return not rows.is_timed and named and varied.count(True) > len(varied) / 2


def _by_day(codes: Ints, time_s: np.ndarray) -> bool:
    """Tell whether each value has a stretch of time to itself, hours away from the others."""
    spans_s = np.array(
        sorted((time_s[own].min(), time_s[own].max()) for own in rows_by_code(codes))
    )
    apart = (spans_s[1:, 0] - spans_s[:-1, 1] >= _DAY_BETWEEN_S).all()
    return bool(apart and (spans_s[:, 1] > spans_s[:, 0]).all())


def _restarts(codes: Ints, time_s: np.ndarray) -> bool:
    """Tell whether the time steps back just where the column changes: short lists of bouts."""
    changes = codes[1:] != codes[:-1]
    return bool(changes.sum() == codes.max()) and np.array_equal(changes, np.diff(time_s) < 0)
