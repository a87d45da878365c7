"""Clock times and the summary of each person, against scipy and plain pandas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import wristsleep
from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.settings import Settings
from wristsleep.core.settings.people import PeopleSettings
from wristsleep.core.stages import Stage
from wristsleep.core.validity import Validity
from wristsleep.measures.people import Wear, people_table
from wristsleep.measures.regularity import sleep_regularity
from wristsleep.measures.table import nights_table
from wristsleep.measures.timing import circular_mean_s, circular_sd_s

LOCAL = Clock("local")


def night(onset, hours=8, validity=None, **names):
    """Half an hour awake, and then sleep."""
    stages = np.repeat([Stage.WAKE, Stage.LIGHT], [60, round(120 * hours)]).astype(np.int8)
    hypnogram = Hypnogram(stages, pd.Timestamp(onset).timestamp() - 1800, clock=LOCAL)
    return replace(Night("r", "anna", hypnogram, validity=validity or Validity()), **names)


def people(nights, settings=None):
    wears = {
        (n.recording, n.device): Wear(n.recording, n.subject, n.device, n.covariates, n.hypnogram)
        for n in nights
    }
    table = nights_table(nights, Settings())
    return people_table(table, list(wears.values()), ["tst_min"], settings or PeopleSettings())


@given(st.integers(0, 86_399), st.lists(st.integers(-18_000, 18_000), min_size=2, max_size=20))
def test_circular_statistics_are_scipys(centre_s, deviations_s):
    times_s = (centre_s + np.array(deviations_s, float)) % 86_400
    error_s = circular_mean_s(np.append(times_s, np.nan)) - stats.circmean(times_s, 86_400)
    assert abs((error_s + 43_200) % 86_400 - 43_200) < 1e-6
    assert circular_sd_s(times_s) == pytest.approx(stats.circstd(times_s, 86_400), abs=0.01)


@pytest.mark.parametrize(
    ("onset", "hours", "expected"),
    [
        ("2024-03-01 23:30", 8, ["2024-03-01", "23:30:00", "07:30:00", "03:30:00"]),
        ("2024-03-02 01:00", 8, ["2024-03-01", "01:00:00", "09:00:00", "05:00:00"]),
        ("2024-03-02 14:00", 1, ["2024-03-02", "14:00:00", "15:00:00", "14:30:00"]),
    ],
)
def test_a_night_has_the_date_of_the_noon_before_its_middle(onset, hours, expected):
    table = nights_table([night(onset, hours)], Settings())
    assert table[["date", "onset", "offset", "midpoint"]].iloc[0].tolist() == expected


def test_clock_times_follow_the_zone_across_a_change_of_the_clocks():
    time = pd.Timestamp("2024-10-26 23:00", tz="Europe/Paris").timestamp() + 30 * np.arange(960)
    epochs = pd.DataFrame({"recording": "r", "time": time, "stage": "N2"})
    by_option = wristsleep.summarize(epochs, timezone="Europe/Paris")
    by_column = wristsleep.summarize(epochs.assign(timezone="Europe/Paris"), timezone="Asia/Tokyo")
    for table in (by_option, by_column):
        assert table[["onset", "offset", "tst_min"]].iloc[0].tolist() == [
            *("23:00:00", "06:00:00", 480)
        ]


def test_plain_seconds_have_no_date_and_no_clock_time():
    table = wristsleep.summarize(["W", "N2"])
    assert table[["date", "onset", "offset", "midpoint"]].isna().all(axis=None)


WEEK = [
    *(night(f"2024-01-{day:02} 23:30", 7) for day in (7, 8, 9, 10, 11)),  # Sunday to Thursday.
    *(night(f"2024-01-{day} 00:30", 9) for day in (13, 14)),
]


def test_free_days_are_those_of_waking_and_give_the_social_jetlag():
    row = people(WEEK).iloc[0]
    assert row[["work_nights", "free_nights", "tst_min_work", "tst_min_free"]].tolist() == [
        *(5, 2, 420, 540)
    ]
    assert row[["midpoint_work", "midpoint_free", "social_jetlag_min"]].tolist() == [
        *("03:00:00", "05:00:00", 120)
    ]
    assert row["onset_mean"].startswith("23:47")
    assert people(WEEK, PeopleSettings(("fri", "sat")))["tst_min_free"].item() == 480


def test_a_day_sleepers_saturday_is_a_free_day():
    sleeps = [night("2024-01-12 09:00"), night("2024-01-13 09:00", 9), night("2024-01-14 06:00", 7)]
    assert people(sleeps)[["work_nights", "free_nights"]].iloc[0].tolist() == [1, 2]


def test_naps_broken_nights_and_second_wrists_are_not_nights():
    others = [
        night("2024-01-10 14:00", 1, Validity("nap")),
        night("2024-01-14 23:00", 2, Validity("main", False, ("cut_short",))),
        replace(WEEK[0], device="right"),
    ]
    row = people([*WEEK, *others]).iloc[0]
    minutes = pd.Series([420] * 5 + [540] * 2)
    assert row[["valid_nights", "left_out", "naps", "nap_tst_min_mean"]].tolist() == [
        *(7, "cut_short:1", 1, 60)
    ]
    assert row[["tst_min_mean", "tst_min_sd"]].tolist() == pytest.approx(
        [minutes.mean(), minutes.std()], abs=1e-3
    )


def test_visits_get_a_row_each_with_their_constant_covariates():
    nights = [
        replace(each, recording=f"r{n}", covariates={"visit": n // 4, "age": 30, "room": str(n)})
        for n, each in enumerate(WEEK)
    ]
    table = people(nights)
    assert list(table)[:4] == ["subject", "visit", "age", "valid_nights"]
    assert table["valid_nights"].tolist() == [4, 3]


@pytest.mark.parametrize("seed", range(3))
def test_the_regularity_index_is_that_of_a_series_shifted_by_a_day(seed):
    random = np.random.default_rng(seed)
    stages = np.repeat(random.choice([0, 0, 0, 1, 3, 8], 150), 120).astype(np.int8)
    whole = Hypnogram(stages, 1_700_000_010, clock=LOCAL)
    asleep = pd.Series(stages > 0, pd.to_datetime(whole.time_s, unit="s"))[stages != 8]
    both = pd.concat([asleep, asleep.shift(freq="24h")], axis=1, join="inner")
    expected = 200 * (both[0] == both[1]).mean() - 100, len(both) / 2880
    parts = [
        replace(whole, stages=stages[9000:], start_s=whole.time_s[9000]),
        replace(whole, stages=stages[:9000]),
    ]
    assert sleep_regularity([whole]) == sleep_regularity(parts) == pytest.approx(expected)


def test_a_device_worn_only_in_bed_gives_no_regularity_index():
    nights = [night(f"2024-01-{day:02} 23:00").hypnogram for day in range(1, 15)]
    index, days = sleep_regularity(nights)
    assert np.isnan(index)
    assert days > 4


def test_heart_and_breathing_in_sleep_match_a_simulations_truth(tmp_path):
    wristsleep.simulate(tmp_path, subjects=1, hours=2)
    folder = tmp_path / "night01/truth"
    beats, breathing = (pd.read_csv(folder / f"{name}.csv") for name in ("beats", "breathing"))
    result = wristsleep.stage({"beats": beats[["time"]]}, in_bed=True)
    asleep_s = result.epochs["time"][result.epochs["stage"] != "Wake"]
    interval_s = beats["time"].diff().mask(beats["ectopic"].rolling(2).max() > 0)
    kept = (beats["time"] // 30 * 30).isin(asleep_s)
    windows = beats["time"][kept] // 300
    rmssd_ms = 1000 * (interval_s.diff()[kept] ** 2).groupby(windows).mean() ** 0.5
    breaths = breathing["per_minute"][(breathing["time"] // 30 * 30).isin(asleep_s)]
    (row,) = result.nights.itertuples()
    assert row.hr_mean_bpm == pytest.approx(60 / interval_s[kept].mean(), abs=0.5)
    assert row.hr_lowest_bpm == pytest.approx(
        60 / interval_s[kept].groupby(windows).mean().max(), abs=1
    )
    assert row.rmssd_ms == pytest.approx(rmssd_ms.mean(), rel=0.05)
    assert row.breaths_per_min == pytest.approx(breaths.median(), abs=0.5)
