"""Complete a model from the data, and refuse data that cannot identify it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wristsleep.core.errors import WristsleepError
from wristsleep.dynamics.fragmentation.blocks import Occasion
from wristsleep.dynamics.fragmentation.design import BlockDesign
from wristsleep.dynamics.fragmentation.model import RATES, HiddenMarkovModel, Start
from wristsleep.dynamics.terms import column_terms, require_separable

_MISCLASSIFIED = 0.1
"""Generously, the share of recordings that start awake and yet look asleep."""


class SingleDoseError(WristsleepError):
    """A form of drug effect that these doses cannot identify, though another form might do."""


def prepared(occasions: Sequence[Occasion], model: HiddenMarkovModel) -> BlockDesign:
    """Return the study laid out for the model, with the model's open choices made."""
    design = BlockDesign(occasions, model)
    _require_transitions(design)
    if model.random_effects and len(design.subjects) < 2:
        raise WristsleepError(
            "Random effects cannot be identified from one subject. Leave out --random-effects, "
            "or check the 'subject' column."
        )
    terms = tuple(
        term
        for name in model.covariates
        for term in column_terms(name, design.column(name), "distant")
    )
    model = replace(
        model,
        start=_start(design),
        terms=terms,
        peak_concentration=_peak_concentration(design) if model.drug_effect != "none" else 1.0,
        longest_min=float(design.minute.max()),
    )
    design = BlockDesign(occasions, model)
    columns = dict(design.terms)
    if model.drug_effect != "none":
        columns["the drug"] = design.exposure.plasma
    require_separable(list(columns), list(columns.values()))
    return design


def rough_rates(design: BlockDesign) -> tuple[float, float]:
    """Return u and v from the observed changes of state, as a start for the search."""
    before, after = (design.awake[blocks] for blocks in design.steps_between_scored)
    u, v = (
        float(((side & (before != after)).sum() + 0.5) / (side.sum() + 1) / design.model.block_min)
        for side in (before, ~before)
    )
    return u, v


def require_possible_start(design: BlockDesign) -> None:
    """Refuse a model by which some recording's first block cannot happen."""
    if design.model.start == "wake" and _surely_start_asleep(design):
        raise WristsleepError(
            "By this model every recording starts awake, and some surely start asleep. "
            "Fit with --start estimated."
        )


def _surely_start_asleep(design: BlockDesign) -> bool:
    model = design.model
    if model.misclassification == "printed":
        return bool(design.closeness[1][design.starts].any())
    return model.fixed.get("p1") == 1 and bool((design.scored & ~design.awake)[design.starts].any())


def _start(design: BlockDesign) -> Start:
    model = design.model
    if model.misclassification == "none":
        return "auto"
    require_possible_start(design)
    if model.start != "auto":
        return model.start
    asleep = (design.scored & ~design.awake)[design.starts].sum()
    expected = _MISCLASSIFIED * len(design.starts)
    mixed = asleep > expected + 2 * np.sqrt(expected) or _surely_start_asleep(design)
    return "estimated" if mixed or "start_awake" in model.fixed else "wake"


def _require_transitions(design: BlockDesign) -> None:
    before, after = (design.awake[blocks] for blocks in design.steps_between_scored)
    if not (before != after).any():
        model = design.model
        raise WristsleepError(
            "The rates cannot be identified: there are no transitions between sleep and wake in "
            f"blocks of {model.block_min:g} min with a cut-off of {model.cutoff_min:g} min. "
            "Try a lower --block-minutes or another --cutoff-minutes."
        )


def _peak_concentration(design: BlockDesign) -> float:
    """Return the highest concentration, if the doses can identify the form of the drug effect."""
    model, plasma = design.model, design.exposure.plasma
    if not plasma.max() > 0:
        raise WristsleepError(
            "A drug effect cannot be identified: no recording has any drug in it. Give the amounts "
            "in a 'dose' column (or name it with --dose), and check the dosing times."
        )
    doses = {each.dose for each in design.occasions} - {0.0}
    levels = doses or set(np.maximum.reduceat(plasma, design.starts)) - {0.0}
    shape = "exponent" if model.drug_effect == "power" else "ec50"
    shape_is_fixed = all(f"{shape}_{rate}" in model.fixed for rate in RATES)
    if model.drug_effect != "linear" and len(levels) < 2 and not shape_is_fixed:
        raise SingleDoseError(
            f"A single dose cannot identify the {model.drug_effect} form of drug effect, whose "
            "curve needs at least two doses besides placebo. Use --drug-effect linear, or "
            f"--fix {shape}_u and {shape}_v."
        )
    return float(plasma.max())
