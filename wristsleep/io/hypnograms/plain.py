"""A list with one stage for each epoch and no times, such as Luna's `.eannot`."""

import re

import pyarrow as pa

from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.hypnograms import labels, plausibility
from wristsleep.io.hypnograms.grid import from_labels
from wristsleep.io.tables.columns import names_of, plain_name
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import whole_text


def recognises(head: str, settings: ReadingSettings) -> bool:
    """Look for lines that are mostly stages."""
    added = labels.configured_stages(settings)
    known = [
        labels.named_stage(line) is not None
        or re.fullmatch(r"-?\d(\.0*)?", line)
        or line.casefold() in added
        for line in _entries(head, settings)[:200]
        if line
    ]
    return sum(map(bool, known)) > len(known) / 2


def read(source: Source, settings: ReadingSettings) -> Hypnogram | None:
    """Count epochs from 0 s. Comments may give the epoch length and what the integers mean."""
    text = whole_text(source, settings.encoding)
    comments = " ".join(re.findall(r"(?m)^[ \t]*#(.*)", text))
    stated = re.search(
        r"(?:per|every|epochs? (?:of|length:?)) (\d+) ?s(?:ec(?:onds?)?)?\b", comments
    )
    epoch_s = settings.epoch_s or (float(stated[1]) if stated else EPOCH_S)
    limits.check_duration(source, epoch_s * (text.count("\n") // 2))  # Before it is split.
    entries = _entries(text, settings)
    entries = entries if any(entries[1::2]) else entries[::2]  # Doubled line ends.
    if "" in entries[1:]:
        raise WristsleepError(
            f"{source}: the blank line after epoch {entries.index('')} may be an epoch or not. "
            "Remove it, or write ? for an unscored epoch."
        )
    limits.check_epoch(source, epoch_s)
    limits.check_duration(source, epoch_s * len(entries))
    if source.name.lower().endswith(".eannot"):
        entries = ["?" if entry == "L" else entry for entry in entries]  # Lights on.
    stages = from_labels(pa.array(entries, pa.string()), settings, _legend(comments))
    hypnogram = Hypnogram(stages, 0.0, epoch_s)
    if not (settings.epoch_s or stated):
        plausibility.check_counted(source, hypnogram)
    return hypnogram if len(stages) else None


def _entries(text: str, settings: ReadingSettings) -> list[str]:
    lines = [line.strip(' \t",;') for line in text.split("\n") if not line.lstrip().startswith("#")]
    entries = "\n".join(lines).strip("\n").split("\n")
    headed = plain_name(entries[0]) in names_of(["stage", "event"], settings.columns)
    return entries[1:] if headed else entries


def _legend(comments: str) -> dict[int, Stage]:
    """Read a key such as `0: Wake, 1: N1`."""
    pairs = re.findall(r"(?<![\w.])(-?\d) ?[:=] ?([A-Za-z]\w*(?: \d\b(?! ?[:=]))?)", comments)
    stages = {int(number): labels.named_stage(label) for number, label in pairs}
    return {number: stage for number, stage in stages.items() if stage is not None and pairs[1:]}
