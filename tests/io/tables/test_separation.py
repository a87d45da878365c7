import numpy as np
import pytest

from wristsleep.io.tables.separation import (
    is_person_header,
    overlap_row,
    same_people,
    separating_columns,
)

RANDOM = np.random.default_rng(0)
TIME_S = 5.0 * np.arange(3000)
ANNA, BEN = (level + RANDOM.normal(0, 0.3, 3000).cumsum() for level in (55, 75))
ROWS = np.arange(3000)


@pytest.mark.parametrize(
    "order",
    [
        ROWS,
        ROWS[::-1],
        RANDOM.permutation(3000),
        np.r_[ROWS, ROWS[500:2500], ROWS],
        np.r_[ROWS[2000:], ROWS[:2000]],
        np.argsort(ROWS + 100 * (ROWS % 50 == 0)),
        np.argsort(ANNA.round(), kind="stable"),
    ],
)
def test_one_persons_rows_in_any_order_do_not_overlap(order):
    assert overlap_row(TIME_S[order], ANNA.round()[order]) is None


@pytest.mark.parametrize("back_s", [120, 3600, 3602.5, 10_000])
def test_the_row_at_which_a_clock_steps_back_is_found(back_s):
    assert overlap_row(TIME_S - back_s * (ROWS >= 2000), ANNA) == 2000


def separate(time_s, values, **columns):
    def is_mixed(rows):
        repeated = len(np.unique(time_s[rows])) < len(rows)
        return repeated or overlap_row(time_s[rows], values[rows]) is not None

    coded = {
        name: np.unique(np.asarray(c, str), return_inverse=True) for name, c in columns.items()
    }
    return separating_columns(coded, time_s, is_mixed, values)


@pytest.mark.parametrize("by_time", [False, True])
def test_the_column_that_resolves_an_overlap_splits_whatever_its_name(by_time):
    time_s, values = np.r_[TIME_S, TIME_S], np.r_[ANNA, BEN]
    columns = {
        "battery": np.arange(6000) // 1000,
        "noise": RANDOM.integers(0, 2, 6000),
        "zone": values // 4,
        "xq": np.repeat(["a", "b"], 3000),
    }
    order = np.argsort(time_s, kind="stable") if by_time else np.arange(6000)
    columns = {name: column[order] for name, column in columns.items()}
    assert separate(time_s[order], values[order], **columns) == ["xq"]
    del columns["xq"]
    assert separate(time_s[order], values[order], **columns) == []


def test_without_an_overlap_only_a_column_of_people_splits():
    time_s, values, who = np.r_[TIME_S, TIME_S + 86_400], np.r_[ANNA, BEN], np.repeat([1, 2], 3000)
    assert separate(time_s, values, night=who, USUBJID=who) == ["USUBJID"]
    assert separate(time_s, values, night=who, xq=np.char.add("P", who.astype(str))) == ["xq"]
    assert separate(time_s, values, night=who, id=np.arange(6000)) == []


@pytest.mark.parametrize("label", [ROWS % 2, ROWS // 1500, RANDOM.integers(0, 3, 3000)])
def test_a_label_on_one_signal_is_no_person_though_called_id(label):
    assert separate(TIME_S, ANNA, id=label) == []


def test_a_column_that_changes_with_daylight_saving_is_no_person():
    time_s = TIME_S - 3600 * (ROWS >= 1500)
    assert separate(time_s, ANNA, is_dst=ROWS < 1500) == []


def test_people_and_their_nights_take_two_columns():
    time_s, values = np.tile(TIME_S, 4), np.r_[ANNA, ANNA[::-1], BEN, BEN[::-1]]
    columns = {"night": np.repeat([1, 2, 1, 2], 3000), "user_id": np.repeat([7, 8], 6000)}
    assert separate(time_s, values, **columns) == ["user_id", "night"]


def test_names_of_people_and_of_their_columns():
    assert all(map(is_person_header, ["Id", "patient_id", "Participant No.", "USUBJID", "name"]))
    assert not any(map(is_person_header, ["device_id", "valid", "subjective", "site"]))
    assert same_people(["P 01", "p01", "P02"]) == {"P 01": "P 01", "p01": "P 01", "P02": "P02"}
