"""Counts per epoch, as ActiLife and Actiware write them in each country."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.io.devices import exports
from tests.io.devices.exports import START_S, actiware_text, grid, saved, written
from tests.io.devices.test_formats import assert_true, read
from wristsleep.core.errors import WristsleepError

SINCE_S = grid(3600, 1 / 15)


@pytest.mark.parametrize(
    ("names", "forms", "mark"),
    [
        (("Activity",), ("%m/%d/%Y", "%I:%M:%S %p"), ","),
        (("Status „Nicht am Handgelenk“", "Aktivität"), ("%d.%m.%Y", "%X"), ";"),
        (("Activité",), ("%d/%m/%Y", "%X"), ";"),
        (("腕から外れた状態", "アクティビティ"), ("%Y/%m/%d", "%X"), ","),
        (("Dejavnost",), ("%d/%m/%Y", "%H:%M"), "\t"),
    ],
)
def test_actiware_in_any_language_and_order_of_dates(names, forms, mark, tmp_path):
    wrist = read(saved(tmp_path / "a.csv", actiware_text(SINCE_S, names, forms, mark)))
    assert_array_equal(wrist.motion.time_s, START_S + SINCE_S)
    assert_array_equal(wrist.motion.counts, exports.counts(SINCE_S))
    off_s = START_S + SINCE_S[exports.counts(SINCE_S) == 7] if names[1:] else []
    assert wrist.off_wrist == tuple((start_s, start_s + 15) for start_s in off_s)


def test_actiware_dates_of_one_day_that_could_be_either_way_round_are_not_guessed(tmp_path):
    path = saved(tmp_path / "a.csv", actiware_text(SINCE_S + 600, forms=("%d/%m/%Y", "%X")))
    with pytest.raises(WristsleepError, match="--date-order"):
        read(path)
    assert read(path, date_order="dmy").motion.time_s[0] == START_S + 600


@pytest.mark.parametrize(("day", "shift_s"), [(29, 3600), (239, -3600)])
def test_the_hour_that_actiware_adds_for_daylight_saving_is_not_elapsed_time(
    day, shift_s, tmp_path
):
    elapsed_s = day * 86_400 + 60 + grid(5 * 3600, 1 / 60)
    shown_s = np.where(elapsed_s - elapsed_s[0] >= 9000 - shift_s / 2, shift_s, 0) + elapsed_s
    motion = read(saved(tmp_path / "a.csv", actiware_text(shown_s))).motion
    assert_array_equal(motion.time_s, START_S + elapsed_s)


def test_actiware_without_its_epochs_says_what_to_export(tmp_path):
    with pytest.raises(WristsleepError, match="epoch-by-epoch"):
        read(saved(tmp_path / "a.csv", actiware_text(np.empty(0))))


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("Date,Time", "%m/%d/%Y,%I:%M %p"),
        ("TimeStamp", "%Y-%m-%dT%XZ"),
        ("Date, Time", "%d/%m/%Y,%X"),
    ],
)
def test_actilife_counts_without_the_header(header, form, tmp_path):
    rows = zip(written(SINCE_S, form), exports.counts(SINCE_S), strict=True)
    content = "".join(f"{stamp},0,{n:.0f},0,3\n" for stamp, n in rows)
    wrist = read(saved(tmp_path / "a.csv", f"{header},Axis1,Axis2,Axis3,Steps\n{content}"))
    assert_true(wrist, "motion", 3600)
    assert (wrist.motion.bin_s, wrist.clock.kind) == (15, "local")
    assert_array_equal(wrist.motion.time_s, START_S + SINCE_S)


@pytest.mark.parametrize("missing", [slice(100, 110), slice(100, 340)])
def test_rows_that_were_deleted_from_actilife_counts_leave_a_gap(missing, tmp_path):
    since_s = np.delete(grid(7200, 1 / 15), missing)
    content = "".join(f"{stamp},5\n" for stamp in written(since_s, "%Y-%m-%d %X"))
    motion = read(saved(tmp_path / "a.csv", f"TimeStamp,axis1\n{content}")).motion
    assert_array_equal(motion.time_s, START_S + since_s)
    assert motion.bin_s == 15


@pytest.mark.parametrize("header", ["", exports.actilife_header("00:01:00")])
@pytest.mark.parametrize("cells", [("1.465", "207"), ("1,465", "207"), ("1465.000", "207.000")])
def test_a_mark_in_a_count_groups_thousands(header, cells, tmp_path):
    rows = f"Date;Time;Axis1\n2024-03-01;23:59;{cells[0]}\n2024-03-02;00:00;{cells[1]}\n"
    assert read(saved(tmp_path / "a.csv", header + rows)).motion.counts.tolist() == [1465, 207]


def test_awd_with_an_unknown_epoch_code_or_a_broken_row_is_refused(tmp_path):
    text = exports.awd(tmp_path, 120).read_text()
    with pytest.raises(WristsleepError, match=r"line 4: '3'"):
        read(saved(tmp_path / "wrist.AWD", text.replace(" 2 ", " 3 ")))
    with pytest.raises(WristsleepError, match="line 9: is not an activity count"):
        read(saved(tmp_path / "wrist.AWD", text.replace("14 ,", "l4 ,")))


def test_agd_is_left_as_it_was(tmp_path):
    (tmp_path / "50% #1?").mkdir()
    path = exports.agd(tmp_path / "50% #1?", 120)
    before = path.read_bytes()
    assert_true(read(path), "motion")
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)
