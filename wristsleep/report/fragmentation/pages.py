"""The reports of `fragmentation fit` and `fragmentation check`."""

import pandas as pd

from wristsleep.dynamics.fragmentation.checks import HiddenMarkovCheck
from wristsleep.dynamics.fragmentation.decoding import Decoded
from wristsleep.dynamics.fragmentation.exposure import Pharmacokinetics
from wristsleep.dynamics.fragmentation.model import HiddenMarkovModel
from wristsleep.dynamics.fragmentation.results import HiddenMarkovResult, bouts_note
from wristsleep.dynamics.fragmentation.treatments import treatment_groups
from wristsleep.dynamics.inference import Inference
from wristsleep.report.estimates import INFERENCE, estimates_blocks, exclusion_blocks
from wristsleep.report.fragmentation import figures
from wristsleep.report.page import (
    PREDICTED_STAGES,
    Block,
    Facts,
    Figure,
    Page,
    Section,
    Text,
    number,
)
from wristsleep.report.tables import p_value, shown, value, with_interval

_PREDICTED: list[Block] = [
    PREDICTED_STAGES,
    Text("Compare these rates only with others from the same model.", "note"),
]
_MISCLASSIFICATION = {
    "none": "Blocks are taken as observed, given each recording's first.",
    "constant": "p0 is the chance that a block of sleep looks awake, p1 that a block of wake does.",
    "printed": "Misclassification follows equations 8 to 10 as printed; predictions and "
    "simulations use its average rates.",
}
_OUTCOMES = {"wake_bout": "Wake bouts", "sleep_bout": "Sleep bouts", "transitions": "Transitions"}


def fit_lead(result: HiddenMarkovResult) -> list[Block]:
    """Return the treatment's effects, and what the reader must know of them."""
    estimates = result.fitted.estimates
    status = result.parameters.set_index("name")["status"]
    bouts = [
        (f"Mean hidden {state} bout", f"{number(1 / estimates.values[rate])} min", "at baseline")
        for state, rate in (("wake", "u"), ("sleep", "v"))
        if status[rate] in ("estimated", "fixed")
    ]
    effects = _effects(result.treatment_effects, result.inference)
    return [
        *effects,
        Facts([*bouts, ("Converged", number(result.converged))]),
        Text(bouts_note(estimates.model), "note"),
        INFERENCE[result.inference],
        *exclusion_blocks(result.left_out, result.caution if effects else ""),
        *(_PREDICTED if result.predicted_stages else []),
    ]


def fit_page(result: HiddenMarkovResult) -> Page:
    """Return the estimates, the treatment's effects and the decoded states."""
    estimates, decoded, forms = result.fitted.estimates, result.decoded, result.comparison
    sections = [
        Section(
            "Estimates",
            [
                Text(_description(estimates.model)),
                Text(f"-2 log L is {result.minus2loglik:.2f}, and BIC {result.bic:.2f}."),
                *estimates_blocks(result.parameters, "Maximum likelihood, with Wald intervals."),
                *([shown(forms, "Forms of the drug effect.")] if len(forms) > 1 else []),
            ],
        ),
        _typical(result.typical_course),
        _transitions(decoded),
    ]
    return Page("Sleep fragmentation", sections, _study(decoded), fit_lead(result))


def check_lead(result: HiddenMarkovCheck, predicted: bool) -> list[Block]:
    """Return the headline figures, and what the reader must know before any other."""
    repeating = f"{number(result.persistence_auc, '.3f')} by repeating the last block"
    facts = Facts(
        [
            ("-2 log L", f"{result.minus2loglik:.2f}"),
            ("Area under the ROC curve", number(result.auc, ".3f"), repeating),
            ("SD of weighted residuals", number(result.residual_sd, ".2f"), "1 is expected"),
            ("Within the band", f"{result.share_within_band:.0%}", "95% or more is expected"),
        ]
    )
    model = Text(_description(result.decoded.design.model))
    return [facts, model, *(_PREDICTED if predicted else [])]


