"""A study's `recordings.csv` and `participants.csv`: subjects, visits, zones and covariates."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from wristsleep.core.errors import UsageError, WristsleepError, first_few
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.study.layout import RecordingSource, is_device_name, match_names, stem
from wristsleep.io.tables.columns import plain_name
from wristsleep.io.tables.reader import covariate, open_table, read_table
from wristsleep.io.tables.separation import is_occasion, is_person_header, same_people
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.names import is_table

logger = logging.getLogger(__name__)

RegisterRow = dict[str, str | float | None]

_TABLES = ("recordings", "participants")
_OWN_NAMES = {"timezone": "timezone", "tz": "timezone", "visit": "visit"}


@dataclass(frozen=True)
class _Listing:
    source: Source
    rows: list[RegisterRow]
    subject: str | None
    """The column that names people."""


def is_register(name: str) -> bool:
    """Tell whether a file lists a study's recordings or participants, or describes that list."""
    return stem(name).lower() in _TABLES


def register_named(name: str, files: Iterable[Source]) -> Source | None:
    """Return the table of `recordings` or of `participants` among some files."""
    own = [file for file in files if stem(file.name).lower() == name and is_table(file.name)]
    return min(own, key=lambda file: ".csv" not in file.name.lower(), default=None)


def registered(
    recordings: Sequence[RecordingSource], files: Sequence[Source], settings: ReadingSettings
) -> list[RecordingSource]:
    """Give recordings the subjects and covariates that a study's tables list among `files`.

    Subjects whose names differ only in letter case or spaces become one.
    """
    if index := register_named("recordings", files):
        recordings = _with_recordings(recordings, _read(index, settings))
    spelling = same_people(each.subject for each in recordings)
    if merged := [f"'{name}' as '{first}'" for name, first in spelling.items() if name != first]:
        logger.warning(
            "Subjects that differ only in letter case or spaces count as one person: %s.",
            first_few(merged, 5),
        )
    recordings = [replace(each, subject=spelling[each.subject]) for each in recordings]
    if participants := register_named("participants", files):
        recordings = _with_participants(recordings, _read(participants, settings))
    return list(recordings)


def _read(source: Source, settings: ReadingSettings) -> _Listing:
    headers = open_table(source, settings, ("recording", "subject")).headers
    frame = read_table(source, settings, text=[h for h in headers if is_person_header(h)])
    headers = tuple(_OWN_NAMES.get(plain_name(header), header) for header in frame.columns)
    rows = [
        dict(zip(headers, map(covariate, row), strict=True))
        for row in frame.itertuples(index=False)
    ]
    for zone in {row.get("timezone") for row in rows} - {None}:
        try:
            replace(settings, timezone=str(zone))
        except UsageError as error:
            raise WristsleepError(f"{source}: {error}") from None
    people = sorted(
        filter(is_person_header, headers),
        key=lambda header: (header != "subject", not is_person_header(header, vague=False)),
    )
    return _Listing(source, rows, next(iter(people), None))


def _with_recordings(
    recordings: Sequence[RecordingSource], listing: _Listing
) -> list[RecordingSource]:
    key = "recording" if "recording" in listing.rows[0] else listing.subject
    if not key:
        raise WristsleepError(
            f"{listing.source}: has no column 'recording'. Add one with the folders' names."
        )
    if key != "recording":
        return _with_participants(recordings, listing)
    subject = _subject_column(listing)
    written = [str(row["recording"] or "") for row in listing.rows]
    names = [each.name for each in recordings]
    # A row for a subject's folder serves all the visits in it.
    matches = match_names(written, list({each.subject for each in recordings}))
    matches |= match_names(written, names)
    listed: dict[str, RegisterRow] = {}
    for given, row in zip(written, listing.rows, strict=True):
        entry = {header: cell for header, cell in row.items() if header != "recording"}
        if listed.setdefault(matches.get(given, given), entry) != entry:
            raise WristsleepError(
                f"{listing.source}: lists '{given}' twice, in different ways. Keep one row."
            )
    _warn(f"{listing.source} lists recordings that are not there", set(written) - matches.keys())
    described, unlisted = [], set()
    for each in recordings:
        if (own := listed.get(each.name, listed.get(each.subject))) is None:
            unlisted.add(each.name)
        covariates = _without_gaps(each, own or {})
        person = _text(covariates.pop(subject, None)) if subject else ""
        person = "" if person.lower() in ("n/a", "#n/a", "-") else person
        described.append(replace(each, subject=person or each.subject, covariates=covariates))
    _warn(f"{listing.source} does not list these, so their folders name their subjects", unlisted)
    return described


