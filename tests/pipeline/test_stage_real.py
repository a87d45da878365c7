"""Sleep periods of real people. scripts/check_periods.py measures the rest."""

import pandas as pd
import pytest

from wristsleep.pipeline.stage import stage


@pytest.fixture(scope="module")
def mmash(data):
    in_bed = pd.read_csv(data / "studies/mmash-in-bed.csv", index_col=0, parse_dates=[1, 2])
    return stage(data / "studies/mmash", jobs=1), in_bed


def test_the_main_period_lies_within_half_an_hour_of_the_time_in_bed(mmash):
    result, in_bed = mmash
    main = result.nights.sort_values("tib_min").groupby("recording").last()
    for bound in ("start", "end"):
        errors = (pd.to_datetime(main[bound]) - in_bed[bound]).abs()
        assert errors.median(skipna=False) <= pd.Timedelta(minutes=30)


def test_time_out_of_bed_is_wake(mmash):
    result, in_bed = mmash
    epochs = result.epochs.join(in_bed, on="recording").query("stage != 'Unscored'")
    up = epochs[~pd.to_datetime(epochs.time).between(epochs.start, epochs.end)]
    assert (up.stage == "Wake").mean() >= 0.95


@pytest.mark.parametrize("study", ["sleep-accel", "slpdb"])
def test_a_night_in_the_laboratory_is_one_period_that_holds_its_sleep(data, study):
    result = stage(data / "studies" / study, jobs=1)
    assert set(result.recordings.periods) == {1}
    assert result.recordings.message.str.contains("trained on").all()
    asleep = result.epochs.query("reference not in ['Wake', 'Unscored'] and stage != 'Unscored'")
    assert asleep.period.notna().mean() > 0.995


@pytest.mark.parametrize("person", ["P02", "P04"])
def test_a_waking_hour_of_raw_ppg_holds_no_sleep(data, person):
    stages = stage(data / "signals/galaxyppg" / person / "ppg.csv").epochs.stage
    assert set(stages) - {"Unscored"} == {"Wake"}


def test_a_sedentary_wearers_fitbit_gives_a_night_a_day(data):
    """Constants were chosen on this export, so it detects regressions and validates nothing."""
    logs = pd.read_csv(data / "studies/fitbit-sleep-logs.csv", parse_dates=[1, 2])
    logged = logs.query("recording == 'sedentary' and asleep_min > 180")
    nights = stage(data / "studies/fitbit/sedentary.zip", jobs=1).nights
    assert len(nights) == len(logged)
    assert nights.valid.all()
    for bound in ("start", "end"):
        errors = nights[bound].dt.tz_localize(None) - logged[bound].to_numpy()
        assert errors.abs().median() <= pd.Timedelta(minutes=20)
