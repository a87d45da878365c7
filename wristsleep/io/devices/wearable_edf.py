"""A wearable's PPG and acceleration, stored as EDF or BDF."""

import math
from collections.abc import Iterator

import numpy as np

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Acceleration, Ppg, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices.export import Export
from wristsleep.io.edf.channels import wrist_channels
from wristsleep.io.edf.header import EdfSignal, Header, read_header, starts_like_edf
from wristsleep.io.edf.records import read_samples, record_onsets
from wristsleep.io.tables.columns import UNITS, per_unit, plain_unit
from wristsleep.io.tables.sources import Source


def recognises(source: Source, head: bytes) -> bool:
    """Look for an EDF that has PPG or acceleration, and is not a sleep laboratory's."""
    plain = starts_like_edf(head) and source.read(8) == head[:8]
    return plain and any(wrist_channels(read_header(source)))


def read(source: Source, export: Export) -> Iterator[Wrist]:
    """Yield the PPG and the acceleration, each record at its own onset."""
    header = read_header(source)
    pulse, axes = wrist_channels(header)
    signals = [*axes, pulse] if pulse else axes
    for signal in signals:
        limits.check_rate(source, header.rate_hz(signal))
    starts_s = header.start_s + record_onsets(header)
    yield Wrist(clock=header.clock, notes=header.notes)
    per_g, done = _per_g(header, axes, export.settings) if axes else 1.0, 0
    for samples in read_samples(header, signals, range(header.records)):
        onsets_s = starts_s[done : done + len(samples[0])]
        done += len(onsets_s)
        ppg = acceleration = None
        if pulse:
            ppg = Ppg(_times(header, pulse, onsets_s), samples[-1].ravel())
        if axes:
            xyz_g = np.stack([axis.ravel() for axis in samples[:3]], axis=1) / per_g
            acceleration = Acceleration(_times(header, axes[0], onsets_s), xyz_g)
        yield Wrist(clock=header.clock, ppg=ppg, acceleration=acceleration)


def _per_g(header: Header, axes: list[EdfSignal], settings: ReadingSettings) -> float:
    if "acceleration" in settings.units:
        return per_unit(settings.units["acceleration"], "acceleration")
    unit = plain_unit(axes[0].unit)
    if unit not in UNITS["acceleration"] or any(math.isnan(axis.gain) for axis in axes):
        raise WristsleepError(
            f"{header.source}: its acceleration has no valid scale in g, mg or m/s². Give the unit "
            "under [reading.units] in the configuration, as in acceleration = '1/64 g'."
        )
    return UNITS["acceleration"][unit]


def _times(header: Header, signal: EdfSignal, starts_s: Floats) -> Floats:
    return np.add.outer(starts_s, np.arange(signal.samples) / header.rate_hz(signal)).ravel()
