from itertools import pairwise, product

import numpy as np
import pytest

from wristsleep.core.settings.staging import ModelSettings, SmoothingSettings
from wristsleep.core.stages import Stage
from wristsleep.staging.decision import best_path, choose_stages

RULES = ("wake_in_deep", "isolated_deep", "isolated_rem", "light_in_deep", "light_in_rem")
WEIGHTS_ALONE = dict.fromkeys(RULES, 0) | {"deep_through_light": False, "wake_rem_cost": 0}


def chosen(probabilities, usable=None, balance=True, sleep_only=False, **smoothing):
    probabilities = np.array(probabilities)
    usable = np.ones(len(probabilities), bool) if usable is None else np.array(usable)
    model = ModelSettings(balance_minutes=balance)
    return choose_stages(probabilities, usable, model, SmoothingSettings(**smoothing), sleep_only)


@pytest.mark.parametrize("seed", range(10))
def test_the_path_is_the_best_of_all_paths(seed):
    random = np.random.default_rng(seed)
    gains = random.dirichlet(np.ones(4), 6)
    costs = np.where(np.eye(4), 0, random.choice([0, 0.1, 0.4, np.inf], (4, 4)))
    paths = np.array(list(product(range(4), repeat=6)))
    totals = gains[np.arange(6), paths].sum(axis=1) - costs[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    assert best_path(gains, costs).tolist() == paths[totals.argmax()].tolist()


def test_deep_is_entered_only_from_light_and_never_left_for_rem():
    stages = chosen(np.random.default_rng(0).dirichlet(np.ones(4), 3000))
    changes = set(pairwise(stages))
    assert {before for before, after in changes if after == Stage.DEEP} == {Stage.LIGHT, Stage.DEEP}
    assert (Stage.DEEP, Stage.REM) not in changes
    assert (Stage.DEEP, Stage.WAKE) in changes


def test_a_gap_frees_the_change_across_it():
    deep, rem = [0, 0.1, 0.9, 0], [0, 0.1, 0, 0.9]
    stages = chosen([deep, deep, [np.nan] * 4, rem, rem], [True, True, False, True, True])
    assert stages.tolist() == [Stage.DEEP] * 2 + [Stage.UNSCORED] + [Stage.REM] * 2


@pytest.mark.parametrize(("wake", "expected"), [(0.52, Stage.REM), (0.9, Stage.WAKE)])
def test_only_clear_wake_interrupts_rem(wake, expected):
    rem = [[0.05, 0.05, 0, 0.9]] * 3
    assert chosen([*rem, [wake, 0, 0, 1 - wake], *rem], balance=False)[3] == expected


def test_balanced_minutes_are_nearer_the_truth_than_the_likeliest_stages():
    random = np.random.default_rng(0)
    probabilities = random.dirichlet([0.5, 3, 0.8, 1.2], 2000)
    truth = random.multinomial(1, probabilities).sum(axis=0)

    def error(balance):
        stages = chosen(probabilities, balance=balance, **WEIGHTS_ALONE)
        return np.abs(np.bincount(stages, minlength=4) - truth).sum()

    assert error(True) < 0.7 * error(False)


def test_balancing_never_chooses_a_stage_half_as_likely_as_another():
    probabilities = np.random.default_rng(0).dirichlet([4, 12, 4, 2], 1000)
    own = probabilities[np.arange(1000), chosen(probabilities, **WEIGHTS_ALONE)]
    assert 0.5 < (own / probabilities.max(axis=1)).min() < 1


def test_without_heart_data_wake_is_weighed_against_all_of_sleep():
    stages = chosen([[0.35, 0.25, 0.2, 0.2], [0.7, 0.1, 0.1, 0.1]], balance=False, sleep_only=True)
    assert stages.tolist() == [Stage.SLEEP, Stage.WAKE]
