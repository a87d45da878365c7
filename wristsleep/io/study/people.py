"""Split files that hold several recordings: by the ids in them, or by their names in a zip."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise, starmap
from pathlib import PurePosixPath

from wristsleep.core.errors import WristsleepError, first_few
from wristsleep.core.limits import DAY_S
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices import device_in, is_vendor_folder, people_in
from wristsleep.io.study import layout, survey
from wristsleep.io.study.layout import Selection, route_of
from wristsleep.io.study.wrists import choose_tables
from wristsleep.io.tables.separation import is_occasion, is_person_header, same_people
from wristsleep.io.tables.shared import RowChoice
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.headers import WristTable
from wristsleep.io.wrist.names import usual_signal, without_signal
from wristsleep.io.wrist.owners import recordings_in
from wristsleep.io.wrist.streams import RAW

_SEAM_S = 600.0
"""Files that are closer in time than this are parts of one recording."""


@dataclass(frozen=True)
class Share:
    """One recording among some files."""

    sources: tuple[Source, ...]
    labels: tuple[str, ...] = ()
    """What tells it from the others; empty if there are none."""
    subject: str = ""
    """Whose it is, where the files say so. Empty leaves that to its folder."""
    visit: str = ""
    selection: Selection = field(default_factory=Selection)
    notes: tuple[str, ...] = ()
    problem: str = ""


def shares_of(
    sources: Sequence[Source], settings: ReadingSettings, one_device: bool, loose: bool
) -> list[Share]:
    """Return the recordings in some files. `loose` files are in no folder of one person's."""
    zipped = len({source.path for source in sources}) == 1 and bool(sources[0].member)
    shares = []
    for route, own in _by_zip_folder(sources, settings) if zipped else [((), list(sources))]:
        subject, visit = layout.subject_and_visit(route) if route else ("", "")
        if route and all(map(is_occasion, route)):
            subject, visit = "", route[0]
        parts = _in_folder(own, settings, one_device or zipped, (loose or zipped) and not route)
        shares += [
            replace(
                part,
                labels=(*route, *part.labels),
                subject=part.subject or subject,
                visit=part.visit or visit,
            )
            for part in parts
        ]
    return shares


def by_file_name(kinds: Mapping[Source, str], files: Sequence[Source]) -> dict[str, list[Source]]:
    """Make a recording of each file that has a kind, but join `anna_hr` and `anna_counts`."""
    groups = defaultdict(list)
    for file in files:
        groups[_owner(file)].append(file)
    recordings = {}
    stems = Counter(layout.stem(file.name) for file in kinds)
    for owner, own in groups.items():
        held = [kinds[file] for file in own if file in kinds]
        if owner and held and own[1:] and len(set(held)) == len(held) and "zip" not in held:
            recordings[owner] = own
            continue
        for file in filter(kinds.__contains__, own):
            name = layout.stem(file.name)
            name = layout.readable(name if stems[name] == 1 else file.name)
            recordings[name if name not in recordings else f"{file.path.parent.name}-{name}"] = [
                file
            ]
    return recordings


def _owner(file: Source) -> str:
    return layout.readable(without_signal(layout.stem(file.name)))


def _by_zip_folder(
    sources: Sequence[Source], settings: ReadingSettings, depth: int = 0
) -> Iterator[tuple[tuple[str, ...], list[Source]]]:
    """Folders of a zip that each hold the same kind of data are different recordings."""
    tops = defaultdict(list)
    for source in sources:
        parts = route_of(source).removeprefix(f"{source.path}/").split("/")[depth:]
        tops[parts[0] if parts[1:] else ""].append(source)
    loose = tops.pop("", [])
    names = {top: layout.readable(re.sub(r"(?i)\.(zip|gt3x)$", "", top)) for top in tops}
    tied = (is_vendor_folder, layout.is_device_name, layout.is_stamp)
    if len(tops) == 1 and not any(map(layout.is_export_name, tops)):
        inner = list(_by_zip_folder(next(iter(tops.values())), settings, depth + 1))
        yield from inner if inner[1:] else [((), list(sources))]
        return
    free = (
        tops
        and not any(all(map(test, tops)) for test in tied)
        and not any(map(is_vendor_folder, tops))
    )
    kinds = (
        {top: _kinds(own, settings) for top, own in tops.items()} if free and len(tops) > 1 else {}
    )
    if max(Counter(chain.from_iterable(kinds.values())).values(), default=0) < 2:
        yield (), list(sources)
        return
    for top in (top for top in tops if kinds[top]):
        beside = [source for source in loose if _owner(source) == names[top]]
        for route, own in _by_zip_folder(tops[top], settings, depth + 1):
            yield (names[top], *route), own + beside


