"""What was recognised in some input, and what would stop a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from wristsleep.batch.machine import memory_needed
from wristsleep.batch.runner import run_batch
from wristsleep.core.errors import UsageError, explain, printable
from wristsleep.core.recording import Recording, Spans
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
from wristsleep.io.wrist.names import is_table
from wristsleep.pipeline.arguments import SignalOptions, public, settings_with
from wristsleep.report import descriptions
from wristsleep.report.descriptions import Fact

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Inspection:
    """One recording or file. `str` lays it out as the command prints it."""

    name: str
    facts: list[Fact] = field(default_factory=list)
    """Pairs such as ("ppg", "24.9 Hz, ...")."""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What would stop a run."""
    recorded: list[tuple[str, Spans]] = field(default_factory=list, repr=False)
    """Each signal's stretches without a gap, in seconds from its device's first sample."""

    @property
    def lines(self) -> list[Fact]:
        """The facts, notes and problems, each after its label."""
        notes = [("note", note) for note in dict.fromkeys(self.notes)]
        problems = [("PROBLEM", problem) for problem in dict.fromkeys(self.problems)]
        return [*self.facts, *notes, *problems]

    def __str__(self) -> str:
        rows = (f"  {label:<13}{text}" for label, text in self.lines)
        return "\n".join(map(printable, (self.name, *rows)))

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """Record whatever goes wrong with the input, and carry on."""
        try:
            yield
        except UsageError:
            raise
        except Exception as error:
            self.problems.append(explain(error))


class Inspections(list[Inspection]):
    """An `Inspection` of each recording or file."""

    def plot(self) -> "Figure":
        """Draw when each signal was recorded, with its gaps."""
        from wristsleep.report.inspection import timeline

        return timeline.figure(
            [(f"{each.name} {label}", spans) for each in self for label, spans in each.recorded]
        )

    def _repr_html_(self) -> str:
        from wristsleep.report.inspection import findings_view

        return findings_view([(each.name, *line) for each in self for line in each.lines])


@public
def inspect(
    path: Path | str,
    settings: Settings | None = None,
    quick: bool = False,
    jobs: int | None = None,
    **options: Unpack[SignalOptions],
) -> Inspections:
    """Check input: say what was recognised, and what would stop a run. Nothing is written.

    Parameters
    ----------
    path
        A study, a recording, a device's export, a PSG, a hypnogram or an epoch table.
    settings
        The settings, if not the defaults.
    quick
        Only read the files. Otherwise beats are found and clocks aligned, as `extract` would.
    jobs
        The number of processes; by default, as many as cores and memory allow.
    **options
        The command's other options, such as `timezone`, `config` and `quiet`.

    Returns
    -------
    Inspections
        A list with the `name`, `facts`, `notes` and `problems` of each recording, or of each file
        that is no recording. Its `plot()` shows when each signal was recorded.

    Examples
    --------
    >>> with open("heart_rate.csv", "w") as file:
    ...     for row in ("time,bpm", "0,61", "5,60", "10,59"):
    ...         print(row, file=file)
    >>> (recording,) = wristsleep.inspect("heart_rate.csv", quick=True)
    >>> dict(recording.facts)["heart rate"]
    '3 samples every 5 s, no gaps; usually 60 bpm'
    """
    settings = settings_with(settings, options)
    path = Path(path).absolute()
    path = path / "epochs.csv" if (path / "epochs.csv").is_file() else path
    sources = find_recordings(path, settings.reading)
    work, memory = partial(_recording, settings, quick), memory_needed(s.files for s in sources)
    results = run_batch(work, sources, jobs=jobs, description="Inspecting", memory_bytes=memory)
    recordings = [inspection for inspection, _ in results]
    if any(worn for _, worn in results):
        return Inspections(recordings)
    return Inspections(_files(path, sources, settings) or recordings)


