"""Real exports, against independent readers."""

import json
import zipfile

import actfast
import fastavro
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wristsleep
from tests.io.devices.test_formats import read
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage, is_asleep
from wristsleep.io.devices import read_sleep_logs


def seconds(stamps, **options):
    return (pd.to_datetime(stamps, **options) - pd.Timestamp(0)) / pd.Timedelta(seconds=1)


@pytest.mark.parametrize("name", ["ax3_testfile.cwa", "ax6_testfile.cwa", "GENEActiv_testfile.bin"])
def test_axivity_and_geneactiv_agree_with_actfast(data, name):
    path = data / "devices" / "actigraphy" / name
    expected = actfast.read(path)["timeseries"]["high_frequency"]
    found = read(path).acceleration
    assert_allclose(found.xyz_g, expected["acceleration"], atol=1e-6)
    # actfast spaces each sector's samples at the nominal rate, 1.1% from this sensor's true one.
    assert_allclose(found.time_s, expected["datetime"] / 1e9, rtol=0, atol=0.02)


@pytest.mark.parametrize(
    ("name", "samples", "sums", "idle_s"),
    [
        ("ISM_Enabled.gt3x", 2190, [29_508, 10_382, 580_600], 227),
        ("ISM_Disabled.gt3x", 9000, [113_213, 8_843, 2_395_454], 0),
    ],
)
def test_gt3x_agrees_with_the_totals_from_pygt3x(data, name, samples, sums, idle_s):
    found = read(data / "devices" / "actigraphy" / name).acceleration
    assert (len(found.time_s), found.time_s[0]) == (samples, 1_616_169_420)
    assert (found.xyz_g.sum(axis=0, dtype=float) * 256).tolist() == sums
    assert sum(end_s - start_s for start_s, end_s in found.idle) == idle_s


def test_actilife_agrees_with_pandas(data):
    path = data / "devices" / "actigraphy" / "neo.csv"
    expected = pd.read_csv(path, skiprows=10)
    expected = expected[expected.any(axis=1)]
    found = read(path).acceleration
    assert_allclose(found.xyz_g, expected, atol=1e-6)
    assert_allclose(found.time_s - seconds("2021-12-20 11:55"), expected.index / 30, atol=1e-6)


def test_e4_agrees_with_pandas(data):
    (path,) = (data / "devices" / "empatica-e4").iterdir()
    found = read(path)
    with zipfile.ZipFile(path) as archive:
        acc, bvp, hr, ibi = (
            pd.read_csv(archive.open(f"{name}.csv")).to_numpy()
            for name in ("ACC", "BVP", "HR", "IBI")
        )
    assert_array_equal(found.acceleration.xyz_g, acc[1:] / 64)
    assert_allclose(found.ppg.value, bvp[1:, 0], rtol=1e-6)
    assert_allclose(found.heart_rate.bpm, hr[1:, 0], rtol=1e-6)
    assert_array_equal(np.c_[found.beats.time_s - 1_635_148_245, found.beats.interval_s], ibi)
    assert (found.ppg.time_s[64], found.heart_rate.time_s[0]) == (1_635_148_246, 1_635_148_255)


def test_embraceplus_streams_keep_their_own_starts(data):
    folder = data / "devices" / "embraceplus-night"
    found = read(folder)
    with sorted(folder.iterdir())[7].open("rb") as file:
        raw = next(fastavro.reader(file))["rawData"]
    for signal, values, stream, expected in (
        (found.ppg, found.ppg.value, "bvp", np.array(raw["bvp"]["values"])),
        (
            found.acceleration,
            found.acceleration.xyz_g[:, 2],
            "accelerometer",
            np.array(raw["accelerometer"]["z"]) / 2048,
        ),
    ):
        first = signal.time_s.searchsorted(raw[stream]["timestampStart"] / 1e6 - 1e-3)
        assert_array_equal(values[first : first + len(expected)], expected)
        assert 0 < np.diff(signal.time_s).min() <= np.diff(signal.time_s).max() < 2 / 64
    assert np.median(np.linalg.norm(found.acceleration.xyz_g, axis=1)) == pytest.approx(1, abs=0.03)
    assert found.clock.utc_offsets[0][1] == -6 * 3600


def test_polar_streams_are_joined_on_the_sensors_clock(data):
    folder = data / "devices" / "polar-verity"
    found = read(folder)
    acc, ppg = (
        pd.read_csv(folder / f"Polar_Sense_{name}.txt", sep=";", index_col=False)
        for name in ("ACC", "PPG")
    )
    shift_s = seconds(ppg.iloc[0, 0]) - ppg.iloc[0, 1] / 1e9
    for signal, table in ((found.acceleration, acc), (found.ppg, ppg)):
        assert_allclose(signal.time_s, table.iloc[:, 1] / 1e9 + shift_s, rtol=0, atol=1e-5)
    assert_allclose(found.acceleration.xyz_g, acc.iloc[:, 2:] / 1000, rtol=1e-6)
    assert_allclose(found.ppg.value, ppg.iloc[:, 2:5].mean(axis=1) - ppg["ambient"], rtol=1e-6)
    assert 60 / np.nanmedian(found.beats.interval_s) == pytest.approx(
        np.median(found.heart_rate.bpm), abs=3
    )


