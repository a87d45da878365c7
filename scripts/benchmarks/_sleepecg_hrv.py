"""Print the seconds that SleepECG's HRV features take on each of the given window lengths.

python _sleepecg_hrv.py BEATS.csv EPOCHS WINDOW_S ...    in SleepECG's own environment
"""

import sys
import time
import warnings

import numpy as np
import sleepecg


def main(beats: str, epochs: str, *windows_s: str) -> None:
    """Time the best of three runs of the time- and frequency-domain groups."""
    warnings.simplefilter("ignore")
    record = sleepecg.SleepRecord(
        heartbeat_times=np.loadtxt(beats, skiprows=1),
        sleep_stages=np.ones(int(epochs), int),
        sleep_stage_duration=30,
    )
    times = []
    for _ in range(3):
        start = time.perf_counter()
        for window_s in map(int, windows_s):
            sleepecg.extract_features(
                [record],
                lookback=window_s // 2 - 15,
                lookforward=window_s // 2 + 15,
                feature_selection=["hrv-time", "hrv-frequency"],
            )
        times.append(time.perf_counter() - start)
    print(min(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
