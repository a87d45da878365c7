"""Simulate studies, from a fit or from an illustrative preset."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wristsleep.core.arrays import Bools
from wristsleep.core.errors import UsageError, suggestion
from wristsleep.core.limits import MAX_DURATION_S, MAX_SIMULATED_BLOCKS
from wristsleep.dynamics.fragmentation.blocks import CONCENTRATION, ROUNDING, Occasion
from wristsleep.dynamics.fragmentation.chain import draw_states
from wristsleep.dynamics.fragmentation.design import BlockDesign
from wristsleep.dynamics.fragmentation.exposure import Pharmacokinetics
from wristsleep.dynamics.fragmentation.fitting import Estimates
from wristsleep.dynamics.fragmentation.likelihood import VARIANCES, ConditionalLikelihood
from wristsleep.dynamics.fragmentation.model import HiddenMarkovModel, Values

_FINAL_MODEL = HiddenMarkovModel(
    start="wake",
    placebo=True,
    drug_effect="emax",
    effect_compartment="u",
    exposure=Pharmacokinetics(ka=3.0, cl=1.5, v=5.0),
    random_effects=True,
)
_RAT = {
    "u": 0.06,
    "v": 0.03,
    "p0": 0.03,
    "p1": 0.95,
    "variance_u": 0.04,
    "variance_v": 0.04,
    "placebo_u": -1.5,
    "placebo_v": 1.0,
    "placebo_half_life_min": 20.0,
    "ec50_u": 0.5,
    "ec50_v": 0.5,
    "delay_half_life_min_u": 15.0,
}
PRESETS = {
    "lengthening": Estimates(_FINAL_MODEL, {**_RAT, "emax_u": -1.6, "emax_v": -1.0}),
    "fragmenting": Estimates(_FINAL_MODEL, {**_RAT, "emax_u": 0.8, "emax_v": 1.3}),
}
"""The structure of the paper's final model. The numbers are illustrative, not the paper's."""


def simulate(
    design: BlockDesign, values: Values, random: np.random.Generator
) -> tuple[Bools, Bools]:
    """Return the hidden and the observed state of every block, True for wake."""
    spread = np.sqrt([values.get(name, 0.0) for name in VARIANCES])
    effects = spread * random.normal(size=(len(design.subjects), 2))
    states = draw_states(ConditionalLikelihood(design, values).steps(effects)[0], random)
    return states, random.random(len(design)) < seen_awake(states, values)


def seen_awake(p_wake: np.ndarray, values: Values) -> np.ndarray:
    """Return the chance that a block looks awake, from the chance of the wake state."""
    p0, p1 = values.get("p0", 0.0), values.get("p1", 1.0)
    return np.asarray(p0 + (p1 - p0) * p_wake)


def preset(name: str) -> tuple[Estimates, tuple[Occasion, ...]]:
    """Return a preset, and its crossover of 8 rats on placebo and three doses for 12 h."""
    if name not in PRESETS:
        raise UsageError(f"There is no preset '{name}'. {suggestion(name, PRESETS)}")
    rats = [Occasion("", f"rat{number}", np.zeros(144)) for number in range(1, 9)]
    return PRESETS[name], tuple(
        each for rat in rats for each in _dosed(rat, (0.0, 3.0, 10.0, 30.0))
    )


def redesigned(
    design: BlockDesign, subjects: int | None, doses: Sequence[float], hours: float | None
) -> BlockDesign:
    """Return a study like this one, with another number of subjects, doses or length.

    Further subjects repeat the covariates and doses of the first ones. With new doses, each
    subject's first recording is the pattern for all.
    """
    design = _self_contained(design)
    _check_changes(design, subjects, doses, hours)
    blocks = hours and int(hours * 60 / design.model.block_min + ROUNDING)
    by_subject: dict[str, list[Occasion]] = {}
    for each in design.occasions:
        by_subject.setdefault(each.subject, []).append(_resized(each, int(blocks or len(each))))
    patterns = [_dosed(own[0], doses) if doses else own for own in by_subject.values()]
    study = []
    for number in range(subjects or len(patterns)):
        copy, index = divmod(number, len(patterns))
        suffix = f"+{copy}" if copy else ""
        study += [
            replace(each, recording=each.recording + suffix, subject=each.subject + suffix)
            for each in patterns[index]
        ]
    return BlockDesign(study, design.model)


def _check_changes(
    design: BlockDesign, subjects: int | None, doses: Sequence[float], hours: float | None
) -> None:
    model, have = design.model, len(design.subjects)
    if doses and (model.drug_effect == "none" or model.exposure == "column"):
        raise UsageError(
            "New doses need a fit with a drug effect, and a way to turn them into concentrations "
            "(--pk, if the fit took them from each recording)."
        )
    if not all(0 <= dose < np.inf for dose in doses) or (subjects is not None and subjects < 1):
        raise UsageError("Doses must be 0 or more, and there must be at least one subject.")
    if hours is not None and not model.block_min <= hours * 60 <= MAX_DURATION_S / 60:
        raise UsageError(f"A recording must last from one block to {MAX_DURATION_S / 3600:g} h.")
    length = hours * 60 / model.block_min if hours else len(design) / len(design.occasions)
    blocks = (subjects or have) * (len(doses) or len(design.occasions) / have) * length
    if blocks > MAX_SIMULATED_BLOCKS:
        raise UsageError(
            f"{blocks:,.0f} blocks are over the limit of {MAX_SIMULATED_BLOCKS:,}. Simulate fewer."
        )


def _self_contained(design: BlockDesign) -> BlockDesign:
    """Move concentrations that go by a recording's name into it, so that it can be renamed."""
    model = design.model
    if model.drug_effect == "none" or getattr(model.exposure, "by", "") != "recording":
        return design
    curves = np.split(design.exposure.plasma, design.starts[1:])
    occasions = [
        replace(each, columns={**each.columns, CONCENTRATION: curve})
        for each, curve in zip(design.occasions, curves, strict=True)
    ]
    return BlockDesign(occasions, replace(model, exposure="column"))


def _dosed(pattern: Occasion, doses: Sequence[float]) -> list[Occasion]:
    return [
        replace(pattern, recording=f"{pattern.subject}-d{dose:g}", doses=((0.0, dose),))
        for dose in doses
    ]


def _resized(occasion: Occasion, blocks: int) -> Occasion:
    """Covariates keep their last value in added blocks, and concentrations are left to decay."""
    kept = np.minimum(np.arange(blocks), len(occasion) - 1)
    columns = {name: values[kept] for name, values in occasion.columns.items()}
    if CONCENTRATION in columns:
        columns[CONCENTRATION][len(occasion) :] = np.nan
    return replace(occasion, wake_min=occasion.wake_min[kept], columns=columns)
