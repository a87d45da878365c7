"""Ordinary slips give the true night, or a message that names the cause."""

import gzip
import json
import logging
import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.io.devices import exports
from tests.io.study.nights import DAY_S, START_S, heart_rate, motion, rates, recordings, save
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.nights.reader import read_nights
from wristsleep.io.study.reader import read_wrists
from wristsleep.io.tables.reader import read_table
from wristsleep.io.tables.totals import summary_rows

RATE, MOTION = heart_rate(0, hours=8), motion(0, hours=8)
ROWS = np.arange(len(MOTION))
BOUTS = np.random.default_rng(0).integers(9, 70, 20)
STAGES = np.repeat(["W", "N2", "N3", "REM"] * 5, BOUTS)


def wrist_of(folder, files):
    (wrist,) = read_wrists(save(folder, files), ReadingSettings())
    return wrist


def stepped(step_s, at=1500):
    return RATE.assign(time=RATE.time + step_s * (RATE.index >= at))


def dated(table, form="%Y-%m-%d %H:%M:%S"):
    return table.assign(time=pd.to_datetime(table.time, unit="s").dt.strftime(form))


@pytest.mark.parametrize("name", ["motion.csv", "log.csv"])
@pytest.mark.parametrize(
    "column",
    [{"activity": 10 * (ROWS // 23 % 4)}, {"count": 740 + ROWS * 7 % 20}, {"count": ROWS}],
    ids=["code", "samples in a bin", "row number"],
)
def test_a_column_alone_in_its_table_must_still_behave_like_movement(tmp_path, name, column):
    table = pd.DataFrame({"time": MOTION.time} | column)
    wrist = wrist_of(tmp_path, {"heart_rate.csv": RATE, name: table})
    assert wrist.motion is None
    assert "does not behave like movement" in wrist.notes[0]
    assert wrist.heart_rate.bpm.tolist() == RATE.bpm.tolist()
    with pytest.raises(WristsleepError, match="does not behave like movement"):
        read_wrists(tmp_path / name, ReadingSettings())


def test_movement_called_activity_is_kept(tmp_path):
    wrist = wrist_of(tmp_path, {"log.csv": MOTION.rename(columns={"counts": "activity"})})
    assert wrist.motion.counts.tolist() == MOTION.counts.tolist()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"heart_rate.csv": stepped(-32_831)}, "row 1,501: the time steps back"),
        ({"heart_rate.csv": dated(RATE, "2024-05-01 %H:%M:%S").sort_values("time")}, "one date"),
        (
            {
                "heart_rate.csv": RATE.assign(time=RATE.time - START_S),
                "motion.csv": MOTION.assign(time=ROWS),
            },
            "the motion seem to be epoch numbers",
        ),
    ],
)
def test_times_that_make_no_night_are_refused(tmp_path, files, cause):
    with pytest.raises(WristsleepError, match=cause):
        wrist_of(tmp_path, files)


@pytest.mark.parametrize(
    ("table", "note"),
    [
        (stepped(3600), "a gap of exactly 1 h"),
        (stepped(3333), ""),
        (RATE.assign(time=(RATE.time - START_S) / 60), "taken as seconds, so it lasts 8 min"),
        (pd.concat([RATE[1500:], RATE[:1500]]), ""),
        (pd.concat([RATE, RATE[:1].assign(time=START_S + 11 * 3600)]), "far from all the others"),
        (dated(RATE, "%Y%m%d%H%M%S%f"), ""),
        ("Exported by the watch's app\n\n" + RATE.to_csv(index=False, header=False), ""),
    ],
    ids=["forward", "gap", "minutes", "halves swapped", "stray", "microseconds", "title"],
)
def test_every_rate_is_read_and_any_doubt_is_named(tmp_path, table, note):
    wrist = wrist_of(tmp_path, {"heart_rate.csv": table})
    assert wrist.heart_rate.bpm.tolist() == RATE.bpm.tolist()
    assert [note in each for each in wrist.notes] == [True] * bool(note)


def test_an_unknown_header_is_no_title(tmp_path):
    with pytest.raises(WristsleepError, match="has no column 'time'"):
        wrist_of(tmp_path, {"heart_rate.csv": RATE.set_axis(["clk", "temp"], axis="columns")})


def test_a_small_gzip_of_repeated_intervals_is_refused_early(tmp_path):
    (tmp_path / "rr.txt.gz").write_bytes(gzip.compress(b"800\n810\n790\n" * 200_000))
    with pytest.raises(WristsleepError, match="repeats the same intervals"):
        read_wrists(tmp_path / "rr.txt.gz", ReadingSettings())


def test_a_stretch_in_which_an_export_has_two_sources_is_left_out(tmp_path):
    own = heart_rate(0, hours=24)
    other = heart_rate(3, START_S + 7205, hours=1)
    stamps = dated(pd.concat([own, other]), "%m/%d/%y %H:%M:%S")
    entries = [{"dateTime": at, "value": {"bpm": bpm}} for at, bpm in stamps.to_numpy()]
    wrist = wrist_of(tmp_path, {"heart_rate-2024-05-01.json": json.dumps(entries)})
    kept = own[own.time.isin(wrist.heart_rate.time_s)]
    assert wrist.heart_rate.bpm.tolist() == kept.bpm.tolist()
    assert len(kept) > 0.85 * len(own)
    assert "Two sources of heart rate" in wrist.notes[0]


