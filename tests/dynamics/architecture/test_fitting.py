import json
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from scripts.rates.architecture import recovered
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.settings import Settings
from wristsleep.core.stages import SCHEMES, Stage
from wristsleep.dynamics import optimiser
from wristsleep.dynamics.architecture.comparison import Compared, nested_tests
from wristsleep.dynamics.architecture.endpoint_effects import endpoint_effects
from wristsleep.dynamics.architecture.fitting import fit_model
from wristsleep.dynamics.architecture.likelihood import SubModelLikelihood
from wristsleep.dynamics.architecture.model import LogitEffect, Regressor
from wristsleep.dynamics.architecture.search import search
from wristsleep.dynamics.architecture.specification import Specification, starting_submodels
from wristsleep.dynamics.architecture.study import Study
from wristsleep.io.nights.reader import read_nights

CONSTANT = {"night_time": False, "stage_time": False}
KNOTS = {"origins": "N2", "fix": {"N2.BPB": 676, "N2.BPsb": 5.62, "N2.BPsc": 143}}
R_NAMES = {"(Intercept)": ".logit", "drug": ":drug", "sb": ".stage_b", "sc": ".stage_c"}
BOUT = st.tuples(st.sampled_from([*SCHEMES[4], Stage.UNSCORED]), st.integers(1, 12))


def fitted(study, **features):
    return fit_model(study, Specification(**features))


def compared(fit, other, inference="robust"):
    return nested_tests(fit, Compared(other.model, other.submodels), inference)


def rows(fit):
    return fit.parameters.set_index("name")


@pytest.fixture(scope="module")
def temazepam(data):
    return read_nights(data / "hypnograms" / "sleep-edf-temazepam.csv.gz", Settings().reading)


@pytest.fixture(scope="module")
def by_r(data):
    return json.loads((data / "reference" / "markov.json").read_text())


def assert_as_in_r(table, transition, estimates, errors):
    for name in estimates.keys() - {"_row"}:
        ours = table.loc[transition + R_NAMES.get(name, f".night_{name}")]
        assert ours["estimate"] == pytest.approx(estimates[name], abs=0.02 * errors[name])
        assert ours["se"] == pytest.approx(errors[name], rel=0.01)


@pytest.mark.parametrize(
    ("entry", "transition", "features"),
    [
        ("sleep_to_wake", "Sleep-Wake", {"stages": 2, "origins": "Sleep", **CONSTANT}),
        ("wake_to_sleep", "Wake-Sleep", {"stages": 2, "origins": "Wake", **CONSTANT}),
        ("leave_st2", "N2-Any", {"targets": False, **KNOTS}),
    ],
)
def test_the_binary_special_cases_match_glmer(temazepam, by_r, entry, transition, features):
    theirs = by_r[f"glmer_{entry}_laplace"]
    fit = fitted(
        Study.of(temazepam, features.get("stages", 0)),
        covariates="drug",
        inference="paper",
        **features,
    )
    assert fit.observations == theirs["n"]
    assert fit.minus2loglik == pytest.approx(theirs["minus2loglik"], abs=0.01)
    assert_as_in_r(rows(fit), transition, theirs["fixef"], theirs["se"])
    variance = rows(fit)["estimate"][f"{transition}.variance"]
    assert variance == pytest.approx(theirs["varcomp"][0]["vcov"], rel=0.01)


def test_without_random_effects_it_matches_multinom(temazepam, by_r):
    theirs = by_r["multinom_st2"]
    fit = fitted(
        Study.of(temazepam), covariates="drug", covariance="none", inference="paper", **KNOTS
    )
    assert fit.minus2loglik == pytest.approx(theirs["minus2loglik"], abs=0.01)
    for target, *pair in zip(
        ("Wake", "N1", "Deep", "REM"), theirs["coef"], theirs["se"], strict=True
    ):
        assert_as_in_r(rows(fit), f"N2-{target}", *pair)


@pytest.mark.parametrize("name", ["sleep-edf-temazepam", "sleep-edf-healthy", "boas", "hmc-clinic"])
def test_it_converges_on_real_nights(data, name):
    nights = read_nights(data / "hypnograms" / f"{name}.csv.gz", Settings().reading)
    study = Study.of(nights)
    steps = study.steps(initial=True)
    for sub in starting_submodels(study, steps, Specification()):
        assert search(SubModelLikelihood(sub, steps[sub.name])).optimum.converged, sub.name


def test_a_simulated_study_gives_back_table_two():
    table = recovered(116, np.random.default_rng(0))
    ordinary = table[table["status"] == "estimated"]
    assert len(ordinary) >= 100
    assert ordinary.eval("lower <= truth <= upper").mean() > 0.87


def test_the_break_point_is_on_the_highest_of_several_peaks(temazepam):
    study, asked = Study.of(temazepam), {"origins": "REM", "stage_time": False}
    held = [fitted(study, fix={"REM.BPB": at}, **asked).minus2loglik for at in range(180, 940, 40)]
    assert fitted(study, **asked).minus2loglik <= min(held) + 0.05


