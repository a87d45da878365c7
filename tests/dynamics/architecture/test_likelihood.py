from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special
from statsmodels.tools.numdiff import approx_hess

from wristsleep.core.stages import SCHEMES, Stage
from wristsleep.dynamics.architecture.fitting import evaluate
from wristsleep.dynamics.architecture.likelihood import SubModelLikelihood
from wristsleep.dynamics.architecture.preset import BIZZOTTO_2011
from wristsleep.dynamics.architecture.specification import Specification, starting_submodels
from wristsleep.dynamics.architecture.study import find_steps


def plain_steps(night):
    """Yield (sub-model, epoch entered, stage time, stage entered, onset), one epoch at a time."""
    asleep = [stage not in (Stage.WAKE, Stage.UNSCORED) for stage in night]
    onset = [*asleep, True].index(True) + 1
    for entered in range(2, len(night) + 1):
        left, to = Stage(night[entered - 2]), Stage(night[entered - 1])
        if Stage.UNSCORED not in (left, to):
            run = len(list(next(groupby(night[entered - 2 :: -1]))[1]))
            yield "Initial" if entered <= onset else left.label, entered, run, to.label, onset


@given(st.lists(st.lists(st.sampled_from([*SCHEMES[5], Stage.UNSCORED]), min_size=1), min_size=1))
def test_steps_never_cross_an_unscored_epoch_or_the_end_of_a_night(nights):
    arrays = [np.array(night, np.int8) for night in nights]
    found = find_steps(arrays, 5, np.arange(len(nights)), [{}] * len(nights), initial=True)
    ours = [
        (name, epoch, run, steps.labels[to], steps.onsets[night])
        for name, steps in found.items()
        for night, epoch, run, to in zip(
            steps.night, steps.epoch, steps.stage_time, steps.to, strict=True
        )
    ]
    assert sorted(ours) == sorted(step for night in nights for step in plain_steps(night))


def plain_wake_objective(sub, nights):
    """One subject's Laplace approximation, straight from the equations."""
    logits, chosen = [], []
    for name, epoch, run, to, onset in (step for night in nights for step in plain_steps(night)):
        if name == "Wake":
            knots = onset, onset + (960 - onset) * 0.0679, 960
            night = [np.interp(epoch, knots, values) for values in sub.night.T]
            stage = [np.interp(run, (1, 7.32, 265), (0, *values)) for values in sub.stage.T]
            logits.append([*np.add(night, stage), 0])
            chosen.append([*sub.targets, "Wake"].index(to))

    def joint(eta):
        log_p = special.log_softmax(np.array(logits) + np.append(eta, 0), axis=1)
        return -2 * log_p[np.arange(len(chosen)), chosen].sum() + eta @ np.linalg.solve(
            sub.omega, eta
        )

    mode = optimize.minimize(joint, np.zeros(3))
    return mode.fun + np.linalg.slogdet(sub.omega @ approx_hess(mode.x, joint) / 2)[1], mode.x


def test_the_objective_and_the_empirical_bayes_estimates_follow_the_equations(simulated):
    study = simulated(np.array([0, 0, 1]), epochs=400)
    wake = evaluate(BIZZOTTO_2011, study).parts[1]
    nights = [stages.tolist() for stages in study.stages]
    plain = [plain_wake_objective(wake.sub, own) for own in (nights[:2], nights[2:])]
    assert wake.minus2loglik == pytest.approx(sum(value for value, _ in plain), abs=1e-3)
    assert wake.effects == pytest.approx(np.array([mode for _, mode in plain]), abs=1e-3)


@pytest.mark.parametrize("origin", ["Initial", "Wake", "N2"])
def test_the_gradient_is_that_of_the_objective(simulated, origin):
    rng = np.random.default_rng(0)
    ages = [{"age": age} for age in rng.uniform(20, 70, 30)]
    study = simulated(np.arange(30) // 2, ages, epochs=300)
    asked = Specification(covariates=["age:piecewise:AB"], covariance="full", origins=origin)
    steps = study.steps(initial=True)
    (sub,) = starting_submodels(study, steps, asked)
    likelihood = SubModelLikelihood(sub, steps[origin])
    x = likelihood.layout.pack(sub) + rng.normal(0, 0.2, likelihood.layout.size)
    nudges = 1e-5 * np.eye(len(x))
    numeric = [(likelihood(x + nudge)[0] - likelihood(x - nudge)[0]) / 2e-5 for nudge in nudges]
    assert sub.effects
    assert likelihood(x)[1] == pytest.approx(numeric, abs=0.01)
