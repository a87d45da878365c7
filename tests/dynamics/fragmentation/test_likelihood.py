from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logsumexp

from wristsleep.dynamics.fragmentation import simulation
from wristsleep.dynamics.fragmentation.blocks import Occasion
from wristsleep.dynamics.fragmentation.checks import roc_curve
from wristsleep.dynamics.fragmentation.design import BlockDesign
from wristsleep.dynamics.fragmentation.likelihood import ChainLikelihood, ConditionalLikelihood
from wristsleep.dynamics.fragmentation.model import HiddenMarkovModel, parameter_specs
from wristsleep.dynamics.fragmentation.preparation import prepared

TRUTH, RATS = simulation.preset("lengthening")


@pytest.fixture(scope="module")
def rats():
    """Three rats, with minutes that vary, unscored blocks and a covariate."""
    random, design = np.random.default_rng(0), BlockDesign(RATS[:12], TRUTH.model)
    awake = simulation.simulate(design, TRUTH.values, random)[1]
    minutes = 2.5 * (awake + random.random(len(awake)))
    minutes[random.random(len(awake)) < 0.05] = np.nan
    return [
        replace(each, wake_min=own, columns={"light": random.random(144)})
        for each, own in zip(RATS, np.split(minutes, design.starts[1:]), strict=False)
    ]


@pytest.mark.parametrize(
    "terms",
    [
        {"drug_effect": "linear", "misclassification": "none"},
        {"drug_effect": "power", "misclassification": "printed"},
        {"drug_effect": "printed", "start": "estimated"},
        {"drug_effect": "emax", "random_effects": True},
    ],
    ids=lambda terms: terms["drug_effect"],
)
def test_the_gradient_is_that_of_the_likelihood(rats, terms):
    changes = {"covariates": ("light",), "effect_compartment": "both", "random_effects": False}
    design = prepared(rats, replace(TRUTH.model, **{"start": "auto", **changes, **terms}))
    free = parameter_specs(design.model, (0.06, 0.03))
    x = np.array([each.to_search_scale(each.starts[-1]) for each in free])
    x += np.random.default_rng(1).uniform(-0.15, 0.15, len(x))
    likelihood = ChainLikelihood(design, free, {})
    steps = 1e-4 * np.eye(len(x))
    differences = [(likelihood(x + step)[0] - likelihood(x - step)[0]) / 2e-4 for step in steps]
    assert likelihood(x)[1] == pytest.approx(differences, rel=1e-4, abs=2e-3)


def test_the_laplace_approximation_is_close_to_the_integral(rats):
    values = {**TRUTH.values, "variance_u": 0.09, "variance_v": 0.04}
    conditional = ConditionalLikelihood(BlockDesign(rats, TRUTH.model), values)
    nodes, weights = np.polynomial.hermite_e.hermegauss(21)
    grid = np.stack(np.meshgrid(0.3 * nodes, 0.2 * nodes), axis=-1).reshape(-1, 2)
    logs = [-conditional(np.tile(point, (3, 1))).minus2loglik / 2 for point in grid]
    weight = np.outer(weights, weights).reshape(-1, 1) / (2 * np.pi)
    integral = -2 * logsumexp(logs, axis=0, b=weight)
    assert conditional.modes().minus2loglik == pytest.approx(integral, abs=0.02)


def test_rates_follow_equations_3_to_6_as_printed():
    model = replace(TRUTH.model, drug_effect="printed", effect_compartment="none")
    design = BlockDesign([Occasion("r", "s", np.zeros(30), ((20.0, 10.0),))], model)
    after, plasma = design.minute - 20, design.exposure.plasma
    placebo = np.where(after >= 0, -1.5 * np.exp(-np.log(2) / 20 * after), 0)
    drug = -1.6 + 1.6 / (1 + plasma / 0.5 * np.exp(plasma - 0.5))
    assert design.log_rates(TRUTH.values)[0][0] == pytest.approx(np.log(0.06) + placebo + drug)


def test_the_printed_drug_effect_does_not_overflow_in_large_units():
    design = BlockDesign(
        [Occasion("r", "s", np.zeros(3), ((5.0, 1e6),))], HiddenMarkovModel(drug_effect="printed")
    )
    assert design.drug_part({"emax_u": 2, "ec50_u": 3e4}, "u")[0] == pytest.approx([0, 2, 2])


def test_misclassification_follows_equations_8_to_10_as_printed():
    occasion = Occasion("r", "s", np.array([4.5, 4, 2, 0.5, np.nan]))
    design = BlockDesign([occasion], HiddenMarkovModel(misclassification="printed"))
    emission = ConditionalLikelihood(design, {"u": 1, "v": 1, "theta0": -3, "theta1": 2}).emission
    delta = np.exp(-np.array([2, 1.5, 0.5, 2]))
    p0, p1 = expit(-3 * delta), expit(2 * delta)
    assert emission[0] == pytest.approx([0, p0[1], 1 - p0[2], 1 - p0[3], 1])
    assert emission[1] == pytest.approx([p1[0], p1[1], 1 - p1[2], 0, 1])


def test_the_roc_area_equals_scikit_learns():
    from sklearn.metrics import roc_auc_score

    random = np.random.default_rng(0)
    chance = random.random(3000).round(2)
    awake = random.random(3000) < chance
    curve, area = roc_curve(chance, awake)
    assert area == pytest.approx(roc_auc_score(awake, chance))
    assert curve.iloc[[0, -1], 1:].to_numpy() == pytest.approx(np.array([[0, 0], [1, 1]]))
