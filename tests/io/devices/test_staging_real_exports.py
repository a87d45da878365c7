"""From a device's own export to stages. These recordings have no reference stages."""

import pandas as pd
import pytest

from tests.io.devices.test_formats import read
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.signals.preprocessing import preprocess_wrist


@pytest.fixture(scope="module")
def night(data):
    return data / "devices" / "embraceplus-night"


@pytest.fixture(scope="module")
def staged(cli, tmp_path_factory):
    def run(path):
        output = tmp_path_factory.mktemp("staged")
        assert cli("stage", path, "-o", output, "--no-report", "--jobs", 1).exit_code == 0
        return pd.read_csv(output / "epochs.csv"), pd.read_csv(output / "nights.csv")

    return run


@pytest.fixture(scope="module")
def from_ppg(staged, night):
    return staged(night)


def test_embraceplus_night_is_plausible(from_ppg):
    """The bounds hold the middle 95% of Sleep-EDF's 153 healthy nights."""
    (night,) = from_ppg[1].itertuples()
    assert 56 < night.efficiency_pct < 96
    assert night.tib_min > 360
    assert 42 < night.light_pct < 89
    assert 0 < night.deep_pct < 35
    assert 8 < night.rem_pct < 33


def test_embraceplus_night_stages_alike_when_reduced_to_heart_rate(
    night, staged, from_ppg, tmp_path
):
    wrist = preprocess_wrist(read(night), SignalSettings())
    beats, motion = wrist.beats, wrist.motion
    bpm = (60 / pd.Series(beats.interval_s).groupby(beats.time_s // 5 * 5).mean()).dropna().round()
    pd.DataFrame({"time": bpm.index + 2.5, "bpm": bpm}).to_csv(
        tmp_path / "heart_rate.csv", index=False
    )
    columns = {"time": motion.time_s, "counts": motion.counts} | dict(
        zip("xyz", motion.xyz_g.T, strict=True)
    )
    pd.DataFrame(columns).to_csv(tmp_path / "motion.csv", index=False)
    full = from_ppg[0].set_index(pd.to_datetime(from_ppg[0]["time"]).map(pd.Timestamp.timestamp))
    reduced = staged(tmp_path)[0].set_index("time").reindex(full.index)
    assert (full["stage"] == reduced["stage"]).mean() >= 0.85


def test_daytime_e4_recording_holds_no_sleep(staged, data):
    epochs, _ = staged(next((data / "devices" / "empatica-e4").iterdir()))
    assert len(epochs) > 100
    assert set(epochs["stage"]) <= {"Wake", "Unscored"}
