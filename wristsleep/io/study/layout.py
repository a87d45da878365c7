"""Where a recording is, and what the names of a study's files and folders mean."""

import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from wristsleep.core.hypnogram import Covariates
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.results.outputs import MARKER
from wristsleep.io.tables.archives import is_litter
from wristsleep.io.tables.columns import plain_name
from wristsleep.io.tables.separation import is_occasion, is_person_name
from wristsleep.io.tables.sources import Source

if TYPE_CHECKING:
    from wristsleep.io.tables.shared import RowChoice

logger = logging.getLogger(__name__)

_EXTENSIONS = re.compile(r"(?i)(\.[a-z][a-z0-9]{0,6})?(\.gz)?$")
_SIDES = re.compile(r"(left|right|l|r|(non)?dominant)(wrist|hand|arm)?|wrist(left|right|\d)?")
_DEVICE_WORDS = re.compile(
    "left|right|wrist|watch|device|band|^ring|strap|chest|fitbit|apple|garmin|polar|empatica|embrace"
    "|^e4|axivity|^ax[36]|acti(graph|watch)|geneactiv|samsung|galaxy|oura|whoop"
)
_EXPORTS = ("takeout", "applehealthexport", "participantdata")
_DATE = re.compile(r"(?:19|20)\d\d([-_.]?)[01]\d\1[0-3]\d")
_STAMP = re.compile(rf"(?<!\d)(?:{_DATE.pattern}|1\d{{9}})")


@dataclass(frozen=True)
class Selection:
    """One recording's share of files that hold several. By default it has all of them."""

    members: frozenset[str] | None = None
    """The `route_of` each of its files and zip members."""
    person: str = ""
    """Its id in a vendor's export."""
    rows: Mapping[str, Mapping[str, "RowChoice"]] = field(default_factory=lambda: {"": {}})
    """For each wrist, its rows in the tables, by their `route_of`."""

    def includes(self, source: Source) -> bool:
        """Tell whether a file or a zip's member belongs to the recording."""
        return self.members is None or route_of(source) in self.members


@dataclass(frozen=True)
class RecordingSource:
    """Where one recording is, and whose."""

    name: str
    subject: str
    path: Path
    files: tuple[Path, ...]
    """Every file that reading it may open."""
    covariates: Covariates = field(default_factory=dict)
    selection: Selection = field(default_factory=Selection)
    one_device: bool = False
    """Its subfolders are a vendor's, or days of wear, rather than devices."""
    notes: tuple[str, ...] = ()
    problem: str = ""
    """What finding it showed to be wrong, so that it fails alone when it is read."""

    @property
    def timezone(self) -> str:
        """The zone that the study's tables give it; else ""."""
        return str(self.covariates.get("timezone") or "")

    @property
    def cache_key(self) -> dict[str, str]:
        """What, beside its files and the settings, decides what is read."""
        chosen = repr(
            (self.selection.person, [[*own.values()] for own in self.selection.rows.values()])
        )
        return {"timezone": self.timezone, "selection": f"{chosen} {self.notes} {self.problem}"}

    def reading(self, settings: ReadingSettings) -> ReadingSettings:
        """Return the settings with the recording's own zone, which outranks the study's."""
        return replace(settings, timezone=self.timezone) if self.timezone else settings


def subject_and_visit(route: Sequence[str]) -> tuple[str, str]:
    """Return who and which visit the folders from a study down to a recording stand for."""
    people = [part for part in route if is_person_name(part)]
    unoccasional = [part for part in route if not is_occasion(part)]
    owners = people or [part for part in unoccasional if part in route[:-1]] or unoccasional
    at = route.index(owners[-1]) if owners else 0
    visits = [*route[at + 1 :], *filter(is_occasion, route[:at])]
    return route[at], visits[0] if visits else ""


def stem(name: str) -> str:
    """Return a file's name without an extension such as `.csv.gz`."""
    return _EXTENSIONS.sub("", name, count=1) or name


def name_of(place: Path) -> str:
    """Return the name of the recording in a folder or a file."""
    name = place.resolve().name if place.name in ("", "..") else place.name
    return readable(name if place.is_dir() else stem(name))


