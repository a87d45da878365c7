"""The report of `architecture fit`, and the sections that it shares with `architecture check`."""

from collections.abc import Iterator, Sequence

import pandas as pd

from wristsleep.dynamics.architecture.model import MarkovModel
from wristsleep.dynamics.architecture.profiles import covariate_table, profile_grids
from wristsleep.dynamics.architecture.results import MarkovFit
from wristsleep.dynamics.architecture.study import Study
from wristsleep.report.architecture import figures
from wristsleep.report.estimates import estimates_blocks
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
from wristsleep.report.tables import shown

_VISIBLE_CHANGE = 0.01
"""Figure 7 shows the transitions whose probability a covariate changes by more than this."""
_FEWEST_PANELS, _MOST_PANELS = 4, 20


def fit_lead(fit: MarkovFit) -> list[Block]:
    """Return the headline figures, and what the reader must know before any other."""
    study = fit.study
    facts = Facts(
        [
            ("Nights", number(len(study.nights)), f"of {len(study.subject_names):,} subjects"),
            ("-2 log L", f"{fit.minus2loglik:,.2f}", "Laplace approximation"),
            ("BIC", f"{fit.bic:,.2f}", f"{fit.parameter_count} parameters"),
            ("Converged", number(fit.converged)),
        ]
    )
    return [facts, *cautions(study, fit.model_warnings())]


def fit_page(fit: MarkovFit, source: str) -> Page:
    """Return the report of a fit."""
    sections = [
        Section("Sub-models", list(_submodels(fit))),
        Section("Covariate effects", list(_effects(fit))),
        *model_sections(fit.model, fit.study),
        Section("Differences between people", list(_shrinkage(fit))),
        Section("Parameters", [Text(_NAMES), *estimates_blocks(fit.parameters)]),
    ]
    return Page("Sleep architecture", sections, source, fit_lead(fit))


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
    yield shown(fit.submodels, caption)
    if fit.zeroed:
        listed = ", ".join(f"{name} ({count:,})" for name, count in fit.zeroed.items())
        yield Text(f"Fixed at zero for being rare, with the steps left out: {listed}.", "note")
    if fit.comparison is not None:
        caption = (
            "This fit less the other. The tests hold only if one is a special case of the other. "
            "For covariates, read the robust p."
        )
        yield shown(fit.comparison, caption)


def _effects(fit: MarkovFit) -> Iterator[Block]:
    if len(effects := fit.effects):
        references = ", ".join(
            f"{name} {number(regressor.reference, 'g')}"
            for name, regressor in fit.model.covariates.items()
        )
        yield shown(
            effects,
            "Odds of a transition against staying, per unit of a number or against the reference "
            f"category, with 95% intervals. The reference night has {references}. Intervals and "
            "p use the robust errors, and are not adjusted for the number of effects.",
        )
    if len(selection := fit.selection):
        yield shown(
            selection,
            "Stepwise selection. It makes many tests, so some effects pass by chance, and those "
            "that pass are overestimated.",
        )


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
