"""Writing EDF+, for simulated polysomnograms and exported hypnograms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.io.edf.header import WITHHELD_DATE

_LAST_DATE = datetime(2085, 1, 1, tzinfo=UTC)
_MOST_ANNOTATION_SIGNALS = 64


@dataclass(frozen=True, eq=False)
class Channel:
    """A signal to write, at a whole number of samples a second."""

    label: str
    rate_hz: float
    value: Floats
    unit: str = ""


def write_edf(
    path: str | Path,
    start_s: float,
    signals: Sequence[Channel],
    annotations: Sequence[tuple[float, float, str]] = (),
) -> None:
    """Write an EDF+C file with empty patient fields; without signals, one of annotations alone.

    `start_s` is local time read as UTC. Outside 1985 to 2084, which EDF can hold, only its time of
    day is kept, and the date is withheld. Annotations are (onset_s from the start, duration_s,
    text). Signals are cut to the whole seconds that all of them cover.
    """
    import pyedflib

    seconds = min((int(len(s.value) // s.rate_hz) for s in signals), default=len(annotations))
    # EDFlib stores one annotation per record and annotation signal, and silently drops the rest.
    annotation_signals = max(1, math.ceil(len(annotations) / max(seconds, 1)))
    if annotation_signals > _MOST_ANNOTATION_SIGNALS or seconds == 0:
        raise WristsleepError(f"{path}: there is too little to write, or too many annotations.")
    whole_s, microseconds = divmod(round(start_s * 1e6), 10**6)
    with pyedflib.EdfWriter(str(path), len(signals), pyedflib.FILETYPE_EDFPLUS) as writer:
        writer.setSignalHeaders([_signal_header(signal) for signal in signals])
        writer.set_number_of_annotation_signals(annotation_signals)
        writer.setStartdatetime(_start(whole_s))
        # setStartdatetime scales microseconds wrongly; EDFlib counts in units of 100 ns.
        pyedflib.set_starttime_subsecond(writer.handle, 10 * microseconds)
        if signals:
            parts = [s.value[: round(seconds * s.rate_hz)].reshape(seconds, -1) for s in signals]
            for record in np.hstack(parts, dtype=np.float64):
                if writer.blockWritePhysicalSamples(record) < 0:
                    raise OSError(f"{path} could not be written")
        for onset_s, duration_s, text in annotations:
            writer.writeAnnotation(onset_s, duration_s, text)


def _start(whole_s: int) -> datetime:
    if WITHHELD_DATE.timestamp() <= whole_s < _LAST_DATE.timestamp():
        return datetime.fromtimestamp(whole_s, UTC).replace(tzinfo=None)
    return WITHHELD_DATE.replace(tzinfo=None) + timedelta(seconds=whole_s % 86400)


def _signal_header(signal: Channel) -> dict[str, Any]:
    # A whole number fits the header's eight characters exactly, so the scale is not rounded.
    limit = max(1, math.ceil(np.abs(signal.value).max()))
    return {
        "label": signal.label,
        "dimension": signal.unit,
        "sample_frequency": signal.rate_hz,
        "physical_min": -limit,
        "physical_max": limit,
        "digital_min": -32767,
        "digital_max": 32767,
        "transducer": "",
        "prefilter": "",
    }
