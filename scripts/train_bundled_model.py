"""Train the model that ships in the package, or validate its recipe for the model card.

    python scripts/train_bundled_model.py STUDIES                  writes the bundled model
    python scripts/train_bundled_model.py STUDIES --validate OUT   prints the card's tables

STUDIES holds the cohorts of `INPUTS`, in the study layout. cgmh is only ever scored.

OUT/models gets a model for each fold of subjects and each cohort left out. Those that are already
there are used again, so empty it after a change to the recipe. OUT/subjects and OUT/cohorts get
their epoch tables, named <cohort>.<input>.<in-bed|detected>.csv.gz, for bundled_intervals.py.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from wristsleep.batch.runner import run_batch
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.model import Model
from wristsleep.core.recording import HeartRate, Wrist
from wristsleep.core.settings import Settings
from wristsleep.core.settings.staging import ModelSettings
from wristsleep.features.recording import recording_features
from wristsleep.features.traces import bin_means
from wristsleep.io.results.model_file import BUNDLED, read_model, write_model
from wristsleep.io.study.reader import find_recordings, read_recording
from wristsleep.pipeline.bounds import Bounds
from wristsleep.pipeline.compare import compare
from wristsleep.pipeline.extract import extract
from wristsleep.pipeline.scored_study import ScoredRecording, open_all, read_examples
from wristsleep.pipeline.stage.tracks import stage_track
from wristsleep.pipeline.staged_tables import epochs_table
from wristsleep.pipeline.train import train
from wristsleep.staging.moments import sufficient_statistics
from wristsleep.staging.training import fit_model
from wristsleep.validation.folds import subject_folds

SETTINGS = Settings(model=ModelSettings("network"))
TRAINING = ("sleep-accel", "slpdb", "ichi14", "motin")
FOLDS = 5
BOUNDS = {"in-bed": Bounds(SETTINGS.periods, in_bed=True), "detected": Bounds(SETTINGS.periods)}
FOUR = ["Wake", "Light", "Deep", "REM"]


def averaged(step_s: int, wrist: Wrist) -> Wrist:
    """Return the night as from a device that reports only whole beats a minute, every `step_s`."""
    if wrist.beats:
        time_s, interval_s = wrist.beats.time_s, wrist.beats.interval_s
        if np.isnan(interval_s).all():
            interval_s = np.diff(time_s, prepend=np.nan)
    else:
        time_s, interval_s = wrist.heart_rate.time_s, 60 / wrist.heart_rate.bpm
    bpm = 60 / bin_means(time_s, interval_s, step_s, int(time_s[-1] // step_s) + 1)
    filled = np.flatnonzero(np.isfinite(bpm))
    rate = HeartRate((filled + 0.5) * step_s, bpm[filled].round())
    return replace(wrist, beats=None, heart_rate=rate)


def coarse_device(wrist: Wrist) -> Wrist:
    """Return the night with a heart rate a minute, counts on another scale, and no axes."""
    motion = replace(wrist.motion, counts=wrist.motion.counts * 9, xyz_g=None)
    return replace(averaged(60, wrist), motion=motion)


INPUTS: dict[str, dict[str, Callable[[Wrist], Wrist]]] = {
    "cgmh": {"beats": replace, "rate": partial(averaged, 5)},
    "sleep-accel": {
        "rate+motion": replace,
        "rate-60s+counts": coarse_device,
        "rate": partial(replace, motion=None),
        "motion": partial(replace, heart_rate=None),
    },
    "slpdb": {"beats": replace, "rate": partial(averaged, 5)},
    "ichi14": {"motion": replace},
    "motin": {"rate-30s": replace},
}


def fit_without(
    stored: Sequence[ScoredRecording], seed: int, left_out: tuple[Path, set[str]]
) -> None:
    """Train as `train` does, without some subjects, and write the model."""
    path, subjects = left_out
    rest = [entry for entry in stored if entry.subject not in subjects]
    examples = partial(read_examples, rest, SETTINGS)
    sums = sufficient_statistics(examples(), SETTINGS.model)
    write_model(fit_model(sums, examples, SETTINGS, seed), path)


def held_out_models(
    features: list[Path], folder: Path, seed: int, jobs: int | None
) -> dict[str, dict[str, Model]]:
    """Return, for subjects and for cohorts left out, the model that has not seen each subject."""
    subjects = {each.name: {entry.subject for entry in open_all(each)} for each in features}
    dealt = zip(*(subject_folds(own, FOLDS, seed) for own in subjects.values()), strict=True)
    designs = {
        "subjects": {folder / f"fold-{n}.model": set().union(*f) for n, f in enumerate(dealt, 1)},
        "cohorts": {folder / f"without-{name}.model": own for name, own in subjects.items()},
    }
    folder.mkdir(parents=True, exist_ok=True)
    missing = [item for folds in designs.values() for item in folds.items() if not item[0].exists()]
    fit = partial(fit_without, open_all(features, SETTINGS, in_bed=True), seed)
    run_batch(fit, missing, jobs=jobs, description="Training without each fold")
    return {
        design: {name: read_model(path) for path, names in folds.items() for name in names}
        for design, folds in designs.items()
    }


def write_tables(studies: Path, models: dict[str, dict[str, Model]], output: Path) -> None:
    """Stage each form of each recording by the steps that `stage` takes."""
    bundled = read_model()
    for cohort, changes in INPUTS.items():
        sources = find_recordings(studies / cohort, SETTINGS.reading)
        recordings = [read_recording(source, SETTINGS.reading) for source in sources]
        for label, change in changes.items():
            changed = (replace(each, wrists=(change(each.wrists[0]),)) for each in recordings)
            nights = [recording_features(each, SETTINGS)[0].features for each in changed]
            for design, unseen in models.items():
                own = [unseen[each.subject] if cohort in TRAINING else bundled for each in nights]
                (output / design).mkdir(exist_ok=True)
                for name, bounds in BOUNDS.items():
                    tracks = [stage_track(*pair, bounds) for pair in zip(nights, own, strict=True)]
                    path = output / design / f"{cohort}.{label}.{name}.csv.gz"
                    epochs_table(tracks, "held-out").to_csv(path, index=False)


def agreement(epochs: pd.DataFrame) -> dict[str, str]:
    """Return kappa with its 95% interval, and how well each stage's share follows PSG's."""
    by_classes = compare(epochs, report=False).metrics["by_classes"]
    row = {
        f"Kappa, {classes} classes": "{:.3f} ({:.2f}–{:.2f})".format(
            metrics["kappa_pooled"], *metrics["kappa_pooled_ci"]
        )
        for classes, metrics in by_classes.items()
    }
    scored = both_scored(epochs)
    stages = ["Wake"] if (scored["stage"] == "Sleep").any() else FOUR
    true, estimated = (
        100 * pd.crosstab(scored["recording"], scored[side], normalize="index")
        for side in ("reference", "stage")
    )
    true, estimated = (each.reindex(columns=stages, fill_value=0) for each in (true, estimated))
    wake = true["Wake"]
    return row | {
        "Share bias": ", ".join(map("{:+.1f}".format, (estimated - true).mean())),
        "Share r": ", ".join(map("{:.2f}".format, estimated.corrwith(true))),
        "Wake slope": f"{estimated['Wake'].cov(wake) / wake.var():.2f}",
        "Wake error (constant)": f"{(estimated['Wake'] - wake).abs().mean():.1f} "
        f"({(wake - wake.median()).abs().mean():.1f})",
    }


def realism(epochs: pd.DataFrame) -> dict[str, str]:
    """Return bouts and changes of stage, with PSG's in brackets."""
    scored, sides = both_scored(epochs), []
    if (scored["stage"] == "Sleep").any():
        return {}
    for side in ("stage", "reference"):
        changes = pd.crosstab(scored[side], scored.groupby("recording")[side].shift(-1))
        a_night = changes.reindex(index=FOUR, columns=FOUR, fill_value=0)
        a_night /= scored["recording"].nunique()
        rem = a_night.loc["REM"]
        sides.append(
            {
                "Deep-REM": a_night.loc["Deep", "REM"] + rem["Deep"],
                "REM bout, min": EPOCH_S / 60 * rem.sum() / rem.drop("REM").sum(),
                "Wake to REM": a_night.loc["Wake", "REM"],
                "REM to Wake": rem["Wake"],
            }
        )
    return {name: f"{sides[0][name]:.2f} ({sides[1][name]:.2f})" for name in sides[0]}


