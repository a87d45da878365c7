"""Apple Health's export.xml: heart rate and sleep records.

The file is scanned in blocks for the two kinds of record. An XML parser would build millions of
elements that are not wanted, and would stop at the faulty DTD that iOS 16 wrote.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

import numpy as np

from wristsleep.core.arrays import Bools, Floats, Ints, runs
from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.recording import HeartRate, Wrist
from wristsleep.core.stages import Stage, finest_scheme, is_asleep
from wristsleep.io.devices.export import Export
from wristsleep.io.devices.sleep_logs import StageInterval, hypnogram_from_intervals, stage_of
from wristsleep.io.tables.blocks import blocks_of_entries
from wristsleep.io.tables.sources import Source

COMPANIONS = r"/export_cda\.xml$|/(electrocardiograms|workout-routes|clinical-records)/"

_HEART_RATE = b'"HKQuantityTypeIdentifierHeartRate"'
_SLEEP = b'"HKCategoryTypeIdentifierSleepAnalysis"'
_ATTRIBUTE = re.compile(rb'\s(sourceName|startDate|endDate|value)="([^"]*)"')
_VALUES = {
    f"HKCategoryValueSleepAnalysis{name}": stage
    for name, stage in {
        "InBed": Stage.WAKE,
        "Awake": Stage.WAKE,
        "Asleep": Stage.SLEEP,
        "AsleepUnspecified": Stage.SLEEP,
        "AsleepCore": Stage.LIGHT,
        "AsleepDeep": Stage.DEEP,
        "AsleepREM": Stage.REM,
    }.items()
}
_BETWEEN_NIGHTS_S = 2 * 3600


def recognises(source: Source, head: bytes) -> bool:
    """Look for the document type or the root element."""
    return re.search(rb"<(!DOCTYPE )?HealthData\b", head) is not None


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the heart rate. Names of apps and watches, which name people, go no further."""
    rows = array("d")
    origins: dict[bytes, int] = {}
    for record in _records(source, _HEART_RATE):
        origin = origins.setdefault(record.get(b"sourceName", b""), len(origins))
        bpm = float(record[b"value"].replace(b",", b"."))
        rows.extend((*_moment(record[b"startDate"]), bpm, origin))
    table = np.frombuffer(rows).reshape(-1, 4)
    time_s, offset_s, rate, origin_of = table[np.argsort(table[:, 0], kind="stable")].T
    if len(time_s):
        kept = _from_busiest(time_s, origin_of.astype(int))
        changes = tuple((float(time_s[at]), int(offset_s[at])) for at in runs(offset_s)[0])
        yield Wrist(clock=Clock("zoned", changes), heart_rate=HeartRate(time_s[kept], rate[kept]))


def read_sleep(source: Source) -> list[Hypnogram]:
    """Return a hypnogram for each night, from whichever app or watch scored it most finely."""
    by_origin: dict[bytes, list[tuple[StageInterval, int, bool]]] = defaultdict(list)
    for record in _records(source, _SLEEP):
        label = record[b"value"].decode()
        (start_s, offset_s), (end_s, _) = _moment(record[b"startDate"]), _moment(record[b"endDate"])
        stretch = (start_s, end_s, stage_of(source, label, _VALUES))
        by_origin[record.get(b"sourceName", b"")].append((stretch, offset_s, "InBed" in label))
    nights = [night for records in by_origin.values() for night in _nights(source, records)]
    chosen: list[Hypnogram] = []
    for night in sorted(nights, key=lambda night: night.start_s):
        if chosen and night.start_s < chosen[-1].end_s:
            night = max(chosen.pop(), night, key=_detail)
        chosen.append(night)
    return chosen


def _records(source: Source, kind: bytes) -> Iterator[dict[bytes, bytes]]:
    for block in blocks_of_entries(source, b"<"):
        end = 0
        while (found := block.find(kind, end)) >= 0:
            start = block.rfind(b"<", end, found)
            end = block.find(b"<", found)
            end = end if end >= 0 else len(block)
            # Workouts name the same types, and a file that is cut short ends within a tag.
            if block.startswith(b"<Record", start) and block.find(b">", found, end) >= 0:
                yield dict(_ATTRIBUTE.findall(block, start, end))


def _moment(stamp: bytes) -> tuple[float, int]:
    """Return the Unix time and the offset of "2024-03-01 23:30:00 +0100"."""
    moment = datetime.fromisoformat(stamp.decode())
    if (offset := moment.utcoffset()) is None:
        raise ValueError("a time has no offset")
    return moment.timestamp(), int(offset.total_seconds())


def _from_busiest(time_s: Floats, origin: Ints) -> Bools:
    """Keep in each hour the origin with most samples: two sensors in turn would look like HRV."""
    kept = np.ones(len(time_s), bool)
    if origin.any():
        for first, end in zip(*runs(time_s // 3600), strict=True):
            kept[first:end] = origin[first:end] == np.bincount(origin[first:end]).argmax()
    return kept


def _nights(source: Source, records: list[tuple[StageInterval, int, bool]]) -> Iterator[Hypnogram]:
    records.sort()
    starts_s, ends_s = np.array([stretch[:2] for stretch, _, _ in records]).T
    apart = starts_s[1:] - np.maximum.accumulate(ends_s)[:-1] > _BETWEEN_NIGHTS_S
    for first, end in zip(*runs(np.cumsum(np.append(False, apart))), strict=True):
        # Time in bed lies beneath the rest, and is wake where no stage covers it.
        layers = sorted(records[first:end], key=lambda record: not record[2])
        clock = Clock("zoned", ((float(starts_s[first]), records[first][1]),))
        night = hypnogram_from_intervals(source, [stretch for stretch, _, _ in layers], clock)
        if is_asleep(night.stages).any():
            yield night


def _detail(night: Hypnogram) -> tuple[int, int]:
    return min(finest_scheme(night.stages), 4), len(night)
