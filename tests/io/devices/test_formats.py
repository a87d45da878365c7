"""Each format gives back the recording that was written in it."""

import gzip
import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.devices import exports
from tests.io.devices.exports import START_S, WRITERS, saved, zipped
from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.devices import DEVICES, device_of, read_device_files, read_sleep_logs
from wristsleep.io.edf.writing import Channel, write_edf
from wristsleep.io.study.wrists import wrists_in
from wristsleep.io.tables.sources import Source

SIGNALS = {
    "Axivity": ("local", "acceleration"),
    "GENEActiv": ("local", "acceleration"),
    "ActiGraph gt3x": ("local", "acceleration"),
    "ActiGraph agd": ("local", "motion"),
    "ActiLife CSV": ("local", "acceleration"),
    "Actiwatch AWD": ("local", "motion"),
    "Actiware CSV": ("local", "motion"),
    "Empatica E4": ("unix", "acceleration ppg beats heart_rate"),
    "EmbracePlus": ("zoned", "acceleration ppg beats"),
    "Polar Sensor Logger": ("local", "acceleration ppg beats heart_rate"),
    "Fitbit Takeout": ("zoned", "motion heart_rate"),
    "Fitbit PMData": ("local", "motion heart_rate"),
    "Fitbit Web API": ("local", "heart_rate"),
    "Fitabase": ("local", "motion heart_rate"),
    "Garmin Labfront": ("zoned", "motion beats heart_rate"),
    "Apple Health": ("zoned", "heart_rate"),
    "Wearable EDF": ("local", "acceleration ppg"),
}
TRUTH = {
    "acceleration": ("xyz_g", exports.acceleration_g, 0.009),
    "ppg": ("value", exports.pulse, 0.51),
    "heart_rate": ("bpm", exports.bpm, 0),
    "motion": ("counts", exports.counts, 0),
}


def read(*paths, **settings):
    (wrist,), unrecognised = read_device_files(paths, ReadingSettings(**settings))
    assert unrecognised == []
    return wrist


def nights_in(path, **settings):
    (nights,) = read_sleep_logs([path], ReadingSettings(**settings)).values()
    return nights


def assert_true(wrist, kinds="acceleration", seconds=120):
    for kind in kinds.split():
        signal = getattr(wrist, kind)
        since_s = signal.time_s - START_S
        assert (np.diff(since_s) > 0).all()
        assert_allclose(since_s[[0, -1]], [0, seconds], atol=60 if kind == "motion" else 5)
        if kind == "beats":
            assert_allclose(np.diff(since_s), 1)
        else:
            name, truth, tolerance = TRUTH[kind]
            assert_allclose(getattr(signal, name), truth(since_s), atol=tolerance)


def test_every_device_has_a_writer():
    assert [device.name for device in DEVICES] == list(WRITERS) == list(SIGNALS)


@pytest.mark.parametrize("name", WRITERS)
def test_export_gives_the_recorded_values_at_the_recorded_times(name, tmp_path):
    path = WRITERS[name](tmp_path, 120)
    wrist = read(path)
    assert (device_of(path), wrist.formats, wrist.clock.kind) == (name, (name,), SIGNALS[name][0])
    assert_true(wrist, SIGNALS[name][1])
    assert "Jane" not in repr(wrist)


@pytest.mark.parametrize("name", WRITERS)
def test_zipped_and_unpacked_copies_side_by_side_count_once(name, tmp_path):
    (tmp_path / "in").mkdir()
    path = WRITERS[name](tmp_path / "in", 120)
    outer = shutil.make_archive(tmp_path / "outer", "zip", tmp_path / "in")
    assert_true(read(outer), SIGNALS[name][1])
    if zipfile.is_zipfile(path):
        shutil.unpack_archive(path, tmp_path / "unpacked", "zip")
        assert_true(read(tmp_path / "unpacked"), SIGNALS[name][1])
    assert_true(read(tmp_path), SIGNALS[name][1])


