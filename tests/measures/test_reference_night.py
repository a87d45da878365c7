"""`<measure>_reference` is what PSG gives for the night, wherever the wrist puts its ends."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from wristsleep import summarize
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import Stage
from wristsleep.measures.nights import cut, reference_night

# Two hours without PSG, 40 min to fall asleep, 6 h asleep around 30 min awake, and 20 min awake.
PSG = np.repeat(
    ["Unscored", "Wake", "Light", "Wake", "REM", "Wake", "Unscored"],
    [240, 80, 600, 60, 120, 40, 240],
)
MEASURES = [f"{name}_min_reference" for name in ("tib", "sol", "tst", "waso")]


def by_psg(*periods, reference=PSG):
    period = np.full(len(reference), np.nan)
    for number, (start, stop) in enumerate(periods, 1):
        period[start:stop] = number
    epochs = {"recording": "r", "time": 30 * np.arange(len(period)), "period": period}
    nights = summarize(pd.DataFrame(epochs | {"stage": "Light", "reference": reference}))
    return nights.reindex(columns=MEASURES).to_numpy(float).tolist()


@pytest.mark.parametrize("period", [(240, 1140), (310, 920), (200, 1160), (100, 1300)])
def test_the_wrists_bounds_do_not_move_psgs_measures(period):
    assert by_psg(period) == [[450, 40, 360, 50]]


def test_a_night_that_the_wrist_splits_has_its_psg_once():
    first, second = by_psg((310, 920), (980, 1110))
    assert (first, second[2]) == ([450, 40, 360, 50], 60)


def test_a_psg_that_covers_little_of_the_period_gives_nothing():
    cut_short = np.where(np.arange(len(PSG)) < 600, PSG, "Unscored")
    assert np.isnan(by_psg((240, 1140), reference=cut_short)).all()


def test_a_reference_that_covers_the_day_too_is_measured_within_the_period():
    all_day = np.append(np.where(PSG == "Unscored", "Wake", PSG), ["Wake"] * 1200)
    assert by_psg((300, 1120), reference=all_day) == [[410, 10, 360, 40]]


def test_a_diarys_times_hold_for_psg_too():
    whole = Hypnogram(np.full(900, Stage.LIGHT, np.int8))
    within = cut(whole, slice(100, 800))
    night = Night("r", "s", within, reference=within, whole_reference=whole)
    assert len(reference_night(night)) == 900
    assert len(reference_night(replace(night, bounds_source="diary"))) == 700
