"""The design of a trial: its arms, who was in which, and what the comparison is adjusted for."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.core.covariates import (
    BASELINE_NAME,
    CONTROLS,
    Column,
    is_missing,
    spelling,
    typed_column,
)
from wristsleep.core.errors import UsageError, WristsleepError, naming, suggestion
from wristsleep.core.measurements import Measurements
from wristsleep.core.ordering import natural_key
from wristsleep.core.trial import TrialColumns
from wristsleep.dynamics.terms import (
    column_terms,
    labels,
    level_terms,
    numbered,
    require_separable,
)

MOST_ARMS = 12
_UNTREATED = (*CONTROLS, "pbo", "sham", "ctrl", "controls", "none", "untreated", "healthy", "hc")
_UNTREATED_PHRASE = re.compile(r"wait(ing)?.?list|usual.?care|as.?usual|^tau$|^no.?treatment")


@dataclass(frozen=True, eq=False)
class TrialDesign:
    """The nights of a trial. Arrays have a value for each row of `data`, baseline ones included."""

    data: Measurements
    columns: TrialColumns
    subjects: tuple[str, ...]
    subject: Ints
    arms: tuple[str, ...]
    """The control first. For a dose, its values."""
    arm: Ints
    """-1 for a baseline night that names no arm."""
    treated: Bools
    """Whether a night is compared, as opposed to being a baseline."""
    dose: Floats | None
    adjustments: Floats
    """Nights by the terms of the period and the covariates."""

    @classmethod
    def of(
        cls, data: Measurements, columns: TrialColumns, control: str | None, dose: bool | None
    ) -> Self:
        """Recognise the design. `dose` says whether numbers are doses or the names of arms."""
        data = _complete(data, columns)
        treated = ~_is_baseline(data, columns)
        with naming(data.name):
            subjects, subject = numbered(data.columns[columns.subject])
            values = typed_column(columns.by, data.columns[columns.by][treated], bool(dose))
            dose = _is_dose(columns.by, values) and control is None if dose is None else dose
            arms = _arms(columns.by, values, control, dose)
            written = data.columns[columns.by]
            names = labels(written).astype(object)
            names[treated] = labels(values)
            arm = pd.Index(arms).get_indexer(pd.Index(names))
            doses = np.zeros(len(arm))
            doses[treated] = values if dose else 0.0
            terms = _adjustments(data.take(treated), columns)
            adjustments = np.zeros((len(arm), len(terms)))
            adjustments[treated] = np.array([*terms.values()]).reshape(-1, treated.sum()).T
            design = cls(
                data, columns, subjects, subject, arms, arm, treated,
                doses if dose else None, adjustments,
            )  # fmt: skip
            require_separable(
                [*terms, *(columns.by for _ in design.contrasts)],
                [*terms.values(), *design.treatment[treated].T],
            )
        return design

    @property
    def contrasts(self) -> tuple[str, ...]:
        """What each estimate is, such as "drug - placebo"."""
        if self.dose is not None:
            return (f"per unit of {self.columns.by}",)
        return tuple(f"{name} - {self.arm_names[0]}" for name in self.arm_names[1:])

    @cached_property
    def arm_names(self) -> tuple[str, ...]:
        """The arms as a reader sees them: a bare number follows the name of its column."""
        numbers = all(name.lstrip("-")[:1].isdigit() and name[-1].isdigit() for name in self.arms)
        return tuple(f"{self.columns.by}={name}" for name in self.arms) if numbers else self.arms

    @cached_property
    def treatment(self) -> Floats:
        """Nights by the terms whose coefficients are the contrasts."""
        if self.dose is not None:
            return self.dose[:, None]
        return np.where(self.arm[:, None] == np.arange(1, len(self.arms)), 1.0, 0.0)

    @cached_property
    def cell(self) -> Ints:
        """Which pair of subject and arm each night is of."""
        return np.unique(self.subject * (len(self.arms) + 1) + self.arm + 1, return_inverse=True)[1]

    @cached_property
    def crossed_share(self) -> float:
        """The share of the subjects who have nights in more than one arm."""
        first = np.unique(self.cell[self.treated], return_index=True)[1]
        arms = np.bincount(self.subject[self.treated][first])
        return float(np.mean(arms[arms > 0] > 1))

    @cached_property
    def replicated_crossover(self) -> bool:
        """Whether most people are their own controls, with more than one pair of nights."""
        nights = np.bincount(self.subject[self.treated])
        return self.crossed_share >= 0.5 and bool(np.median(nights[nights > 0]) > 2)

    @property
    def name(self) -> str:
        """Such as "crossover, several nights a person"."""
        share = self.crossed_share
        kind = "crossover" if share >= 0.5 else "partly crossed" if share else "parallel groups"
        repeated = np.bincount(self.cell[self.treated]).max() > 1
        return f"{kind}, several nights a person" if repeated else kind

    def baselines(self, values: Floats) -> Floats:
        """Return nights by 0 to 2 covariates, the first of them the subject's mean at baseline.

        Where each period of a crossover has a baseline of its own, that is the second. Beside the
        subject's mean it gives no cross-level bias (Kenward and Roger 2010).
        """
        if self.treated.all():
            return np.empty((len(values), 0))
        before = ~self.treated & np.isfinite(values)
        overall = group_means(values, self.subject, before)[self.subject]
        own = group_means(values, self.cell, before)[self.cell]
        if not self.crossed_share or np.isfinite(own[self.treated]).mean() <= 0.75:
            return overall[:, None]
        return np.column_stack([overall, np.where(np.isfinite(own), own, overall)])


def group_means(values: Floats, group: Ints, rows: Bools) -> Floats:
    """Return each group's mean over these rows: NaN for a group that has none."""
    size = int(group.max()) + 1
    counts = np.bincount(group[rows], minlength=size)
    sums = np.bincount(group[rows], values[rows], size)
    return np.asarray(sums / np.where(counts, counts, np.nan))


