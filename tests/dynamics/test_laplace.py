import numpy as np
import pytest
from scipy import integrate, special, stats

from wristsleep.dynamics.laplace import find_modes, shrinkage


@pytest.mark.parametrize("omega", [[[1.0, 0.4], [0.4, 0.5]], [[1.0, 1.0], [1.0, 1.0]]])
def test_it_is_exact_for_normal_data_even_if_omega_is_singular(omega):
    seen = np.random.default_rng(0).normal(size=(5, 2))

    def conditional(effects):
        value = -2 * stats.norm.logpdf(seen - effects).sum(axis=1)
        return value, seen - effects, np.tile(np.eye(2), (5, 1, 1))

    modes = find_modes(conditional, np.array(omega), np.zeros((5, 2)))
    exact = -2 * stats.multivariate_normal(cov=omega + np.eye(2)).logpdf(seen)
    assert modes.minus2loglik == pytest.approx(exact)


def test_it_is_close_to_quadrature_for_counts_far_from_the_start():
    def loglik(effect):
        return stats.binom.logpmf(150, 200, special.expit(effect - 6))

    def conditional(effects):
        p = special.expit(effects - 6)
        return -2 * loglik(effects[:, 0]), 150 - 200 * p, (200 * p * (1 - p))[..., None]

    area = integrate.quad(lambda e: np.exp(loglik(e)) * stats.norm.pdf(e, 0, 3), 4, 10)[0]
    modes = find_modes(conditional, np.array([[9.0]]), np.zeros((1, 1)))
    assert modes.minus2loglik[0] == pytest.approx(-2 * np.log(area), abs=0.01)


def test_shrinkage_is_undefined_without_variance():
    effects = np.array([[-1.0, 0], [0, 0], [1, 0]])
    assert shrinkage(effects, np.diag([4.0, 0])) == pytest.approx([0.5, np.nan], nan_ok=True)
