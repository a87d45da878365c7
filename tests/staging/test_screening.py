"""Which nights count, through `stage`, on invented nights with one fault each."""

import numpy as np
import pandas as pd
import pytest

import wristsleep
from wristsleep.core.settings import Settings
from wristsleep.core.settings.periods import PeriodSettings

STAGES = {"Light", "Deep", "REM"}
WHOLE_NIGHT = ["tst_min", "efficiency_pct", "waso_min", "sol_min", "awakenings"]


def wrist(*parts, start="2024-01-08 23:00"):
    """Return the tables of parts such as ("up", 3), ("bed", 8), ("gap", 1) or ("table", 4)."""
    random = np.random.default_rng(0)
    kind = np.concatenate([np.full(round(hours * 240), name) for name, hours in parts])
    size, up = len(kind), kind == "up"
    drift = np.convolve(random.normal(size=size), np.ones(9) / 3, "same")
    moved = random.random(size) < np.select([up, kind == "bed"], [0.8, 0.02])
    posture = random.normal(size=(size + 1, 3))[np.cumsum(moved)]
    table = pd.DataFrame(posture / np.linalg.norm(posture, axis=1)[:, None], columns=list("xyz"))
    table["time"] = pd.date_range(start, periods=size, freq="15s") if start else 15 * table.index
    table["bpm"] = np.where(up, 85 + 8 * drift, 57 + drift) + random.normal(0, 0.7, size)
    table["counts"] = moved * random.integers(9, 300, size)
    table = table[kind != "gap"]
    return {"heart_rate": table[["time", "bpm"]], "motion": table.drop(columns="bpm")}


def beating(interval_s, hours=6):
    time_s = np.cumsum(interval_s)
    beats = pd.DataFrame({"time": time_s[time_s < 3600 * hours]})
    return {"beats": beats, "motion": wrist(("bed", hours), start=None)["motion"]}


def judged(result):
    return list(result.nights[["kind", "valid", "flags"]].itertuples(index=False, name=None))


def test_a_whole_night_in_a_laboratory_is_valid():
    result = wristsleep.stage(wrist(("bed", 6)))
    assert judged(result) == [("main", True, "")]
    assert STAGES & set(result.epochs.stage)


@pytest.mark.parametrize(
    "parts",
    [
        [("bed", 4)],
        [("up", 2), ("bed", 2)],
        [("bed", 4), ("up", 2)],
        [("up", 2), ("bed", 3), ("gap", 3), ("up", 2)],
    ],
)
def test_a_night_that_the_data_cut_short_has_no_measures(parts):
    result = wristsleep.stage(wrist(*parts, start="2024-01-08 22:00"))
    assert judged(result) == [("main", False, "cut_short")]
    assert result.nights[WHOLE_NIGHT].isna().all(axis=None)
    assert "cut short" in result.recordings.message.item()


def test_a_short_night_that_is_known_to_be_whole_is_valid():
    assert wristsleep.stage(wrist(("up", 1), ("bed", 4), ("up", 1))).nights.valid.item()
    assert wristsleep.stage(wrist(("bed", 4)), in_bed=True).nights.valid.item()
    lenient = Settings(periods=PeriodSettings(whole_night_min=200))
    assert wristsleep.stage(wrist(("bed", 4)), settings=lenient).nights.valid.item()


def test_a_night_far_shorter_than_the_persons_others_is_cut_short_by_lost_data():
    week = wrist(*[("bed", 9), ("up", 15)] * 3, ("bed", 6))
    assert wristsleep.stage(week).nights["flags"].tolist() == ["", "", "", "cut_short"]


def test_a_battery_that_dies_late_in_the_night_after_a_day_of_wear_is_noticed():
    days = wrist(("up", 6), ("bed", 5.5), start="2024-01-08 17:00")
    assert judged(wristsleep.stage(days)) == [("main", False, "cut_short")]


@pytest.mark.parametrize(
    ("worn_h", "scored_h", "flags"), [(4, 4, ""), (6, 8, "cut_short"), (2, 2, "cut_short")]
)
def test_a_scored_hypnogram_shows_whether_the_night_is_whole(worn_h, scored_h, flags):
    scored = pd.DataFrame({"time": 30 * np.arange(120 * scored_h), "stage": "N2"})
    scored.loc[:20, "stage"] = "W"
    tables = wrist(("bed", worn_h), start=None) | {"hypnogram": scored}
    assert judged(wristsleep.stage(tables)) == [("main", not flags, flags)]


