"""Pulses, R peaks, alignment and the simulator, beside NeuroKit2 where it does the same job."""

import sys
from collections.abc import Iterator
from functools import partial

import neurokit2 as nk
from benchmarks.harness import Row, best_time, process, scratch, wristsleep

from wristsleep.core.arrays import Floats
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.pipeline.beats import beats
from wristsleep.pipeline.simulate import simulate
from wristsleep.signals.alignment import align
from wristsleep.signals.breathing import breathing_rate
from wristsleep.signals.detectors import find_ecg_beats, find_pulses
from wristsleep.signals.ecg import find_r_peaks
from wristsleep.signals.preprocessing import preprocess_wrist
from wristsleep.simulation.night import PSG_START_S, Design, simulate_night

PEER = "NeuroKit2's default"
PEER_SCRIPT = """
import sys, neurokit2 as nk, pandas as pd
log = pd.read_csv(sys.argv[1])
peaks = nk.ppg_findpeaks(nk.ppg_clean(-log["ppg"], 25), 25)["PPG_Peaks"]
log["time"][peaks].to_csv(sys.argv[2], index=False)
"""


def run() -> Iterator[Row]:
    yield from _pulses()
    yield from _night()
    yield from _commands()


def _neurokit_pulses(upright: Floats, rate_hz: int) -> None:
    nk.ppg_findpeaks(nk.ppg_clean(upright, rate_hz), rate_hz)


def _pulses() -> Iterator[Row]:
    for hours, rate_hz in ((0.25, 25), (8, 25), (8, 64), (2, 256)):
        ppg = simulate_night(Design(hours, rate_hz=rate_hz), seed=11).wrists[0].wrist.ppg
        ours = best_time(partial(find_pulses, ppg), 5)
        peer = best_time(partial(_neurokit_pulses, -ppg.value, rate_hz), 5)
        yield Row("PPG to beats", f"{hours:g} h at {rate_hz} Hz", ours, peer, PEER, target=2)


def _night() -> Iterator[Row]:
    night, settings = simulate_night(Design(), seed=12), SignalSettings()
    (ecg,), raw = night.psg.ecg, night.wrists[0].wrist
    peer = best_time(lambda: nk.ecg_findpeaks(nk.ecg_clean(ecg.value, ecg.rate_hz), ecg.rate_hz))
    ours = best_time(lambda: find_r_peaks([ecg]))
    yield Row("ECG to beats", f"8 h at {ecg.rate_hz} Hz", ours, peer, PEER, target=2)
    yield Row(
        "preprocess_wrist", "8 h at 25 Hz", best_time(lambda: preprocess_wrist(raw, settings))
    )
    wrist, reference = preprocess_wrist(raw, settings), find_ecg_beats(night.psg.ecg, settings)
    yield Row("align", "8 h", best_time(lambda: align(wrist, night.psg, settings, reference)))
    breathing = partial(breathing_rate, wrist.beats, PSG_START_S, 8 * 3600)
    yield Row("breathing_rate", "8 h", best_time(breathing))


def _commands() -> Iterator[Row]:
    for hours in (0.25, 8):
        with scratch() as folder:
            study, size = folder / "study", f"{hours:g} h at 25 Hz"
            made = wristsleep("simulate", "-o", study, "--subjects", 1, "--hours", hours)
            yield Row("wristsleep simulate", size, made.wall_s)
            yield Row("simulate()", size, best_time(partial(simulate, study, 1, hours), 1))
            log = study / "night01/left/log.csv"
            ours = wristsleep("beats", log, "-o", folder / "beats.csv", repeats=3)
            peer = process(sys.executable, "-c", PEER_SCRIPT, log, folder / "peer.csv", repeats=3)
            yield Row("wristsleep beats", size, ours.wall_s, peer.wall_s, PEER, target=2)
            yield Row("wristsleep beats, memory", size, ours.peak_mb, limit=600, unit="MB")
            yield Row("beats()", size, best_time(partial(beats, log)))
