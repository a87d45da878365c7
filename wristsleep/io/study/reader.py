"""Read a recording: its wrists, its PSG and its hypnogram."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

from wristsleep.core.errors import UsageError, WristsleepError, first_few, naming
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.recording import Psg, Recording, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io import hypnograms
from wristsleep.io.devices import read_device_files
from wristsleep.io.edf.psg import is_psg, read_psg
from wristsleep.io.hypnograms.annotations import read_from_start
from wristsleep.io.study.clocks import on_shared_clocks
from wristsleep.io.study.finding import find_recordings
from wristsleep.io.study.layout import RecordingSource, readable, route_of, side_of, stem
from wristsleep.io.study.psg_alone import psg_as_wrist
from wristsleep.io.study.survey import EDF_SUFFIXES, looks_like_data
from wristsleep.io.study.wrists import wrists_in
from wristsleep.io.tables.archives import opened
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.assembly import ReducerFactory
from wristsleep.io.wrist.joining import in_zone
from wristsleep.io.wrist.names import is_table

__all__ = ["Contents", "RecordingSource", "find_recordings", "read_recording", "read_wrists"]


def read_wrists(path: Path | str, settings: ReadingSettings) -> list[Wrist]:
    """Return each device's signals in a file or a folder that holds one recording."""
    source, *others = find_recordings(path, settings)
    if others:
        names = first_few([each.name for each in (source, *others)], 5)
        raise WristsleepError(f"{path}: holds several recordings ({names}). Give one of them.")
    with Contents(source, settings) as contents:
        return [in_zone(wrist, contents.settings.timezone) for wrist in contents.read_wrists()]


def read_recording(
    source: RecordingSource,
    settings: ReadingSettings,
    with_psg: bool = True,
    reducer: ReducerFactory | None = None,
) -> Recording:
    """Return a recording whose clocks can be compared, or aligned by its ECG.

    One of several devices that cannot be read is a wrist without signals, whose note says why.
    Without `with_psg`, the hypnogram is read only if it needs no PSG and gives no trouble.
    A `reducer` takes each device's raw signals as they are read.
    """
    with Contents(source, settings, reducer) as contents:
        wrists = contents.read_wrists()
        if with_psg:
            return contents.joined(wrists, contents.read_psg(), contents.read_hypnogram())
        try:
            hypnogram = None if contents.psgs else contents.read_hypnogram()
            return contents.joined(wrists, None, hypnogram)
        except UsageError:
            raise
        except WristsleepError as error:
            contents.notes = [f"The hypnogram was not used. {error}"]
            return contents.joined(wrists, None, None)


