"""Axivity AX3 and AX6 .cwa files (Open Movement's "AX3 technical documentation")."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Floats, Ints, runs
from wristsleep.core.clock import Clock
from wristsleep.core.recording import Acceleration, Wrist
from wristsleep.io.devices.export import Export
from wristsleep.io.tables.blocks import blocks
from wristsleep.io.tables.sources import Source

HEADER_BYTES = 1024
SECTOR = np.dtype(
    [
        ("magic", "S2"),
        ("length", "<u2"),
        ("fraction", "<u2"),
        ("session", "<u4"),
        ("sequence", "<u4"),
        ("stamp", "<u4"),
        ("scale", "<u2"),
        ("auxiliary", "<u4"),
        ("rate", "u1"),
        ("layout", "u1"),
        ("offset", "<i2"),
        ("count", "<u2"),
        ("samples", "u1", 480),
        ("checksum", "<u2"),
    ]
)
_SECTORS_AT_ONCE = 2048
_PACKED = 0x30
_SAMPLES_BY_LAYOUT = {_PACKED: 120, 0x32: 80, 0x62: 40}

Sectors = NDArray[np.void]


def recognises(source: Source, head: bytes) -> bool:
    """Look for the header's mark and its length."""
    return head.startswith(b"MD\xfc\x03")


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the acceleration, leaving a gap for each sector that fails its checksum."""
    clock, damaged = Clock("local"), 0
    for block in blocks(source, _SECTORS_AT_ONCE * SECTOR.itemsize, skip=HEADER_BYTES):
        sectors = np.frombuffer(block, SECTOR, len(block) // SECTOR.itemsize)
        sums = sectors.view("<u2").reshape(-1, 256).sum(axis=1, dtype=np.uint16)
        sound = (sectors["magic"] == b"AX") & (sums == 0)
        damaged += int(np.count_nonzero(~sound))
        for run in _unbroken(sectors[sound]):
            xyz_g = _acceleration(run)
            yield Wrist(clock=clock, acceleration=Acceleration(_times(run), xyz_g))
    if damaged:
        yield Wrist(clock=clock, notes=(f"{source.name}: skipped {damaged} damaged sectors.",))


def _unbroken(sectors: Sectors) -> Iterator[Sectors]:
    """Split wherever a sector was lost, the layout changed, or logging paused."""
    stamp_s, offset = _anchors(sectors)
    rate_hz = _rate_hz(sectors)
    start_s = stamp_s - offset / rate_hz
    length_s = sectors["count"] / rate_hz
    follows = (
        (np.diff(sectors["sequence"]) == 1)
        & (np.diff(sectors["layout"]) == 0)
        # The sensor's own oscillator may be several per cent from its nominal rate.
        & (np.abs(np.diff(start_s) - length_s[:-1]) < 0.25 * length_s[:-1] + 0.1)
    )
    for first, end in zip(*runs(np.cumsum(np.append(False, ~follows))), strict=True):
        if len(sectors) and sectors["count"][first:end].any():
            yield sectors[first:end]


def _rate_hz(sectors: Sectors) -> Floats:
    return np.asarray(3200 / 2.0 ** (15 - (sectors["rate"] & 0x0F)))


def _anchors(sectors: Sectors) -> tuple[Floats, Floats]:
    """Return each sector's time, and the index within it of the sample taken at that time."""
    fraction_s = np.where(sectors["fraction"] >> 15, (sectors["fraction"] & 0x7FFF) / 32768, 0)
    # The firmware moves the index back to the whole second, for readers that know no fractions.
    offset = sectors["offset"] + np.floor(fraction_s * _rate_hz(sectors))
    return _seconds(sectors["stamp"].astype(np.int64)) + fraction_s, offset


def _seconds(stamp: Ints) -> Floats:
    """Unpack the bits YYYYYYMM MMDDDDDh hhhhmmmm mmssssss, whose years count from 2000."""
    months = 12 * (30 + (stamp >> 26)) + (stamp >> 22 & 15) - 1
    days = months.astype("M8[M]").astype("M8[D]").astype(np.int64) + (stamp >> 17 & 31) - 1
    minutes = (days * 24 + (stamp >> 12 & 31)) * 60 + (stamp >> 6 & 63)
    return np.asarray(minutes * 60.0 + (stamp & 63))


def _times(run: Sectors) -> Floats:
    """Spread the samples between the stamped ones, so that the true rate is kept."""
    stamp_s, offset = _anchors(run)
    ends = np.cumsum(run["count"], dtype=np.int64)
    anchor, first = np.unique(ends - run["count"] + offset, return_index=True)
    stamp_s = stamp_s[first]
    step_s = np.ptp(stamp_s) / np.ptp(anchor) if len(anchor) > 1 else 1 / _rate_hz(run)[0]
    index = np.arange(ends[-1], dtype=np.float64)
    return np.asarray(index * step_s + np.interp(index, anchor, stamp_s - anchor * step_s))


def _acceleration(run: Sectors) -> Floats:
    layout = int(run["layout"][0])
    capacity = _SAMPLES_BY_LAYOUT[layout]
    if run["count"].max() > capacity:
        raise ValueError("a sector counts more samples than it can hold")
    payload = np.ascontiguousarray(run["samples"])
    xyz_g = np.empty((len(run), capacity, 3), np.float32)
    if layout == _PACKED:
        # Three signed 10-bit values share a 2-bit exponent.
        words = payload.view("<i4")
        exponent = words >> 30 & 3
        for axis in range(3):
            xyz_g[:, :, axis] = (words << (22 - 10 * axis) >> 22) << exponent
        xyz_g /= 256
    else:
        # An AX6 writes its gyroscope first.
        xyz_g[:] = payload.view("<i2").reshape(len(run), capacity, -1)[:, :, -3:]
        xyz_g /= (256 << (run["scale"] >> 13)).reshape(-1, 1, 1)
    if run["count"].min() == capacity:
        return xyz_g.reshape(-1, 3)
    return xyz_g[np.arange(capacity) < run["count"][:, None]]