def _recording(settings: Settings, quick: bool, source: RecordingSource) -> tuple[Inspection, bool]:
    """Describe a recording, and tell whether it has wrist files, readable or not."""
    with Contents(source, settings.reading) as contents:
        return _contents(contents, settings, quick)


def _contents(contents: Contents, settings: Settings, quick: bool) -> tuple[Inspection, bool]:
    source, inspection = contents.source, Inspection(contents.source.name)
    if source.subject != source.name or source.covariates:
        inspection.facts.append(descriptions.subject(source.subject, source.covariates))
    wrists, psg, hypnogram, worn = [], None, None, True
    with inspection.noting_problems():
        wrists = contents.find_wrists()
        if not (worn := bool(wrists)):
            raise contents.no_wrists()
    inspection.facts.extend(fact for wrist in wrists for fact in descriptions.wrist(wrist))
    inspection.recorded.extend(row for wrist in wrists for row in descriptions.stretches(wrist))
    with inspection.noting_problems():
        psg = contents.read_psg()
        inspection.facts.extend(descriptions.psg(psg) if psg else [])
    with inspection.noting_problems():
        if (hypnogram := contents.read_hypnogram()) is not None:
            inspection.facts.extend(descriptions.hypnogram(hypnogram, contents.scored_in))
    if wrists and contents.others:
        inspection.facts.append(descriptions.unused([file.name for file in contents.others]))
    with inspection.noting_problems():
        _try_out(inspection, contents.joined(wrists, psg, hypnogram), settings, quick)
    return inspection, worn


def _try_out(inspection: Inspection, recording: Recording, settings: Settings, quick: bool) -> None:
    inspection.notes.extend(recording.psg.notes if recording.psg else ())
    if quick:
        for wrist in recording.wrists:
            (inspection.notes if wrist.formats else inspection.problems).extend(wrist.notes)
        return
    for result in recording_features(recording, settings):
        device = f"{result.device}: " if result.device else ""
        if result.features is None:
            inspection.problems.append(device + result.error)
            continue
        inspection.notes.extend(
            device + note for note in result.notes if note not in inspection.notes
        )
        covered = f"{len(result.features):,} epochs, {result.coverage:.0%} with usable data"
        inspection.facts.append(("coverage", device + covered))
        if clock := result.alignment:
            lag = f"wrist {clock.offset_s:+,.2f} s and {clock.drift_ppm:+.0f} ppm against the PSG"
            inspection.facts.append(("alignment", f"{device}{lag}, score {clock.score:.2f}"))


def _files(path: Path, sources: list[RecordingSource], settings: Settings) -> list[Inspection]:
    """Describe PSGs, hypnograms and epoch tables, unless they seem meant as recordings."""
    files = [file for source in sources for file in source.files]
    if path.is_file() or (not sources[1:] and device_of(path)):
        files = [path]
    elif any(stem(file.name).lower() == "psg" for file in files):
        return []
    described = {file: _file(file, str(file.relative_to(path.parent)), settings) for file in files}
    known = {file: each for file, each in described.items() if each.facts or each.problems}
    return (
        [] if any(is_table(file.name) for file in described.keys() - known) else [*known.values()]
    )


def _file(path: Path, name: str, settings: Settings) -> Inspection:
    inspection, reading = Inspection(name), settings.reading
    with inspection.noting_problems():
        if path.is_file() and is_psg(path):
            psg = read_psg(path, reading)
            inspection.facts.extend(descriptions.psg(psg))
            inspection.notes.extend(psg.notes)
            if (stages := read_from_start(Source(path), reading)) is not None:
                inspection.facts.extend(descriptions.hypnogram(stages, hypnograms.EDF.name))
        elif device := device_of(path):
            inspection.facts.extend(descriptions.nights(read_nights(path, reading), device))
        elif (kind := hypnograms.format_of(Source(path), reading)) or hypnograms.is_named_so(
            path.name
        ):
            nights = read_nights(path, reading, whole=True)
            inspection.facts.extend(descriptions.nights(nights, (kind or hypnograms.TABLE).name))
    return inspection