def _is_baseline(data: Measurements, columns: TrialColumns) -> Bools:
    if columns.baseline is None:
        return np.zeros(len(data.stagers), bool)
    column, values = columns.baseline
    names, index = np.unique(labels(data.columns[column]), return_inverse=True)
    return np.array([spelling(name) in map(spelling, values) for name in names])[index]


def _complete(data: Measurements, columns: TrialColumns) -> Measurements:
    """Leave out the nights that lack something that the model needs."""
    data = data.without(is_missing(data.columns[columns.subject]), f"undefined {columns.subject}")
    for name in filter(None, (columns.by, columns.period, *columns.covariates)):
        missing = is_missing(data.columns[name]) & ~_is_baseline(data, columns)
        data = data.without(missing, f"undefined {name}")
    if columns.baseline is None:
        return data
    for cause, has in (("no baseline night", True), ("only baseline nights", False)):
        subjects = data.columns[columns.subject]
        lacking = ~np.isin(subjects, subjects[_is_baseline(data, columns) == has])
        data = data.without(lacking, f"subject has {cause}")
    return data


def _is_dose(by: str, values: Column) -> bool:
    """Two values are arms either way, and 1, 2, 3 are more likely their codes than doses."""
    distinct = np.unique(values)
    if values.dtype.kind != "f" or len(distinct) < 3:
        return False
    codes = len(distinct) <= 6 and distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    return not codes or any(word in by.lower() for word in ("dose", "dosis", "mg"))


def _arms(by: str, values: Column, control: str | None, dose: bool) -> tuple[str, ...]:
    """Return the different values as text, with the control first."""
    if len(np.unique(values)) == 1:
        raise WristsleepError(
            f"'{by}' has only one value in the nights that count, '{labels(values)[0]}', so there "
            "is nothing to compare. Check --by."
        )
    arms = level_terms(by, values, len(values) if dose else MOST_ARMS)[0].levels
    if values.dtype.kind != "f":
        arms = tuple(sorted(arms, key=_arm_order))
    if control is None:
        return arms
    if dose:
        raise UsageError("A dose has no control arm. Leave out --control, or --dose.")
    if not (named := [arm for arm in arms if spelling(arm) == spelling(control)]):
        raise UsageError(f"'{by}' has no arm '{control}'. {suggestion(control, arms)}")
    return (named[0], *(arm for arm in arms if arm != named[0]))


def _arm_order(arm: str) -> tuple[int, list[str | float]]:
    """A placebo comes before a baseline, that before the other arms, and "5 mg" before "10 mg"."""
    name = arm.casefold()
    first_word = re.split(r"[\W_]", name)[0]
    untreated = first_word in _UNTREATED or _UNTREATED_PHRASE.search(name)
    rank = 1 if BASELINE_NAME.fullmatch(spelling(arm)) else 0 if untreated else 2
    return rank, natural_key(name)


def _adjustments(data: Measurements, columns: TrialColumns) -> dict[str, Floats]:
    period = [columns.period] if columns.period else []
    values = {name: typed_column(name, data.columns[name]) for name in columns.covariates}
    terms = [term for name in values for term in column_terms(name, values[name])]
    terms += [term for name in period for term in level_terms(name, data.columns[name])]
    if len(terms) >= len(data.stagers):
        raise WristsleepError("There are as many terms as nights. Adjust for fewer columns.")
    return {term.name: term.of((data.columns | values)[term.column]) for term in terms}
