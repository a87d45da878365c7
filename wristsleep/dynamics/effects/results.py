"""The tables of `effects`: each contrast of each measure, and the means behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.core.fidelity import CANNOT_TELL, Fidelity, cannot_tell
from wristsleep.core.trial import CLOCK_MEASURES, reference_of
from wristsleep.dynamics.effects.clock_times import nearest_to, unwrapped
from wristsleep.dynamics.effects.contrasts import Contrasts, fit_contrasts
from wristsleep.dynamics.effects.design import TrialDesign
from wristsleep.dynamics.effects.means import arm_means, subject_means
from wristsleep.dynamics.effects.prediction_powered import prediction_powered
from wristsleep.dynamics.inference import ALPHA, TTests, holm

StandardErrors = Literal["auto", "robust", "model"]
"""`model` takes the mixed model at its word, as R's lmerTest does; `auto`, where it holds."""

SCORED, PREDICTED, COMBINED = "scored", "predicted", "predicted and PSG"
NO_DIFFERENCE = "no clear difference"
AS_PREDICTED = "as predicted; PSG may differ"

_COLUMNS = (
    *("measure", "contrast", "estimate", "lower", "upper", "p", "p_adjusted", "conclusion"),
    *("control_mean", "arm_mean"),
    *("unit", "se", "df", "errors", "subjects", "nights", "primary", "source", "share_kept"),
)
_OF_PSG = ("psg_subjects", "psg_estimate", "psg_lower", "psg_upper", "predicted_estimate", "weight")
_UNITS = {
    "_per_min": "/min",
    "_min": "min",
    "_pct": "%",
    "_bpm": "bpm",
    "_ms": "ms",
} | dict.fromkeys(("awakenings", "transitions"), "count")


