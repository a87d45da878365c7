"""How people differ: `variability icc` and `variability trend`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from wristsleep.core.errors import UsageError
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.dynamics.inference import Inference
from wristsleep.dynamics.terms import names_of
from wristsleep.dynamics.variability.baselines import changes_from_baseline
from wristsleep.dynamics.variability.results import IccEstimates, TrendEstimates
from wristsleep.io.nights.measurements import read_measurements
from wristsleep.io.tables.reader import TableSource
from wristsleep.pipeline.arguments import ReadingOptions, public, settings_with
from wristsleep.pipeline.fidelity import fidelities
from wristsleep.pipeline.fits import write_analysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wristsleep.report.page import Page


class IccResult(IccEstimates):
    """What `icc` returns: the keys of `fit.json` as attributes, and the table `parameters`."""

    def plot(self) -> "Figure":
        """Draw every value, by subject."""
        from wristsleep.report.variability import figures

        return figures.subjects.figure(self)

    def page(self) -> "Page":
        """Return the report."""
        from wristsleep.report.variability.pages import icc_page

        return icc_page(self)

    def _repr_html_(self) -> str:
        from wristsleep.report.variability.pages import icc_view

        return icc_view(self)


class TrendResult(TrendEstimates):
    """What `trend` returns: the keys of `fit.json` and its tables as attributes."""

    def plot(self) -> "Figure":
        """Draw each subject's changes, and each condition's mean curve."""
        from wristsleep.report.variability import figures

        return figures.curves.figure(self)

    def page(self) -> "Page":
        """Return the report."""
        from wristsleep.report.variability.pages import trend_page

        return trend_page(self)

    def _repr_html_(self) -> str:
        from wristsleep.report.variability.pages import trend_view

        return trend_view(self)


@public
def icc(
    table: TableSource,
    output: Path | str | None = None,
    *,
    value: str,
    subject: str = "subject",
    order: str | None = None,
    covariates: str | Iterable[str] = (),
    reliability: float = 0.8,
    naps: bool = False,
    inference: Inference = "robust",
    model: Model | Path | str | None = None,
    report: bool = True,
    settings: Settings | None = None,
    **options: Unpack[ReadingOptions],
) -> IccResult:
    """Estimate the intraclass correlation: the share of a measure's variance between people.

    Parameters
    ----------
    table
        `nights.csv`, or any file or data frame with a row per measurement.
    output
        The folder for `fit.json`, `parameters.csv` and the report. By default nothing is written.
    value, subject
        The columns that hold the measure, and who was measured.
    order
        A column, such as the night's number, whose values each get a fixed effect.
    covariates
        Columns to adjust for: a slope for numbers, and effects for categories.
    reliability
        The reliability that `nights_needed` nights give a person's mean.
    naps
        Count the naps of a `nights.csv` as nights.
    inference
        "paper" gives the fixed effects the model's own errors, and the variances Wald intervals.
    model
        The model that staged the nights, if it is not the bundled one and its `run.json` is not
        beside the table.
    report
        Write `report.html`.
    settings, **options
        Settings, and the command's other options, such as `encoding`.

    Returns
    -------
    IccResult
        Variance components by REML, with `icc`, `icc_interval` and `nights_needed`.

    Examples
    --------
    >>> import pandas as pd
    >>> deep = [62, 70, 95, 88, 41, 52, 77, 71]
    >>> nights = pd.DataFrame({"subject": list("AABBCCDD"), "deep_min": deep})
    >>> round(wristsleep.variability.icc(nights, value="deep_min").icc, 2)
    0.91
    """
    if not 0 < reliability < 1:
        raise UsageError(f"The reliability must lie between 0 and 1, not {reliability:g}.")
    reading, covariates = settings_with(settings, options).reading, names_of(covariates)
    with write_analysis(
        output, "variability icc", inputs=[table], tables=["parameters"], report=report
    ) as write:
        fixed = [order, *covariates] if order else covariates
        data = read_measurements(table, reading, subject, [value], fixed, naps)
        kept = fidelities(data.stagers.tolist(), [value], table, model)
        result = IccResult.of(data, value, subject, order, covariates, reliability, inference, kept)
        named = {"subject": subject, "order": order, "covariates": covariates}
        write(result, {**named, "inference": inference, "naps": naps, "reading": reading})
    return result


@public
def trend(
    table: TableSource,
    output: Path | str | None = None,
    *,
    value: str,
    time: str,
    subject: str = "subject",
    condition: str | None = None,
    baseline: float | str | None = None,
    forecast: Iterable[float] = (),
    inference: Inference = "robust",
    model: Model | Path | str | None = None,
    report: bool = True,
    settings: Settings | None = None,
    **options: Unpack[ReadingOptions],
) -> TrendResult:
    """Fit changes from baseline as B t^theta, with a slope B for each subject.

    Parameters
    ----------
    table
        A file or data frame with a row per measurement.
    output
        The folder for `fit.json`, the tables and the report. By default nothing is written.
    value, time, subject
        The columns that hold the measure, a number such as the day, and who was measured.
    condition
        A column whose values each get a mean slope.
    baseline
        The time from which each subject's changes count, or a column of baseline values.
        By default the values are changes already.
    forecast
        Times to forecast. The default is one step past the data.
    inference
        "paper" takes Van Dongen's model at its word, which finds differences too often.
    model
        The model that staged the nights, if it is not the bundled one and its `run.json` is not
        beside the table.
    report
        Write `report.html`.
    settings, **options
        Settings, and the command's other options, such as `encoding`.

    Returns
    -------
    TrendResult
        `theta`, the tables `parameters`, `methods`, `slopes` and `forecasts`, and a method
        `forecast` for a new subject.

    Examples
    --------
    >>> import pandas as pd
    >>> lapses = [1.2, 1.9, 3.1, 2.8, 6.1, 9.0, 2.1, 4.2, 5.8]
    >>> scores = pd.DataFrame({"subject": list("AAABBBCCC"), "day": [1, 2, 3] * 3, "y": lapses})
    >>> round(wristsleep.variability.trend(scores, value="y", time="day").theta, 1)
    1.0
    """
    reading, horizons = settings_with(settings, options).reading, tuple(forecast)
    with write_analysis(
        output, "variability trend", inputs=[table], tables=TrendResult.TABLES, report=report
    ) as write:
        numbers = [value, time, baseline] if isinstance(baseline, str) else [value, time]
        data = read_measurements(table, reading, subject, numbers, [condition] if condition else [])
        data, panel = changes_from_baseline(
            data, subject=subject, time=time, value=value, condition=condition, baseline=baseline
        )
        result = TrendResult.of(
            data,
            value,
            panel,
            horizons,
            inference,
            fidelities(data.stagers.tolist(), [value], table, model),
            named_conditions=bool(condition),
            known_error=baseline is not None and not isinstance(baseline, str),
        )
        named = {"subject": subject, "time": time, "condition": condition, "baseline": baseline}
        write(result, {**named, "inference": inference, "forecast": horizons, "reading": reading})
    return result