@pytest.mark.parametrize(
    "off",
    [
        {"night_time": False},
        {"stage_time": False},
        {"initial_sleeplessness": False},
        {"covariance": "none"},
    ],
)
def test_each_feature_of_table_two_is_found_by_both_kinds_of_test(simulated, off):
    study = Study.of(simulated(60).nights, 2)
    full, smaller = fitted(study), fitted(study, **off)
    for inference in ("paper", "robust"):
        tests = compared(full, smaller, inference)
        assert tests["parameters_change"].iloc[-1] > 0
        assert tests["p"].iloc[-1] < 0.05, inference


def test_larger_covariance_structures_have_more_parameters_and_fit_no_worse(simulated):
    study, kinds = simulated(30), [{"covariance": "diagonal"}, {"blocks": "N2:W,ST1"}]
    fits = [fitted(study, origins="N2", **CONSTANT, **k) for k in [*kinds, {"covariance": "full"}]]
    assert [fit.parameter_count for fit in fits] == [4 + 4, 4 + 5, 4 + 10]
    assert fits[0].minus2loglik >= fits[1].minus2loglik >= fits[2].minus2loglik
    assert "N2-Wake&N1.covariance" in rows(fits[1]).index


def test_a_variance_of_zero_is_a_boundary_without_an_error(simulated):
    night = simulated(1).nights[0]
    twins = Study.of([replace(night, subject=str(number)) for number in range(6)])
    fit = fitted(twins, origins="N2", **CONSTANT)
    variance = rows(fit).loc["N2-Wake.variance"]
    assert (variance["estimate"], variance["status"]) == (0, "boundary")
    assert np.isnan(variance["se"])
    assert "N2-Wake.variance = 0" in fit.warnings()[-1]


def test_a_stage_that_is_seldom_left_has_too_little_data(simulated):
    fit = fitted(simulated(4), origins=["Initial", "N2"])
    assert fit.submodels["status"].tolist() == ["too little data", "estimated"]
    assert rows(fit)["status"]["Initial-N1.logit"] == "too little data"
    assert "Initial" in fit.model_warnings()[0]


def test_a_search_that_is_cut_short_gives_no_ordinary_estimate(simulated, monkeypatch):
    monkeypatch.setattr(optimiser, "_MOST_STEPS", 1)
    fit = fitted(simulated(10), origins="N2")
    assert not fit.converged
    assert "estimated" not in set(fit.parameters["status"])


def test_rare_transitions_are_fixed_at_zero_and_counted(temazepam):
    study = Study.of(temazepam)
    fit, every = fitted(study, **CONSTANT), fitted(study, rare_below=0, **CONSTANT)
    assert fit.zeroed == {"Initial-Deep": 0, "Wake-Deep": 1, "N1-Deep": 1, "REM-Deep": 0}
    assert every.observations == fit.observations + 2