@pytest.mark.parametrize("name", ["Axivity", "GENEActiv", "ActiLife CSV", "Fitbit Web API"])
def test_gzipped_file_under_any_name_is_recognised_by_content(name, tmp_path):
    path = saved(tmp_path / "x.dat", gzip.compress(WRITERS[name](tmp_path, 120).read_bytes()))
    assert_true(read(path), SIGNALS[name][1])


@pytest.mark.parametrize("name", ["Axivity", "GENEActiv", "ActiGraph gt3x", "ActiLife CSV"])
def test_no_sample_is_lost_or_moved_between_the_blocks_of_a_long_file(name, tmp_path):
    seconds = {"ActiGraph gt3x": 16_000, "ActiLife CSV": 2_400}.get(name, 3_600)
    wrist = read(WRITERS[name](tmp_path, seconds))
    assert_true(wrist, seconds=seconds)
    assert np.ptp(np.diff(wrist.acceleration.time_s)) < 1e-3


@pytest.mark.parametrize("layout", [0x32, 0x62])
def test_axivity_unpacked_and_ax6_sectors(layout, tmp_path):
    assert_true(read(exports.axivity(tmp_path, 120, layout)))


def test_axivity_sector_with_a_bad_checksum_leaves_a_gap(tmp_path):
    content = bytearray(exports.axivity(tmp_path, 120).read_bytes())
    content[1024 + 512 * 40 + 100] ^= 0x10
    wrist = read(saved(tmp_path / "wrist.cwa", content))
    assert_true(wrist)
    assert np.diff(wrist.acceleration.time_s).max() == pytest.approx(121 / 98.5, abs=0.002)
    assert "1 damaged" in wrist.notes[0]


@pytest.mark.parametrize("spoilt", [b"Page Time:2024-03-01 23:59:30", b"50.0\r\n"])
def test_geneactiv_damaged_page_leaves_a_gap(spoilt, tmp_path):
    content = exports.geneactiv(tmp_path, 120).read_bytes()
    at = content.index(spoilt, content.index(b"Sequence Number:5")) + len(spoilt) - 1
    wrist = read(saved(tmp_path / "wrist.bin", content[:at] + b"??" + content[at + 2 :]))
    assert_true(wrist)
    assert (len(wrist.acceleration.time_s), "1 damaged" in wrist.notes[0]) == (19 * 300, True)


@pytest.mark.parametrize("kind", [26, 27])
def test_gt3x_newer_activity_records(kind, tmp_path):
    assert_true(read(exports.gt3x(tmp_path, 120, kind)))


def test_gt3x_activity_bin_gives_the_specifications_worked_example(tmp_path):
    info = exports.GT3X_INFO.replace("TAS1", "NEO1").replace("Acceleration Scale: 256.0\n", "")
    content = bytes.fromhex("00 60 08 EB D0 07 00 9E BF 00 70 08 EB F0")
    wrist = read(zipped(tmp_path / "old.gt3x", {"activity.bin": content, "info.txt": info}))
    expected = [[0.023, 0.018, -0.947], [0.026, 0.021, -0.941], [0.023, 0.021, -0.941]]
    assert_allclose(wrist.acceleration.xyz_g, expected, atol=5e-4)
    assert wrist.acceleration.time_s[0] == START_S


def test_gt3x_gap_is_stillness_only_where_idle_sleep_is_declared(tmp_path):
    rows, record = exports.gt3x_seconds(120, 0), exports.gt3x_record
    second = {at: record(0, at, rows[at].tobytes()) for at in (0, 50, 51, 80, 119)}
    log = [second[0], record(3, 1, b"\x08"), record(3, 50, b"\x09"), second[50], b"\0\0\0"]
    log += [second[51][:-9] + b"\0" * 9, record(0, 52, b"\x01"), second[80]]
    log += [record(3, 81, b"\x08"), second[119]]
    members = {"log.bin": b"".join(log), "info.txt": exports.GT3X_INFO}
    wrist = read(zipped(tmp_path / "idle.gt3x", members))
    assert_true(wrist)
    assert_array_equal(wrist.acceleration.time_s[::30] - START_S, [0, 50, 80, 119])
    assert_array_equal(np.array(wrist.acceleration.idle) - START_S, [[1, 50], [81, 119]])


