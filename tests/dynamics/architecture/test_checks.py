import numpy as np
import pytest

from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import Stage
from wristsleep.dynamics.architecture.checks import check_model, simulate_like, within_band
from wristsleep.dynamics.architecture.comparison import external_tests
from wristsleep.dynamics.architecture.endpoints import frequencies
from wristsleep.dynamics.architecture.fitting import fit_model
from wristsleep.dynamics.architecture.preset import BIZZOTTO_2011
from wristsleep.dynamics.architecture.profiles import ProfileGrid, profiles
from wristsleep.dynamics.architecture.specification import Specification
from wristsleep.dynamics.architecture.study import Study


def checked(model, study, external=False, replicates=20, refits=0):
    return check_model(
        model, study, external=external, replicates=replicates, refits=refits, seed=0
    )


def test_the_true_model_passes_the_predictive_checks(simulated):
    check = checked(BIZZOTTO_2011, simulated(40, seed=3), replicates=40)
    assert len(check.endpoints) == 23
    assert len(check.outside_range) <= 3
    assert within_band(check.frequencies) > 0.85


def test_a_wrong_model_fails_them_and_external_validation_finds_the_sub_model(simulated):
    restless = {"night": BIZZOTTO_2011.submodels[5].night + 1.5}
    check = checked(BIZZOTTO_2011, simulated(25, REM=restless), external=True, replicates=10)
    assert "meanREM" in check.outside_range
    tests = check.external.objectives.set_index("submodel")
    assert tests["p_adjusted"]["REM"] < 0.01 < 0.05 < tests["p"].drop("REM").min()
    paper = external_tests(check.external.stored, check.external.refitted, 116, "paper")
    paper = paper.set_index("submodel")["p"]
    assert paper["REM"] < 1e-6 < 0.001 < paper.drop("REM").min()
    effects = check.external.random_effects.set_index("transition").loc["REM-Wake"]
    assert effects["mean_stored"] > 0.7 > 0.2 > abs(effects["mean_refitted"])


def test_the_estimation_check_bands_the_fitted_profiles(simulated):
    study = Study.of(simulated(25, epochs=400).nights, 2)
    model = fit_model(study, Specification(stage_time=False)).model
    check = checked(model, study, refits=20)
    assert within_band(check.profiles) > 0.9
    assert set(check.profiles["from"]) == {"Initial", "Wake", "Sleep"}


def test_simulated_studies_keep_the_design_of_the_real_one():
    stages = [[Stage.UNSCORED, *[Stage.N2] * 49], [*[Stage.WAKE] * 20, *[Stage.UNSCORED] * 10]]
    nights = [Night(str(i), "one", Hypnogram(np.array(s, np.int8))) for i, s in enumerate(stages)]
    study = Study.of(nights)
    for copy in simulate_like(BIZZOTTO_2011, study, 3, [0]):
        for real, new in zip(study.stages, copy.stages, strict=True):
            assert np.array_equal(real == Stage.UNSCORED, new == Stage.UNSCORED)
        assert copy.stages[1][0] == Stage.WAKE


def test_frequencies_follow_equations_4_and_5():
    night = np.tile(np.array([Stage.WAKE] * 3 + [Stage.SLEEP], np.int8), 10)
    found = frequencies(Study.of([Night("a", "a", Hypnogram(night))]))
    assert found[:, :, 4] == pytest.approx(np.array([[2 / 3, 1 / 3], [1, 0], [0.75, 0.25]]))
    assert np.isnan(found[1, :, 0]).all()


def test_a_profile_is_the_softmax_of_table_twos_logits():
    rem, at_b = BIZZOTTO_2011.submodels[5], np.array([640.0])
    typical, low, high = profiles(rem, ProfileGrid(at_b, at_b / 120, stage_time=13.6, onset=40))[
        ..., 0
    ]
    odds = np.exp([-3.25 + 0.351, -3.02 - 0.238, -4.6 - 1.22, 0])
    assert typical == pytest.approx(odds / odds.sum())
    assert np.log(high[2] / low[2]) == pytest.approx(2 * 1.645 * np.sqrt(1.1), rel=0.1)