def test_a_large_hole_spoils_a_night_and_a_small_one_does_not_lower_its_efficiency():
    holed = wristsleep.stage(wrist(("bed", 3), ("gap", 2.5), ("bed", 2.5)))
    assert judged(holed) == [("main", False, "gaps")]
    assert holed.nights[WHOLE_NIGHT].isna().all(axis=None)
    (night,) = wristsleep.stage(wrist(("bed", 3), ("gap", 1), ("bed", 3))).nights.itertuples()
    assert night.valid
    assert night.unscored_min == pytest.approx(60, abs=1)
    assert night.efficiency_pct == pytest.approx(
        100 * night.tst_min / (night.tst_min + night.wake_min), abs=0.01
    )


@pytest.mark.parametrize("noise_g", [0, 0.005])
def test_a_device_on_a_table_is_off_the_wrist_although_it_reports_a_rate(noise_g):
    tables = wrist(("up", 1), ("table", 7), ("up", 1))
    tables["motion"]["z"] += np.random.default_rng(0).normal(0, noise_g, 9 * 240)
    tables["motion"].loc[1000, "counts"] = 80  # A knock.
    result = wristsleep.stage(tables)
    assert result.nights.empty
    assert (result.epochs.stage == "Unscored").sum() == pytest.approx(7 * 120, abs=5)
    assert "off the wrist" in result.recordings.message.item()


@pytest.mark.parametrize("fill", ["nothing", "forward", "linear", "linear, rounded"])
@pytest.mark.parametrize("every_min", [5, 10])
def test_heart_rate_that_was_filled_in_is_treated_as_the_sparse_data_that_it_is(fill, every_min):
    tables = wrist(("bed", 6))
    rate = tables["heart_rate"]
    readings = rate.bpm.round().where(rate.index % (4 * every_min) == 0)
    filled = {
        "nothing": readings,
        "forward": readings.ffill(),
        "linear": readings.interpolate(),
        "linear, rounded": readings.interpolate().round(),
    }[fill]
    result = wristsleep.stage(tables | {"heart_rate": rate.assign(bpm=filled).dropna()})
    assert judged(result) == [("main", True, "sparse_heart")]
    assert set(result.epochs.stage) <= {"Sleep", "Wake"}


def test_a_reading_a_minute_is_staged():
    tables = wrist(("bed", 6))
    result = wristsleep.stage(tables | {"heart_rate": tables["heart_rate"][::4].round({"bpm": 0})})
    assert judged(result) == [("main", True, "")]


@pytest.mark.parametrize(
    ("flag", "mean_s", "sd_s"),
    [
        ("paced", 1.0, 0.002),
        ("paced", 0.8, 0.008),
        ("fibrillation", 0.7, 0.13),
        ("fibrillation", 1.0, 0.15),
    ],
)
def test_a_heart_that_cannot_show_stages_gives_none(flag, mean_s, sd_s):
    tables = beating(np.random.default_rng(1).normal(mean_s, sd_s, 32_000).clip(0.3))
    result = wristsleep.stage(tables)
    assert judged(result) == [("main", True, flag)]
    assert set(result.epochs.stage) <= {"Sleep", "Wake"}
    assert result.nights[["deep_min", "rmssd_ms"]].isna().all(axis=None)
    alone = wristsleep.stage({"beats": tables["beats"]}, in_bed=True)
    assert judged(alone) == [("main", False, flag)]
    assert set(alone.epochs.stage) == {"Unscored"}


def test_a_few_minutes_of_a_sinus_rhythm_are_not_called_paced():
    time_s = np.cumsum(1 + 0.04 * np.sin(2 * np.pi * np.arange(240) / 4.5))
    result = wristsleep.stage({"beats": pd.DataFrame({"time": time_s})}, in_bed=True)
    assert "paced" not in result.nights["flags"].item()


def test_a_paced_heart_is_recognised_through_a_sensors_jitter():
    tables = wrist(("bed", 6))
    bpm = np.random.default_rng(0).normal(60, 0.5, 6 * 240).round()
    result = wristsleep.stage(tables | {"heart_rate": tables["heart_rate"].assign(bpm=bpm)})
    assert judged(result) == [("main", True, "paced")]


def test_an_hour_of_fibrillation_gets_no_stages_in_a_night_that_keeps_its_others():
    random, beat = np.random.default_rng(1), np.arange(26_000)
    drift_s = np.convolve(random.normal(0, 0.002, len(beat)), np.ones(100), "same")
    interval_s = 1 + drift_s + 0.02 * np.sin(2 * np.pi * beat / 4.5)
    interval_s[7200:10_800] = random.gamma(25, 1 / 25, 3600)
    result = wristsleep.stage({"beats": beating(interval_s, hours=7)["beats"]})
    assert judged(result) == [("main", True, "")]
    assert set(result.epochs.stage[245:355]) == {"Unscored"}
    assert result.nights.unscored_min.item() == pytest.approx(60, abs=5)