@pytest.mark.parametrize(
    ("mode", "rows", "counts"),
    [
        (13, "3,4,12,9\n0,0,0,9\n", [13, 0]),
        (1, "3,9\n0,9\n", [3, 0]),
        (13, "1/3/2024,23:59:00,3,4,12,9\n1/3/2024,23:59:30,0,0,0,9\n", [13, 0]),
        (
            61,
            "Date, Time, Axis1,Axis2,Axis3\n1/3/2024,23:59:00,3,4,12\n1/3/2024,23:59:30,0,0,0\n",
            [13, 0],
        ),
        (61, "TimeStamp,axis1,vm\n2024-03-01T23:59:00Z,3,8\n2024-03-01T23:59:30Z,0,0\n", [3, 0]),
    ],
)
def test_actilife_counts(mode, rows, counts, tmp_path):
    content = exports.actilife_header("00:00:30", mode=mode) + rows
    motion = read(saved(tmp_path / "counts.csv", content)).motion
    assert (motion.bin_s, motion.counts.tolist()) == (30, counts)
    assert_array_equal(motion.time_s - START_S, [0, 30])


@pytest.mark.parametrize(("form", "date"), [("M/d/yyyy", "3/1/2024"), ("dd.MM.yy", "01.03.24")])
def test_actilife_dates_follow_the_stated_format_and_zero_rows_are_gaps(form, date, tmp_path):
    rows = "Accelerometer X;Accelerometer Y;Accelerometer Z\n0,5;0;1\n;;\n0;0;0\n-0,25;0;1\n"
    content = exports.actilife_header(date_format=form, date=date) + rows
    acceleration = read(saved(tmp_path / "raw.csv", content.encode("utf-16"))).acceleration
    assert_allclose(acceleration.time_s - START_S, [0, 2 / 30], atol=1e-6)
    assert acceleration.xyz_g[:, 0].tolist() == [0.5, -0.25]


def test_e4_start_written_as_a_date_is_utc(tmp_path):
    wrist = read(saved(tmp_path / "BVP.csv", "2024-03-01 23:59:00\n\n64.0\n1.5\n2.5\n"))
    assert (wrist.ppg.time_s.tolist(), wrist.clock.kind) == ([START_S, START_S + 1 / 64], "unix")


def test_embraceplus_overlaps_are_trimmed_and_a_stated_factor_wins(tmp_path):
    path = exports.embraceplus(tmp_path, 120, 30, conversionFactor=1 / 2048, physicalMax=200)
    wrist = read(path)
    assert_true(wrist, "acceleration ppg beats")
    assert len(wrist.ppg.time_s) == 120 * 64
    assert wrist.clock.utc_offsets == ((START_S, 3600),)


def test_polar_blocked_intervals_are_unknown_and_stamps_mark_their_start(tmp_path):
    content = (
        "Phone timestamp;PP-interval [ms];error estimate [ms];blocker;contact;contact;hr [bpm]\n"
        "2024-03-01T23:59:00.000;900;9;0;1;1;60\n2024-03-01T23:59:00.900;1100;99;1;1;1;60\n"
    )
    beats = read(saved(tmp_path / "PPI.txt", content)).beats
    assert_allclose(beats.time_s - START_S, [0.9, 2], atol=1e-6)
    assert_array_equal(beats.interval_s, [0.9, np.nan])


@pytest.mark.parametrize("wrap", [lambda log: [log], lambda log: {"sleep": [log]}])
def test_fitbit_short_awakenings_cover_the_stages(wrap, tmp_path):
    path = saved(tmp_path / "log.json", json.dumps(wrap(exports.fitbit_sleep_log(short=[150]))))
    (night,) = nights_in(path)
    assert night.stages.tolist() == [0, 0, 1, 1, 2, 0, 3, 3]
    assert (night.start_s, night.clock.kind) == (START_S, "local")


