from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.nights import night
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings import Settings
from wristsleep.core.settings.staging import ModelSettings, SmoothingSettings
from wristsleep.core.stages import Stage
from wristsleep.staging.classifiers import forest
from wristsleep.staging.examples import Example
from wristsleep.staging.inputs import input_matrix, normal_scores
from wristsleep.staging.moments import eliminate, moments, sufficient_statistics
from wristsleep.staging.stager import stage_epochs
from wristsleep.staging.training import fit_model

PAPER = ModelSettings(elimination="coefficients", ranks=False, time_of_night=False, ridge=0)


def example(seed, **without):
    columns = night(seed, **without)
    return Example(columns, columns["reference"])


@pytest.fixture(scope="module")
def examples():
    return [example(seed) for seed in range(5)]


@pytest.fixture(scope="module")
def unseen():
    return night(99)


def fit(examples, model):
    settings = Settings(model=model, smoothing=SmoothingSettings(probability_epochs=0))
    return fit_model(sufficient_statistics(examples, model), lambda: examples, settings, seed=0)


def staged(model, columns):
    return stage_epochs(model, columns, [slice(0, len(columns["time"]))])


def design(examples, names):
    inputs = np.vstack([input_matrix(each.columns, names, True) for each in examples])
    return inputs, np.concatenate([each.targets for each in examples])


def test_selection_and_probabilities_agree_with_scikit_learn(examples, unseen):
    names = moments(sufficient_statistics(examples, PAPER), PAPER).names
    inputs, stages = design(examples, names)
    assert np.isnan(inputs).any()
    rfe = RFE(LinearDiscriminantAnalysis(solver="lsqr"), n_features_to_select=54)
    peer = make_pipeline(SimpleImputer(), StandardScaler(), rfe).fit(inputs, stages)
    model = fit(examples, PAPER)
    assert list(model.inputs) == np.array(names)[rfe.support_].tolist()
    expected = peer.predict_proba(input_matrix(unseen, names, True))
    np.testing.assert_allclose(staged(model, unseen).probabilities, expected, atol=1e-3)


def test_elimination_by_separation_drops_what_a_refit_would(examples):
    settings = ModelSettings(groups=("motion",), ranks=False, features=30)
    every = moments(sufficient_statistics(examples, settings), settings)

    def separation(kept):
        means = every.stage_means[:, kept]
        covariance = every.covariance[np.ix_(kept, kept)] + settings.ridge * np.eye(len(kept))
        return every.stage_epochs @ (means * np.linalg.solve(covariance, means.T).T).sum(axis=1)

    kept = list(range(len(every.names)))
    while len(kept) > 30:
        kept = max(([each for each in kept if each != gone] for gone in kept), key=separation)
    assert eliminate(every, settings).names == [every.names[each] for each in kept]


def test_subtracting_a_subject_equals_never_adding_it(examples):
    settings = ModelSettings()
    direct = moments(sufficient_statistics(examples[1:], settings), settings)
    subtracted = moments(
        sufficient_statistics(examples, settings) - sufficient_statistics(examples[:1], settings),
        settings,
    )
    assert subtracted.names == direct.names
    np.testing.assert_allclose(subtracted.covariance, direct.covariance, atol=1e-8)


def test_qda_is_bayes_rule_with_a_gaussian_per_stage(examples, unseen):
    model = fit(examples, ModelSettings("qda", features=8, ridge=0))
    inputs, stages = design(examples, model.inputs)
    imputer = SimpleImputer().fit(inputs)
    inputs, new = map(imputer.transform, (inputs, input_matrix(unseen, model.inputs, True)))
    joint = np.column_stack(
        [
            len(own) * stats.multivariate_normal(own.mean(0), np.cov(own.T, bias=True)).pdf(new)
            for own in (inputs[stages == stage] for stage in range(4))
        ]
    )
    expected = joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(staged(model, unseen).probabilities, expected, atol=1e-4)


def test_the_stored_forest_predicts_as_scikit_learns(examples, unseen):
    model = fit(examples, ModelSettings("forest", features=10))
    inputs, stages = design(examples, model.inputs)
    trees = RandomForestClassifier(
        forest.TREES, min_samples_leaf=forest.LEAF_EPOCHS, max_samples=len(stages), random_state=0
    )
    peer = make_pipeline(SimpleImputer(), StandardScaler(), trees).fit(inputs, stages)
    expected = peer.predict_proba(input_matrix(unseen, model.inputs, True))
    np.testing.assert_allclose(staged(model, unseen).probabilities, expected, atol=1e-5)


@pytest.mark.parametrize("classifier", ["lda", "qda", "forest", "svm"])
@pytest.mark.parametrize("merged", [{}, {2: 1}, {2: 1, 3: 1}], ids=["4", "3", "2"])
def test_each_classifier_learns_the_stages_there_are_and_no_other(
    examples, unseen, classifier, merged
):
    relabel = np.array([merged.get(stage, stage) for stage in range(4)], np.int8)
    relabelled = [replace(each, targets=relabel[each.targets]) for each in examples[:3]]
    result = staged(fit(relabelled, ModelSettings(classifier, features=20)), unseen)
    assert np.mean(result.stages == relabel[unseen["reference"]]) > 0.85
    assert not result.probabilities[:, list(merged)].any()
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1, rtol=1e-6)


def test_features_absent_from_training_are_dropped():
    model = fit([example(seed, beats=None, motion=None) for seed in range(2)], ModelSettings())
    assert (model.signals, len(model.inputs)) == (("rate",), 54)


def test_a_signal_that_few_recordings_have_is_not_used(examples):
    mixed = [examples[0], *(example(seed, beats=None) for seed in (7, 8))]
    assert "beats" not in fit(mixed, ModelSettings(features=400)).signals


def test_a_model_refuses_input_without_a_signal_that_it_needs(examples):
    with pytest.raises(WristsleepError, match="needs activity counts"):
        staged(fit(examples, ModelSettings()), night(9, motion=None))


def test_a_motion_only_model_ignores_the_heart(examples, unseen):
    model = fit(examples, ModelSettings(groups=("motion",)))
    without = staged(model, night(99, beats=None, heart_rate=None))
    assert np.array_equal(without.probabilities, staged(model, unseen).probabilities)
    assert Stage.SLEEP not in without.stages


def test_one_stage_is_too_few_to_train(examples):
    with pytest.raises(WristsleepError, match="at least two"):
        fit([replace(examples[0], targets=examples[0].targets * 0)], ModelSettings())


def test_normal_scores_agree_with_scipy():
    values = np.random.default_rng(0).integers(0, 40, 500).astype(float)
    values[::9] = np.nan
    ranks = stats.rankdata(values, nan_policy="omit")
    expected = stats.norm.ppf((ranks - 0.5) / np.isfinite(values).sum())
    np.testing.assert_allclose(normal_scores(values), expected, atol=1e-4)
