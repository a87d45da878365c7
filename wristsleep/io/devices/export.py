"""What a device's reader is given, and what it must offer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables.sources import Source


@dataclass(frozen=True)
class Export:
    """The files of one device, among all the files that were given."""

    sources: tuple[Source, ...]
    others: tuple[Source, ...]
    settings: ReadingSettings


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
    read_sleep: Callable[[Source], list[Hypnogram]] | None = None
    """Returns the nights that the device itself scored."""
