"""Make wrists of the files in one folder: vendors' exports, and plain tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.recording import HEART_SIGNALS, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices import read_devices
from wristsleep.io.study.layout import route_of
from wristsleep.io.tables.shared import RowChoice
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.assembly import ReducerFactory
from wristsleep.io.wrist.headers import WristTable, open_wrist_table
from wristsleep.io.wrist.joining import join_wrists
from wristsleep.io.wrist.names import usual_signal
from wristsleep.io.wrist.plain import wrist_from_tables
from wristsleep.io.wrist.streams import NotInOrderError


def wrists_in(
    sources: Sequence[Source],
    settings: ReadingSettings,
    alone: bool,
    reducer: ReducerFactory | None = None,
    person: str = "",
    rows: Mapping[str, RowChoice] | None = None,
) -> tuple[list[Wrist], dict[Source, str]]:
    """Return the wrists, and the other files with what kept each from being read, if anything.

    A file that was given `alone` may be a bare list of beat times, whatever its name. `person` and
    `rows` choose one recording in files that hold several, as in `Selection`.
    """
    try:
        wrists, rest = read_devices(sources, settings, reducer, person)
    except NotInOrderError:
        wrists, rest = read_devices(sources, settings, None, person)
    tables, others = choose_tables(rest, settings, alone and len(sources) == 1)
    if not tables:
        return join_wrists(wrists, settings), others
    chosen = [replace(t, choice=(rows or {}).get(route_of(s), ())) for s, t in tables.items()]
    try:
        folder = str(next(iter(tables)).path.parent)
        plain = wrist_from_tables(folder, chosen, settings, reducer)
        if wrists and not plain.has_signal:
            return join_wrists(wrists, settings), others | dict.fromkeys(tables, plain.notes[-1])
        return join_wrists([*wrists, plain], settings), others
    except WristsleepError as error:
        # Another table in an export that can be staged by itself never stops the run.
        meant = any(table.named for table in chosen) or isinstance(error, UsageError)
        if meant or not any(wrist.has_heart for wrist in wrists):
            raise
        return join_wrists(wrists, settings), others | dict.fromkeys(tables, str(error))


def choose_tables(
    sources: Sequence[Source], settings: ReadingSettings, alone: bool
) -> tuple[dict[Source, WristTable], dict[Source, str]]:
    """Open the tables to read. A usual name, such as ppg.csv, outranks any other of its kind."""
    usual = {source: signal for source in sources if (signal := usual_signal(source.name))}
    tables = {source: table for source in usual if (table := open_wrist_table(source, settings))}
    covered = {signal in HEART_SIGNALS for signal in usual.values()}
    others = {}
    for source in (source for source in sources if source not in usual):
        try:
            table = open_wrist_table(source, settings, alone)
        except UsageError:
            raise
        except WristsleepError as error:
            others[source] = str(error)
            continue
        signals = [s for s in table.columns if not table.is_incidental(s)] if table else []
        if table and {signal in HEART_SIGNALS for signal in signals} - covered:
            tables[source] = table
        else:
            others[source] = ""
    return tables, others
