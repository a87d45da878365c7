"""How people differ: `variability icc` and `variability trend`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wristsleep.core.errors import UsageError, WristsleepError, naming
from wristsleep.core.settings import Settings
from wristsleep.dynamics.estimation import Parameter, parameter_table, parameter_warnings, wald
from wristsleep.dynamics.terms import (
    column_terms,
    level_terms,
    names_of,
    numbered,
    require_one_spelling,
)
from wristsleep.dynamics.variability.icc import fit_icc, nights_needed
from wristsleep.dynamics.mixed import MixedFit
from wristsleep.dynamics.variability.panel import SERIES, Panel
from wristsleep.dynamics.variability.results import IccResult, Result, TrendResult
from wristsleep.dynamics.variability.trend import fit_trend
from wristsleep.io.nights.measurements import Measurements, read_measurements
from wristsleep.io.tables.reader import TableSource
from wristsleep.pipeline.fits import (
    analysis_folder,
    headline,
    write_fit,
    write_tables,
)

logger = logging.getLogger(__name__)


def icc(
    table: TableSource,
    output: Path | str | None = None,
    *,
    value: str,
    subject: str = "subject",
    order: str | None = None,
    covariates: str | Sequence[str] = (),
    reliability: float = 0.8,
    naps: bool = False,
    report: bool = True,
    settings: Settings | None = None,
) -> IccResult:
    """Split the variance of the column `value` between and within subjects, by REML.

    Each value of the column `order` gets a fixed effect of its own; numeric `covariates` get a
    slope. `reliability` is what `nights_needed` nights give a person's mean. In a `nights.csv`,
    periods under 3 h beside a longer one count only with `naps`.
    """
    if not 0 < reliability < 1:
        raise UsageError(f"The reliability must lie between 0 and 1, not {reliability:g}.")
    reading, orders = (settings or Settings()).reading, [order] if order else []
    covariates = names_of(covariates)
    data = read_measurements(table, reading, subject, [value], [*orders, *covariates], naps)
    columns = data.columns
    with naming(data.name):
        terms = [term for name in orders for term in level_terms(name, columns[name])]
        terms += [term for name in covariates for term in column_terms(name, columns[name])]
        fixed = {term.name: term.of(columns[term.column]) for term in terms}
        fit = fit_icc(columns[value], numbered(columns[subject])[1], fixed)
    if not fit.upper:
        logger.warning(
            "The subjects' means are closer than independent values would make them, as when "
            "values are centred within each subject. The interval of 0 to 0 is not to be trusted."
        )
    rows = pd.DataFrame({"subject": columns[subject], "value": columns[value]})
    result = IccResult(
        **_common(data, value, rows, fit.mixed, fit.parameters),
        **{
            name: getattr(fit, name)
            for name in ("icc", "band", "f", "f_df", "f_p", "wald_z", "wald_p")
        },
        icc_interval=(fit.lower, fit.upper),
        reliability=reliability,
        nights_needed=nights_needed(fit.icc, reliability),
        nights_needed_interval=(
            nights_needed(fit.upper, reliability),
            nights_needed(fit.lower, reliability),
        ),
    )
    named = {"subject": subject, "order": order, "covariates": covariates}
    _write(result, "icc", table, output, report, {**named, "naps": naps, "reading": reading})
    return result


def trend(
    table: TableSource,
    output: Path | str | None = None,
    *,
    value: str,
    time: str,
    subject: str = "subject",
    condition: str | None = None,
    baseline: float | str | None = None,
    forecast: Sequence[float] = (),
    report: bool = True,
    settings: Settings | None = None,
) -> TrendResult:
    """Fit changes from baseline as B t^theta, with a slope B for each subject.

    `baseline` is the time from which each subject's changes count, or the name of a column of
    baseline values. Without it the values are already changes. `forecast` lists times to forecast.
    """
    reading = (settings or Settings()).reading
    numbers = [value, time, baseline] if isinstance(baseline, str) else [value, time]
    data = read_measurements(table, reading, subject, numbers, [condition] if condition else [])
    origin = 0.0 if baseline is None or isinstance(baseline, str) else float(baseline)
    data = data.without(data.columns[time] < origin, "before the baseline")
    if condition:
        data = _with_shared_baselines(data, subject, time, condition, origin)
    roles = {"subject": subject, "time": time, "value": value}
    rows = pd.DataFrame({role: data.columns[name] for role, name in roles.items()})
    with naming(data.name):
        require_one_spelling(rows["subject"].unique())
        conditions, index = numbered(data.columns[condition] if condition else np.array(["all"]))
        rows["condition"] = np.broadcast_to(np.array(conditions)[index], len(rows))
        rows["baseline"] = _baselines(rows, baseline, data.columns)
    data = data.without(rows["baseline"].isna().to_numpy(), "subject has no baseline")
    rows = rows.dropna().assign(change=rows["value"] - rows["baseline"])
    with naming(data.name):
        panel = Panel.of(rows, conditions, origin)
        fit = fit_trend(panel.fitted)
    names = [f"mean_slope:{name}" if condition else "mean_slope" for name in conditions]
    errors = np.sqrt(np.diag(fit.mixed.fixed_covariance))
    means = [wald(*row) for row in zip(names, fit.mixed.fixed, errors, strict=True)]
    used = rows[rows["time"] > origin].reset_index(drop=True)
    result = TrendResult(
        **_common(data, value, used, fit.mixed, [fit.theta, *means, *fit.variances]),
        theta=fit.theta.estimate,
        theta_interval=(fit.theta.lower, fit.theta.upper),
        theta_sts=fit.methods["STS"].theta,
        theta_reml=fit.methods["REML"].theta,
        conditions=conditions,
        conditions_p=fit.conditions_p,
        baseline_time=origin,
        methods=panel.methods(fit),
        slopes=panel.slopes(fit),
        forecasts=panel.forecasts(fit, forecast).join(
            rows.groupby(SERIES)["baseline"].mean(), SERIES
        ),
        trend=fit,
    )
    columns = {"subject": subject, "time": time, "condition": condition}
    options = {**columns, "baseline": baseline, "forecast": forecast, "reading": reading}
    _write(result, "trend", table, output, report, options)
    return result


def _with_shared_baselines(
    data: Measurements, subject: str, time: str, condition: str, origin: float
) -> Measurements:
    """Give rows of a condition such as "baseline", which ends there, to the subject's others."""
    rows = pd.DataFrame({name: data.columns[name] for name in (subject, condition)})
    later = rows[data.columns[time] > origin].drop_duplicates()
    shared = ~rows[condition].isin(later[condition])
    if later.empty or not shared.any():
        return data
    unplaced = (shared & ~rows[subject].isin(later[subject])).to_numpy()
    data = data.without(unplaced, "subject has only a baseline, and no condition after it")
    rows, shared = rows[~unplaced].reset_index(drop=True), shared.to_numpy()[~unplaced]
    copies = rows.loc[shared, [subject]].reset_index().merge(later)
    data_rows = np.concatenate([rows.index[~shared], copies["index"]])
    columns = {name: values[data_rows] for name, values in data.columns.items()}
    columns[condition][len(data_rows) - len(copies) :] = copies[condition]
    return replace(data, columns=columns)


