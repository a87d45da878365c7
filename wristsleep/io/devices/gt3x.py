"""ActiGraph .gt3x files: a zip of info.txt and log.bin (ActiGraph's "GT3X File Format").

Firmware before 3.0 wrote activity.bin in place of log.bin: samples alone, without a gap.
"""

import json
import struct
from collections.abc import Iterator
from itertools import chain, groupby, islice
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Acceleration, Wrist
from wristsleep.io.devices.export import Export
from wristsleep.io.tables.blocks import blocks
from wristsleep.io.tables.sources import Source

COMPANIONS = r"/(info\.txt|log\.txt|(epoch|lux|eeprom|metadata)(\.bin)?|\w*calibration\.json)$"

_SEPARATOR = 0x1E
_RECORD_HEADER = struct.Struct("<xBIH")
_LONGEST_RECORD = _RECORD_HEADER.size + 0xFFFF + 1
_PACKED_YXZ, _EVENT, _SHORTS_XYZ, _PACKED_XYZ = 0, 3, 26, 27
_SAMPLE_BITS = {_PACKED_YXZ: 36, _SHORTS_XYZ: 48, _PACKED_XYZ: 36}
_IDLE_BEGINS, _IDLE_ENDS = b"\x08", b"\x09"
_TICKS_AT_1970 = 621_355_968 * 10**9
_CLOCK = Clock("local")


class _Record(NamedTuple):
    kind: int
    stamp_s: int
    payload: bytes


def recognises(source: Source, head: bytes) -> bool:
    """Look for the member of the archive that holds the samples."""
    return source.name == "activity.bin" or (source.name == "log.bin" and head[:1] == b"\x1e")


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the acceleration, with the stretches of idle sleep mode declared as stillness."""
    info = _info(source, export)
    rate_hz = float(info["Sample Rate"])
    limits.check_rate(source, rate_hz)
    older = info.get("Serial Number", "").startswith(("NEO", "CLE", "MRA"))
    per_g = float(info.get("Acceleration Scale", "341" if older else "256").replace(",", "."))
    if not (rate_hz >= 30 and 64 <= per_g <= 2**15):
        raise ValueError("the sampling rate or scale is impossible")
    if source.name == "activity.bin":
        parts = _continuous(source, ticks_to_seconds(info["Start Date"]), rate_hz, per_g)
    else:
        parts = _logged(source, ticks_to_seconds(info.get("Last Sample Time", "0")), rate_hz, per_g)
    for part in parts:
        yield Wrist(clock=_CLOCK, acceleration=part)


def _info(source: Source, export: Export) -> dict[str, str]:
    beside = {other.name: other for other in export.others if _folder(other) == _folder(source)}
    if "info.txt" not in beside:
        raise WristsleepError(f"{source}: info.txt is missing. Give the whole .gt3x file.")
    calibration = beside.get("calibration.json")
    if calibration and not json.loads(calibration.read(1 << 20)).get("isCalibrated", True):
        raise WristsleepError(
            f"{source.path}: its samples are not calibrated. Export it from ActiLife as raw CSV."
        )
    lines = beside["info.txt"].read(1 << 16).decode("utf-8-sig", "replace").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def _folder(source: Source) -> object:
    return (source.archive, PurePosixPath(source.member or source.path).parent)


def ticks_to_seconds(ticks: str | int) -> float:
    """Return .NET's count of 100 ns since the year 1 as seconds since 1970."""
    return (int(ticks) - _TICKS_AT_1970) / 10**7


def _continuous(
    source: Source, start_s: float, rate_hz: float, per_g: float
) -> Iterator[Acceleration]:
    done = 0
    # Nine bytes hold two whole samples.
    for block in blocks(source, 9 << 17):
        xyz_g = _counts(_PACKED_YXZ, [block]) / per_g
        yield Acceleration(start_s + np.arange(done, done + len(xyz_g)) / rate_hz, xyz_g)
        done += len(xyz_g)


