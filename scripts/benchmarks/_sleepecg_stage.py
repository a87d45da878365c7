"""Stage beat times with SleepECG. This runs in SleepECG's environment, without wristsleep.

python _sleepecg_stage.py OUT RECORDING ...    writes OUT/<recording>.txt, a stage per 30 s
"""

import datetime
import os
import sys
from pathlib import Path

import numpy as np


def main(output: Path, *recordings: Path) -> None:
    """Apply the pretrained three-class model to each folder's `beats.csv`."""
    os.environ["KERAS_BACKEND"] = "jax"
    import sleepecg

    classifier = sleepecg.load_classifier("wrn-gru-mesa-weighted", "SleepECG")
    # The model also takes sex, age and the time of night, which the study layout lacks. Without
    # them it does worse, so it gets values typical of slpdb, whose subjects are men of 32 to 56.
    sleeper = sleepecg.SubjectData(gender=sleepecg.Gender.MALE, age=43)
    for folder in recordings:
        beats_s = np.loadtxt(folder / "beats.csv", delimiter=",", skiprows=1, usecols=0)
        record = sleepecg.SleepRecord(
            heartbeat_times=beats_s,
            sleep_stage_duration=30,
            recording_start_time=datetime.time(23),
            subject_data=sleeper,
        )
        stages = sleepecg.stage(classifier, record, return_mode="str")
        (output / f"{folder.name}.txt").write_text("\n".join(stages))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
