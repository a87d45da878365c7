import numpy as np
import pandas as pd
import pytest

from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.study.reader import read_wrists

RANDOM = np.random.default_rng(1)
TIME_S = 1.7e9 + np.arange(500) / 25
XYZ_G = RANDOM.normal([0, 0.6, -0.8], 0.05, (500, 3)).round(3)
PPG = RANDOM.integers(2_000_000, 2_001_000, 500)
LOG = pd.DataFrame({"time": TIME_S, **dict(zip("xyz", XYZ_G.T, strict=True)), "ppg": PPG})


@pytest.fixture
def read(tmp_path):
    def read(table, name="log.csv", **settings):
        text = table if isinstance(table, str) else pd.DataFrame(table).to_csv(index=False)
        (tmp_path / name).write_text(text, "utf-8")
        return read_wrists(tmp_path / name, ReadingSettings(**settings))[0]

    return read


def assert_is_the_log(wrist):
    np.testing.assert_allclose(wrist.acceleration.time_s, TIME_S, rtol=0, atol=1e-6)
    np.testing.assert_allclose(wrist.acceleration.xyz_g, XYZ_G, atol=1e-6)
    assert wrist.ppg.value.tolist() == PPG.tolist()


@pytest.mark.parametrize(
    ("headers", "per_s", "per_g"),
    [
        ("time,x,y,z,ppg", 1, 1),
        ("Timestamp,AccX,AccY,AccZ,BVP", 1e3, 1e3),
        ("time_us,accel_x,accel_y,accel_z,PPG green", 1e6, 9.80665),
        ("Time [ns],X (m/s²),Y (m/s²),Z (m/s²),Pleth", 1e9, 9.80665),
        ("t,acc_x_mg,acc_y_mg,acc_z_mg,ppg", 1, 1e3),
    ],
)
def test_usual_names_and_units_are_understood(read, headers, per_s, per_g):
    scaled = LOG * [per_s, per_g, per_g, per_g, 1]
    assert_is_the_log(read(scaled.set_axis(headers.split(","), axis=1)))


def test_the_configuration_maps_the_rest(read):
    odd = (LOG * [1, 64, 64, 64, 1]).rename(columns={"time": "clk", "ppg": "LED 1"})
    columns = {"time": "clk", "ppg": "led1"}
    with pytest.raises(WristsleepError, match="no column 'time'"):
        read(odd)
    with pytest.raises(WristsleepError, match="unlike gravity"):
        read(odd, columns=columns)
    assert_is_the_log(read(odd, columns=columns, units={"acceleration": "1/64 g"}))


def test_parquet_with_zoned_times_is_the_same_log(tmp_path):
    times = pd.to_datetime((TIME_S * 1e3).round(), unit="ms", utc=True).tz_convert("Asia/Tokyo")
    LOG.assign(time=times).to_parquet(tmp_path / "log.parquet")
    (wrist,) = read_wrists(tmp_path / "log.parquet", ReadingSettings())
    assert_is_the_log(wrist)
    assert wrist.clock.utc_offsets[0][1] == 9 * 3600


def test_repeated_and_unsorted_samples_change_nothing(read):
    assert_is_the_log(read(pd.concat([LOG, LOG[100:400]]).sample(frac=1, random_state=0)))


def test_a_last_line_that_was_cut_off_changes_nothing(read):
    assert_is_the_log(read(LOG.to_csv(index=False) + "17000"))


@pytest.mark.parametrize("stray_s", [0, 4_070_908_800])
def test_a_stray_time_in_1970_or_2099_is_left_out(read, stray_s):
    wrist = read(pd.concat([LOG[:1].assign(time=stray_s), LOG]))
    assert_is_the_log(wrist)
    assert "left out" in wrist.notes[0]


def test_two_recordings_years_apart_are_refused(read):
    with pytest.raises(WristsleepError, match="over the limit of 100"):
        read(pd.concat([LOG, LOG.assign(time=TIME_S + 1e8)]))


def test_samples_stamped_to_the_second_are_spaced_evenly(read):
    assert_is_the_log(read(LOG.assign(time=np.floor(TIME_S))))


def test_sensors_may_take_turns_in_the_rows(read):
    assert_is_the_log(read(pd.concat([LOG.drop(columns="ppg"), LOG[["time", "ppg"]]])))


def test_a_small_pulse_on_a_large_offset_keeps_its_detail(read):
    pulse = 3e9 + np.sin(TIME_S - TIME_S[0]).round(2)
    assert read({"time": TIME_S, "ppg": pulse}).ppg.value.tolist() == pulse.tolist()