def _kinds(sources: Sequence[Source], settings: ReadingSettings) -> set[str]:
    kinds = ((source, survey.kind_of(source, settings)) for source in sources)
    return {re.sub(r"\d", "", s.name) if kind == survey.PART else kind for s, kind in kinds if kind}


def _in_folder(
    sources: list[Source], settings: ReadingSettings, one_device: bool, loose: bool
) -> list[Share]:
    plain = [s for s in sources if not (survey.is_scoring(s.name) or device_in(s))]
    exported = {source for source in sources if not survey.is_scoring(source.name)} - set(plain)
    folders = defaultdict(list)
    for source in plain:
        folders[PurePosixPath(route_of(source)).parent].append(source)
    tables: dict[Source, WristTable] = {}
    for own in folders.values():
        # An export's other tables are never read, and cannot say whose it is.
        named = [s for s in own if not (exported and one_device) or usual_signal(s.name)]
        with suppress(WristsleepError):
            tables |= choose_tables(named, settings, len(sources) == 1)[0]
    choices = {source: _recordings(table) for source, table in tables.items()}
    for source, people in people_in(list(exported), settings).items():
        choices[source] = [(("subject", person),) for person in people]
    devices = {layout.side_of(s.member) if one_device else s.path.parent for s in choices}
    if any(own[1:] for own in choices.values()) or (
        len(devices) == 1 and _name_different_people(choices, tables, settings)
    ):
        return _by_ids(sources, choices, exported)
    return _by_names(sources, tables, settings) if loose else [Share(tuple(sources))]


def _recordings(table: WristTable) -> list[RowChoice]:
    with suppress(WristsleepError):  # Reading it will say what is wrong.
        return recordings_in(table)
    return [()]


def _name_different_people(
    choices: Mapping[Source, list[RowChoice]],
    tables: Mapping[Source, WristTable],
    settings: ReadingSettings,
) -> bool:
    """An `id` that differs between two signals, or between parts that follow on, is no person."""
    plain = set()
    vague: dict[str, dict[Source, str]] = defaultdict(dict)
    for source, (choice,) in choices.items():
        for header, text in choice:
            if is_person_header(header, vague=False):
                plain.add((source in tables, text))
            else:
                vague[tables[source].main_signal][source] = text
    for own in vague.values():
        if _count_people(list(own.values())) > 1 and not _follow_on(list(own), settings, _SEAM_S):
            return True
    return any(_count_people([t for kind, t in plain if kind == each]) > 1 for each in (0, 1))


def _count_people(texts: Sequence[str]) -> int:
    return len(set(same_people(texts).values()))


def _by_ids(
    sources: list[Source], choices: Mapping[Source, list[RowChoice]], exported: set[Source]
) -> list[Share]:
    spelling = same_people(text for own in choices.values() for each in own for _, text in each)
    by_key: dict[tuple[str, ...], dict[Source, RowChoice]] = defaultdict(dict)
    for source, own in choices.items():
        for choice in filter(None, own):
            by_key[tuple(spelling[text] for _, text in choice)][source] = choice
    nested = {key[:-1] for key in by_key}
    keys = [key for key in by_key if key not in nested]
    labels = {part for key in keys for part in key}
    claimed = {source for own in by_key.values() for source in own}
    unowned = [s for s in sources if s not in claimed and _owner(s) not in labels]
    shares: dict[tuple[str, ...], Share] = {}
    for key in keys:
        own_rows = by_key.get(key[:-1], {}) | by_key[key]
        choice = next(iter(by_key[key].values()))
        side = key[-1] if layout.is_side(key[-1]) else ""
        name = key[:-1] if side else key
        share = shares.get(name) or _share(name, choice, sources, unowned, choices, exported)
        rows = {route_of(s): each for s, each in own_rows.items() if choices[s][1:]}
        wrists = {**share.selection.rows, side: rows} if name in shares else {side: rows}
        person = next((each[0][1] for s, each in own_rows.items() if s in exported), "")
        shares[name] = replace(
            share,
            sources=tuple(dict.fromkeys([*share.sources, *own_rows])),
            selection=Selection(person=person, rows=wrists),
        )
    return list(shares.values())