def test_unknown_sleep_level_is_an_error_and_never_wake(tmp_path):
    path = saved(tmp_path / "log.json", json.dumps([exports.fitbit_sleep_log(["light", "doze"])]))
    with pytest.raises(WristsleepError, match=r"log\.json.*'doze'"):
        nights_in(path)


def test_fitbit_heart_rate_in_both_json_and_csv_counts_once(tmp_path):
    rows = "".join(
        f"{t}Z,{exports.bpm(s)},Charge\n" for s in (115, 120) for t in [exports.iso(np.array(s))]
    )
    saved(tmp_path / "heart_rate_2024-03-02.csv", "timestamp,beats per minute,data source\n" + rows)
    exports.fitbit_takeout(tmp_path, 120)
    wrist = read(tmp_path)
    assert_true(wrist, "heart_rate")
    assert len(wrist.heart_rate.bpm) == 25


def test_fitbit_web_api_follows_daylight_saving_in_a_given_zone(tmp_path):
    dataset = [{"time": time, "value": 60} for time in ("01:59:00", "03:00:00")]
    response = {
        "activities-heart": [{"dateTime": "2024-03-31"}],
        "activities-heart-intraday": {"dataset": dataset},
    }
    wrist = read(saved(tmp_path / "r.json", json.dumps(response)), timezone="Europe/Paris")
    assert wrist.heart_rate.time_s.tolist() == [1_711_846_740, 1_711_846_800]


def test_fitbit_web_api_and_a_table_keep_the_repeated_hour_alike(tmp_path):
    minutes = [*range(180), *range(120, 360)]
    times = [f"{minute // 60:02}:{minute % 60:02}:00" for minute in minutes]
    rates = [50 + row % 37 for row in range(len(times))]
    dataset = [{"time": time, "value": bpm} for time, bpm in zip(times, rates, strict=True)]
    response = {
        "activities-heart": [{"dateTime": "2024-10-27"}],
        "activities-heart-intraday": {"dataset": dataset},
    }
    rows = "".join(f"2024-10-27 {row['time']},{row['value']}\n" for row in dataset)
    for path in (
        saved(tmp_path / "a" / "r.json", json.dumps(response)),
        saved(tmp_path / "b" / "heart_rate.csv", "time,bpm\n" + rows),
    ):
        (wrist,), _ = wrists_in([Source(path)], ReadingSettings(timezone="Europe/Paris"), True)
        assert_array_equal(wrist.heart_rate.time_s, 1_729_980_000 + 60 * np.arange(420))
        assert wrist.heart_rate.bpm.tolist() == rates
        with pytest.raises(WristsleepError, match="--timezone"):
            wrists_in([Source(path)], ReadingSettings(), True)


def test_fitbit_daily_summary_is_refused_with_the_request_to_make(tmp_path):
    path = saved(tmp_path / "r.json", '{"activities-heart": [{"dateTime": "2024-03-31"}]}')
    with pytest.raises(WristsleepError, match="intraday"):
        read(path)


def test_apple_says_when_heart_rate_is_too_sparse_to_stage(tmp_path):
    assert read(exports.apple_health(tmp_path, 600)).notes == ()
    (note,) = read(exports.apple_health(tmp_path, 6000, step_s=300)).notes
    assert "too sparse to stage: a sample every 300 s" in note


def test_apple_heart_rate_never_alternates_between_two_sensors(tmp_path):
    kind = "QuantityTypeIdentifierHeartRate"
    records = [exports.apple_record(kind, at, at, 60) for at in range(60, 120, 5)]
    records += [exports.apple_record(kind, at, at, 90, "Ring") for at in (62, 92)]
    wrist = read(saved(tmp_path / "export.xml", exports.apple_xml(records)))
    assert wrist.heart_rate.bpm.tolist() == [60] * 12


