"""`compare` and `evaluate`: studies drawn from real people, whose whole group is the truth."""

import os
from functools import cache, partial
from pathlib import Path

import numpy as np

import wristsleep
from scripts.rates.harness import SIZES, Case
from wristsleep.validation import agreement, limits
from wristsleep.validation.bootstrap import Bootstrap


@cache
def real_matrices(name: str) -> np.ndarray:
    """Return each person's confusion matrix: of a tracker, or of the bundled model on cgmh."""
    data = Path(os.environ["WRISTSLEEP_DATA"])
    if name == "tracker":
        return wristsleep.compare(data / "hypnograms/tracker-vs-psg.csv").sample.by_subject
    staged = wristsleep.stage(data / "studies" / name, in_bed=True, jobs=1)
    return wristsleep.compare(staged.epochs).sample.by_subject


@cache
def simulated_matrices() -> np.ndarray:
    """Return those of 2,000 people who differ in their stages and in how well they are staged."""
    random = np.random.default_rng(0)
    epochs = 900 * random.dirichlet([3, 12, 4, 5], 2000)
    return np.round(epochs[..., None] * (random.dirichlet([1] * 4, (2000, 4)) + np.eye(4)) / 2)


def sensitivities(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(agreement.row_shares(matrices), axis1=-2, axis2=-1)


def intervals(name: str, subjects: int, random: np.random.Generator) -> dict:
    everyone = simulated_matrices() if name == "simulated" else real_matrices(name)
    drawn, outcomes = random.choice(everyone, subjects), {}
    bootstrap = Bootstrap.of(subjects, int(random.integers(2**31)))
    for label, statistic in (("kappa", agreement.kappa), ("sensitivity", sensitivities)):
        found = bootstrap.pooled(statistic, drawn) | bootstrap.averaged(statistic(drawn))
        truths = {"pooled": statistic(everyone.sum(0)), "mean": np.nanmean(statistic(everyone), 0)}
        for kind, truth in truths.items():
            missed = (truth < found[f"{kind}_low"]) | (truth > found[f"{kind}_high"])
            outcomes[f"interval of {kind} {label}"] = missed
    return outcomes


def bland_altman(subjects: int, random: np.random.Generator) -> dict:
    """One night each, a skewed reference, and differences of SD 1 that have no bias."""
    reference, differences = random.gamma(2, 30, subjects), random.normal(size=subjects)
    subject = np.arange(subjects)
    constant = limits.constant_limits(differences, subject)
    even = limits.fitted_limits(reference, differences, subject)
    growing = limits.fit_line(reference, differences * (30 + reference), subject)
    return {
        "test of bias": limits.paired_test(differences)["p"] < 0.05,
        "interval of a limit": not constant["upper_low"] < limits.Z < constant["upper_high"],
        "test of proportional bias": even.bias.p < 0.05,
        "test of uneven spread": even.half_width.p < 0.05,
        "test of proportional bias, growing spread": growing.p < 0.05,
        "the same by Menghini's procedure": growing.menghini_p < 0.05,
    }


CASES = [
    *(
        Case(f"compare, {name}, {n}", partial(intervals, name, n), 500, real=name != "simulated")
        for name, sizes in (
            ("cgmh", (5, 8, 10, 20, 100)),
            ("tracker", (5, 10)),
            ("simulated", (5,)),
        )
        for n in sizes
    ),
    *(Case(f"compare, Bland-Altman, {n}", partial(bland_altman, n), 1000) for n in SIZES),
]
