import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.nights import write_night
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.settings import Settings
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.core.settings.staging import ModelSettings, NetworkSettings
from wristsleep.core.stages import PROBABILITY_COLUMNS
from wristsleep.io.results.model_file import BUNDLED
from wristsleep.pipeline.compare import compare
from wristsleep.pipeline.evaluate import evaluate
from wristsleep.pipeline.extract import extract
from wristsleep.pipeline.scored_study import open_all
from wristsleep.pipeline.stage import stage
from wristsleep.pipeline.train import train

SUBJECTS = {"n0": "anna", "n1": "anna", "n2": "bert", "n3": "cleo"}


def features_of(study):
    extract(study, study.with_suffix(".features"), jobs=1, report=False)
    return study.with_suffix(".features")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate") / "study"
    for seed, name in enumerate(SUBJECTS):
        write_night(folder / name, seed)
    index = pd.DataFrame({"recording": SUBJECTS.keys(), "subject": SUBJECTS.values(), "age": 30})
    index.to_csv(folder / "recordings.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def features(study):
    return features_of(study)


@pytest.fixture(scope="module")
def relabelled(study):
    """The study with Deep and REM swapped in one of the two nights of one subject."""
    copy = shutil.copytree(study, study.with_name("relabelled"))
    table = pd.read_csv(copy / "n0/hypnogram.csv")
    table.replace({"Deep": "REM", "REM": "Deep"}).to_csv(copy / "n0/hypnogram.csv", index=False)
    return features_of(copy)


@pytest.mark.parametrize("classifier", ["lda", "qda", "forest", "svm", "network"])
def test_a_subjects_labels_never_reach_that_subjects_probabilities(
    features, relabelled, classifier
):
    settings = Settings(model=ModelSettings(classifier), network=NetworkSettings(1, 8, 80))
    before, after = (
        evaluate(folder, settings=settings, folds=2, alternatives=False, jobs=1).epochs
        for folder in (features, relabelled)
    )
    change = (
        (before[list(PROBABILITY_COLUMNS)] - after[list(PROBABILITY_COLUMNS)]).abs().max(axis=1)
    )
    own = before["subject"] == "anna"
    assert change[own].max() < 2e-6
    assert before["stage"][own].equals(after["stage"][own])
    assert change[~own].max() > 0.1


def test_the_command_writes_and_prints_its_results(cli, features, tmp_path):
    result = cli("evaluate", features, "-o", tmp_path, "--jobs", 1, "--no-report")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    epochs = pd.read_csv(tmp_path / "epochs.csv")
    assert result.exit_code == 0
    assert f"{metrics['kappa_pooled']:.3f}" in result.stdout
    assert metrics["accuracy"] == pytest.approx(np.mean(epochs["stage"] == epochs["reference"]))
    assert (metrics["folds"], metrics["declined_share"]) == (3, 0)
    assert metrics["settings"]["model"]["features"] == 54
    assert pd.read_csv(tmp_path / "nights.csv")["age"].tolist() == [30] * 4


def test_comparisons_are_cross_validated_on_request(features):
    tables = evaluate(
        features, comparisons=["groups", "features"], folds=2, alternatives=False, jobs=1
    ).tables
    text = "".join(table.to_csv() for table in tables.values())
    assert "motion only" in text
    assert "heart only" in text


def test_a_stored_model_knows_its_subjects_under_other_names(study, features, tmp_path):
    train(features, tmp_path / "model", jobs=1)
    with pytest.raises(WristsleepError, match="trained on every subject"):
        evaluate(features, model=tmp_path / "model", jobs=1)

    other = tmp_path / "other"
    shutil.copytree(study / "n2", other / "renamed")
    cropped = pd.read_csv(other / "renamed/heart_rate.csv").iloc[120:]
    cropped.to_csv(other / "renamed/heart_rate.csv", index=False)
    write_night(other / "second_night", 50)
    write_night(other / "stranger", 51)
    (other / "recordings.csv").write_text(
        "recording,subject\nrenamed,x\nsecond_night,x\nstranger,y"
    )
    result = evaluate(features_of(other), model=tmp_path / "model", jobs=1)
    assert set(result.epochs["recording"]) == {"stranger"}
    assert "trained on their subjects" in result.summary


def test_a_model_holds_no_names_and_is_reproducible(features, tmp_path):
    for name in ("first", "second"):
        train(features, tmp_path / name, jobs=1)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert b"anna" not in zipfile.ZipFile(tmp_path / "first").read("model.json")


def test_a_recording_without_a_needed_signal_is_declined_and_fails_the_run(cli, study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study")
    (copy / "recordings.csv").unlink()
    write_night(copy / "no_motion", 9, motion=False)
    result = cli("evaluate", features_of(copy), "-o", tmp_path / "out", "--jobs", 1, "--no-report")
    assert result.exit_code == 1
    assert "no_motion: The model needs activity counts" in result.stderr
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    assert metrics["declined_share"] == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--folds", 9], 2, "from 2 to the 3 subjects"),
        (["--groups", "lungs"], 2, "'lungs' is not one of"),
        (["--groups", "breath"], 1, "No feature of the groups breath"),
        (["--model", "nowhere"], 1, "nowhere is not a file"),
        (["--model", "bundled", "--folds", 2], 2, "not refitted"),
    ],
)
def test_impossible_requests_are_explained(cli, features, tmp_path, arguments, status, message):
    result = cli("evaluate", features, "-o", tmp_path / "out", "--jobs", 1, *arguments)
    assert (result.exit_code, message in result.stderr) == (status, True), result.stderr


