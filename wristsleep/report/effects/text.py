"""The words and the main table of `effects`, for the terminal and the report alike."""

import math

import pandas as pd

from wristsleep.core.fidelity import CANNOT_TELL
from wristsleep.core.trial import CLOCK_MEASURES
from wristsleep.dynamics.effects.results import (
    AS_PREDICTED,
    COMBINED,
    PREDICTED,
    SCORED,
    EffectEstimates,
)
from wristsleep.report.page import interval, number
from wristsleep.report.tables import TableLayout, p_value, value
from wristsleep.validation.metrics import Row, rows_of


def design_text(result: EffectEstimates) -> str:
    """Say which design was used, on how much data, and with which adjustments."""
    text = f"Design: {result.design}; {result.subjects:,} subjects, {result.nights:,} nights."
    if result.adjusted_for:
        text += f" Adjusted for {', '.join(result.adjusted_for)}."
    if result.trial.crossed_share and not result.trial.columns.period:
        text += " No period effect was fitted (--period)."
    sources = set(result.effects["source"])
    if COMBINED in sources:
        text += (
            " Measures with PSG estimate its effect, from the PSG and predicted nights together."
        )
    elif SCORED in sources and result.trial.data.predicted:
        text += " Measures that PSG gives for every night are taken from it."
    return text


def effects_layout(effects: pd.DataFrame) -> TableLayout:
    """Return the layout of the rows of one contrast."""
    layout = {
        "Measure": lambda row: row["measure"] + (" (primary)" if row["primary"] else ""),
    }
    if effects["arm_mean"].notna().any() and not (effects["source"] == COMBINED).any():
        layout["Control"] = lambda row: mean_text(row["measure"], row["control_mean"])
        layout["Arm"] = lambda row: mean_text(row["measure"], row["arm_mean"])
    layout |= {
        "Difference": lambda row: number(row["estimate"], f"+{decimals(row)}"),
        "95% interval": lambda row: interval((row["lower"], row["upper"]), decimals(row)),
        "p": p_value("p"),
        "Adjusted p": p_value("p_adjusted"),
    }
    if any(map(is_shrunken, rows_of(effects))):
        layout["Share kept"] = _share_kept
    if (effects["errors"] == "model").any():
        layout["Errors"] = value("errors")
    return {**layout, "Conclusion": value("conclusion")}


def decimals(row: Row) -> str:
    """Return the format that shows a row's margin of error to two digits or more."""
    margin = row["upper"] - row["estimate"]
    return f".{max(1, 1 - math.floor(math.log10(margin))) if margin > 0 else 1}f"


def is_shrunken(row: Row) -> bool:
    """Say whether a row rests on predicted stages alone, as heart rate or time in bed does not."""
    return not pd.isna(row["share_kept"]) or row["conclusion"].endswith((CANNOT_TELL, AS_PREDICTED))


def _share_kept(row: Row) -> str:
    if not is_shrunken(row):
        return "" if row["source"] == PREDICTED else "by PSG"
    return "unknown" if pd.isna(row["share_kept"]) else number(row["share_kept"], ".0%")


def mean_text(measure: str, mean: float) -> str:
    """Return a mean as a number, or as a time of day."""
    return time_of_day(mean) if measure in CLOCK_MEASURES else number(mean, ".1f")


def time_of_day(minutes: float) -> str:
    """Return minutes after midnight as "23:15"."""
    if math.isnan(minutes):
        return number(minutes)
    hour, minute = divmod(round(minutes) % 1440, 60)
    return f"{hour:02}:{minute:02}"
