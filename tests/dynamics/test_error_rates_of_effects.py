"""A quick, seeded part of scripts/error_rates.py, for effects, variability and compare."""

import math

import pytest

from scripts.rates import effects, validation, variability
from scripts.rates.harness import rates

CASES = {case.name: case for module in (effects, validation, variability) for case in module.CASES}


@pytest.mark.parametrize(
    ("name", "studies", "sound", "unsound"),
    [
        ("effects, simulated, within, 20", 300, ["interval"], []),
        ("effects, simulated, between, 20", 300, ["interval"], []),
        ("effects, PSG of 8, slope 0.7, between", 200, ["interval"], []),
        ("variability icc, 8", 150, ["interval of between", "interval of within", "F test"], []),
        (
            "variability trend --baseline, SD 0, 8",
            30,
            ["test of differences", "test of conditions", "interval of mean_slope"],
            [],
        ),
        ("compare, simulated, 5", 200, ["interval of pooled kappa", "interval of mean kappa"], []),
        (
            "compare, Bland-Altman, 100",
            300,
            ["test of proportional bias, growing spread"],
            ["the same by Menghini's procedure"],
        ),
    ],
)
def test_error_rates_are_within_simulation_error_of_5_percent(name, studies, sound, unsound):
    measured, error = rates(CASES[name], studies)["rate"], math.sqrt(0.05 * 0.95 / studies)
    assert list(measured[sound]) == pytest.approx([0.05] * len(sound), abs=3 * error)
    assert (measured[unsound] > 0.05 + 3 * error).all()


def test_shuffled_labels_on_real_nights_are_rejected_in_5_percent(data):
    measured = rates(CASES["effects, bidsleep, between, 20"], 100)
    assert measured["rate"]["each measure"] == pytest.approx(0.05, abs=0.03)
