"""Put a recording's hypnogram, PSG and wrists on clocks that can be compared."""

from dataclasses import replace

import numpy as np

from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.limits import DAY_S
from wristsleep.core.recording import Psg, Recording, Wrist
from wristsleep.io.timestamps import zones
from wristsleep.io.timestamps.times import TIME_OF_DAY, format_times
from wristsleep.io.wrist.joining import in_zone
from wristsleep.io.wrist.streams import has_heart, has_signal, span_s

Span = tuple[float, float]

_ASK_ZONE = "Give the zone of the local times, as in --timezone Europe/Paris."
_ZONE_STEP_S = 900.0
"""Zones differ by multiples of this."""


def on_shared_clocks(recording: Recording, zone: str) -> Recording:
    """Put the hypnogram on the PSG's clock, or with no PSG on the wrists'.

    The wrists keep their clocks where an ECG will align them, and otherwise must match.
    """
    wrists = tuple(
        in_zone(wrist, zone) if has_signal(wrist) else wrist for wrist in recording.wrists
    )
    read = tuple(filter(has_signal, wrists))
    psg, hypnogram = recording.psg, recording.hypnogram
    if psg is None:
        if hypnogram is not None:
            hypnogram = _on_wrists(hypnogram, read)
        return replace(recording, wrists=wrists, hypnogram=hypnogram)
    if zone and psg.start_known and psg.clock.kind == "local":
        clock = zones.zoned_clock(zone, psg.start_s, psg.start_s + psg.duration_s)
        psg = _moved(psg, zones.unix_time(psg.start_s, zone), clock)
    if hypnogram is not None:
        hypnogram = _on_psg(hypnogram, psg)
    # Plain seconds count from the PSG's start.
    if read and all(wrist.clock == Clock() for wrist in read):
        if hypnogram is not None:
            hypnogram = replace(hypnogram, start_s=hypnogram.start_s - psg.start_s, clock=Clock())
        psg = _moved(psg, 0.0, Clock())
    for wrist in read:
        if not (psg.ecg and has_heart(wrist)):
            _check_unaligned(wrist, psg)
    return replace(recording, wrists=wrists, psg=psg, hypnogram=hypnogram)


def comparable(first: Clock, second: Clock) -> bool:
    """Tell whether equal numbers on two clocks are the same moment."""
    kinds = {first.kind, second.kind}
    return first == second or kinds <= {"unix", "zoned"}


def has_local_zone(clock: Clock) -> bool:
    """Tell whether a clock shows what the local time was. UTC may be anywhere."""
    return any(offset_s for _, offset_s in clock.utc_offsets)


def from_wall_clock(local_s: float, clock: Clock) -> float:
    """Return a local time as Unix time, by the offset that the clock then had."""
    return local_s - offset_s(local_s - offset_s(local_s, clock), clock)


def mismatch(first: tuple[str, Clock], second: tuple[str, Clock]) -> WristsleepError:
    """Return the error for two named things whose clocks cannot be compared."""
    (one, one_clock), (other, other_clock) = first, second
    dated = "seconds" not in (one_clock.kind, other_clock.kind)
    fix = _ASK_ZONE if dated else "Write the times of both in the same way."
    return WristsleepError(
        f"The {one} uses {describe(one_clock)} and the {other} uses {describe(other_clock)}, "
        f"so they cannot be joined. {fix}"
    )


def describe(clock: Clock) -> str:
    """Return a clock's kind in words."""
    kinds = {
        "seconds": "plain seconds",
        "unix": "Unix time",
        "local": "local time",
        "zoned": "time with a zone",
    }
    return "times of day" if clock == TIME_OF_DAY else kinds[clock.kind]


