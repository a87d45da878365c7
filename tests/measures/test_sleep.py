import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.stages import SCHEMES, Stage
from wristsleep.measures.sleep import MEASURES, sleep_measures

W, LIGHT, DEEP, REM, N1, N2, NREM, SLEEP, GAP = Stage


def night(*bouts, epoch_s=30):
    stages, epochs = zip(*bouts, strict=True)
    return Hypnogram(np.repeat(np.array(stages, np.int8), epochs), epoch_s=epoch_s)


def undefined(measures):
    return {name for name, value in measures.items() if math.isnan(value)}


def test_every_measure_of_a_night_worked_by_hand():
    found = sleep_measures(
        night((W, 10), (N1, 4), (W, 2), (N2, 20), (DEEP, 30), (W, 4), (N2, 6), (REM, 20), (W, 4))
    )
    assert found == pytest.approx(
        {
            "tib_min": 50,
            "tst_min": 40,
            "efficiency_pct": 80,
            "spt_min": 43,
            "sol_min": 5,
            "lps_min": 8,
            "rem_latency_min": 33,
            "waso_min": 5,
            "waso_after_lps_min": 4,
            "final_wake_min": 2,
            "unscored_min": 0,
            "wake_min": 10,
            "n1_min": 2,
            "n2_min": 13,
            "light_min": 15,
            "deep_min": 15,
            "rem_min": 10,
            "nrem_min": 30,
            "n1_pct": 5,
            "n2_pct": 32.5,
            "light_pct": 37.5,
            "deep_pct": 37.5,
            "rem_pct": 25,
            "nrem_pct": 75,
            "awakenings": 2,
            "transitions": 8,
            "wake_bout_mean_min": 1.5,
            "sleep_bout_mean_min": 40 / 3,
            "sleep_bout_max_min": 25,
            "n1_bout_mean_min": 2,
            "n2_bout_mean_min": 6.5,
            "light_bout_mean_min": 5,
            "deep_bout_mean_min": 15,
            "rem_bout_mean_min": 10,
            "nrem_bout_mean_min": 10,
        }
    )


@pytest.mark.parametrize(("epoch_s", "needed"), [(30, 20), (4, 150), (60, 10), (45, 14)])
def test_persistent_sleep_takes_ten_unbroken_minutes_at_any_epoch_length(epoch_s, needed):
    bouts = (W, 3), (SLEEP, needed - 1), (W, 1), (SLEEP, needed)
    found = sleep_measures(night(*bouts, epoch_s=epoch_s))
    assert found["lps_min"] == pytest.approx((3 + needed) * epoch_s / 60)
    assert "lps_min" in undefined(sleep_measures(night(*bouts[:3], epoch_s=epoch_s)))


def test_a_night_without_sleep_has_no_latency_and_no_shares():
    found = sleep_measures(night((W, 100)))
    assert (found["tst_min"], found["efficiency_pct"], found["wake_min"]) == (0, 0, 50)
    assert {"sol_min", "lps_min", "waso_min", "rem_pct", "awakenings"} <= undefined(found)


def test_a_night_that_nobody_scored_has_only_a_length():
    assert undefined(sleep_measures(night((GAP, 9)))) == set(MEASURES) - {"tib_min", "unscored_min"}


def test_stages_that_the_labels_do_not_tell_apart_are_undefined_and_not_zero():
    assert {"rem_min", "deep_min", "rem_latency_min"} <= undefined(
        sleep_measures(night((SLEEP, 9)))
    )
    three = sleep_measures(night((NREM, 8), (REM, 2)))
    assert three["rem_pct"] == 20
    assert {"light_min", "deep_min"} <= undefined(three)
    four = sleep_measures(night((LIGHT, 9)))
    assert four["deep_min"] == four["rem_min"] == 0
    assert {"n1_min", "rem_latency_min", "deep_bout_mean_min"} <= undefined(four)


def test_unscored_time_is_neither_sleep_nor_wake_and_ends_a_bout():
    found = sleep_measures(night((N2, 15), (GAP, 4), (N2, 15), (W, 1), (GAP, 2), (W, 1), (N2, 2)))
    assert (found["tst_min"], found["waso_min"], found["unscored_min"]) == (16, 1, 3)
    assert (found["awakenings"], found["transitions"], found["sleep_bout_max_min"]) == (1, 2, 7.5)
    assert "lps_min" in undefined(found)


@given(st.lists(st.tuples(st.sampled_from(SCHEMES[5]), st.integers(1, 30))))
def test_the_parts_of_a_night_add_up(bouts):
    found = sleep_measures(night(*bouts, (N2, 1), *bouts))
    assert found["sol_min"] + found["tst_min"] + found["waso_min"] == found["tib_min"]
    assert found["sol_min"] + found["spt_min"] + found["final_wake_min"] == found["tib_min"]
    assert found["light_pct"] + found["deep_pct"] + found["rem_pct"] == pytest.approx(100)
