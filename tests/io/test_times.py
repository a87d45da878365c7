import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wristsleep.core.clock import TIME_OF_DAY
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.timestamps.times import parse_times

MOMENT_S = pd.Timestamp("2024-03-14 23:05:30Z").timestamp()
PARIS = ReadingSettings(timezone="Europe/Paris")
AUTUMN, SPRING = "2024-10-26 21:00Z", "2024-03-30 21:00Z"


def night(start, zone="Europe/Paris"):
    """Return the Unix times of eight hours of epochs, and what a wall clock showed."""
    moments = pd.date_range(start, periods=960, freq="30s").tz_convert(zone)
    return moments.as_unit("s").asi8, moments.strftime("%Y-%m-%d %H:%M:%S").tolist()


@pytest.mark.parametrize(
    ("written", "kind"),
    [
        ("2024-03-14T23:05:30", "local"),
        ("2024-03-14 23:05:30.000000000", "local"),
        ("2024/03/14 23:05:30", "local"),
        ("14.03.2024 23:05:30,000", "local"),
        ("3/14/2024 11:05:30 PM", "local"),
        ("14-Mar-2024 23:05:30", "local"),
        ("Thu, March 14, 2024 23:05:30", "local"),
        (20240314230530, "local"),
        (20240314230530.0, "local"),
        ("20240314230530000", "local"),
        ("20240314T230530", "local"),
        ("20240314_230530", "local"),
        ("2024-03-14_23-05-30", "local"),
        ("20240315T000530+0100", "zoned"),
        ("2024-03-14T23:05:30Z", "zoned"),
        ("2024-03-15T04:35:30+05:30", "zoned"),
        ("2024-03-14 18:05:30 -0500", "zoned"),
        ("2024-03-15 00:05:30+01", "zoned"),
        ("2024-03-14 23:05:30 UTC", "zoned"),
        (pd.Timestamp("2024-03-15 00:05:30", tz="Europe/Paris"), "zoned"),
        (pd.Timestamp("2024-03-14 23:05:30"), "local"),
        *((f"{MOMENT_S:.0f}" + "0" * zeros, "unix") for zeros in (0, 3, 6, 9)),
    ],
)
def test_every_spelling_of_a_moment_is_that_moment(written, kind):
    (time_s,), clock = parse_times([written])
    assert (time_s, clock.kind) == (MOMENT_S, kind)


def test_day_and_month_are_never_guessed():
    dates = ["01/02/2024 23:59:30", "02/02/2024 00:00:00"]
    with pytest.raises(WristsleepError, match="--date-order dmy or mdy"):
        parse_times(dates)
    assert np.diff(parse_times(dates, ReadingSettings(date_order="dmy"))[0]) == [30]
    settled, _ = parse_times([*dates, "13/02/2024 00:00:00"])
    assert settled[0] == pd.Timestamp("2024-02-01 23:59:30Z").timestamp()


EVENING = pd.date_range("2024-05-01 22:30", periods=960, freq="30s")


@pytest.mark.parametrize("form", ["%Y%m%d%H%M%S", "%Y%m%d%H%M%S.%f", "%Y%m%d %H%M%S"])
def test_compact_stamps_keep_their_fractions(form):
    moments = EVENING + pd.Timedelta(125 if "f" in form else 0, "ms")
    assert (parse_times(moments.strftime(form))[0] == moments.as_unit("ms").asi8 / 1e3).all()


@pytest.mark.parametrize("form", ["%H%M%S", "%H%M", "%y%m%d%H%M", "%y%m%d%H%M%S"])
def test_clock_digits_are_not_taken_for_seconds(form):
    with pytest.raises(WristsleepError, match="digits of a clock"):
        parse_times(EVENING.strftime(form).astype(int))


@pytest.mark.parametrize("step_s", [0.04, 1, 5, 30, 50, 60, 100, 300, 600])
@pytest.mark.parametrize("start_s", [0, 81_000, 1_705_011_200])
def test_seconds_are_not_taken_for_clock_digits(start_s, step_s):
    for rows in (12, 40, 960):
        time_s = start_s + step_s * np.arange(rows)
        assert (parse_times(time_s)[0] == time_s).all()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("form", ["%H:%M:%S", "%I:%M:%S %p", "%H:%M:%S+00:00"])
def test_a_date_that_stays_the_evenings_moves_on_at_midnight(form, order):
    days = [(day, EVENING + pd.Timedelta(days=day - 1)) for day in (1, 2)]
    written = [text for day, own in days for text in own.strftime(f"2024-05-0{day} {form}")]
    expected = np.concatenate([own.as_unit("s").asi8 for _, own in days])
    assert (parse_times(written[::order])[0] == expected[::order]).all()


def test_two_whole_days_of_one_date_are_not_put_end_to_end():
    day = pd.date_range("2024-05-01", periods=1440, freq="min").astype(str).tolist()
    assert np.ptp(parse_times(day + day)[0]) < 86_400


