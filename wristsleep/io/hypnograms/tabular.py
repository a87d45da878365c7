"""Tables of stages or of events: `time,stage`, BIDS, Noxturnal, RemLogic and Embla."""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.cells import CellError, first, is_text, to_numbers, to_text
from wristsleep.io.columns import UNITS
from wristsleep.io.hypnograms import labels
from wristsleep.io.hypnograms.events import from_events
from wristsleep.io.hypnograms.grid import from_labels, lay_out
from wristsleep.io.sources import Source
from wristsleep.io.tables import Cells, Table, open_table
from wristsleep.io.text import whole_text
from wristsleep.io.times import CLOCK_UNIT, TIME_OF_DAY, TimeColumn, with_date_order

ROLES = ("time", "date", "epoch", "stage", "event", "duration", "end")


def recognises(table: Table) -> bool:
    """Look for a column of stages, or for timed events."""
    return bool(
        table.find("stage") or (table.find("event") and table.find("time") and _timed(table))
    )


def read(source: Source, settings: ReadingSettings) -> Hypnogram | None:
    """Return the stages of a table that holds one night."""
    table = open_table(source, settings, ROLES)
    event = table.find("event")
    stage = table.find("stage") if event else table.require("stage")
    with table.naming_cells():
        cells = table.read(filter(None, map(table.find, ROLES)))
        # RemLogic repeats the stage in force beside every arousal and apnoea.
        mixed = event and (not stage or _is_embla(cells[event]))
        header = event if event and mixed else table.require("stage")
        legend = _sidecar_legend(source, header)
        time_s, clock = row_times(table, cells)
        duration_s = row_durations(table, cells, time_s, clock)
        if mixed:
            lengths_s = np.zeros(len(time_s)) if duration_s is None else duration_s
            return from_events(source, time_s, lengths_s, cells[header], clock, settings, legend)
        stages = from_labels(cells[header], settings, legend)
        # BIDS leaves the stage of other events empty.
        staged = stages != Stage.UNSCORED
        if event and duration_s is not None and staged.any():
            time_s, stages, duration_s = time_s[staged], stages[staged], duration_s[staged]
        return lay_out(source, time_s, stages, clock, duration_s).hypnogram(stages)


def row_times(table: Table, cells: Cells) -> tuple[Floats, Clock]:
    """Return each row's start: from its time, its epoch number, or else its place in the list."""
    settings = table.settings
    if header := table.find("time"):
        times = TimeColumn(settings, table.name, table.unit(header), table.decimal)
        times.add(_with_colons(table.stamps(cells, header), table.unit(header)))
        return times.finish()
    numbers: Floats = np.arange(float(len(next(iter(cells.values())))))
    if header := table.find("epoch"):
        numbers = to_numbers(cells[header], table.decimal)
        wrong = ~np.isfinite(numbers) | (numbers != np.round(numbers))
        if wrong.any():
            raise CellError(first(to_text(cells[header]), wrong), "is not an epoch's number")
        limits.check_duration(table.name, float(np.abs(numbers).max()))
        numbers = numbers - (numbers.min() > 0)
    return numbers * (settings.epoch_s or EPOCH_S), Clock()


def row_durations(table: Table, cells: Cells, time_s: Floats, clock: Clock) -> Floats | None:
    """Return how long each row lasts, where the table says."""
    if header := table.find("duration"):
        unit = table.unit(header)
        return np.nan_to_num(to_numbers(cells[header], table.decimal)) / UNITS["time"].get(unit, 1)
    if not ((header := table.find("end")) and (start := table.find("time"))):
        return None
    stamps = table.stamps(cells, header)
    settings = with_date_order(table.settings, stamps, table.stamps(cells, start))
    ends = TimeColumn(settings, table.name, table.unit(header), table.decimal)
    ends.add(stamps)
    lengths_s = ends.finish()[0] - time_s
    return lengths_s % limits.DAY_S if clock == TIME_OF_DAY or table.find("date") else lengths_s


def _timed(table: Table) -> bool:
    """A `value` or a `label` beside times may be anything, unless it also has a length."""
    vague = table.find("event") in (table.find("value"), table.find("label"))
    return not vague or bool(table.find("duration") or table.find("end"))


def _is_embla(events: pa.Array) -> bool:
    return bool(pc.any(pc.starts_with(to_text(events), "SLEEP-", ignore_case=True)).as_py())


def _with_colons(stamps: pa.Array, unit: str) -> pa.Array:
    """Some locales make RemLogic write 22.30.00."""
    if unit == CLOCK_UNIT and is_text(stamps):
        return pc.replace_substring_regex(stamps, r"^(\d+)\.(\d\d)\.(\d\d)", r"\1:\2:\3")
    return stamps


def _sidecar_legend(source: Source, header: str) -> dict[int, Stage]:
    """Return the `Levels` that a BIDS sidecar gives for a column."""
    sidecar = source.path.with_name(re.sub(r"\.tsv(\.gz)?$", ".json", source.path.name))
    if sidecar == source.path or not sidecar.is_file():
        return {}
    try:
        levels: dict[str, Any] = json.loads(whole_text(Source(sidecar)))[header]["Levels"]
        stages = {int(number): labels.named_stage(text) for number, text in levels.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}  # The scheme will be asked for.
    known = {number: stage for number, stage in stages.items() if stage is not None}
    return known if len(known) == len(stages) else {}
