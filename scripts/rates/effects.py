"""`effects`: noise labels on real nights, and simulated trials whose effect is known."""

import os
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

import wristsleep
from scripts.rates.harness import DESIGNS, SIZES, Case, hypnograms, random_labels
from wristsleep.core.measurements import Measurements
from wristsleep.core.trial import TrialColumns
from wristsleep.dynamics.effects.contrasts import Contrasts, fit_contrasts
from wristsleep.dynamics.effects.design import TrialDesign
from wristsleep.dynamics.effects.prediction_powered import prediction_powered
from wristsleep.dynamics.inference import holm

MEASURES = ("tst_min", "waso_min", "deep_min", "rem_min", "awakenings")


def design_of(subject: np.ndarray, arm: np.ndarray) -> TrialDesign:
    """Return what `effects` makes of a table, without the cost of reading one."""
    columns = {"subject": subject.astype(str), "arm": arm.astype(float)}
    data = Measurements("", columns, {}, np.full(len(arm), ""))
    return TrialDesign.of(data, TrialColumns("arm", "subject", ()), None, None)


def fitted(design: TrialDesign, values: np.ndarray) -> Contrasts | None:
    return fit_contrasts(design, values, design.baselines(values))


@cache
def real_nights(name: str) -> pd.DataFrame:
    return wristsleep.summarize(hypnograms(name)).query("valid")


def shuffled(name: str, design: str, subjects: int, random: np.random.Generator) -> dict:
    """Label the nights of some real people at random."""
    nights = real_nights(name)
    counts = nights["subject"].value_counts().sort_index()
    chosen = random.choice(counts.index[counts > (design == "within")], subjects, replace=False)
    nights = nights[nights["subject"].isin(chosen)]
    names = nights["subject"].to_numpy()
    trial = design_of(names, random_labels(names, design, random))
    fits = [fitted(trial, nights[measure].to_numpy(float)) for measure in MEASURES]
    pairs = [(fit.tests(fit.model_holds), fit.model_tests) for fit in fits if fit]
    p = np.array([tests.p[0] for tests, _ in pairs])
    p = p[~np.isnan(p)]
    return {
        "each measure": p < 0.05,
        "any, adjusted": (holm(p) < 0.05).any(),
        "within 5% of lmerTest's width": [abs(a.margin / b.margin - 1) < 0.05 for a, b in pairs],
    }


def simulated(design: str, subjects: int, random: np.random.Generator) -> dict:
    """What breaks a plain mixed model: people who respond differently, or a small, varied arm.

    Between people, 3 in 8 are treated, and their SD is doubled. The effect is 20 min.
    """
    subject = np.repeat(np.arange(subjects), random.integers(2, 8, subjects))
    values = random.normal(0, 20, subjects)[subject] + random.normal(0, 20, len(subject))
    if design == "between":
        arm = subject < 3 * subjects // 8
        values *= 1 + arm
    else:
        arm = random_labels(subject, design, random)
        values += (arm - 0.5) * random.normal(0, 20, subjects)[subject]
    fit = fitted(design_of(subject, arm), values + 20 * arm)
    tests, robust, model = fit.tests(fit.model_holds), fit.robust_tests, fit.model_tests
    return {
        "interval": abs(tests.estimate - 20) > tests.margin,
        "interval, --inference robust": abs(robust.estimate - 20) > robust.margin,
        "interval, --inference model": abs(model.estimate - 20) > model.margin,
        "power": tests.p < 0.05,
    }


def crossover(subjects: int, response_sd: float, random: np.random.Generator) -> dict:
    """Small differences in response are the hardest for the choice between the two errors."""
    subject = np.repeat(np.arange(subjects), random.integers(3, 8, subjects))
    arm = random_labels(subject, "within", random)
    usual, response = (random.normal(0, sd, subjects)[subject] for sd in (20, response_sd))
    fit = fitted(design_of(subject, arm), random.normal(usual + (arm - 0.5) * response, 20))
    return {"test": fit.tests(fit.model_holds).p < 0.05}


def combined(subject: np.ndarray, arm: np.ndarray, predicted: np.ndarray, psg: np.ndarray) -> tuple:
    """Return the prediction-powered tests, and those of the PSG nights alone."""
    design = design_of(subject, arm)
    alone = fitted(design, psg)
    no_baseline = design.baselines(predicted)
    powered = prediction_powered(alone, fitted(design, predicted), predicted, no_baseline)
    return powered.tests, alone.robust_tests


def partly_scored(design: str, scored: int, slope: float, random: np.random.Generator) -> dict:
    """A third of the people have PSG. Predictions of slope 0 are useless. The effect is 20 min."""
    subject = np.repeat(np.arange(3 * scored), 2)
    arm = subject % 2 if design == "between" else np.arange(len(subject)) % 2
    usual = random.normal(0, 20, 3 * scored)[subject] + random.normal(0, 20, len(subject))
    predicted = slope * (usual + 20 * arm) + random.normal(0, 12, len(subject))
    psg = np.where(subject < scored, usual + 20 * arm, np.nan)
    tests, alone = combined(subject, arm, predicted, psg)
    return {
        "interval": abs(tests.estimate - 20) > tests.margin,
        "power": tests.p < 0.05,
        "power, PSG alone": alone.p < 0.05,
        "width, of PSG alone": tests.margin / alone.margin,
    }


@cache
def cgmh() -> pd.DataFrame:
    """Return each night's wake by the bundled model, which never saw them, and by PSG."""
    study = Path(os.environ["WRISTSLEEP_DATA"], "studies", "cgmh")
    nights = wristsleep.stage(study, in_bed=True, jobs=1).nights
    return nights[["subject", "wake_min", "wake_min_reference"]].dropna()


def partly_scored_cgmh(blur: float, random: np.random.Generator) -> dict:
    """Split the people by their wake by PSG, after `blur` SDs of noise; a third keep their PSG."""
    subject, predicted, psg = (column.to_numpy() for _, column in cgmh().items())
    score = psg + blur * psg.std() * random.normal(size=len(psg))
    arm = score > np.median(score)
    has_psg = pd.Series(random.random(len(psg))).groupby(arm).rank(pct=True).to_numpy() <= 0.35
    tests, alone = combined(subject, arm, predicted, np.where(has_psg, psg, np.nan))
    truth = psg[arm].mean() - psg[~arm].mean()
    return {
        "interval": abs(tests.estimate - truth) > tests.margin,
        "width, of PSG alone": tests.margin / alone.margin,
    }


CASES = [
    *(
        Case(
            f"effects, bidsleep, {design}, {n}", partial(shuffled, "bidsleep", design, n), 400, True
        )
        for design in DESIGNS
        for n in (8, 20, 40)
    ),
    *(
        Case(f"effects, simulated, {design}, {n}", partial(simulated, design, n), 1000)
        for design in DESIGNS
        for n in SIZES
    ),
    *(
        Case(f"effects, crossover, SD of response {sd}, {n}", partial(crossover, n, sd), 1000)
        for sd in (0, 12)
        for n in SIZES
    ),
    *(
        Case(
            f"effects, PSG of {n}, slope {slope}, {design}",
            partial(partly_scored, design, n, slope),
            600,
        )
        for slope in (0, 0.7)
        for design in DESIGNS
        for n in SIZES
    ),
    *(
        Case(
            f"effects, cgmh, split with noise {blur}", partial(partly_scored_cgmh, blur), 500, True
        )
        for blur in (0, 1)
    ),
]
