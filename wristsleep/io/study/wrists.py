"""Make wrists of the files in one folder: vendors' exports, and plain tables."""

from collections.abc import Sequence
from itertools import combinations

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.recording import HEART_SIGNALS, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices import read_devices
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.assembly import ReducerFactory
from wristsleep.io.wrist.joining import join_wrists
from wristsleep.io.wrist.plain import WristTable, open_wrist_table, usual_signal, wrist_from_tables
from wristsleep.io.wrist.streams import NotInOrderError


def wrists_in(
    sources: Sequence[Source],
    settings: ReadingSettings,
    alone: bool,
    reducer: ReducerFactory | None = None,
) -> tuple[list[Wrist], dict[Source, str]]:
    """Return the wrists, and the other files with what kept each from being read, if anything.

    A file that was given `alone` may be a bare list of beat times, whatever its name.
    """
    try:
        wrists, rest = read_devices(sources, settings, reducer)
    except NotInOrderError:
        wrists, rest = read_devices(sources, settings)
    tables, others = _tables(rest, settings, alone and len(sources) == 1)
    for one, other in combinations(tables, 2):
        if one.member and one.name == other.name:
            raise WristsleepError(
                f"{one} and {other.member} may be of different recordings. Unpack the zip."
            )
    if tables:
        folder = str(next(iter(tables)).path.parent)
        wrists.append(wrist_from_tables(folder, list(tables.values()), settings, reducer))
    return join_wrists(wrists, settings), others


def _tables(
    sources: Sequence[Source], settings: ReadingSettings, alone: bool
) -> tuple[dict[Source, WristTable], dict[Source, str]]:
    """Choose the tables to read. A usual name, such as ppg.csv, outranks any other of its kind."""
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
        if table and {signal in HEART_SIGNALS for signal in table.columns} - covered:
            tables[source] = table
        else:
            others[source] = ""
    return tables, others
