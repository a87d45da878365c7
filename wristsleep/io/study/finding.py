"""Find the recordings of a study, and whose each is."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from wristsleep.core.errors import WristsleepError, first_few
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.study import layout, survey
from wristsleep.io.study.folders import FolderWalk, Place
from wristsleep.io.study.layout import RecordingSource
from wristsleep.io.study.people import Share, shares_of
from wristsleep.io.study.register import is_register, register_named, registered
from wristsleep.io.tables.archives import opened
from wristsleep.io.tables.separation import is_occasion
from wristsleep.io.tables.sources import Source

logger = logging.getLogger(__name__)


def find_recordings(
    path: Path | str, settings: ReadingSettings, exclude: Path | None = None
) -> list[RecordingSource]:
    """Return the recordings in a study, a subject's or a recording's folder, or a file."""
    path = Path(path).absolute()
    if not path.exists():
        raise WristsleepError(f"{path}: there is no such file or folder.")
    exclude = exclude and exclude.resolve()
    listed = layout.entries(path, exclude) if path.is_dir() else []
    registers = [Source(entry) for entry in listed if entry.is_file() and is_register(entry.name)]
    indexed = bool(register_named("recordings", registers))
    places = FolderWalk(settings, exclude).places(path, indexed)
    if not places:
        raise WristsleepError(
            f"{path}: holds no recordings. A study has a folder for each, with files such as "
            "accel.csv and ppg.csv, or a device's export."
        )
    only = len(places) == 1 and path in (places[0].path, places[0].path.parent)
    recordings = [each for place in places for each in _recordings(place, settings, path, only)]
    _mention_unused(path, exclude, places)
    with ExitStack() as stack:
        if path.suffix.lower() == ".zip" and recordings[1:]:
            registers = stack.enter_context(opened([path]))
        return registered(list(_with_unique_names(recordings)), registers, settings)


def _recordings(
    place: Place, settings: ReadingSettings, top: Path, only: bool
) -> Iterator[RecordingSource]:
    subject, visit = layout.subject_and_visit(place.route)
    if place.subject:
        subject, visit = place.subject, next(filter(is_occasion, place.route), "")
    whole = RecordingSource(
        "-".join(place.route),
        subject,
        place.path,
        place.files,
        {"visit": visit} if visit else {},
        one_device=place.one_device,
    )
    shares: list[Share] = []
    with suppress(WristsleepError), opened(place.files) as sources:  # Reading will say what.
        sources = [each for each in sources if not (each.member and is_register(each.name))]
        if sources:
            shares = shares_of(sources, settings, place.one_device, loose=place.path == top)
    if len(shares) < 2:
        yield replace(whole, selection=shares[0].selection) if shares else whole
        return
    for share in shares:
        unnamed = only and bool(share.subject)
        members = frozenset(map(layout.route_of, share.sources))
        yield replace(
            whole,
            name="-".join(share.labels if unnamed else (whole.name, *share.labels)),
            subject=share.subject or subject,
            files=tuple(sorted({source.path for source in share.sources})),
            covariates={"visit": share.visit or visit} if share.visit or visit else {},
            selection=replace(share.selection, members=members),
            notes=share.notes,
            problem=share.problem,
        )


def _with_unique_names(recordings: Sequence[RecordingSource]) -> Iterator[RecordingSource]:
    """A file that is named like a folder keeps its extension. Any other namesake gets a number."""
    counts, used = Counter(each.name for each in recordings), Counter[str]()
    for each in recordings:
        name = each.name
        if counts[name] > 1 and name == layout.name_of(each.path):
            name = layout.readable(each.path.name)
        used[name] += 1
        name = name if used[name] == 1 else f"{name}-{used[name]}"
        yield replace(each, name=name, subject=name if each.subject == each.name else each.subject)


def _mention_unused(path: Path, exclude: Path | None, places: Sequence[Place]) -> None:
    used = {file for place in places for file in place.files}
    unused = [
        layout.readable(file.relative_to(path).as_posix())
        for file in layout.data_files(path, exclude)
        if file not in used
        and not (is_register(file.name) or "diary" in file.name.lower())
        and survey.looks_like_data(Source(file))
    ]
    if unused:
        logger.info("Not part of any recording, and so not used: %s.", first_few(unused, 8))
