"""A quick part of scripts/error_rates.py. A sound test passes each bound 999 times in 1,000."""

from functools import partial

import pytest
from scipy.stats import binom

from scripts.error_rates import all_cases
from scripts.rates import architecture, fragmentation
from scripts.rates.harness import Case, rates
from wristsleep.dynamics.architecture.fitting import fit_model
from wristsleep.dynamics.architecture.specification import Specification


def assert_nominal(study, replicates):
    table = rates(Case("", study, replicates), replicates)
    assert (table["studies"] > 0.9 * replicates).all()
    assert (table["rate"] * replicates <= binom.ppf(0.999, replicates, 0.05)).all(), table


def test_cases_have_names_of_their_own():
    names = [case.name for case in all_cases()]
    assert len(set(names)) == len(names) > 50


def test_fragmentation_gives_no_verdict_on_a_label_that_only_tells_rats_apart():
    assert_nominal(partial(fragmentation.shuffled, "simulated", "between", 8, False), 40)


def test_odds_ratios_of_noise_hold_their_rate_when_a_persons_nights_differ():
    assert_nominal(
        partial(architecture.estimated, "simulated", "within", 8, **architecture.CONSTANT), 20
    )


@pytest.mark.parametrize("design", ["between", "within"])
def test_selection_and_comparison_hold_their_rate_on_noise(design):
    study = architecture.Study.of(architecture.nights_of("simulated")[:24], 3)
    model = fit_model(study, Specification(**architecture.CONSTANT)).model

    def shuffled(random):
        return architecture.permutation_tests(model, architecture.with_noise(study, design, random))

    assert_nominal(shuffled, 30)
