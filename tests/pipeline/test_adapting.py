"""Adapting a model, choosing between models, and keeping one person out of both sides of a fold."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.nights import write_night
from wristsleep import UsageError, WristsleepError, evaluate, extract, read_model, stage, train
from wristsleep.core.accuracy import INTERVAL_COLUMNS, INTERVAL_MEASURES, nearest_kind
from wristsleep.core.stages import PROBABILITY_COLUMNS
from wristsleep.validation.alternatives import SideBySide

QUICK = {"jobs": 1, "report": False}
NAMES = ("n0", "n1", "n2", "n3")


def features_of(study, **options):
    extract(study, study.with_suffix(".features"), **QUICK, **options)
    return study.with_suffix(".features")


def swap_deep_and_rem(night):
    table = pd.read_csv(night / "hypnogram.csv")
    table.replace({"Deep": "REM", "REM": "Deep"}).to_csv(night / "hypnogram.csv", index=False)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A model of other people, who are scored by the usual rules."""
    study = tmp_path_factory.mktemp("base") / "study"
    for seed in (20, 21, 22):
        write_night(study / f"b{seed}", seed)
    train(features_of(study), study.with_suffix(".model"), jobs=1)
    return study.with_suffix(".model")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A laboratory in which Deep and REM look the other way round."""
    folder = tmp_path_factory.mktemp("adapting") / "study"
    for seed, name in enumerate(NAMES):
        write_night(folder / name, seed)
        swap_deep_and_rem(folder / name)
    return folder


@pytest.fixture(scope="module")
def features(study):
    return features_of(study, in_bed=True)


@pytest.fixture(scope="module")
def adapted(features, base):
    train(features, base.with_name("adapted.model"), from_model=base, jobs=1)
    return base.with_name("adapted.model")


def test_adapting_learns_a_laboratorys_ways_and_the_three_models_are_shown(
    cli, features, base, tmp_path
):
    result = cli("evaluate", features, "-o", tmp_path, "--from", base, "--jobs", 1, "--no-report")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    kappa = {row["model"]: row["kappa"] for row in metrics["alternatives"]}
    assert list(kappa) == ["base", "adapted", "from nothing"]
    assert kappa["base"] + 0.3 < kappa["adapted"] == pytest.approx(metrics["kappa_pooled"])
    assert metrics["advice"] in result.stdout
    assert "Use the base model" not in result.stdout


def test_a_subjects_labels_never_reach_that_subjects_adapted_probabilities(
    study, features, base, tmp_path
):
    copy = shutil.copytree(study, tmp_path / "study")
    swap_deep_and_rem(copy / "n0")
    before, after = (
        evaluate(folder, from_model=base, alternatives=False, **QUICK).epochs
        for folder in (features, features_of(copy, in_bed=True))
    )
    columns = list(PROBABILITY_COLUMNS)
    change, own = (before[columns] - after[columns]).abs().max(axis=1), before["subject"] == "n0"
    assert change[own].max() == 0
    assert change[~own].max() > 0.1


def test_an_adapted_model_stages_new_people_and_gives_its_own_intervals(adapted, tmp_path):
    write_night(tmp_path / "new", 30)
    swap_deep_and_rem(tmp_path / "new")
    result = stage(tmp_path / "new", model=adapted, in_bed=True, **QUICK)
    assert np.mean(result.epochs["stage"] == result.epochs["reference"]) > 0.7
    night = result.nights.iloc[0]
    for name in INTERVAL_MEASURES:
        assert 0 <= night[f"{name}_low"] <= night[name] <= night[f"{name}_high"]
    assert read_model(adapted).errors["rate+motion"].accuracy["tst_min"].subjects == 4


def test_an_adapted_model_knows_both_studies_and_can_be_adapted_again(adapted, features, base):
    for seen in (features, base.with_suffix(".features")):
        with pytest.raises(WristsleepError, match="trained on every subject"):
            evaluate(seen, from_model=adapted, **QUICK)
    again = train(features, from_model=adapted, jobs=1)
    assert (len(again.adaptations), again.errors) == (2, {})


def test_another_kind_of_input_is_staged_as_the_base_model_would(features, tmp_path):
    model = train(features, from_model="bundled", intervals=False, jobs=1)
    write_night(tmp_path / "heart", 31, motion=False)
    own, plain = (stage(tmp_path / "heart", model=m, in_bed=True) for m in (model, None))
    columns = ["tst_min", "deep_min", *INTERVAL_COLUMNS]
    pd.testing.assert_frame_equal(own.nights[columns], plain.nights[columns])
    assert "without that adaptation" in own.recordings["message"][0]


def write_beats(night, seed):
    """Write a night with beats in the place of its heart rate, and motion only for seed 0."""
    write_night(night, seed, motion=seed == 0)
    rate = pd.read_csv(night / "heart_rate.csv")
    count = np.cumsum(rate["bpm"] / 60 * rate["time"].diff().fillna(0))
    time_s = np.interp(np.arange(count.max()), count, rate["time"])
    pd.DataFrame({"time": time_s + 0.03 * np.sin(1.5 * time_s)}).to_csv(
        night / "beats.csv", index=False
    )
    (night / "heart_rate.csv").unlink()


def test_adapted_input_never_borrows_the_errors_of_the_base_model(features, tmp_path):
    for seed in (1, 2):
        write_beats(tmp_path / "ecg" / f"e{seed}", seed)
    write_beats(tmp_path / "wrist", 0)
    ecg = features_of(tmp_path / "ecg", in_bed=True)
    train(ecg, tmp_path / "own.model", from_model="bundled", jobs=1)
    errors = read_model(tmp_path / "own.model").errors
    assert errors[nearest_kind("beats+motion", errors)].accuracy["tst_min"].subjects == 2

    train(ecg, tmp_path / "bare.model", from_model="bundled", intervals=False, jobs=1)
    for night in ("ecg/e1", "wrist"):
        nights = stage(tmp_path / night, model=tmp_path / "bare.model", in_bed=True).nights
        assert nights["tst_min"].notna().all()
        assert nights[list(INTERVAL_COLUMNS)].isna().all(axis=None)

    twice = train(features, from_model=tmp_path / "own.model", intervals=False, jobs=1)
    staged = stage(tmp_path / "ecg/e1", model=twice, in_bed=True)
    assert "without that adaptation" not in staged.recordings["message"][0]


def test_advice_against_the_highest_kappa_says_why():
    table = pd.DataFrame({"model": ["bundled", "adapted"], "recommended": [False, True]})
    assert "'bundled' has the higher" in SideBySide(table.assign(kappa=[0.5, 0.46]), "").caveat
    assert not SideBySide(table.assign(kappa=[0.46, 0.5]), "").caveat


def test_a_small_study_is_told_of_adapting(features, caplog):
    train(features, intervals=False, jobs=1)
    assert "train --from bundled" in caplog.text
    with pytest.raises(UsageError, match="keeps its classifier"):
        train(features, from_model="bundled", classifier="svm")


def test_the_base_models_own_subjects_are_left_out_of_the_comparison(features, base):
    result = evaluate([features, base.with_suffix(".features")], from_model=base, **QUICK)
    assert set(result.epochs["recording"]) == set(NAMES)
    assert "trained on 3 of these 7 subjects" in result.summary


def test_copies_of_a_night_and_spellings_of_a_name_share_a_fold(study, features, tmp_path):
    other = tmp_path / "other"
    shutil.copytree(study / "n0", other / "copy")
    cropped = pd.read_csv(other / "copy/heart_rate.csv").iloc[300:]
    cropped.to_csv(other / "copy/heart_rate.csv", index=False)
    write_night(other / "second", 40)
    (other / "recordings.csv").write_text("recording,subject\ncopy,stranger\nsecond,N1\n")
    result = evaluate([features, features_of(other)], alternatives=False, **QUICK)
    assert result.metrics["folds"] == 4
    assert "stranger = n0" in result.summary
    alone = evaluate([features, features_of(other)], alternatives=False, folds=4, **QUICK)
    assert alone.metrics["kappa_pooled"] == pytest.approx(result.metrics["kappa_pooled"])


def test_one_diary_gives_the_same_periods_by_every_route(study, base, tmp_path):
    diary = pd.DataFrame({"recording": NAMES, "start": 600, "end": 9000})
    stored = features_of(shutil.copytree(study, tmp_path / "study"), diary=diary)
    plain = features_of(shutil.copytree(study, tmp_path / "plain"))
    columns = ["recording", "start", "end", "bounds_source", "tst_min", *INTERVAL_COLUMNS]
    staged = stage(study, model=base, diary=diary, **QUICK).nights[columns]
    assert staged["bounds_source"].tolist() == ["diary"] * 4
    for folder, given in ((stored, None), (plain, diary)):
        nights = evaluate(folder, model=base, diary=given, **QUICK).nights
        pd.testing.assert_frame_equal(nights[columns], staged)
    whole = evaluate(stored, model=base, in_bed=True, **QUICK).nights
    assert whole["bounds_source"].tolist() == ["recording"] * 4
    assert sum(train(stored, intervals=False, jobs=1).stage_epochs) == 4 * 280
