"""GENEActiv .bin files: a text header, then pages of 300 samples in hexadecimal."""

import binascii
import re
from collections.abc import Iterator

import numpy as np

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Acceleration, Wrist
from wristsleep.io.devices.export import Export
from wristsleep.io.tables.blocks import blocks, blocks_of_entries
from wristsleep.io.tables.sources import Source

_PAGE_OPENING = b"Recorded Data"
_PAGE = re.compile(
    rb"Page Time:(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d):(\d{3})\s(?:[^\n]{0,99}\n){1,9}?"
    rb"Measurement Frequency:(\d{1,4}(?:[.,]\d+)?)[^\n]{0,9}\n"
)
_SAMPLE_DIGITS = 12
_PAGE_SAMPLES = 300

_SamplePage = tuple[float, float, bytes]
"""Its start, its sampling rate and its samples."""


def recognises(source: Source, head: bytes) -> bool:
    """Look for the first section of the header."""
    return head.startswith(b"Device Identity")


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the calibrated acceleration. Of the header, only the calibration is read."""
    gain, offset = _calibration(source)
    clock, damaged = Clock("local"), 0
    for block in blocks_of_entries(source, _PAGE_OPENING):
        found = [_page(text) for text in block.split(_PAGE_OPENING)[1:]]
        pages = [page for page in found if page]
        damaged += len(found) - len(pages)
        if pages:
            limits.check_rate(source, max(rate_hz for _, rate_hz, _ in pages))
            xyz_g = (_counts(b"".join(data for _, _, data in pages)) * 100 - offset) / gain
            yield Wrist(clock=clock, acceleration=Acceleration(_times(pages), xyz_g))
    if damaged:
        yield Wrist(clock=clock, notes=(f"{source.name}: skipped {damaged} damaged pages.",))


def _calibration(source: Source) -> tuple[Floats, Floats]:
    header = next(blocks(source, 1 << 14))
    stated = dict(re.findall(rb"\n([xyz] \w+):(-?\d{1,9})(?=\s)", header))
    gain, offset = (
        np.array([float(stated.get(axis + name, "nan")) for axis in (b"x", b"y", b"z")], np.float32)
        for name in (b" gain", b" offset")
    )
    if not (gain.all() and np.isfinite(gain + offset).all()):
        raise WristsleepError(f"{source}: its calibration is missing. Extract it again.")
    return gain, offset


def _page(text: bytes) -> _SamplePage | None:
    if not (match := _PAGE.search(text)):
        return None
    digits = text[match.end() :].strip()[: _PAGE_SAMPLES * _SAMPLE_DIGITS]
    try:
        start_s = np.datetime64(match[1].decode(), "s").astype(np.int64) + int(match[2]) / 1000
        data = binascii.unhexlify(digits[: len(digits) - len(digits) % _SAMPLE_DIGITS])
    except ValueError:
        return None
    rate_hz = float(match[3].replace(b",", b"."))
    return (float(start_s), rate_hz, data) if rate_hz > 0 else None


def _times(pages: list[_SamplePage]) -> Floats:
    start_s, rate_hz, data = zip(*pages, strict=True)
    index = np.arange(_PAGE_SAMPLES)
    time_s = np.array(start_s)[:, None] + index / np.array(rate_hz)[:, None]
    samples = np.array([2 * len(page) // _SAMPLE_DIGITS for page in data])
    return np.asarray(time_s[index < samples[:, None]])


def _counts(data: bytes) -> Floats:
    """Unpack x, y and z, signed 12-bit numbers in the first 36 of each sample's 48 bits."""
    a, b, c = np.frombuffer(data, ">i2").reshape(-1, 3).T
    top_aligned = (a, a << 12 | (b >> 4 & 0x0FFF), b << 8 | (c >> 8 & 0x00FF))
    return np.stack([axis >> 4 for axis in top_aligned], axis=1, dtype=np.float32)
