from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from wristsleep.dynamics.inference import ClusterRobust, holm, max_t, permuted_scores, residualised


def least_squares(design, y, subjects):
    design = np.column_stack([np.ones(len(y)), *design])
    estimates = np.linalg.lstsq(design, y)[0]
    own, residuals = (
        [subjects == subject for subject in np.unique(subjects)],
        y - design @ estimates,
    )
    scores = np.array([design[rows].T @ residuals[rows] for rows in own])
    return estimates, ClusterRobust(scores, np.array([design[r].T @ design[r] for r in own]))


def test_errors_degrees_of_freedom_and_the_joint_test_match_clubsandwich():
    """The figures are those of clubSandwich 0.5.8: coef_test and Wald_test (HTZ), with CR2."""
    i, subjects = np.arange(40), np.repeat(range(10), [1, 2, 3, 4, 5, 6, 7, 4, 4, 4])
    design = [subjects % 3 == 1, subjects % 3 == 2, np.cos(i)]
    estimates, robust = least_squares(design, np.sin(i**2) + subjects / 5 + np.cos(i), subjects)
    tests = robust.tests(estimates, np.eye(4))
    assert tests.se == pytest.approx([0.3755417436, 0.4095775065, 0.5399153669, 0.1683522433])
    assert tests.df == pytest.approx([2.181559503, 3.587009637, 3.804916501, 6.689653721])
    assert tests.p == pytest.approx([0.090511081004, 0.586563057758, 0.65540968165, 0.001288452593])
    assert robust.joint_p(estimates[1:3], np.eye(4)[1:3]) == pytest.approx(0.8732068937)


@pytest.mark.parametrize("own_levels", [False, True])
def test_a_balanced_crossover_gives_the_paired_t_test(own_levels):
    y, subjects = np.random.default_rng(0).normal(size=16), np.arange(16) // 2
    levels = [subjects == subject for subject in range(1, 8) if own_levels]
    estimates, robust = least_squares([np.arange(16) % 2, *levels], y, subjects)
    tests = robust.tests(estimates[1:2], np.eye(len(estimates))[1:2])
    paired = stats.ttest_rel(y[1::2], y[::2])
    assert (*tests.p, *tests.df) == pytest.approx((paired.pvalue, 7))
    assert (*tests.lower, *tests.upper) == pytest.approx(paired.confidence_interval())


def test_a_group_of_one_subject_has_no_error_however_many_its_nights():
    y, subjects = np.random.default_rng(0).normal(size=60), np.arange(60) // 10
    estimates, robust = least_squares([subjects == 0], y, subjects)
    assert np.isnan(robust.tests(estimates, np.eye(2)).p).tolist() == [False, True]


def test_holm_matches_statsmodels_and_passes_over_missing_tests():
    p = np.random.default_rng(0).random(9) ** 3
    expected = [*multipletests(p, method="holm")[1], np.nan]
    assert holm(np.append(p, np.nan)) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("label", "smallest"), [(np.arange(16) // 8, 2 / 70), (np.arange(16) % 2, 2 / 2**8)]
)
def test_the_smallest_permutation_p_is_that_of_the_designs_randomisation(label, smallest):
    centred = (label - 0.5)[:, None]
    scores = centred + np.random.default_rng(0).normal(0, 0.01, (16, 1))
    statistics = permuted_scores(centred, scores, np.arange(16) // 2, 20_000)
    assert max_t(statistics[:, 0]) == pytest.approx([smallest], rel=0.2)


def test_no_split_of_six_subjects_is_significant_however_unequal_their_nights():
    subjects = np.repeat(range(6), [6, 4, 2, 2, 2, 2])
    scores = np.array([[3.0], [2.0], [1.0], [-4.0], [-4.5], [-5.5]])[subjects]
    labels = [np.isin(subjects, group) * 1.0 for group in combinations(range(6), 3)]
    statistics = [permuted_scores(residualised([x], []), scores, subjects) for x in labels]
    assert min(max_t(each[:, 0])[0] for each in statistics) == pytest.approx(0.1, abs=0.02)
