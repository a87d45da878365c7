"""The usual way to HRV features: NeuroKit2's beats, and a call of its HRV functions per window.

Prints the seconds that a whole night would take. Reading and beat detection are timed in full,
and the windows on every 16th epoch. It neither aligns clocks nor computes motion features.
"""

import sys
import time
import warnings
from pathlib import Path

import edfio
import neurokit2 as nk
import numpy as np
import pandas as pd

WINDOWS_S = (30, 120, 300, 600)
STRIDE = 16


def night_s(recording: Path) -> float:
    start = time.perf_counter()
    ecg = edfio.read_edf(recording / "psg.edf").signals[0]
    nk.ecg_peaks(nk.ecg_clean(ecg.data, ecg.sampling_frequency), ecg.sampling_frequency)
    log = pd.read_csv(recording / "left/log.csv")
    rate_hz = round(1 / log["time"].diff().median())
    peaks = nk.ppg_findpeaks(nk.ppg_clean(log["ppg"], rate_hz), rate_hz)["PPG_Peaks"]
    beats_done = time.perf_counter()
    middles = np.arange(15, len(log) / rate_hz, 30) * rate_hz
    timed = middles[STRIDE // 2 :: STRIDE]
    for middle in timed:
        for window_s in WINDOWS_S:
            inside = peaks[np.abs(peaks - middle) <= window_s * rate_hz / 2]
            if len(inside) > 10:
                nk.hrv_time(inside, rate_hz)
                nk.hrv_frequency(inside, rate_hz)
    return beats_done - start + (time.perf_counter() - beats_done) * len(middles) / len(timed)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(night_s(Path(sys.argv[1])))
