"""The validation tables as a reader wants them: estimates beside their intervals, in words."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from wristsleep.core.accuracy import INTERVAL_MEASURES
from wristsleep.report.page import interval, number
from wristsleep.report.tables import (
    Cell,
    TableLayout,
    ends,
    laid_out,
    p_value,
    value,
    with_interval,
)
from wristsleep.report.validation.text import mean_and_spread
from wristsleep.validation.metrics import rows_of

_WORDS = {
    "tst": "total sleep time",
    "efficiency": "sleep efficiency",
    "sol": "onset latency",
    "spt": "sleep period time",
    "bout_mean": "bout, mean",
    "bout_max": "bout, longest",
    **{name.lower(): name for name in ("LPS", "WASO", "NREM", "REM")},
}
_STATISTICS = {
    "kappa": "Kappa",
    "kappa_linear": "Weighted kappa, linear",
    "kappa_quadratic": "Weighted kappa, quadratic",
    "accuracy": "Accuracy",
}


def measure_title(measure: str) -> str:
    """Return a measure's name in words, with its unit."""
    name, _, unit = measure.rpartition("_")
    name = name or measure
    for short, words in _WORDS.items():
        name = name.replace(short, words)
    name = name[0].upper() + name[1:].replace("_", " ")
    return name + {"min": " (min)", "pct": " (%)"}.get(unit, "")


def spread(prefix: str, spec: str) -> Cell:
    """Show a mean and its SD."""
    return lambda row: mean_and_spread(row[f"{prefix}mean"], row[f"{prefix}sd"], spec)


def _line(name: str) -> Cell:
    def cell(row: Mapping[str, Any]) -> str:
        if not (row["bias_slope"] or row["half_width_slope"]):
            return ""
        start, slope = number(row[f"{name}_intercept"], ".1f"), row[f"{name}_slope"]
        return f"{start} {'+' if slope > 0 else '-'} {abs(slope):.3f}x" if slope else start

    return cell


def _cohort_result(row: Mapping[str, Any]) -> str:
    return "" if pd.isna(row["mean"]) else str(spread("", ".1f")(row))


def _covariate_group(row: Mapping[str, Any]) -> str:
    return f"{row['covariate']}: {row['value']}" if row["value"] else row["covariate"]


_KAPPA: TableLayout = {"Kappa (95% CI)": with_interval("kappa", ".2f")}
_METHOD: TableLayout = {
    "Classes": value("classes"),
    "Epochs": value("epochs"),
    **_KAPPA,
    "By subject": spread("kappa_", ".2f"),
    "Accuracy": value("accuracy", ".1%"),
    "Difference (95% CI)": with_interval("difference", "+.2f"),
}

LAYOUTS: dict[str, TableLayout] = {
    "cohort": {
        "Covariate": _covariate_group,
        "Subjects": value("subjects"),
        "Mean ± SD": _cohort_result,
    },
    "sleep_characteristics": {"Measure": value("measure"), "Mean ± SD": spread("", ".1f")},
    "agreement": {
        "Classes": value("classes"),
        "Statistic": lambda row: _STATISTICS[row["statistic"]],
        "Pooled": value("pooled", ".3f"),
        "95% CI": ends("pooled", ".3f"),
        "By subject, mean ± SD": spread("", ".3f"),
        "95% CI of the mean": ends("mean", ".3f"),
    },
    "durations": {
        "Stage": value("stage"),
        "Reference (min)": spread("reference_", ".1f"),
        "Estimate (min)": spread("estimate_", ".1f"),
        "Bias (95% CI)": with_interval("bias", "+.1f"),
        "t": value("t", ".2f"),
        "p": p_value(),
        "r of shares": value("share_correlation", ".2f"),
    },
    "limits_of_agreement": {
        "Measure": lambda row: measure_title(row["measure"]),
        "Nights": value("nights"),
        "Reference": value("reference_mean", ".1f"),
        "Bias (95% CI)": with_interval("bias", "+.1f"),
        "Limits": lambda row: interval((row["lower"], row["upper"]), "+.1f"),
        "Bias at x": _line("bias"),
        "± at x": _line("half_width"),
    },
    "alternatives": {
        "Model": lambda row: row["model"] + (" (recommended)" if row["recommended"] else ""),
        "Subjects": value("subjects"),
        "Classes": value("classes"),
        "Epochs": value("epochs"),
        **_KAPPA,
        "By subject": value("kappa_mean", ".2f"),
        "TST error (min)": value("tst_error_min", ".0f"),
    },
    "methods": {"Method": value("method"), **_METHOD},
    "feature_counts": {"Features": value("features"), **_METHOD},
    "devices": {
        "First": value("first"),
        "Second": value("second"),
        "Subjects": value("subjects"),
        "Kappa, first": spread("first_", ".2f"),
        "Kappa, second": spread("second_", ".2f"),
        "Second − first (95% CI)": with_interval("difference", "+.2f"),
        "p": p_value(),
        "Kappa between them": value("kappa_between", ".2f"),
    },
    "calibration_scores": {
        "Expected calibration error": value("ece", ".3f"),
        "Brier score": value("brier", ".3f"),
        "Log loss": value("log_loss", ".3f"),
    },
}
"""The layouts that do not depend on the stages."""