def _without_gaps(recording: RecordingSource, row: RegisterRow) -> RegisterRow:
    """Return a recording's covariates with those of a row, whose empty cells erase nothing."""
    known = {name: cell for name, cell in recording.covariates.items() if row.get(name) is None}
    return {**recording.covariates, **row, **known}


def _subject_column(listing: _Listing) -> str | None:
    """Find the column that groups recordings by person, whatever it is called."""
    if listing.subject and is_person_header(listing.subject, vague=False):
        return listing.subject
    recordings = [plain_name(str(row["recording"])) for row in listing.rows]
    doubtful = None
    for header in sorted(listing.rows[0], key=lambda header: not is_person_header(header)):
        cells = [row[header] for row in listing.rows]
        texts = [plain_name(cell) for cell in cells if isinstance(cell, str)]
        levels = len(set(texts))
        if len(texts) < len(cells) or not 1 < levels < len(texts) or header == "recording":
            continue
        if is_person_header(header):
            return header
        coded = all(re.fullmatch(r"[a-z]*\d+[a-z]?", t) and not is_occasion(t) for t in texts)
        if (
            coded
            and not (is_occasion(header) or is_device_name(header))
            and 3 * levels > len(texts)
        ):
            if all(text in name for text, name in zip(texts, recordings, strict=True)):
                return header
            doubtful = doubtful or (header if levels > 3 else None)
    if doubtful:
        raise WristsleepError(
            f"{listing.source}: has no column 'subject', and '{doubtful}' may name people, several "
            "recordings each. If so, rename it to 'subject'; if not, add a column 'subject'."
        )
    return None


def _with_participants(
    recordings: Sequence[RecordingSource], listing: _Listing
) -> list[RecordingSource]:
    subjects = list(dict.fromkeys(each.subject for each in recordings))
    column = listing.subject or next(iter(listing.rows[0]))
    written = [_text(row[column]) for row in listing.rows]
    matches = match_names(written, subjects)
    if not (matches or listing.subject):
        raise WristsleepError(
            f"{listing.source}: has no column 'subject'. Add one with the subjects' names."
        )
    visits = {_text(each.covariates.get("visit")) for each in recordings} - {""}
    by_visit = bool(visits) and len(set(written)) < len(written) and "visit" in listing.rows[0]
    listed: dict[tuple[str, str], RegisterRow] = {}
    for given, row in zip(written, listing.rows, strict=True):
        entry = {header: cell for header, cell in row.items() if header != column}
        visit = _visit_named(_text(entry.pop("visit")), visits) if by_visit else ""
        if given in matches and listed.setdefault((matches[given], visit), entry) != entry:
            raise WristsleepError(
                f"{listing.source}: lists '{given}' twice, in different ways. Keep one row, or add "
                "a column 'visit' with the names of the visits' folders."
            )
    described, unlisted = [], set()
    for each in recordings:
        own = listed.get((each.subject, _text(each.covariates.get("visit")) if by_visit else ""))
        if own is None:
            unlisted.add(each.name if by_visit else each.subject)
        # What is known of a recording outranks what is known of its subject.
        known = {name: cell for name, cell in each.covariates.items() if cell is not None}
        described.append(replace(each, covariates={**each.covariates, **(own or {}), **known}))
    _warn(f"{listing.source} does not list these, so they lack its columns", unlisted)
    return described


def _visit_named(written: str, visits: set[str]) -> str:
    """Return the visit that a cell means, such as `visit2` for 2."""
    numbered = [visit for visit in visits if re.sub(r"^\D*0*", "", visit) == written]
    guess = numbered[0] if len(numbered) == 1 else written
    return match_names([written], list(visits)).get(written, guess)


def _text(cell: str | float | None) -> str:
    return "" if cell is None else cell if isinstance(cell, str) else f"{cell:.15g}"


def _warn(problem: str, names: set[str]) -> None:
    if names:
        logger.warning("%s: %s.", problem, first_few(sorted(map(repr, names)), 5))
