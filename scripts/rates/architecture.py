"""`architecture`: its tests on noise, and coverage and power on Table II."""

from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd

from scripts.rates.harness import DESIGNS, SIZES, Case, random_labels
from scripts.rates.real_nights import cohort, of_some
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.settings import Settings
from wristsleep.dynamics.architecture.comparison import external_tests, robust_p
from wristsleep.dynamics.architecture.endpoint_effects import endpoint_effects
from wristsleep.dynamics.architecture.fitting import evaluate, fit_model, refit
from wristsleep.dynamics.architecture.layout import coefficient_names
from wristsleep.dynamics.architecture.model import LogitEffect, MarkovModel, Regressor
from wristsleep.dynamics.architecture.preset import BIZZOTTO_2011
from wristsleep.dynamics.architecture.selection import select_by_permutation
from wristsleep.dynamics.architecture.simulation import simulate_stages
from wristsleep.dynamics.architecture.specification import Specification
from wristsleep.dynamics.architecture.study import Study, regressors
from wristsleep.pipeline.architecture.tables import read_study

CONSTANT = {"night_time": False, "stage_time": False}
"""The model without its two clocks, which is over ten times quicker to fit."""
LABEL = Regressor("label")
KINDS = {"logit": r"\.night_|\.stage_", "variance": "variance", "break point": r"\.BP"}


def table_two() -> tuple[dict[str, float], dict[str, float]]:
    """Return the estimated and the fixed values of Table II, by parameter name."""
    free, fixed = {}, {}
    for sub in BIZZOTTO_2011.submodels:
        for name, value in zip(coefficient_names(sub), sub.coefficients, strict=True):
            (fixed if name in sub.fixed else free)[name] = value
        free[f"{sub.name}.BPB"] = sub.night_knots[1]
        fixed[f"{sub.name}.BPC"] = sub.onset_to or sub.night_knots[2]
        if sub.stage_knots:
            free[f"{sub.name}.BPsb"], fixed[f"{sub.name}.BPsc"] = sub.stage_knots[1:]
        for i, first in enumerate(sub.targets):
            for j, second in enumerate(sub.targets):
                kind = ".variance" if i == j else f"&{second}.covariance"
                if i <= j and sub.omega[i, j]:
                    free[sub.transition(first) + kind] = sub.omega[i, j]
    return free, fixed


def simulated(
    model: MarkovModel, subjects: np.ndarray, labels: np.ndarray, random: np.random.Generator
) -> list[Night]:
    """Return a night for each entry of `subjects`."""
    covariates = [{"label": float(label)} for label in labels]
    rows = zip(subjects, simulate_stages(model, subjects, covariates, 960, random), strict=True)
    return [
        Night(str(at), str(subject), Hypnogram(stages), covariates=covariates[at])
        for at, (subject, stages) in enumerate(rows)
    ]