def stage_layouts(labels: list[str]) -> dict[str, TableLayout]:
    """Return the layouts that have a column for each stage."""

    def each(heading: str, column: str, spec: str) -> TableLayout:
        return {heading.format(s): value(column.format(s.lower()), spec) for s in labels}

    return {
        "covariates": {
            "Covariate": value("covariate"),
            "Group": value("group"),
            "Subjects": value("subjects"),
            "Nights": value("nights"),
            **_KAPPA,
            "Accuracy": value("accuracy", ".1%"),
            **each("{} bias", "{}_bias_min", "+.1f"),
        },
        "subjects": {
            "Subject": value("subject"),
            "Nights": value("nights"),
            "Epochs": value("epochs"),
            "Kappa": value("kappa", ".2f"),
            "Accuracy": value("accuracy", ".1%"),
            **each("{}", "{}_sensitivity", ".1%"),
        },
    }


def night_accuracy(table: pd.DataFrame) -> pd.DataFrame:
    """Return the measures that a paper reports, each beside a constant."""
    layout: dict[str, Cell] = {
        "Measure": lambda row: measure_title(row["measure"]),
        "Correlation": value("correlation", ".2f"),
        "Slope": value("slope", ".2f"),
        "Mean error": value("mean_error", ".1f"),
        "A constant's": value("constant_error", ".1f"),
    }
    if "interval_coverage" in table:
        layout["90% interval held"] = value("interval_coverage", ".0%")
        layout["Its width"] = value("interval_width", ".0f")
    return laid_out(table[table["measure"].isin(INTERVAL_MEASURES)], layout)


def error_matrix(table: pd.DataFrame) -> pd.DataFrame:
    """Return the subjects' mean error matrix as a matrix."""
    cells = laid_out(table, {"cell": spread("", ".0%")})["cell"].to_numpy()
    labels = list(table["reference"].unique())
    matrix = pd.DataFrame(cells.reshape(len(labels), -1), labels, labels)
    return matrix.reset_index(names="Reference")


def selected_features(table: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each share of the folds, with the features that it chose."""
    groups = table["feature"].groupby(table["share_of_folds"].map("{:.0%}".format), sort=False)
    rows = [(share, len(names), ", ".join(names)) for share, names in groups]
    return pd.DataFrame(rows, columns=["Folds", "Count", "Features"])


def stage_agreement(table: pd.DataFrame) -> pd.DataFrame:
    """Return a row per stage, each from the finest scheme that has it."""
    rows = []
    for stage, statistics in table.groupby("stage", sort=False):
        finest = {row["statistic"]: row for row in reversed(rows_of(statistics))}
        rows.append(
            {
                "Stage": stage,
                "Sensitivity (95% CI)": with_interval("pooled", ".1%")(finest["sensitivity"]),
                "By subject": spread("", ".0%")(finest["sensitivity"]),
                "Specificity": number(finest["specificity"]["pooled"], ".1%"),
                "PPV": number(finest["ppv"]["pooled"], ".1%"),
                "NPV": number(finest["npv"]["pooled"], ".1%"),
                "Accuracy": number(finest["accuracy"]["pooled"], ".1%"),
                "Kappa": number(finest["kappa"]["pooled"], ".2f"),
            }
        )
    return pd.DataFrame(rows)
