"""Empatica EmbracePlus raw data: Avro files of about half an hour each."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.recording import Acceleration, Beats, Ppg, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices.export import Export
from wristsleep.io.tables.sources import Source

COMPANIONS = r"/(digital_biomarkers|metadata)/.*\.csv$"
FOLDERS = "raw_data|v6|digital_biomarkers"

_NAME = re.compile(r"(.+)_(\d{10})\.avro")


def recognises(source: Source, head: bytes) -> bool:
    """Look for an Avro file whose schema is Empatica's."""
    return head.startswith(b"Obj\x01") and b"empatica" in head.lower()


def people(source: Source, settings: ReadingSettings) -> list[str]:
    """Return the participant's id, which opens the file's name."""
    named = _NAME.fullmatch(source.name)
    return [named[1]] if named else []


def in_order(sources: list[Source]) -> list[Source]:
    """Sort the files by the start that ends each name."""
    return sorted(sources, key=lambda s: int(named[2]) if (named := _NAME.fullmatch(s.name)) else 0)


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the PPG, the acceleration and the vendor's beats, each from its own start."""
    for session in _sessions(source):
        raw = session["rawData"]
        pulse = np.array(raw["bvp"]["values"], np.float32)
        peaks_s = np.array(raw["systolicPeaks"]["peaksTimeNanos"], np.int64) / 1e9
        xyz_g = _acceleration(raw["accelerometer"])
        ppg = Ppg(_times(source, raw["bvp"], len(pulse)), pulse)
        acceleration = Acceleration(_times(source, raw["accelerometer"], len(xyz_g)), xyz_g)
        starts_s = [*ppg.time_s[:1], *acceleration.time_s[:1], *peaks_s[:1]]
        if starts_s:
            yield Wrist(
                clock=Clock("zoned", ((float(min(starts_s)), int(session.get("timezone", 0))),)),
                ppg=ppg,
                acceleration=acceleration,
                beats=Beats(peaks_s, np.full(len(peaks_s), np.nan)),
            )


def _sessions(source: Source) -> Iterator[Any]:
    import fastavro

    with source.unpacked() as file:
        try:
            yield from fastavro.reader(file)
        except Exception as error:
            # fastavro has no error of its own for a damaged file: it raises whatever it meets.
            raise ValueError("not valid Avro") from error


def _times(source: Source, stream: dict[str, Any], samples: int) -> Floats:
    if samples == 0:
        return np.empty(0)
    rate_hz = stream["samplingFrequency"]
    limits.check_rate(source, rate_hz)
    return np.asarray(stream["timestampStart"] / 1e6 + np.arange(samples) * (1 / rate_hz))


def _acceleration(stream: dict[str, Any]) -> Floats:
    counts = np.stack([np.array(stream[axis], np.float32) for axis in "xyz"], axis=1)
    scale = stream["imuParams"]
    if len(counts) == 0:
        return counts
    # Schemas from 6.5 state the factor, and their ranges no longer give it.
    return counts * float(
        scale.get("conversionFactor")
        or (scale["physicalMax"] - scale["physicalMin"])
        / (scale["digitalMax"] - scale["digitalMin"])
    )
