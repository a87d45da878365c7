"""Convert PhysioNet's downloads of the two training sets to wristsleep's study layout.

python scripts/convert_physionet.py sleep-accel DOWNLOAD STUDY
python scripts/convert_physionet.py slpdb DOWNLOAD STUDY

DOWNLOAD is the unpacked https://physionet.org/content/sleep-accel/1.0.0/ or
https://physionet.org/content/slpdb/1.0.0/, at any depth. slpdb needs `wfdb` 7.2 or later.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.recording import Acceleration
from wristsleep.io.results.outputs import OutputFolder, provenance
from wristsleep.signals.motion import binned_motion

Tables = dict[str, pd.DataFrame]

# Both sets were scored by Rechtschaffen and Kales's rules, so stage 4 is N3.
_NREM = {"1": "N1", "2": "N2", "3": "N3", "4": "N3"}
_SLEEP_ACCEL_STAGES = {"-1": "?", "0": "W", **_NREM, "5": "REM"}
_SLPDB_STAGES = {"W": "W", **_NREM, "R": "REM"}
_BEAT_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?")
"""WFDB's codes for beats, as opposed to noise, artefacts and comments."""


def sleep_accel_night(labels: Path, name: str) -> Tables:
    """Return one Apple Watch night. The watch was worn for days, so it is cut to the PSG."""
    root = labels.parent.parent
    scored = _columns(labels, " ", ["time", "stage"])
    codes = scored.stage.map("{:g}".format)
    if unknown := set(codes) - _SLEEP_ACCEL_STAGES.keys():
        raise WristsleepError(f"{labels}: unknown stage '{min(unknown)}'. Download it again.")
    hypnogram = _hypnogram(scored.time, codes.map(_SLEEP_ACCEL_STAGES))

    def during_psg(samples: pd.DataFrame) -> pd.DataFrame:
        inside = samples.time.between(scored.time.min(), scored.time.max() + EPOCH_S, "left")
        # Some files hold their samples several times over.
        return samples[inside].drop_duplicates("time").sort_values("time")

    heart = during_psg(_columns(root / f"heart_rate/{name}_heartrate.txt", ",", ["time", "bpm"]))
    raw = during_psg(_columns(root / f"motion/{name}_acceleration.txt", " ", ["time", *"xyz"]))
    motion = binned_motion(Acceleration(raw.time.to_numpy(), raw[[*"xyz"]].to_numpy()))
    bins = pd.DataFrame(motion.xyz_g, columns=[*"xyz"])
    bins.insert(0, "counts", motion.counts)
    bins.insert(0, "time", motion.time_s)
    return {"hypnogram": hypnogram, "heart_rate": heart.round(2), "motion": bins.round(5)}


def slpdb_record(stages: Path, _name: str) -> Tables:
    """Return one record's annotated beats and stages. Its signals are not needed."""
    import wfdb

    rate_hz = wfdb.read_header(stages.with_suffix(".hea")).fs
    scored, marks = wfdb.read_annotations(stages), wfdb.read_annotations(stages.with_suffix(".ecg"))
    # A note is a stage and then any events; movement time has no stage. The first is at sample 1.
    codes = pd.Series(scored.aux_note).str.extract(r"(\w+)", expand=False)
    time_s = pd.Series(np.floor(scored.sample / rate_hz / EPOCH_S) * EPOCH_S)
    beats_s = marks.sample[np.isin(marks.symbol, _BEAT_SYMBOLS)] / rate_hz
    return {
        "hypnogram": _hypnogram(time_s, codes.map(_SLPDB_STAGES).fillna("?")),
        "beats": pd.DataFrame({"time": beats_s.round(3)}),
    }


@dataclass(frozen=True)
class DataSet:
    """How to find and read the recordings of one download."""

    stages_suffix: str
    read: Callable[[Path, str], Tables]
    subject: Callable[[str], str]


DATA_SETS = {
    "sleep-accel": DataSet("_labeled_sleep.txt", sleep_accel_night, str),
    # slp01a and slp01b are parts of one person's night, and so are slp02a and slp02b.
    "slpdb": DataSet(".st", slpdb_record, lambda name: name.rstrip("abx")),
}


def convert(data_set: str, download: Path, study: Path) -> int:
    """Write the study, and return the number of its recordings."""
    layout = DATA_SETS[data_set]
    found = {
        path.name.removesuffix(layout.stages_suffix): path
        for path in sorted(download.rglob(f"[!.]*{layout.stages_suffix}"))
    }
    if not found:
        raise WristsleepError(
            f"{download} holds no file named *{layout.stages_suffix}. "
            f"Give the folder that PhysioNet's {data_set} was unpacked to."
        )
    record = provenance(data_set=data_set)
    with OutputFolder(study, "convert_physionet", inputs=[download], record=record) as output:
        for name, path in found.items():
            for table, frame in layout.read(path, name).items():
                output.csv(f"{name}/{table}.csv", frame)
        subjects = [layout.subject(name) for name in found]
        output.csv("recordings.csv", pd.DataFrame({"recording": list(found), "subject": subjects}))
    return len(found)


def _columns(path: Path, separator: str, names: list[str]) -> pd.DataFrame:
    try:
        return pd.read_csv(path, sep=separator, names=names, dtype=float).dropna()
    except ValueError as error:
        raise WristsleepError(f"{path}: {error}. Download it again.") from None


def _hypnogram(time_s: pd.Series, stages: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"time": time_s.astype(int), "stage": stages}).drop_duplicates("time")


def main() -> None:
    """Convert the download named on the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_set", choices=DATA_SETS)
    parser.add_argument("download", type=Path)
    parser.add_argument("study", type=Path)
    arguments = parser.parse_args()
    try:
        print(f"Wrote {convert(**vars(arguments))} recordings to {arguments.study}.")
    except (WristsleepError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