def test_apple_nights_come_from_the_finest_scorer_and_holes_stay_unscored(tmp_path):
    def sleep(start_s, end_s, value, origin):
        kind, label = "CategoryTypeIdentifierSleepAnalysis", f"HKCategoryValueSleepAnalysis{value}"
        return exports.apple_record(kind, start_s, end_s, label, origin)

    records = [
        sleep(-600, 900, "InBed", "Phone"),
        sleep(-300, 600, "AsleepUnspecified", "App"),
        sleep(0, 60, "AsleepCore", "Watch"),
        sleep(60, 90, "Awake", "Watch"),
        sleep(120, 150, "AsleepREM", "Watch"),
        sleep(86_430, 86_460, "Asleep", "App"),
        sleep(86_400, 86_490, "InBed", "App"),
    ]
    path = saved(tmp_path / "export.xml", exports.apple_xml(records))
    first, second = nights_in(path)
    staged = [Stage.LIGHT] * 2 + [Stage.WAKE, Stage.UNSCORED, Stage.REM]
    assert first.stages.tolist() == [Stage.WAKE] * 20 + staged + [Stage.WAKE] * 25
    assert second.stages.tolist() == [Stage.WAKE, Stage.SLEEP, Stage.WAKE]
    assert (first.start_s, second.start_s) == (START_S - 600, START_S + 86_400)
    assert len(nights_in(path, first_day="2024-03-03")) == 1


def test_export_of_years_asks_for_days_and_then_reads_only_those(tmp_path):
    times_s = (-4e7, -3e7, -3600, -3540, 0, 82_859, 82_860)
    records = [exports.apple_record("QuantityTypeIdentifierHeartRate", t, t, 60) for t in times_s]
    path = saved(tmp_path / "export.xml", exports.apple_xml(records))
    with pytest.raises(WristsleepError, match=r"2022-11-25 to 2024-03-02.*--first-day"):
        read(path)
    wrist = read(path, first_day="2024-03-02", last_day="2024-03-02")
    assert (wrist.heart_rate.time_s - START_S).tolist() == [-3540, 0, 82_859]
    with pytest.raises(WristsleepError, match="no samples on the chosen days"):
        read(path, first_day="2025-01-01")


@pytest.mark.parametrize("label", ["{}", "Accelerometer_{}", "acc{}", "{} axis", "a{}"])
def test_edf_axes_under_their_usual_labels(label, tmp_path):
    labels = [label.format(axis) for axis in "XYZ"]
    assert_true(read(exports.wearable_edf(tmp_path, 120, [text[-16:] for text in labels])))


def test_edf_acceleration_in_an_unknown_unit_is_refused_until_it_is_given(tmp_path):
    path = exports.wearable_edf(tmp_path, 120, unit="adu")
    with pytest.raises(WristsleepError, match=r"reading\.units"):
        read(path)
    assert_true(read(path, units={"acceleration": "mg"}))


@pytest.mark.parametrize("labels", [("EEG C4-M1", "Pleth", "X", "Y", "Z"), ("ECG", "Pleth")])
def test_a_laboratorys_pulse_wave_and_axes_are_not_a_wrists(labels, tmp_path):
    path = tmp_path / "night.edf"
    write_edf(path, START_S, [Channel(label, 64, np.arange(64.0), "g") for label in labels])
    assert read_device_files([path], ReadingSettings()) == ([], [path])


def test_long_recordings_are_thinned_evenly_but_not_below_24_hz(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HELD_SAMPLES", 1000)
    wrist = read(exports.axivity(tmp_path, 8000))
    assert_true(wrist, seconds=8000)
    assert_allclose(np.diff(wrist.acceleration.time_s), 4 / 98.5, atol=1e-3)
    assert "thinned to 24.6 Hz" in wrist.notes[0]


def test_plain_table_is_left_alone_without_importing_any_reader(tmp_path):
    path = saved(tmp_path / "beats.csv", "1709337540.5\n1709337541.5\n")
    script = (
        "import sys; from wristsleep.io.devices import device_of;"
        f"print(repr(device_of({str(path)!r})), {{'fastavro', 'pandas'}} & {{*sys.modules}})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "'' set()\n"
