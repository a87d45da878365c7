"""The report of `architecture fit`, and the sections that it shares with `architecture check`."""

from collections.abc import Iterator, Sequence

import pandas as pd

from wristsleep.dynamics.architecture.endpoints import ENDPOINT_NAMES
from wristsleep.dynamics.architecture.model import MarkovModel
from wristsleep.dynamics.architecture.profiles import covariate_table, profile_grids
from wristsleep.dynamics.architecture.results import MarkovFit
from wristsleep.dynamics.architecture.study import Study
from wristsleep.report.architecture import figures
from wristsleep.report.estimates import INFERENCE, estimates_blocks, exclusion_blocks
from wristsleep.report.page import (
    PREDICTED_STAGES,
    Block,
    Facts,
    Figure,
    Page,
    Section,
    Text,
    interval,
    number,
)
from wristsleep.report.tables import p_value, shown, value, with_interval

_HEADLINES = ("TST", "WASO", "LPS")
_COMPARISON = {
    "robust": "This fit less the other. Covariate effects are tested by permuting subjects, and "
    "other differences by Rao and Scott's corrected likelihood ratio.",
    "paper": "This fit less the other, with the paper's likelihood-ratio tests.",
}
_SELECTION = {
    "robust": "Stepwise selection. The p of an addition is adjusted for every candidate, by "
    "permuting subjects. An effect that was selected is overestimated, and its interval with it.",
    "paper": "The paper's stepwise selection. It makes hundreds of unadjusted tests, so some "
    "effects pass by chance, and those that pass are overestimated.",
}
_VISIBLE_CHANGE = 0.01
"""Figure 7 shows the transitions whose probability a covariate changes by more than this."""
_FEWEST_PANELS, _MOST_PANELS = 4, 20


def fit_lead(fit: MarkovFit, minutes: pd.DataFrame, caution: str) -> list[Block]:
    """Return the first covariate's effect in minutes, and what the reader must know of it."""
    study = fit.study
    facts = [("Nights", number(len(study.nights)), f"of {len(study.subject_names):,} subjects")]
    blocks: list[Block] = []
    if len(minutes):
        contrasts = minutes["covariate"] + " " + minutes["contrast"]
        first = minutes[(contrasts == contrasts[0]) & minutes["endpoint"].isin(_HEADLINES)]
        facts[:0] = [
            (
                ENDPOINT_NAMES[row["endpoint"]],
                f"{number(row['change'], '+.1f')} min",
                f"95% interval {interval((row['lower'], row['upper']), '+.1f')}",
            )
            for row in first.to_dict("records")
        ]
        blocks.append(Text(f"The effect of {contrasts[0]}, by simulation from the fitted model."))
    elif len(fit.effects):
        blocks.append(_odds_ratios(fit))
    else:
        facts.append(("-2 log L", f"{fit.minus2loglik:,.2f}", "Laplace approximation"))
        facts.append(("BIC", f"{fit.bic:,.2f}", f"{fit.parameter_count} parameters"))
    blocks += [Facts(facts), INFERENCE[fit.inference], *exclusion_blocks(study.left_out, caution)]
    return [*blocks, *cautions(study, fit.model_warnings())]


def fit_page(fit: MarkovFit, source: str, minutes: pd.DataFrame, caution: str) -> Page:
    """Return the report of a fit. `minutes` is its table of `endpoint_effects`."""
    sections = [
        Section("Effects on the night", list(_minutes(minutes))),
        Section("Effects on transitions", list(_effects(fit, odds_ratios=not minutes.empty))),
        *model_sections(fit.model, fit.study),
        Section("Sub-models", list(_submodels(fit))),
        Section("Differences between people", list(_shrinkage(fit))),
        Section("Parameters", [Text(_NAMES), *estimates_blocks(fit.parameters)]),
    ]
    return Page("Sleep architecture", sections, source, fit_lead(fit, minutes, caution))


def cautions(study: Study, warnings: Sequence[str]) -> list[Block]:
    """Return what the reader must know before any figure."""
    predicted = [PREDICTED_STAGES] if study.predicted else []
    return [*predicted, *(Text(warning, "warning") for warning in warnings)]


