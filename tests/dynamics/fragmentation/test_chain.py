import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from wristsleep.dynamics.fragmentation import chain
from wristsleep.dynamics.fragmentation.blocks import wake_per_block


def random_chain(seed, blocks):
    random = np.random.default_rng(seed)
    leave = chain.Transitions.of(random.normal(-2, 1.5, (2, blocks)), 5).leave
    starts = np.unique([0, blocks // 2])
    steps = chain.steps_into(leave, starts, random.random(len(starts)))
    return steps, random.random((2, blocks))


def every_path(steps, emission):
    blocks = np.arange(steps.shape[1])
    paths = np.array(list(itertools.product([0, 1], repeat=len(blocks))))
    before = np.roll(paths, 1, axis=1)
    leaving = steps[1 - before, blocks]
    chances = np.where(paths == before, 1 - leaving, leaving) * emission[paths, blocks]
    return paths, chances.prod(axis=1)


@given(st.floats(1e-4, 3), st.floats(1e-4, 3), st.floats(0.05, 30))
def test_equations_1_and_2_solve_kolmogorovs_equations(u, v, minutes):
    exact = expm(np.array([[-v, v], [u, -u]]) * minutes)
    leave = chain.Transitions.of(np.log([[u], [v]]), minutes).leave
    assert leave.ravel() == pytest.approx([exact[1, 0], exact[0, 1]], rel=1e-8)


@given(st.integers(0, 999), st.integers(1, 11))
def test_likelihood_posterior_and_path_equal_those_from_listing_every_path(seed, blocks):
    steps, emission = random_chain(seed, blocks)
    paths, chances = every_path(steps, emission)
    found = chain.smooth(steps, emission)
    assert found.log_likelihood.sum() == pytest.approx(np.log(chances.sum()))
    assert found.emission_gradient[1] * emission[1] == pytest.approx(
        chances @ paths / chances.sum()
    )
    assert (chain.most_likely_path(steps, emission) == paths[chances.argmax()]).all()


def test_a_long_chain_does_not_underflow():
    steps, _ = random_chain(0, 100_001)
    found = chain.smooth(steps, np.full(steps.shape, 0.01))
    assert found.log_likelihood.sum() == pytest.approx(100_001 * np.log(0.01))


def test_simulated_states_leave_at_the_given_chances():
    leave = np.tile([[0.3], [0.1]], 200_000)
    steps = chain.steps_into(leave, np.array([0]), np.ones(1))
    awake = chain.draw_states(steps, np.random.default_rng(0))
    assert awake[0]
    assert (~awake[1:])[awake[:-1]].mean() == pytest.approx(0.3, abs=0.006)
    assert awake[1:][~awake[:-1]].mean() == pytest.approx(0.1, abs=0.003)


def test_an_epoch_across_two_blocks_is_split_and_a_partial_block_is_dropped():
    assert wake_per_block(np.array([0, 0, 1, 1, 0, 1.0]), 2, 5) == pytest.approx([1, 3])


def test_unscored_time_is_not_wake_until_it_fills_half_a_block():
    awake = np.array([1, 1, 0, np.nan, 1, 1, np.nan, np.nan])
    assert wake_per_block(awake, 1, 4) == pytest.approx([2, np.nan], nan_ok=True)
