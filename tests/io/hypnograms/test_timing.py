"""Rows of stages are placed by their times, however a table writes them."""

import datetime
import json

import pytest

from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import LABELS
from wristsleep.io.hypnograms import read_hypnogram
from wristsleep.io.nights.reader import read_nights
from wristsleep.io.tables.sources import Source

START = datetime.datetime(2024, 3, 14, 23, 55)
BOUTS = [(0, 300, "Wake"), (300, 90, "N1"), (390, 600, "N2"), (990, 30, "REM")]
NIGHT = [stage for _, length_s, stage in BOUTS for _ in range(length_s // 30)]


@pytest.fixture(params=["beside a recording", "alone"])
def read(request, tmp_path):
    def read(header, rows, name="hypnogram.csv"):
        path = tmp_path / name
        path.write_text("\n".join([header, *rows]))
        if request.param == "alone":
            hypnogram = read_nights(path)[0].hypnogram
        else:
            hypnogram = read_hypnogram(Source(path), ReadingSettings())[0]
        return [LABELS[stage] for stage in hypnogram.stages]

    return read


def bouts(row):
    for start_s, length_s, stage in BOUTS:
        start, length = START + datetime.timedelta(seconds=start_s), datetime.timedelta(0, length_s)
        seconds = {"start_s": start_s, "length_s": length_s, "end_s": start_s + length_s}
        yield row.format(start=start, length=length, end=start + length, stage=stage, **seconds)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("from,to,stage", "{start_s},{end_s},{stage}"),
        ("onset,offset,stage", "{start_s},{end_s},{stage}"),
        ("start,length,stage", "{start_s},{length_s},{stage}"),
        ("startDate,endDate,stage", "{start},{end},{stage}"),
        ("Start,Duration,Stage", "{start},{length},{stage}"),
        ("Date,stage", "{start},{stage}"),
        ("time,stage", "{start_s},{stage}"),
        (
            "Date, Time, Recording onset, Duration, Annotation, Linked channel",
            "{start:%d.%m.%y}, {start:%H.%M.%S}, {start_s}, {length_s}, Sleep stage {stage}, ",
        ),
    ],
)
def test_bouts_last_as_long_as_they_say(read, header, row):
    assert read(header, bouts(row)) == NIGHT


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("wann,stage", "{start_s},{stage}"),
        ("wann,stage", "{start},{stage}"),
        ("duration,stage", "{length_s},{stage}"),
    ],
)
def test_rows_are_not_counted_beside_times_that_were_not_understood(read, header, row):
    with pytest.raises(WristsleepError, match=f"'{header.split(',')[0]}' seems to time"):
        read(header, bouts(row))


def test_one_damaged_cell_does_not_hide_a_column_of_times(read):
    with pytest.raises(WristsleepError, match="'wann' seems to time"):
        read("wann,stage", [*bouts("{start},{stage}"), "00:,W"])


def test_a_row_number_and_a_measurement_are_not_times(read):
    rows = [f"{row},{60 + row % 3},{stage}" for row, stage in enumerate(NIGHT)]
    assert read("n,pulse,stage", rows) == NIGHT


def test_a_list_of_changes_may_pass_from_stage_3_to_stage_4(read):
    changes = zip([0, 1, 3, 9, 12, 13, 20, 22, 30], "W123432RW", strict=True)
    stages = read("time,stage", [f"{30 * epoch},Stage {stage}" for epoch, stage in changes])
    assert (stages.count("Deep"), stages.count("Unscored")) == (11, 0)


@pytest.mark.parametrize("level", [str, lambda text: {"Description": text}])
def test_a_sidecar_may_describe_its_levels(read, tmp_path, level):
    meanings = {"0": "Wake", "2": "NREM stage 2", "4": "Rapid eye movement"}
    sidecar = {"stage": {"Levels": {code: level(text) for code, text in meanings.items()}}}
    (tmp_path / "a_events.json").write_text(json.dumps(sidecar))
    rows = ["0\t30\t0", "30\t30\t2", "60\t30\t4"]
    assert read("onset\tduration\tstage", rows, "a_events.tsv") == ["Wake", "N2", "REM"]


def test_an_index_without_a_name_times_the_rows_or_is_refused(read):
    assert read(",stage", bouts("{start},{stage}")) == NIGHT
    assert read(",stage", [f"{row},{stage}" for row, stage in enumerate(NIGHT)]) == NIGHT
    with pytest.raises(WristsleepError, match="seems to time"):
        read(",stage", bouts("{start_s},{stage}"))


def test_a_bout_without_its_length_lasts_until_the_next(read):
    rows = list(bouts("{start},{length_s},{stage}"))
    assert read("time,duration,stage", [rows[0].replace(",300,", ",,"), *rows[1:]]) == NIGHT


def test_times_with_thousands_points_do_not_vanish_into_the_first_epoch(read):
    rows = [f"{30 * epoch:,}\tW".replace(",", ".") for epoch in range(36)]
    with pytest.raises(WristsleepError, match="not evenly spaced"):
        read("time\tstage", rows)


def test_names_with_spaces_are_not_cut_where_tabs_divide_them(read):
    rows = bouts("{start}\t{end}\t{stage}\t{length_s}")
    assert read("Start Time\tEnd Time\tEvent\tDuration", rows) == NIGHT
