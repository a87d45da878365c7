"""GENEActiv .bin files: a text header, then pages of 300 samples in hexadecimal."""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress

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
    rb"Page Time:(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d):(\d{3})\s(?:[^\n]{0,99}+\n){1,9}?"
    rb"Measurement Frequency:(\d{1,4}(?:[.,]\d+)?)[^\n]{0,9}\n\s*+"
)
_SAMPLE_DIGITS = 12
_PAGE_SAMPLES = 300


def recognises(source: Source, head: bytes) -> bool:
    """Look for the first section of the header."""
    return head.startswith(b"Device Identity")


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the calibrated acceleration. Of the header, only the calibration is read."""
    gain, offset = _calibration(source)
    clock, damaged = Clock("local"), 0
    for block in blocks_of_entries(source, _PAGE_OPENING):
        pages = block.split(_PAGE_OPENING)[1:]
        try:
            pieces = [_samples(source, pages, gain, offset)] if pages else []
        except ValueError:
            pieces = []
            for page in pages:
                with suppress(ValueError):
                    pieces.append(_samples(source, [page], gain, offset))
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


def _samples(source: Source, pages: list[bytes], gain: Floats, offset: Floats) -> Acceleration:
    """Decode pages together. Raise `ValueError` if any is damaged; one may be cut short."""
    headers = [header for header in map(_PAGE.search, pages) if header]
    if len(headers) < len(pages):
        raise ValueError("a page has no time")
    stamps, milliseconds, rates = zip(*(header.groups() for header in headers), strict=True)
    start_s = (
        np.array(stamps).astype("M8[s]").astype(np.int64)
        + np.array(list(map(int, milliseconds))) / 1000
    )
    rate_hz = np.array([float(rate.replace(b",", b".")) for rate in rates])
    if not rate_hz.all():
        raise ValueError("a page has no sampling rate")
    limits.check_rate(source, rate_hz.max())
    digits = list(map(_digits, headers))
    time_s = (start_s[:, None] + np.arange(_PAGE_SAMPLES) / rate_hz[:, None]).ravel()
    samples = np.array(list(map(len, digits))) // _SAMPLE_DIGITS
    if samples.min() < _PAGE_SAMPLES:
        time_s = time_s[(np.arange(_PAGE_SAMPLES) < samples[:, None]).ravel()]
    axes_g = _counts(binascii.unhexlify(b"".join(digits)))
    axes_g *= 100
    axes_g -= offset[:, None]
    axes_g /= gain[:, None]
    return Acceleration(time_s, axes_g.T)


def _digits(header: re.Match[bytes]) -> bytes:
    digits = header.string[header.end() : header.end() + _PAGE_SAMPLES * _SAMPLE_DIGITS].rstrip()
    return digits[: len(digits) - len(digits) % _SAMPLE_DIGITS]


def _counts(data: bytes) -> Floats:
    """Return rows of x, y and z: signed 12-bit numbers in the first 36 of each sample's 48 bits."""
    a, b, c = np.frombuffer(data, ">i2").reshape(-1, 3).T.astype(np.int16, order="C")
    top_aligned = (a, a << 12 | (b >> 4 & 0x0FFF), b << 8 | (c >> 8 & 0x00FF))
    return np.array([axis >> 4 for axis in top_aligned], np.float32)
