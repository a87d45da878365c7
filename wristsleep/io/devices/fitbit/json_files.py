"""Fitbit's JSON: Takeout's older layout, PMData, and saved responses of the Web API.

Takeout stamps heart rate and steps in UTC and sleep in local time. The others are local throughout.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.limits import DAY_S
from wristsleep.core.recording import Wrist
from wristsleep.io.devices.export import Export
from wristsleep.io.devices.fitbit.common import (
    LEVELS,
    UTC,
    from_wall_clock,
    heart_piece,
    steps_piece,
)
from wristsleep.io.devices.sleep_logs import SleepLog, stage_of
from wristsleep.io.tables.blocks import blocks
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import sniff

PMDATA_COMPANIONS = (
    r"/(calories|distance|exercise|\w+_minutes|resting_heart_rate|time_in_heart_rate_zones)\.json$"
    r"|/sleep_score\.csv$|/(pmsys|googledocs)/"
)
PMDATA_FOLDERS = "pmsys|googledocs"

_HEART = rb'\s*\[\s*\{[^\]]{0,80}"bpm"\s*:'
_STAMP = rb'\s*\[\s*\{[^\]]{0,160}?"dateTime"\s*:\s*"'
_SLEEP = rb'(?s)\s*[\[{].*"(dateOfSleep|minutesAsleep)"'
_INTRADAY = rb'(?s)\s*[\[{].*"activities-(heart|steps)(-intraday)?"'
_BETWEEN_ENTRIES = re.compile(rb"(?s).*\}\s*(,)\s*\{")
_LARGEST_MIB = 128
"""Of JSON that is parsed whole. A day of heart rate takes 2 to 4 MiB."""


def in_takeout(source: Source, head: bytes) -> bool:
    """Look for heart rate or steps with Takeout's stamps, or for a list of sleep logs."""
    if _is_series(source, head):
        return re.match(_STAMP + rb"\d{4}-", head) is None
    return bool(re.match(_SLEEP, head)) and head.lstrip()[:1] == b"["


def in_pmdata(source: Source, head: bytes) -> bool:
    """Look for Takeout's heart rate or steps with their stamps rewritten as ISO 8601."""
    return _is_series(source, head) and not in_takeout(source, head)


def from_web_api(source: Source, head: bytes) -> bool:
    """Look for a response with intraday heart rate or steps, or with sleep logs."""
    return bool(re.match(_INTRADAY, head) or re.match(_SLEEP, head))


def read_series(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the heart rate or the steps of one of Takeout's or PMData's files."""
    head = sniff(source)[:4096].encode()
    if not _is_series(source, head):
        return
    local, heart = in_pmdata(source, head), re.match(_HEART, head)
    parts: list[Floats] = []
    for entries in _entries(source):
        stamps = [entry["dateTime"] for entry in entries]
        values = [entry["value"]["bpm"] if heart else entry["value"] for entry in entries]
        parts.append(
            np.array([_seconds(stamps if local else list(map(_iso, stamps))), values], float)
        )
    time_s, value = np.concatenate(parts, axis=1)
    series = (
        from_wall_clock(source, export.settings, time_s, value) if local else (UTC, time_s, value)
    )
    yield heart_piece(*series) if heart else steps_piece(*series)


def read_web_api(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the heart rate and steps of a response, or of a list of responses."""
    content = _json(source)
    for response in content if isinstance(content, list) else [content]:
        if "activities-heart" in response or "activities-heart-intraday" in response:
            time_s, values, _ = _intraday(source, response, "activities-heart")
            yield heart_piece(*from_wall_clock(source, export.settings, time_s, values))
        if "activities-steps" in response or "activities-steps-intraday" in response:
            time_s, values, minutes = _intraday(source, response, "activities-steps")
            yield steps_piece(*from_wall_clock(source, export.settings, time_s, values), minutes)


def read_sleep(source: Source, export: Export) -> list[SleepLog]:
    """Return each sleep log that has stages or classic levels, with its short awakenings."""
    if not re.search("dateOfSleep|minutesAsleep", sniff(source)):
        return []
    content = _json(source)
    items = content if isinstance(content, list) else [content]
    logs = []
    for log in (log for item in items for log in item.get("sleep", [item])):
        if "levels" not in log:
            raise WristsleepError(
                f"{source}: has no levels of sleep. Export the account with Google Takeout."
            )
        entries = [*log["levels"]["data"], *log["levels"].get("shortData", [])]
        starts_s = _seconds([entry["dateTime"] for entry in entries]).tolist()
        intervals = [
            (start_s, start_s + entry["seconds"], stage_of(source, entry["level"], LEVELS))
            for start_s, entry in zip(starts_s, entries, strict=True)
        ]
        logs.append(SleepLog(source, intervals, Clock("local"), version=(1,)))
    return logs


def _is_series(source: Source, head: bytes) -> bool:
    """Only a file's name tells steps from calories or distance."""
    steps = "steps" in source.name.lower() and re.match(_STAMP + rb"\d+[-/]\d+[-/]\d+[ T]", head)
    return bool(steps or re.match(_HEART, head))


def _entries(source: Source) -> Iterator[list[Any]]:
    """Parse a list of flat entries a block at a time: PMData keeps five months in one."""
    held = b""
    for block in blocks(source, 1 << 22):
        if last := _BETWEEN_ENTRIES.match(held):
            yield json.loads(held[: last.start(1)] + b"]")
            held = b"[" + held[last.end(1) :]
        held += block
        _check_size(source, held)
    yield json.loads(held)


def _json(source: Source) -> Any:
    text = b"".join(islice(blocks(source, 2**20), _LARGEST_MIB + 1))
    _check_size(source, text)
    return json.loads(text)


def _check_size(source: Source, text: bytes) -> None:
    if len(text) > _LARGEST_MIB * 2**20:
        raise WristsleepError(
            f"{source}: is over the limit of {_LARGEST_MIB} MiB for JSON. Save a file for each day."
        )


def _iso(stamp: str) -> str:
    """Rewrite MM/DD/YY HH:MM:SS, which Takeout writes in every country."""
    return f"{'20' if stamp[6] < '7' else '19'}{stamp[6:8]}-{stamp[:2]}-{stamp[3:5]}T{stamp[9:]}"


def _seconds(stamps: Sequence[str]) -> Floats:
    whole = [stamp[:19] for stamp in stamps]
    if not re.fullmatch(r"(?:\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)*+", "".join(whole)):
        raise ValueError("a time is not in Fitbit's form")
    return np.array(whole, "M8[s]").astype(np.int64).astype(np.float64)


def _intraday(source: Source, response: Any, key: str) -> tuple[Floats, Floats, int]:
    """Return the local times, the values, and the minutes between them."""
    day = (response.get(key) or [{}])[0].get("dateTime", "")
    if f"{key}-intraday" not in response or not re.fullmatch(r"\d{4}-\d\d-\d\d", day):
        raise WristsleepError(
            f"{source}: lacks its intraday series or its date. Export the account with Google "
            "Takeout, which has both."
        )
    series = response[f"{key}-intraday"]
    time_s = _seconds([f"{day}T{entry['time']}" for entry in series["dataset"]])
    # A response may run past midnight, and gives only its first date.
    time_s += DAY_S * np.cumsum(np.diff(time_s, prepend=time_s[:1]) < -2 * 3600)
    values = np.array([entry["value"] for entry in series["dataset"]], float)
    return time_s, values, series.get("datasetInterval", 1)
