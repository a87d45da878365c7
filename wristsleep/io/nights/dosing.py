"""Doses and covariates from the columns of a study, and tables of concentrations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock, place
from wristsleep.core.covariates import typed_column
from wristsleep.core.errors import UsageError, WristsleepError, first_few, naming, suggestion
from wristsleep.core.limits import MAX_DURATION_S
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.nights.wake_tables import TIME_UNITS, WakeTable, WakeTrace, time_column
from wristsleep.io.tables.cells import named_cells
from wristsleep.io.tables.columns import UNITS, find_column, name_and_unit
from wristsleep.io.tables.long_tables import LongTable
from wristsleep.io.tables.reader import TableSource, open_table
from wristsleep.io.timestamps.times import TimeColumn

Given = tuple[NDArray[np.intp], NDArray[Any]]
"""The steps of a trace at which a column is filled in, and its values there."""
Schedule = tuple[tuple[float, float], ...]
"""Doses, as (minutes from the trace's start, amount)."""

_MOST_NAMED = 10


def header_of(table: WakeTable, name: str, required: bool = True) -> str | None:
    """Return the header of one of the extra columns."""
    headers = list(dict.fromkeys(header for trace in table.traces for header in trace.columns))
    header = find_column(headers, name, {})
    if required and not header:
        raise UsageError(f"{table.name}: has no column '{name}'. {suggestion(name, headers)}")
    return header


def column(table: WakeTable, header: str, numeric: bool = False) -> list[Given]:
    """Return a column for each trace, as numbers unless it holds categories."""
    given = [_given(trace.columns.get(header)) for trace in table.traces]
    filled = [values for _, values in given if len(values)] or [np.empty(0)]
    with naming(table.name):
        typed = typed_column(header, np.concatenate(filled), numeric)
    ends = np.cumsum([len(steps) for steps, _ in given])
    return [
        (steps, typed[end - len(steps) : end]) for (steps, _), end in zip(given, ends, strict=True)
    ]


def complete_column(table: WakeTable, header: str, numeric: bool = False) -> list[Given]:
    """Return a column that every recording must have."""
    given = column(table, header, numeric)
    lacking = [t.recording for t, (at, _) in zip(table.traces, given, strict=True) if not len(at)]
    if lacking:
        raise WristsleepError(
            f"{table.name}: '{header}' is missing for {first_few(lacking, _MOST_NAMED)}. "
            f"Fill it in{' (0 for placebo)' if numeric else ''}, or leave those recordings out."
        )
    return given


def in_force(given: Given, steps: NDArray[np.intp]) -> NDArray[Any]:
    """Return the value last given by each step; the first value also holds before it is given."""
    return given[1][np.maximum(np.searchsorted(given[0], steps, "right") - 1, 0)]


def read_doses(
    table: WakeTable, amounts: str | None, times: str | None, settings: ReadingSettings
) -> list[Schedule]:
    """Return each trace's doses. Without times they fall at its start; without amounts, are 0."""
    written = [_given(trace.columns.get(times or "")) for trace in table.traces]
    moments, clock = _moments(table, times or "", [values for _, values in written], settings)
    sizes = complete_column(table, amounts, True) if amounts else [_given(0.0)] * len(written)
    schedules = []
    for trace, size, when in zip(table.traces, sizes, written, strict=True):
        where = f"{table.name}, recording '{trace.recording}'"
        if size[1].min() < 0:
            raise WristsleepError(f"{where}: has a negative '{amounts}'. Correct it.")
        doses: dict[float, float] = {}
        if len(when[0]):
            steps = when[0] if len(when[0]) > 1 else np.union1d(when[0], size[0])
            pairs = zip(in_force(when, steps).tolist(), in_force(size, steps).tolist(), strict=True)
            # A column that reads 0 until the dose is given names one dose, not two.
            for moment, amount in sorted(set(pairs), key=lambda pair: pair[1]):
                doses[_after_start_s(where, trace, moments[moment], clock) / 60] = amount
        elif np.ptp(size[1]) or (times and size[1].any()):
            raise WristsleepError(
                f"{where}: does not say when its doses were given. Put the time beside each "
                "amount, in a 'dose_time' column."
            )
        schedules.append(tuple(sorted(doses.items())) or ((0.0, float(size[1][0])),))
    return schedules


def read_concentrations(
    source: TableSource, settings: ReadingSettings
) -> tuple[str, dict[Any, tuple[Floats, Floats]]]:
    """Return "recording" or "dose", and for each of those its minutes and concentrations.

    Samples at one time, as from several satellite animals, are averaged.
    """
    table = open_table(
        source, settings, ("recording", "dose", "time", *TIME_UNITS, "concentration")
    )
    time, unit = time_column(table)
    by = "recording" if table.find("recording") else "dose"
    rows = LongTable(table, [by, time, "concentration"])
    minute = rows.numbers(time) / UNITS["time"].get(unit, 1.0) / 60
    if not unit and not np.nan_to_num(minute).max() > 60:
        raise WristsleepError(
            f"{table.name}: as seconds, its times would all lie within an hour of the dose. "
            "Name their unit: call the column 'minute', 'hour' or 'time_s'."
        )
    key = rows.text(by) if by == "recording" else rows.numbers(by)
    samples = pd.DataFrame({"key": key, "minute": minute, "level": rows.numbers("concentration")})
    samples = samples.dropna(subset="level")
    if samples.isna().any(axis=None) or (samples["level"] < 0).any():
        raise WristsleepError(
            f"{table.name}: each concentration must be 0 or more, and have its {by} and its {time}."
        )
    means = samples.groupby(["key", "minute"], as_index=False).mean().groupby("key")
    return by, {name: (own["minute"].to_numpy(), own["level"].to_numpy()) for name, own in means}


def _given(cells: Any) -> Given:
    values = np.atleast_1d(cells)
    steps = np.flatnonzero(~pd.isna(values))
    return steps, values[steps].astype(str) if values.dtype.kind == "M" else values[steps]


def _moments(
    table: WakeTable, header: str, written: Sequence[NDArray[Any]], settings: ReadingSettings
) -> tuple[dict[Any, float], Clock]:
    """Read each different dosing time once. Numbers have the unit of the table's own times."""
    different = list({value for values in written for value in values.tolist()})
    times = TimeColumn(settings, table.name, name_and_unit(header)[1] or table.time_unit)
    with named_cells(f"{table.name}, column '{header}'"):
        times.add(pa.array(different))
        seconds, clock = times.finish(log=False)
    return dict(zip(different, seconds.tolist(), strict=True)), clock


def _after_start_s(where: str, trace: WakeTrace, moment_s: float, clock: Clock) -> float:
    length_s = trace.step_s * len(trace.awake)
    near, names = (trace.start_s, trace.start_s + length_s), ("dosing time", "recording")
    with naming(where):
        (placed_s,) = place([moment_s], clock, trace.clock, near, names, trace.start_s)
    after_s = placed_s - trace.start_s
    if not -MAX_DURATION_S < after_s < length_s:
        raise WristsleepError(
            f"{where}: a dose is given {after_s / 3600:,.6g} h after the start of a recording of "
            f"{length_s / 3600:.3g} h. Write dosing times as the 'time' column is written."
        )
    return float(after_s)
