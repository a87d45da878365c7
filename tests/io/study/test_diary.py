import pandas as pd
import pytest

from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.study.diary import ANY_RECORDING, read_diary


def seconds(*moments):
    return tuple(pd.Timestamp(moment).timestamp() for moment in moments)


IN_BED = seconds("2024-03-14 23:10Z", "2024-03-15 07:00Z")
DAY = seconds("2024-03-14 12:00Z", "2024-03-15 12:00Z")


@pytest.fixture
def read(tmp_path):
    def read(text, **settings):
        (tmp_path / "diary.csv").write_text(text)
        return read_diary(tmp_path / "diary.csv", ReadingSettings(**settings))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "recording,start,end\n007,2024-03-14 23:10,2024-03-15 07:00\n007,,\n",
        "Sleep diary\n\nRecording;Bed time;Get up\n007;14.03.2024 23:10;15.03.2024 07:00\n",
        "recording,date,start,end\n007,3/14/2024,11:10 PM,7:00 AM\n",
        "recording,start,end\n007,23:10,07:00\n",
        "id,date,went to bed,got up\n007,2024-03-14,11.10pm,7am\n007,2024-03-15,forgot,7am\n",
        "Patient;Datum;start;end\n007;14.03.2024;23.10;7.00\n",
        "subject,night of,sleep onset,sleep offset\n007,2024-03-14,2310,700\n",
        "subject,date,start,end\n007,2024-03-14,23h10,7h\n",
        "subject,start_date,start_time,end_date,end_time\n007,2024-03-14,23:10,2024-03-15,7:00\n",
    ],
)
def test_a_diary_gives_the_same_night_however_it_was_typed(read, text):
    assert read(text)["007"].on(Clock("local"), *DAY) == (IN_BED,)


def test_a_start_date_is_the_bedtimes_own_and_numbered_naps_are_read(read):
    text = "id,start date,start,end,nap1_start,nap1_end\n1,2024-03-14,0:30,7:00,noon,1pm\n"
    diary = read(text)[ANY_RECORDING]
    hours = [(time_s - DAY[0]) / 3600 + 12 for span in diary.spans for time_s in span]
    assert (hours, diary.naps) == ([0.5, 7, 12, 13], (1,))


def test_seconds_beside_a_date_are_not_taken_for_times_of_day(read):
    assert read("date,start,end\n2024-03-14,600,28800\n")[ANY_RECORDING].spans == ((600, 28800),)


def test_a_local_diary_beside_unix_time_needs_the_zone(read):
    text = "start,end\n2024-03-30 23:00,2024-03-31 07:00\n"
    with pytest.raises(WristsleepError, match="--timezone"):
        read(text)[ANY_RECORDING].on(Clock("unix"), *DAY)
    diary = read(text, timezone="Europe/Paris")[ANY_RECORDING]
    assert diary.on(Clock("unix"), *DAY) == (seconds("2024-03-30 22:00Z", "2024-03-31 05:00Z"),)


def test_a_local_diary_takes_the_offsets_of_a_recording_that_has_them(read):
    diary = read("bedtime,waketime\n2024-03-30 23:00,2024-03-31 07:00\n")[ANY_RECORDING]
    paris = Clock("zoned", ((0.0, 3600), (seconds("2024-03-31 01:00Z")[0], 7200)))
    assert diary.on(paris, *DAY) == (seconds("2024-03-30 22:00Z", "2024-03-31 05:00Z"),)
    with pytest.raises(WristsleepError, match="--timezone"):
        diary.on(Clock("zoned", ((0.0, 0),)), *DAY)


def test_times_of_day_that_fit_several_nights_need_dates(read):
    with pytest.raises(WristsleepError, match="several days"):
        read("start,end\n23:10,07:00\n")[ANY_RECORDING].on(Clock("local"), DAY[0], DAY[1] + 86_400)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,900,100", "does not end after it begins"),
        ("a,0,100000", "over a day"),
        ("a,0,900\na,600,1200", "overlaps"),
        ("a,01/02/2024 23:00,02/02/2024 07:00", "--date-order"),
    ],
)
def test_a_wrong_diary_is_refused_with_its_cause(read, rows, cause):
    with pytest.raises(WristsleepError, match=cause):
        read(f"recording,start,end\n{rows}\n")