def _logged(source: Source, end_s: float, rate_hz: float, per_g: float) -> Iterator[Acceleration]:
    idle: list[tuple[float, float]] = []
    seconds = _activity(_records(source), end_s, idle)
    for (kind, _), alike in groupby(seconds, lambda record: (record.kind, len(record.payload))):
        while batch := list(islice(alike, 2048)):
            xyz_g = _counts(kind, [record.payload for record in batch]) / per_g
            within_s = np.arange(len(xyz_g) // len(batch)) / rate_hz
            time_s = np.add.outer([record.stamp_s for record in batch], within_s)
            yield Acceleration(time_s.ravel(), xyz_g)
    yield Acceleration(np.empty(0), np.empty((0, 3), np.float32), tuple(idle))


def _activity(
    records: Iterator[_Record], end_s: float, idle: list[tuple[float, float]]
) -> Iterator[_Record]:
    """Yield the records of samples, and add each stretch of idle sleep mode to `idle`."""
    idle_from_s = None
    for record in records:
        # A record too short for a sample marks a USB connection.
        sampled = 8 * len(record.payload) >= _SAMPLE_BITS.get(record.kind, np.inf)
        event = record.payload if record.kind == _EVENT else b""
        if idle_from_s is not None and (sampled or event == _IDLE_ENDS):
            idle.append((idle_from_s, float(record.stamp_s)))
            idle_from_s = None
        elif idle_from_s is None and event == _IDLE_BEGINS:
            idle_from_s = float(record.stamp_s)
        if sampled:
            yield record
    if idle_from_s is not None:
        # The log may go on until the download, and a flat battery may end it before its time.
        stop_s = end_s if end_s > idle_from_s else np.inf
        idle.append((idle_from_s, min(stop_s, float(record.stamp_s))))


def _records(source: Source) -> Iterator[_Record]:
    """Yield the records whose checksums hold, and find the next one after any that does not."""
    held = b""
    for block in chain(blocks(source, 1 << 21), [b""]):
        data = held + block
        # The XOR of any stretch is that of two of these.
        xor = b"\0" + np.bitwise_xor.accumulate(np.frombuffer(data, np.uint8)).tobytes()
        limit = max(0, len(data) - (_LONGEST_RECORD if block else _RECORD_HEADER.size))
        position = 0
        while (start := data.find(_SEPARATOR, position, limit)) >= 0:
            kind, stamp_s, size = _RECORD_HEADER.unpack_from(data, start)
            end = start + _RECORD_HEADER.size + size + 1
            # One stretch in 256 passes the checksum by chance, so look at what follows too.
            closed = data[end : end + 1] in (b"\x1e", b"\0", b"")
            if end <= len(data) and xor[start] ^ xor[end] == 0xFF and closed:
                yield _Record(kind, stamp_s, data[start + _RECORD_HEADER.size : end - 1])
                position = end
            else:
                position = start + 1
        held = data[max(position, limit) :]


def _counts(kind: int, payloads: list[bytes]) -> Floats:
    """Unpack payloads of one kind and length into samples by x, y, z."""
    rows = np.frombuffer(b"".join(payloads), np.uint8).reshape(len(payloads), -1)
    values = 3 * (8 * rows.shape[1] // _SAMPLE_BITS[kind])
    if kind == _SHORTS_XYZ:
        return rows[:, : 2 * values].view("<i2").astype(np.float32).reshape(-1, 3)
    # Three bytes hold two signed 12-bit numbers, most significant bit first.
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 3))).astype(np.int16)
    a, b, c = padded[:, 0::3], padded[:, 1::3], padded[:, 2::3]
    pairs = np.stack([a << 8 | b, b << 12 | c << 4], axis=2) >> 4
    counts = pairs.reshape(len(rows), -1)[:, :values].astype(np.float32).reshape(-1, 3)
    return counts[:, [1, 0, 2]] if kind == _PACKED_YXZ else counts
