"""Which files and folders of a study make up each recording."""

import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Covariates
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices import DEVICES, device_of, is_vendor_folder
from wristsleep.io.results.outputs import MARKER
from wristsleep.io.tables.archives import is_litter
from wristsleep.io.tables.columns import plain_name
from wristsleep.io.tables.reader import covariate, read_table
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.plain import USUAL_FILES, open_wrist_table

logger = logging.getLogger(__name__)

_EXTENSIONS = re.compile(r"(?i)(\.[a-z][a-z0-9]{0,6})?(\.gz)?$")
_SIDES = re.compile(r"(left|right|l|r|(non)?dominant)(wrist|hand|arm)?|wrist(left|right|\d)?")
_EXPORTS = ("takeout", "applehealthexport", "participantdata")


@dataclass(frozen=True)
class RecordingSource:
    """Where one recording is. Finding it reads no signal."""

    name: str
    subject: str
    path: Path
    files: tuple[Path, ...]
    """Every file that reading it may open."""
    covariates: Covariates = field(default_factory=dict)


def find_recordings(
    path: Path | str, settings: ReadingSettings, exclude: Path | None = None
) -> list[RecordingSource]:
    """Return the recordings of a study folder; a file or a recording's folder is one recording."""
    path = Path(path).absolute()
    if not path.exists():
        raise WristsleepError(f"{path}: there is no such file or folder.")
    exclude = exclude and exclude.resolve()
    index = index_of(path)
    places = _places(path, settings, exclude, bool(index)) if path.is_dir() else [path]
    names = [name_of(place) for place in places]
    if not places:
        raise WristsleepError(
            f"{path}: holds no recordings. A study has a folder for each, with files such as "
            "accel.csv and ppg.csv, or a device's export."
        )
    repeated = {name for name, count in Counter(names).items() if count > 1}
    names = [
        readable(p.name) if name in repeated else name
        for p, name in zip(places, names, strict=True)
    ]
    sources = [
        RecordingSource(name, name, place, tuple(data_files(place, exclude)))
        for name, place in zip(names, places, strict=True)
    ]
    listed = read_index(index, names, settings) if index and places != [path] else {}
    return [
        replace(source, subject=row[0], covariates=row[1])
        if (row := listed.get(source.name))
        else source
        for source in sources
    ]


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


def data_files(path: Path, exclude: Path | None = None, depth: int = 0) -> Iterator[Path]:
    """Yield the files at any depth, without litter, documents and wristsleep's own outputs."""
    if not path.is_dir():
        yield path
    elif depth < 8:  # Links can make a loop.
        for entry in _entries(path, exclude):
            yield from data_files(entry, exclude, depth + 1)


def side_of(member: str) -> str:
    """Return the folder, such as `left`, that names the wrist of a zip's member; else ""."""
    return next((part for part in member.split("/")[:-1] if _SIDES.fullmatch(plain_name(part))), "")


def is_export(folder: Path) -> bool:
    """Tell whether a folder's subfolders are a vendor's, rather than recordings or devices."""
    inner = [entry for entry in _entries(folder, None) if entry.is_dir()]
    if plain_name(folder.name) in _EXPORTS or any(is_vendor_folder(each.name) for each in inner):
        return True
    return len(inner) == 1 and plain_name(inner[0].name) in _EXPORTS


def index_of(folder: Path) -> Path | None:
    """Return the folder's `recordings.csv`."""
    entries = _entries(folder, None) if folder.is_dir() else []
    return next((e for e in entries if stem(e.name).lower() == "recordings" and e.is_file()), None)


