import math
from dataclasses import replace

import numpy as np

from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.settings import Settings
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.core.stages import Stage
from wristsleep.core.validity import Validity
from wristsleep.measures.sleep import night_measures
from wristsleep.measures.table import nights_table
from wristsleep.measures.validity import night_validities, valid_nights

SETTINGS = PeriodSettings()


def night(*bouts, at_h=23, clock="local"):
    """Return a night of bouts such as (Stage.WAKE, 20), in minutes."""
    stages = np.concatenate([np.full(2 * minutes, stage, np.int8) for stage, minutes in bouts])
    return Night("r", "s", Hypnogram(stages, 3600.0 * at_h, clock=Clock(clock)))


def test_a_trackers_naps_are_told_from_its_main_sleeps():
    logged = [(23, 400), (38, 60), (47, 150), (61, 200), (71, 420), (110, 50)]
    nights = [night((Stage.SLEEP, minutes), at_h=at_h) for at_h, minutes in logged]
    kinds = [each.kind for each in night_validities(nights, SETTINGS)]
    assert kinds == ["main", "nap", "main", "nap", "main", "nap"]
    assert valid_nights(nights, SETTINGS) == (nights[::2], {"nap": 3})


def test_periods_without_dates_are_all_main_sleeps():
    nights = [night((Stage.SLEEP, minutes), at_h=0, clock="seconds") for minutes in (30, 400)]
    assert valid_nights(nights, SETTINGS) == (nights, {})


def test_holes_in_a_scoring_spoil_it_and_an_unscored_tail_does_not():
    holed = night((Stage.LIGHT, 150), (Stage.UNSCORED, 100), (Stage.LIGHT, 150))
    tailed = night((Stage.LIGHT, 300), (Stage.UNSCORED, 100))
    assert valid_nights([holed], SETTINGS) == ([], {"gaps": 1})
    assert valid_nights([tailed], SETTINGS) == ([tailed], {})
    assert valid_nights([holed], PeriodSettings(most_unscored_pct=30)) == ([holed], {})


def test_a_scored_hypnogram_keeps_its_measures_whatever_its_flags():
    holed = night((Stage.LIGHT, 150), (Stage.UNSCORED, 100), (Stage.LIGHT, 150))
    (row,) = nights_table([holed], Settings()).itertuples()
    assert (row.valid, row.tst_min, row.efficiency_pct) == (False, 300, 75)


def test_a_latency_that_spans_missing_data_is_undefined():
    bouts = (Stage.WAKE, 20), (Stage.LIGHT, 40), (Stage.UNSCORED, 30), (Stage.REM, 340)
    columns = night_measures([replace(night(*bouts), validity=Validity())])
    measures = {name: values.item() for name, values in columns.items()}
    assert (measures["sol_min"], measures["efficiency_pct"]) == (20, 95)
    assert math.isnan(measures["rem_latency_min"])
