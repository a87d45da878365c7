"""Stages among the annotations of an EDF+ or BDF+ file."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from wristsleep.core.clock import TIME_OF_DAY, Clock
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.limits import DAY_S
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.edf.psg import Annotations, read_annotations
from wristsleep.io.hypnograms.events import from_events
from wristsleep.io.tables.cells import named_cells
from wristsleep.io.tables.sources import Source


def read(source: Source, settings: ReadingSettings) -> Hypnogram | None:
    """Return the stages on the clock of the file's own header."""
    annotations = read_annotations(source)
    hypnogram = _from_start(source, annotations, settings)
    if hypnogram is None:
        return None
    if annotations.start_known:
        start_s, clock = annotations.start_s, annotations.clock
    else:
        # Anonymisers withhold the date, and either keep the time of day or write midnight.
        start_s = annotations.start_s % DAY_S
        clock = TIME_OF_DAY if start_s >= 1 else Clock()
    return replace(hypnogram, start_s=start_s + hypnogram.start_s, clock=clock)


def read_from_start(source: Source, settings: ReadingSettings) -> Hypnogram | None:
    """Return the stages in seconds from the file's start."""
    return _from_start(source, read_annotations(source), settings)


def _from_start(
    source: Source, annotations: Annotations, settings: ReadingSettings
) -> Hypnogram | None:
    if not annotations.items:
        return None
    onset_s, duration_s, texts = zip(*annotations.items, strict=True)
    with named_cells(source):
        return from_events(
            source, np.array(onset_s), np.array(duration_s), pa.array(texts), Clock(), settings
        )
