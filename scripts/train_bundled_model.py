"""Train the model that ships in the package, or cross-validate its recipe for the model card.

    python scripts/train_bundled_model.py STUDIES                  writes the bundled model
    python scripts/train_bundled_model.py STUDIES --validate OUT   prints the card's tables

STUDIES holds `sleep-accel` and `slpdb` in the study layout, as convert_physionet.py writes them.
OUT gets the held-out epochs of each cohort.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wristsleep.batch.runner import run_batch
from wristsleep.core.model import Model
from wristsleep.core.recording import HeartRate, Recording, Wrist
from wristsleep.core.settings import Settings
from wristsleep.core.settings.staging import ModelSettings, NetworkSettings
from wristsleep.features.recording import recording_features
from wristsleep.features.traces import bin_means
from wristsleep.io.results.feature_store import StoredFeatures
from wristsleep.io.results.model_file import BUNDLED, write_model
from wristsleep.io.study.reader import find_recordings, read_recording
from wristsleep.pipeline.bounds import Bounds
from wristsleep.pipeline.compare import compare
from wristsleep.pipeline.extract import extract
from wristsleep.pipeline.scored_study import open_all, read_examples
from wristsleep.pipeline.stage.tracks import stage_track
from wristsleep.pipeline.staged_tables import epochs_table
from wristsleep.pipeline.train import train
from wristsleep.staging.moments import sufficient_statistics
from wristsleep.staging.training import fit_model
from wristsleep.validation.folds import subject_folds

SETTINGS = Settings(model=ModelSettings("network"), network=NetworkSettings(members=8))
FOLDS = 8

Change = Callable[[Wrist], Wrist]


def averaged(step_s: int) -> Change:
    """Return the change to a device that reports only whole beats a minute, every `step_s`."""

    def change(wrist: Wrist) -> Wrist:
        if wrist.beats:
            time_s, interval_s = wrist.beats.time_s, wrist.beats.interval_s
        else:
            time_s, interval_s = wrist.heart_rate.time_s, 60 / wrist.heart_rate.bpm
        bpm = 60 / bin_means(time_s, interval_s, step_s, int(time_s[-1] // step_s) + 1)
        filled = np.flatnonzero(np.isfinite(bpm))
        rate = HeartRate((filled + 0.5) * step_s, bpm[filled].round())
        return replace(wrist, beats=None, heart_rate=rate)

    return change


def other_counts(wrist: Wrist) -> Wrist:
    """Return the night with counts on another scale, and without the three axes."""
    return replace(wrist, motion=replace(wrist.motion, counts=wrist.motion.counts * 9, xyz_g=None))


INPUTS: dict[str, dict[str, Change]] = {
    "sleep-accel": {
        "heart rate, counts, axes": replace,
        "heart rate, counts × 9": other_counts,
        "heart rate per 30 s, counts, axes": averaged(30),
        "heart rate per 60 s, counts, axes": averaged(60),
        "heart rate": partial(replace, motion=None),
        "counts, axes": partial(replace, heart_rate=None),
    },
    "slpdb": {"beats": replace, "heart rate per 5 s": averaged(5)},
}


def model_without(stored: Sequence[StoredFeatures], seed: int, subjects: set[str]) -> Model:
    """Train as `train` does, without some subjects."""
    rest = [entry for entry in stored if entry.subject not in subjects]
    examples = partial(read_examples, rest, SETTINGS)
    return fit_model(sufficient_statistics(examples(), SETTINGS.model), examples, SETTINGS, seed)


def staged(recording: Recording, change: Change, model: Model) -> pd.DataFrame:
    """Stage a changed recording by the steps that `stage` takes."""
    changed = replace(recording, wrists=(change(recording.wrists[0]),))
    (result,) = recording_features(changed, SETTINGS)
    track = stage_track(result.features, model, Bounds(SETTINGS.periods))
    return epochs_table([track], "held-out")


def validate(studies: Path, features: list[Path], output: Path, seed: int) -> Iterator[pd.Series]:
    """Yield the held-out results for each cohort and kind of input."""
    cohorts = [subject_folds((e.subject for e in open_all(f)), FOLDS, seed) for f in features]
    folds = [set().union(*parts) for parts in zip(*cohorts, strict=True)]
    models = run_batch(partial(model_without, open_all(features), seed), folds, description="Folds")
    model_of = {name: model for fold, model in zip(folds, models, strict=True) for name in fold}
    output.mkdir(parents=True, exist_ok=True)
    for cohort, changes in INPUTS.items():
        sources = find_recordings(studies / cohort, SETTINGS.reading)
        recordings = [read_recording(source, SETTINGS.reading) for source in sources]
        for number, (name, change) in enumerate(changes.items()):
            epochs = pd.concat(staged(r, change, model_of[r.subject]) for r in recordings)
            if number == 0:
                epochs.to_csv(output / f"{cohort}.csv", index=False)
            yield pd.Series(figures(compare(epochs).metrics), name=(cohort, name))


def figures(metrics: dict[str, Any]) -> dict[str, str]:
    """Return what the model card reports of one run's metrics."""

    def by_stage(name: str, style: str) -> str:
        return ", ".join(f"{value:{style}}" for value in metrics[name].values())

    kappas = {
        f"Kappa, {classes} classes": "{:.3f} ({:.2f} to {:.2f})".format(
            found["kappa_pooled"], *found["kappa_pooled_ci"]
        )
        for classes, found in metrics["by_classes"].items()
    }
    calibration = metrics.get("calibration", {})
    return kappas | {
        "Accuracy": f"{metrics['accuracy']:.1%}",
        "Time-only kappa": f"{metrics['baseline_kappa']:.2f}",
        "Declined": f"{metrics['declined_share']:.1%}",
        "Bias, min": by_stage("bias_min", "+.1f"),
        "Share correlation": by_stage("share_correlation", ".2f"),
        **{name: f"{value:.3f}" for name, value in calibration.items()},
    }


def main() -> None:
    """Extract both studies, then train or validate."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", type=Path)
    parser.add_argument("--validate", type=Path, metavar="OUT")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("wristsleep").setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as folder:
        features = [Path(folder, cohort) for cohort in INPUTS]
        for each in features:
            extract(arguments.studies / each.name, each, SETTINGS, report=False)
        if arguments.validate:
            for row in validate(arguments.studies, features, arguments.validate, arguments.seed):
                print(f"\n{': '.join(row.name)}\n{row.to_string()}", flush=True)
        else:
            write_model(
                train(features, settings=SETTINGS, intervals=False, seed=arguments.seed), BUNDLED
            )


if __name__ == "__main__":
    main()