def on_a_day(what: str, undated: Span, span: Span, clock: Clock) -> float:
    """Return the start of some times of day, on the day that puts most of them inside the span."""
    starts_s = DAY_S * np.arange(span[0] // DAY_S - 2, span[1] // DAY_S + 2) + undated[0] % DAY_S
    starts_s -= zones.utc_offsets_s(starts_s - offset_s(span[0], clock), clock)
    ends_s = starts_s + undated[1] - undated[0]
    inside_s = np.minimum(ends_s, span[1]) - np.maximum(starts_s, span[0])
    second_s, most_s = np.sort(inside_s)[-2:]
    if second_s > 0.5 * most_s > 0:
        raise WristsleepError(
            f"The {what} has times of day, which fit several days of the recording. Give it dates."
        )
    return float(starts_s[inside_s.argmax()])


def offset_s(time_s: float, clock: Clock) -> float:
    """Return how far the wall clock is ahead of UTC at one time."""
    return float(zones.utc_offsets_s(np.array([time_s]), clock)[0])


def _moved(psg: Psg, start_s: float, clock: Clock) -> Psg:
    ecg = tuple(replace(part, start_s=part.start_s - psg.start_s + start_s) for part in psg.ecg)
    return replace(psg, start_s=start_s, clock=clock, ecg=ecg)


def _on_psg(hypnogram: Hypnogram, psg: Psg) -> Hypnogram:
    span = psg.start_s, psg.start_s + psg.duration_s
    timed = psg.start_known or psg.start_s % DAY_S >= 1
    if hypnogram.clock == Clock():
        start_s = psg.start_s + hypnogram.start_s
    elif not timed or (not psg.start_known and hypnogram.clock.kind == "unix"):
        raise WristsleepError(
            "The hypnogram has clock times, but the PSG's header has no valid start to join them "
            "to. Give the hypnogram in seconds from the PSG's start."
        )
    elif hypnogram.clock == TIME_OF_DAY or not psg.start_known:
        start_s = _on_a_day(hypnogram, span, psg.clock)
        _check_not_elapsed(hypnogram, start_s - psg.start_s, psg)
    elif comparable(hypnogram.clock, psg.clock):
        start_s = hypnogram.start_s
    else:
        start_s = _filling(hypnogram, psg)
    placed = replace(hypnogram, start_s=start_s, clock=psg.clock)
    check_overlap("hypnogram", (placed.start_s, placed.end_s), "PSG", span, psg.clock)
    return placed


def _check_not_elapsed(hypnogram: Hypnogram, after_start_s: float, psg: Psg) -> None:
    """00:10:00 may be ten past midnight, or ten minutes into the recording."""
    room_s = psg.duration_s - (hypnogram.end_s - hypnogram.start_s) + hypnogram.epoch_s
    fits = -hypnogram.epoch_s <= after_start_s <= room_s
    if hypnogram.clock == TIME_OF_DAY and not fits and hypnogram.start_s <= room_s:
        raise WristsleepError(
            "The hypnogram's times fit the PSG as elapsed time, but not as times of day. "
            "Write elapsed time in seconds, and times of day with their dates."
        )


def _filling(hypnogram: Hypnogram, psg: Psg) -> float:
    """Read a zoned hypnogram's wall clock as the PSG's, if no other zone would fit inside it."""
    start_s = hypnogram.start_s + offset_s(hypnogram.start_s, hypnogram.clock)
    before_s = start_s - psg.start_s
    after_s = psg.duration_s - before_s - (hypnogram.end_s - hypnogram.start_s)
    slack_s = hypnogram.epoch_s
    if all(-slack_s <= spare_s < _ZONE_STEP_S - slack_s for spare_s in (before_s, after_s)):
        return start_s
    raise mismatch(("hypnogram", hypnogram.clock), ("PSG", psg.clock))


def _on_wrists(hypnogram: Hypnogram, wrists: tuple[Wrist, ...]) -> Hypnogram:
    for wrist in wrists:
        if hypnogram.clock == TIME_OF_DAY and wrist.clock.kind in ("local", "zoned"):
            start_s = _on_a_day(hypnogram, span_s(wrist), wrist.clock)
            hypnogram = replace(hypnogram, start_s=start_s, clock=wrist.clock)
        elif hypnogram.clock == wrist.clock == TIME_OF_DAY:
            start_s = _on_a_day(hypnogram, span_s(wrist), wrist.clock)
            hypnogram = replace(hypnogram, start_s=start_s)
        if not comparable(hypnogram.clock, wrist.clock):
            raise mismatch(("hypnogram", hypnogram.clock), ("wrist", wrist.clock))
        scored = hypnogram.start_s, hypnogram.end_s
        check_overlap("hypnogram", scored, "wrist data", span_s(wrist), wrist.clock)
    return hypnogram


def _on_a_day(hypnogram: Hypnogram, span: Span, clock: Clock) -> float:
    shift_s = offset_s(hypnogram.start_s, hypnogram.clock)
    return on_a_day(
        "hypnogram", (hypnogram.start_s + shift_s, hypnogram.end_s + shift_s), span, clock
    )


def _check_unaligned(wrist: Wrist, psg: Psg) -> None:
    if not psg.start_known and wrist.clock != Clock():
        raise WristsleepError(
            "The PSG has no valid start in its header, and only an ECG with heart data from the "
            "wrist could set its clock. Name the ECG with --ecg-channel, or give the wrist data "
            "in seconds from the PSG's start."
        )
    if not comparable(wrist.clock, psg.clock):
        raise mismatch(("wrist", wrist.clock), ("PSG, with no heartbeats to align by,", psg.clock))
    span = psg.start_s, psg.start_s + psg.duration_s
    check_overlap("PSG", span, "wrist data", span_s(wrist), psg.clock)


def check_overlap(one: str, one_s: Span, other: str, other_s: Span, clock: Clock) -> None:
    """Refuse two named spans on one clock that have no time in common."""
    if one_s[0] > other_s[1] or other_s[0] > one_s[1]:
        shown = format_times(np.clip(np.round([*one_s, *other_s]), -1e11, 1e11), clock)
        raise WristsleepError(
            f"The {one} ({shown[0]} to {shown[1]}) and the {other} ({shown[2]} to {shown[3]}) "
            "do not overlap. Check that they are of one night and on one clock."
        )