def _share(
    name: tuple[str, ...],
    choice: RowChoice,
    sources: list[Source],
    unowned: list[Source],
    choices: Mapping[Source, list[RowChoice]],
    exported: set[Source],
) -> Share:
    """Return a recording's name and subject, with the files that go with it by their names."""
    if not name:  # The wrists of one person.
        return Share(tuple(sources))
    header = choice[0][0]
    occasions = [text for each, text in choice[: len(name)] if is_occasion(each)]
    subject = "" if is_occasion(header) else name[0]
    named = [source for source in sources if _owner(source) in name and source not in exported]
    scorings = [s.name for s in unowned if survey.is_scoring(s.name)]
    signals = [s.name for s in unowned if s in choices]
    others = [s for s in unowned if s not in choices and not survey.is_scoring(s.name)]
    unclear = f"The files hold several recordings, by their '{header}', and"
    return Share(
        (*named, *(s for s in others if s not in exported)),
        name,
        subject,
        occasions[0] if occasions else "",
        notes=tuple(
            f"{unclear} {each} was not used, as it is not named for one of them."
            for each in (*scorings, *(s.name for s in others if s in exported))[:5]
        ),
        problem=f"{unclear} {first_few(signals, 3)} does not say whose it is. Give it that column "
        "too, or give each recording a folder of its own."
        if signals
        else "",
    )


def _by_names(
    sources: list[Source], tables: Mapping[Source, WristTable], settings: ReadingSettings
) -> list[Share]:
    """Split such as `anna.csv` and `ben.csv`, unless they are parts of one recording."""
    kinds = {source: table.main_signal for source, table in tables.items()}
    whole = (device_in(source) for source in sources)
    kinds |= {s: d.name for s, d in zip(sources, whole, strict=True) if d and d.one_file}
    alike = defaultdict(list)
    for source, kind in kinds.items():
        alike[PurePosixPath(route_of(source)).parent, kind].append(source)
    if all(_are_parts(own, kind in RAW, settings) for (_, kind), own in alike.items() if own[1:]):
        return [Share(tuple(sources))]
    return [
        Share(tuple(own), (name,), *(("", name) if is_occasion(name) else (name, "")))
        for stem, own in by_file_name(kinds, sources).items()
        for name in [stem if len(own) > 1 else without_signal(stem) or stem]
    ]


def _are_parts(sources: list[Source], raw: bool, settings: ReadingSettings) -> bool:
    owners = [_owner(source) for source in sources]
    if all(map(layout.is_stamp, owners)) and len(set(map(layout.before_stamp, owners))) == 1:
        return True
    numbers = [re.fullmatch(r"(?i)(?:log|part|data)?[ _-]?(\d*)", owner) for owner in owners]
    counting = all(numbers) and min(int(each[1] or 1) for each in numbers if each) <= 1
    if counting and all(usual_signal(source.name) for source in sources):
        # Where one person's overlap, reading them says so.
        return raw or _follow_on(sources, settings, 1.5 * DAY_S, may_overlap=True)
    return _follow_on(sources, settings, 1.5 * DAY_S if counting else _SEAM_S)


def _follow_on(
    sources: list[Source], settings: ReadingSettings, gap_s: float, may_overlap: bool = False
) -> bool:
    outlines = [survey.outline([source], settings) for source in sources]
    spans = sorted(survey.span_of(wrists) for wrists in outlines if wrists)
    gaps_s = [later[0] - earlier[1] for earlier, later in pairwise(spans)]
    if may_overlap and min(gaps_s, default=0) <= -10:
        wrists = sorted((own[0] for own in outlines if own), key=lambda wrist: wrist.span_s)
        may_overlap = all(starmap(survey.may_be_one_body, pairwise(wrists)))
    return all(each <= gap_s and (may_overlap or each > -10) for each in gaps_s)
