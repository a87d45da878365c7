from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings import Settings
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.dynamics.fragmentation.design import BlockDesign
from wristsleep.dynamics.fragmentation.model import HiddenMarkovModel
from wristsleep.pipeline.fragmentation.tables import exposure_source, read_study

SETTINGS, DRUG = ReadingSettings(), HiddenMarkovModel(drug_effect="linear")
WITH_GAPS = Settings(periods=PeriodSettings(most_unscored_pct=50))
WAKE = [5.0, 5, 0, 0, 5, 0]
EVENING = pd.Timestamp("2024-03-01 23:50")


def blocks(**columns):
    return pd.DataFrame({"recording": "a", "time": 300 * np.arange(6), "wake_min": WAKE, **columns})


def epochs(**columns):
    """The same recording as stages, in epochs of 30 s."""
    table = blocks(**columns).loc[np.repeat(range(6), 10)].assign(time=30 * np.arange(60))
    return table.assign(stage=np.where(table.pop("wake_min"), "W", "N2"))


def dated(table):
    return table.assign(time=(EVENING + pd.to_timedelta(table["time"], "s")).astype(str))


def read(table, model=DRUG):
    return read_study(table, WITH_GAPS, model, (None, None), True).occasions


@pytest.mark.parametrize(
    "table",
    [
        blocks(),
        epochs(),
        dated(blocks()),
        blocks().sample(frac=1, random_state=0),
        pd.concat([blocks(), blocks()]),
        blocks().eval("minute = time / 60").drop(columns="time"),
        blocks().eval("time = time / 3600").round(4).rename(columns={"time": "Time (h)"}),
        pd.DataFrame({"minute": range(32), "wake_min": np.resize(np.repeat(WAKE, 5) / 5, 32)}),
        pd.concat([blocks(device="right", wake_min=0)[:5], blocks(device="left")]),
        pd.concat([epochs(device="right", wake_min=0)[:50], epochs(device="left")]),
    ],
)
def test_every_way_of_writing_one_recording_gives_the_same_blocks(table):
    (occasion,) = read(table)
    assert occasion.wake_min == pytest.approx(WAKE)


@pytest.mark.parametrize("form", [blocks, epochs])
def test_a_gap_stays_a_gap_and_sleep_periods_are_separate_chains(form):
    (gapped,) = read(form().query("not 600 <= time < 900"))
    assert gapped.wake_min == pytest.approx([5, 5, np.nan, 0, 5, 0], nan_ok=True)
    periods = read(form(period=[1, 1, None, 2, 2, 2]))
    assert [(each.period, list(each.wake_min)) for each in periods] == [(1, [5, 5]), (2, [0, 5, 0])]


def test_a_block_looks_awake_only_above_the_cut_off():
    design = BlockDesign(
        read(blocks(wake_min=[2.5, 2.51, 1, 1.01, 0.1 + 0.2, 0])), HiddenMarkovModel()
    )
    assert list(design.awake) == [0, 1, 0, 0, 0, 0]
    assert list(BlockDesign(design.occasions, HiddenMarkovModel(cutoff_min=0.3)).awake) == [
        1,
        1,
        1,
        1,
        0,
        0,
    ]


@pytest.mark.parametrize("form", [blocks, epochs])
@pytest.mark.parametrize(
    ("columns", "written", "doses"),
    [
        ({"dose": 3}, None, ((0, 3),)),
        ({"dose": 3, "dose_time": -600}, None, ((-10, 3),)),
        ({"Dose (mg)": 3, "dose_time_min": 12}, None, ((12, 3),)),
        ({"dose": [0, 0, 3, 3, 3, 3], "dose_time": 600}, None, ((10, 3),)),
        (
            {"dose": [3, None, 5, None, None, None], "dose_time": [0, None, 600, None, None, None]},
            None,
            ((0, 3), (10, 5)),
        ),
        ({"dose": 3, "dose_time": "2024-03-01 23:20"}, dated, ((-30, 3),)),
        ({"dose": 3, "dose_time": "23:20"}, dated, ((-30, 3),)),
        ({"dose": 3, "dose_time": "00:05"}, dated, ((15, 3),)),
        ({"dose_time": 300}, None, ((5, 0),)),
    ],
)
def test_doses_and_their_times_come_from_columns(form, columns, written, doses):
    table = form(**columns)
    assert read(written(table) if written else table)[0].doses == doses


@pytest.mark.parametrize("form", [blocks, epochs])
def test_covariates_may_change_and_concentrations_may_be_sparse(form):
    table = form(light=["on", None, "off", None, None, None], concentration=np.nan)
    table["concentration"] = table["time"].map({600: 8, 1200: 2})
    (occasion,) = read(table, replace(DRUG, covariates=("light",)))
    assert list(occasion.columns["light"]) == ["on", "on", "off", "off", "off", "off"]
    assert occasion.columns["concentration"] == pytest.approx([0, 4, 8, 5, 2, 1])


@pytest.mark.parametrize("key", [{"dose": 3}, {"recording": "a"}])
def test_a_table_of_concentrations_counts_from_the_dose_and_averages_animals(key):
    table = pd.DataFrame({**key, "minute": [20, 10, 10], "concentration": [2, 3, 5]})
    model = replace(DRUG, exposure=exposure_source(None, table, SETTINGS))
    study = pd.concat([blocks(dose=3, dose_time=300), blocks(recording="b", dose=0, dose_time=0)])
    assert BlockDesign(read(study), model).exposure.plasma == pytest.approx(
        [0, 0, 2, 4, 3, 2] + [0] * 6
    )
    with pytest.raises(WristsleepError, match="has no rows for"):
        BlockDesign(read(blocks(recording="c", dose=9)), model).exposure  # noqa: B018


def test_hours_under_the_name_of_seconds_are_not_read_as_seconds():
    table = pd.DataFrame({"dose": 3, "time": [0.5, 1, 8], "concentration": [2, 3, 1]})
    with pytest.raises(WristsleepError, match="Name their unit"):
        exposure_source(None, table, SETTINGS)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (blocks(time=5 * np.arange(6)), "call their column 'minute'"),
        (blocks(wake_min=-1), "do not fit"),
        (blocks(time=[0, 300, 700, 900, 1200, 1500]), "not evenly spaced"),
        (blocks(time=600 * np.arange(6)), "--block-minutes must be that or a multiple"),
        (pd.concat([blocks(), blocks(wake_min=1)]), "is scored both"),
        (blocks(subject=list("xxxyyy")), "several subjects"),
        (blocks().drop(columns="time"), "needs a row for each block"),
        (blocks(dose=[0, 0, 3, 3, 3, 3]), "does not say when"),
        (blocks(dose="3 mg"), "'3 mg' in 'dose' is not a number"),
        (blocks(dose=-1), "negative"),
        (blocks(dose=1, dose_time=7200), "2 h after the start"),
        (blocks(dose=1, dose_time="2024-03-01 23:20"), "cannot be joined"),
        (pd.concat([epochs(dose=1), epochs(recording="b")]), "'dose' is missing for b"),
    ],
)
def test_an_ambiguous_or_wrong_table_gets_a_message_that_names_the_cause(table, message):
    with pytest.raises(WristsleepError, match=message):
        read(table)