def check_page(result: HiddenMarkovCheck, predicted: bool) -> Page:
    """Return the counterparts of the paper's Figures 2 to 7."""
    decoded = result.decoded
    residuals = (
        "Figure 3. Observed less predicted blocks awake at each time, over the SD of that "
        "difference. Each block is predicted from the earlier ones; 95% should lie between the "
        "dotted lines."
    )
    frequency = (
        f"Figure 4. The share of blocks awake (dots), and the median and 95% band of "
        f"{result.replicates} simulated studies, each with parameters drawn from their uncertainty."
    )
    counts = "Transitions per hour, observed and in the same simulations."
    roc = "Figure 7. Telling wake from sleep one block ahead."
    sections = [
        _transitions(decoded),
        Section(
            "Weighted residuals",
            [Figure("residuals", figures.residuals(result.residuals), residuals)],
        ),
        Section(
            "Observed against simulated",
            [
                Figure("wake_frequency", figures.wake_frequency(result.wake_frequency), frequency),
                shown(result.transitions_per_hour, counts),
            ],
        ),
        _typical(result.typical_course),
        Section("Predictive performance", [Figure("roc", figures.roc(result.roc), roc)]),
    ]
    lead = check_lead(result, predicted)
    return Page("Checks of the fragmentation model", sections, _study(decoded), lead)


def _study(decoded: Decoded) -> str:
    design = decoded.design
    return (
        f"{len(design.occasions):,} recordings of {len(design.subjects):,} subjects; "
        f"{design.scored.sum():,} scored and {(~design.scored).sum():,} unscored blocks"
    )


def _description(model: HiddenMarkovModel) -> str:
    sentences = [
        f"The two-state model of Diack et al. (2011), whose figure numbers are used here. A block "
        f"of {model.block_min:g} min looks awake if more than {model.cutoff_min:g} min of it is. "
        "u is the rate from wake to sleep and v from sleep to wake, per minute; all other effects "
        "add to their logarithms.",
        _MISCLASSIFICATION[model.misclassification],
        *(f"The baseline is at {t.column} {t.centre:g}." for t in model.terms if t.centre),
    ]
    if model.drug_effect != "none":
        source = "modelled" if isinstance(model.exposure, Pharmacokinetics) else "measured"
        driver = "the dose itself" if model.exposure == "dose" else f"{source} concentrations"
        sentences.append(
            f"The drug effect has the {model.drug_effect} form and is driven by {driver}, "
            f"up to {number(model.peak_concentration)}."
        )
    return " ".join(sentences)


def _effects(effects: pd.DataFrame, inference: Inference) -> list[Block]:
    factors = {
        label: with_interval(f"{name}_factor", ".2f", limits=(f"{name}_lower", f"{name}_upper"))
        for name, label in _OUTCOMES.items()
    }
    tests = {f"p, {name.replace('_', ' ')}s": p_value(f"{name}_p") for name in list(_OUTCOMES)[:2]}
    layout = {"Group": value("group"), **factors, **tests, "Verdict": value("verdict")}
    caption = (
        "The factors by which the treatment multiplies the length of bouts and the number of "
        "transitions, averaged over the recording, with 95% intervals. "
    )
    if inference == "robust":
        caption += "The p values, and so the verdicts, are adjusted for all of these tests."
    return [shown(effects, caption, layout)] if len(effects) else []


def _typical(course: pd.DataFrame) -> Section:
    chances = "Figure 5. The chance that a typical subject changes state within one block."
    ratio = (
        "Figure 6. log(u / v) less its value without the treatment, with 95% bands. Above zero "
        "the treatment promotes sleep; below it, wake."
    )
    blocks: list[Block] = [
        Figure("transition_probability", figures.transition_probability(course), chances)
    ]
    if "log_ratio" in course:
        blocks.append(Figure("log_ratio", figures.log_ratio(course), ratio))
    else:
        blocks.append(Text("Figure 6 needs a drug effect or a treatment covariate.", "note"))
    return Section("A typical subject", blocks)


def _transitions(decoded: Decoded) -> Section:
    caption = (
        "Figure 2. Observed transitions over the decoded wake state, a row per recording "
        f"(at most {figures.MOST_ROWS} of each group)."
    )
    return Section(
        "Transitions",
        [
            Figure(
                "transitions",
                figures.transitions(decoded, treatment_groups(decoded.design)),
                caption,
            )
        ],
    )
