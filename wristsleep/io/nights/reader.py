"""Epoch tables, and hypnogram files read as if they were."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from wristsleep.core.device_choice import of_chosen_device
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Night
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io import hypnograms
from wristsleep.io.hypnograms import bids
from wristsleep.io.hypnograms.tabular import open_scoring
from wristsleep.io.nights.epoch_table import ROLES, Scored, is_epoch_table, table_nights
from wristsleep.io.study.layout import (
    RecordingSource,
    data_files,
    is_export,
    name_of,
    readable,
    stem,
    subject_and_visit,
)
from wristsleep.io.study.register import is_register, registered
from wristsleep.io.tables.archives import opened
from wristsleep.io.tables.reader import open_table
from wristsleep.io.tables.sources import Source

logger = logging.getLogger(__name__)

EpochSource: TypeAlias = str | Path | pd.DataFrame


_USUAL = ("hypnogram", "psg")
"""The names of the files that score a recording in a study, best first."""


def read_nights(
    source: EpochSource, settings: ReadingSettings | None = None, whole: bool = False
) -> list[Night]:
    """Return a night for each recording, device and sleep period.

    `source` is an epoch table, a hypnogram file, a tracker's sleep log, or a folder of any of them.
    With `whole`, a recording that has epochs between its periods is one night, those included.
    """
    return [night for night, _ in read_scored(source, settings or ReadingSettings(), whole)]


def one_device(nights: Sequence[Night]) -> list[Night]:
    """Keep, of each recording, the device with most scored epochs."""
    kept = of_chosen_device(
        (night.recording for night in nights),
        (night.device for night in nights),
        (int(np.count_nonzero(night.hypnogram.stages != Stage.UNSCORED)) for night in nights),
    )
    return list(compress(nights, kept))


def read_scored(
    source: EpochSource, settings: ReadingSettings, whole: bool = False
) -> list[Scored]:
    """Return each night with the extra columns that change during it."""
    if isinstance(source, pd.DataFrame):
        return table_nights(open_table(source, settings, ROLES), "recording", whole)
    path = Path(source).absolute()
    if not path.exists():
        raise WristsleepError(f"{source}: there is no such file or folder.")
    if path.is_dir():
        return _folder(path, settings, whole)
    file = Source(path)
    if (kind := _format_of(file, settings)) is None:
        if logs := _sleep_logs([path], name_of(path), settings):
            return logs
        with opened([path]) as sources:
            if sources != [file]:
                return _files(path, sources, settings, whole)
    return _scored(file, kind or hypnograms.TABLE, settings, whole, needed=True)


def _folder(folder: Path, settings: ReadingSettings, whole: bool) -> list[Scored]:
    if (folder / "epochs.csv").is_file():
        return read_scored(folder / "epochs.csv", settings, whole)
    files = [Source(file) for file in data_files(folder)]
    registers = [file for file in files if file.path.parent == folder and is_register(file.name)]
    scored = _files(folder, [file for file in files if file not in registers], settings, whole)
    recordings = {
        night.recording: RecordingSource(
            night.recording, night.subject, folder, (), night.covariates
        )
        for night, _ in scored
    }
    listed = {each.name: each for each in registered([*recordings.values()], registers, settings)}

    def described(night: Night) -> Night:
        before, after = recordings[night.recording].covariates, listed[night.recording]
        added = {k: v for k, v in after.covariates.items() if k not in before or v is not before[k]}
        return replace(night, subject=after.subject, covariates={**night.covariates, **added})

    return [(described(night), extra) for night, extra in scored]


def _files(
    place: Path, sources: Sequence[Source], settings: ReadingSettings, whole: bool
) -> list[Scored]:
    """Read the hypnograms among the files of a folder or a zip."""
    export = place.is_dir() and is_export(place)
    scored = {} if export else _hypnogram_files(sources, settings, whole)
    unread = (s.name for s in sources if s not in scored and s.path.parent == place)
    if scored and (skipped := [name for name in unread if not name.endswith(".json")]):
        logger.warning("No stages were taken from %s.", ", ".join(skipped[:10]))
    nights = _told_apart(place, scored) or list(_tracker_nights(place, sources, settings))
    if not nights:
        raise WristsleepError(f"{place}: holds no hypnogram or epoch table. Check the path.")
    return nights


def _hypnogram_files(
    sources: Sequence[Source], settings: ReadingSettings, whole: bool
) -> dict[Source, list[Scored]]:
    """Beside `hypnogram.*` or a scored `psg.edf`, other files are of the same night."""
    scored, settled = {}, set()
    for source in sorted(sources, key=lambda source: (_usual_rank(source), str(source))):
        folder = (source.path / source.member).parent
        if folder not in settled and (nights := _file(source, settings, whole)):
            scored[source] = nights
            settled |= {folder} if _usual_rank(source) < len(_USUAL) else set()
    return {source: scored[source] for source in sources if source in scored}


def _file(source: Source, settings: ReadingSettings, whole: bool) -> list[Scored]:
    """Read one file among others. Unless it is named as a hypnogram, it may hold no stages."""
    needed = hypnograms.is_named_so(source.name)
    kind = _format_of(source, settings) or (hypnograms.TABLE if needed else None)
    return _scored(source, kind, settings, whole, needed) if kind else []


def _format_of(source: Source, settings: ReadingSettings) -> hypnograms.Format | None:
    """A tracker's table of stages holds many nights, which its own reader tells apart."""
    kind = hypnograms.format_of(source, settings)
    if (
        kind != hypnograms.TABLE
        or "recording" in open_scoring(source, settings, errors="replace").headers
    ):
        return kind
    from wristsleep.io.devices import is_sleep_log

    return None if is_sleep_log(source) else kind


