from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from wristsleep.core.clock import Clock
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.errors import WristsleepError
from wristsleep.core.stages import Stage
from wristsleep.features.catalogue import FEATURES
from wristsleep.io.results.feature_store import encode_features, failed_recordings, open_features
from wristsleep.io.results.outputs import provenance
from wristsleep.pipeline.train import train

FORMAT_1 = Path(__file__).parents[2] / "fixtures/features-1"
SUMMER_TIME_S = 1_711_846_800.0
INDEX = "recording,subject,device,status,message\na,s,,ok,\nb,s,,failed,Empty.\n"


def store(folder, format_version=1):
    columns = {
        "epoch": np.arange(3),
        "time": SUMMER_TIME_S + np.array([-30.0, 0, 30]),
        "reference": np.array([Stage.N1, Stage.NREM, Stage.REM], np.int8),
        "heart_a": np.array([1.5, np.nan, 3], np.float32),
        "heart_b": np.array([4, 5, 6], np.float32),
    }
    clock = Clock("zoned", ((0.0, 3600), (SUMMER_TIME_S, 7200)))
    features = EpochFeatures("a", "s", columns, clock=clock)
    (folder / "a.parquet").write_bytes(encode_features(features, provenance(format_version)))
    (folder / "recordings.csv").write_text(INDEX)
    return features


def test_features_come_back_as_they_were_stored(tmp_path):
    features = store(tmp_path)
    (stored,) = open_features(tmp_path)
    np.testing.assert_equal(stored.load().columns, features.columns)
    assert stored.load().clock == features.clock
    assert list(stored.load(["heart_b"]).columns) == ["epoch", "time", "reference", "heart_b"]
    assert failed_recordings(tmp_path) == [("b", "Empty.")]


def test_other_programs_see_four_classes_and_the_inputs_own_times(tmp_path):
    store(tmp_path)
    table = pd.read_parquet(tmp_path / "a.parquet")
    assert table["reference"].tolist() == ["Light", "Unscored", "REM"]
    assert table["reference_scored"].tolist() == ["N1", "NREM", "REM"]
    assert table["time"][:2].tolist() == ["2024-03-31T01:59:30+01:00", "2024-03-31T03:00:00+02:00"]


def test_a_newer_format_is_refused(tmp_path):
    store(tmp_path, format_version=2)
    with pytest.raises(WristsleepError, match="format version 2, which is newer"):
        open_features(tmp_path)[0].load()


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-20],
        lambda content: b"",
        lambda content: content.replace(np.float32(1.5).tobytes(), np.float32(2.5).tobytes()),
        lambda content: pd.DataFrame({"epoch": [0]}).to_parquet(),
    ],
    ids=["cut short", "empty", "one value altered", "another program's"],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    store(tmp_path)
    path = tmp_path / "a.parquet"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(WristsleepError, match=r"a\.parquet is damaged"):
        open_features(tmp_path)[0].load()


@pytest.mark.parametrize(
    ("index", "reason"),
    [
        (INDEX + "c,s,,ok,\n", "but missing"),
        (INDEX + "a,t,,ok,\n", "twice"),
        (INDEX.replace("ok", "failed"), "lists no recording"),
        (INDEX.replace("failed", "o"), "is damaged"),
        ("recording,subject\na,s\n", "not written by"),
    ],
)
def test_an_index_that_does_not_fit_the_folder_is_refused(tmp_path, index, reason):
    store(tmp_path)
    (tmp_path / "recordings.csv").write_text(index)
    with pytest.raises(WristsleepError, match=reason):
        open_features(tmp_path)


def test_a_stored_folder_of_format_1_is_still_read_and_trained_on():
    # It is `extract` of the left wrist of `simulate --subjects 1 --hours 1.5 --seed 3`.
    # Never make it again: a new format gets a new folder beside it.
    (stored,) = open_features(FORMAT_1)
    features = stored.load()
    assert (features.subject, features.covariates) == ("subject01", {"age": 40})
    assert features.clock == Clock("local")
    assert set(FEATURES) <= set(features.columns)
    assert features.columns["time"][100] == pd.Timestamp("2024-03-01T23:49:00").timestamp()
    assert features.columns["heart_rate_mean_30s"][100] == pytest.approx(60.208225)
    assert np.bincount(features.columns["reference"]).tolist() == [71, 0, 8, 20, 5, 76, 0, 0, 3]
    assert train(FORMAT_1).stage_epochs[Stage.REM] == 20