def test_a_log_too_long_for_memory_is_thinned_but_not_below_24_hz(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HELD_SAMPLES", 100)
    assert_is_the_log(read(LOG))
    thinned = read(LOG.assign(time=np.arange(500) / 100))
    assert thinned.ppg.value.tolist() == PPG[::4].tolist()


def test_a_table_without_times_needs_its_rate(read):
    with pytest.raises(WristsleepError, match="--sample-rate-hz"):
        read({"ppg": PPG})
    assert read({"ppg": PPG}, sample_rate_hz=50).ppg.time_s[-1] == 499 / 50


@pytest.mark.parametrize("per_s", [1, 1000])
def test_identical_rows_of_a_coarse_interval_table_are_separate_beats(read, per_s):
    interval_s = np.array([0.9, 0.5, 0.5, 1.1])
    beats = read({"time": [10, 11, 11, 12], "interval": interval_s * per_s}, "beats.csv").beats
    assert beats.interval_s.tolist() == interval_s.tolist()


def test_identical_rows_of_a_fine_beat_table_are_one_beat(read):
    beats = read("time\n0,5\n1,25\n1,25\n2,25\n", "beats.csv").beats
    np.testing.assert_array_equal(beats.interval_s, [np.nan, 0.75, 1.0])


def test_a_list_of_intervals_is_added_up(read):
    assert read("RR (ms)\n750\n1000\n1250\n").beats.time_s.tolist() == [0.75, 1.75, 3.0]


def test_counts_make_binned_motion_and_missing_rows_stay_gaps(read):
    motion = read("time,counts,x,y,z\n0,1,0,0,1\n15,2,,,\n30,3,0,1,0\n90,4,1,0,0\n").motion
    assert (motion.bin_s, motion.time_s.tolist()) == (15, [0, 15, 30, 90])
    assert motion.counts.tolist() == [1, 2, 3, 4]
    assert motion.xyz_g[3].tolist() == [1, 0, 0]


def test_a_heart_rate_of_zero_is_missing_and_dates_may_have_a_column(read):
    rows = "Date;Time;HR\n14.03.2024;23:59:55;61\n15.03.2024;00:00:00;0\n15.03.2024;00:00:05;59,5\n"
    rate = read(rows).heart_rate
    assert (np.diff(rate.time_s).tolist(), rate.bpm.tolist()) == ([10], [61, 59.5])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("ppg.csv", "time,ppg\n0,1\n0.04,oops\n", "line 3: 'oops' is not a number"),
        ("ppg.csv", "time,ppg\n0,1\n40,2\n80,3\n", "too few for PPG"),
        ("ppg.csv", "time,ppg\n0,1\n1e-6,2\n2e-6,3\n", "over the limit of 4,096 Hz"),
        ("ppg.csv", "time,ppg\n0,\n1,\n", "no samples"),
        ("ppg.csv", "time,ppg,device\n0,1,left\n0,2,right\n", "several values"),
        ("accel.csv", "time,x,y\n0,0,1\n", "no column 'z'"),
        ("beats.csv", "time\tinterval\n1\t990\n2\t1,020\n", "decimal comma or a thousands"),
        ("beats.csv", "time\n1\n2\n2\n3\n", "too coarse"),
        ("beats.csv", "time\n0\n801\n1650\n", "no heartbeat"),
        ("heart_rate.csv", "time,hr\n3/14/2024 1:00,60\n3/14/2024 1:00,61\n", "lost their seconds"),
    ],
)
def test_what_would_be_misread_is_refused(read, name, text, cause):
    with pytest.raises(WristsleepError, match=cause):
        read(text, name)


def test_a_header_that_understates_the_unit_is_refused(read):
    with pytest.raises(WristsleepError, match="too much for the g"):
        read({"time": TIME_S, **{f"{axis} (g)": LOG[axis] * 1000 for axis in "xyz"}})


def test_a_unit_may_be_joined_to_its_name(read):
    axes = {f"Acc_{axis}_m_s2": LOG[axis] * 9.80665 for axis in "xyz"}
    wrist = read({"timestampMs": 40 * np.arange(500), **axes})
    np.testing.assert_allclose(wrist.acceleration.time_s, np.arange(500) / 25)
    np.testing.assert_allclose(wrist.acceleration.xyz_g, XYZ_G, atol=1e-6)


def test_a_column_of_dates_is_the_time_only_if_it_has_times_of_day(read):
    wrist = read("Date,HR\n2024-03-14 00:00:00,60\n2024-03-14 00:00:05,61\n")
    assert np.diff(wrist.heart_rate.time_s).tolist() == [5]
    with pytest.raises(WristsleepError, match="no column 'time'"):
        read("Date,HR\n2024-03-14 00:00:00,60\n2024-03-15 00:00:00,61\n")


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_durations_in_parquet_are_elapsed_time(tmp_path, unit):
    table = pd.DataFrame({"time": pd.to_timedelta([0, 5, 10], "s").as_unit(unit), "bpm": 60})
    table.to_parquet(tmp_path / "log.parquet")
    (wrist,) = read_wrists(tmp_path / "log.parquet", ReadingSettings())
    assert wrist.heart_rate.time_s.tolist() == [0, 5, 10]


def test_heart_rate_timed_in_unstated_milliseconds_is_not_taken_for_months(read):
    text = "time,bpm\n" + "".join(f"{5000 * row},{60 + row % 3}\n" for row in range(50))
    with pytest.raises(WristsleepError, match="5,000 s apart"):
        read(text)
    assert read(text, units={"time": "ms"}).heart_rate.time_s[-1] == 245
