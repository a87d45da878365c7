import numpy as np
import pytest
from scipy import stats

from wristsleep.validation import limits


def repeated_nights(rng, subjects=20):
    """Return differences with a bias of 5 and an SD of 10, most of it between subjects."""
    subject = np.repeat(np.arange(subjects), rng.integers(1, 8, subjects))
    return 5 + rng.normal(0, 8, subjects)[subject] + rng.normal(0, 6, len(subject)), subject


def test_with_one_night_each_the_results_are_the_textbook_ones():
    rng = np.random.default_rng(0)
    reference, estimate = rng.normal(60, 20, (2, 25))
    differences, subject = estimate - reference, np.arange(25)
    test, expected = limits.paired_test(differences), stats.ttest_rel(estimate, reference)
    assert (test["t"], test["p"]) == pytest.approx((expected.statistic, expected.pvalue))
    assert (test["difference_low"], test["difference_high"]) == pytest.approx(
        tuple(expected.confidence_interval())
    )
    upper = differences.mean() + 1.96 * differences.std(ddof=1)
    assert limits.constant_limits(differences, subject)["upper"] == pytest.approx(upper)
    line = limits.fit_line(reference, differences, subject)
    fit = stats.linregress(reference, differences)
    assert (line.intercept, line.slope) == pytest.approx((fit.intercept, fit.slope))
    assert line.menghini_p == pytest.approx(fit.pvalue, rel=1e-6, abs=0)


def test_with_repeated_nights_the_limits_are_those_of_single_nights_and_their_intervals_hold():
    rng = np.random.default_rng(1)
    found = [limits.constant_limits(*repeated_nights(rng)) for _ in range(1000)]
    assert np.mean([each["sd"] ** 2 for each in found]) == pytest.approx(100, rel=0.03)
    for name, truth in (("lower", 5 - 19.6), ("upper", 5 + 19.6)):
        covered = [each[f"{name}_low"] < truth < each[f"{name}_high"] for each in found]
        assert np.mean(covered) == pytest.approx(0.95, abs=0.02)


def test_repeated_nights_do_not_conjure_a_proportional_bias():
    rng = np.random.default_rng(2)
    alarms = []
    for _ in range(1000):
        differences, subject = repeated_nights(rng)
        reference = rng.normal(400, 50, 20)[subject] + rng.normal(0, 20, len(subject))
        alarms.append(limits.fit_line(reference, differences, subject).p < 0.05)
    assert np.mean(alarms) == pytest.approx(0.05, abs=0.02)


def test_limits_follow_a_bias_and_a_spread_that_grow_with_the_reference():
    rng = np.random.default_rng(3)
    reference = rng.uniform(20, 200, 5000)
    differences = 10 - 0.4 * reference + rng.normal(0, 0.1 * reference)
    found = limits.fitted_limits(reference, differences, np.arange(5000))
    x = np.array([50.0, 200.0])
    truth = 10 - 0.4 * x + np.array([[-0.196], [0], [0.196]]) * x
    assert np.array(found.at(x)) == pytest.approx(truth, abs=1.5)


def test_limits_stay_level_where_nothing_depends_on_the_reference():
    reference, differences = np.repeat([100.0, 200.0, 300.0], 4), np.tile([1.0, 2, 4, 9], 3)
    found = limits.fitted_limits(reference, differences, np.arange(12))
    assert (found.bias.intercept, found.bias.slope, found.half_width.slope) == (4, 0, 0)
    assert found.half_width.intercept == pytest.approx(1.96 * differences.std(ddof=1))


def test_identical_sides_have_no_bias_and_no_test():
    zeros, subject = np.zeros(5), np.arange(5)
    assert np.isnan(limits.paired_test(zeros)["p"])
    assert np.array(limits.fitted_limits(subject * 1.0, zeros, subject).at(zeros)).any() == 0
