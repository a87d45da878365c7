"""Split written dates and times into seconds, dates and zones, a column at a time."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wristsleep.core.arrays import Floats
from wristsleep.io.tables.cells import (
    CellError,
    distinct,
    first,
    is_text,
    to_numbers,
    to_text,
)

_ZONE = r"(?i:Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)"
_STAMP = (
    r"^(?:(?P<date>.+?)[T\s,_]+)??(?P<hour>\d{1,4}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?"
    rf"\s*(?P<half>(?i:[ap]\.?m\.?))?\s*(?P<zone>{_ZONE})?$"
)
_COMPACT = (
    r"^((?:19[7-9]|20[0-9])\d)-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])[T _-]?"
    r"([01]\d|2[0-3])[.-]?([0-5]\d)(?:[.-]?([0-5]\d)(?:[.,](\d+)|(\d{3}|\d{6}))?)?"
    rf"\s*({_ZONE})?$"
)
"""ISO 8601's basic format, and its kin in file names: 20240501223006, 2024-05-01_22-30-06."""
NO_ZONE = -1
"""Stands for an offset; no zone is one second behind UTC."""


def are_compact(cells: pa.Array) -> bool:
    """Tell whether a column's stamps are written without colons."""
    if not is_text(cells) and not (
        isinstance(start := cells[0].as_py(), int | float) and start > 1e11
    ):
        return False
    sample = _digits(cells[:200]).drop_null()
    return len(sample) > 0 and pc.mean(pc.match_substring_regex(sample, _COMPACT)).as_py() > 0.9


def with_separators(cells: pa.Array) -> pa.Array:
    """Return compact stamps in the usual spelling. Any other cell stays as it is."""
    text = pc.replace_substring_regex(_digits(cells), _COMPACT, r"\1-\2-\3 \4:\5:\6.\7\8\9")
    return pc.replace_substring_regex(text, rf":?\.({_ZONE})?$", r"\1")


def _digits(cells: pa.Array) -> pa.Array:
    """Arrow would write a long float with an exponent."""
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.decimal128(38, 3), safe=False)
        return pc.replace_substring_regex(cells.cast(pa.string()), r"\.000$", "")
    return to_text(cells)


def has_am_or_pm(cells: pa.Array) -> bool:
    """Tell whether written times say which half of the day they are in."""
    return bool(pc.any(pc.match_substring_regex(cells, r"(?i)\d\W*[ap]\.?m\b")).as_py())


def from_iso(cells: pa.Array) -> tuple[Floats, str, pa.Array | str] | None:
    """Read ISO 8601 quickly. Return local seconds, the date that they count from, and zones."""
    if pa.types.is_timestamp(cells.type) and cells.type.tz:
        return None
    for zone in (None, "UTC"):
        try:
            cells[:1].cast(pa.timestamp("ns", zone))  # A cast that fails is slow.
            stamps = cells.cast(pa.timestamp("ns", zone)).cast(pa.int64())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            continue
        if stamps.null_count:
            return None
        seconds = (stamps.to_numpy() + 500) // 1000 / 1e6
        if not zone:
            return seconds, "1970-01-01", ""
        if pc.all(pc.ends_with(cells, "Z")).as_py():
            return seconds, "1970-01-01", "Z"
        endings, which = distinct(pc.utf8_slice_codeunits(cells, -6))
        zones = [(re.findall(f"{_ZONE}$", ending) or ["Z"])[0] for ending in endings]
        seconds += np.array([zone_offset_s(text) for text in zones])[which]
        return seconds, "1970-01-01", pa.array(zones).take(which)
    return None


def from_any(cells: pa.Array) -> tuple[Floats, pa.Array, pa.Array]:
    """Split any other stamps into seconds from midnight, dates and zones."""
    text = to_text(cells)
    # Spreadsheets write midnight as the date alone.
    timed = pc.match_substring(text, ":")
    whole = pc.if_else(
        timed, text, pc.replace_substring_regex(text, "$", " 0:00", max_replacements=1)
    )
    parts = pc.extract_regex(pc.replace_substring(whole, "\u202f", " "), _STAMP)
    if parts.null_count:
        problem = "is not a time. Write times as 2024-01-31 23:30:00, or as seconds"
        raise CellError(first(text, parts.is_null()), problem)
    hour, minute, second = (
        np.nan_to_num(to_numbers(to_text(pc.replace_substring(parts.field(name), ",", "."))))
        for name in ("hour", "minute", "second")
    )
    halves, which = distinct(parts.field("half"))
    half = np.array([text[:1].lower() for text in halves])[which]
    dated = pc.not_equal(parts.field("date"), "").to_numpy(zero_copy_only=False)
    wrong = np.where(half == "", dated & (hour > 24), hour > 12)
    if wrong.any():
        raise CellError(first(text, wrong), "has an impossible hour. Correct it")
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    return hour * 3600 + minute * 60 + second, parts.field("date"), parts.field("zone")


def zone_offset_s(zone: str) -> int:
    """Return how far a zone such as `+05:30` or `Z` is ahead of UTC."""
    if not zone:
        return NO_ZONE
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (int(digits[:2]) * 3600 + int(digits[2:]) * 60) * (-1 if "-" in zone else 1)
