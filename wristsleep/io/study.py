"""Read a recording: its wrists, its PSG and its hypnogram."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.recording import Psg, Recording, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io import hypnograms
from wristsleep.io.archives import opened
from wristsleep.io.clocks import on_shared_clocks
from wristsleep.io.edf import is_psg, read_psg
from wristsleep.io.hypnograms.annotations import read_from_start
from wristsleep.io.layout import RecordingSource, find_recordings, is_export, stem
from wristsleep.io.sources import Source
from wristsleep.io.wrist_files import read_wrists
from wristsleep.io.wrist_tables import usual_signal

__all__ = ["RecordingSource", "find_recordings", "read_recording"]

_EDF = (".edf", ".bdf", ".rec")


@dataclass
class Contents:
    """A recording's files, sorted by what they hold."""

    psgs: list[Path] = field(default_factory=list)
    scorings: list[Path] = field(default_factory=list)
    """The files whose names say that they are hypnograms."""
    wrists: list[Wrist] = field(default_factory=list)
    others: dict[Source, str] = field(default_factory=dict)
    """The files without wrist data, and what kept each from being read, if anything."""


def read_recording(
    source: RecordingSource, settings: ReadingSettings, with_psg: bool = True
) -> Recording:
    """Return a recording whose clocks can be compared, or aligned by its ECG.

    Without `with_psg`, the hypnogram is read only if it needs no PSG and gives no trouble.
    """
    contents = read_contents(source, settings)
    check_wrists(source, contents)
    bare = Recording(
        source.name, source.subject, tuple(contents.wrists), covariates=source.covariates
    )
    if with_psg:
        psg = read_only_psg(source, contents, settings)
        return joined(
            source,
            replace(bare, psg=psg, hypnogram=read_scoring(source, contents, settings)[0]),
            settings,
        )
    try:
        hypnogram = None if contents.psgs else read_scoring(source, contents, settings)[0]
        return joined(source, replace(bare, hypnogram=hypnogram), settings)
    except UsageError:
        raise
    except WristsleepError as error:
        note = f"The hypnogram was not used. {error}"
        wrists = tuple(replace(wrist, notes=(*wrist.notes, note)) for wrist in bare.wrists)
        return joined(source, replace(bare, wrists=wrists), settings)


def read_contents(source: RecordingSource, settings: ReadingSettings) -> Contents:
    """Sort out the files, and read each device's."""
    contents = Contents()
    folders: dict[str, list[Path]] = defaultdict(list)
    export = source.path.is_dir() and is_export(source.path)
    for file in source.files:
        name = stem(file.name).lower()
        if re.search(r"hypnogram", name) and file.suffix.lower() != ".json":
            contents.scorings.append(file)
        elif file.suffix.lower() in _EDF and (name == "psg" or is_psg(file)):
            contents.psgs.append(file)
        else:
            folders["" if export else _folder(source.path, file)].append(file)
    found: dict[str, list[Wrist]] = {}
    for folder, files in folders.items():
        with opened(files) as sources:
            found[folder], others = read_wrists(sources, settings, alone=len(source.files) == 1)
        contents.others |= others
    contents.wrists = _named(found)
    return contents


def check_wrists(source: RecordingSource, contents: Contents) -> None:
    """Refuse a recording without wrist data."""
    if contents.wrists:
        return
    causes = [cause for cause in contents.others.values() if cause]
    names = ", ".join(other.name for other in list(contents.others)[:5])
    detail = causes[0] if causes else f"None was recognised in {names}." if names else ""
    raise WristsleepError(
        f"{source.path}: holds no wrist data. {detail} ".replace("  ", " ")
        + "A recording needs accel.csv, motion.csv, ppg.csv, beats.csv, heart_rate.csv or a "
        "device's export; other columns can be named under [reading.columns] in the configuration."
    )


def read_only_psg(
    source: RecordingSource, contents: Contents, settings: ReadingSettings
) -> Psg | None:
    """Return the recording's PSG, if it has one."""
    path = _only(source, "PSG", contents.psgs, "psg")
    return read_psg(path, settings) if path else None


def read_scoring(
    source: RecordingSource, contents: Contents, settings: ReadingSettings
) -> tuple[Hypnogram | None, str]:
    """Return the hypnogram on its own clock, and where it was found.

    A file named for it outranks the other files, and those outrank the PSG's annotations.
    """
    if path := _only(source, "hypnogram", contents.scorings, "hypnogram"):
        hypnogram, kind = hypnograms.read_hypnogram(Source(path), settings)
        return hypnogram, f"{kind} in {path.name}"
    found = {}
    for file in contents.others:
        if (
            not file.member
            and not usual_signal(file.name)
            and (form := hypnograms.format_of(file, settings))
        ):
            stages = hypnograms.read_stages(file, form, settings)
            found |= {} if stages is None else {file.path: (stages, f"{form.name} in {file.name}")}
    if path := _only(source, "hypnogram", list(found), "hypnogram"):
        del contents.others[Source(path)]
        return found[path]
    if path := _only(source, "PSG", contents.psgs, "psg"):
        return read_from_start(path, settings), f"{hypnograms.EDF.name} in {path.name}"
    return None, ""


def joined(source: RecordingSource, recording: Recording, settings: ReadingSettings) -> Recording:
    """Return the recording on shared clocks."""
    try:
        return on_shared_clocks(recording, settings.timezone)
    except WristsleepError as error:
        raise WristsleepError(f"{source.path}: {error}") from None


def _only(source: RecordingSource, what: str, paths: Sequence[Path], usual: str) -> Path | None:
    named = [path for path in paths if stem(path.name).lower() == usual] or paths
    if len(named) > 1:
        shown = " and ".join(str(path.relative_to(source.path)) for path in named[:2])
        raise WristsleepError(
            f"{source.path}: {shown} could each be its {what}. Keep one in each recording's "
            f"folder, or name the right one {usual}{named[0].suffix}."
        )
    return named[0] if named else None


def _folder(recording: Path, file: Path) -> str:
    """Return the name of the device's folder that a file is in; "" for the recording's own."""
    parts = file.relative_to(recording).parts
    return parts[0] if len(parts) > 1 else ""


def _named(found: dict[str, list[Wrist]]) -> list[Wrist]:
    named = [
        replace(wrist, device="-".join(filter(None, [folder, wrist.device])) or "main")
        for folder, wrists in sorted(found.items())
        for wrist in wrists
    ]
    return [replace(named[0], device="")] if len(named) == 1 else named