@cache
def nights_of(name: str) -> list[Night]:
    """Return a cohort, or for "simulated" pairs of strangers, so that nights differ."""
    if name != "simulated":
        return list(read_study(cohort(name), Settings(), 0, [], False).nights)
    nights = simulated(BIZZOTTO_2011, np.arange(60), np.zeros(60), np.random.default_rng(0))
    return [replace(night, subject=str(at // 2)) for at, night in enumerate(nights)]


def drawn(name: str, count: int | None, random: np.random.Generator) -> Study:
    """Return some of a cohort's subjects."""
    nights = nights_of(name)
    return Study.of([nights[at] for at in of_some([n.subject for n in nights], count, random)])


def with_noise(study: Study, design: str, random: np.random.Generator) -> Study:
    """Give each night a `label` of 0 or 1, and each subject a normal `age` and a skewed `bmi`."""
    count = len(study.subject_names)
    people = random.normal(size=count)[study.subjects], random.lognormal(size=count)[study.subjects]
    rows = zip(random_labels(study.subjects, design, random), *people, strict=True)
    covariates = [dict(zip(("label", "age", "bmi"), map(float, row), strict=True)) for row in rows]
    pairs = zip(study.nights, covariates, strict=True)
    return replace(study, nights=[replace(night, covariates=own) for night, own in pairs])


@cache
def without_covariates(name: str, count: int | None, draw: int) -> tuple[MarkovModel, Study]:
    """Return the paper's final model of a study. No label enters it, so all can share it."""
    study = drawn(name, count, np.random.default_rng(draw))
    return fit_model(study, Specification()).model, study


def permutation_tests(model: MarkovModel, study: Study) -> dict[str, object]:
    """Test the label as `--against` does, and select among it, `age` and `bmi`."""
    larger = [
        replace(sub, effects={LogitEffect(LABEL, target): 0.0 for target in sub.targets})
        for sub in model.submodels
    ]
    p = robust_p(model, replace(model, submodels=tuple(larger)), study)
    offered = [regressors(study.nights, name, True) for name in study.nights[0].covariates]
    selected = select_by_permutation(model.submodels, study.steps(True), offered, 0.05, 0.01)
    return {"--against": p["All"] < 0.05, "--select": any(sub.effects for sub, _ in selected)}


def searched(name: str, design: str, count: int | None, random: np.random.Generator) -> dict:
    """Search noise for effects."""
    model, study = without_covariates(
        name, count, int(random.integers(3)) if count in SIZES[:2] else 0
    )
    return permutation_tests(model, with_noise(study, design, random))


def estimated(
    name: str, design: str, count: int | None, random: np.random.Generator, **features: bool
) -> dict[str, object]:
    """Estimate the odds ratios of noise."""
    study = with_noise(drawn(name, count, random), design, random)
    effects = fit_model(study, Specification(covariates="label", **features)).effects.dropna()
    return {
        "odds ratio misses": effects["p"] < 0.05,
        "any adjusted p": effects["p_adjusted"].min() < 0.05,
    }


def in_minutes(design: str, count: int, random: np.random.Generator) -> dict[str, object]:
    """Turn the odds ratios of noise into endpoints, with a quarter of the usual nights."""
    study = with_noise(drawn("pooled", count, random), design, random)
    fit = fit_model(study, Specification(covariates="label", **CONSTANT))
    return {"endpoint misses": endpoint_effects(fit, 500).dropna().eval("lower > 0 or upper < 0")}


def other_people(count: int, random: np.random.Generator) -> dict[str, object]:
    """Validate a fit on twice as many people of the same population."""
    both = drawn("pooled", 3 * count, random)
    first = (random.permutation(3 * count) < count)[both.subjects]
    old, new = (
        Study.of([n for n, f in zip(both.nights, first, strict=True) if f == side])
        for side in (True, False)
    )
    model = fit_model(old, Specification(**CONSTANT)).model
    tests = external_tests(evaluate(model, new), refit(model, new, "robust"), count, "robust")
    return {"sub-model differs": tests["p"].dropna() < 0.05}


def needless_clock(count: int, random: np.random.Generator) -> dict[str, object]:
    """Test night time, as `--against` does, on nights that were simulated without it."""
    flat = [replace(sub, night=sub.night[[1, 1, 1]]) for sub in BIZZOTTO_2011.submodels]
    model = replace(BIZZOTTO_2011, submodels=tuple(flat))
    study = Study.of(simulated(model, np.arange(count), np.zeros(count), random))
    fits = [fit_model(study, Specification(origins="REM", night_time=on)) for on in (False, True)]
    return {"--against": robust_p(fits[0].model, fits[1].model, study)["All"] < 0.05}


def recovered(count: int, random: np.random.Generator) -> pd.DataFrame:
    """Return a simulated study's estimates beside the `truth`. What Table II fixes is fixed."""
    free, fixed = table_two()
    study = Study.of(simulated(BIZZOTTO_2011, np.arange(count), np.zeros(count), random))
    if count <= SIZES[1]:  # Too few may leave initial sleeplessness for it to have these.
        fixed = {name: value for name, value in fixed.items() if not name.startswith("Initial")}
    table = fit_model(study, Specification(fix=fixed)).parameters
    return table.assign(truth=table["name"].map(free)).dropna(subset="truth")


def covered(count: int, random: np.random.Generator) -> dict[str, object]:
    """Refit Table II."""
    table = recovered(count, random)
    breaks = table[table["name"].str.contains(KINDS["break point"])]
    table = table.dropna(subset="lower")
    missed = table.eval("truth < lower or truth > upper")
    misses = {f"{kind} misses": missed[table["name"].str.contains(KINDS[kind])] for kind in KINDS}
    return {**misses, "break point has no interval": breaks["lower"].isna()}


def with_a_drug(count: int, random: np.random.Generator) -> dict[str, object]:
    """A crossover from Table II, in which the label multiplies the odds of N2 to Wake by 0.6."""
    drug = {"effects": {LogitEffect(LABEL, "Wake"): np.log(0.6)}}
    subs = [replace(sub, **drug) if sub.name == "N2" else sub for sub in BIZZOTTO_2011.submodels]
    nights = np.arange(2 * count)
    model = replace(BIZZOTTO_2011, submodels=tuple(subs))
    study = Study.of(simulated(model, nights // 2, nights % 2, random))
    fit = fit_model(study, Specification(covariates="label", **CONSTANT))
    found = permutation_tests(fit_model(study, Specification(**CONSTANT)).model, study)
    found["adjusted p"] = fit.effects.set_index("name")["p_adjusted"]["N2-Wake:label"] < 0.05
    return {f"power: {name}": each for name, each in found.items()}


def _on_real(kind: str, study: partial, replicates: int) -> Case:
    words = [f"architecture {kind}", *filter(None, study.args)]
    return Case(", ".join(map(str, words)), study, replicates, real="simulated" not in words)


CASES = [
    *(
        _on_real(kind, partial(study, "pooled", design, count, **features), replicates)
        for design, (kind, study, features, sizes) in product(
            DESIGNS,
            [
                ("search", searched, {}, (70, 56, 40)),
                ("effects", estimated, CONSTANT, (84, 70, 50)),
            ],
        )
        for count, replicates in zip(SIZES, sizes, strict=True)
    ),
    _on_real("search", partial(searched, "boas", "between", None), 28),
    _on_real("search", partial(searched, "temazepam", "within", None), 56),
    _on_real("effects with clocks", partial(estimated, "temazepam", "within", None), 14),
    *(_on_real("minutes", partial(in_minutes, d, n), 18) for d, n in product(DESIGNS, SIZES[:2])),
    _on_real("external", partial(other_people, 20), 28),
    Case("architecture night time, 20", partial(needless_clock, 20), 42),
    *(
        Case(f"architecture Table II, {count}", partial(covered, count), replicates)
        for count, replicates in zip(SIZES, (18, 18, 10), strict=True)
    ),
    *(Case(f"architecture drug, {n}", partial(with_a_drug, n), 21) for n in SIZES[:2]),
]
