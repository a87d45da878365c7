"""Sort a study's folders into recordings: subjects, their visits, and devices worn together."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from pathlib import Path

from wristsleep.core.errors import WristsleepError
from wristsleep.core.limits import DAY_S
from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.study import layout, survey
from wristsleep.io.study.people import by_file_name
from wristsleep.io.study.register import is_register
from wristsleep.io.tables.archives import opened
from wristsleep.io.tables.columns import plain_name
from wristsleep.io.tables.separation import is_occasion, is_person_name
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.names import USUAL_FILES, without_signal

logger = logging.getLogger(__name__)

_DEEPEST = 4
_MOST_DEVICES = 4
"""More folders of one night than this, unless named as devices, are people."""


@dataclass(frozen=True)
class Place:
    """The files of one recording, unless their content shows them to hold several."""

    path: Path
    route: tuple[str, ...]
    """The names that lead to it, such as those of a subject's and a visit's folder."""
    files: tuple[Path, ...]
    one_device: bool = False
    subject: str = ""
    """Whose it is, where the signals show that the folder above it holds several people."""


@dataclass(frozen=True)
class FolderWalk:
    """Finds the places in a study."""

    settings: ReadingSettings
    exclude: Path | None

    def places(self, path: Path, indexed: bool) -> list[Place]:
        """Return the places at a path. A folder that is `indexed` has a `recordings.csv`."""
        if not path.is_dir():
            return [self._whole(path)]
        files, folders = self._listing(path)
        files = [file for file in files if not is_register(file.name)]
        if self._is_one_recording(path, files, folders, indexed):
            return self._in(path, (layout.name_of(path),))
        if folders and not any(without_signal(folder.name) for folder in folders):
            # A folder for each signal, with a file for each person.
            inner = [file for folder in folders for file in self._files(folder)]
            kinds = self._kinds(inner)
            return self._loose(path, inner, kinds) if _repeat(kinds) else [self._whole(path)]
        kinds = self._kinds(files)
        alone = not (indexed or any(self._files(folder) for folder in folders))
        if kinds and alone and not (_repeat(kinds) or self._are_strangers(kinds)):
            return [self._whole(path)]
        if survey.PART in kinds.values():
            if not (indexed and folders):
                return [self._whole(path)]
            kinds = {}
        if files and not (kinds or folders):
            return [self._whole(path)]  # Reading it will say what is wrong with its files.
        visits = all(re.match(r"(?i)visit|ses-", folder.name) for folder in folders)
        above = (layout.name_of(path),) if visits and not indexed else ()
        inside = (p for folder in folders for p in self._in(folder, (*above, _name(folder))))
        return sorted([*inside, *self._loose(path, files, kinds)], key=lambda place: place.path)

    def _is_one_recording(
        self, path: Path, files: list[Path], folders: list[Path], indexed: bool
    ) -> bool:
        names = [plain_name(layout.stem(file.name)) for file in files]
        if indexed:
            return not folders and not USUAL_FILES.keys().isdisjoint(names)
        usual = {*USUAL_FILES, "psg", "hypnogram"}
        sided = bool(folders) and all(layout.is_side(folder.name) for folder in folders)
        named = any(name.rstrip("0123456789") in usual for name in names)
        return named or sided or layout.is_export(path)

    def _are_strangers(self, kinds: dict[Source, str]) -> bool:
        """Tell files of different signals that are numbered differently, and not of one time."""
        files = [file for file, kind in kinds.items() if kind not in (survey.PART, survey.PSG)]
        numbers = {re.sub(r"\D", "", layout.before_stamp(layout.stem(file.name))) for file in files}
        if len(numbers) < 2 or "" in numbers:
            return False
        starts_s = [survey.start_s([file.path], self.settings) for file in files]
        return not survey.start_together(starts_s, 30 * DAY_S)

    def _loose(self, path: Path, files: list[Path], kinds: dict[Source, str]) -> list[Place]:
        """Files of one kind side by side may be different people's, so they are never joined."""
        groups = by_file_name(kinds, [Source(file) for file in files])
        return [
            Place(path if own[1:] else own[0].path, (name,), tuple(s.path for s in own), True)
            for name, own in groups.items()
        ]

    def _in(self, folder: Path, route: tuple[str, ...]) -> list[Place]:
        """Return a folder as one place, or else its visits."""
        whole = replace(self._whole(folder), route=route)
        files, inner = self._listing(folder)
        inner = [each for each in inner if self._files(each)]
        # A PSG or a hypnogram beside the folders is of one night, which they share.
        scored = any(survey.is_scoring(file.name) for file in files)
        if not inner or scored or whole.one_device or len(route) >= _DEEPEST:
            return [whole]
        if self._are_days_of_wear(inner):
            return [replace(whole, one_device=True)]
        own = [file.path for file, kind in self._kinds(files).items() if kind != survey.PSG]
        groups, people = self._worn_together([*inner, folder] if own else inner, files, folder)
        if len(groups) == 1 and (groups[0][1:] or not _is_visit(groups[0][0])):
            return [whole]
        places = [place for group in groups for place in self._of_group(whole, group, files)]
        if not people:
            return places
        logger.info(
            "%s: its folders are taken for different people, recorded at the same time. If they "
            "are one person's devices, name them so, as in left/ or watch_a/.",
            folder,
        )
        return [_of_own_person(place, len(route) + 1) for place in places]

    def _of_group(self, whole: Place, group: list[Path], own: list[Path]) -> list[Place]:
        if len(group) == 1 and group[0] != whole.path:
            return self._in(group[0], (*whole.route, _name(group[0])))
        files = [f for each in group for f in (own if each == whole.path else self._files(each))]
        if whole.path in group:
            return [replace(whole, files=tuple(files))]
        names = [_name(each) for each in group]
        starts = {re.split(r"[\s_-]+(?=[^\s_-]+$)", name)[0] for name in names}  # visit1_left
        name = "+".join(names) if len(starts) > 1 else starts.pop()
        return [Place(whole.path, (*whole.route, name), tuple(files))]

    def _worn_together(
        self, members: list[Path], own: list[Path], top: Path
    ) -> tuple[list[list[Path]], bool]:
        """Group folders by who wore them when, and tell whether the groups are different people.

        A folder without wrist data joins an only group.
        """
        files = {each: own if each == top else self._files(each) for each in members}
        devices = all(layout.is_device_name(each.name) for each in members if each != top)
        scorings = sum(any(survey.is_scoring(f.name) for f in files[each]) for each in members)
        visits = any(_is_visit(each) for each in members if each != top)
        if len(members) == 1 or (not devices and (visits or scorings == len(members))):
            return [[each] for each in members], False
        starts_s = [survey.start_s(files[each], self.settings) for each in members]
        known_s = [each for each in starts_s if each is not None]
        dated = survey.are_dated(known_s)
        signals = not any(without_signal(each.name) for each in members if each != top)
        one_person = devices or (dated and (signals or is_person_name(top.name)))
        if survey.start_together(starts_s):
            if one_person:
                return [members], False
            if dated and len(known_s) > _MOST_DEVICES:
                return [[each] for each in members], True
        wrists = {each: self._outline(each, files[each], each == top) for each in members}
        groups, people = {each: [each] for each in members if wrists[each]}, False
        for one, other in combinations(list(groups), 2):
            if other in groups[one] or not survey.overlap(wrists[one], wrists[other]):
                continue
            if one_person or survey.may_be_one_body(wrists[one][0], wrists[other][0]):
                joined = sorted(groups[one] + groups[other])
                groups |= dict.fromkeys(joined, joined)
            else:
                people = dated  # Times without dates seem to overlap on any two nights.
        distinct = [group for each, group in groups.items() if each == group[0]]
        if len(distinct) < 2:
            return [members], False
        return sorted([*distinct, *([each] for each in members if each not in groups)]), people

    def _outline(self, folder: Path, files: list[Path], flat: bool) -> list[Wrist]:
        """Each folder is read by itself, since any two may be of different devices."""
        whole = flat or layout.is_export(folder)
        wrists = []
        for parent in [None] if whole else dict.fromkeys(file.parent for file in files):
            own = (f for f in files if parent in (None, f.parent) and not survey.is_scoring(f.name))
            with suppress(WristsleepError), opened(own) as sources:
                wrists += survey.outline(sources, self.settings)
        return wrists

    def _are_days_of_wear(self, folders: list[Path]) -> bool:
        """A logger that opens a folder each day cuts every night in two."""
        if len(folders) < 2 or not all(layout.is_stamp(folder.name) for folder in folders):
            return False
        files = [self._files(folder) for folder in folders]
        if any(survey.is_scoring(file.name) for own in files for file in own):
            return False
        if any(layout.is_device_name(file.parent.name) for own in files for file in own):
            return False
        starts_s = [survey.start_s(own, self.settings) for own in files]
        known_s = sorted(each for each in starts_s if each is not None)
        steps_s = [later - earlier for earlier, later in pairwise(known_s)]
        return survey.are_dated(starts_s) and min(steps_s) > 600 and max(steps_s) < 1.5 * DAY_S

    def _whole(self, path: Path) -> Place:
        files = (file for file in self._files(path) if file == path or not is_register(file.name))
        export = path.is_dir() and layout.is_export(path)
        return Place(path, (layout.name_of(path),), tuple(files), export)

    def _files(self, path: Path) -> list[Path]:
        return list(layout.data_files(path, self.exclude))

    def _listing(self, folder: Path) -> tuple[list[Path], list[Path]]:
        listed = layout.entries(folder, self.exclude)
        folders = [entry for entry in listed if entry.is_dir() and self._may_be_recording(entry)]
        return [entry for entry in listed if not entry.is_dir()], folders

    def _may_be_recording(self, folder: Path) -> bool:
        """An empty folder is a recording that failed to copy; one of documents is not."""
        with suppress(PermissionError):
            if any(not entry.name.startswith(".") for entry in folder.iterdir()):
                return any(map(_may_be_data, layout.data_files(folder, self.exclude)))
        return True

    def _kinds(self, files: Sequence[Path]) -> dict[Source, str]:
        return dict(_with_kinds(files, self.settings))


def _of_own_person(place: Place, depth: int) -> Place:
    """Name a person by their folder and those above it, since each site may have a `01`."""
    owner = "-".join(part for part in place.route[:depth] if not is_occasion(part))
    return replace(place, subject=place.subject or owner)


def _with_kinds(files: Sequence[Path], settings: ReadingSettings) -> Iterator[tuple[Source, str]]:
    for source in map(Source, files):
        if kind := survey.kind_of(source, settings):
            yield source, kind


def _may_be_data(file: Path) -> bool:
    named = survey.is_scoring(file.name) or without_signal(file.name) != file.name
    return named or survey.looks_like_data(Source(file))


def _repeat(kinds: dict[Source, str]) -> bool:
    counts = Counter(kind for kind in kinds.values() if kind != survey.PART)
    return max(counts.values(), default=0) > 1


def _is_visit(folder: Path) -> bool:
    """Tell whether a folder's name alone says that it is no device's."""
    named = is_occasion(folder.name) or is_person_name(folder.name)
    return named and not layout.is_device_name(folder.name)


def _name(folder: Path) -> str:
    return layout.readable(folder.name)
