"""Intervals and accuracy per night, against simulated nights whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import linregress

from wristsleep.core.accuracy import INTERVAL_MEASURES
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import Stage
from wristsleep.measures.sleep import sleep_measures
from wristsleep.staging.intervals import intervals_table
from wristsleep.validation.night_errors import (
    HeldOutNight,
    fit_intervals,
    held_out_errors,
    measure_accuracy,
)


def hypnogram(wake_logit, epochs, random):
    """A fifth of the wake comes before sleep, and the rest after it."""
    wake = round(epochs / (1 + np.exp(-wake_logit)))
    sleep = random.multinomial(epochs - wake, random.dirichlet([12, 4, 5]))
    counts = [wake // 5, *sleep, wake - wake // 5]
    return Hypnogram(np.repeat(np.int8([0, 1, 2, 3, 0]), counts))


def nights(count, seed, noise=0.4, kind="rate", cohort="", shift=0.0):
    """The estimate keeps half of each person's departure from the usual share of wake."""
    random, made = np.random.default_rng(seed), []
    for number, truth in enumerate(random.normal(-1.5 + shift, 0.8, count)):
        estimate = -1.5 + (truth + 1.5 - shift) / 2 + random.normal(0, noise)
        sides = [hypnogram(logit, 960, random) for logit in (estimate, truth)]
        night = Night(f"n{number}", f"{kind}{number}", sides[0], reference=sides[1])
        made.append(HeldOutNight(night, kind, cohort))
    return made


@pytest.fixture(scope="module")
def strangers():
    return nights(300, 99)


@pytest.fixture(scope="module")
def errors():
    return held_out_errors(nights(60, 0))


def night_intervals(night, errors):
    return intervals_table([night], ["rate"], errors).iloc[0].dropna()


def check(fit, others):
    """Return the share of TSTs that the intervals hold, and their mean width."""
    ends = np.array([each.terms("tst_min").interval(fit) for each in others])
    truth = np.array([each.measures[0]["tst_min"] for each in others])
    return np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])), np.diff(ends).mean()


def test_intervals_hold_nine_nights_in_ten_and_are_wider_from_fewer_people(strangers):
    results = {
        people: np.mean(
            [
                check(fit_intervals(nights(people, seed), "tst_min")["rate"], strangers[:150])
                for seed in range(draws)
            ],
            axis=0,
        )
        for people, draws in ((3, 30), (8, 15), (100, 3))
    }
    assert all(0.85 <= held <= 0.96 for held, _ in results.values()), results
    assert results[3][1] > results[8][1] > results[100][1]


def test_differences_between_cohorts_widen_the_interval(strangers):
    def width(shifts):
        pooled = [
            each
            for seed, shift in enumerate(shifts)
            for each in nights(30, seed, cohort=str(seed), shift=shift)
        ]
        return check(fit_intervals(pooled, "tst_min")["rate"], strangers[:50])[1]

    assert width([-0.8, 0, 0.8]) > 1.3 * width([0, 0, 0])


def test_a_poorer_kind_of_input_gets_wider_intervals(strangers):
    fits = fit_intervals([*nights(80, 1, 0.1, "beats"), *nights(80, 2, 0.8, "motion")], "tst_min")
    assert check(fits["motion"], strangers[:50])[1] > 1.3 * check(fits["beats"], strangers[:50])[1]


def test_short_unsure_and_broken_nights_get_wider_intervals(errors, strangers):
    def width(night):
        ends = night_intervals(night, errors)
        return ends["efficiency_pct_high"] - ends["efficiency_pct_low"]

    night = strangers[0].night
    stages = night.hypnogram.stages
    assert width(replace(night, hypnogram=Hypnogram(stages[::8]))) > 1.3 * width(night)
    sure = np.eye(4)[stages]
    unsure = np.tile(sure.mean(axis=0), (len(stages), 1))
    assert width(replace(night, probabilities=unsure)) > width(replace(night, probabilities=sure))
    gap = np.where(np.arange(len(stages)) // 300 == 1, np.int8(Stage.UNSCORED), stages)
    assert width(replace(night, hypnogram=Hypnogram(gap))) > width(night)


@given(st.lists(st.tuples(st.sampled_from([0, 1, 2, 3, 8]), st.integers(1, 600)), min_size=1))
def test_any_nights_intervals_hold_its_estimates_within_the_possible_range(errors, bouts):
    stages, lengths = zip(*bouts, strict=True)
    night = Night("n", "n", Hypnogram(np.repeat(np.int8(stages), lengths)))
    ends, measures = night_intervals(night, errors), sleep_measures(night.hypnogram, 4)
    for name in INTERVAL_MEASURES:
        assert (f"{name}_low" in ends) == np.isfinite(measures[name])
        if f"{name}_low" in ends:
            most = 100 if name.endswith("pct") else measures["tib_min"]
            assert (
                0 <= ends[f"{name}_low"] <= round(measures[name], 4) <= ends[f"{name}_high"] <= most
            )


def test_richer_input_borrows_the_intervals_of_poorer_and_never_the_reverse(errors, strangers):
    kinds = ["rate", "beats+motion", "motion", ""]
    table = intervals_table([strangers[0].night] * 4, kinds, errors)
    assert table.iloc[0].equals(table.iloc[1])
    assert table["tst_min_low"].isna().tolist() == [False, False, True, True]


def test_accuracy_is_scipys_regression_of_the_estimate_on_psg(strangers):
    truth, estimate = np.array([[side["waso_min"] for side in e.measures] for e in strangers]).T
    accuracy, line = measure_accuracy(strangers)["waso_min"], linregress(truth, estimate)
    assert (accuracy.slope, accuracy.correlation) == pytest.approx(line[0:3:2], abs=1e-3)
    assert accuracy.mean_error == pytest.approx(np.abs(estimate - truth).mean(), abs=1e-3)
    assert accuracy.constant_error == pytest.approx(
        np.abs(truth - np.median(truth)).mean(), rel=0.01
    )


def test_knowing_only_the_time_in_bed_is_no_accuracy():
    random, made = np.random.default_rng(0), []
    for number, epochs in enumerate(random.integers(400, 1100, 200)):
        estimate, truth = (hypnogram(random.normal(-2, 0.3), epochs, random) for _ in range(2))
        made.append(HeldOutNight(Night("n", str(number), estimate, reference=truth), "rate"))
    accuracy = measure_accuracy(made)["tst_min"]
    assert abs(accuracy.slope) < 0.2
    assert accuracy.constant_error < accuracy.mean_error
