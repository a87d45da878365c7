"""The header of an EDF, EDF+ or BDF file (Kemp et al. 1992; Kemp and Olivan 2003, section 2.1).

The patient field is never decoded, and of the recording field only the date is, so that neither
can reach an output or a message.
"""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate

from wristsleep.core import limits
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.io.tables.sources import Source

WITHHELD_DATE = datetime(1985, 1, 1, tzinfo=UTC)
"""What EDF+ writes where the date is unknown or anonymised."""

_VERSIONS = (b"0       ", b"\xffBIOSEMI")
_BLOCK = 256
_SIGNAL_FIELDS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    "physical_min": 8,
    "physical_max": 8,
    "digital_min": 8,
    "digital_max": 8,
    "filter": 80,
    "samples": 8,
}


@dataclass(frozen=True)
class EdfSignal:
    """One channel: its place in a data record, and its scale."""

    label: str
    unit: str
    samples: int
    columns: slice
    """Its bytes within a record."""
    gain: float
    """NaN where the header's ranges are faulty."""
    offset: float

    @property
    def is_annotations(self) -> bool:
        """Whether it holds text in place of samples."""
        return self.label in ("EDF Annotations", "BDF Annotations")


@dataclass(frozen=True)
class Header:
    """The layout of a file. `records` counts the whole records that are really there."""

    source: Source
    signals: tuple[EdfSignal, ...]
    sample_bytes: int
    records: int
    record_s: float
    discontinuous: bool
    start_s: float
    clock: Clock
    start_known: bool
    cut_short: bool
    notes: tuple[str, ...]

    @property
    def data_start(self) -> int:
        """The position of the first record."""
        return _BLOCK * (len(self.signals) + 1)

    @property
    def record_bytes(self) -> int:
        """The length of one record."""
        return int(self.signals[-1].columns.stop)

    @property
    def channels(self) -> list[EdfSignal]:
        """The signals that hold samples."""
        return [signal for signal in self.signals if signal.samples and not signal.is_annotations]

    def rate_hz(self, signal: EdfSignal) -> float:
        """Return a channel's sampling rate."""
        return signal.samples / self.record_s


def starts_like_edf(head: bytes) -> bool:
    """Tell from a file's first 256 bytes whether it is EDF or BDF.

    Some recorders garble the version, so a header that states its own length rightly will do.
    """
    measured = _number(head[184:192]) == _BLOCK * (_number(head[252:256]) + 1)
    return (head[:8] in _VERSIONS or measured) and b"\n" not in head[168:_BLOCK]


def read_header(source: Source) -> Header:
    """Read a header, and check it against the length of the file."""
    with source.open() as file:
        fixed = file.read(_BLOCK)
        if not starts_like_edf(fixed):
            raise _damaged(source, "it does not begin as an EDF or BDF file does")
        count = _count(source, fixed[252:256], "number of signals")
        described = file.read(_BLOCK * count)
    if count == 0 or len(described) < _BLOCK * count:
        raise _damaged(source, "its header is cut short")
    sample_bytes = 3 if fixed[0] == 0xFF or fixed[1:8].upper() == b"BIOSEMI" else 2
    signals = _signals(source, described, count, sample_bytes)
    record_s = _number(fixed[244:252])
    only_text = all(signal.is_annotations for signal in signals)
    if not (record_s > 0 or (record_s == 0 and only_text)):
        raise _damaged(source, "the duration of a data record is not a positive number")
    records, notes = _records(source, _number(fixed[236:244]), signals)
    limits.check_size(source, source.size)
    limits.check_duration(source, records * record_s)
    start_s, clock, doubt = _start(fixed)
    return Header(
        source,
        signals,
        sample_bytes,
        records,
        record_s,
        discontinuous=fixed[192:197] in (b"EDF+D", b"BDF+D"),
        start_s=start_s,
        clock=clock,
        start_known=not doubt,
        cut_short=bool(notes),
        notes=(*notes, f"The start in the header of {source.name} is {doubt}.") if doubt else notes,
    )


