import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.nights import night
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.io.results.model_file import load_model, model_digest, read_model, write_model
from wristsleep.staging.intervals import intervals_table
from wristsleep.staging.network.structure import NetworkStructure
from wristsleep.staging.stager import stage_epochs

STORED = Path(__file__).parents[2] / "fixtures" / "models-1"


def changed(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        change(members)
        for name, content in members.items():
            new.writestr(name, content)
    return target


@pytest.mark.parametrize("classifier", ["lda", "qda", "forest", "svm", "network"])
def test_a_model_of_format_1_stages_as_it_did_when_stored(classifier):
    columns = night(100, cycles=1)
    model = read_model(STORED / f"{classifier}.model")
    result = stage_epochs(model, columns, [slice(0, len(columns["time"]))])
    expected = json.loads((STORED / "probabilities.json").read_text())[classifier]
    np.testing.assert_allclose(result.probabilities[::10], expected, atol=0.02)


def test_a_network_of_format_1_is_described_in_data_and_keeps_its_decisions(tmp_path):
    write_model(read_model(STORED / "network.model"), tmp_path / "migrated")
    model = read_model(tmp_path / "migrated")
    structure = NetworkStructure.from_json(model.structure)
    series = [each.series for each in (*structure.inputs, *structure.beat_inputs)]
    assert series[:100] == [name.split(":")[0] for name in model.inputs[:100]]
    assert len(series) == model.arrays["member_entry"].shape[1] + len(model.arrays["beat_weights"])
    assert (model.smoothing.balance_limit, model.smoothing.deep_through_light) == (0.8, False)


def test_a_model_survives_writing_and_reading(tmp_path):
    model = read_model(STORED / "lda.model")
    write_model(model, tmp_path / "copy")
    copy = read_model(tmp_path / "copy")
    assert (copy.settings, copy.inputs) == (model.settings, model.inputs)
    assert all(np.array_equal(copy.arrays[name], model.arrays[name]) for name in model.arrays)


def test_a_newer_format_is_refused(tmp_path):
    def newer(members):
        members["model.json"] = json.dumps({"format_version": 3})

    with pytest.raises(WristsleepError, match="format version 3, which is newer"):
        read_model(changed(STORED / "lda.model", tmp_path / "model", newer))


@pytest.mark.parametrize("member", ["model.json", "weights.npy", "fingerprints.npy"])
def test_a_missing_part_is_damage(tmp_path, member):
    with pytest.raises(WristsleepError, match="is damaged"):
        read_model(changed(STORED / "lda.model", tmp_path / "model", lambda m: m.pop(member)))


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "object.npy", np.array([{}]), allow_pickle=True)
    pickled = {"weights.npy": (tmp_path / "object.npy").read_bytes()}
    with pytest.raises(WristsleepError, match="is damaged"):
        read_model(changed(STORED / "lda.model", tmp_path / "model", lambda m: m.update(pickled)))


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_an_altered_file_is_refused_or_is_the_same_model(tmp_path_factory, where, flip, cut):
    content = bytearray((STORED / "lda.model").read_bytes())
    position = int(where * len(content))
    content[position] ^= flip
    path = tmp_path_factory.mktemp("altered") / "model"
    path.write_bytes(content[:position] if cut else content)
    try:
        arrays = read_model(path).arrays
    except WristsleepError:
        return
    for name, array in read_model(STORED / "lda.model").arrays.items():
        assert np.array_equal(arrays[name], array)


def test_a_digest_follows_the_content_alone(tmp_path):
    model = load_model("bundled")
    write_model(model, tmp_path / "copy")
    with np.printoptions(threshold=3, precision=1):
        copied = model_digest(read_model(tmp_path / "copy"))
    assert copied == model_digest(model) == model_digest(load_model(None))
    assert copied != model_digest(replace(model, fingerprints=model.fingerprints[1:]))


@pytest.mark.parametrize("classifier", ["lda", "qda", "forest", "svm", "network"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_not_numbers_are_refused(tmp_path, classifier, value):
    model = read_model(STORED / f"{classifier}.model")
    for name, array in model.arrays.items():
        if array.dtype.kind == "f":
            broken = array.copy()
            broken.flat[-1] = value
            write_model(replace(model, arrays=model.arrays | {name: broken}), tmp_path / "model")
            with pytest.raises(WristsleepError, match=f"damaged.*'{name}' holds {value}"):
                read_model(tmp_path / "model")


def test_a_stage_that_never_occurred_is_no_damage(tmp_path):
    model = read_model(STORED / "lda.model")
    intercepts = np.append(model.arrays["intercepts"][:3], -np.inf)
    write_model(replace(model, arrays=model.arrays | {"intercepts": intercepts}), tmp_path / "m")
    assert read_model(tmp_path / "m").arrays["intercepts"][3] == -np.inf


@pytest.mark.parametrize("name", ["lda", "adapted"])
def test_a_model_of_format_2_gives_the_probabilities_and_intervals_that_it_did(name):
    folder, columns = STORED.with_name("models-2"), night(100, cycles=1)
    model = read_model(folder / f"{name}.model")
    result = stage_epochs(model, columns, [slice(0, len(columns["time"]))])
    expected = json.loads((folder / "results.json").read_text())[name]
    np.testing.assert_allclose(result.probabilities[::10], expected["probabilities"], atol=0.02)
    staged = Night("n", "n", Hypnogram(result.stages), probabilities=result.probabilities)
    intervals = intervals_table([staged], result.input_kinds, model.errors)
    np.testing.assert_allclose(intervals.iloc[0], expected["intervals"], atol=2)


def test_a_model_of_format_1_has_no_intervals():
    staged = Night("n", "n", Hypnogram(night(100, cycles=1)["reference"]))
    errors = read_model(STORED / "lda.model").errors
    assert intervals_table([staged], ["rate+motion"], errors).isna().all(axis=None)