@dataclass(frozen=True, eq=False)
class EffectEstimates:
    """Each measure's contrasts between the arms."""

    TABLES: ClassVar[tuple[str, ...]] = ("effects", "arms", "subject_means")

    by: str
    design: str
    """Such as "crossover" or "parallel groups, several nights a person"."""
    subjects: int
    nights: int
    adjusted_for: tuple[str, ...]
    primary: str | None
    inference: StandardErrors
    left_out: dict[str, int]
    """Nights, by cause."""
    cautions: tuple[str, ...]
    """What a reader must know before quoting the table."""
    effects: pd.DataFrame = field(repr=False)
    arms: pd.DataFrame = field(repr=False)
    """Each measure's mean and SD in each arm, over the subjects' means."""
    subject_means: pd.DataFrame = field(repr=False)
    trial: TrialDesign = field(repr=False)

    @classmethod
    def of(
        cls,
        trial: TrialDesign,
        fidelities: Mapping[str, Fidelity],
        inference: StandardErrors = "auto",
        named: bool = False,
    ) -> Self:
        """Fit every measure. `fidelities` has those that depend on predicted stages.

        A measure with nothing to estimate has no row, and a caution if the measures were `named`.
        """
        columns, primary = trial.columns, trial.columns.primary
        measures = sorted(columns.measures, key=lambda name: name != primary)
        fits = [fit for name in measures if (fit := _measure(trial, name, inference))]
        rows = [row for fit in fits for row in fit.rows]
        table = pd.DataFrame(rows, columns=[*_COLUMNS, *_OF_PSG])
        if table["p"].isna().all():
            raise WristsleepError(
                f"{trial.data.name}: no difference can be estimated. It needs two or more subjects "
                f"in each arm of '{columns.by}', and a measure that varies. "
                "Check --by and --subject."
            )
        table = _concluded(table, fidelities, primary)
        means = subject_means(trial, {fit.name: fit.values for fit in fits})
        arms = arm_means(trial, means, [fit.name for fit in fits])
        if trial.dose is None:
            by_arm = arms["mean"].to_numpy().reshape(len(fits), -1)
            table["control_mean"] = by_arm[:, 0].repeat(len(trial.contrasts))
            table["arm_mean"] = by_arm[:, 1:].ravel()
        adjusted = (columns.period, "baseline" if columns.baseline else None, *columns.covariates)
        return cls(
            by=columns.by,
            design=trial.name,
            subjects=len(trial.subjects),
            nights=int(trial.treated.sum()),
            adjusted_for=tuple(filter(None, adjusted)),
            primary=primary,
            inference=inference,
            left_out=trial.data.left_out,
            cautions=tuple(filter(None, _cautions(trial, table, fits, fidelities, named))),
            effects=table,
            arms=arms,
            subject_means=means,
            trial=trial,
        )

    def summary(self) -> dict[str, object]:
        """Return the keys of `effects.json`."""
        names = ("by", "design", "subjects", "nights", "adjusted_for", "primary", "inference")
        return {name: getattr(self, name) for name in (*names, "left_out", "cautions")}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables, by the names of their files."""
        return {name: getattr(self, name) for name in self.TABLES}


@dataclass(frozen=True, eq=False)
class _Measure:
    name: str
    values: Floats
    """What the tables of means show, for each night."""
    rows: list[dict[str, object]]
    unused_psg: bool


def _measure(trial: TrialDesign, name: str, inference: StandardErrors) -> _Measure | None:
    """Estimate by PSG, helped by the predicted nights, if PSG can; else by the values as given."""
    values, scored = _sources(trial, name)
    baselines = trial.baselines(np.where(np.isfinite(values), values, scored))
    fit, psg = (fit_contrasts(trial, each, baselines) for each in (values, scored))
    base = {"measure": name, "unit": _unit(name)}
    if psg and np.isfinite(psg.robust_tests.se).any():
        used = psg.rows | fit.rows if fit else psg.rows
        powered = prediction_powered(psg, fit, values, baselines)
        alone, combined = psg.robust_tests, (used & ~psg.rows).any()
        if not combined:
            return _Measure(name, scored, _rows(psg, base | {"source": SCORED}, inference), False)
        cells = base | _cells(powered.tests) | _sizes(trial, used) | {"source": COMBINED}
        cells["errors"] = "robust"
        cells |= {f"psg_{key}": _cells(alone)[key] for key in ("estimate", "lower", "upper")}
        cells |= {"psg_subjects": len(psg.people), "weight": powered.weight}
        cells["predicted_estimate"] = fit.robust_tests.estimate if fit else np.nan
        return _Measure(name, values, _by_contrast(trial, cells), False)
    if fit is None:
        return None
    source = PREDICTED if trial.data.predicted or np.isfinite(scored).any() else SCORED
    rows = _rows(fit, base | {"source": source}, inference)
    return _Measure(name, values, rows, bool(np.isfinite(scored[trial.treated]).any()))


def _sources(trial: TrialDesign, name: str) -> tuple[Floats, Floats]:
    """Return a measure as given and by PSG. Scored nights among predicted ones count as PSG."""
    data = trial.data
    values = data.columns[name]
    scored = data.columns.get(reference_of(name), np.full(len(values), np.nan))
    if name in CLOCK_MEASURES:
        values = unwrapped(values, trial.subject)
        centre = np.nanmean(values) if np.isfinite(values).any() else 0.0
        scored = nearest_to(scored, np.where(np.isfinite(values), values, centre))
    if data.predicted:
        by_scorer = data.stagers == ""
        scored = np.where(by_scorer & np.isnan(scored), values, scored)
        values = np.where(by_scorer, np.nan, values)
    return values, scored


def _rows(
    fit: Contrasts, base: Mapping[str, object], inference: StandardErrors
) -> list[dict[str, object]]:
    asked = np.full(len(fit.weights), inference == "model")
    by_model = fit.model_holds if inference == "auto" else asked
    cells = {**base, **_cells(fit.tests(by_model)), **_sizes(fit.design, fit.rows)}
    return _by_contrast(fit.design, cells | {"errors": np.where(by_model, "model", "robust")})


def _cells(tests: TTests) -> dict[str, object]:
    return {name: getattr(tests, name) for name in ("estimate", "lower", "upper", "p", "se", "df")}


def _sizes(trial: TrialDesign, rows: Bools) -> dict[str, object]:
    return {"subjects": np.count_nonzero(np.bincount(trial.subject[rows])), "nights": rows.sum()}


def _by_contrast(trial: TrialDesign, cells: Mapping[str, object]) -> list[dict[str, object]]:
    return [
        {"contrast": contrast}
        | {key: cell[at] if isinstance(cell, np.ndarray) else cell for key, cell in cells.items()}
        for at, contrast in enumerate(trial.contrasts)
    ]


def _unit(measure: str) -> str:
    units = (unit for ending, unit in _UNITS.items() if measure.endswith(ending))
    return "min" if measure in CLOCK_MEASURES else next(units, "")


def _concluded(
    table: pd.DataFrame, fidelities: Mapping[str, Fidelity], primary: str | None
) -> pd.DataFrame:
    """Adjust the primary measure's tests among themselves, and all others among themselves."""
    is_primary = (table["measure"] == primary).to_numpy()
    p, adjusted = table["p"].to_numpy(float), np.empty(len(table))
    for family in (is_primary, ~is_primary):
        adjusted[family] = holm(p[family])
    kept = [
        fidelities.get(measure) if source == PREDICTED else None
        for measure, source in zip(table["measure"], table["source"], strict=True)
    ]
    table = table.assign(
        p_adjusted=adjusted,
        primary=is_primary,
        share_kept=[np.nan if each is None else each.slope for each in kept],
        conclusion=list(map(_conclusion, table["measure"], table["estimate"], p, adjusted, kept)),
    ).astype({"psg_subjects": "Int64"})
    return table if (table["source"] == COMBINED).any() else table[list(_COLUMNS)]


