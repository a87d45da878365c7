import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from wristsleep.core.stages import Stage, collapse
from wristsleep.validation import agreement
from wristsleep.validation.bootstrap import Bootstrap

# Beattie 2017, Table 3, reordered to Wake, Light, Deep, REM.
TABLE_3 = np.array(
    [
        [6116, 2035, 33, 640],
        [1995, 19681, 3179, 3598],
        [145, 2583, 5056, 314],
        [424, 2566, 47, 7653],
    ]
)


def test_table_3_gives_the_papers_kappa_and_accuracy():
    assert agreement.kappa(TABLE_3) == pytest.approx(0.532, abs=5e-4)
    assert agreement.accuracy(TABLE_3) == pytest.approx(0.687, abs=5e-4)


def test_table_3_gives_table_5():
    stages = agreement.stage_statistics(TABLE_3)
    assert (100 * stages["sensitivity"]).round(1).tolist() == [69.3, 69.2, 62.4, 71.6]
    assert round(100 * stages["specificity"][Stage.WAKE], 1) == 94.6


@given(st.integers(0, 10_000))
def test_statistics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=300, dtype=np.int8)
    guess = np.where(rng.random(300) < 0.5, truth, rng.permutation(truth))
    matrix = agreement.confusion(truth, guess)
    assert (matrix == metrics.confusion_matrix(truth, guess)).all()
    assert agreement.kappa(matrix) == pytest.approx(metrics.cohen_kappa_score(truth, guess))
    drawn_order = [Stage.WAKE, Stage.REM, Stage.LIGHT, Stage.DEEP]
    for power, weights in ((1, "linear"), (2, "quadratic")):
        expected = metrics.cohen_kappa_score(truth, guess, labels=drawn_order, weights=weights)
        assert agreement.weighted_kappa(matrix, power) == pytest.approx(expected)
    assert agreement.stage_statistics(matrix)["f1"] == pytest.approx(
        metrics.f1_score(truth, guess, average=None)
    )
    for classes in (2, 3):
        coarse = agreement.confusion(collapse(truth, classes), collapse(guess, classes), classes)
        assert (agreement.merged(matrix, classes) == coarse).all()


def test_an_epoch_that_either_side_left_unscored_is_not_counted():
    truth = np.array([Stage.N1, Stage.UNSCORED, Stage.REM], np.int8)
    guess = np.array([Stage.LIGHT, Stage.WAKE, Stage.UNSCORED], np.int8)
    assert np.argwhere(agreement.confusion(truth, guess)).tolist() == [[1, 1]]


def test_what_has_no_denominator_is_undefined():
    awake = np.diag([10, 0, 0, 0])
    assert np.isnan(agreement.kappa(awake))
    assert np.isnan(agreement.stage_statistics(awake)["sensitivity"][1:]).all()
    assert np.isnan(agreement.accuracy(0 * awake))


def test_the_interval_reflects_the_number_of_subjects_and_not_of_epochs():
    rng = np.random.default_rng(0)
    right = rng.integers(50, 100, 40)
    matrices = np.array([[[hits, 100 - hits], [100 - hits, hits]] for hits in right])
    bootstrap = Bootstrap.of(40, seed=0)
    found = bootstrap.pooled(agreement.accuracy, matrices)
    width = 2 * 2.023 * right.std(ddof=1) / 100 / np.sqrt(40)  # The t interval.
    assert found["pooled_high"] - found["pooled_low"] == pytest.approx(width, rel=0.06)
    assert bootstrap.pooled(agreement.accuracy, 1000 * matrices) == pytest.approx(found)
