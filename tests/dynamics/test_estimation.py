import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from wristsleep.dynamics.estimation import (
    band,
    bic,
    condition_number,
    covariance,
    hessian,
    likelihood_ratio_p,
    wald,
    wald_p,
)


def test_errors_intervals_and_bic_are_those_of_statsmodels():
    rng = np.random.default_rng(0)
    design = sm.add_constant(rng.normal(size=(300, 2)))
    model = sm.Logit(rng.random(300) < 0.3, design)
    theirs, free = model.fit(disp=False), np.ones(3, bool)
    curvature = hessian(lambda x: -2 * model.score(x), theirs.params, free)
    assert covariance(curvature, free) == pytest.approx(theirs.cov_params(), rel=1e-3)
    slope = wald("slope", theirs.params[1], theirs.bse[1])
    assert [slope.lower, slope.upper] == pytest.approx(theirs.conf_int()[1])
    assert wald_p(slope.estimate, slope.se) == pytest.approx(theirs.pvalues[1])
    assert bic(-2 * theirs.llf, 3, 300) == pytest.approx(theirs.bic)
    assert likelihood_ratio_p(theirs.llr, 2) == pytest.approx(stats.chi2.sf(theirs.llr, 2))


def test_only_the_parameters_of_a_flat_direction_lose_their_errors():
    curvature = np.array([[1.0, 1, 0], [1, 1, 0], [0, 0, 8]])
    variances = np.diag(covariance(curvature, np.ones(3, bool)))
    assert variances == pytest.approx([np.inf, np.inf, 0.25])
    assert wald("x", 1.0, np.inf).status == "unidentified"


def test_the_interval_of_a_variance_stays_above_zero():
    assert 0 < wald("variance", 0.1, 0.2, positive=True).lower < 0.1


def test_the_condition_number_is_of_the_correlations():
    assert condition_number(np.array([[100.0, 5], [5, 1]])) == pytest.approx(1.5 / 0.5)


def test_a_band_leaves_out_what_is_undefined():
    replicates = np.column_stack([np.append(np.arange(101.0), np.nan), np.full(102, np.nan)])
    assert band(replicates)[:, 0] == pytest.approx([2.5, 50, 97.5])
    assert np.isnan(band(replicates)[:, 1]).all()