def _signals(
    source: Source, described: bytes, count: int, sample_bytes: int
) -> tuple[EdfSignal, ...]:
    rows: list[dict[str, bytes]] = [{} for _ in range(count)]
    position = 0
    for name, width in _SIGNAL_FIELDS.items():
        for row in rows:
            row[name] = described[position : position + width]
            position += width
    samples = [_count(source, row["samples"], "number of samples in a record") for row in rows]
    ends = accumulate(sample_bytes * n for n in samples)
    return tuple(
        EdfSignal(
            edf_text(row["label"]),
            edf_text(row["unit"]),
            n,
            slice(end - sample_bytes * n, end),
            *_scale(row),
        )
        for row, n, end in zip(rows, samples, ends, strict=True)
    )


def _scale(row: dict[str, bytes]) -> tuple[float, float]:
    low, digital_low = _number(row["physical_min"]), _number(row["digital_min"])
    span = _number(row["physical_max"]) - low
    digital_span = _number(row["digital_max"]) - digital_low
    if span == 0 or digital_span == 0:
        return math.nan, math.nan
    return span / digital_span, low - digital_low * span / digital_span


def _records(
    source: Source, declared: float, signals: tuple[EdfSignal, ...]
) -> tuple[int, tuple[str, ...]]:
    record_bytes = signals[-1].columns.stop
    present = (source.size - _BLOCK * (len(signals) + 1)) // record_bytes if record_bytes else 0
    if present < 1:
        raise _damaged(source, "it holds no whole data record")
    # A recorder writes -1 (some write 0) until it closes the file.
    if not declared >= 1:
        return present, ()
    if declared > present:
        return present, (f"{source.name} is cut short: {present} of {declared:.0f} records.",)
    return int(declared), ()


def _start(fixed: bytes) -> tuple[float, Clock, str]:
    """Return the start, its clock, and what is wrong with it, if anything."""
    try:
        hour, minute, second = map(int, re.findall(rb"\d+", fixed[176:184]))
        start = WITHHELD_DATE.replace(hour=hour, minute=minute, second=second)
    except ValueError:
        return 0.0, Clock("seconds"), "impossible"
    try:
        dated = start.replace(**_date(fixed), tzinfo=UTC)
    except ValueError:
        return start.timestamp(), Clock("local"), "impossible"
    if dated == start or fixed[88:168].split()[:2] == [b"Startdate", b"X"]:
        return dated.timestamp(), Clock("local"), "withheld"
    return dated.timestamp(), Clock("local"), ""


def _date(fixed: bytes) -> dict[str, int]:
    day, month, year = map(int, re.findall(rb"\d+", fixed[168:176]))
    # Two-digit years run from 1985 to 2084 (Kemp and Olivan 2003, section 2.1.3).
    return {"year": 1985 + (year - 85) % 100, "month": month, "day": day}


def edf_text(field: bytes) -> str:
    """Decode a header's field or an annotation. EDF+ specifies UTF-8, of which ASCII is a part."""
    return "".join(filter(str.isprintable, field.decode(errors="replace"))).strip()


def _number(field: bytes) -> float:
    """Return NaN for what is no number, so that a fault matters only where the field is used."""
    try:
        number = float(field.replace(b",", b".").strip(b" \0"))
    except ValueError:
        return math.nan
    return number if abs(number) < 1e15 else math.nan


def _count(source: Source, field: bytes, meaning: str) -> int:
    number = _number(field)
    if not (0 <= number < 10 ** len(field) and number.is_integer()):
        raise _damaged(source, f"the {meaning} is not a whole number")
    return int(number)


def _damaged(source: Source, cause: str) -> WristsleepError:
    return WristsleepError(f"{source}: {cause}. Export it again as EDF, EDF+ or BDF.")