def _baselines(rows: pd.DataFrame, baseline: float | str | None, columns: Mapping[str, Any]) -> Any:
    """Return each row's baseline value: NaN for a subject who was not measured then."""
    if isinstance(baseline, str):
        return columns[baseline]
    at_start = rows["value"].where(rows["time"] == (baseline or 0))
    if baseline is None:
        if abs(at_start.mean()) > max(at_start.std(), 5 * at_start.sem()):
            raise WristsleepError(
                f"The values at time 0 average {at_start.mean():.4g}, so they are not changes from "
                "a baseline. Give --baseline 0, or the time from which changes count; if they are "
                "changes, remove those rows."
            )
        return 0.0
    if at_start.isna().all():
        raise WristsleepError(f"No subject has a value at time {baseline:g}. Check --baseline.")
    return at_start.groupby([rows[name] for name in SERIES]).transform("mean")


def _common(
    data: Measurements,
    value: str,
    rows: pd.DataFrame,
    fit: MixedFit,
    parameters: Sequence[Parameter],
) -> dict[str, Any]:
    for doubt in parameter_warnings(parameter_table(parameters)):
        logger.warning("%s", doubt)
    return {
        "value": value,
        "observations": len(rows),
        "subjects": rows["subject"].nunique(),
        "left_out": data.left_out,
        "predicted_stages": data.predicted,
        "minus2loglik": fit.minus2loglik,
        "variance_between": fit.between,
        "variance_within": fit.within,
        "boundary": [each.name for each in parameters if each.status == "boundary"],
        "parameters": parameter_table(parameters),
        "rows": rows,
    }


def _write(
    result: Result,
    name: str,
    source: TableSource,
    output: Path | str | None,
    report: bool,
    options: Mapping[str, Any],
) -> None:
    # A search along one line always ends, at a minimum or at a limit that `boundary` names.
    summary = {"converged": True} | headline(result)
    with analysis_folder(output, f"variability {name}", [source], report) as folder:
        if folder:
            write_fit(folder, f"variability {name}", summary, result.parameters, **options)
            write_tables(result, folder)
        if folder and report:
            from wristsleep.report.page import write_report
            from wristsleep.report.variability.pages import variability_page

            write_report(variability_page(result), folder)
