"""A polysomnogram or an ECG patch in the place of a wrist device."""

from dataclasses import replace

import numpy as np

from wristsleep.core.clock import Clock
from wristsleep.core.recording import Ecg, Psg, Wrist
from wristsleep.io.edf.psg import read_pulse_wave
from wristsleep.io.tables.sources import Source


def psg_as_wrist(file: Source, psg: Psg, motion: Wrist | None) -> Wrist | None:
    """Return the file's ECG and pulse wave, with any `motion`; None if it has neither."""
    wave, label = read_pulse_wave(file) or (None, "")
    if not (psg.ecg or wave):
        return None
    ecg = None
    if psg.ecg:
        first, last = psg.ecg[0], psg.ecg[-1]
        ends_s = np.array([first.start_s, last.start_s + (len(last.value) - 1) / last.rate_hz])
        parts = (replace(part, start_s=part.start_s - first.start_s) for part in psg.ecg)
        ecg = Ecg(ends_s, tuple(parts))
    channel = f"ECG channel '{psg.ecg_channel}'" if ecg else f"pulse channel '{label}'"
    moving = ", and its movement from the file's accelerometer" if motion else ""
    note = f"With no wrist device, its beats are taken from the {channel}{moving}."
    wrist = replace(
        motion or Wrist(),
        clock=psg.clock,
        ecg=ecg,
        ppg=wave,
        formats=("ECG patch" if motion else "PSG alone",),
        notes=(note,),
    )
    if psg.clock != Clock():
        return wrist
    # Plain seconds count from the PSG's start.
    return wrist.map_times(lambda time_s: time_s - psg.start_s, psg.clock)
