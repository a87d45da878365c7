"""Put a recording's hypnogram, PSG and wrists on clocks that can be compared."""

from dataclasses import replace

import numpy as np

from wristsleep.core.clock import TIME_OF_DAY, Clock, Span, check_overlap, mismatch, place
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.limits import DAY_S
from wristsleep.core.recording import Psg, Recording, Wrist
from wristsleep.core.stages import Stage
from wristsleep.io.wrist.joining import in_zone

_ZONE_STEP_S = 900.0
"""Zones differ by multiples of this."""


def on_shared_clocks(recording: Recording, zone: str) -> Recording:
    """Put the hypnogram on the PSG's clock, or with no PSG on the wrists'.

    The wrists keep their clocks where an ECG will align them, and otherwise must match.
    """
    wrists = tuple(
        in_zone(wrist, zone) if wrist.has_signal else wrist for wrist in recording.wrists
    )
    read = tuple(wrist for wrist in wrists if wrist.has_signal)
    psg, hypnogram = recording.psg, recording.hypnogram
    if psg is None:
        if hypnogram is not None:
            hypnogram = _on_wrists(hypnogram, read)
        return replace(recording, wrists=wrists, hypnogram=hypnogram)
    if psg.start_known:
        clock, shift_s = psg.clock.in_zone(zone, psg.start_s, psg.start_s + psg.duration_s)
        psg = _moved(psg, psg.start_s + shift_s, clock)
    if hypnogram is not None:
        hypnogram = _on_psg(hypnogram, psg)
    # Plain seconds count from the PSG's start.
    if read and all(wrist.clock == Clock() for wrist in read):
        if hypnogram is not None:
            hypnogram = replace(hypnogram, start_s=hypnogram.start_s - psg.start_s, clock=Clock())
        psg = _moved(psg, 0.0, Clock())
    for wrist in read:
        if not (psg.alone or (psg.ecg and wrist.has_heart)):
            _check_unaligned(wrist, psg)
    return replace(recording, wrists=wrists, psg=psg, hypnogram=hypnogram)


def _moved(psg: Psg, start_s: float, clock: Clock) -> Psg:
    ecg = tuple(replace(part, start_s=part.start_s - psg.start_s + start_s) for part in psg.ecg)
    return replace(psg, start_s=start_s, clock=clock, ecg=ecg)


def _on_psg(hypnogram: Hypnogram, psg: Psg) -> Hypnogram:
    span = psg.start_s, psg.start_s + psg.duration_s
    timed = psg.start_known or psg.start_s % DAY_S >= 1
    if hypnogram.clock != Clock() and not (
        psg.start_known or (timed and hypnogram.clock.kind != "unix")
    ):
        raise WristsleepError(
            "The hypnogram has clock times, but the PSG's header has no valid start to join them "
            "to. Give the hypnogram in seconds from the PSG's start."
        )
    if hypnogram.clock != Clock() and not psg.start_known:  # It has a time of day alone.
        wall_s = hypnogram.start_s + hypnogram.clock.offset_at(hypnogram.start_s)
        placed = _placed(replace(hypnogram, start_s=wall_s, clock=TIME_OF_DAY), TIME_OF_DAY, span)
    elif psg.clock.kind == "local" and hypnogram.clock.kind in ("unix", "zoned"):
        placed = replace(hypnogram, start_s=_infer_start_from_psg_span(hypnogram, psg))
    else:
        placed = _placed(hypnogram, psg.clock, span, "PSG", psg.start_s)
    _check_not_longer(hypnogram, psg)
    _check_not_elapsed(hypnogram, placed.start_s - psg.start_s, psg)
    check_overlap("hypnogram", (placed.start_s, placed.end_s), "PSG", span, psg.clock)
    return replace(placed, clock=psg.clock)


def _placed(
    hypnogram: Hypnogram,
    clock: Clock,
    near: Span,
    owner: str = "PSG",
    origin_s: float | None = None,
) -> Hypnogram:
    scored = hypnogram.start_s, hypnogram.end_s
    start_s, _ = place(scored, hypnogram.clock, clock, near, ("hypnogram", owner), origin_s)
    own = hypnogram.clock.comparable(clock)
    return replace(hypnogram, start_s=float(start_s), clock=hypnogram.clock if own else clock)


def _check_not_longer(hypnogram: Hypnogram, psg: Psg) -> None:
    """Nobody scores what was not recorded, so the epochs are shorter than they were taken for."""
    scored = np.flatnonzero(hypnogram.stages != Stage.UNSCORED)
    scored_s = (np.ptp(scored) + 1) * hypnogram.epoch_s if len(scored) else 0.0
    if scored_s > 1.25 * psg.duration_s + 300 and not psg.cut_short:
        raise WristsleepError(
            f"The hypnogram scores {scored_s / 3600:,.1f} h, and the PSG lasts only "
            f"{psg.duration_s / 3600:,.1f} h. Check that they are of one night. If the hypnogram "
            "has no times, give the length of its epochs, as in --epoch-s 20."
        )


def _check_not_elapsed(hypnogram: Hypnogram, after_start_s: float, psg: Psg) -> None:
    """00:10:00 may be ten past midnight, or ten minutes into the recording."""
    room_s = psg.duration_s - (hypnogram.end_s - hypnogram.start_s) + hypnogram.epoch_s
    fits = -hypnogram.epoch_s <= after_start_s <= room_s
    if hypnogram.clock == TIME_OF_DAY and not fits and hypnogram.start_s <= room_s:
        raise WristsleepError(
            "The hypnogram's times fit the PSG as elapsed time, but not as times of day. "
            "Write elapsed time in seconds, and times of day with their dates."
        )


def _infer_start_from_psg_span(hypnogram: Hypnogram, psg: Psg) -> float:
    """Read a zoned hypnogram's wall clock as the PSG's, if no other zone would fit inside it."""
    start_s = hypnogram.start_s + hypnogram.clock.offset_at(hypnogram.start_s)
    before_s = start_s - psg.start_s
    after_s = psg.duration_s - before_s - (hypnogram.end_s - hypnogram.start_s)
    slack_s = hypnogram.epoch_s
    if all(-slack_s <= spare_s < _ZONE_STEP_S - slack_s for spare_s in (before_s, after_s)):
        return start_s
    raise mismatch(("hypnogram", hypnogram.clock), ("PSG", psg.clock))


def _on_wrists(hypnogram: Hypnogram, wrists: tuple[Wrist, ...]) -> Hypnogram:
    for wrist in wrists:
        hypnogram = _placed(hypnogram, wrist.clock, wrist.span_s, "wrist")
        scored = hypnogram.start_s, hypnogram.end_s
        check_overlap("hypnogram", scored, "wrist data", wrist.span_s, wrist.clock)
    return hypnogram


def _check_unaligned(wrist: Wrist, psg: Psg) -> None:
    if not psg.start_known and wrist.clock != Clock():
        raise WristsleepError(
            "The PSG has no valid start in its header, and only an ECG with heart data from the "
            "wrist could set its clock. Name the ECG with --ecg-channel, or give the wrist data "
            "in seconds from the PSG's start."
        )
    if not wrist.clock.comparable(psg.clock):
        raise mismatch(("wrist", wrist.clock), ("PSG, with no heartbeats to align by,", psg.clock))
    span = psg.start_s, psg.start_s + psg.duration_s
    check_overlap("PSG", span, "wrist data", wrist.span_s, psg.clock)