def read_index(
    path: Path, names: Sequence[str], settings: ReadingSettings
) -> dict[str, tuple[str, Covariates]]:
    """Return the subject and covariates of each of these recordings that `recordings.csv` lists."""
    table = read_table(path, settings)
    if "recording" not in table:
        raise WristsleepError(
            f"{path}: has no column 'recording'. Add one with the folders' names."
        )
    listed: dict[str, tuple[str, Covariates]] = {}
    rows = [
        {str(k): covariate(cell) for k, cell in row.items()} for row in table.to_dict("records")
    ]
    written = [str(row.pop("recording") or "") for row in rows]
    matches = match_names(written, names)
    for given, row in zip(written, rows, strict=True):
        name = matches.get(given, given)
        entry = str(row.pop("subject", None) or name), row
        if listed.setdefault(name, entry) != entry:
            raise WristsleepError(
                f"{path}: lists '{given}' twice, in different ways. Keep one row."
            )
    _warn(f"{path} lists recordings that are not there", listed.keys() - set(names))
    _warn(f"{path} does not list these, so each is its own subject", set(names) - listed.keys())
    return listed


def match_names(written: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Return the recording that each written name means, though a spreadsheet made 007 into 7."""

    def loose(name: str) -> str:
        return name.casefold().lstrip("0")

    exact = set(written).intersection(names)
    free = [name for name in names if name not in exact]
    counts = Counter(map(loose, free))
    alike = {loose(name): name for name in free if counts[loose(name)] == 1}
    near = {name: alike[loose(name)] for name in written if loose(name) in alike}
    return near | {name: name for name in exact}


def _warn(problem: str, names: set[str]) -> None:
    if names:
        shown = ", ".join(map(repr, sorted(names)[:5]))
        logger.warning("%s: %s%s.", problem, shown, " and more" if len(names) > 5 else "")


def _entries(folder: Path, exclude: Path | None) -> list[Path]:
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


def _holds_outputs(folder: Path) -> bool:
    with suppress(PermissionError):
        return (folder / MARKER).exists()
    return False


def _places(
    folder: Path, settings: ReadingSettings, exclude: Path | None, indexed: bool
) -> list[Path]:
    entries = _entries(folder, exclude)
    folders = [entry for entry in entries if entry.is_dir() and _may_be_recording(entry, exclude)]
    files = [entry for entry in entries if not entry.is_dir()]
    if not indexed:
        usual = {*USUAL_FILES, "psg", "hypnogram"}
        named = any(plain_name(stem(file.name)).rstrip("0123456789") in usual for file in files)
        sided = folders and all(_SIDES.fullmatch(plain_name(inner.name)) for inner in folders)
        if named or sided or is_export(folder):
            return [folder]
    kinds = {file: kind for file in files if (kind := _kind(file, settings))}
    if not indexed and kinds and not any(any(data_files(inner, exclude)) for inner in folders):
        # Files of one kind side by side may be different people's, so they are never joined.
        whole = Counter(kind for kind in kinds.values() if kind != "part")
        if max(whole.values(), default=0) < 2:
            return [folder]
    if "part" in kinds.values():
        return [folder] if not indexed else folders
    if not (kinds or folders) and len(files) > indexed:
        return [folder]  # Reading it will say what is wrong with its files.
    return sorted([*folders, *kinds])


def _may_be_recording(folder: Path, exclude: Path | None) -> bool:
    """An empty folder is a recording that failed to copy; one of documents or results is not."""
    with suppress(PermissionError):
        visible = any(not entry.name.startswith(".") for entry in folder.iterdir())
        return not visible or any(data_files(folder, exclude))
    return True


def _kind(file: Path, settings: ReadingSettings) -> str:
    """Return what a file holds: "part" for one of an export's many files, "" for no wrist data."""
    suffix = file.suffix.lower()
    try:
        device = device_of(file)
    except WristsleepError:
        return "damaged"
    if suffix == ".zip":
        return "zip"
    if device:
        whole = any(each.one_file for each in DEVICES if each.name == device)
        return device if whole or suffix in (".edf", ".bdf") else "part"
    with suppress(WristsleepError):
        if table := open_wrist_table(Source(file), settings):
            return " ".join(table.columns)
    return ""