def test_two_actigraphs_of_one_time_are_not_merged(tmp_path):
    for seconds in (3600, 7200):
        (tmp_path / "new").mkdir()
        exports.awd(tmp_path / "new", seconds)
        (tmp_path / "study/p").mkdir(parents=True, exist_ok=True)
        next((tmp_path / "new").iterdir()).rename(tmp_path / f"study/p/{seconds}.AWD")
        (tmp_path / "new").rmdir()
    with pytest.raises(WristsleepError, match="covers the same time"):
        recordings(tmp_path / "study")


@pytest.mark.parametrize("people", [2, 6])
def test_people_in_subfolders_on_one_night_are_not_devices(tmp_path, people):
    truth = {f"10{each}": heart_rate(each, hours=8) for each in range(people)}
    save(tmp_path, {f"ward/{name}/heart_rate.csv": own for name, own in truth.items()})
    assert rates(tmp_path) == {
        f"ward-{name}": (f"ward-{name}", own.bpm.tolist()) for name, own in truth.items()
    }


@pytest.mark.parametrize("wrong_s", [0, 3600])
def test_one_body_in_two_subfolders_is_two_devices(tmp_path, wrong_s):
    other = RATE[::6].assign(time=RATE.time + wrong_s, bpm=RATE.bpm + 2)
    save(tmp_path, {"anna/a/heart_rate.csv": RATE, "anna/b/heart_rate.csv": other})
    assert rates(tmp_path) == {"anna": ("anna", RATE.bpm.tolist(), other.bpm.tolist())}


def test_records_of_different_days_are_different_people(tmp_path):
    other = heart_rate(1, START_S + 6 * DAY_S)
    table = pd.concat([RATE.assign(record_id=1), other.assign(record_id=2)])
    assert rates(save(tmp_path, {"heart_rate.csv": table})) == {
        "1": ("1", RATE.bpm.tolist()),
        "2": ("2", other.bpm.tolist()),
    }


def test_a_hypnogram_without_a_header_may_have_a_title(tmp_path):
    rows = pd.DataFrame({"time": 30 * np.arange(len(STAGES)), "stage": STAGES})
    save(tmp_path, {"a.csv": rows, "b.csv": "Night 1\n" + rows.to_csv(index=False, header=False)})
    clean, titled = (night.hypnogram.stages.tolist() for night in read_nights(tmp_path))
    assert titled == clean
    assert len(clean) == len(STAGES)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("\n".join(np.repeat(STAGES, 2)), "change only every 2 rows"),
        (pd.DataFrame({"stage": ["W", "N2", "N3", "REM"] * 5, "n": BOUTS}), "'n' seems to time"),
    ],
)
def test_rows_that_are_not_epochs_are_not_counted_as_such(tmp_path, table, cause):
    with pytest.raises(WristsleepError, match=cause):
        read_nights(save(tmp_path, {"night.csv": table}) / "night.csv")


def test_a_slip_in_a_covariate_is_named_but_a_measurement_is_not(caplog):
    night = pd.DataFrame({"time": 30 * np.arange(len(STAGES)), "stage": STAGES, "age": "31"})
    table = pd.concat([night.assign(recording=name) for name in "ab"], ignore_index=True)
    table.loc[7, "age"] = "3l"
    with caplog.at_level(logging.WARNING):
        read_nights(table.assign(pulse=table.index % 9))
    (message,) = caplog.messages
    assert "'age' changes within a, as from '31' to '3l'" in message


@pytest.mark.parametrize("statistic", [np.sum, np.mean])
@pytest.mark.parametrize("at", [0, 4])
def test_each_subjects_own_total_is_no_night(statistic, at):
    nights = np.random.default_rng(0).normal(400, 30, (8, 4)).round()
    subjects = np.array([f"S{each}" for each in range(8)])
    values = np.insert(nights, at, statistic(nights, axis=1).round(1), axis=1)
    marked = summary_rows(subjects.repeat(5), values.ravel())
    assert np.flatnonzero(marked).tolist() == list(range(at, 40, 5))
    assert not summary_rows(subjects.repeat(4), nights.ravel()).any()


def test_all_is_nobody_among_numbered_subjects():
    subjects = np.array(["1", "1", "2", "2", "All", "All"])
    assert summary_rows(subjects, np.array([3.0, 9, 5, 7, 4, 8])).tolist() == [0, 0, 0, 0, 1, 1]


def test_a_stray_cell_far_out_in_an_open_document_is_refused_unread(tmp_path):
    sheet = (
        '<table:table table:name="a"><table:table-row table:number-rows-repeated="899999"/>'
        '<table:table-row><table:table-cell table:number-columns-repeated="701"/>'
        '<table:table-cell office:value-type="float" office:value="1"/></table:table-row>'
    )
    with zipfile.ZipFile(tmp_path / "table.ods", "w") as archive:
        archive.writestr("content.xml", sheet)
    with pytest.raises(WristsleepError, match="reaches to ZZ900000"):
        read_table(tmp_path / "table.ods")


def test_numbered_files_of_two_bodies_on_one_night_are_two_people(tmp_path):
    other = heart_rate(1, hours=8)
    assert rates(save(tmp_path, {"heart_rate_1.csv": RATE, "heart_rate_2.csv": other})) == {
        "1": ("1", RATE.bpm.tolist()),
        "2": ("2", other.bpm.tolist()),
    }


def test_a_row_of_totals_below_several_people_is_nobody(tmp_path):
    table = pd.concat([RATE.assign(id="a"), heart_rate(1).assign(id="b")])
    total = pd.DataFrame({"id": ["Total"], "time": table.time.sum(), "bpm": table.bpm.sum()})
    assert list(rates(save(tmp_path, {"heart_rate.csv": pd.concat([table, total])}))) == ["a", "b"]
