"""Signals, PSGs and hypnograms in a line each, for `inspect`."""

from collections.abc import Iterator, Sequence

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import counted, first_few
from wristsleep.core.hypnogram import Covariates, Hypnogram, Night
from wristsleep.core.recording import Psg, Spans, Wrist
from wristsleep.core.stages import SCHEMES, Stage, Stages
from wristsleep.io.wrist.streams import usual_step_s

Fact = tuple[str, str]
"""A label, and what there is to say about it."""

_STAGE_ORDER = dict.fromkeys((*SCHEMES[5][:3], *SCHEMES[4], *Stage))
_GAP_STEPS = 5
"""A gap is this many usual steps between samples, and at least a second."""


def subject(name: str, covariates: Covariates) -> Fact:
    """Describe a row of `recordings.csv`."""
    known = (f"{key} {value}" for key, value in covariates.items() if value is not None)
    return "subject", ", ".join((name, *known))


def wrist(device: Wrist) -> Iterator[Fact]:
    """Describe a device and each of its signals."""
    name = f"{device.device}: " if device.device else ""
    yield "device", name + (", ".join(device.formats) or "not read")
    if not device.formats:
        return
    yield "span", _span(*device.span_s, device.clock)
    if signal := device.acceleration:
        sample = signal.xyz_g[:: max(1, len(signal.xyz_g) // 10_000)].astype(float)
        size = f"usually {np.median(np.linalg.norm(sample, axis=1)):.2f} g"
        idle = f"; declared idle {counted(len(signal.idle), 'time')}" if signal.idle else ""
        yield "acceleration", f"{_sampling(signal.time_s)}{idle}; {size}"
    if motion := device.motion:
        axes = "" if motion.xyz_g is None else " and axes in g"
        yield "motion", f"{_sampling(motion.time_s, 'bins')}; counts{axes} per {motion.bin_s:g} s"
    if ppg := device.ppg:
        yield "ppg", f"{_sampling(ppg.time_s)}; {ppg.value.min():.6g} to {ppg.value.max():.6g}"
    if beats := device.beats:
        known_s = beats.interval_s[np.isfinite(beats.interval_s)]
        usual = f"; usually {np.median(known_s):.3f} s apart" if len(known_s) else ""
        yield "beats", f"{len(beats.time_s):,} beats, {_gaps(np.diff(beats.time_s), 5.0)}{usual}"
    if rate := device.heart_rate:
        yield "heart rate", f"{_sampling(rate.time_s)}; usually {np.median(rate.bpm):.0f} bpm"


def stretches(device: Wrist) -> Iterator[tuple[str, Spans]]:
    """Give each signal's stretches without a gap, in seconds from the device's first sample."""
    for kind, signal in device.signals.items():
        time_s = signal.time_s
        gaps = np.flatnonzero(np.diff(time_s) > max(60.0, _GAP_STEPS * usual_step_s(time_s)))
        ends_s = time_s[np.c_[np.append(0, gaps + 1), np.append(gaps, -1)]] - device.span_s[0]
        yield f"{device.device} {kind}".strip(), tuple(map(tuple, ends_s.tolist()))


def psg(study: Psg) -> Iterator[Fact]:
    """Describe a PSG and the ECG that was chosen."""
    span = _span(study.start_s, study.start_s + study.duration_s, study.clock)
    yield "psg", span if study.start_known else f"{_length(study.duration_s)}, start unknown"
    if not study.ecg:
        yield "ecg", "none found; name it with --ecg-channel"
        return
    parts = f", in {len(study.ecg)} stretches" if study.ecg[1:] else ""
    yield "ecg", f"channel '{study.ecg_channel}', {study.ecg[0].rate_hz:g} Hz{parts}"


def hypnogram(scoring: Hypnogram, origin: str) -> Iterator[Fact]:
    """Describe one night's stages."""
    yield "hypnogram", f"{origin}; {len(scoring):,} epochs of {scoring.epoch_s:g} s"
    yield "scored", _span(scoring.start_s, scoring.end_s, scoring.clock)
    yield "stages", _counts(scoring.stages)


def nights(found: Sequence[Night], origin: str) -> Iterator[Fact]:
    """Describe an epoch table or a sleep log."""
    if len(found) == 1:
        yield from hypnogram(found[0].hypnogram, origin)
    else:
        lengths = " or ".join(f"{s:g}" for s in sorted({n.hypnogram.epoch_s for n in found}))
        subjects = counted(len({night.subject for night in found}), "subject")
        yield "nights", f"{origin}; {len(found):,} nights of {subjects}, in epochs of {lengths} s"
        yield "stages", _counts(np.concatenate([night.hypnogram.stages for night in found]))
    if references := [night.reference.stages for night in found if night.reference is not None]:
        yield "reference", _counts(np.concatenate(references))
    if covariates := dict.fromkeys(name for night in found for name in night.covariates):
        yield "covariates", ", ".join(covariates)


def unused(names: Sequence[str]) -> Fact:
    """List the files that were passed over."""
    return "not used", first_few(names, 8)


def _sampling(time_s: Floats, noun: str = "samples") -> str:
    """Give the true rate: the mean between gaps, whatever the device claims."""
    if len(time_s) < 2:
        return f"1 of its {noun}"
    steps_s = np.diff(time_s)
    # Where samples come in bursts, the pauses between bursts are no gaps.
    gap_s = max(1.0, _GAP_STEPS * usual_step_s(time_s))
    step_s = steps_s.mean(where=steps_s <= gap_s)
    rate = f"at {1 / step_s:.4g} Hz" if 0 < step_s < 1 else f"every {step_s:.3g} s"
    return f"{len(time_s):,} {noun} {rate}, {_gaps(steps_s, gap_s)}"


def _gaps(steps_s: Floats, gap_s: float) -> str:
    gaps_s = steps_s[steps_s > gap_s]
    if not len(gaps_s):
        return "no gaps"
    longest = f", the longest {_length(gaps_s.max())}" if len(gaps_s) > 1 else ""
    return f"{counted(len(gaps_s), 'gap')} ({_length(gaps_s.sum())}{longest})"


def _span(first_s: float, last_s: float, clock: Clock) -> str:
    ends = clock.format(np.round([first_s, last_s])).tolist()
    first, last = (end if isinstance(end, str) else f"{end:.0f}" for end in ends)
    return f"{first} to {last} ({_length(last_s - first_s)}; {clock.description})"


def _length(seconds: float) -> str:
    for unit_s, unit in ((86_400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.1f} {unit}"
    return f"{seconds:.1f} s"


def _counts(stages: Stages) -> str:
    counts = np.bincount(stages, minlength=len(Stage))
    return ", ".join(f"{stage.label} {counts[stage]:,}" for stage in _STAGE_ORDER if counts[stage])
