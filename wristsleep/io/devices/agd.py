"""ActiGraph .agd files: the SQLite database in which ActiLife keeps counts per epoch."""

from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from wristsleep.core.clock import Clock
from wristsleep.core.recording import Motion, Wrist
from wristsleep.io.devices.export import Export
from wristsleep.io.devices.gt3x import ticks_to_seconds
from wristsleep.io.tables.blocks import blocks
from wristsleep.io.tables.sources import Source

if TYPE_CHECKING:
    import sqlite3

_ROWS_AT_ONCE = 1 << 16


def recognises(source: Source, head: bytes) -> bool:
    """Look for a database whose schema is ActiLife's."""
    return head.startswith(b"SQLite format 3\0") and (
        b"dataTimestamp" in source.head or source.name.lower().endswith(".agd")
    )


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the vector magnitude of the counts. Of the settings, only the epoch length is read."""
    import sqlite3

    try:
        with closing(_connect(source)) as database:
            yield from _counts(database)
    except sqlite3.Error as error:
        raise ValueError("not a sound database") from error


def _connect(source: Source) -> "sqlite3.Connection":
    import sqlite3

    if not (source.member or source.is_gzipped):
        # As an immutable file it is never locked, and no journal is written beside it.
        return sqlite3.connect(f"{source.path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)
    database = sqlite3.connect(":memory:")
    database.deserialize(b"".join(blocks(source, 1 << 22)))
    return database


def _counts(database: "sqlite3.Connection") -> Iterator[Wrist]:
    tables = database.execute("SELECT lower(name) FROM sqlite_master WHERE type = 'table'")
    if not {"settings", "data"} <= {name for (name,) in tables}:
        raise ValueError("a table is missing")
    query = "SELECT settingValue FROM settings WHERE settingName = 'epochlength'"
    bin_s = float(database.execute(query).fetchone()[0])
    if not 1 <= bin_s <= 3600:
        raise ValueError("the epoch length is impossible")
    columns = {row[1] for row in database.execute("PRAGMA table_info(data)")}
    axes = ["axis1", "axis2", "axis3"] if {"axis2", "axis3"} <= columns else ["axis1"]
    cursor = database.execute(f"SELECT dataTimestamp, {', '.join(axes)} FROM data")
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        time_s = np.array([ticks_to_seconds(row[0]) for row in rows])
        values = np.array([row[1:] for row in rows], float)
        # A device that recorded one axis leaves the other two empty.
        counts = np.hypot(values[:, 0], np.sqrt(np.nansum(values[:, 1:] ** 2, axis=1)))
        yield Wrist(clock=Clock("local"), motion=Motion(time_s, bin_s, counts))