@pytest.mark.parametrize("arrange", [list, sorted])
@pytest.mark.parametrize("form", ["%I:%M:%S", "2024-05-01 %I:%M:%S", "%Y-%m-%d %I:%M:%S"])
def test_a_12_hour_clock_without_am_or_pm_is_refused(form, arrange):
    with pytest.raises(WristsleepError, match="12-hour clock"):
        parse_times(arrange(EVENING.strftime(form)))


def test_a_morning_on_a_24_hour_clock_is_read():
    morning = pd.date_range("2024-05-01 01:00", "2024-05-01 12:59", freq="min")
    assert set(np.diff(parse_times(morning.strftime("%H:%M"))[0])) == {60}


def test_a_files_own_offset_outranks_the_zone():
    for written, offset_s in (("2024-05-01T23:00:00+09:00", 9 * 3600), ("2024-05-01T23:00Z", 7200)):
        (time_s,), clock = parse_times([written], PARIS)
        assert clock.shown_in("Europe/Paris", time_s, time_s).offset_at(time_s) == offset_s


def test_times_of_day_count_on_past_midnight():
    time_s, clock = parse_times(["23:59:30", "00:00:00", "12:00:30 AM"])
    assert (time_s.tolist(), clock) == ([86_370, 86_400, 86_430], TIME_OF_DAY)


def test_elapsed_hours_and_minutes_are_seconds_from_the_start():
    time_s, clock = parse_times(["00:00:00", "13:00:00", "25:00:30"])
    assert time_s.tolist() == [0, 46_800, 90_030]
    assert clock != TIME_OF_DAY


@pytest.mark.parametrize("start", [AUTUMN, SPRING])
def test_a_change_of_the_clocks_moves_nothing_once_the_zone_is_given(start):
    unix_s, wall = night(start)
    with pytest.raises(WristsleepError, match="--timezone"):
        parse_times(wall)
    time_s, clock = parse_times(wall, PARIS)
    assert (time_s == unix_s).all()
    written = pd.to_datetime(unix_s, unit="s", utc=True).tz_convert("Europe/Paris")
    assert clock.format(time_s).tolist() == [moment.isoformat() for moment in written]


@pytest.mark.parametrize("settings", [ReadingSettings(), PARIS])
def test_a_repeated_hour_that_was_sorted_is_refused(settings):
    with pytest.raises(WristsleepError, match="daylight"):
        parse_times(sorted(night(AUTUMN)[1]), settings)


@pytest.mark.parametrize(("start", "fixed"), [(AUTUMN, "Etc/GMT-2"), (SPRING, "Etc/GMT-1")])
def test_a_clock_that_ran_through_the_change_keeps_its_offset(start, fixed):
    unix_s, wall = night(start, fixed)
    assert (parse_times(wall, PARIS)[0] == unix_s).all()
    assert set(np.diff(parse_times(wall)[0])) == {30}


def test_two_hours_on_such_a_night_are_not_taken_for_a_repeated_one():
    wall = pd.date_range("2024-10-27 00:30", periods=240, freq="30s").astype(str)
    assert set(np.diff(parse_times(wall)[0])) == {30}


def test_zoned_and_local_times_in_one_column_need_the_zone():
    mixed = ["2024-01-01T00:00:00Z", "2024-01-01T01:00:30"]
    with pytest.raises(WristsleepError, match="--timezone"):
        parse_times(mixed)
    assert np.diff(parse_times(mixed, PARIS)[0]) == [30]


@given(
    st.integers(0, 4 * 10**12),
    st.sampled_from(["UTC", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu"]),
)
def test_zoned_times_are_written_back_as_they_came(unix_ms, zone):
    moments = pd.to_datetime(unix_ms + np.arange(3) * 10**10, unit="ms", utc=True).tz_convert(zone)
    written = [moment.isoformat(timespec="milliseconds") for moment in moments]
    time_s, clock = parse_times(written)
    back = clock.format(time_s)
    assert [pd.Timestamp(text).isoformat(timespec="milliseconds") for text in back] == written


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (["2024-02-30 10:00:00"], "not a date"),
        (["2024-02-03 25:00:00"], "impossible hour"),
        (["2024-02-03 10:00:00", "10:00:30"], "only some times have a date"),
        ([45_365.5, 45_365.500_06, 45_365.500_12], "spreadsheet's count of days"),
    ],
)
def test_what_is_no_time_is_refused(column, cause):
    with pytest.raises(WristsleepError, match=cause):
        parse_times(column)


@pytest.mark.parametrize(
    "setting", [{"timezone": "Paris"}, {"encoding": "hex"}, {"columns": {"pgg": "a"}}]
)
def test_a_wrong_setting_is_wrong_usage(setting):
    with pytest.raises(UsageError):
        ReadingSettings(**setting)
