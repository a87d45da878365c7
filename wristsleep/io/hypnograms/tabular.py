"""Tables of stages or of events: `time,stage`, BIDS, Noxturnal, RemLogic and Embla."""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import TIME_OF_DAY, Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.hypnograms import labels
from wristsleep.io.hypnograms.events import from_events
from wristsleep.io.hypnograms.grid import from_labels, lay_out
from wristsleep.io.tables.cells import CellError, distinct, first, is_text, to_numbers, to_text
from wristsleep.io.tables.columns import UNITS
from wristsleep.io.tables.reader import Cells, Table, open_table
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import whole_text
from wristsleep.io.timestamps.stamps import from_any
from wristsleep.io.timestamps.times import CLOCK_UNIT, TimeColumn, with_date_order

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
        check_timing(table)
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


def check_timing(table: Table) -> None:
    """Refuse to count rows as epochs where some column shows that they may not be."""
    if table.find("time"):
        return
    epoch_s = table.settings.epoch_s or EPOCH_S
    for header, cells in table.read().items():
        if header == table.find("duration"):
            timing = (_seconds(table, cells, header) != epoch_s).any()
        else:
            timing = not table.find("epoch") and _holds_times(cells, table.decimal)
        if timing:
            raise WristsleepError(
                f"{table.name}: its column '{header}' seems to time the rows, but it has no column "
                "'time' for their starts. Add or rename one, or name it under [reading.columns] "
                "in the configuration."
            )


def _holds_times(cells: pa.Array, decimal: str) -> bool:
    """Look for clock times, or for numbers that rise as a row's number does not."""
    try:
        steps = np.diff(to_numbers(cells, decimal))
    except CellError:
        texts = distinct(cells)[0]
        return len(texts) > 1 and all(re.search(r"\d[:.]\d\d[:.]|\d:\d\d", text) for text in texts)
    return bool(len(steps) > 1 and (steps > 0).all() and (steps != 1).any())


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
        return _seconds(table, cells[header], header)
    if not ((header := table.find("end")) and (start := table.find("time"))):
        return None
    stamps = table.stamps(cells, header)
    settings = with_date_order(table.settings, stamps, table.stamps(cells, start))
    ends = TimeColumn(settings, table.name, table.unit(header), table.decimal)
    ends.add(stamps)
    lengths_s = ends.finish()[0] - time_s
    return lengths_s % limits.DAY_S if clock == TIME_OF_DAY or table.find("date") else lengths_s


def _seconds(table: Table, lengths: pa.Array, header: str) -> Floats:
    """Read lengths that are numbers, or are written 0:00:30."""
    if pc.all(pc.match_substring_regex(to_text(lengths), r"^\d+:\d\d:\d\d")).as_py():
        return from_any(to_text(lengths).fill_null("0:00"))[0]
    numbers = np.nan_to_num(to_numbers(lengths, table.decimal))
    return numbers / UNITS["time"].get(table.unit(header), 1)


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
        stages = {
            int(number): labels.named_stage(
                level if isinstance(level, str) else level["Description"]
            )
            for number, level in levels.items()
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        return {}  # The scheme will be asked for.
    known = {number: stage for number, stage in stages.items() if stage is not None}
    return known if len(known) == len(stages) else {}