def _conclusion(
    measure: str, estimate: float, p: float, adjusted: float, fidelity: Fidelity | None
) -> str:
    lost = fidelity is not None and not fidelity.follows
    if np.isnan(p):
        return "too little data"
    if adjusted >= ALPHA:
        return CANNOT_TELL if lost else "unclear after adjustment" if p < ALPHA else NO_DIFFERENCE
    down, up = ("earlier", "later") if measure in CLOCK_MEASURES else ("lower", "higher")
    direction = up if estimate > 0 else down
    return f"{direction} {AS_PREDICTED}" if lost else direction


def _cautions(
    trial: TrialDesign,
    table: pd.DataFrame,
    fits: Sequence[_Measure],
    fidelities: Mapping[str, Fidelity],
    named: bool,
) -> list[str]:
    predicted = list(table["measure"][table["source"] == PREDICTED].unique())
    cautions = [cannot_tell(fidelities, predicted)]
    expected = (trial.columns.primary, *(trial.columns.measures if named else ()))
    fitted = {None, *(fit.name for fit in fits)}
    if absent := [str(name) for name in dict.fromkeys(expected) if name not in fitted]:
        cautions.append(
            f"No difference is given for {', '.join(absent)}: empty in an arm, or without any "
            "variation to test it against."
        )
    if unused := [fit.name for fit in fits if fit.unused_psg]:
        cautions.append(
            f"The nights with PSG are too few to correct {', '.join(unused)}: that takes two or "
            "more subjects with PSG in each arm. The predicted stages are used alone."
        )
    if predicted and trial.dose is None:
        rows = trial.treated & (trial.data.stagers != "")
        shares = pd.crosstab(trial.arm[rows], trial.data.stagers[rows], normalize="index")
        if shares.size and np.ptp(shares.to_numpy(), axis=0).max() > 0.5:
            cautions.append(
                "The arms were staged by different models, or from different kinds of signal, "
                "which alone can make them differ."
            )
    return cautions
