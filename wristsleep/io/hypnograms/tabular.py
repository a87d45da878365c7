"""Tables of stages or of events: `time,stage`, BIDS, Noxturnal, RemLogic and Embla."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.hypnograms import bids
from wristsleep.io.hypnograms.events import from_events
from wristsleep.io.hypnograms.grid import from_labels
from wristsleep.io.hypnograms.headerless import open_headerless
from wristsleep.io.hypnograms.separation import separators
from wristsleep.io.hypnograms.timing import TimedRows, check_counting
from wristsleep.io.tables.cells import to_text
from wristsleep.io.tables.identifiers import coded
from wristsleep.io.tables.reader import Table, open_table
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import Errors

ROLES = ("time", "date", "epoch", "stage", "event", "duration", "end")


def open_scoring(
    source: Source,
    settings: ReadingSettings,
    roles: Collection[str] = ROLES,
    errors: Errors = "strict",
) -> Table:
    """Open a table of stages, with or without a header. A lenient look is a look at any file."""
    table = open_table(source, settings, roles, errors)
    if table.layout and not (table.find("time") or table.find("epoch")):
        return open_headerless(source, settings, certain=errors == "strict") or _with_index(table)
    return table


def _with_index(table: Table) -> Table:
    """pandas and R write an index without a name. It may be the times, and must not be ignored."""
    if table.headers[0] or not table.find("stage"):
        return table
    cells = next(table.blocks([0], ()), [pa.array([], pa.string())])[0]
    clocked = pc.any(pc.match_substring(cells[:5], ":")).as_py()
    return replace(table, headers=("time" if clocked else "index", *table.headers[1:]))


def recognises(table: Table) -> bool:
    """Look for a column of stages, or for timed events."""
    return bool(
        table.find("stage") or (table.find("event") and table.find("time") and _timed(table))
    )


def read(source: Source, settings: ReadingSettings) -> Hypnogram | None:
    """Return the stages of a table that holds one night."""
    table = open_scoring(source, settings)
    event = table.find("event")
    stage = table.find("stage") if event else table.require("stage")
    with table.naming_cells():
        once = (header for header in table.headers if table.headers.count(header) == 1)
        cells = table.read([*filter(None, map(table.find, ROLES)), *once])
        check_counting(table, cells)
        # RemLogic repeats the stage in force beside every arousal and apnoea.
        mixed = event and (not stage or _is_embla(cells[event]))
        header = event if event and mixed else table.require("stage")
        rows = TimedRows(table, cells, np.arange(len(cells[header])))
        legend = bids.legend(source, header)
        if mixed:
            _check_one_night(rows, np.zeros(len(rows), np.int8), people_only=True)
            (time_s, clock), lengths_s = rows.starts, rows.durations(only_stages=False)
            lengths_s = np.zeros(len(rows)) if lengths_s is None else lengths_s
            return from_events(source, time_s, lengths_s, cells[header], clock, settings, legend)
        stages = from_labels(cells[header], settings, legend)
        # BIDS leaves the stage of other events empty.
        staged = np.flatnonzero(stages != Stage.UNSCORED)
        if event and len(staged) and (table.find("duration") or table.find("end")):
            rows = rows.part(staged)
        _check_one_night(rows, stages, people_only=False)
        return rows.grid(source, rows.of(stages)).hypnogram(rows.of(stages))


def _check_one_night(rows: TimedRows, stages: np.ndarray, people_only: bool) -> None:
    table = rows.table
    timing = {table.find(role) for role in ROLES if role != "date"}
    columns = {h: coded(cells, table.decimal) for h, cells in rows.cells.items() if h not in timing}
    if headers := separators(rows, stages, columns, people_only, by_day=False):
        raise WristsleepError(
            f"{table.name}: its column '{headers[0]}' separates several people or nights, where "
            "the stages of one recording are needed. Save each as a file of its own."
        )


def names_events(table: Table) -> bool:
    """Tell whether a column is surely of events. A `value` or a `label` may be anything."""
    event = table.find("event")
    return event is not None and event not in (table.find("value"), table.find("label"))


def _timed(table: Table) -> bool:
    return names_events(table) or bool(table.find("duration") or table.find("end"))


def _is_embla(events: pa.Array) -> bool:
    return bool(pc.any(pc.starts_with(to_text(events), "SLEEP-", ignore_case=True)).as_py())
