"""What the three analyses must do alike, on tables as analysts bring them."""

import json
from functools import reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.measures.sleep import MEASURES
from wristsleep.pipeline import architecture, fragmentation, variability

PLAIN = {"night_time": False, "stage_time": False, "covariance": "none"}
FITS = {
    "architecture": lambda table, **more: architecture.fit(table, **PLAIN, **more),
    "fragmentation": lambda table, **more: fragmentation.fit(table, block_minutes=1, **more),
}
each_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


@pytest.fixture(scope="module")
def epochs():
    table = architecture.simulate(nights=12, nights_per_subject=2, epochs=300)
    number = table["recording"].cat.codes
    table = table.astype({"recording": str, "subject": str, "stage": str})
    return table.assign(drug=number % 2, sex=np.where(number < 6, "F", "M"))


@pytest.fixture(scope="module")
def scores():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"subject": np.repeat(range(10), 5), "day": np.tile(range(5), 10)})
    change = random.normal(3, 1, 10)[table["subject"]] * table["day"]
    return table.assign(score=50 + change + random.normal(size=50))


@pytest.mark.parametrize("group", ["", "architecture", "fragmentation", "variability"])
def test_no_line_of_help_is_cut_off(cli, group):
    assert "...\n" not in cli(*group.split(), "--help").output.partition("Commands:")[2]


@each_fit
def test_a_covariate_is_found_in_any_case_and_may_be_the_period(epochs, fit):
    expected = fit(epochs, covariates=["drug"]).minus2loglik
    for header, name in (("Drug", "drug"), ("drug: mg", "drug mg")):
        renamed = epochs.rename(columns={"drug": header})
        assert fit(renamed, covariates=name).minus2loglik == pytest.approx(expected)
    periods = epochs.assign(
        recording=epochs["subject"],
        period=epochs["drug"] + 1,
        time=epochs["time"] + 86_400 * epochs["drug"].astype(int),
    )
    assert fit(periods, covariates=["period"]).minus2loglik == pytest.approx(expected)


@each_fit
def test_a_subject_in_two_spellings_is_not_taken_for_two_people(epochs, fit):
    subject = epochs["subject"].where(epochs["drug"] == 0, epochs["subject"].str.upper())
    expected = fit(epochs, covariates="drug").parameters
    pd.testing.assert_frame_equal(
        fit(epochs.assign(subject=subject), covariates="drug").parameters, expected
    )


@each_fit
def test_a_mistyped_number_is_not_fitted_as_a_category(epochs, fit):
    mg = (
        epochs["recording"].str[-2:].astype(int).mod(4).map(dict(enumerate(["0", "5", "10", "1O"])))
    )
    with pytest.raises(WristsleepError, match="'1O' in 'mg' is not a number"):
        fit(epochs.assign(mg=mg), covariates="mg")


@each_fit
def test_a_misspelt_keyword_is_wrong_usage(epochs, fit):
    with pytest.raises(UsageError, match="Did you mean 'covariates'"):
        fit(epochs, covariate="drug")


@each_fit
def test_a_clash_with_a_users_table_is_found_before_the_work(fit, tmp_path):
    (tmp_path / "comparison.csv").write_text("mine")
    with pytest.raises(UsageError, match="will not be overwritten"):
        fit(pd.DataFrame({"not": ["epochs"]}), output=tmp_path)


@pytest.mark.parametrize("name", FITS)
def test_fits_and_checks_can_be_plotted_and_shown_in_a_notebook(epochs, name):
    analysis = {"architecture": architecture, "fragmentation": fragmentation}[name]
    fit = FITS[name](epochs, covariates="drug")
    for result in (fit, analysis.check(fit, epochs, replicates=2, jobs=1)):
        assert result.plot().axes[0].lines
        assert "<dt" in result._repr_html_() or "<td" in result._repr_html_()


@pytest.mark.parametrize("group", ["", "architecture", "fragmentation"])
def test_a_simulation_refuses_settings_since_it_has_none(cli, group):
    result = cli(*group.split(), "simulate", "--config", __file__)
    assert (result.exit_code, "No such option" in result.stderr) == (2, True)


@each_fit
def test_nights_that_are_not_valid_are_left_out_and_counted_by_reason(epochs, fit, tmp_path):
    nap, dead = (epochs["recording"] == name for name in ("night01", "night04"))
    table = epochs.assign(kind=np.where(nap, "nap", "main"), valid=~dead)
    table["flags"] = np.where(dead, "cut_short", "")
    result = fit(table, output=tmp_path, report=False)
    assert result.minus2loglik == pytest.approx(fit(epochs[~nap & ~dead]).minus2loglik)
    assert json.loads((tmp_path / "fit.json").read_text())["left_out"] == {"nap": 1, "cut_short": 1}
    with pytest.raises(WristsleepError, match=r"No valid main sleep.*nap 1"):
        fit(table[nap])


@pytest.mark.parametrize(("slope", "follows"), [(0.05, False), (0.9, True)])
@pytest.mark.parametrize(
    "words", ["architecture fit --stages 2 --no-night-time", "fragmentation fit"]
)
def test_stages_that_do_not_follow_psg_cannot_show_no_change(
    cli, epochs, tmp_path, words, slope, follows
):
    epochs.assign(stager="mine").to_csv(path := tmp_path / "epochs.csv", index=False)
    validation = {name: {"slope": slope, "correlation": 0.8, "subjects": 50} for name in MEASURES}
    (tmp_path / "run.json").write_text(json.dumps({"stagers": {"mine": validation}}))
    printed = cli(*words.split(), path, "--covariates", "drug", "--no-report").stdout
    assert ("these stages cannot tell" in printed) != follows
    assert ("no clear change" in printed) == (follows and "fragmentation" in words)


