"""Consumer trackers' exports: several sources, scorings, people and time zones in one."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wristsleep
from tests.io.devices import exports
from tests.io.devices.exports import START_S, fitabase_rows, grid, iso, saved
from tests.io.devices.test_formats import assert_true, nights_in, read
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices import people_in, read_devices
from wristsleep.io.study.reader import read_wrists
from wristsleep.io.tables.archives import opened

NIGHT = [(0, 20, "AWAKE"), (20, 200, "LIGHT"), (200, 260, "DEEP"), (260, 350, "REM")]
"""Minutes from and to. It has 180 min of light sleep, 60 of deep and 90 of REM."""


def summary(path, *columns, **options):
    return wristsleep.summarize(path, **options)[list(columns)].to_numpy().tolist()


def takeout_series(folder, name, header, rows):
    content = "".join(f"{iso(np.array(at))}Z,{value},{origin}\n" for at, value, origin in rows)
    path = folder / "Physical Activity_GoogleData" / f"{name}.csv"
    return saved(path, f"timestamp,{header},data source\n{content}")


def takeout_stages(folder, scorings, name="UserSleepStages_2024-03-01.csv"):
    header = (
        "sleep_id,sleep_stage_type,start_utc_offset,sleep_stage_start,sleep_stage_end,"
        "data_source,algorithm_version\n"
    )
    rows = [
        f"{night},{stage},-05:00,{iso(60 * a)}Z,{iso(60 * b)}Z,DERIVED,{version}\n"
        for night, version, bouts in scorings
        for a, b, stage in bouts
    ]
    return saved(folder / "Health Fitness Data_GoogleData" / name, header + "".join(rows[::-1]))


def test_takeout_csv_under_any_name_gives_one_watchs_heart_rate_and_steps(tmp_path):
    folder = tmp_path / "anything" / "Google Health"
    watch = [(at, exports.bpm(at), "Charge 6") for at in grid(600, 1 / 5)]
    ring = [(at + 2, 99, "Ring") for at in grid(600, 1 / 60)]
    takeout_series(folder, "heart_rate_2024-03-02", "beats per minute", watch + ring)
    takeout_series(folder, "daily_resting_heart_rate", "beats per minute", [(1, 40, "App")])
    steps = [
        (60, 9, "MobileTrack"),
        (60, 6, "Charge 6"),
        (120, 5, "MobileTrack"),
        (180, 4, "Charge 6"),
    ]
    takeout_series(folder, "steps_2024-03-01", "steps", steps)
    takeout_stages(folder, [(1, "v1", NIGHT)])
    saved(folder / "Notes" / "notes_README.txt", "Heart data export\n\nFiles Included:\n")
    saved(folder / "Biometrics" / "pulse.csv", "time,bpm\n0,60\n5,61\n")
    (wrist,) = read_wrists(tmp_path / "anything", ReadingSettings())
    assert_true(wrist, "heart_rate", 600)
    assert len(wrist.heart_rate.bpm) == 120
    assert (wrist.motion.steps, wrist.motion.counts.tolist()) == (True, [0, 6, 0, 4] + [0] * 6)
    assert wrist.clock.format([START_S])[0] == "2024-03-01T18:59:00-05:00"


def test_a_watch_that_replaces_another_within_the_hour_loses_nothing(tmp_path):
    rows = [
        (at, 60, "Old" if at < 1500 else "New") for at in grid(3000, 1 / 5) if not 1400 < at < 1500
    ]
    path = takeout_series(tmp_path, "heart_rate_2024-03-02", "beats per minute", rows)
    assert len(read(path).heart_rate.bpm) == len(rows)


@pytest.mark.parametrize("older_id", [1, 2])
def test_of_several_scorings_of_a_night_the_latest_version_counts_once(older_id, tmp_path):
    older = (older_id, "sleep_stages_v9", [(-30, 400, "LIGHT")])
    nap = (3, "none", [(900, 930, "ASLEEP"), (930, 935, "RESTLESS"), (935, 960, "ASLEEP")])
    takeout_stages(tmp_path, [older, (1, "sleep_stages_v10", NIGHT[:2])])
    takeout_stages(
        tmp_path, [(1, "sleep_stages_v10", NIGHT[1:]), nap], "UserSleepStages_2024-03-02.csv"
    )
    assert summary(tmp_path, "tib_min", "tst_min") == [[350, 330], [60, 55]]
    assert summary(tmp_path, "light_min", "deep_min", "rem_min")[0] == [180, 60, 90]


def test_a_stage_that_was_edited_stays_in_its_night(tmp_path):
    takeout_stages(tmp_path, [(1, "v2", [NIGHT[0], *NIGHT[2:]]), (1, "none", NIGHT[1:2])])
    assert summary(tmp_path, "tst_min", "light_min") == [[330, 180]]


def test_a_night_in_both_of_takeouts_layouts_counts_once(tmp_path):
    later = [(a + 300, b + 300, stage) for a, b, stage in NIGHT]
    takeout_stages(tmp_path, [(1, "v1", later), (2, "v1", [(1740, 1800, "LIGHT")])])
    log = exports.fitbit_sleep_log(["light"] * 350, short=[600])
    saved(tmp_path / "Global Export Data" / "sleep-2024-03-01.json", json.dumps([log]))
    assert summary(tmp_path, "tst_min") == [[349.5], [60]]


def test_pmdata_is_parsed_in_blocks_without_losing_an_entry(tmp_path):
    wrist = read(exports.pmdata(tmp_path, 400_000))
    assert_array_equal(wrist.heart_rate.time_s, START_S + grid(400_000, 1 / 5))


def test_a_fitbit_follows_daylight_saving_although_its_table_has_every_minute_once(tmp_path):
    for day, hours in ((29, 23), (239, 25)):
        since_s = day * 86_400 + 60 + grid(86_400, 1 / 60)
        rows = fitabase_rows(1, since_s, range(1440))
        path = saved(tmp_path / "steps.csv", "Id,ActivityMinute,Steps\n" + rows)
        motion = read(path, timezone="Europe/Paris").motion
        assert np.ptp(motion.time_s) + 60 == hours * 3600
        assert motion.counts[-1200:].tolist() == list(range(240, 1440))


def test_fitabases_merged_tables_keep_people_apart(tmp_path):
    since_s = grid(120, 1 / 5)
    rows = fitabase_rows("007", since_s, exports.bpm(since_s)) + fitabase_rows(
        8, since_s, [99] * 24
    )
    path = saved(tmp_path / "heartrate_seconds_merged.csv", "Id,Time,Value\n" + rows)
    saved(
        tmp_path / "heartrate_1min_merged.csv", "Id,Time,Value\n" + fitabase_rows("007", [1], [9])
    )
    with pytest.raises(WristsleepError, match=r"several people \(007, 8\)"):
        read(path)
    with opened([tmp_path]) as sources:
        assert list(people_in(sources, ReadingSettings()).values()) == [["007"], ["007", "8"]]
        (wrist,), _ = read_devices(sources, ReadingSettings(), person="007")
    assert_true(wrist, "heart_rate")
    assert len(wrist.heart_rate.bpm) == 24


def test_fitabases_stages_outrank_its_classic_log_of_the_same_night(tmp_path):
    classic = fitabase_rows(7, grid(600, 1 / 60), [1] * 10, [51] * 10)
    classic += fitabase_rows(8, grid(600, 1 / 60), [3, 1, 1, 2, 1, 1, 1, 1, 1, 1], [52] * 10)
    saved(tmp_path / "minuteSleep_merged.csv", "Id,date,value,logId\n" + classic)
    stages = ["light"] * 9 + ["wake"] + ["rem"] * 10
    staged = fitabase_rows("7,51", grid(600, 1 / 30), ["light"] * 20, [""] * 20, stages)
    header = "Id,LogId,Time,Level,ShortWakes,SleepStage\n"
    path = saved(tmp_path / "30secondSleepStages_merged.csv", header + staged)
    assert sorted(summary(tmp_path, "subject", "tst_min")) == [["7", 9.5], ["8", 8]]
    assert summary(path, "rem_min") == [[5]]


def test_labfronts_stages_are_a_night_for_each_summary(tmp_path):
    bouts = [
        (a + day, b + day, stage.lower(), f"x{day}") for day in (0, 1440) for a, b, stage in NIGHT
    ]
    starts, ends, stages, nights = map(np.array, zip(*bouts, strict=True))
    header, columns = "durationInMs,type,sleepSummaryId", (60_000 * (ends - starts), stages, nights)
    path = exports.labfront_file(tmp_path, "connect-sleep-stage", header, 60 * starts, *columns)
    for given in (path, path.parent, tmp_path):
        assert summary(given, "tst_min", "deep_min") == [[330, 60]] * 2


def test_labfronts_folders_are_one_wrist_and_averaged_heart_rate_gives_way(tmp_path):
    folder, since_s = exports.labfront(tmp_path, 120), grid(120, 1 / 15) + 0.5
    header = "beatsPerMinute,dailySummaryId"
    exports.labfront_file(folder, "connect-daily-heart-rate", header, since_s, [99] * 8, ["x"] * 8)
    (wrist,) = read_wrists(folder, ReadingSettings())
    assert_true(wrist, "motion beats heart_rate")
    assert (wrist.motion.bin_s, wrist.clock.offset_at(START_S)) == (30, 3600)


def test_two_peoples_embraceplus_files_are_never_joined(tmp_path):
    first, second = sorted(exports.embraceplus(tmp_path, 60, 30).iterdir())
    second.rename(second.with_name(second.name.replace("1-1-P", "1-1-Q")))
    with pytest.raises(WristsleepError, match=r"several people \(1-1-P, 1-1-Q\)"):
        read(first.parent)


@pytest.mark.parametrize("header", ["Phone timestamp", "Phone Data RX timestamp"])
@pytest.mark.parametrize(
    ("batch_s", "delay_s", "lost_s"), [(5, 0, 1800), (5, 0.8, 10), (12, 3, 60)]
)
def test_polar_beats_stamped_in_batches_have_only_their_true_gap(
    header, batch_s, delay_s, lost_s, tmp_path
):
    random = np.random.default_rng(1)
    interval_ms = random.integers(850, 1150, 2400)
    true_s = np.cumsum(interval_ms) / 1000
    true_s[1200:] += lost_s
    batch = np.ceil(true_s / batch_s).astype(int)
    arrival_s = batch_s * batch + random.uniform(0, delay_s, batch.max() + 1)[batch]
    rows = exports.csv(iso(arrival_s, "ms"), interval_ms, np.zeros(2400, int), delimiter=";")
    content = f"{header};PP-interval [ms];blocker\n".encode() + rows
    beats = read(saved(tmp_path / "PPI.txt", content)).beats
    assert_array_equal(beats.interval_s, interval_ms / 1000)
    assert np.flatnonzero(np.abs(np.diff(beats.time_s) - beats.interval_s[1:]) > 1e-3).tolist() == [
        1199
    ]
    assert_allclose(beats.time_s - START_S, true_s, atol=1 + delay_s)


def apple_sleep(folder, records, zone=""):
    kind = "CategoryTypeIdentifierSleepAnalysis"
    names = {"AWAKE": "Awake", "LIGHT": "AsleepCore", "DEEP": "AsleepDeep", "REM": "AsleepREM"}
    text = [
        exports.apple_record(
            kind, 60 * a, 60 * b, f"HKCategoryValueSleepAnalysis{names.get(value, value)}", *origin
        )
        for a, b, value, *origin in records
    ]
    text.append(exports.apple_record("QuantityTypeIdentifierHeartRate", 0, 0, 60))
    stated = f'"HKTimeZone" value="{zone}"' if zone else '"Other" value="0"'
    xml = exports.apple_xml(text).replace('"HKMetadataKeyHeartRateMotionContext" value="0"', stated)
    return saved(folder / "export.xml", xml)


@pytest.mark.parametrize("origin", [(), ("App",)])
@pytest.mark.parametrize("span", [(20, 350), (100, 120), (350, 355), (350, 400), (-20, 0)])
def test_apples_unspecified_sleep_never_hides_the_stages(span, origin, tmp_path):
    path = apple_sleep(tmp_path, [*NIGHT, (*span, "AsleepUnspecified", *origin)])
    assert summary(path, "light_min", "deep_min", "rem_min")[-1 if span[0] < 0 else 0] == [
        180,
        60,
        90,
    ]


def test_a_night_that_is_mostly_unspecified_keeps_all_its_sleep(tmp_path):
    path = apple_sleep(tmp_path, [*NIGHT[:2], (200, 400, "AsleepUnspecified")])
    ((tst_min, deep_min),) = summary(path, "tst_min", "deep_min")
    assert tst_min == 380
    assert pd.isna(deep_min)


def test_the_phones_time_in_bed_bounds_the_watchs_stages(tmp_path):
    in_bed = [
        (-40, -25, "InBed", "iPhone"),
        (-20, 360, "InBed", "iPhone"),
        (700, 800, "InBed", "iPhone"),
    ]
    (night,) = nights_in(apple_sleep(tmp_path, NIGHT + in_bed))
    assert (night.start_s - START_S, night.end_s - START_S) == (-40 * 60, 360 * 60)
    assert summary(apple_sleep(tmp_path, [*NIGHT, in_bed[1]]), "tib_min", "sol_min") == [[380, 40]]


def test_hours_in_bed_after_the_watch_stopped_are_not_wake(tmp_path):
    (night,) = nights_in(apple_sleep(tmp_path, [*NIGHT[:2], (0, 480, "InBed", "iPhone")]))
    assert (night.stages == 0).sum() == 2 * 20


@pytest.mark.parametrize(
    ("zone", "given", "start"),
    [
        ("America/New_York", "", "2024-03-01T18:59:00-05:00"),
        ("America/New_York", "Asia/Tokyo", "2024-03-02T08:59:00+09:00"),
        ("Nowhere/Real", "", "2024-03-02T00:59:00+01:00"),
    ],
)
def test_apples_times_are_shown_in_their_own_zone_and_not_the_exports(zone, given, start, tmp_path):
    summer = [(a + 172_800, b + 172_800, stage) for a, b, stage in NIGHT]
    path = apple_sleep(tmp_path, NIGHT + summer, zone)
    first, second = nights_in(path, timezone=given)
    assert first.clock.format([first.start_s])[0] == start
    assert read(path, timezone=given).clock.format([START_S])[0] == start
    saving_s = second.clock.offset_at(second.start_s) - first.clock.offset_at(first.start_s)
    assert saving_s == (3600 if start.endswith("-05:00") else 0)
