"""The data records of an EDF or BDF file: samples, onsets and annotations.

Records are read a few megabytes at a time, and only the wanted channels are kept, so that memory
follows those channels and not the size of the file.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Segment
from wristsleep.io.edf.header import EdfSignal, Header, edf_text

_CHUNK_BYTES = 1 << 22

# A time-stamped annotation list (Kemp and Olivan 2003, section 2.2.2).
_ONSET = rb"([+-]\d{1,12}(?:\.\d*)?)"
_STAMP = re.compile(_ONSET + rb"\x14\x14")
_TAL = re.compile(_ONSET + rb"(?:\x15(\d{1,12}(?:\.\d*)?)?)?\x14([^\0]*)")


class Annotation(NamedTuple):
    """An event. Its duration is 0 where the file gives none."""

    onset_s: float
    duration_s: float
    text: str


def _chunks(header: Header, *spans: range) -> Iterator[NDArray[np.uint8]]:
    """Yield records by bytes. The file is opened once, since a zip is inflated from its start."""
    step = max(1, _CHUNK_BYTES // header.record_bytes)
    with header.source.open() as file:
        for first, end in ((first, span.stop) for span in spans for first in span[::step]):
            file.seek(header.data_start + first * header.record_bytes)
            count = min(step, end - first)
            chunk = file.read(count * header.record_bytes)
            if len(chunk) < count * header.record_bytes:
                raise EOFError("it ends early")
            yield np.frombuffer(chunk, np.uint8).reshape(count, -1)


def read_samples(
    header: Header, signals: Sequence[EdfSignal], *spans: range
) -> Iterator[list[Floats]]:
    """Yield records by samples for each signal: physical values, or digital if it has no scale."""
    for rows in _chunks(header, *spans):
        yield [_scaled(rows[:, signal.columns], signal) for signal in signals]


def read_channel(header: Header, signal: EdfSignal) -> Floats:
    """Return records by samples for one signal."""
    records = range(header.records)
    limits.check_samples(header.source, len(records) * signal.samples)
    samples, done = np.empty((len(records), signal.samples), np.float32), 0
    for (part,) in read_samples(header, [signal], records):
        samples[done : done + len(part)] = part
        done += len(part)
    return samples


def _scaled(block: NDArray[np.uint8], signal: EdfSignal) -> Floats:
    if block.shape[1] == 2 * signal.samples:
        value = block.view("<i2").astype(np.float32)
    else:
        parts = block.view([("low", "<u2"), ("high", "i1")])
        value = parts["high"].astype(np.float32) * 65536 + parts["low"]
    if not math.isnan(signal.gain):
        value *= signal.gain
        value += signal.offset
    return value


def record_onsets(header: Header) -> Floats:
    """Return each record's start, in seconds from the start that the header gives."""
    if not header.discontinuous:
        return first_onset(header) + header.record_s * np.arange(header.records)
    onsets = _stamps(header, range(header.records))
    # Stamps are rounded, so neighbours may seem to overlap a little.
    if not (np.diff(onsets) >= header.record_s / 2).all() or np.isnan(onsets[0]):
        raise WristsleepError(
            f"{header.source}: it is discontinuous (EDF+D), but the times of its records are "
            "missing or out of order. Export it again, if possible as continuous EDF+."
        )
    return onsets


def first_onset(header: Header) -> float:
    """Return the fraction of a second by which the first record follows the header's start."""
    return float(np.nan_to_num(_stamps(header, range(1))[0]))


def _stamps(header: Header, records: range) -> Floats:
    """Read the time-keeping annotation that opens each record (section 2.2.4)."""
    keepers = [signal for signal in header.signals if signal.is_annotations][:1]
    if not keepers:
        return np.full(len(records), np.nan)
    rows = (row for chunk in _chunks(header, records) for row in chunk[:, keepers[0].columns])
    stamps = (_STAMP.match(row.tobytes()) for row in rows)
    return np.array([float(match[1]) if match else np.nan for match in stamps])


def read_events(header: Header) -> list[Annotation]:
    """Return the annotations in order of onset, timed from the first record."""
    signals = [signal for signal in header.signals if signal.is_annotations]
    origin_s = first_onset(header)
    events = []
    chunks = _chunks(header, range(header.records)) if signals else ()
    for block in (rows[:, signal.columns] for rows in chunks for signal in signals):
        # Most records hold only their time: no text follows any of their separators.
        after = block[:, 1:]
        block = block[((block[:, :-1] == 0x14) & (after != 0x14) & (after != 0)).any(axis=1)]
        # A list may fill its record to the last byte, so each record gets a closing zero.
        for onset, duration, texts in _TAL.findall(np.pad(block, ((0, 0), (0, 1))).tobytes()):
            events += [
                Annotation(float(onset) - origin_s, float(duration or 0), edf_text(text))
                for text in texts.split(b"\x14")
                if text.strip()
            ]
    return sorted(events, key=lambda event: event.onset_s)


def segments(header: Header, samples: Floats, onsets_s: Floats) -> tuple[Segment, ...]:
    """Split one channel's records wherever one does not follow on from the last."""
    rate_hz = samples.shape[1] / header.record_s
    breaks = np.flatnonzero(np.abs(np.diff(onsets_s) - header.record_s) > 0.5 / rate_hz) + 1
    return tuple(
        Segment(header.start_s + float(onsets_s[first]), rate_hz, part.ravel())
        for first, part in zip((0, *breaks), np.split(samples, breaks), strict=True)
    )
