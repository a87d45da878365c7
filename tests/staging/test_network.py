import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.nights import night, stages_of, wrist_of
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings import Settings
from wristsleep.core.settings.staging import ModelSettings, NetworkSettings
from wristsleep.core.stages import Stage
from wristsleep.features.breathing import REGULARITY_COLUMN
from wristsleep.features.catalogue import FEATURES
from wristsleep.features.compute import compute_features
from wristsleep.features.traces import Traces
from wristsleep.io.results.feature_store import open_features
from wristsleep.io.results.model_file import BUNDLED, read_model
from wristsleep.staging.examples import Example
from wristsleep.staging.moments import sufficient_statistics
from wristsleep.staging.network.augmentation import grafted
from wristsleep.staging.network.ensemble import self_trained
from wristsleep.staging.network.inputs import beat_inputs
from wristsleep.staging.network.layers import forward, initial_weights
from wristsleep.staging.network.recipe import STRUCTURE
from wristsleep.staging.network.structure import NetworkInput, NetworkStructure, SelfTraining
from wristsleep.staging.stager import MOTION_ONLY, stage_epochs
from wristsleep.staging.training import fit_model

SMALL = Settings(model=ModelSettings("network"), network=NetworkSettings(1, 8, 80))


def staged(model, columns, period=None):
    return stage_epochs(model, columns, [period or slice(0, len(columns["quality_heart"]))])


def trained(seed):
    pytest.importorskip("jax")
    nights = [night(0, 2), night(1, 2, motion=None)]
    del nights[1][REGULARITY_COLUMN]  # As in features of format 1.
    examples = [Example(columns, columns["reference"]) for columns in nights]
    return fit_model(sufficient_statistics(examples, SMALL.model), lambda: examples, SMALL, seed)


@pytest.fixture(scope="module")
def bundled():
    return read_model()


def test_numpy_and_jax_run_the_same_network():
    jax = pytest.importorskip("jax")
    random = np.random.default_rng(0)
    weights = initial_weights(STRUCTURE, 16, random)
    weights["linear"] += random.normal(0, 0.01, weights["linear"].shape)
    inputs = random.normal(size=(1, 200, len(STRUCTURE.inputs))).astype(np.float32)
    padded = np.pad(inputs, ((0, 0), (0, 50), (0, 0)))
    inside = (np.arange(250) < 200)[None, :, None]
    under_jax = forward(STRUCTURE, weights, jax.numpy.asarray(padded), inside, xp=jax.numpy)
    np.testing.assert_allclose(under_jax[:, :200], forward(STRUCTURE, weights, inputs), atol=1e-4)


def test_training_learns_and_is_seeded():
    first, again, other = trained(0), trained(0), trained(1)
    unseen = night(9)
    assert np.mean(staged(first, unseen).stages == unseen["reference"]) > 0.8
    assert all(np.array_equal(first.arrays[name], again.arrays[name]) for name in first.arrays)
    assert not np.array_equal(first.arrays["member_entry"], other.arrays["member_entry"])


def test_grafted_movement_follows_the_stages_of_the_night_that_borrows_it():
    own, lent = night(0, motion=None), night(1)
    lent["trace_counts_0"] = lent["reference"].astype(float)
    pairs = [(Traces.from_columns(columns), columns["reference"]) for columns in (own, lent)]
    traces = grafted(*pairs, np.random.default_rng(0))
    assert np.array_equal(traces.counts[::2], own["reference"])
    assert np.array_equal(traces.bpm, pairs[0][0].bpm)


def test_a_noisier_pulse_alone_moves_no_stage(bundled):
    columns = night(0)
    noisier = columns | {REGULARITY_COLUMN: 0.5 * columns[REGULARITY_COLUMN] - 0.3}
    np.testing.assert_allclose(
        staged(bundled, noisier).probabilities, staged(bundled, columns).probabilities, atol=1e-4
    )


def test_irregular_breathing_speaks_against_nrem_sleep(bundled):
    columns = night(0)
    stretch = np.flatnonzero(columns["reference"] == Stage.LIGHT)[5:25]

    def nrem(quantile):
        regularity = columns[REGULARITY_COLUMN].copy()
        regularity[stretch] = np.nanquantile(regularity, quantile)
        result = staged(bundled, columns | {REGULARITY_COLUMN: regularity})
        return result.probabilities[stretch, Stage.LIGHT : Stage.REM].sum(axis=1)

    assert (nrem(0.05) < nrem(0.9)).all()


