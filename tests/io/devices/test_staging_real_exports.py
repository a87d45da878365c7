"""From a device's own export to stages. These recordings have no reference stages."""

import pandas as pd
import pytest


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


def test_daytime_e4_recording_holds_no_sleep(staged, data):
    epochs, _ = staged(next((data / "devices" / "empatica-e4").iterdir()))
    assert len(epochs) > 100
    assert set(epochs["stage"]) <= {"Wake", "Unscored"}