def test_fitbit_takeout_agrees_with_pandas_and_with_fitbits_own_totals(data):
    folder = data / "devices" / "fitbit-takeout"
    found = read(folder)
    heart = pd.json_normalize(json.loads(next(folder.glob("heart*")).read_text()))
    assert_array_equal(found.heart_rate.time_s, seconds(heart["dateTime"], format="%m/%d/%y %X"))
    assert_array_equal(found.heart_rate.bpm, heart["value.bpm"])
    steps = json.loads(next(folder.glob("steps*")).read_text())
    assert found.motion.counts.tolist() == [int(entry["value"]) for entry in steps]
    assert (found.motion.steps, found.motion.bin_s) == (True, 60)
    logs = json.loads(next(folder.glob("sleep*")).read_text())[::-1]
    for night, log in zip(read_sleep_logs([folder], ReadingSettings())[""], logs, strict=True):
        assert (night.start_s, night.end_s) == (seconds(log["startTime"]), seconds(log["endTime"]))
        assert is_asleep(night.stages).sum() / 2 == log["minutesAsleep"]
        assert (night.stages == Stage.WAKE).sum() // 2 == log["minutesAwake"]


def test_12_bit_gt3x_agrees_with_actilifes_export_of_it(data):
    folder = data / "devices" / "actigraphy"
    found, exported = (read(folder / f"neo.{kind}").acceleration for kind in ("gt3x", "csv"))
    _, here, there = np.intersect1d(
        np.round(30 * found.time_s), np.round(30 * exported.time_s), return_indices=True
    )
    assert len(here) > 10_000
    assert_allclose(found.xyz_g[here], exported.xyz_g[there], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "above", "start", "bin_s"),
    [
        ("actilife-counts.csv", 10, "2017-09-12 15:00", 1),
        ("actilife-no-header.csv", 0, "2012-06-27 10:54", 60),
    ],
)
def test_actilife_counts_agree_with_its_own_vector_magnitude(data, name, above, start, bin_s):
    path = data / "devices" / "actigraphy" / name
    expected = pd.read_csv(path, skiprows=above).rename(columns=str.lower)["vm"]
    found = read(path).motion
    assert_allclose(found.counts, expected, atol=1)
    assert_array_equal(found.time_s, seconds(start) + bin_s * expected.index)
    assert found.bin_s == bin_s


def test_agd_agrees_with_its_own_settings(data):
    found = read(data / "devices" / "actigraphy" / "counts.agd").motion
    assert_array_equal(found.time_s, seconds("2019-04-15 15:00") + 10 * np.arange(5394))
    assert found.counts[:3] == pytest.approx([0, 0, np.linalg.norm([254, 265, 230])])


@pytest.mark.parametrize(
    ("name", "start"),
    [("fortnight.AWD", "1918-01-23 13:58"), ("with-light.AWD", "2009-10-01 17:00")],
)
def test_awd_agrees_with_pandas(data, name, start):
    path = data / "devices" / "actiwatch" / name
    expected = pd.read_csv(path, skiprows=7, sep=" ", names=range(5))[0]
    found = read(path).motion
    assert_array_equal(found.counts, expected)
    assert_array_equal(found.time_s, seconds(start) + 60 * expected.index)


def test_dutch_actiware_agrees_with_pandas_and_with_its_own_statistics(data):
    path = data / "devices" / "actiwatch" / "actiware-dutch.csv"
    above = path.read_text().partition("Lijn,Datum,Tijd,Status")[0].count("\n")
    expected = pd.read_csv(path, skiprows=above).dropna(subset="Activiteit")
    found = read(path)
    assert_array_equal(found.motion.counts, expected["Activiteit"])
    stamps = expected["Datum"] + " " + expected["Tijd"]
    assert_array_equal(found.motion.time_s, seconds(stamps, dayfirst=True))
    assert found.off_wrist == ((seconds("2019-11-23 06:00"), seconds("2019-11-23 09:19:15")),)


def test_labfront_agrees_with_pandas_and_with_garmins_own_totals(data):
    folder = data / "devices" / "labfront"
    beats, counts = (pd.read_csv(path, skiprows=6) for path in sorted(folder.iterdir()))
    found = read(folder)
    assert_array_equal(found.beats.interval_s, beats["bbi"] / 1000)
    ends_s = (beats["unixTimestampInMs"] + beats["bbi"]) / 1000
    assert np.quantile(np.abs(found.beats.time_s - ends_s), 0.99) < 1e-3
    assert_array_equal(found.motion.counts, counts["count"])
    assert_array_equal(found.motion.time_s, counts["unixTimestampInMs"] / 1000)
    assert (found.motion.bin_s, found.clock.offset_at(1.675e9)) == (30, 8 * 3600)
    nights = wristsleep.summarize(data / "hypnogram-files" / "labfront-sleep-stage.csv")
    assert nights["tst_min"].tolist() == [440, 403, 494, 401]


def test_embraceplus_6_5_is_scaled_by_its_stated_factor(data):
    found = read(data / "devices" / "embraceplus-6.5")
    assert (len(found.acceleration.time_s), len(found.beats.time_s)) == (115_904, 1796)
    assert np.median(np.linalg.norm(found.acceleration.xyz_g, axis=1)) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("name", "key", "day"),
    [
        ("GetHeartRateIntradayTimeSeries.json", "heart", "2017-06-29"),
        ("IntradayActivitiesSteps.json", "steps", "2016-03-08"),
    ],
)
def test_fitbit_web_api_agrees_with_pandas(data, name, key, day):
    path = data / "devices" / "fitbit-web-api" / name
    expected = pd.DataFrame(json.loads(path.read_bytes())[f"activities-{key}-intraday"]["dataset"])
    (found,) = read(path).signals.values()
    assert_array_equal(found.time_s, seconds(f"{day} " + expected["time"]))
    assert_array_equal(found.bpm if key == "heart" else found.counts, expected["value"])
