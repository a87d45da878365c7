from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from wristsleep.core.clock import TIME_OF_DAY, Clock, place
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.hypnograms import in_zone
from wristsleep.io.study.diary import read_diary
from wristsleep.io.timestamps.times import parse_times

NAMES = ("diary", "recording")


def seconds(text):
    return pd.Timestamp(text).timestamp()


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/St_Johns", "Australia/Lord_Howe"])
def test_local_times_become_unix_time_as_the_standard_library_has_it(zone):
    local_s = seconds("2024-03-01") + 1800.0 * np.arange(48 * 260)
    origin = datetime(1970, 1, 1, tzinfo=ZoneInfo(zone))
    expected = [(origin + timedelta(seconds=each)).timestamp() for each in local_s]
    assert Clock.of_zone(zone, local_s[0], local_s[-1]).to_unix(local_s).tolist() == expected


def test_a_time_in_the_repeated_hour_has_one_answer_by_every_route():
    written, first_pass_s = "2024-10-27 02:30", seconds("2024-10-27 00:30Z")
    paris = ReadingSettings(timezone="Europe/Paris")
    near = first_pass_s - 3600, first_pass_s + 8 * 3600
    _, recording = parse_times(["2024-10-27T02:59:59+02:00", "2024-10-27T02:00:00+01:00"])

    def by_diary(start, end, settings):
        (diary,) = read_diary(pd.DataFrame({"start": [start], "end": [end]}), settings).values()
        return diary.on(recording, *near)[0][0]

    hypnogram = Hypnogram(np.zeros(9, np.int8), seconds(written), clock=Clock("local"))
    answers = {
        by_diary(written, "2024-10-27 08:00", paris),
        by_diary(written, "2024-10-27 08:00", ReadingSettings()),
        by_diary("02:30", "08:00", ReadingSettings()),
        in_zone(hypnogram, "Europe/Paris").start_s,
        parse_times([written], paris)[0][0],
    }
    assert answers == {first_pass_s}


def test_times_of_day_that_fit_two_days_are_refused():
    with pytest.raises(WristsleepError, match="several days"):
        place([82_800, 108_000], TIME_OF_DAY, Clock("local"), (0, 3 * 86_400), NAMES)


def test_plain_seconds_join_dates_only_from_an_origin():
    assert place([30], Clock(), Clock("local"), (0, 0), NAMES, 1000).tolist() == [1030]
    with pytest.raises(WristsleepError, match="plain seconds"):
        place([30], Clock(), Clock("local"), (0, 0), NAMES)