def test_a_treatment_effect_is_recovered_from_a_crossover(simulated):
    effects = {
        LogitEffect(Regressor("arm", level="drug", levels=("placebo", "drug")), "Wake"): -0.7
    }
    arms = [{"arm": arm} for arm in ("drug", "placebo")] * 30
    study = simulated(np.arange(60) // 2, arms, REM={"effects": effects})
    table = rows(fitted(study, covariates="arm", origins="REM"))
    found, absent = table.loc["REM-Wake:arm=drug"], table.loc["REM-N1:arm=drug"]
    assert found["lower"] < -0.7 < found["upper"] < 0
    assert absent["lower"] < 0 < absent["upper"]
    assert found["robust_se"] == pytest.approx(found["se"], rel=0.4)


def test_differences_between_a_persons_nights_are_not_taken_for_a_treatment(simulated):
    strangers = simulated(60, [{"drug": 0.0}, {"drug": 1.0}] * 30).nights
    study = Study.of([replace(night, subject=str(i // 2)) for i, night in enumerate(strangers)])
    fits = [
        fitted(study, origins="N2", **CONSTANT, **more) for more in ({"covariates": "drug"}, {})
    ]
    assert compared(*fits, "paper")["p"].iloc[-1] < 0.001
    assert min(compared(*fits)["p"].iloc[-1], *fits[0].effects["p"]) > 0.01
    assert compared(*fits)["p"].equals(compared(*fits[::-1], "paper")["robust_p"])


def test_an_effect_held_at_zero_is_tested_as_one_that_is_absent(simulated):
    study = simulated(np.arange(20) // 2, [{"drug": 0.0}, {"drug": 1.0}] * 10)
    fit = partial(fitted, study, origins="REM", **CONSTANT)
    free = fit(covariates="drug:REM-Wake")
    held = fit(covariates="drug:REM-Wake", fix={"REM-Wake:drug": 0})
    assert compared(free, held)["p"][0] == pytest.approx(compared(free, fit())["p"][0], abs=0.01)


def test_an_arm_that_never_makes_a_transition_gives_no_certain_effect(simulated):
    never = {"effects": {LogitEffect(Regressor("drug", 1), "Wake"): 30.0}}
    study = simulated(12, [{"drug": 0.0}, {"drug": 1.0}] * 6, Deep=never)
    effects = fitted(study, covariates="drug", origins="Deep", **CONSTANT).effects
    assert not effects.set_index("name")["p"]["Deep-Wake:drug"] < 0.001


@pytest.mark.parametrize("subjects", [np.zeros(12, int), np.arange(12) // 2])
def test_an_effect_that_rests_on_one_subject_is_not_tested(simulated, subjects):
    study = simulated(subjects, [{"drug": float(night < 2)} for night in range(12)])
    fit = fitted(study, covariates="drug", origins="N2", **CONSTANT)
    assert set(fit.effects["status"]) == {"too little data"}
    assert rows(fit)["status"]["N2-Wake.logit"] == "estimated"


def test_a_group_of_one_gets_no_interval_in_minutes_though_the_others_do(simulated):
    arms = [{"arm": arm} for arm in ["control", "many"] * 6 + ["one"]]
    fit = fitted(Study.of(simulated(13, arms, epochs=300).nights, 2), covariates="arm", **CONSTANT)
    lower = endpoint_effects(fit, 100).query("endpoint == 'TST'").set_index("contrast")["lower"]
    assert lower.isna().to_dict() == {"many against control": False, "one against control": True}


def test_odds_ratios_become_the_minutes_that_the_two_arms_differ_by(simulated):
    restless = {"effects": {LogitEffect(Regressor("drug"), "Wake"): 1.0}}
    arms = [{"drug": 0.0}, {"drug": 1.0}] * 40
    study = Study.of(simulated(np.arange(80) // 2, arms, epochs=300, N2=restless).nights, 2)
    fit = fitted(study, covariates="drug", night_time=False)
    minutes = endpoint_effects(fit, 1000).set_index("endpoint")
    awake = [np.count_nonzero(night == Stage.WAKE) / 2 for night in study.stages]
    paired, wake = (
        stats.ttest_rel(awake[1::2], awake[::2]).confidence_interval(),
        minutes.loc["tAW"],
    )
    assert paired.low < wake["change"] < paired.high
    assert wake["upper"] - wake["lower"] == pytest.approx(paired.high - paired.low, rel=0.4)
    assert minutes["lower"]["nAW"] > 0


@pytest.mark.parametrize("inference", ["robust", "paper"])
def test_selection_finds_a_linear_and_a_piecewise_effect_and_where_they_act(simulated, inference):
    rng = np.random.default_rng(1)
    people = [{"age": age, "noise": rng.normal()} for age in np.linspace(20, 80, 150)]
    effects = {
        LogitEffect(Regressor("age", 50), "Wake", "A"): 0.06,
        LogitEffect(Regressor("age", 50, above=True), "N2", "C"): 0.12,
    }
    study = simulated(150, people, N1={"effects": effects})
    fit = fitted(
        study, select=["age", "noise"], origins="N1", covariance="diagonal", inference=inference
    )
    kept = set(fit.effects["name"])
    assert kept == {"N1-Wake:age@A", "N1-N2:age@C", "N1-N2:age[above median]@C"}
    for step in fit.selection.itertuples():
        assert step.p < 0.05 if step.action == "added" else step.p >= 0.01


def test_a_missing_covariate_names_the_recordings(simulated):
    study = simulated(3, [{"age": 30.0}, {"age": None}, {}], epochs=200)
    with pytest.raises(WristsleepError, match="'age' is missing for n1, n2"):
        fitted(study, covariates="age")
    with pytest.raises(UsageError, match="Did you mean 'age'"):
        fitted(study, select="ag")


def test_covariates_that_say_the_same_are_refused(simulated):
    study = simulated(4, [{"years": age, "months": 12 * age} for age in (20.0, 30, 45, 60)])
    with pytest.raises(WristsleepError, match="'months' cannot be identified"):
        fitted(study, covariates=["years", "months"])


@given(
    st.lists(
        st.lists(BOUT, min_size=1, max_size=8).map(lambda night: night * 9), min_size=1, max_size=5
    )
)
def test_any_short_nights_that_change_stage_are_fitted_and_others_get_a_message(bouts):
    nights = [
        Night(str(i), str(i), Hypnogram(np.repeat(*np.array(night).T).astype(np.int8)))
        for i, night in enumerate(bouts)
    ]
    steps = [pair for night in nights for pair in pairwise(night.hypnogram.stages)]
    if not any(left != to and Stage.UNSCORED not in (left, to) for left, to in steps):
        with pytest.raises(WristsleepError, match=r"ever changes stage|no night with a scored"):
            fitted(Study.of(nights))
        return
    fit = fitted(Study.of(nights))
    table = fit.parameters
    assert np.isfinite([fit.minus2loglik, *table["estimate"]]).all()
    assert (table["se"].notna() == (table["status"] == "estimated")).all()
