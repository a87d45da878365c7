import json

import numpy as np
import pandas as pd
import pytest

from scripts.rates.architecture import table_two
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.stages import Stage
from wristsleep.dynamics.architecture import simulate_hypnograms
from wristsleep.dynamics.architecture.endpoints import endpoints

OURS = {"AW": "Wake", "ST1": "N1", "ST2": "N2", "SWS": "Deep", "REM": "REM"}


def our_name(row):
    origin, target = OURS[row.submodel], OURS.get(row.to)
    if row.kind == "omega":
        pair = sorted({target, OURS[row.to2]}, key=list(OURS.values()).index)
        return f"{origin}-{'&'.join(pair)}.{'variance' if len(pair) == 1 else 'covariance'}"
    if row.kind == "bp":
        return {"BP2": "Initial.BPB", "BP3": "Initial.BPC"}.get(row.point, f"{origin}.{row.point}")
    if row.kind == "initial":
        return f"Initial-{target}.night_{'ABC'[int(row.point) - 1]}"
    return f"{origin}-{target}.{row.kind}_{row.point[-1]}"


def test_the_preset_is_table_two(data):
    table = pd.read_csv(data / "reference" / "bizzotto_table2.csv")
    table = table[~table["point"].isin(["BPA", "BPsa", "BP1"])]
    published = [
        {our_name(row): float(row.value) for row in table.itertuples() if row.fixed == fixed}
        for fixed in (0, 1)
    ]
    assert list(table_two()) == published


def test_the_presets_endpoints_match_an_independent_simulation(data):
    reference = json.loads((data / "reference" / "bizzotto_simulated.json").read_text())
    nights = pd.DataFrame(endpoints(simulate_hypnograms(4000, seed=1), 5))
    levels = {"p5": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
    for name in reference.keys() - {"SOL"}:
        values = nights[name].dropna()
        for key, level in levels.items():
            error = 3.5 * np.sqrt(level * (1 - level) * (1 / len(values) + 1 / 20_000))
            low, high = values.quantile([level - error, level + error])
            assert low - 0.01 <= reference[name][key] <= high + 0.01, (name, key)


def test_a_seed_gives_the_same_nights_and_each_starts_awake():
    first, again, other = (simulate_hypnograms(3, seed, epochs=200) for seed in (5, 5, 6))
    assert all(np.array_equal(a.stages, b.stages) for a, b in zip(first, again, strict=True))
    assert not np.array_equal(first[0].stages, other[0].stages)
    assert {(len(night), night.stages[0]) for night in first} == {(200, Stage.WAKE)}


def test_transitions_that_table_one_leaves_out_never_happen(simulated):
    steps = simulated(60).steps(initial=False)
    assert [steps[origin].exits()["Deep"] for origin in ("Wake", "N1", "REM")] == [0, 0, 0]
    assert steps["Deep"].exits()["REM"] == 0 < steps["N2"].exits()["Deep"]


def test_a_subjects_nights_share_their_random_effects(simulated):
    deep = [np.mean(night == Stage.DEEP) for night in simulated(np.arange(200) // 2).stages]
    assert np.corrcoef(deep[::2], deep[1::2])[0, 1] > 0.6


def test_the_23_endpoints_of_a_night_worked_by_hand():
    bouts = [("WAKE", 10), ("N1", 4), ("WAKE", 2), ("N2", 30), ("WAKE", 6), ("REM", 248)]
    stages = np.concatenate([np.full(n, Stage[name], np.int8) for name, n in bouts])
    found = pd.DataFrame(endpoints([Hypnogram(stages)], 5)).iloc[0].to_dict()
    expected = {"LPS": 8, "WASO": 3, "TST": 141, "tAW": 9, "tNREM": 17, "meanAW": 3, "nAW": 2}
    expected |= {"SE1": 92.5, "SE2": 100, "SE3": np.nan, "meanSWS": np.nan, "nSWS": 0}
    assert len(found) == 23
    assert {name: found[name] for name in expected} == pytest.approx(expected, nan_ok=True)
