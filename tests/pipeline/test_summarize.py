import subprocess
import sys

import pandas as pd
import pytest

from wristsleep.pipeline.summarize import summarize


def night(stages, **columns):
    times = range(0, 30 * len(stages), 30)
    return pd.DataFrame({"recording": "a", "time": times, "stage": stages, **columns})


def test_the_command_writes_a_row_per_sleep_period_and_device(cli, tmp_path):
    stages = ["Wake", "Light", "Light", "Wake", "Wake", "Deep", "REM"]
    table = night(stages, period=["1", "1", "1", "", "2", "2", "2"], recording="=1+1", age=30)
    stamps = pd.date_range("2024-01-31 23:59", periods=7, freq="30s", tz="Europe/Paris")
    table["time"] = [stamp.isoformat() for stamp in stamps]
    pd.concat(table.assign(device=side) for side in "LR").to_csv(tmp_path / "e.csv", index=False)
    assert cli("summarize", tmp_path / "e.csv", "-o", tmp_path / "nights.csv").exit_code == 0
    nights = pd.read_csv(tmp_path / "nights.csv").sort_values(["device", "period"])
    keys = "recording,subject,device,period,start,end,bounds_source"
    assert list(nights.columns[:7]) == keys.split(",")
    assert nights[["period", "tst_min", "deep_min"]].to_numpy().tolist() == 2 * [
        [1, 1, 0],
        [2, 1, 0.5],
    ]
    assert list(nights.iloc[0][["recording", "start", "end", "age"]]) == [
        *("'=1+1", "2024-01-31T23:59:00+01:00", "2024-02-01T00:00:30+01:00", 30)
    ]


def test_a_sleepless_night_takes_the_scheme_of_the_other_nights():
    nights = summarize(pd.concat([night(["Wake", "Sleep"]), night(["Wake"] * 2, recording="b")]))
    assert list(nights["tst_min"]) == [0.5, 0]
    assert nights["rem_min"].isna().all()


def test_a_covariate_cannot_overwrite_a_measure():
    (row,) = summarize(night(["N2", "N2"], tst_min=99)).to_dict("records")
    assert (row["tst_min"], row["covariate_tst_min"]) == (1, 99)


def test_minutes_are_counts_of_the_labels_in_four_second_epochs(data):
    path = data / "hypnograms/mice-4s.csv.gz"
    table = pd.read_csv(path)
    expected = (table["stage"] == "REM").groupby(table["recording"]).sum() * 4 / 60
    nights = summarize(path).set_index("recording")
    assert nights["rem_min"].to_dict() == pytest.approx(expected.to_dict(), abs=1e-4)
    assert nights["deep_min"].isna().all()


@pytest.mark.parametrize("module", ["pipeline.summarize", "report.quality"])
def test_work_that_draws_no_plot_loads_no_slow_library(module):
    code = f"import sys, wristsleep.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "scipy"} & set(loaded)


def test_a_hypnogram_of_several_nights_gives_a_row_for_each():
    one = night(["W"] * 20 + ["N2"] * 900)
    nights = summarize(pd.concat(one.assign(time=one.time + 86_400 * day) for day in range(3)))
    assert nights[["period", "start", "tib_min", "sol_min"]].to_numpy().tolist() == [
        [day + 1, 86_400 * day, 460, 10] for day in range(3)
    ]


def test_days_that_are_scored_throughout_stay_one_period_with_a_warning(caplog):
    assert summarize(night(["W", "N2"] * 2000)).tib_min.tolist() == [2000]
    assert "over a day" in caplog.text
