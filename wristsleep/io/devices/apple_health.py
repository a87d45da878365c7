"""Apple Health's export.xml: heart rate and sleep records.

The file is scanned in blocks for the two kinds of record. An XML parser would build millions of
elements that are not wanted, and would stop at the faulty DTD that iOS 16 wrote.
"""

import re
from array import array
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from wristsleep.core.arrays import Floats, runs
from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.limits import DAY_S
from wristsleep.core.recording import HeartRate, Wrist
from wristsleep.core.stages import Stage
from wristsleep.io.devices.export import Export
from wristsleep.io.devices.origins import from_one_origin
from wristsleep.io.devices.sleep_logs import (
    SleepLog,
    StageInterval,
    best_logs,
    layered,
    stage_of,
)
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
_ZONE = re.compile(rb'key="HKTimeZone"\s+value="([\w/+-]{1,64})"')
_BETWEEN_NIGHTS_S = 2 * 3600
_UP_S = 1800


class _InBed(NamedTuple):
    start_s: float
    end_s: float
    origin: str


def recognises(source: Source, head: bytes) -> bool:
    """Look for the document type or the root element."""
    return re.search(rb"<(!DOCTYPE )?HealthData\b", head) is not None


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the heart rate. Names of apps and watches, which name people, go no further."""
    rows = array("d")
    origins: dict[bytes, int] = {}
    zones = []
    for kind, record in _records(source, _HEART_RATE, _SLEEP):
        if b"zone" in record:
            zones.append((_moment(record[b"startDate"])[0], record[b"zone"]))
        if kind == _HEART_RATE:
            origin = origins.setdefault(record.get(b"sourceName", b""), len(origins))
            bpm = float(record[b"value"].replace(b",", b"."))
            rows.extend((*_moment(record[b"startDate"]), bpm, origin))
    table = np.frombuffer(rows).reshape(-1, 4)
    time_s, offset_s, rate, origin_of = table[np.argsort(table[:, 0], kind="stable")].T
    if len(time_s):
        kept = from_one_origin(time_s, origin_of.astype(int))
        clock = _clock(time_s, offset_s, zones, export.settings.timezone)
        yield Wrist(clock=clock, heart_rate=HeartRate(time_s[kept], rate[kept]))


def read_sleep(source: Source, export: Export) -> list[SleepLog]:
    """Return each night from the app or watch that scored it most finely, within time in bed."""
    scored: dict[bytes, list[StageInterval]] = defaultdict(list)
    in_bed, stamps, zones = [], [], []
    for _, record in _records(source, _SLEEP):
        label, origin = record[b"value"].decode(), record.get(b"sourceName", b"")
        (start_s, offset_s), (end_s, _) = _moment(record[b"startDate"]), _moment(record[b"endDate"])
        stage = stage_of(source, label, _VALUES)
        if label.endswith("InBed"):
            in_bed.append(_InBed(start_s, end_s, origin.hex()))
        else:
            scored[origin].append((start_s, end_s, stage))
        stamps.append((start_s, offset_s))
        if b"zone" in record:
            zones.append((start_s, record[b"zone"]))
    if not scored:
        return []
    time_s, offsets_s = np.array(sorted(stamps)).T
    clock = _clock(time_s, offsets_s, zones, export.settings.timezone)
    logs = [
        SleepLog(source, layered(night), clock, f"{origin.hex()} {number}")
        for origin, intervals in scored.items()
        for number, night in enumerate(_nights(intervals))
    ]
    return _within_time_in_bed(best_logs(logs), sorted(in_bed))


def _records(source: Source, *kinds: bytes) -> Iterator[tuple[bytes, dict[bytes, bytes]]]:
    """Yield the attributes of each record of these kinds, and the "zone" of its metadata."""
    for block in blocks_of_entries(source, b"<Record"):
        for kind in kinds:
            end = 0
            while (at := block.find(kind, end)) >= 0:
                start, end = block.rfind(b"<", end, at), _next(block, b"<", at)
                # Workouts name the same types, and a file that is cut short ends within a tag.
                if not (block.startswith(b"<Record", start) and b">" in block[at:end]):
                    continue
                record = dict(_ATTRIBUTE.findall(block, start, end))
                described = kind == _SLEEP and block.startswith(b"<Metadata", end)
                if described and (zone := _ZONE.search(block, end, _next(block, b"</Record", end))):
                    record[b"zone"] = zone[1]
                yield kind, record


def _next(block: bytes, mark: bytes, start: int) -> int:
    at = block.find(mark, start)
    return at if at >= 0 else len(block)


def _moment(stamp: bytes) -> tuple[float, int]:
    """Return the Unix time and the offset of "2024-03-01 23:30:00 +0100"."""
    moment = datetime.fromisoformat(stamp.decode())
    if (offset := moment.utcoffset()) is None:
        raise ValueError("a time has no offset")
    return moment.timestamp(), int(offset.total_seconds())


def _clock(
    time_s: Floats, offset_s: Floats, zones: list[tuple[float, bytes]], given_zone: str
) -> Clock:
    """Return the clock of the zone that was given, or else of the zones that records state.

    The stamps' own offsets come last: Apple writes the one in force on the day of the export.
    """
    named = [(at_s, zone.decode()) for at_s, zone in sorted(zones) if _is_zone(zone)]
    named = [(time_s[0], given_zone)] if given_zone else named
    if not named:
        changes = [(float(time_s[at]), int(offset_s[at])) for at in runs(offset_s)[0]]
        return Clock("zoned", tuple(changes))
    moves = [next(stay) for _, stay in groupby(named, key=lambda each: each[1])]
    edges_s = [min(time_s[0], moves[0][0]), *(at_s for at_s, _ in moves[1:]), np.inf]
    changes = []
    for (_, zone), (from_s, to_s) in zip(moves, pairwise(edges_s), strict=True):
        there = Clock.of_zone(zone, from_s, min(to_s, max(from_s, time_s[-1])))
        changes.append((float(from_s), int(there.offset_at(from_s))))
        changes += [change for change in there.utc_offsets if from_s < change[0] < to_s]
    return Clock("zoned", tuple(changes))


@lru_cache(maxsize=64)
def _is_zone(name: bytes) -> bool:
    try:
        ZoneInfo(name.decode())
    except (ValueError, KeyError, OSError):
        return False
    return True


def _nights(intervals: list[StageInterval]) -> Iterator[list[StageInterval]]:
    intervals.sort()
    starts_s, ends_s = np.array([interval[:2] for interval in intervals]).T
    apart = starts_s[1:] - np.maximum.accumulate(ends_s)[:-1] > _BETWEEN_NIGHTS_S
    for first, end in zip(*runs(np.cumsum(np.append(False, apart))), strict=True):
        if any(stage != Stage.WAKE for _, _, stage in intervals[first:end]):
            yield intervals[first:end]


def _within_time_in_bed(
    nights: list[tuple[SleepLog, Hypnogram]], in_bed: list[_InBed]
) -> list[SleepLog]:
    """Lay time in bed beneath each night, as wake, up to halfway to the nights either side."""
    starts_s = [record.start_s for record in in_bed]
    halfway_s = [(early.end_s + late.start_s) / 2 for (_, early), (_, late) in pairwise(nights)]
    logs = []
    for (log, night), (from_s, to_s) in zip(
        nights, pairwise([-np.inf, *halfway_s, np.inf]), strict=False
    ):
        beneath = []
        near = slice(*(bisect(starts_s, night.start_s + days * DAY_S) for days in (-1, 2)))
        for record in _touching(in_bed[near], night):
            start_s, end_s = max(record.start_s, from_s), min(record.end_s, to_s)
            if log.log_id.startswith(f"{record.origin} "):
                beneath.append((start_s, end_s, Stage.WAKE))
                continue
            # A phone knows nothing of a hole in the watch's scoring, or of its flat battery.
            for early_s, late_s in (
                (start_s, min(end_s, night.start_s)),
                (max(start_s, night.end_s), end_s),
            ):
                long = max(night.start_s - early_s, late_s - night.end_s) > _BETWEEN_NIGHTS_S
                beneath.append((early_s, late_s, Stage.UNSCORED if long else Stage.WAKE))
        # Epochs stay on the grid of the stages.
        on_grid = [
            (night.start_s + round((start_s - night.start_s) / EPOCH_S) * EPOCH_S, end_s, stage)
            for start_s, end_s, stage in sorted(beneath, key=lambda each: each[2] == Stage.WAKE)
            if start_s < end_s
        ]
        logs.append(replace(log, intervals=[*on_grid, *log.intervals], log_id=""))
    return logs


def _touching(in_bed: list[_InBed], night: Hypnogram) -> list[_InBed]:
    """A phone breaks time in bed whenever it is picked up, so records a little apart are joined."""
    stays: list[list[_InBed]] = []
    for record in in_bed:
        if not stays or record.start_s - max(each.end_s for each in stays[-1]) > _UP_S:
            stays.append([])
        stays[-1].append(record)
    return [
        record
        for stay in stays
        if any(each.start_s <= night.end_s and night.start_s <= each.end_s for each in stay)
        for record in stay
    ]
