"""What was recognised in some input, and what would stop a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from wristsleep.batch.machine import memory_needed
from wristsleep.batch.runner import run_batch
from wristsleep.core.errors import UsageError, explain
from wristsleep.core.recording import Recording
from wristsleep.core.settings import Settings
from wristsleep.features.recording import recording_features
from wristsleep.io import hypnograms
from wristsleep.io.devices import device_of
from wristsleep.io.edf.psg import is_psg, read_psg
from wristsleep.io.hypnograms.annotations import read_from_start
from wristsleep.io.nights.reader import read_nights
from wristsleep.io.study.layout import stem
from wristsleep.io.study.reader import Contents, RecordingSource, find_recordings
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.plain import is_table
from wristsleep.report import descriptions
from wristsleep.report.descriptions import Fact


@dataclass(frozen=True)
class Inspection:
    """One recording or file. `str` lays it out as the command prints it."""

    name: str
    facts: list[Fact] = field(default_factory=list)
    """Pairs such as ("ppg", "24.9 Hz, ...")."""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What would stop a run."""

    def __str__(self) -> str:
        notes = [("note", note) for note in dict.fromkeys(self.notes)]
        problems = [("PROBLEM", problem) for problem in dict.fromkeys(self.problems)]
        rows = (f"  {label:<13}{text}" for label, text in (*self.facts, *notes, *problems))
        return "\n".join(map(_printable, (self.name, *rows)))

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """Record whatever goes wrong with the input, and carry on."""
        try:
            yield
        except UsageError:
            raise
        except Exception as error:
            self.problems.append(explain(error))


def inspect(
    path: Path | str, settings: Settings | None = None, quick: bool = False, jobs: int | None = None
) -> list[Inspection]:
    """Describe each recording of a study, or each file that is no recording. Nothing is written.

    Unless `quick`, beats are found and clocks aligned, as `extract` would.
    """
    settings = settings or Settings()
    path = Path(path).absolute()
    path = path / "epochs.csv" if (path / "epochs.csv").is_file() else path
    sources = find_recordings(path, settings.reading)
    work, memory = partial(_recording, settings, quick), memory_needed(s.files for s in sources)
    results = run_batch(work, sources, jobs=jobs, description="Inspecting", memory_bytes=memory)
    recordings = [found for found, _ in results]
    if any(worn for _, worn in results):
        return recordings
    return _files(path, sources, settings) or recordings


def _recording(settings: Settings, quick: bool, source: RecordingSource) -> tuple[Inspection, bool]:
    """Describe a recording, and tell whether it has wrist files, readable or not."""
    with Contents(source, settings.reading) as contents:
        return _contents(contents, settings, quick)


def _contents(contents: Contents, settings: Settings, quick: bool) -> tuple[Inspection, bool]:
    source, found = contents.source, Inspection(contents.source.name)
    if source.subject != source.name or source.covariates:
        found.facts.append(descriptions.subject(source.subject, source.covariates))
    wrists, psg, hypnogram, worn = [], None, None, True
    with found.noting_problems():
        wrists = contents.find_wrists()
        if not (worn := bool(wrists)):
            raise contents.no_wrists()
    found.facts.extend(fact for wrist in wrists for fact in descriptions.wrist(wrist))
    with found.noting_problems():
        psg = contents.read_psg()
        found.facts.extend(descriptions.psg(psg) if psg else [])
    with found.noting_problems():
        if (hypnogram := contents.read_hypnogram()) is not None:
            found.facts.extend(descriptions.hypnogram(hypnogram, contents.scored_in))
    if wrists and contents.others:
        found.facts.append(descriptions.unused([file.name for file in contents.others]))
    with found.noting_problems():
        _try_out(found, contents.joined(wrists, psg, hypnogram), settings, quick)
    return found, worn


def _try_out(found: Inspection, recording: Recording, settings: Settings, quick: bool) -> None:
    found.notes.extend(recording.psg.notes if recording.psg else ())
    if quick:
        for wrist in recording.wrists:
            (found.notes if wrist.formats else found.problems).extend(wrist.notes)
        return
    for result in recording_features(recording, settings):
        device = f"{result.device}: " if result.device else ""
        if result.features is None:
            found.problems.append(device + result.error)
            continue
        found.notes.extend(device + note for note in result.notes if note not in found.notes)
        covered = f"{len(result.features):,} epochs, {result.coverage:.0%} with usable data"
        found.facts.append(("coverage", device + covered))
        if clock := result.alignment:
            lag = f"wrist {clock.offset_s:+,.2f} s and {clock.drift_ppm:+.0f} ppm against the PSG"
            found.facts.append(("alignment", f"{device}{lag}, score {clock.score:.2f}"))


def _files(path: Path, sources: list[RecordingSource], settings: Settings) -> list[Inspection]:
    """Describe PSGs, hypnograms and epoch tables, unless they seem meant as recordings."""
    files = [file for source in sources for file in source.files if stem(file.name) != "recordings"]
    if path.is_file() or (not sources[1:] and device_of(path)):
        files = [path]
    elif any(stem(file.name).lower() == "psg" for file in files):
        return []
    found = {file: _file(file, str(file.relative_to(path.parent)), settings) for file in files}
    known = {file: each for file, each in found.items() if each.facts or each.problems}
    return [] if any(is_table(file.name) for file in found.keys() - known) else [*known.values()]


def _file(path: Path, name: str, settings: Settings) -> Inspection:
    found, reading = Inspection(name), settings.reading
    with found.noting_problems():
        if path.is_file() and is_psg(path):
            psg = read_psg(path, reading)
            found.facts.extend(descriptions.psg(psg))
            found.notes.extend(psg.notes)
            if (stages := read_from_start(Source(path), reading)) is not None:
                found.facts.extend(descriptions.hypnogram(stages, hypnograms.EDF.name))
        elif device := device_of(path):
            found.facts.extend(descriptions.nights(read_nights(path, reading), device))
        elif (kind := hypnograms.format_of(Source(path), reading)) or hypnograms.is_named_so(
            path.name
        ):
            nights = read_nights(path, reading, whole=True)
            found.facts.extend(descriptions.nights(nights, (kind or hypnograms.TABLE).name))
    return found


def _printable(line: str) -> str:
    """Keep the control characters of a damaged file away from the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in line)