@dataclass
class Contents:
    """A recording's files, read part by part so that `inspect` can go on past a fault."""

    source: RecordingSource
    settings: ReadingSettings
    reducer: ReducerFactory | None = None
    others: dict[Source, str] = field(default_factory=dict)
    """The files found to hold nothing of use, and what kept each from being read, if anything."""
    scored_in: str = ""
    """The hypnogram's format and file."""
    notes: list[str] = field(default_factory=list)
    _psg_alone: Psg | None = None
    _archives: ExitStack = field(default_factory=ExitStack)
    _opened: dict[Path, list[Source]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.settings = self.source.reading(self.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._archives.close()

    @cached_property
    def psgs(self) -> list[Source]:
        """The files that could be the PSG."""
        edfs = (file for file in self._candidates if file.name.lower().endswith(EDF_SUFFIXES))
        unscored = (file for file in edfs if not _is_named_hypnogram(file))
        return [file for file in unscored if stem(file.name).lower() == "psg" or is_psg(file)]

    @cached_property
    def _candidates(self) -> list[Source]:
        """The files and the members of zips. A damaged zip is reported with its device."""
        candidates = []
        for file in self.source.files:
            with suppress(WristsleepError):
                candidates += self._open(file) if file.suffix.lower() == ".zip" else [Source(file)]
        return candidates

    def _open(self, file: Path) -> list[Source]:
        if file not in self._opened:
            sources = self._archives.enter_context(opened([file]))
            self._opened[file] = list(filter(self.source.selection.includes, sources))
        return self._opened[file]

    def read_wrists(self) -> list[Wrist]:
        """Return each device's signals, on its own clock."""
        wrists = self.find_wrists()
        if not wrists:
            raise self.no_wrists()
        if not any(wrist.has_signal for wrist in wrists):
            raise WristsleepError(" ".join(note for wrist in wrists for note in wrist.notes))
        return wrists

    def find_wrists(self) -> list[Wrist]:
        """Like `read_wrists`, but there may be none."""
        if self.source.problem:
            raise WristsleepError(f"{self.source.path}: {self.source.problem}")
        folders = self._by_folder()
        wrists: list[Wrist] = []
        for folder, files in sorted(folders.items()):
            alone = len(folders) == 1
            with _failing_alone(wrists, folder, alone):
                sides = defaultdict(list)
                for file in filter(self._may_be_wrist, chain.from_iterable(map(self._open, files))):
                    sides[side_of(file.member)].append(file)
                for side, sources in sorted(sides.items()):
                    device = _device_name(folder, side)
                    with _failing_alone(wrists, device, alone and len(sides) == 1):
                        wrists += self._read_device(device, sources)
        if not wrists and self.psgs:  # A wearable that also records an ECG looks like a PSG.
            wrists = read_device_files([psg.path for psg in self.psgs], self.settings)[0]
            if not any(wrist.has_heart for wrist in wrists):
                wrists = self._psg_as_wrist(wrists) or wrists
        return [replace(wrists[0], device="")] if len(wrists) == 1 else wrists

    def _psg_as_wrist(self, moving: list[Wrist]) -> list[Wrist]:
        """Let the PSG stand in, unless there is a wrist's table that could not be read."""
        unread = any(cause and is_table(file.name) for file, cause in self.others.items())
        named = [file for file in self.psgs if stem(file.name).lower() == "psg"] or self.psgs
        if unread or len(named) > 1:
            return []
        psg = read_psg(named[0], self.settings)
        if (wrist := psg_as_wrist(named[0], psg, next(iter(moving), None))) is None:
            return []
        self._psg_alone = replace(psg, alone=True)
        return [wrist]

    def _read_device(self, device: str, sources: list[Source]) -> list[Wrist]:
        alone, selection, named = len(self.source.files) == 1, self.source.selection, []
        for side, rows in selection.rows.items():
            wrists, others = wrists_in(
                sources, self.settings, alone, self.reducer, selection.person, rows
            )
            self.others |= others
            named += [
                replace(wrist, device=_device_name(device, side, wrist.device) or "main")
                for wrist in wrists
            ]
        return named

    def no_wrists(self) -> WristsleepError:
        """Return the error for a recording without wrist data."""
        causes = [cause for file, cause in self.others.items() if cause and is_table(file.name)]
        names = ", ".join(other.name for other in list(self.others)[:5])
        where = f" in {names}" if names else ""
        return WristsleepError(
            causes[0]
            if causes
            else f"{self.source.path}: no wrist data were recognised{where}. A recording needs "
            "accel.csv, motion.csv, ppg.csv, beats.csv, heart_rate.csv, a device's export, or a "
            "PSG with an ECG or a pulse wave. "
            "A table needs a header, such as time,bpm or time,stage. Name unusual columns under "
            "[reading.columns] in the configuration."
        )

    def read_psg(self) -> Psg | None:
        """Return the PSG, if there is one."""
        if self._psg_alone:
            return self._psg_alone
        file = self._only("PSG", self.psgs)
        return read_psg(file, self.settings) if file else None

    def read_hypnogram(self) -> Hypnogram | None:
        """Return the hypnogram on its own clock.

        A file named for it outranks the PSG's annotations, and those outrank any other file.
        """
        named = list(filter(_is_named_hypnogram, self._candidates))
        if file := self._only("hypnogram", named):
            hypnogram, kind = hypnograms.read_hypnogram(file, self.settings)
            self.scored_in = f"{kind} in {file.name}"
            return hypnogram
        psg = self._only("PSG", self.psgs)
        if psg and (annotated := read_from_start(psg, self.settings)) is not None:
            self.scored_in = f"{hypnograms.EDF.name} in {psg.name}"
            return annotated
        return self._unnamed_hypnogram()

    def joined(
        self, wrists: list[Wrist], psg: Psg | None, hypnogram: Hypnogram | None
    ) -> Recording:
        """Return the parts as one recording on shared clocks."""
        source = self.source
        notes = (*source.notes, *self.notes)
        noted = (replace(w, notes=(*w.notes, *notes, *self._passed_over(w))) for w in wrists)
        recording = Recording(
            source.name, source.subject, tuple(noted), psg, hypnogram, source.covariates
        )
        with naming(str(source.path)):
            return on_shared_clocks(recording, self.settings.timezone)

    def _by_folder(self) -> dict[str, list[Path]]:
        """Group the wrist files by the device's folder; "" is the recording's own."""
        folders = defaultdict(list)
        for file in (file for file in self.source.files if self._may_be_wrist(Source(file))):
            parts = file.relative_to(self.source.path).parts
            inside = parts[1:] and not self.source.one_device
            folders[readable(parts[0]) if inside else ""].append(file)
        return folders

    def _may_be_wrist(self, file: Source) -> bool:
        return not _is_named_hypnogram(file) and file not in self.psgs

    def _unnamed_hypnogram(self) -> Hypnogram | None:
        scored = {}
        for file in self.others:
            kind = hypnograms.format_of(file, self.settings)
            if kind and (stages := hypnograms.read_stages(file, kind, self.settings)) is not None:
                scored[file] = stages, kind.name
        if not (only := self._only("hypnogram", list(scored))):
            return None
        del self.others[only]
        self.scored_in = f"{scored[only][1]} in {only.name}"
        self.notes.append(f"The reference stages are those of {only.name}.")
        return scored[only][0]

    def _passed_over(self, wrist: Wrist) -> list[str]:
        """Name the files that look like data and were not used, with the first known cause."""
        described = {stem(file.name) for file in self.source.files if file.suffix != ".json"}
        unused = {
            file: cause
            for file, cause in self.others.items()
            if not (file.name.endswith(".json") and stem(file.name) in described)
            and ".gt3x/" not in route_of(file).lower()  # Its members are one file to its user.
            and looks_like_data(file)
        }
        if not unused:
            return []
        names = first_few([readable(file.name) for file in unused], 5)
        causes = [cause for file, cause in unused.items() if cause and is_table(file.name)]
        if wrist.has_heart == wrist.has_motion:
            return [" ".join([f"Not used: {names}.", *causes[:1]])]
        lack = "motion" if wrist.has_heart else "heart signal"
        return [" ".join([f"Not used, as no {lack} was recognised there: {names}.", *causes[:1]])]

    def _only(self, what: str, files: Sequence[Source]) -> Source | None:
        # A zip beside its unpacked content holds the same files again.
        unpacked = {
            (file.name, file.size) for file in files if not file.member and file.path.exists()
        }
        files = [f for f in files if not f.member or (f.name, f.size) not in unpacked]
        named = [file for file in files if stem(file.name).lower() == what.lower()] or files
        if len(named) > 1:
            one, other = (f.path.relative_to(self.source.path) / f.member for f in named[:2])
            raise WristsleepError(
                f"{self.source.path}: {one} and {other} could each be its {what}. Give each night "
                f"a folder of its own, with one file named {what.lower()}{one.suffix}."
            )
        return named[0] if named else None


def _is_named_hypnogram(file: Source) -> bool:
    """The name may be that of the zip that holds it."""
    return any(map(hypnograms.is_named_so, (file.name, file.path.name)))


def _device_name(*parts: str) -> str:
    return "-".join(filter(None, parts))


@contextmanager
def _failing_alone(wrists: list[Wrist], device: str, only: bool) -> Iterator[None]:
    """Unless it is the only one, a device that cannot be read is a wrist whose note says why."""
    try:
        yield
    except WristsleepError as error:
        if only or isinstance(error, UsageError):
            raise
        wrists.append(Wrist(device=device or "main", notes=(str(error),)))
