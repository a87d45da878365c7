"""Fitbit heart rate, steps and sleep logs, from Google Takeout or from the Web API.

Takeout stamps heart rate and steps in UTC and sleep in local time. The API is local throughout.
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
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.limits import DAY_S
from wristsleep.core.recording import HeartRate, Motion, Wrist
from wristsleep.core.stages import Stage
from wristsleep.io.devices.export import Export
from wristsleep.io.devices.sleep_logs import hypnogram_from_intervals, stage_of
from wristsleep.io.tables.blocks import blocks
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import sniff
from wristsleep.io.timestamps import zones
from wristsleep.io.wrist.joining import STEPS_NOTE

COMPANIONS = r"/\w+-\d{4}-\d\d-\d\d[^/]*\.json$|/(Takeout|MyFitbitData)/[^/]+/[^/]+/"

_HEART = rb'\s*\[\s*\{[^\]]{0,80}"bpm"\s*:'
_MINUTES = rb'\s*\[\s*\{[^\]]{0,80}"dateTime"\s*:\s*"\d\d/\d\d/\d\d '
_SLEEP = rb'(?s)\s*[\[{].*"(dateOfSleep|minutesAsleep)"'
_INTRADAY = rb'(?s)\s*[\[{].*"activities-(heart|steps)(-intraday)?"'
_LARGEST_MIB = 128
"""JSON is parsed whole. A day of heart rate takes 2 to 4 MiB."""
_UTC = Clock("zoned", ((0.0, 0),))
_LEVELS = {
    "wake": Stage.WAKE,
    "light": Stage.LIGHT,
    "deep": Stage.DEEP,
    "rem": Stage.REM,
    "asleep": Stage.SLEEP,
    # Fitbit's own minutesAwake includes the restless minutes of a classic log.
    "restless": Stage.WAKE,
    "awake": Stage.WAKE,
    "unknown": Stage.UNSCORED,
}


def in_takeout(source: Source, head: bytes) -> bool:
    """Look for heart rate, steps or sleep. Only a name tells steps from calories or distance."""
    if re.match(r"heart_rate_\d{4}-\d\d-\d\d\.csv", source.name):
        return head.startswith(b"timestamp,beats per minute")
    if "steps" in source.name.lower() and re.match(_MINUTES, head):
        return True
    return bool(re.match(_HEART, head) or (re.match(_SLEEP, head) and head.lstrip()[:1] == b"["))


def from_web_api(source: Source, head: bytes) -> bool:
    """Look for a response with intraday heart rate or steps, or with sleep logs."""
    return bool(re.match(_INTRADAY, head) or re.match(_SLEEP, head))


def read_takeout(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the heart rate or steps of one file."""
    if source.name.endswith(".csv"):
        yield _heart_table(source, export)
        return
    entries = _json(source)
    if "value" not in entries[0]:
        return
    time_s = _seconds([_iso(entry["dateTime"]) for entry in entries])
    if isinstance(entries[0]["value"], dict):
        yield _heart(_UTC, time_s, [entry["value"]["bpm"] for entry in entries])
    else:
        yield _steps(_UTC, time_s, [entry["value"] for entry in entries], minutes=1)


def read_web_api(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the heart rate and steps of a response, or of a list of responses."""
    content, zone = _json(source), export.settings.timezone
    for response in content if isinstance(content, list) else [content]:
        if "activities-heart" in response or "activities-heart-intraday" in response:
            time_s, values, _ = _intraday(source, response, "activities-heart")
            time_s, clock = zones.read_local(time_s, zone, str(source))
            yield _heart(clock, time_s, values)
        if "activities-steps" in response or "activities-steps-intraday" in response:
            time_s, values, minutes = _intraday(source, response, "activities-steps")
            time_s, clock = zones.read_local(time_s, zone, str(source))
            yield _steps(clock, time_s, values, minutes)


def read_sleep(source: Source) -> list[Hypnogram]:
    """Return each sleep log that has stages or classic levels, with its short awakenings."""
    if not re.search("dateOfSleep|minutesAsleep", sniff(source)):
        return []
    content = _json(source)
    items = content if isinstance(content, list) else [content]
    nights = []
    for log in (log for item in items for log in item.get("sleep", [item])):
        if "levels" not in log:
            raise WristsleepError(f"{source}: has no levels. Fetch it with version 1.2 of the API.")
        entries = [*log["levels"]["data"], *log["levels"].get("shortData", [])]
        starts_s = _seconds([entry["dateTime"] for entry in entries]).tolist()
        stretches = [
            (start_s, start_s + entry["seconds"], stage_of(source, entry["level"], _LEVELS))
            for start_s, entry in zip(starts_s, entries, strict=True)
        ]
        nights += [hypnogram_from_intervals(source, stretches, Clock("local"))] if stretches else []
    return nights


def _json(source: Source) -> Any:
    text = b"".join(islice(blocks(source, 2**20), _LARGEST_MIB + 1))
    if len(text) > _LARGEST_MIB * 2**20:
        raise WristsleepError(
            f"{source}: is over the limit of {_LARGEST_MIB} MiB for JSON. Save a file for each day."
        )
    return json.loads(text)


def _iso(stamp: str) -> str:
    """Rewrite MM/DD/YY HH:MM:SS, which Takeout writes in every country."""
    return f"{'20' if stamp[6] < '7' else '19'}{stamp[6:8]}-{stamp[:2]}-{stamp[3:5]}T{stamp[9:]}"


def _seconds(stamps: Sequence[str]) -> Floats:
    whole = [stamp[:19] for stamp in stamps]
    if not re.fullmatch(r"(?:\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)*+", "".join(whole)):
        raise ValueError("a time is not in Fitbit's form")
    return np.array(whole, "M8[s]").astype(np.int64).astype(np.float64)


def _intraday(source: Source, response: Any, key: str) -> tuple[Floats, list[Any], int]:
    """Return the times, the values, and the minutes between them."""
    day = (response.get(key) or [{}])[0].get("dateTime", "")
    if f"{key}-intraday" not in response or not re.fullmatch(r"\d{4}-\d\d-\d\d", day):
        raise WristsleepError(
            f"{source}: lacks its intraday series or its date. Fetch it with a detail level and "
            "a date in place of 'today', as in /date/2024-03-01/1d/1min.json."
        )
    series = response[f"{key}-intraday"]
    time_s = _seconds([f"{day}T{entry['time']}" for entry in series["dataset"]])
    # A response may run past midnight, and gives only its first date.
    time_s += DAY_S * np.cumsum(np.diff(time_s, prepend=time_s[:1]) < -2 * 3600)
    return time_s, [entry["value"] for entry in series["dataset"]], series.get("datasetInterval", 1)


def _heart_table(source: Source, export: Export) -> Wrist:
    from wristsleep.io.tables import rows
    from wristsleep.io.timestamps.times import column_times

    table = rows.below(source, export.settings, lines=1)
    if not source.read(1 << 10).partition(b"\n")[2].strip():
        return Wrist()
    cells = rows.filled(table.read(["0", "1"]), "1")
    return _heart(_UTC, column_times(table, cells, "0")[0], rows.numbers(table, cells, ["1"])[:, 0])


def _heart(clock: Clock, time_s: Floats, values: Any) -> Wrist:
    return Wrist(clock=clock, heart_rate=HeartRate(time_s, np.array(values, float)))


def _steps(clock: Clock, time_s: Floats, values: Any, minutes: int) -> Wrist:
    motion = Motion(time_s, 60.0 * minutes, np.array(values, float), steps=True)
    return Wrist(clock=clock, motion=motion, notes=(STEPS_NOTE,))
