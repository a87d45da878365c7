"""The report of `effects`."""

import pandas as pd

from wristsleep.core.fidelity import CANNOT_TELL
from wristsleep.dynamics.effects.contrasts import POOLING_P
from wristsleep.dynamics.effects.results import COMBINED, EffectEstimates
from wristsleep.report.effects import figures
from wristsleep.report.effects.text import (
    decimals,
    design_text,
    effects_layout,
    is_shrunken,
    mean_text,
)
from wristsleep.report.page import (
    Block,
    Facts,
    Figure,
    Page,
    Section,
    Text,
    interval,
    notebook_view,
    number,
)
from wristsleep.report.tables import TableLayout, p_phrase, shown, value, with_interval
from wristsleep.validation.metrics import rows_of

_MOST_FACTS = 4
_ERRORS = {
    "robust": "cluster-robust errors (CR2) by subject and Satterthwaite's degrees of freedom",
    "model": "the model's own errors and Satterthwaite's degrees of freedom, as in R's lmerTest",
    "both": "Satterthwaite's degrees of freedom and the model's own errors, as in R's lmerTest, "
    f"or cluster-robust errors (CR2) by subject where those were larger at p < {POOLING_P}",
}
_SHARE_KEPT = Text(
    "These stages were predicted by a model, which shrinks real differences. Share kept is how "
    "much of a difference by PSG the model kept in people whom it had not seen: at 50%, a true "
    "difference of 20 min shows as about 10. The estimates are not corrected for it. PSG on some "
    "nights of each arm would allow that.",
    "note",
)
_WITH_PSG: TableLayout = {
    "Measure": value("measure"),
    "Contrast": value("contrast"),
    "Subjects with PSG": value("psg_subjects", ".0f"),
    "PSG alone": with_interval("psg_estimate", ".1f", ("psg_lower", "psg_upper")),
    "Predicted alone": value("predicted_estimate", ".1f"),
    "Weight of the predictions": value("weight", ".2f"),
    "Together": with_interval("estimate", ".1f", ("lower", "upper")),
}


def effects_page(result: EffectEstimates) -> Page:
    """Return the report."""
    lead: list[Block] = [_facts(result), *_notes(result)]
    forest = "Each difference and its 95% interval, which is not adjusted over the measures."
    if (result.effects["conclusion"] == CANNOT_TELL).any():
        forest += f" Where the point is hollow, {CANNOT_TELL}."
    sections = [
        Section("Effects", [*_effects(result), Figure("forest", figures.forest(result), forest)]),
        Section("PSG and predicted stages", _with_psg(result)),
        Section("Each person", [Figure("people", figures.people(result), _people(result))]),
        Section("Each arm", [_arms(result)]),
        Section("Method", [Text(_method(result))]),
    ]
    return Page(f"Effects of {result.by} on sleep", sections, lead=lead)


def effects_view(result: EffectEstimates) -> str:
    """Return the design and the effects, for a notebook."""
    return notebook_view(*_notes(result), *_effects(result))


def _facts(result: EffectEstimates) -> Facts:
    """Lead with the primary measure, or else with total sleep time: never with the smallest p."""
    table = result.effects
    measure = next(
        name
        for name in (result.primary, "tst_min", table["measure"].iloc[0])
        if (table["measure"] == name).any()
    )
    return Facts(
        [
            (
                f"{measure}, {row['contrast']}",
                f"{number(row['estimate'], '+' + decimals(row))} {row['unit']}",
                f"95% interval {interval((row['lower'], row['upper']), decimals(row))}; "
                f"adjusted {p_phrase(row['p_adjusted'])}; {row['conclusion']}",
            )
            for row in rows_of(table[table["measure"] == measure].head(_MOST_FACTS))
        ]
    )


def _notes(result: EffectEstimates) -> list[Block]:
    notes: list[Block] = [Text(design_text(result))]
    notes += [Text(caution, "warning") for caution in result.cautions]
    if result.left_out:
        causes = "; ".join(f"{cause}, {count:,}" for cause, count in result.left_out.items())
        notes.append(Text(f"Rows left out: {causes}.", "note"))
    if any(map(is_shrunken, rows_of(result.effects))):
        notes.append(_SHARE_KEPT)
    return notes


def _effects(result: EffectEstimates) -> list[Block]:
    return [
        shown(rows, f"{contrast}, in each measure's own unit.", effects_layout(rows))
        for contrast, rows in result.effects.groupby("contrast", sort=False)
    ]


def _with_psg(result: EffectEstimates) -> list[Block]:
    combined = result.effects[result.effects["source"] == COMBINED]
    caption = (
        "The effect by PSG, by prediction-powered inference (Angelopoulos et al. 2023). It is "
        "valid if the nights with PSG are a random part of each arm. A weight of 0 means that the "
        "predictions did not help."
    )
    return [shown(combined, caption, _WITH_PSG)] if len(combined) else []


def _people(result: EffectEstimates) -> str:
    if result.trial.crossed_share:
        text = "A line joins each person's means in the arms. Bars are the arms' means."
    elif result.trial.columns.baseline:
        text = "A line runs from each person's mean at baseline (grey) to their mean after it."
    else:
        text = "Each person's mean. Bars are the arms' means."
    if result.subjects > figures.MOST_PEOPLE:
        text += f" At most {figures.MOST_PEOPLE} people are drawn."
    return f"{text} subject_means.csv holds every person and measure."


def _arms(result: EffectEstimates) -> Block:
    table = result.arms.assign(cell=[_mean_and_sd(**row) for row in rows_of(result.arms)])
    wide = table.pivot(index="measure", columns="arm", values="cell")
    wide = wide.loc[table["measure"].unique(), table["arm"].unique()]
    layout = {"Measure": value("")} | {f"{result.by}: {arm}": value(arm) for arm in wide.columns}
    caption = "Mean ± SD of the subjects' means (subjects), before any adjustment."
    if (result.effects["source"] == COMBINED).any():
        caption += " These, and the figure above, are of the predicted stages."
    return shown(pd.DataFrame(wide).reset_index(names=""), caption, layout)


def _mean_and_sd(measure: str, mean: float, sd: float, subjects: int, **_: object) -> str:
    return f"{mean_text(measure, mean)} ± {number(sd, '.1f')} ({subjects:,})" if subjects else ""


def _method(result: EffectEstimates) -> str:
    terms = ", ".join((result.by, *result.adjusted_for))
    tests = int(result.effects["p"][~result.effects["primary"]].count())
    chosen = result.inference == "auto" and result.trial.replicated_crossover
    errors = "both" if chosen else "model" if result.inference == "model" else "robust"
    apart = f", and apart from them over those of {result.primary}" if result.primary else ""
    return (
        f"Each measure was fitted by a linear mixed model (REML), with fixed effects of {terms} "
        f"and a random intercept for each subject. Intervals and p values use "
        f"{_ERRORS[errors]}. Holm's method adjusted the p values over {tests:,} "
        f"tests{apart}. A conclusion needs an adjusted p below 0.05. No clear difference is not "
        "evidence of none: the interval shows which differences the data leave open."
    )