def readable(name: str) -> str:
    """Return a file's name as valid text, with accents composed as a table would write them."""
    text = os.fsencode(name).decode(errors="backslashreplace").replace("\\x", "%")
    return unicodedata.normalize("NFC", text)


def route_of(source: Source) -> str:
    """Return a file's path, continued through any zips that hold it."""
    inner = source.archive.filename if source.archive else None
    parts = (str(source.path), inner if inner != str(source.path) else "", source.member)
    return "/".join(filter(None, parts))


def data_files(path: Path, exclude: Path | None = None, depth: int = 0) -> Iterator[Path]:
    """Yield the files at any depth, without litter, documents and wristsleep's own outputs."""
    if not path.is_dir():
        yield path
    elif depth < 8:  # Links can make a loop.
        for entry in entries(path, exclude):
            yield from data_files(entry, exclude, depth + 1)


def is_side(name: str) -> bool:
    """Tell whether a name, such as `left`, is that of a wrist."""
    return bool(_SIDES.fullmatch(plain_name(name)))


def is_device_name(name: str) -> bool:
    """Tell whether a name speaks of a wrist, of a kind of device or of its maker."""
    return is_side(name) or bool(_DEVICE_WORDS.search(plain_name(name)))


def is_stamp(name: str) -> bool:
    """Tell whether a name holds a date or a Unix time, as those of one person's days do."""
    return bool(_STAMP.search(name))


def before_stamp(name: str) -> str:
    """Return the part of a name that comes before its date or Unix time."""
    return _STAMP.split(name)[0]


def side_of(member: str) -> str:
    """Return the folder, such as `left`, that names the wrist of a zip's member; else ""."""
    return next(filter(is_side, member.split("/")[:-1]), "")


def is_export_name(name: str) -> bool:
    """Tell whether a folder has the name that a vendor gives to a whole export."""
    return plain_name(name) in _EXPORTS


def is_export(folder: Path) -> bool:
    """Tell whether a folder's subfolders are a vendor's, rather than recordings or devices."""
    from wristsleep.io.devices import is_vendor_folder  # A single table needs no device's reader.

    inner = _folders(folder)
    if is_export_name(folder.name) or any(is_vendor_folder(each.name) for each in inner):
        return True
    if inner and all(_DATE.fullmatch(each.name) for each in inner):  # Days, then participants.
        below = (each for participant in _folders(inner[0]) for each in _folders(participant))
        return any(is_vendor_folder(each.name) for each in below)
    return len(inner) == 1 and is_export_name(inner[0].name)


def match_names(written: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Return the name that each written one means, though a spreadsheet made 007 into 7."""

    def loose(name: str) -> str:
        name = re.sub(r"[/\\_]", "-", "".join(name.casefold().split()))
        return name.removeprefix("sub-").lstrip("0")

    exact = set(written).intersection(names)
    free = [name for name in names if name not in exact]
    counts = Counter(map(loose, free))
    alike = {loose(name): name for name in free if counts[loose(name)] == 1}
    near = {name: alike[loose(name)] for name in written if loose(name) in alike}
    return near | {name: name for name in exact}


def entries(folder: Path, exclude: Path | None = None) -> list[Path]:
    """Return a folder's files and subfolders, without litter and wristsleep's own outputs."""

    def wanted(entry: Path) -> bool:
        if not entry.is_dir():
            # A broken link is a file that is missing; a pipe or a socket is no file.
            return not is_litter(entry.name) and (entry.is_file() or not entry.exists())
        return (
            not (is_litter(f"{entry.name}/") or _holds_outputs(entry))
            and entry.resolve() != exclude
        )

    try:
        return sorted(filter(wanted, folder.iterdir()))
    except PermissionError:
        logger.warning("%s: permission to list it was denied.", folder)
        return []


def _folders(folder: Path) -> list[Path]:
    return [entry for entry in entries(folder) if entry.is_dir()]


def _holds_outputs(folder: Path) -> bool:
    with suppress(PermissionError):
        return (folder / MARKER).exists()
    return False
