"""Polysomnograms and annotations in EDF, EDF+ and BDF files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wristsleep.core import limits
from wristsleep.core.clock import Clock
from wristsleep.core.recording import Ppg, Psg, Segment
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.edf.channels import choose_ecg, choose_pulse, holds_psg
from wristsleep.io.edf.header import read_header, starts_like_edf
from wristsleep.io.edf.records import (
    Annotation,
    first_onset,
    read_channel,
    read_events,
    record_onsets,
    segments,
)
from wristsleep.io.tables.sources import Source


@dataclass(frozen=True)
class Annotations:
    """A file's annotations, with onsets in seconds from `start_s`."""

    start_s: float
    duration_s: float
    clock: Clock
    start_known: bool
    items: tuple[Annotation, ...]


def is_edf(path: str | Path | Source) -> bool:
    """Tell by its content whether a file is EDF, EDF+ or BDF."""
    return starts_like_edf(Source.of(path).read(256))


def is_psg(path: str | Path | Source) -> bool:
    """Tell whether a file is an EDF of signals, other than a wearable's PPG and acceleration."""
    return is_edf(path) and holds_psg(read_header(Source.of(path)))


def read_psg(path: str | Path | Source, settings: ReadingSettings) -> Psg:
    """Read a polysomnogram's start, duration and ECG. No other channel is kept in memory."""
    header = read_header(Source.of(path))
    onsets_s = record_onsets(header)
    duration_s = float(onsets_s[-1] - onsets_s[0]) + header.record_s
    limits.check_duration(path, duration_s)
    channel = choose_ecg(header, settings.ecg_channel)
    ecg: tuple[Segment, ...] = ()
    notes = header.notes
    if channel:
        limits.check_rate(path, header.rate_hz(channel), limits.MAX_PSG_RATE_HZ)
        samples = read_channel(header, channel)
        if samples.min() < samples.max():
            ecg = segments(header, samples, onsets_s)
        else:
            notes += (f"The ECG channel '{channel.label}' of {header.source.name} is flat.",)
    return Psg(
        start_s=header.start_s + float(onsets_s[0]),
        duration_s=duration_s,
        clock=header.clock,
        start_known=header.start_known,
        ecg=ecg,
        ecg_channel=channel.label if channel and ecg else "",
        cut_short=header.cut_short,
        notes=notes,
    )


def read_pulse_wave(path: str | Path | Source) -> tuple[Ppg, str] | None:
    """Read a polysomnogram's pulse wave and its label, unless it has none that varies."""
    header = read_header(Source.of(path))
    if (channel := choose_pulse(header)) is None:
        return None
    limits.check_rate(path, header.rate_hz(channel), limits.MAX_PSG_RATE_HZ)
    samples = read_channel(header, channel)
    if samples.min() == samples.max():
        return None
    within_s = np.arange(channel.samples) / header.rate_hz(channel)
    time_s = np.add.outer(header.start_s + record_onsets(header), within_s)
    return Ppg(time_s.ravel(), samples.ravel()), channel.label


def read_annotations(path: str | Path | Source) -> Annotations:
    """Read the annotations of an EDF+ or BDF+ file. A plain EDF has none."""
    header = read_header(Source.of(path))
    return Annotations(
        start_s=header.start_s + first_onset(header),
        duration_s=header.records * header.record_s,
        clock=header.clock,
        start_known=header.start_known,
        items=tuple(read_events(header)),
    )
