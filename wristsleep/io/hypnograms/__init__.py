"""The hypnogram files of scoring software, recognised by content.

A new format is one module here and one row of `FORMATS`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.edf.header import starts_like_edf
from wristsleep.io.hypnograms import annotations, domino, luna, plain, tabular, xml_exports
from wristsleep.io.tables.archives import ZIP_MAGIC
from wristsleep.io.tables.cells import named_cells
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import sniff


@dataclass(frozen=True)
class Format:
    """A kind of hypnogram file. `read` returns None for a file of that kind without stages."""

    name: str
    read: Callable[[Source, ReadingSettings], Hypnogram | None]
    signature: str = ""
    """Found in the file's name, a line end, and its first lines."""


EDF = Format("EDF+ annotations", annotations.read)
PLAIN = Format("plain list", plain.read)
TABLE = Format("table of stages", tabular.read)
FORMATS = (
    Format("NSRR XML", xml_exports.read_nsrr, r"<PSGAnnotation\b"),
    Format("Profusion XML", xml_exports.read_profusion, r"<CMPStudyConfig\b"),
    Format("RemLogic XML", xml_exports.read_remlogic, r"<EventExport\b|<Type\b[^<>]*>SLEEP-"),
    Format("Domino", domino.read, r"(?im)^Signal ID:(?!.*reliab).*(profil|stag|hypno)"),
    Format("RemLogic", tabular.read, r"(?i)\A.*\n.*\b(RemLogic|Embla|Somnologica)\b"),
    Format("Luna", luna.read, r"(?i)\A.*\.annot(\.gz)?\n|\n(# ?)?class\s+(instance|start)\s"),
    Format("BIDS events", tabular.read, r"\A.*\nonset\tduration\b"),
    Format("Noxturnal", tabular.read, r"\A.*\n.*\n\[\][,;\t]\[\]"),
)


def is_named_so(name: str) -> bool:
    """Tell whether a file's name says that it is a hypnogram. A JSON beside one describes it."""
    return "hypnogram" in name.lower() and not name.lower().endswith(".json")


def format_of(source: Source, settings: ReadingSettings) -> Format | None:
    """Return the kind of hypnogram that a file looks like."""
    if starts_like_edf(source.read(256)):
        return EDF
    if source.read(4) == ZIP_MAGIC and not source.is_workbook:
        return None
    try:
        if source.read(4) != b"PAR1":
            # A wrong encoding is for the format's reader to report.
            text = sniff(source, settings.encoding)
            for kind in FORMATS:
                if re.search(kind.signature, f"{source.name}\n{text}"):
                    return kind
            if plain.recognises(text, settings):
                return PLAIN
        table = tabular.open_scoring(source, settings, errors="replace")
        return TABLE if tabular.recognises(table) else None
    except UsageError:
        raise
    except WristsleepError:
        return None


def read_stages(source: Source, kind: Format, settings: ReadingSettings) -> Hypnogram | None:
    """Return a file's hypnogram; None if it holds only other events."""
    with named_cells(source):
        hypnogram = kind.read(source, settings)
    return None if hypnogram is None else in_zone(hypnogram, settings.timezone)


def read_hypnogram(source: Source, settings: ReadingSettings) -> tuple[Hypnogram, str]:
    """Return the hypnogram of a file that must hold one, and the name of its format."""
    kind = format_of(source, settings) or TABLE
    hypnogram = read_stages(source, kind, settings)
    if hypnogram is None:
        raise no_stages(source)
    return hypnogram, kind.name


def no_stages(source: Source) -> WristsleepError:
    """Return the error for a file that should hold stages and does not."""
    return WristsleepError(
        f"{source}: holds no sleep stages. Export the scoring with it, or give the meaning of its "
        "labels under [reading.stage_labels] in the configuration."
    )


def in_zone(hypnogram: Hypnogram, zone: str) -> Hypnogram:
    """Turn a local start into Unix time, if the zone is known."""
    clock, shift_s = hypnogram.clock.in_zone(zone, hypnogram.start_s, hypnogram.end_s)
    return replace(hypnogram, start_s=hypnogram.start_s + shift_s, clock=clock)