def both_scored(epochs: pd.DataFrame) -> pd.DataFrame:
    """Return the epochs that the model and PSG both scored, with PSG's in four classes."""
    four = epochs["reference"].replace({"N1": "Light", "N2": "Light", "N3": "Deep"})
    return epochs.assign(reference=four)[four.isin(FOUR) & (epochs["stage"] != "Unscored")]


def figures(output: Path) -> Iterator[str]:
    """Yield the card's tables as CSV."""
    for design in ("cohorts", "subjects"):
        for bounds in BOUNDS:
            rows = {}
            for path in sorted((output / design).glob(f"*.{bounds}.csv.gz")):
                epochs = pd.read_csv(path, dtype={"recording": str, "subject": str})
                rows[" ".join(path.name.split(".")[:2])] = agreement(epochs) | realism(epochs)
            yield f"Whole {design} left out, {bounds}\n{pd.DataFrame(rows).T.to_csv(sep='|')}"


def main() -> None:
    """Extract the training cohorts, then train or validate."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", type=Path)
    parser.add_argument("--validate", type=Path, metavar="OUT")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    studies, output, seed, jobs = (
        getattr(arguments, name) for name in ("studies", "validate", "seed", "jobs")
    )
    logging.basicConfig(format="%(message)s")
    with tempfile.TemporaryDirectory() as folder:
        features = [Path(folder, cohort) for cohort in TRAINING]
        for each in features:
            extract(studies / each.name, each, SETTINGS, jobs=jobs, report=False)
        if output:
            write_tables(studies, held_out_models(features, output / "models", seed, jobs), output)
            print(*figures(output), sep="\n")
        else:
            model = train(
                features, None, SETTINGS, in_bed=True, intervals=False, seed=seed, jobs=jobs
            )
            write_model(model, BUNDLED)
            print("The model has no intervals until bundled_intervals.py has been run.")


if __name__ == "__main__":
    main()
