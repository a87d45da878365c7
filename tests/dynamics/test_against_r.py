"""Both Markov models against R, on simulated nights. tests/fixtures/r holds the data and calls."""

from pathlib import Path

import pandas as pd
import pytest

from wristsleep.pipeline import architecture, fragmentation

FOLDER = Path(__file__).parents[1] / "fixtures" / "r"
STAGES = {"W": "W", "1": "N1", "2": "N2", "3": "N3", "R": "REM"}
N2 = {"origins": "N2", "fix": {"N2.BPB": 300, "N2.BPsb": 5.5, "N2.BPsc": 60}}
FITS = {
    "glmer": (architecture, {**N2, "targets": False}),
    "multinom": (architecture, {**N2, "covariance": "none"}),
    "msm": (fragmentation, {"block_minutes": 2, "misclassification": "none"}),
    "msm_hidden": (fragmentation, {"block_minutes": 2}),
}


@pytest.fixture(scope="module")
def epochs():
    nights = pd.read_csv(FOLDER / "nights.csv")
    table = nights.assign(stage=nights.pop("stages").map(list)).explode("stage")
    return table.assign(
        time=30 * table.groupby(level=0).cumcount(), stage=table["stage"].map(STAGES)
    )


@pytest.mark.parametrize("name", FITS)
def test_the_likelihood_estimates_and_model_based_errors_are_those_of_r(epochs, name):
    analysis, options = FITS[name]
    theirs = pd.read_csv(FOLDER / "markov.csv", index_col=["fit", "name"]).loc[name]
    fit = analysis.fit(epochs, covariates="drug", inference="paper", **options)
    assert fit.minus2loglik == pytest.approx(theirs["estimate"]["minus2loglik"], abs=0.01)
    theirs = theirs.drop("minus2loglik")
    ours = fit.parameters.set_index("name").loc[theirs.index]
    assert ((ours["estimate"] - theirs["estimate"]).abs() < 0.02 * ours["se"]).all()
    errors = theirs["se"].dropna()
    assert ours["se"][errors.index].to_numpy() == pytest.approx(errors.to_numpy(), rel=0.01)
