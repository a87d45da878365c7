import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from wristsleep.dynamics.optimiser import minimise


@given(st.integers(0, 10_000))
def test_bounded_least_squares_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    matrix, target, limit = rng.normal(size=(12, 6)), rng.normal(size=12) * 4, np.ones(6)

    def objective(x):
        residual = matrix @ x - target
        return residual @ residual, 2 * matrix.T @ residual, 2 * matrix.T @ matrix

    found = minimise(objective, np.zeros(6), -limit, limit)
    assert found.converged
    assert found.x == pytest.approx(lsq_linear(matrix, target, (-1, 1), "bvls").x, abs=1e-4)


def test_a_minimum_on_a_corner_is_found_with_the_other_parameters():
    def objective(x):
        gap = x[1] - x[0] - 1
        gradient = np.array([5 * np.sign(x[0] - 0.7) - 2 * gap, 2 * gap])
        return 5 * abs(x[0] - 0.7) + gap**2, gradient, np.array([[3.0, -2], [-2, 2]])

    limit = np.full(2, 9.0)
    found = minimise(objective, np.zeros(2), -limit, limit, kinked=np.array([True, False]))
    assert found.converged
    assert found.x == pytest.approx([0.7, 1.7], abs=0.01)


def test_a_search_that_cannot_follow_its_gradient_has_not_converged():
    limit = np.full(1, 9.0)
    found = minimise(lambda x: (x @ x, -2 * x, np.eye(1)), np.ones(1), -limit, limit)
    assert not found.converged
