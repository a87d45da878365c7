"""`fragmentation fit`: verdicts and intervals on noise, and power and coverage on the presets."""

from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd

from scripts.rates.harness import DESIGNS, SIZES, Case, random_labels
from scripts.rates.real_nights import cohort, of_some
from wristsleep.core.settings import Settings
from wristsleep.dynamics.fragmentation.blocks import Occasion
from wristsleep.dynamics.fragmentation.fitting import fit_model
from wristsleep.dynamics.fragmentation.model import HiddenMarkovModel
from wristsleep.dynamics.fragmentation.simulation import PRESETS
from wristsleep.dynamics.fragmentation.treatments import treatment_effects, treatment_groups
from wristsleep.pipeline import fragmentation
from wristsleep.pipeline.fragmentation.tables import read_study

NO_DRUG = {"emax_u": 0.0, "emax_v": 0.0}
KINDS = {"lengthening": "lengthens bouts", "fragmenting": "fragments"}


@cache
def occasions(name: str) -> list[Occasion]:
    """Return a cohort in blocks, or for "simulated" 200 rats who differ, twice each."""
    if name == "simulated":
        values = {**NO_DRUG, "variance_u": 0.3, "variance_v": 0.3}
        table = fragmentation.simulate(
            preset="fragmenting", subjects=200, doses=[0, 1], values=values
        )
    else:
        table = cohort(name)
    return read_study(table, Settings(), HiddenMarkovModel(), (None, None), False).occasions


def on_noise(effects: pd.DataFrame) -> dict[str, object]:
    """Say whether there is a verdict, and which intervals leave out a factor of 1."""
    lower, upper = (effects.filter(like=end).to_numpy() for end in ("_lower", "_upper"))
    return {
        "a verdict": (
            ~effects["verdict"].isin(["no clear change", "not identified", "too few subjects"])
        ).any(),
        "interval misses": ((lower > 1) | (upper < 1))[~np.isnan(lower)],
    }


def shuffled(
    name: str, design: str, count: int | None, mixed: bool, random: np.random.Generator
) -> dict[str, object]:
    """Fit a label that is noise."""
    every = occasions(name)
    chosen = [every[at] for at in of_some([each.subject for each in every], count, random)]
    labels = random_labels([each.subject for each in chosen], design, random)
    study = [
        replace(each, doses=(), columns={"label": np.full(len(each), label)})
        for each, label in zip(chosen, labels, strict=True)
    ]
    fit = fit_model(study, HiddenMarkovModel(covariates=("label",), random_effects=mixed))
    return on_noise(treatment_effects(fit.estimates, treatment_groups(fit.design)))


def inert_drug(forms: list[str], random: np.random.Generator) -> dict[str, object]:
    """Fit curves to three doses of a drug that does nothing."""
    table = fragmentation.simulate(preset="fragmenting", values=NO_DRUG, seed=_seed(random))
    return on_noise(fragmentation.fit(table, drug_effect=forms, jobs=1).treatment_effects)


def recovered(preset: str, random: np.random.Generator) -> dict[str, object]:
    """Refit the whole model to the preset's crossover of 8 rats."""
    table = fragmentation.simulate(preset=preset, seed=_seed(random))
    terms = {"placebo": True, "effect_compartment": "u", "random_effects": True}
    fit = fragmentation.fit(table, start="wake", drug_effect="emax", **terms)
    rows = fit.parameters.dropna(subset="lower")
    missed = ~rows["name"].map(PRESETS[preset].values).between(rows["lower"], rows["upper"])
    drug = rows["name"].str.match("emax|ec50")
    return {
        "power: right verdict": fit.treatment_effects["verdict"].iloc[-1] == KINDS[preset],
        "Emax or EC50 misses": missed[drug],
        "other parameter misses": missed[~drug],
    }


def _seed(random: np.random.Generator) -> int:
    return int(random.integers(2**32))


def _shuffled(name: str, design: str, count: int | None, mixed: bool, replicates: int) -> Case:
    words = ["fragmentation, random effects" if mixed else "fragmentation", name, design, count]
    study = partial(shuffled, name, design, count, mixed)
    return Case(", ".join(map(str, filter(None, words))), study, replicates, name != "simulated")


CASES = [
    *(
        _shuffled("pooled", design, count, mixed, replicates)
        for design, (mixed, sizes) in product(
            DESIGNS, [(False, (210, 210, 70)), (True, (70, 42, 14))]
        )
        for count, replicates in zip(SIZES, sizes, strict=True)
    ),
    _shuffled("boas", "between", None, False, 70),
    _shuffled("temazepam", "between", None, False, 140),
    _shuffled("mice", "between", None, False, 28),
    _shuffled("temazepam", "within", None, True, 105),
    *(_shuffled("simulated", design, 8, False, 140) for design in DESIGNS),
    Case("fragmentation, inert drug, emax", partial(inert_drug, ["emax"]), 42),
    Case("fragmentation, inert drug, best form", partial(inert_drug, ["linear", "power"]), 28),
    *(Case(f"fragmentation, preset {name}", partial(recovered, name), 21) for name in PRESETS),
]