def test_self_training_corrects_the_epochs_that_the_nights_own_beats_contradict():
    random = np.random.default_rng(0)
    awake = np.arange(400) < 150
    guessed = awake ^ (random.random(400) < 0.2)
    probabilities = np.where(guessed[:, None], [0.5, 0.4, 0.05, 0.05], [0.4, 0.5, 0.05, 0.05])
    method = SelfTraining((NetworkInput("heart_rmssd_30s", (("rank",),)),), 0.1, 2.0, 1.0)
    for sign in (1, -1):  # Whichever way the person's variability goes on waking.
        rmssd_ms = 40 + sign * 10 * awake + random.normal(0, 1, 400)
        rmssd_ms[-10:] = np.nan
        period = {"heart_rmssd_30s": rmssd_ms, "breath_rate_iqr_2min": rmssd_ms}
        refined = self_trained(probabilities, period, method)
        assert np.mean((refined.argmax(axis=1) == Stage.WAKE) == awake) > np.mean(guessed == awake)
        np.testing.assert_allclose(refined[-10:], probabilities[-10:])


def test_beats_that_are_noise_leave_each_stage_its_share():
    random = np.random.default_rng(0)
    probabilities = np.repeat(random.dirichlet([0.5, 2, 0.2, 0.3], 45), 20, axis=0)
    period = {name: random.uniform(1, 2, 900) for name in (*FEATURES, REGULARITY_COLUMN)}
    refined = self_trained(probabilities, period, STRUCTURE.self_training)
    np.testing.assert_allclose(refined.mean(axis=0), probabilities.mean(axis=0), atol=0.01)


def test_features_of_format_1_are_staged_with_their_beats(bundled):
    (stored,) = open_features(Path(__file__).parents[1] / "fixtures" / "features-1")
    columns = stored.load().columns
    assert REGULARITY_COLUMN not in columns
    assert beat_inputs(STRUCTURE.beat_inputs, columns).any()
    assert np.isfinite(staged(bundled, columns).probabilities).any()


def test_the_bundled_model_is_small_and_is_what_the_network_classifier_trains(bundled):
    assert BUNDLED.stat().st_size < 5e6
    assert NetworkStructure.from_json(bundled.structure) == STRUCTURE
    assert (bundled.network, bundled.smoothing) == (NetworkSettings(), Settings().smoothing)


def test_the_gates_are_the_presence_of_signals():
    assert [STRUCTURE.inputs[gate].series for gate in STRUCTURE.gates] == ["rate_gap", "has_counts"]


def test_an_input_of_a_later_release_is_refused_by_name(bundled):
    later = {"inputs": [{"series": ["skin_temperature"], "steps": [["rank"]]}]}
    with pytest.raises(WristsleepError, match="reads 'skin_temperature:rank'"):
        staged(replace(bundled, structure=bundled.structure | later), night(0))


def test_staging_imports_neither_jax_nor_scipy():
    code = "import sys, wristsleep.staging.stager; print({'jax', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_count_scale_changes_nothing(bundled):
    random = np.random.default_rng(0)
    stages = stages_of(random)
    wrist = wrist_of(stages, random)
    scaled = replace(wrist, motion=replace(wrist.motion, counts=wrist.motion.counts * 1234.5))
    first, second = (staged(bundled, compute_features(w, 0, len(stages))) for w in (wrist, scaled))
    np.testing.assert_allclose(first.probabilities, second.probabilities, atol=0.01)


def test_motion_alone_gives_sleep_and_wake_and_says_so(bundled):
    result = staged(bundled, night(0, beats=None, heart_rate=None))
    assert set(result.stages) == {Stage.WAKE, Stage.SLEEP}
    assert result.notes == (MOTION_ONLY,)
    assert np.isnan(result.probabilities[:, 1:]).all()


def test_gaps_and_off_wrist_time_are_unscored_and_the_rest_of_the_day_is_wake(bundled):
    columns = night(0)
    for name in columns.keys() - {"time", "reference"}:
        columns[name][100:120] = 0 if name.startswith("quality") else np.nan
    columns["quality_off_wrist"][[5, 200]] = 1
    result = staged(bundled, columns, slice(20, 300))
    assert np.flatnonzero(result.stages == Stage.UNSCORED).tolist() == [5, *range(100, 120), 200]
    assert set(result.stages[result.period == 0]) == {Stage.WAKE, Stage.UNSCORED}
    assert np.array_equal(np.isnan(result.probabilities[:, 0]), result.stages == Stage.UNSCORED)


@pytest.mark.parametrize("epochs", [1, 2, 5, 41])
def test_a_very_short_period_is_staged(bundled, epochs):
    result = staged(bundled, night(0), slice(50, 50 + epochs))
    assert result.probabilities.sum(axis=1) == pytest.approx(1)


def test_a_network_ignores_signals_that_it_never_learned(bundled):
    heart_only = replace(bundled, signals=("rate", "beats"))
    with_motion, without = staged(heart_only, night(0)), staged(bundled, night(0, motion=None))
    np.testing.assert_allclose(with_motion.probabilities, without.probabilities)
