import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.nights import night, stages_of, wrist_of
from wristsleep.core.settings import Settings
from wristsleep.core.settings.staging import ModelSettings, NetworkSettings
from wristsleep.core.stages import Stage
from wristsleep.features.compute import compute_features
from wristsleep.features.traces import Traces
from wristsleep.io.results.model_file import BUNDLED, read_model
from wristsleep.staging.examples import Example
from wristsleep.staging.moments import sufficient_statistics
from wristsleep.staging.network.grafting import grafted
from wristsleep.staging.network.inputs import INPUTS, beat_inputs
from wristsleep.staging.network.layers import forward, initial_weights
from wristsleep.staging.stager import MOTION_ONLY, stage_epochs
from wristsleep.staging.training import fit_model

SMALL = Settings(model=ModelSettings("network"), network=NetworkSettings(1, 8, 80))


def staged(model, columns, period=None):
    return stage_epochs(model, columns, [period or slice(0, len(columns["quality_heart"]))])


def trained(seed):
    pytest.importorskip("jax")
    nights = [night(0, 2), night(1, 2, motion=None)]
    examples = [Example(columns, columns["reference"]) for columns in nights]
    return fit_model(sufficient_statistics(examples, SMALL.model), lambda: examples, SMALL, seed)


@pytest.fixture(scope="module")
def bundled():
    return read_model()


def test_numpy_and_jax_run_the_same_network():
    jax = pytest.importorskip("jax")
    random = np.random.default_rng(0)
    weights = initial_weights(len(INPUTS), 16, random)
    inputs = random.normal(size=(1, 200, len(INPUTS))).astype(np.float32)
    padded = np.pad(inputs, ((0, 0), (0, 50), (0, 0)))
    inside = (np.arange(250) < 200)[None, :, None]
    under_jax = forward(weights, jax.numpy.asarray(padded), inside, xp=jax.numpy)
    np.testing.assert_allclose(under_jax[:, :200], forward(weights, inputs), atol=1e-4)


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


def test_having_beats_says_nothing_about_the_night_as_a_whole():
    assert np.abs(beat_inputs(night(0)).mean(axis=0)).max() < 0.1


def test_the_bundled_model_is_small_and_names_its_inputs(bundled):
    assert BUNDLED.stat().st_size < 5e6
    assert [each.name for each in INPUTS] == list(bundled.inputs[: len(INPUTS)])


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