def test_a_childs_large_sinus_arrhythmia_is_not_fibrillation():
    beat = np.arange(28_000)
    drift_s = np.convolve(
        np.random.default_rng(1).normal(0, 0.002, len(beat)), np.ones(100), "same"
    )
    result = wristsleep.stage(beating(0.8 + drift_s + 0.11 * np.sin(2 * np.pi * beat / 4.5)))
    assert judged(result) == [("main", True, "")]


def test_a_daytime_rest_needs_motion_to_count_as_a_nap():
    tables = wrist(("up", 2), ("bed", 1.5), ("up", 2), start="2024-01-08 12:00")
    assert judged(wristsleep.stage(tables)) == [("nap", True, "")]
    alone = wristsleep.stage({"heart_rate": tables["heart_rate"]})
    assert judged(alone) == [("nap", False, "undetermined")]
    assert set(alone.epochs.stage) == {"Wake", "Unscored"}


@pytest.mark.parametrize("signals", [["heart_rate"], ["motion"]])
def test_a_day_sleepers_sleeps_are_main_sleeps_on_either_side_of_noon(signals):
    days = wrist(
        ("up", 3),
        ("bed", 7),
        ("up", 19),
        ("bed", 7),
        ("up", 15),
        ("bed", 7),
        ("up", 3),
        start="2024-01-08 04:30",
    )
    assert (
        judged(wristsleep.stage({name: days[name] for name in signals})) == [("main", True, "")] * 3
    )


def test_a_long_nap_on_a_day_whose_night_was_lost_is_no_main_sleep_and_utc_is_pointed_out():
    nights = [("bed", 7), ("up", 17)] * 4
    parts = ("up", 2), ("bed", 3.5), ("up", 2), ("gap", 24), ("up", 3), *nights
    tables = wrist(*parts, start="2024-01-08 12:30Z")
    result = wristsleep.stage({"motion": tables["motion"]})
    assert result.nights.kind.tolist() == ["nap", *["main"] * 4]
    assert "--timezone" in result.summary
    in_paris = wristsleep.stage({"motion": tables["motion"][:2400]}, timezone="Europe/Paris")
    assert "--timezone" not in in_paris.summary


def test_a_diary_corrects_only_the_night_that_it_lists():
    days = wrist(
        ("up", 2),
        ("bed", 8),
        ("up", 16),
        ("bed", 8),
        ("up", 6),
        ("bed", 1),
        ("up", 2),
        start="2024-01-08 21:00",
    )
    diary = pd.DataFrame([{"night of": "2024-01-09", "start": "0:15", "end": "6:45"}])
    nights = wristsleep.stage(days, diary=diary).nights
    assert nights.bounds_source.tolist() == ["detection", "diary", "detection"]
    assert nights.kind.tolist() == ["main", "main", "nap"]
    assert (nights.start[1], nights.tib_min[1]) == (pd.Timestamp("2024-01-10 00:15"), 390)


def test_a_diary_shows_that_the_data_end_before_the_night_does():
    night = wrist(("bed", 6))
    for end, expected in ("5:10", ("main", True, "")), ("7:00", ("main", False, "cut_short")):
        diary = pd.DataFrame([{"date": "2024-01-08", "start": "23:00", "end": end}])
        assert judged(wristsleep.stage(night, diary=diary)) == [expected]


def test_a_date_is_the_bedtimes_own_where_the_night_after_it_was_not_recorded():
    diary = pd.DataFrame([{"date": "2024-01-09", "start": "0:30", "end": "5:00"}])
    nights = wristsleep.stage(wrist(("bed", 6)), diary=diary).nights
    assert nights.start.item() == pd.Timestamp("2024-01-09 00:30")


def test_summarize_gives_the_nights_of_stage_the_same_flags_and_measures(tmp_path):
    days = wrist(("bed", 3), ("gap", 0.5), ("bed", 3), ("up", 17), ("bed", 3))
    result = wristsleep.stage(days, tmp_path, report=False)
    columns = ["kind", "valid", "flags", *WHOLE_NIGHT]
    assert result.nights.valid.tolist() == [True, False]
    again = wristsleep.summarize(tmp_path / "epochs.csv")
    pd.testing.assert_frame_equal(again[columns], result.nights[columns])