def _scored(
    source: Source, kind: hypnograms.Format, settings: ReadingSettings, whole: bool, needed: bool
) -> list[Scored]:
    name = _name(source)
    if kind == hypnograms.TABLE and is_epoch_table(table := open_scoring(source, settings, ROLES)):
        return table_nights(table, name, whole)
    hypnogram = hypnograms.read_stages(source, kind, settings)
    if hypnogram is None and needed:
        raise hypnograms.no_stages(source)
    return (
        []
        if hypnogram is None
        else [(Night(name, bids.subject_of(source.name) or name, hypnogram), {})]
    )


def _usual_rank(source: Source) -> int:
    name = stem(source.name).lower()
    return _USUAL.index(name) if name in _USUAL else len(_USUAL)


def _name(source: Source) -> str:
    """A file called hypnogram or psg is named for its folder, and BIDS events for their task."""
    path = source.path / source.member
    if stem(path.name).endswith("_events"):
        return name_of(path).removesuffix("_events") or name_of(path)
    usual = stem(path.name).lower() in _USUAL
    return name_of(path.parent) if usual and path.parent.name else name_of(path)


def _told_apart(place: Path, scored: dict[Source, list[Scored]]) -> list[Scored]:
    """Name a subfolder's only hypnogram for that folder, and refuse a night that comes twice."""
    counts = Counter(source.path.parent for source in scored)
    seen: dict[tuple[str, str, int], Source] = {}
    nights = []
    for source, parts in scored.items():
        for night, extra in parts:
            folder = source.path.parent
            if night.recording == _name(source) and counts[folder] == 1 and place in folder.parents:
                route = tuple(map(readable, folder.relative_to(place).parts))
                subject, visit = subject_and_visit(route)
                night = replace(
                    night,
                    recording="-".join(route),
                    subject=subject if night.subject == night.recording else night.subject,
                    covariates={"visit": visit, **night.covariates} if visit else night.covariates,
                )
            other = seen.setdefault((night.recording, night.device, night.period), source)
            if other != source:
                raise WristsleepError(
                    f"{other} and {source} both hold the recording '{night.recording}'. "
                    "Keep one, or rename one."
                )
            nights.append((night, extra))
    return nights


def _tracker_nights(
    place: Path, sources: Sequence[Source], settings: ReadingSettings
) -> Iterator[Scored]:
    """One person's export is one recording; a study has a folder for each."""
    if not place.is_dir():
        return
    folders = [place] if is_export(place) else sorted({_top(place, s.path) for s in sources})
    for folder in folders:
        own = [s.path for s in sources if folders == [place] or _top(place, s.path) == folder]
        yield from _sleep_logs(own, name_of(folder), settings)


def _top(place: Path, file: Path) -> Path:
    first = place / file.relative_to(place).parts[0]
    return place if first == file and file.suffix.lower() != ".zip" else first


def _sleep_logs(paths: Sequence[Path], name: str, settings: ReadingSettings) -> list[Scored]:
    """An export that holds several people gives a recording of each, named by their id."""
    from wristsleep.io.devices import read_sleep_logs

    people = read_sleep_logs(paths, settings)
    names = {person: (person if len(people) > 1 else "") or name for person in people}
    return [
        (
            Night(
                names[person],
                names[person],
                hypnograms.in_zone(night, settings.timezone),
                period=period,
            ),
            {},
        )
        for person, nights in people.items()
        for period, night in enumerate(nights, 1)
    ]