def test_lda_reaches_kappa_0_50_on_real_nights_without_bias(data, tmp_path):
    extract(data / "studies/sleep-accel", tmp_path, jobs=1, report=False)
    metrics = evaluate(tmp_path, jobs=1).metrics
    assert metrics["kappa_pooled"] >= 0.50
    assert max(map(abs, metrics["bias_min"].values())) < 10
    with pytest.raises(WristsleepError, match="trained on every subject"):
        evaluate(tmp_path, model=BUNDLED, jobs=1)


def test_beat_level_features_are_selected_where_there_are_beats(data, tmp_path):
    extract(data / "studies/slpdb", tmp_path, jobs=1, report=False)
    assert train(tmp_path, jobs=1).signals == ("rate", "beats")


def without_depth(study, copy, names):
    shutil.copytree(study, copy)
    for name in names:
        table = pd.read_csv(copy / name / "hypnogram.csv")
        table = table.replace({"Light": "NREM", "Deep": "NREM"})
        table.to_csv(copy / name / "hypnogram.csv", index=False)
    return features_of(copy)


def test_hypnograms_without_light_and_deep_do_not_teach_that_sleep_is_rem(study, tmp_path, caplog):
    coarse = without_depth(study, tmp_path / "all", SUBJECTS)
    for command in (train, evaluate):
        with pytest.raises(WristsleepError, match="in place of Light and Deep"):
            command(coarse, jobs=1)
    assert evaluate(coarse, model=BUNDLED, jobs=1).metrics["labels"] == ["Wake", "NREM", "REM"]
    model = train(without_depth(study, tmp_path / "one", ["n3"]), jobs=1)
    assert "n3 is not used" in caplog.text
    fine = pd.concat(pd.read_csv(study / name / "hypnogram.csv") for name in ("n0", "n1", "n2"))
    assert model.stage_epochs[3] == (fine["stage"] == "REM").sum()


def test_a_stored_model_needs_hypnograms_to_be_scored(tmp_path):
    write_night(tmp_path / "study/n", 0)
    (tmp_path / "study/n/hypnogram.csv").unlink()
    with pytest.raises(WristsleepError, match="wristsleep stage"):
        evaluate(features_of(tmp_path / "study"), model=BUNDLED, jobs=1)


def test_recordings_without_a_sleep_period_are_named(features):
    settings = Settings(periods=PeriodSettings(shortest_min=1000))
    notes = evaluate(features, settings=settings, model=BUNDLED, jobs=1).metrics["notes"]
    assert "count as Wake throughout: 4, such as n0" in notes[0]


def test_features_given_by_a_relative_path_load_from_another_folder(
    features, monkeypatch, tmp_path
):
    monkeypatch.chdir(features.parent)
    stored = open_all(features.name)
    monkeypatch.chdir(tmp_path)  # Where a cluster's worker might be.
    assert len(stored[0].load()) == len(pd.read_parquet(features / "n0.parquet"))


@pytest.mark.parametrize("name", ["report.html", "tables/agreement.csv"])
def test_a_clash_is_found_before_any_model_is_fitted(features, tmp_path, monkeypatch, name):
    (tmp_path / "tables").mkdir()
    (tmp_path / name).write_text("mine")
    monkeypatch.setattr("wristsleep.pipeline.held_out.fit_model", None)
    with pytest.raises(UsageError, match="will not be overwritten"):
        evaluate(features, tmp_path, jobs=1)


def test_evaluate_and_compare_of_its_epochs_give_one_answer(features, tmp_path):
    direct = evaluate(features, tmp_path, model="bundled", jobs=1, report=False)
    read_back = compare(tmp_path / "epochs.csv")
    for name, table in read_back.tables.items():
        pd.testing.assert_frame_equal(direct.tables[name], table, atol=1e-3, check_dtype=False)
    assert direct.plot().axes
    assert "Kappa by subject" in direct._repr_html_()
    assert "tables/" not in direct._repr_html_()


def test_covariates_have_the_names_that_stage_gives_them(study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study")
    index = pd.read_csv(copy / "recordings.csv").assign(status=list("aabb"), device=list("xxxy"))
    index.to_csv(copy / "recordings.csv", index=False)
    settings = Settings(model=ModelSettings(classifier="lda", features=5))
    result = evaluate(features_of(copy), None, settings, by=["status", "device"], jobs=1)
    staged = stage(copy, jobs=1)
    for table in (result.epochs, result.nights, staged.epochs, staged.nights):
        assert (table["status"][0], table["covariate_device"][0]) == ("a", "x")
    assert list(result.tables["covariates"]["group"]) == ["a", "b", "x", "y"]