def model_sections(model: MarkovModel, study: Study) -> list[Section]:
    """Return Figures 1, 2 and 7."""
    grids = profile_grids(model, study)
    if not grids:
        return []
    origins = {sub.name: sub.origin for sub in model.submodels}
    profiles: list[Block] = [
        Figure(
            "transition_probabilities",
            figures.typical_profiles(model, study),
            "The typical person's chance of each transition, at the median stage time and sleep "
            "onset and the reference covariates. Initial is wake before sleep onset. "
            "After Figure 1 of Bizzotto et al. 2011.",
        )
    ]
    if timed := [sub for sub in model.submodels if sub.stage_knots and sub.name in grids]:
        caption = (
            "How the odds of leaving a stage change with the time spent in it. The dotted line is "
            "the median stage time. After Figure 2."
        )
        profiles.append(Figure("stage_time", figures.stage_time_effects(timed, grids), caption))
    by_covariate = []
    if len(table := covariate_table(model, study, grids)):
        caption = (
            "Typical profiles with one covariate at its 5th and 95th percentiles, or in each "
            f"category. Shown are changes of more than {_VISIBLE_CHANGE}, or else the "
            f"{_FEWEST_PANELS} largest. After Figure 7."
        )
        drawing = figures.covariate_profiles(_largest_changes(table, origins))
        by_covariate.append(Figure("covariate_effects", drawing, caption))
    return [Section("Transition profiles", profiles), Section("Covariate profiles", by_covariate)]


def _largest_changes(table: pd.DataFrame, origins: dict[str, str]) -> pd.DataFrame:
    panel = ["covariate", "from", "to"]
    table = table[table["to"] != table["from"].map(origins)].set_index(panel)
    by_time = table.groupby([*panel, "hours"])["probability"]
    changes = (by_time.max() - by_time.min()).groupby(panel).max()
    count = min(max((changes > _VISIBLE_CHANGE).sum(), _FEWEST_PANELS), _MOST_PANELS)
    return table[table.index.isin(changes.nlargest(count).index)].reset_index()


def _submodels(fit: MarkovFit) -> Iterator[Block]:
    caption = "A step leads from one scored epoch to the next; an exit is a step to another stage."
    yield Text(
        f"-2 log L is {fit.minus2loglik:,.2f} by the Laplace approximation, and BIC {fit.bic:,.2f} "
        f"with {fit.parameter_count} parameters."
    )
    yield shown(fit.submodels, caption)
    if fit.zeroed:
        listed = ", ".join(f"{name} ({count:,})" for name, count in fit.zeroed.items())
        yield Text(f"Fixed at zero for being rare, with the steps left out: {listed}.", "note")


def _minutes(minutes: pd.DataFrame) -> Iterator[Block]:
    layout = {
        "Endpoint": lambda row: ENDPOINT_NAMES.get(row["endpoint"], row["endpoint"]),
        "Reference": value("reference", ".1f"),
        "Change (95% interval)": with_interval("change", "+.1f", ("lower", "upper")),
    }
    for (name, contrast), rows in minutes.groupby(["covariate", "contrast"], sort=False):
        caption = (
            f"{name} {contrast}: the change in the mean of simulated nights, in minutes unless "
            "stated. The intervals are not adjusted for each other, and hold as far as the model "
            "describes these nights."
        )
        yield shown(rows, caption, layout)


def _odds_ratios(fit: MarkovFit) -> Block:
    references = ", ".join(
        f"{name} {number(regressor.reference, 'g')}"
        for name, regressor in fit.model.covariates.items()
    )
    layout = {
        "Effect": value("name"),
        "Odds ratio (95% interval)": with_interval("odds_ratio", limits=("lower", "upper")),
        "p": p_value(),
        "p, adjusted": p_value("p_adjusted"),
        "Status": value("status"),
    }
    caption = (
        "Odds of a transition against staying, per unit of a number or against the reference "
        f"category. The reference night has {references}. The adjusted p allows for all the "
        "effects (Holm); to name the transitions that changed, read that one."
    )
    return shown(fit.effects, caption, layout)


def _effects(fit: MarkovFit, odds_ratios: bool) -> Iterator[Block]:
    if odds_ratios:
        yield _odds_ratios(fit)
    if fit.comparison is not None:
        yield shown(fit.comparison.drop(columns="robust_p"), _COMPARISON[fit.inference])
    if len(selection := fit.selection):
        yield shown(selection, _SELECTION[fit.inference])


def _shrinkage(fit: MarkovFit) -> Iterator[Block]:
    if shrinkage := fit.shrinkage:
        variances = fit.parameters.set_index("name")["estimate"]
        table = pd.DataFrame(
            {
                "transition": list(shrinkage),
                "standard_deviation": [variances[f"{name}.variance"] ** 0.5 for name in shrinkage],
                "shrinkage": [number(share, ".0%") for share in shrinkage.values()],
            }
        )
        yield shown(
            table,
            "The spread of each logit between people. Above 25% shrinkage, a person's own "
            "estimate in random_effects.csv says little.",
        )


_NAMES = (
    "FROM-TO.night_A, _B and _C are logits at the start of the night, at BPB and at BPC. stage_b "
    "and stage_c are added at the stage times BPsb and BPsc. Times are in epochs, except that "
    "after initial sleeplessness Wake.BPB is a share of the rest of the night."
)
