"""The sleep profile that SOMNOmedics' Domino exports: a header, then `time; stage` lines."""

import re
from dataclasses import replace

import pyarrow as pa

from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.hypnograms.grid import from_labels, lay_out
from wristsleep.io.tables.cells import CellError
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import whole_text
from wristsleep.io.timestamps.times import CLOCK_UNIT, parse_times


def read(source: Source, settings: ReadingSettings) -> Hypnogram | None:
    """Read the rows. Older versions give them a time of day and no date."""
    lines = [line for line in whole_text(source, settings.encoding).split("\n") if line.strip()]
    rows = [line.partition(";") for line in lines if line.lstrip()[0].isdigit()]
    if not rows:
        return None
    for time, separator, _ in rows:
        if not separator:
            raise CellError(time, "has no stage after it. Export the file again")
    times, _, written = zip(*rows, strict=True)
    if re.match(r"\d\d\.\d\d\.\d{4}", times[0]):
        settings = replace(settings, date_order="dmy")  # Part of the format.
    time_s, clock = parse_times(pa.array(times), settings, source, CLOCK_UNIT)
    stages = from_labels(pa.array(written), settings)
    return lay_out(source, time_s, stages, clock).hypnogram(stages)
