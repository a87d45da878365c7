"""Make one wrist of an accelerometer and a separate heart recording."""

from collections.abc import Sequence
from dataclasses import replace

from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import MOTION_SIGNALS, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables.columns import plain_name

STEPS_NOTE = (
    "Fitbit's steps per minute are the only motion here. They miss movement in bed, "
    "so they help to find the night, and its stages rest on heart rate alone."
)


def join_wrists(wrists: Sequence[Wrist], settings: ReadingSettings) -> list[Wrist]:
    """Give each recording of motion alone the heart signal that was recorded beside it.

    Whatever still makes several wrists is named for its format.
    """
    hearts = [wrist for wrist in wrists if wrist.has_heart]
    movers = [wrist for wrist in wrists if not wrist.has_heart]
    if len(hearts) > 1 and len(movers) > 1:
        raise WristsleepError(
            f"It is not clear which of {', '.join(map(_name, wrists))} belong together. "
            "Put each device's files in a folder of its own, such as left/ and right/."
        )
    if len(wrists) < 2:
        return list(wrists)
    if not (hearts and movers):
        return [replace(wrist, device=_device(wrist)) for wrist in wrists]
    pairs = [(mover, heart) for mover in movers for heart in hearts]
    if len(pairs) == 1:
        return [_paired(*pairs[0], settings.timezone)]
    return [
        replace(
            _paired(mover, heart, settings.timezone), device=_device(mover if movers[1:] else heart)
        )
        for mover, heart in pairs
    ]


def in_zone(wrist: Wrist, zone: str) -> Wrist:
    """Turn local times into Unix time. A device's clock keeps the offset that it started with."""
    if not wrist.has_signal:
        return wrist
    clock, shift_s = wrist.clock.in_zone(zone, *wrist.span_s)
    if clock == wrist.clock:
        return wrist
    return wrist.map_times(lambda time_s: time_s + shift_s, clock)


def _paired(mover: Wrist, heart: Wrist, zone: str) -> Wrist:
    both = f"The motion ({_name(mover)}) and the heart signal ({_name(heart)})"
    if (mover.clock.kind == "local") != (heart.clock.kind == "local"):
        mover, heart = in_zone(mover, zone), in_zone(heart, zone)
    if not mover.clock.comparable(heart.clock):
        fix = (
            "one counts seconds from an origin that the other does not know. Give it dates"
            if not (mover.clock.is_dated and heart.clock.is_dated)
            else "one is in local time. Give its zone, as in --timezone Europe/Paris"
        )
        raise WristsleepError(f"{both} are on different clocks: {fix}.")
    firsts_s, lasts_s = zip(mover.span_s, heart.span_s, strict=True)
    if (apart_s := max(firsts_s) - min(lasts_s)) > 0:
        raise WristsleepError(
            f"{both} are {apart_s / 3600:,.1f} h apart, with no time in common. "
            "Check their time zones, and that they belong to one recording."
        )
    # The heart's device may be a chest strap, or count steps alone, so its own motion gives way.
    kept = [note for note in heart.notes if note != STEPS_NOTE]
    return replace(
        heart,
        clock=mover.clock if mover.clock.kind == "zoned" else heart.clock,
        off_wrist=tuple(sorted(mover.off_wrist + heart.off_wrist)),
        formats=mover.formats + heart.formats,
        notes=(*mover.notes, *kept, f"{both} were joined by their own clocks."),
        **{kind: getattr(mover, kind) for kind in MOTION_SIGNALS},
    )


def _name(wrist: Wrist) -> str:
    return " and ".join(wrist.formats) or "a table"


def _device(wrist: Wrist) -> str:
    return wrist.device or plain_name(_name(wrist))
