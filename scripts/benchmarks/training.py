"""Features, `train` and `evaluate`, beside SleepECG's HRV and scikit-learn's RFE.

Set SLEEPECG_PYTHON to the interpreter of an environment with sleepecg; without it HRV has no peer.
"""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.harness import Row, best_time, data, scratch, wristsleep
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from wristsleep.batch.machine import one_thread
from wristsleep.core.recording import Beats, Wrist
from wristsleep.features.catalogue import ALL, FEATURES
from wristsleep.features.compute import compute
from wristsleep.features.sources import Sources
from wristsleep.io.config import read_settings
from wristsleep.pipeline.evaluate import evaluate
from wristsleep.pipeline.extract import extract
from wristsleep.pipeline.held_out import cross_validate
from wristsleep.pipeline.scored_study import ScoredStudy, open_all, read_examples
from wristsleep.pipeline.simulate import simulate
from wristsleep.pipeline.train import train
from wristsleep.staging.inputs import input_matrix

PAPER = Path(__file__).parents[2] / "configs/beattie2017.toml"


def hrv() -> Iterator[Row]:
    """All the heart features of a night of beats, on the four windows."""
    path, epochs = data() / "studies/slpdb/slp41/beats.csv", 780
    time_s = np.loadtxt(path, skiprows=1)
    wrist = Wrist(beats=Beats(time_s, np.diff(time_s, prepend=np.nan)))
    names = [name for name, feature in FEATURES.items() if feature.group == "heart"]
    ours = best_time(lambda: compute(Sources.of(wrist, 0, epochs), names))
    peer = None
    if python := os.environ.get("SLEEPECG_PYTHON"):
        script = Path(__file__).with_name("_sleepecg_hrv.py")
        peer = float(subprocess.check_output([python, script, path, *map(str, (epochs, *ALL))]))
    yield Row(f"{len(names)} HRV features", "slp41, four windows", ours, peer, "SleepECG", 2)


def repeated(features: Path, folder: Path, nights: int) -> Path:
    """Make a features folder of that many subjects, by linking the files of a small one."""
    folder.mkdir()
    index = pd.read_csv(features / "recordings.csv")
    index = index.iloc[np.arange(nights) % len(index)]
    for number, row in enumerate(index.itertuples()):
        (folder / f"n{number}.parquet").hardlink_to(
            features / f"{row.recording}.{row.device}.parquet"
        )
    names = [f"n{number}" for number in range(nights)]
    index.assign(recording=names, subject=names, device="").to_csv(
        folder / "recordings.csv", index=False
    )
    return folder


def nested_selection(features: Path) -> Iterator[Row]:
    """The paper's method. Ours also reads and stages; the peer's two fits are scaled to all."""
    settings = read_settings(PAPER)

    def leave_one_out() -> None:
        # The subjects are copies of a few nights, which `evaluate` would leave out together.
        study = ScoredStudy(open_all(features), settings, jobs=1)
        cross_validate(study, [{entry.subject} for entry in study.recordings])

    ours = best_time(leave_one_out, 2)
    nights = [
        (input_matrix(each.columns, list(FEATURES), False)[each.scored], each.targets[each.scored])
        for each in read_examples(open_all(features), settings)
    ]

    def fold(left_out: int) -> None:
        inputs, stages = map(np.concatenate, zip(*np.delete(rows, left_out, 0), strict=True))
        rfe = RFE(LinearDiscriminantAnalysis(), n_features_to_select=54)
        make_pipeline(SimpleImputer(), StandardScaler(), rfe).fit(inputs, stages)

    rows = np.empty((len(nights), 2), object)
    rows[:] = nights
    with one_thread():
        peer = best_time(lambda: (fold(0), fold(1)), 1) * len(nights) / 2
    job = "Nested RFE and LDA, leave one out, one core"
    yield Row(job, f"{len(nights)} nights", ours, peer, "scikit-learn (2 folds timed)", 300)


def commands(features: Path, nights: int, folder: Path) -> Iterator[Row]:
    """Whole processes with default settings."""
    for command, options in (("train", ()), ("evaluate", ("--no-report",))):
        usage = wristsleep(command, features, "-o", folder / f"{command}{nights}", *options)
        job, size = " ".join((command, *options)), f"{nights:,} nights"
        yield Row(f"`{job}`", size, usage.wall_s)
        yield Row(f"`{job}`, largest process", size, usage.peak_mb, limit=2000, unit="MB")


def run() -> Iterator[Row]:
    """Time everything."""
    yield from hrv()
    with scratch() as folder:
        simulate(folder / "study", subjects=5, hours=8, seed=11)
        extract(folder / "study", folder / "features", report=False)
        sixty = repeated(folder / "features", folder / "60", 60)
        yield from nested_selection(sixty)
        yield Row("`train()`", "60 nights", best_time(lambda: train(sixty), 2))
        yield Row("`evaluate()`", "60 nights", best_time(lambda: evaluate(sixty), 1))
        for nights in (200, 2000):
            larger = repeated(folder / "features", folder / str(nights), nights)
            yield from commands(larger, nights, folder)
        extract(data() / "studies/sleep-accel", folder / "real", report=False)
        options = ("--classifier", "network", "--folds", 8)
        usage = wristsleep("evaluate", folder / "real", "-o", folder / "network", *options)
        yield Row("`evaluate --classifier network --folds 8`", "sleep-accel", usage.wall_s)
