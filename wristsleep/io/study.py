"""Read a recording: its wrists, its PSG and its hypnogram."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.recording import Psg, Recording, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io import hypnograms
from wristsleep.io.archives import opened
from wristsleep.io.clocks import on_shared_clocks
from wristsleep.io.devices import read_device_files
from wristsleep.io.edf import is_psg, read_psg
from wristsleep.io.hypnograms.annotations import read_from_start
from wristsleep.io.layout import RecordingSource, find_recordings, is_export, readable, stem
from wristsleep.io.sources import Source
from wristsleep.io.streams import has_heart, has_motion
from wristsleep.io.wrist_files import read_wrists
from wristsleep.io.wrist_tables import is_table

__all__ = ["Contents", "RecordingSource", "find_recordings", "read_recording"]

_EDF = (".edf", ".bdf", ".rec")


def read_recording(
    source: RecordingSource, settings: ReadingSettings, with_psg: bool = True
) -> Recording:
    """Return a recording whose clocks can be compared, or aligned by its ECG.

    One of several devices that cannot be read is a wrist without signals, whose note says why.
    Without `with_psg`, the hypnogram is read only if it needs no PSG and gives no trouble.
    """
    contents = Contents(source, settings)
    wrists = contents.read_wrists()
    if with_psg:
        return contents.joined(wrists, contents.read_psg(), contents.read_hypnogram())
    try:
        return contents.joined(wrists, None, None if contents.psgs else contents.read_hypnogram())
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
    others: dict[Source, str] = field(default_factory=dict)
    """The files found to hold nothing of use, and what kept each from being read, if anything."""
    scored_in: str = ""
    """The hypnogram's format and file."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def psgs(self) -> list[Path]:
        """The files that could be the PSG."""
        edfs = (file for file in self._unscored if file.suffix.lower() in _EDF)
        return [file for file in edfs if stem(file.name).lower() == "psg" or is_psg(file)]

    @cached_property
    def _unscored(self) -> list[Path]:
        return [file for file in self.source.files if not hypnograms.is_named_so(file.name)]

    def read_wrists(self) -> list[Wrist]:
        """Return each device's signals, on its own clock."""
        wrists = self.find_wrists()
        if not wrists:
            raise self.no_wrists()
        if not any(has_heart(wrist) or has_motion(wrist) for wrist in wrists):
            raise WristsleepError(" ".join(note for wrist in wrists for note in wrist.notes))
        return wrists

    def find_wrists(self) -> list[Wrist]:
        """Like `read_wrists`, but there may be none."""
        folders = self._by_folder()
        wrists = []
        for folder, files in sorted(folders.items()):
            try:
                with opened(files) as sources:
                    found, others = read_wrists(sources, self.settings, len(self.source.files) == 1)
            except WristsleepError as error:
                if len(folders) == 1 or isinstance(error, UsageError):
                    raise
                found, others = [Wrist(notes=(str(error),))], {}
            self.others |= others
            names = ("-".join(filter(None, [folder, wrist.device])) or "main" for wrist in found)
            wrists += [replace(w, device=name) for w, name in zip(found, names, strict=True)]
        if not wrists and self.psgs:  # A wearable that also records an ECG looks like a PSG.
            wrists = read_device_files(self.psgs, self.settings)[0]
        return [replace(wrists[0], device="")] if len(wrists) == 1 else wrists

    def no_wrists(self) -> WristsleepError:
        """Return the error for a recording without wrist data."""
        causes = [cause for file, cause in self.others.items() if cause and is_table(file.name)]
        names = ", ".join(other.name for other in list(self.others)[:5])
        where = f" in {names}" if names else ""
        return WristsleepError(
            causes[0]
            if causes
            else f"{self.source.path}: no wrist data were recognised{where}. A recording needs "
            "accel.csv, motion.csv, ppg.csv, beats.csv, heart_rate.csv or a device's export. "
            "Name unusual columns under [reading.columns] in the configuration."
        )

    def read_psg(self) -> Psg | None:
        """Return the PSG, if there is one."""
        path = self._only("PSG", self.psgs)
        return read_psg(path, self.settings) if path else None

    def read_hypnogram(self) -> Hypnogram | None:
        """Return the hypnogram on its own clock.

        A file named for it outranks the PSG's annotations, and those outrank any other file.
        """
        named = [file for file in self.source.files if hypnograms.is_named_so(file.name)]
        if path := self._only("hypnogram", named):
            hypnogram, kind = hypnograms.read_hypnogram(Source(path), self.settings)
            self.scored_in = f"{kind} in {path.name}"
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
        noted = (replace(w, notes=(*w.notes, *self.notes, *self._passed_over(w))) for w in wrists)
        recording = Recording(
            source.name, source.subject, tuple(noted), psg, hypnogram, source.covariates
        )
        try:
            return on_shared_clocks(recording, self.settings.timezone)
        except WristsleepError as error:
            raise WristsleepError(f"{source.path}: {error}") from None

    def _by_folder(self) -> dict[str, list[Path]]:
        """Group the wrist files by the device's folder; "" is the recording's own."""
        export = self.source.path.is_dir() and is_export(self.source.path)
        folders, psgs = defaultdict(list), set(self.psgs)
        for file in (file for file in self._unscored if file not in psgs):
            parts = file.relative_to(self.source.path).parts
            folders[readable(parts[0]) if parts[1:] and not export else ""].append(file)
        return folders

    def _unnamed_hypnogram(self) -> Hypnogram | None:
        for file in (file for file in self.others if file.member):
            if hypnograms.is_named_so(file.name) or file.name.lower().endswith(_EDF):
                raise WristsleepError(
                    f"{file}: PSGs and hypnograms are not read in a zip. Unpack it."
                )
        found = {}
        for file in (file for file in self.others if not file.member):
            kind = hypnograms.format_of(file, self.settings)
            if kind and (stages := hypnograms.read_stages(file, kind, self.settings)) is not None:
                found[file.path] = stages, kind.name
        if not (path := self._only("hypnogram", list(found))):
            return None
        del self.others[Source(path)]
        self.scored_in = f"{found[path][1]} in {path.name}"
        self.notes.append(f"The reference stages are those of {path.name}.")
        return found[path][0]

    def _passed_over(self, wrist: Wrist) -> list[str]:
        """Where a kind of signal is missing, it may be in a table that was not understood."""
        names = [file.name for file in self.others if is_table(file.name)]
        if not names or has_heart(wrist) == has_motion(wrist):
            return []
        lack = "motion" if has_heart(wrist) else "heart signal"
        return [f"No {lack} was recognised in {', '.join(names[:5])}."]

    def _only(self, what: str, paths: Sequence[Path]) -> Path | None:
        named = [path for path in paths if stem(path.name).lower() == what.lower()] or paths
        if len(named) > 1:
            shown = " and ".join(str(path.relative_to(self.source.path)) for path in named[:2])
            raise WristsleepError(
                f"{self.source.path}: {shown} could each be its {what}. Give each night a folder "
                f"of its own, with one file named {what.lower()}{named[0].suffix}."
            )
        return named[0] if named else None
