"""GENEActiv .bin files: a text header, then pages of 300 samples in hexadecimal."""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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
    rb"Page Time:(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d):(\d{3})\s(?:[^\n]{0,99}+\n){1,9}?"
    rb"Measurement Frequency:(\d{1,4}(?:[.,]\d+)?)[^\n]{0,9}\n\s*+"
)
_SAMPLE_DIGITS = 12
_PAGE_SAMPLES = 300
_LONGEST_PAGE_HEADER = 1000


def recognises(source: Source, head: bytes) -> bool:
    """Look for the first section of the header."""
    return head.startswith(b"Device Identity")


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the calibrated acceleration. Of the header, only the calibration is read."""
    gain, offset = _calibration(source)
    clock, damaged = Clock("local"), 0
    for block in blocks_of_entries(source, _PAGE_OPENING):
        try:
            pieces = [_samples(source, block, _PAGE_SAMPLES, gain, offset)]
        except ValueError:
            pages, pieces = block.split(_PAGE_OPENING)[1:], []
            for page in pages:
                written = len(page.rstrip().rpartition(b"\n")[2].strip()) // _SAMPLE_DIGITS
                with suppress(ValueError):
                    pieces.append(_samples(source, page, min(written, _PAGE_SAMPLES), gain, offset))
            damaged += len(pages) - len(pieces)
        yield from (Wrist(clock=clock, acceleration=piece) for piece in pieces)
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


def _samples(
    source: Source, pages: bytes, samples: int, gain: Floats, offset: Floats
) -> Acceleration:
    """Decode pages of that many samples each. Raise `ValueError` if any is damaged or shorter."""
    headers, end, digits = [], max(pages.find(_PAGE_OPENING), 0), samples * _SAMPLE_DIGITS
    while header := _PAGE.search(pages, end, end + _LONGEST_PAGE_HEADER):
        headers.append((*header.groups(), header.end()))
        end = header.end() + digits
    if not (headers and samples) or end > len(pages) or pages[end:].strip()[_SAMPLE_DIGITS:]:
        raise ValueError("a page has no time, or is cut short")
    stamps, milliseconds, rates, starts = zip(*headers, strict=True)
    start_s = np.array(stamps).astype("M8[s]").astype(np.int64) + np.array(milliseconds, int) / 1000
    rate_hz = np.array([float(rate.replace(b",", b".")) for rate in rates])
    if not rate_hz.all():
        raise ValueError("a page has no sampling rate")
    limits.check_rate(source, rate_hz.max())
    text = sliding_window_view(np.frombuffer(pages, np.uint8), digits)[list(starts)]
    axes_g = _counts(binascii.unhexlify(text.data))
    axes_g *= 100
    axes_g -= offset[:, None]
    axes_g /= gain[:, None]
    return Acceleration(
        (start_s[:, None] + np.arange(samples) / rate_hz[:, None]).ravel(), axes_g.T
    )


def _counts(data: bytes) -> Floats:
    """Return rows of x, y and z: signed 12-bit numbers in the first 36 of each sample's 48 bits."""
    a, b, c = np.frombuffer(data, ">i2").reshape(-1, 3).T.astype(np.int16, order="C")
    top_aligned = (a, a << 12 | (b >> 4 & 0x0FFF), b << 8 | (c >> 8 & 0x00FF))
    return np.array([axis >> 4 for axis in top_aligned], np.float32)
