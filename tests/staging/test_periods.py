"""Mechanics, on invented days whose times in bed are known. Real people are in test_stage_real."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from wristsleep.core.errors import UsageError
from wristsleep.core.recording import HeartRate, Wrist
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.features.compute import compute_features
from wristsleep.features.traces import TRACE_COLUMNS
from wristsleep.staging.periods import find_periods
from wristsleep.staging.rest import best_path
from wristsleep.staging.rest_cues import rest_cues

HOUR = 120
SIGNALS = pytest.mark.parametrize("signals", ["heart motion", "heart", "motion"])


def invent(*parts, signals="heart motion", seed=0):
    """Return features for parts such as ("up", 3), ("bed", 8), ("gap", 1) or ("off", 2)."""
    random = np.random.default_rng(seed)
    kind = np.concatenate([np.full(round(hours * HOUR), name) for name, hours in parts])
    size, up = len(kind), kind == "up"
    bpm = np.where(up, 82, 57) + np.where(up, 7, 1.5) * random.normal(size=size)
    moved = random.random(size) < np.select([up, kind == "bed"], [0.9, 0.06])
    counts = moved * random.lognormal(5, 1, size)
    missing = np.where(kind == "gap", np.nan, 1)
    return dict.fromkeys(TRACE_COLUMNS, np.full(size, np.nan)) | {
        "quality_beats": np.zeros(size),
        "quality_motion": np.nan_to_num(missing) * ("motion" in signals),
        "heart_rate_mean_30s": bpm * missing * (1 if "heart" in signals else np.nan),
        "motion_counts_30s": counts * missing * (1 if "motion" in signals else np.nan),
        "motion_rotation_30s": np.full(size, np.nan),
        "quality_off_wrist": (kind == "off").astype(float),
    }


def hours(columns, **settings):
    periods = find_periods(columns, PeriodSettings(**settings))
    return [(period.start / HOUR, period.stop / HOUR) for period in periods]


def near(*spans):
    return [pytest.approx(span, abs=0.2) for span in spans]


@SIGNALS
@pytest.mark.parametrize("length_h", [0.75, 2, 8, 13])
def test_a_recording_made_in_bed_is_one_period(signals, length_h):
    assert hours(invent(("bed", length_h), signals=signals)) == [(0, length_h)]


@SIGNALS
@pytest.mark.parametrize("length_h", [0.5, 3, 10, 30])
def test_a_waking_recording_has_no_period(signals, length_h):
    assert hours(invent(("up", length_h), signals=signals)) == []


@SIGNALS
def test_waking_hours_around_a_night_are_left_out(signals):
    assert hours(invent(("up", 3), ("bed", 7), ("up", 2), signals=signals)) == near((3, 10))


@SIGNALS
def test_a_nap_is_a_period_of_its_own(signals):
    day = invent(("up", 5), ("bed", 1.5), ("up", 7), ("bed", 8), ("up", 3), signals=signals)
    assert hours(day) == near((5, 6.5), (13.5, 21.5))


def test_only_a_long_break_splits_a_night():
    assert hours(invent(("bed", 3), ("up", 0.75), ("bed", 4))) == [(0, 7.75)]
    split = invent(("bed", 3), ("up", 2), ("bed", 4))
    assert hours(split) == near((0, 3), (5, 9))
    assert hours(split, longest_break_min=150) == [(0, 9)]


def test_a_quiet_spell_before_bed_does_not_start_the_night():
    assert hours(invent(("up", 2), ("bed", 0.4), ("up", 0.8), ("bed", 7))) == near((3.2, 10.2))


@SIGNALS
@pytest.mark.parametrize("missing", ["gap", "off"])
def test_missing_time_neither_makes_nor_splits_nor_lengthens_a_night(signals, missing):
    assert hours(invent(("up", 3), (missing, 8), ("up", 3), signals=signals)) == []
    assert hours(invent(("bed", 3), (missing, 2), ("bed", 3), signals=signals)) == [(0, 8)]
    assert hours(invent((missing, 3), ("bed", 6), (missing, 3), signals=signals)) == near((3, 9))


def test_nights_without_the_day_between_them_stay_apart():
    assert hours(invent(("bed", 7), ("gap", 17), ("bed", 7))) == near((0, 7), (24, 31))


@SIGNALS
@pytest.mark.parametrize("missing", ["gap", "off"])
def test_a_device_worn_only_at_night_gives_every_night_whole(signals, missing):
    week = invent(*[("up", 0.25), ("bed", 7.75), (missing, 16)] * 7, signals=signals)
    assert hours(week) == [(24 * day, 24 * day + 8) for day in range(7)]


@SIGNALS
def test_nights_worn_alone_do_not_hide_the_one_whole_day(signals):
    nights = [("bed", 8), ("gap", 16)] * 5
    found = hours(invent(*nights, ("bed", 8), ("up", 16), ("bed", 8), signals=signals))
    assert found == near(*((24 * day, 24 * day + 8) for day in range(7)))


def test_heart_rate_that_is_sparse_by_day_gives_whole_nights():
    days = invent(*[("bed", 8), ("up", 16)] * 3, signals="heart")
    epoch = np.arange(72 * HOUR)
    days["heart_rate_mean_30s"][(epoch % (24 * HOUR) >= 8 * HOUR) & (epoch % 10 > 0)] = np.nan
    assert hours(days) == [pytest.approx((at, at + 8), abs=0.5) for at in (0, 24, 48)]


def test_counts_that_stay_at_zero_for_hours_are_not_sleep_without_a_heart():
    day = invent(("up", 2), ("bed", 6), ("up", 2))
    day["motion_counts_30s"][2 * HOUR : 8 * HOUR] = 0
    assert hours(day) == near((2, 8))
    day["heart_rate_mean_30s"][:] = np.nan
    assert hours(day) == []


@pytest.mark.parametrize("signals", ["heart motion", "motion"])
def test_an_hour_on_the_charger_is_not_a_nap(signals):
    day = invent(("up", 5), signals=signals)
    day["motion_counts_30s"][HOUR : 2 * HOUR] = 0
    day["heart_rate_mean_30s"][HOUR : 2 * HOUR] = np.nan
    assert hours(day) == []


def test_lying_awake_is_told_from_a_nap_by_small_turns_of_the_wrist():
    rest = invent(("up", 1), ("bed", 0.7), ("up", 1))
    assert hours(rest) == near((1, 1.7))
    assert hours(rest | {"motion_rotation_30s": 0.02 * (np.arange(324) % 3 == 0)}) == []


def test_a_still_wrist_beside_a_waking_heart_is_not_a_nap():
    day = invent(("up", 5))
    day["motion_counts_30s"][HOUR : 2 * HOUR] = 0
    assert hours(day) == []


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_the_count_scale_changes_nothing(scale):
    day = invent(("up", 8), ("bed", 8), ("up", 8), signals="motion")
    assert hours(day | {"motion_counts_30s": day["motion_counts_30s"] * scale}) == hours(day) != []


def test_counts_that_never_reach_zero_find_the_same_night():
    day = invent(("up", 8), ("bed", 8), ("up", 8), signals="motion")
    day["motion_counts_30s"] += np.random.default_rng(1).uniform(4, 8, 24 * HOUR)
    assert hours(day) == near((8, 16))


def test_step_counts_that_are_mostly_zero_by_day_do_not_make_the_day_a_night():
    day = invent(("up", 8), ("bed", 8), ("up", 8))
    day["motion_counts_30s"] *= np.random.default_rng(1).random(24 * HOUR) < 0.15
    assert hours(day | {"quality_motion": np.zeros(24 * HOUR)}) == near((8, 16))


@SIGNALS
def test_a_whole_day_in_bed_is_one_period(signals):
    assert hours(invent(("bed", 24), signals=signals)) == [(0, 24)]
    assert hours(invent(("bed", 20), ("up", 4), signals=signals)) == near((0, 20))


def test_a_night_of_rare_movements_stands_out_from_counts_that_never_reach_zero():
    night, random = invent(("bed", 8), signals="motion"), np.random.default_rng(1)
    night["motion_counts_30s"] = random.uniform(4, 8, 8 * HOUR)
    night["motion_counts_30s"][60::120] = 500
    assert hours(night) == [(0, 8)]


def test_waking_hours_at_nearly_the_rate_of_the_night_are_told_by_their_wandering():
    day = invent(("up", 3), ("bed", 7), signals="heart")
    day["heart_rate_mean_30s"][: 3 * HOUR] -= 82 - 67
    assert hours(day) == [pytest.approx((3, 10), abs=0.3)]


@pytest.mark.parametrize("step_s", [1, 5])
@pytest.mark.parametrize(
    ("bpm", "cycle_bpm", "expected"),
    [(82, 0, []), (55, 0, [(0, 3)]), (82, 5, [(0, 3)])],
    ids=["waking", "slow", "apnoea"],
)
def test_noise_about_a_waking_rate_is_no_calm_heart(step_s, bpm, cycle_bpm, expected):
    time_s = np.arange(0.0, 3 * 3600, step_s)
    cycles = cycle_bpm * np.sin(2 * np.pi * time_s / 45)
    rate = HeartRate(time_s, np.random.default_rng(0).normal(bpm + cycles, 3))
    assert hours(compute_features(Wrist(heart_rate=rate), 0, 3 * HOUR)) == expected


@SIGNALS
def test_sixty_days_give_sixty_nights_although_the_heart_rate_drifts(signals):
    days = invent(*[("up", 8), ("bed", 7), ("up", 9)] * 60, signals=signals)
    days["heart_rate_mean_30s"] *= np.linspace(0.85, 1.25, 60 * 24 * HOUR)
    found = np.array(hours(days))
    assert found.shape == (60, 2)
    assert np.median(np.abs(found - 24 * np.arange(60)[:, None] - [8, 15])) < 0.15


@given(
    st.lists(
        st.tuples(st.sampled_from(["up", "bed", "gap", "off"]), st.floats(0.005, 6)),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(["heart motion", "heart", "motion", ""]),
)
def test_periods_are_in_order_and_hold_data(parts, signals):
    columns = invent(*parts, signals=signals)
    periods = find_periods(columns, PeriodSettings())
    bounds = [0, *(edge for p in periods for edge in (p.start, p.stop))]
    assert bounds == sorted(bounds)
    assert bounds[-1] <= len(columns["quality_off_wrist"])
    assert not periods or (signals and any(name == "bed" for name, _ in parts))


@given(st.lists(st.tuples(st.floats(-15, 15), st.floats(0, 20)), min_size=1, max_size=8))
def test_the_path_is_the_best_of_all_paths(epochs):
    evidence, costs = np.array(epochs).T

    def worth(path):
        return np.dot(path, evidence) - np.dot(np.abs(np.diff(path)), costs[1:])

    best = max(map(worth, itertools.product([0, 1], repeat=len(evidence))))
    assert worth(best_path(evidence, costs).astype(int)) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("day_bpm", [66, 72])
@pytest.mark.parametrize("bed_at_h", [8, 20], ids=["first", "last"])
def test_a_sedentary_week_of_steps_is_told_by_the_persons_own_contrast(day_bpm, bed_at_h):
    """Hours pass without a step, at a calm rate that another person has in sleep."""
    random, hour = np.random.default_rng(0), np.arange(7 * 24 * HOUR) / HOUR
    bed = (hour - bed_at_h) % 24 < 8
    walks = np.repeat(random.random(len(bed) // 6) < np.where(bed[::6], 0.002, 0.04), 6)
    drift = np.convolve(random.normal(size=len(bed)), np.ones(9) / 3, "same")
    week = invent(("up", 7 * 24)) | {
        "heart_rate_mean_30s": np.where(bed, 60 + drift, day_bpm + 1.5 * drift) + 20 * walks,
        "motion_counts_30s": np.where(walks, 40.0, np.nan),
        "quality_motion": np.zeros(len(bed)),
    }
    detected = np.zeros(len(bed), bool)
    for period in find_periods(week, PeriodSettings()):
        detected[period] = True
    assert cohen_kappa_score(detected, bed) > 0.85


def test_an_hour_between_a_nights_few_steps_is_stiller_than_an_hour_between_walks():
    def stillness(walk_min):
        moved = np.arange(10 * HOUR) % (HOUR + 2 * walk_min) >= HOUR
        day = invent(("bed", 10)) | {"motion_counts_30s": 20.0 * moved}
        return np.median(rest_cues(day).values[:, 0])

    assert stillness(walk_min=1) == pytest.approx(np.log(HOUR * np.sqrt(3 / 5)), abs=0.05)
    assert stillness(walk_min=5) == pytest.approx(np.log(HOUR * np.sqrt(1 / 5)), abs=0.05)


@pytest.mark.parametrize("every_min", [2, 5, 10])
def test_steps_and_spot_checks_of_the_heart_show_the_nights(every_min):
    days = invent(*[("up", 8), ("bed", 8), ("up", 8)] * 3)
    days["heart_rate_mean_30s"][np.arange(72 * HOUR) % (2 * every_min) > 0] = np.nan
    days["motion_counts_30s"] *= np.arange(72 * HOUR) // (8 * HOUR) % 3 != 1
    assert hours(days | {"quality_motion": np.zeros(72 * HOUR)}) == near(
        (8, 16), (32, 40), (56, 64)
    )


def test_a_device_that_is_handled_now_and_then_before_it_is_worn_is_not_asleep():
    days = invent(("bed", 7), ("up", 9), ("bed", 8), ("up", 8), signals="motion")
    days["motion_counts_30s"][HOUR : round(3.5 * HOUR)] = 0
    assert hours(days) == near((16, 24))


def test_a_device_that_is_knocked_on_its_table_now_and_then_is_not_asleep():
    days = invent(("up", 12), ("bed", 8), ("up", 8), ("bed", 12), ("up", 8), signals="motion")
    days["motion_counts_30s"][28 * HOUR : 40 * HOUR] = 50 * (np.arange(12 * HOUR) % 200 == 100)
    assert hours(days) == near((12, 20))


def test_a_negative_length_is_refused():
    with pytest.raises(UsageError, match=r"periods\.shortest_min"):
        PeriodSettings(shortest_min=-1)
