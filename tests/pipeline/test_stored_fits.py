"""Fits that version 0.1.0 wrote of simulated studies. Never regenerate them."""

import json
from pathlib import Path

import pytest

from wristsleep.pipeline import architecture, fragmentation

FITS = Path(__file__).parents[1] / "fixtures" / "fits-1"
SIMULATED = json.loads((FITS / "simulated.json").read_text())


def initials(table):
    by_recording = table["stage"].astype(str).str[0].groupby(table["recording"], observed=True)
    return by_recording.sum().to_dict()


def test_an_architecture_fit_of_format_1_simulates_as_it_did_and_can_be_checked():
    covariates = {"arm": ["placebo", "drug"], "age": [35, 60]}
    folder = FITS / "architecture"
    table = architecture.simulate(folder, nights=4, epochs=200, covariates=covariates, seed=1)
    assert initials(table) == SIMULATED["architecture"]
    assert architecture.check(folder, table, replicates=2, refits=0, jobs=1).external is not None


@pytest.mark.parametrize("name", ["fragmentation-pk", "fragmentation-measured"])
def test_a_fragmentation_fit_of_format_1_simulates_as_it_did_and_can_be_checked(name):
    table = fragmentation.simulate(FITS / name, seed=1)
    assert initials(table) == SIMULATED[name]
    check = fragmentation.check(FITS / name, table, replicates=2, jobs=1)
    assert check.auc > check.persistence_auc
    assert check.typical_course.eval("lower <= log_ratio <= upper").all()
