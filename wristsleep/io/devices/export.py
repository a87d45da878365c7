"""What a device's reader is given, and what it must offer."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices.sleep_logs import SleepLog
from wristsleep.io.tables.columns import plain_name
from wristsleep.io.tables.sources import Source

if TYPE_CHECKING:
    from wristsleep.io.tables.reader import Table

_HEADER_LINES = 12


@dataclass(frozen=True)
class Export:
    """The files of one device, among all the files that were given."""

    sources: tuple[Source, ...]
    others: tuple[Source, ...]
    settings: ReadingSettings
    person: str = ""
    """Whose rows to read, of files that hold several people's. Empty where there is only one."""


@dataclass(frozen=True)
class Device:
    """A format that wristsleep reads."""

    name: str
    recognises: Callable[[Source, bytes], bool]
    """Given a file and its first bytes, in which any text is UTF-8 without a byte-order mark."""
    read: Callable[[Source, Export], Iterator[Wrist]]
    """Yields one file's signals in pieces, in order of time, so that none need be large."""
    companions: str = ""
    """A pattern for the paths of the export's other files, which hold nothing that is used."""
    folders: str = ""
    """A pattern for the names of the folders that the maker puts in one person's export."""
    one_file: bool = False
    """Whether a file holds a whole wear period, so that two files are two recordings."""
    read_sleep: Callable[[Source, Export], list[SleepLog]] | None = None
    """Returns the nights that the device itself scored."""
    people: Callable[[Source, ReadingSettings], list[str]] | None = None
    """Returns the ids of the people whom a file names."""
    choose: Callable[[list[Source]], list[Source]] = list
    """Returns the files to read for their signals, in order."""
    complete: Callable[[Wrist, Export], Wrist] | None = None
    """Adds whatever follows from all the files together."""


def has_header(head: bytes, *names: str) -> bool:
    """Tell whether one of a file's first lines has columns of all these names, however spelt."""
    wanted = set(map(plain_name, names))
    return any(wanted <= line for line in _names_by_line(head))


@lru_cache(maxsize=1)
def _names_by_line(head: bytes) -> list[set[str]]:
    lines = head.decode(errors="replace").splitlines()[:_HEADER_LINES]
    return [set(map(plain_name, re.split(r"[,;\t|]", line[:1000]))) for line in lines]


def vendor_table(source: Source, settings: ReadingSettings, names: Collection[str]) -> "Table":
    """Open a table whose names and units are the maker's, whatever is configured for others."""
    from wristsleep.io.tables.reader import open_table

    return open_table(source, replace(settings, columns={}, units={}), names)