@pytest.mark.parametrize("date", [{}, {"date": "2024-03-14"}])
@pytest.mark.parametrize("start", ["11:15", "12:30"])
def test_an_evening_written_without_pm_is_refused(date, start):
    with pytest.raises(WristsleepError, match="12-hour clock"):
        read_diary(pd.DataFrame([{**date, "start": start, "end": "6:30"}]))


def spans(*pairs):
    return tuple(seconds(*(f"2024-03-{moment}Z" for moment in pair)) for pair in pairs)


@pytest.mark.parametrize("gap", ["b,2024-03-14,23:30,", "b,2024-03-14,NA,7:00", "b,,23:30,7:00"])
def test_a_row_with_an_empty_cell_is_named_and_passed_over(read, caplog, gap):
    diaries = read(
        f"recording,date,start,end\na,2024-03-14,23:10,7:00\n{gap}\n,2024-03-15,1:00,2:00\n"
    )
    assert {name: diary.spans for name, diary in diaries.items()} == {"a": (IN_BED,), "b": ()}
    assert f"row 2 ({gap})" in caplog.text
    assert "row 3" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "date,start,end\n2024-03-14,23:10,7:00\n2024-03-15,14:00,15:00\n2024-03-15,0:30,8:00\n",
        "Night of,bedtime,get up\n14.03.2024,23:10,7:00\n15.03.2024,14:00,15:00\n"
        "15.03.2024,0:30,8:00",
        "night,start,end\n3/14/2024,11:10 PM,7:00 AM\n3/15/2024,2:00 PM,3:00 PM\n"
        "3/15/2024,12:30 AM,8:00 AM",
        "wake_date,start,end\n2024-03-15,23:10,7:00\n2024-03-15,14:00,15:00\n2024-03-16,0:30,8:00\n",
        "date,start,end,nap_start,nap_end\n2024-03-14,23:10,7:00,,\n"
        "2024-03-15,0:30,8:00,14:00,15:00",
        "night,type,start,end\n1,NIGHT,2024-03-14 23:10,2024-03-15 07:00\n"
        "1,NOWEAR,2024-03-15 09:00,2024-03-15 10:00\n2,NAP,2024-03-15 14:00,2024-03-15 15:00\n"
        "2,NIGHT,2024-03-16 00:30,2024-03-16 08:00\n",
    ],
)
def test_nights_of_a_date_bedtimes_after_midnight_and_naps(read, text):
    assert read(text)[ANY_RECORDING].spans == spans(
        ("14 23:10", "15 07:00"), ("15 14:00", "15 15:00"), ("16 00:30", "16 08:00")
    )


def test_two_nights_of_one_date_show_that_it_is_the_bedtimes_own(read):
    diary = read("date,start,end\n2024-03-15,0:30,8:00\n2024-03-15,23:00,7:00\n")[ANY_RECORDING]
    assert diary.spans == spans(("15 00:30", "15 08:00"), ("15 23:00", "16 07:00"))


def test_a_day_sleep_is_on_its_date_unless_that_is_headed_as_the_night_before(read):
    for header, day in ("date", 14), ("night_of", 15):
        diary = read(f"{header},start,end\n2024-03-14,8:00,15:00\n")[ANY_RECORDING]
        assert diary.spans == spans((f"{day} 08:00", f"{day} 15:00"))


def test_a_bedtime_after_midnight_keeps_its_hour_when_the_clocks_change(read):
    diary = read("date,start,end\n2024-03-30,0:30,8:00\n", timezone="Europe/Paris")[ANY_RECORDING]
    assert diary.on(Clock("unix"), *seconds("2024-03-30 12:00Z", "2024-03-31 12:00Z")) == spans(
        ("30 23:30", "31 06:00")
    )


def test_a_recordings_own_zone_outranks_the_one_given_for_the_study(read):
    diary = read("start,end\n2024-03-14 23:10,2024-03-15 07:00\n", timezone="Asia/Tokyo")[""]
    in_paris = spans(("14 22:10", "15 06:00"))
    assert diary.on(Clock("zoned", ((0.0, 3600),)), *DAY) == in_paris
    assert diary.on(Clock("unix"), *DAY, "Europe/Paris") == in_paris
    assert diary.on(Clock("unix"), *DAY, "UTC") == (IN_BED,)
    mixed = read("start,end\n2024-03-14 23:10,2024-03-15 06:00Z\n", timezone="Europe/Paris")[""]
    assert mixed.on(Clock("unix"), *DAY) == in_paris