def test_three_subjects_against_three_are_too_few_for_a_verdict(epochs):
    effects = FITS["fragmentation"](epochs, covariates="sex").treatment_effects
    assert list(effects["verdict"]) == ["too few subjects"]


def test_a_verdict_needs_more_than_one_subject_in_each_group(epochs):
    table = epochs.assign(ill=(epochs["subject"] == "subject1") * 1)
    robust, paper = (
        FITS["fragmentation"](table, covariates="ill", inference=each).treatment_effects.iloc[0]
        for each in ("robust", "paper")
    )
    assert (robust["verdict"], paper["sleep_bout_lower"] > 0) == ("not identified", True)


def test_a_covariate_that_changes_during_a_night_is_not_dropped_as_missing(epochs):
    table = epochs.assign(drug=epochs["drug"] * (epochs["time"] > 600))
    with pytest.raises(WristsleepError, match="'drug' changes during night02"):
        architecture.fit(table, covariates="drug", drop_incomplete=True)


def test_the_night_that_coarsens_a_whole_study_is_named(epochs, caplog):
    coarse = (epochs["recording"] == "night03") & (epochs["stage"] != "Wake")
    architecture.fit(epochs.assign(stage=epochs["stage"].mask(coarse, "Sleep")), **PLAIN)
    assert "merged into Wake, Sleep, because no more is told apart in night03." in caplog.text


@pytest.mark.parametrize("fitted", [("drug", "sex"), ("sex", "drug")])
def test_the_first_covariate_set_is_the_one_that_changes_within_a_subject(epochs, fitted):
    fit = architecture.fit(epochs, stages=2, covariates=fitted, **PLAIN)
    given = {"drug": [0, 1], "sex": ["F", "M"]}
    table = architecture.simulate(fit, nights=8, nights_per_subject=2, epochs=2, covariates=given)
    within = table.groupby("subject", observed=True)[["drug", "sex"]].nunique()
    assert within.drop_duplicates().to_numpy().tolist() == [[2, 1]]


def test_an_effect_without_limit_is_given_no_factor(epochs):
    never_wakes = (epochs["drug"] == 1) & (epochs["time"] > 300)
    table = epochs.assign(stage=epochs["stage"].mask(never_wakes, "N2"))
    effect = FITS["fragmentation"](table, covariates="drug").treatment_effects.iloc[0]
    assert effect["verdict"] == "not identified"
    assert np.isnan(effect["sleep_bout_factor"])


@pytest.mark.parametrize("replicates", [1, 10_001])
@pytest.mark.parametrize("analysis", [architecture, fragmentation])
def test_a_check_needs_a_sensible_number_of_replicates(epochs, analysis, replicates):
    with pytest.raises(UsageError, match="from 2 to 10,000"):
        analysis.check("fit", epochs, replicates=replicates)


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        (("estimates", "model", "fixed"), None),
        (("estimates", "uncertain", 0, "name"), "x"),
        (("estimates", "uncertain", 0, "lower"), None),
        (("estimates", "covariance", 0, 0), -1),
        (("estimates", "uncertain", 0, "scale"), None),
        (("design",), []),
        (("design", 0, "blocks"), 10**12),
        (("design", 0, "first_wake_min"), "x"),
    ],
)
def test_a_damaged_fragmentation_fit_is_reported_as_that(epochs, tmp_path, keys, value):
    fragmentation.fit(epochs, tmp_path, block_minutes=1, report=False)
    stored = json.loads((tmp_path / "fit.json").read_text())
    reduce(getitem, keys[:-1], stored)[keys[-1]] = value
    (tmp_path / "fit.json").write_text(json.dumps(stored))
    with pytest.raises(WristsleepError, match="is damaged"):
        fragmentation.check(tmp_path, epochs, replicates=2)


def test_a_night_listed_twice_counts_once(scores):
    nights = scores.assign(recording=scores["subject"], period=scores["day"], tib_min=480)
    twice = variability.icc(pd.concat([nights, nights[:20]]), value="score")
    assert twice.icc == pytest.approx(variability.icc(nights, value="score").icc)
    assert twice.left_out == {"night listed twice": 20}


def test_two_wrists_without_recordings_are_not_taken_for_two_nights(scores):
    both = pd.concat([scores.assign(device="left"), scores.assign(device="right")])
    with pytest.raises(WristsleepError, match="worn together"):
        variability.icc(both, value="score")
    swapped = scores.assign(device=np.where(scores["day"] < 2, "old", "new"))
    assert variability.icc(swapped, value="score").observations == 50


def test_baseline_rows_may_have_a_condition_of_their_own(scores):
    table = scores.assign(arm=np.where(scores["subject"] < 5, "4 h", "6 h"))
    labelled = table.assign(arm=table["arm"].where(table["day"] > 0, "baseline"))
    labelled.loc[50] = 99, 0, 50.0, "baseline"
    expected, found = (
        variability.trend(each, value="score", time="day", condition="arm", baseline=0)
        for each in (table, labelled)
    )
    pd.testing.assert_frame_equal(found.methods, expected.methods)
    assert sum(found.left_out.values()) == 1


def test_an_interval_that_shrinks_to_zero_is_not_passed_off_as_certainty(scores, caplog):
    centred = scores["score"] - scores.groupby("subject")["score"].transform("mean")
    assert variability.icc(scores.assign(score=centred), value="score").icc_interval == (0, 0)
    assert "not to be trusted" in caplog.text
