import json
import shutil

import pandas as pd
import pytest

from wristsleep.pipeline import architecture
from wristsleep.report.page import PREDICTED_STAGES

SIMPLE = "--stages", 3, "--no-night-time"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    nights = architecture.simulate(nights=24, nights_per_subject=2, epochs=400)
    number = nights["recording"].cat.codes
    nights["arm"] = number.mod(2).map({0: "placebo", 1: "<b>drug"})
    nights["age"] = (30.0 + number // 2).where(number != 4)
    nights.to_csv(path := tmp_path_factory.mktemp("architecture") / "epochs.csv", index=False)
    return path


@pytest.fixture(scope="module")
def fit(cli, table):
    folder = table.with_name("fit")
    result = cli("architecture", "fit", table, "-o", folder, "--covariates", "arm", *SIMPLE)
    assert result.exit_code == 0
    return folder


def summary(folder, name="fit.json"):
    return json.loads((folder / name).read_text())


def test_fit_writes_its_figures_parameters_and_report(fit):
    stored = summary(fit)
    assert stored["converged"]
    assert stored["minus2loglik"] == pytest.approx(
        sum(s["minus2loglik"] for s in stored["submodels"])
    )
    assert stored["settings"]["model"]["covariates"] == ["arm"]
    assert list(pd.read_csv(fit / "parameters.csv"))[:3] == ["name", "estimate", "se"]
    assert len(pd.read_csv(fit / "random_effects.csv")) == 12
    report = (fit / "report.html").read_text()
    assert report.count("<svg") == 3
    assert "<b>drug" not in report
    assert report.index("Total sleep time") < report.index("Odds ratio") < report.index("-2 log L")
    assert PREDICTED_STAGES.text not in report


def test_a_stored_fit_simulates_what_the_fit_in_memory_does(cli, table, fit, tmp_path):
    arms = ["placebo", "<b>drug"]
    output, values = tmp_path / "nights.csv", "arm=" + ",".join(arms)
    cli("architecture", "simulate", fit, "--nights", 4, "--set", values, "-o", output, "--seed", 2)
    live = architecture.fit(pd.read_csv(table), covariates="arm", stages=3, night_time=False)
    expected = architecture.simulate(live, nights=4, covariates={"arm": arms}, seed=2)
    assert pd.read_csv(output).to_dict("list") == expected.to_dict("list")
    assert expected["arm"][::400].tolist() == arms * 2


def test_against_tests_nested_fits_and_refuses_others(cli, table, fit, tmp_path):
    smaller = "architecture", "fit", table, "--against", fit, "--no-report", "-o", tmp_path
    cli(*smaller, *SIMPLE)
    total = pd.read_csv(tmp_path / "comparison.csv").iloc[-1]
    change = summary(tmp_path)["minus2loglik"] - summary(fit)["minus2loglik"]
    assert total["minus2loglik_change"] == pytest.approx(change)
    assert total["parameters_change"] == -len(pd.read_csv(fit / "effects.csv"))
    for other in (
        ["--stages", 2],
        ["--stages", 3, "--no-targets"],
        ["--stages", 3, "--from", "REM"],
    ):
        assert "cannot be compared" in cli(*smaller, "--no-night-time", *other).stderr


def test_check_draws_figures_1_to_7_for_another_study(cli, table, fit, tmp_path):
    nights = pd.read_csv(table).assign(p_wake=1.0, p_light=0.0, p_deep=0.0, p_rem=0.0)
    nights[400:].to_csv(other := tmp_path / "other.csv", index=False)
    out = tmp_path / "check"
    result = cli("architecture", "check", fit, other, "-o", out, "--replicates", 3, "--jobs", 1)
    assert summary(out, "check.json")["validation"] == "external"
    report = (out / "report.html").read_text()
    assert all(f"After Figure {number}" in report for number in range(1, 8))
    assert PREDICTED_STAGES.text in report
    assert "predicted by a model" in result.stderr


def test_the_fitted_nights_in_any_order_are_an_internal_check(table, fit):
    nights = pd.read_csv(table).sort_values(["recording", "time"], ascending=[False, True])
    assert architecture.check(fit, nights, replicates=2, refits=0, jobs=1).external is None


def test_nights_dropped_for_selection_are_dropped_from_its_check_too(table, tmp_path):
    common = {"drop_incomplete": True, "jobs": 1}
    architecture.fit(table, tmp_path, select="age", stages=2, report=False, **common)
    assert architecture.check(tmp_path, table, replicates=2, refits=0, **common).external is None


def test_a_folder_named_like_the_preset_does_not_stand_in_for_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bizzotto2011").mkdir()
    cli("architecture", "simulate", "--preset", "bizzotto2011", "--nights", 2, "-o", "nights.csv")
    assert len(pd.read_csv("nights.csv")) == 2 * 960


def test_a_second_wrist_is_not_a_second_night(table):
    nights, features = pd.read_csv(table), {"stages": 2, "night_time": False, "stage_time": False}
    both = pd.concat([nights.assign(device="left"), nights.assign(device="right")])
    assert architecture.fit(both, **features).bic == architecture.fit(nights, **features).bic


def test_a_missing_covariate_stops_the_fit_unless_those_nights_are_dropped(cli, table):
    words = "architecture", "fit", table, "--covariates", "age", "--stages", 2
    refused, dropped = cli(*words), cli(*words, "--drop-incomplete")
    assert (refused.exit_code, dropped.exit_code) == (1, 0)
    assert "night05" in refused.stderr
    assert "night05" in dropped.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit TABLE --fix N2.BBPB=3", "Did you mean 'N2.BPB'"),
        ("fit TABLE --fix N2.BPB=5000", "must lie between"),
        ("fit TABLE --fix N2-Wake.night_A=nan", "cannot be fixed"),
        ("fit TABLE --fix N2.BPB", "NAME=NUMBER"),
        ("fit TABLE --from N4", "no sub-model 'N4'"),
        ("fit TABLE --block N2:N2,Wake", "no target of N2"),
        ("fit TABLE --covariates arm:piecewise", "needs a number"),
        ("fit TABLE --covariates arm:REM-Deep", "no transition"),
        ("simulate -o OUT", "either FIT or --preset"),
        ("simulate FIT --set arm=other -o OUT", "must be one of placebo"),
        ("simulate FIT --set age=3 -o OUT", "no covariate 'age'"),
        ("simulate FIT --nights 900000000 -o OUT", "over the limit"),
        ("check TABLE -o OUT", "Give FIT and EPOCHS"),
        ("check FIT TABLE --refits 101 -o OUT", "from 0 to the 100 replicates"),
    ],
)
def test_wrong_usage_is_explained(cli, table, fit, tmp_path, words, message):
    paths = {"TABLE": table, "FIT": fit, "OUT": tmp_path / "out"}
    result = cli("architecture", *(paths.get(word, word) for word in words.split()))
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored.pop("model"),
        lambda stored: stored["model"]["submodels"].pop(),
        lambda stored: stored["model"]["submodels"][1].update(omega=[[-1, 0], [0, 1]]),
        lambda stored: stored["model"]["submodels"][2].update(night=[[None, 1]]),
        lambda stored: stored["model"]["submodels"][2].update(stage_knots=[1, 1, 9]),
        lambda stored: stored.update(submodels=[]),
    ],
)
def test_a_damaged_fit_is_named(cli, fit, tmp_path, damage):
    damage(stored := summary(fit))
    (tmp_path / "fit.json").write_text(json.dumps(stored))
    result = cli("architecture", "simulate", tmp_path, "-o", tmp_path / "nights.csv")
    assert result.exit_code == 1
    assert "fit.json is damaged" in result.stderr


def test_a_check_never_replaces_the_fits_report(cli, table, fit, tmp_path):
    copy = shutil.copytree(fit, tmp_path / "fit")
    assert cli("architecture", "check", copy, table, "-o", copy).exit_code == 2
    assert (copy / "report.html").read_bytes() == (fit / "report.html").read_bytes()
