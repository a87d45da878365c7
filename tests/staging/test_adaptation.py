import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from wristsleep.core.arrays import softmax
from wristsleep.staging.adaptation import applies, ridge_multinomial


def sample(seed, weights, offset_weight, count=3000):
    random = np.random.default_rng(seed)
    design, offsets = random.normal(size=(count, len(weights))), random.normal(size=(count, 4))
    chances = softmax(offset_weight * offsets + design @ weights).cumsum(axis=1)
    return design, offsets, (random.random((count, 1)) > chances).sum(axis=1)


def test_without_an_offset_the_fit_is_scikit_learns():
    design, offsets, targets = sample(0, np.random.default_rng(1).normal(size=(5, 4)), 0)
    _, weights = ridge_multinomial(design, 0 * offsets, targets, np.full(5, 50.0), 1, range(5))
    peer = LogisticRegression(C=1 / 50, fit_intercept=False, tol=1e-8).fit(design, targets)
    np.testing.assert_allclose(weights, peer.coef_.T, atol=0.01)


def test_the_offsets_weight_is_recovered_and_other_inputs_act_on_wake_alone():
    truth = np.array([[1.0, 0, 0, 0], [0, 0, 1, -1]])
    offset_weight, weights = ridge_multinomial(*sample(2, truth, 0.5), np.ones(2), 1, [1])
    assert offset_weight == pytest.approx(0.5, abs=0.08)
    np.testing.assert_allclose(weights, truth, atol=0.15)
    assert not weights[0, 1:].any()


def test_an_adaptation_holds_for_richer_input_but_one_of_motion_alone_does_not():
    assert applies("beats", "beats+motion")
    assert not applies("beats", "rate+motion")
    assert not applies("motion", "rate+motion")
