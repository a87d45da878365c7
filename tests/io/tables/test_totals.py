import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wristsleep.io.tables.totals import summary_rows

VALUES = np.array([402, 388, 451, 430, 365, 377, 412, 398.0])
LETTERS, NUMBERED = list("AABBCCDD"), [f"S{n}" for n in range(8)]


@pytest.mark.parametrize("names", [LETTERS, NUMBERED])
@pytest.mark.parametrize(
    "added",
    [
        {"Total": 1},
        {"Grand total:": VALUES.sum(), "AVERAGE": 403},
        {"Yhteensä": VALUES.sum()},
        {"Átlag": VALUES.mean().round(2)},
        {"M": 403, "SD": VALUES.std(ddof=1).round(1), "Max": 451, "n": 8},
    ],
)
def test_rows_that_sum_up_the_others_are_found_at_the_foot_or_the_head(names, added):
    subjects, values = np.array([*names, *added]), np.array([*VALUES, *added.values()])
    expected = [False] * 8 + [True] * len(added)
    assert summary_rows(subjects, values).tolist() == expected
    assert summary_rows(subjects[::-1], values[::-1]).tolist() == expected[::-1]


def test_subtotals_are_found_between_the_subjects():
    subjects = np.array(["A", "A", "A Total", "B", "B", "B Total"])
    assert summary_rows(subjects, np.array([1, 2, 3, 4, 5, 9.0])).tolist() == [0, 0, 1, 0, 0, 1]


@pytest.mark.parametrize(("name", "value"), [("E", 403), ("Max", 420), ("Summer", 9), ("SD", 380)])
def test_a_subject_is_kept_whose_name_or_value_only_resembles_a_total(name, value):
    assert not summary_rows(np.array([*LETTERS, name]), np.append(VALUES, value)).any()


@given(st.lists(st.integers(200, 600), min_size=1, max_size=30))
def test_numbered_subjects_with_ordinary_values_are_all_kept(values):
    subjects = np.array([f"P{n}" for n in range(len(values))])
    assert not summary_rows(subjects, np.array(values, float)).any()
