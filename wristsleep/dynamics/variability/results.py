"""The estimates of the two analyses: the keys of `fit.json`, and the tables."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from wristsleep.core.errors import UsageError, naming, suggestion
from wristsleep.core.fidelity import Fidelity, cannot_tell
from wristsleep.core.measurements import Measurements
from wristsleep.dynamics.estimation import Parameter, parameter_table, parameter_warnings
from wristsleep.dynamics.inference import Inference
from wristsleep.dynamics.mixed import MixedFit
from wristsleep.dynamics.terms import column_terms, level_terms, numbered
from wristsleep.dynamics.variability.changes import Changes
from wristsleep.dynamics.variability.forecast import forecasts
from wristsleep.dynamics.variability.icc import fit_icc, nights_needed
from wristsleep.dynamics.variability.panel import Panel
from wristsleep.dynamics.variability.trend import Trend, fit_trend

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class VarianceComponents:
    """What both analyses estimate."""

    TABLES: ClassVar[tuple[str, ...]] = ("parameters",)

    value: str
    observations: int
    subjects: int
    left_out: dict[str, int]
    """Rows, by cause."""
    predicted_stages: bool
    share_kept: float
    """How much of a true difference in this measure the predicted stages keep; NaN if unknown."""
    caution: str
    """Says so if the predicted stages cannot tell whether this measure differs."""
    inference: Inference
    minus2loglik: float
    variance_between: float
    variance_within: float
    boundary: list[str]
    """The parameters whose estimates lie on a limit."""
    parameters: pd.DataFrame = field(repr=False)
    rows: pd.DataFrame = field(repr=False)
    """The measurements that were used."""

    def summary(self) -> dict[str, object]:
        """Return the keys of `fit.json`."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        figures = {k: v for k, v in values.items() if not isinstance(v, pd.DataFrame | Trend)}
        # A search along one line always ends, at a minimum or at a limit that `boundary` names.
        return {"converged": True} | figures

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables, by the names of their files."""
        return {name: getattr(self, name) for name in self.TABLES}


@dataclass(frozen=True, eq=False)
class IccEstimates(VarianceComponents):
    """Variance components. `minus2loglik` is the REML criterion."""

    icc: float
    icc_interval: tuple[float, float]
    band: str
    f: float
    f_df: tuple[int, int]
    f_p: float
    wald_z: float
    wald_p: float
    reliability: float
    nights_needed: float
    """For a personal mean of that reliability; infinite if the ICC is 0."""
    nights_needed_interval: tuple[float, float]

    @classmethod
    def of(
        cls,
        data: Measurements,
        value: str,
        subject: str,
        order: str | None,
        covariates: Sequence[str],
        reliability: float,
        inference: Inference,
        fidelities: Mapping[str, Fidelity],
    ) -> Self:
        """Fit the column `value`, with fixed effects of the order and the covariates."""
        columns = data.columns
        with naming(data.name):
            terms = level_terms(order, columns[order]) if order else []
            terms += [term for name in covariates for term in column_terms(name, columns[name])]
            fixed = {term.name: term.of(columns[term.column]) for term in terms}
            fit = fit_icc(columns[value], numbered(columns[subject])[1], fixed, inference)
        if not fit.upper:
            logger.warning(
                "The subjects' means are closer than independent values would make them, as when "
                "values are centred within each subject. The interval of 0 to 0 is not to be "
                "trusted."
            )
        rows = pd.DataFrame({"subject": columns[subject], "value": columns[value]})
        fewest, most = (nights_needed(icc, reliability) for icc in (fit.upper, fit.lower))
        tests = ("icc", "band", "f", "f_df", "f_p", "wald_z", "wald_p")
        return cls(
            **_shared_fields(data, value, rows, fit.mixed, fit.parameters, fidelities),
            inference=inference,
            **{name: getattr(fit, name) for name in tests},
            icc_interval=(fit.lower, fit.upper),
            reliability=reliability,
            nights_needed=nights_needed(fit.icc, reliability),
            nights_needed_interval=(fewest, most),
        )


@dataclass(frozen=True, eq=False)
class TrendEstimates(VarianceComponents):
    """The model B t^theta. The headline figures are those of exact maximum likelihood."""

    TABLES = ("parameters", "methods", "slopes", "forecasts")

    theta: float
    theta_interval: tuple[float, float]
    theta_sts: float
    theta_reml: float
    conditions: tuple[str, ...]
    conditions_p: float
    differences_p: float
    """Of the test that the subjects of a condition all have one slope."""
    baseline_time: float
    methods: pd.DataFrame = field(repr=False)
    """The counterpart of the paper's Table I."""
    slopes: pd.DataFrame = field(repr=False)
    forecasts: pd.DataFrame = field(repr=False)
    trend: Trend = field(repr=False)

    @classmethod
    def of(
        cls,
        data: Measurements,
        value: str,
        panel: Panel,
        horizons: Sequence[float],
        inference: Inference,
        fidelities: Mapping[str, Fidelity],
        *,
        named_conditions: bool,
        known_error: bool,
    ) -> Self:
        """Fit the panel's changes, and forecast them at the `horizons`.

        `known_error` says that the baselines are values like the others, whose error is theirs.
        """
        with naming(data.name):
            fit = fit_trend(panel.fitted, inference, known_error)
        names = [f"mean_slope:{c}" if named_conditions else "mean_slope" for c in panel.conditions]
        means = [replace(row, name=name) for name, row in zip(names, fit.means, strict=True)]
        parameters = [fit.theta, *means, *fit.variances]
        return cls(
            **_shared_fields(data, value, panel.later_rows, fit.mixed, parameters, fidelities),
            inference=inference,
            differences_p=fit.differences_p,
            theta=fit.theta.estimate,
            theta_interval=(fit.theta.lower, fit.theta.upper),
            theta_sts=fit.methods["STS"].theta,
            theta_reml=fit.methods["REML"].theta,
            conditions=panel.conditions,
            conditions_p=fit.conditions_p,
            baseline_time=panel.baseline_time,
            methods=panel.methods(fit),
            slopes=panel.slopes(fit),
            forecasts=panel.forecasts(fit, horizons),
            trend=fit,
        )

    def forecast(
        self,
        at: Sequence[float],
        times: Sequence[float] = (),
        changes: Sequence[float] = (),
        condition: str | None = None,
    ) -> pd.DataFrame:
        """Forecast a new subject's change `at` these times, given its `changes` so far."""
        if condition is None and len(self.conditions) == 1:
            condition = self.conditions[0]
        if str(condition) not in self.conditions:
            raise UsageError(
                f"Name the subject's condition. {suggestion(str(condition), self.conditions)}"
            )
        time, target = (np.array(each, float, ndmin=1) - self.baseline_time for each in (times, at))
        change = np.array(changes, float, ndmin=1)
        if len(time) != len(change) or not (np.append(time, target) > 0).all():
            raise UsageError("Give one change for each time, and only times after the baseline.")
        seen, zeros = ~np.isnan(change), np.zeros(len(target), int)
        own = Changes(
            time[seen],
            change[seen],
            np.zeros(seen.sum(), int),
            np.array([self.conditions.index(str(condition))]),
            np.zeros(1, int),
            np.median(self.trend.changes.baseline_error, keepdims=True),
        )
        table = forecasts(self.trend, own, zeros, zeros + seen.sum(), target)
        return table.drop(columns="series").assign(time=target + self.baseline_time)


def _shared_fields(
    data: Measurements,
    value: str,
    rows: pd.DataFrame,
    fit: MixedFit,
    parameters: Sequence[Parameter],
    fidelities: Mapping[str, Fidelity],
) -> dict[str, Any]:
    table = parameter_table(parameters)
    caution = cannot_tell(fidelities)
    for warning in filter(None, [*parameter_warnings(table), caution]):
        logger.warning("%s", warning)
    return {
        "value": value,
        "observations": len(rows),
        "subjects": rows["subject"].nunique(),
        "left_out": data.left_out,
        "predicted_stages": data.predicted,
        "share_kept": next(iter(fidelities.values()), Fidelity()).slope,
        "caution": caution,
        "minus2loglik": fit.minus2loglik,
        "variance_between": fit.between,
        "variance_within": fit.within,
        "boundary": [each.name for each in parameters if each.status == "boundary"],
        "parameters": table,
        "rows": rows,
    }
