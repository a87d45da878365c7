"""Turn the rows of a table into signals: in order, in physical units, and plausible."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.recording import Acceleration, Beats, HeartRate, Motion, Ppg, Signal
from wristsleep.io.tables.columns import UNITS, per_unit, plain_name
from wristsleep.io.tables.reader import Table
from wristsleep.io.wrist import checks, streams
from wristsleep.io.wrist.headers import WristTable
from wristsleep.io.wrist.rows import RowChunk

_SLOWEST_RAW_HZ = 2.0
MOST_USUAL_G = 5.0
_RAREST_READING_S = 900.0
_NIGHT_ROWS = (300, 1500)
"""How many minutes or epochs a night has, at least and at most."""
_UNITS = "under [reading.units] in the configuration"
_TIME_UNIT = f"If its times are not seconds, give their unit {_UNITS}."


@dataclass(frozen=True, eq=False)
class SignalRows:
    """One signal of a table, as it was written."""

    source: WristTable
    kind: str
    chunk: RowChunk
    time_s: Floats
    clock: Clock
    notes: list[str]

    @property
    def table(self) -> Table:
        """The table that the rows are from."""
        return self.source.table

    @property
    def headers(self) -> tuple[str, ...]:
        """The headers of the signal's values."""
        return self.source.columns[self.kind]

    @property
    def values(self) -> Floats:
        """The values, as rows by `headers`."""
        return self.chunk.values[self.kind].array()

    def in_order(self, *columns: NDArray[Any]) -> list[NDArray[Any]]:
        """Return times and columns, sorted and without missing values. Repeats are still there."""
        name = self.table.name
        if np.isnan(columns[0]).all():
            raise self.refusal(
                f"'{self.headers[0]}' holds no samples. Export it again, or remove that column."
            )
        time_s, kept, strays = streams.tidy(name, self.time_s, *columns, keep_repeats=True)
        ordered = not (self.time_s[1:] < self.time_s[:-1]).any()
        if ordered and streams.is_coarse(time_s, kept[0]) and not (time_s % 60).any():
            raise self.refusal(
                "its times have lost their seconds, as when a spreadsheet saves a log, or it "
                "holds several people. Use the file that the device wrote."
            )
        checks.check_one_recording(
            name, self.kind, self.time_s, columns[0], self.clock, self.chunk.row_number
        )
        if strays and not self.chunk.is_whole_table:
            raise streams.NotInOrderError
        if strays:
            self.notes.append("times far from all the others were left out.")
        return [time_s, *kept]

    def refusal(self, problem: str) -> WristsleepError:
        """Return an error that names the file."""
        return WristsleepError(f"{self.table.name}: {problem}")


def build_signal(rows: SignalRows) -> Signal | None:
    """Return the signal; None, with a note, for a doubtful column that behaves like none."""
    if rows.source.is_incidental(rows.kind):
        signal = _incidental(rows)
    elif rows.kind == "motion" and _is_no_movement(rows):
        signal = None
    else:
        signal = _BUILDERS[rows.kind](rows)
        if rows.kind == rows.source.main_signal and rows.kind not in streams.RAW:
            rows.notes.extend(filter(None, _doubts_about_times(rows, signal.time_s)))
    if signal is None:
        what = "movement" if rows.kind == "motion" else rows.kind.replace("_", " ")
        rows.notes.append(f"'{rows.headers[0]}' does not behave like {what}, and was not used.")
    return signal


def _is_no_movement(rows: SignalRows) -> bool:
    """Alone in its table, `activity` may still be a category, and `count` may count anything."""
    if "counts" in plain_name(rows.headers[0]) or "counts" in rows.table.settings.columns:
        return False
    values = rows.values[np.argsort(rows.time_s, kind="stable"), 0]
    return checks.is_counter(values) or checks.is_code_or_level(values)


def _doubts_about_times(rows: SignalRows, time_s: Floats) -> Iterator[str]:
    """Yield what is taken as written, although a slip would look the same."""
    yield checks.whole_hours_on(time_s, rows.clock)
    header = rows.table.find("time")
    stated = not header or rows.table.unit(header) or "time" in rows.table.settings.units
    counted = rows.clock.kind == "seconds" and rows.kind != "beats" and not stated
    span_s = time_s[-1] - time_s[0]
    if counted and span_s < _NIGHT_ROWS[1] and len(time_s) > _NIGHT_ROWS[0]:
        yield (
            f"its times are taken as seconds, so it lasts {span_s / 60:.2g} min. If they are "
            "minutes or hours, call that column 'time_min' or 'time_h'; multiply epoch numbers by "
            "the epoch's length."
        )


def _incidental(rows: SignalRows) -> Signal | None:
    notes: list[str] = []
    try:
        signal = _BUILDERS[rows.kind](replace(rows, notes=notes))
    except UsageError:
        raise
    except WristsleepError:
        signal = None
    if signal and _behaves(signal, rows.headers[0]):
        rows.notes.extend(notes)
        return signal
    return None


def implied_times(source: WristTable, chunk: RowChunk, notes: list[str]) -> Floats:
    """Return times for a table that has none."""
    table = source.table
    if source.main_signal == "beats":
        notes.append("there are no times, so the intervals are taken to have no gaps.")
        written = chunk.values["beats"].array()[:, 0]
        return np.cumsum(np.nan_to_num(intervals_s(table, source.columns["beats"][0], written)))
    if not table.settings.sample_rate_hz:
        raise WristsleepError(
            f"{table.name}: has no column 'time' among {table.listing()}. Name it under "
            "[reading.columns] in the configuration, or give --sample-rate-hz."
        )
    return (chunk.before + np.arange(chunk.rows)) / table.settings.sample_rate_hz


def _behaves(signal: Signal, header: str) -> bool:
    match signal:
        case Motion():
            return checks.behaves_like_movement(signal.counts, "counts" in plain_name(header))
        case HeartRate():
            return checks.behaves_like_heart_rate(signal.bpm)
        case Beats():
            return checks.behaves_like_beats(signal.time_s, signal.interval_s)
        case _:
            return True


def _once_each(arrays: list[NDArray[Any]]) -> list[NDArray[Any]]:
    return streams.select(arrays, streams.first_of_each(arrays[0]))


def _raw(rows: SignalRows, values: Floats, what: str) -> list[Floats]:
    time_s, values = rows.in_order(values)
    if streams.is_coarse(time_s, values):
        time_s = streams.spread(time_s)
        rows.notes.append("samples that share a time were spaced evenly.")
    time_s, values = _once_each([time_s, values])
    if len(time_s) < 2:
        raise rows.refusal(f"its {what} has only one time. Export or copy it again.")
    # Samples that arrive in bursts are stamped closer together than they were taken.
    mean_hz = (len(time_s) - 1) / float(time_s[-1] - time_s[0])
    usual_hz = 1 / streams.usual_step_s(time_s)
    limits.check_rate(rows.table.name, min(usual_hz, mean_hz))
    if usual_hz < _SLOWEST_RAW_HZ:
        raise rows.refusal(f"{usual_hz:.3g} samples a second are too few for {what}. {_TIME_UNIT}")
    return [time_s, values]


def _acceleration(rows: SignalRows) -> Acceleration:
    time_s, xyz = _raw(rows, rows.values, "raw acceleration")
    return Acceleration(time_s, _in_g(rows, xyz))


def _in_g(rows: SignalRows, xyz: Floats) -> Floats:
    """Take the unit from the settings, the header, or else the size of gravity."""
    stated = rows.table.unit(rows.headers[-1])
    unit = rows.table.settings.units.get("acceleration") or _unit_of_gravity(rows, xyz, stated)
    if (scale := per_unit(unit, "acceleration")) != 1:
        xyz /= scale
        rows.notes.append(f"acceleration was converted from {unit} to g.")
    return xyz


def usual_magnitude(xyz: Floats) -> float:
    """Return the median size of an acceleration, which is that of gravity in its unit."""
    sample = np.clip(xyz[:: max(1, len(xyz) // 10_000)], -1e9, 1e9)
    sizes = np.linalg.norm(sample, axis=1)
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 1.0


def _unit_of_gravity(rows: SignalRows, xyz: Floats, stated: str) -> str:
    gravity = usual_magnitude(xyz)
    if stated in UNITS["acceleration"]:
        # Less than gravity is possible, since some loggers subtract it.
        if gravity / UNITS["acceleration"][stated] < MOST_USUAL_G:
            return stated
        raise rows.refusal(
            f"its acceleration is usually {gravity:.4g}, too much for the {stated} that its header "
            f"states. Correct the header, or give the unit {_UNITS}."
        )
    for unit, scale in UNITS["acceleration"].items():
        if 0.6 < gravity / scale < 1.8:
            return unit
    raise rows.refusal(
        f"its acceleration is usually {gravity:.4g}, unlike gravity in g, mg or m/s². "
        f"Give its unit {_UNITS}, as in acceleration = '1/64 g'."
    )


def _ppg(rows: SignalRows) -> Ppg:
    return Ppg(*_raw(rows, rows.values[:, 0], "PPG"))


def _motion(rows: SignalRows) -> Motion:
    # A bin whose axes are missing still has its counts, so the axes follow by row number.
    numbers = np.arange(len(rows.values), dtype=np.int32)
    time_s, counts, kept = _once_each(rows.in_order(rows.values[:, 0], numbers))
    bin_s = streams.usual_step_s(time_s)
    if not 0.01 <= bin_s <= limits.MAX_EPOCH_S:
        length = "have no length" if np.isnan(bin_s) else f"are {bin_s:.4g} s long"
        raise rows.refusal(f"its bins {length}, and 0.01 to 300 s are needed. {_TIME_UNIT}")
    if checks.is_counter(counts) and "counts" not in rows.table.settings.columns:
        raise rows.refusal(
            f"'{rows.headers[0]}' counts up or down like a row number or a running total, and is "
            "not movement. Give the counts of each bin, or name their column under "
            "[reading.columns] in the configuration."
        )
    xyz = rows.values[:, 1:][kept]
    xyz[np.isinf(xyz)] = np.nan
    return Motion(
        time_s, round(bin_s, 2), counts, None if _lacks_an_axis(xyz) else _in_g(rows, xyz)
    )


def _lacks_an_axis(xyz: Floats) -> bool:
    return not xyz.size or bool(np.isnan(xyz).all(axis=0).any())


def _heart_rate(rows: SignalRows) -> HeartRate:
    # Devices write 0 where they found no pulse.
    written = rows.values[:, 0]
    time_s, bpm = _once_each(rows.in_order(np.where(written > 0, written, np.nan)))
    if not 20 <= np.median(bpm) <= 250:
        raise rows.refusal(
            f"'{rows.headers[0]}' is usually {np.median(bpm):.4g}, which is no heart rate in "
            "beats a minute. Name the right column under [reading.columns] in the configuration."
        )
    # Readings this rare, timed from an origin of their own, are nearly always in milliseconds.
    step_s, stated = streams.usual_step_s(time_s), "time" in rows.table.settings.units
    if step_s >= _RAREST_READING_S and time_s[0] < limits.MAX_DURATION_S and not stated:
        raise rows.refusal(f"its heart rates are {step_s:,.0f} s apart. {_TIME_UNIT}")
    return HeartRate(time_s, bpm)


def intervals_s(table: Table, header: str, written: Floats) -> Floats:
    """Return intervals in seconds, by the unit that is configured, stated or likely."""
    intervals = np.where(np.isfinite(written) & (written > 0), written, np.nan)
    if "interval" in table.settings.units:
        return intervals / per_unit(table.settings.units["interval"], "time")
    usual = _usual(intervals)
    by_size = 1e6 if usual > 1e4 else 1e3 if usual > 10 else 1.0
    return intervals / UNITS["time"].get(table.unit(header), by_size)


def _usual(intervals: Floats) -> float:
    return float(np.nanmedian(intervals)) if np.isfinite(intervals).any() else np.nan


def _beats(rows: SignalRows) -> Beats:
    given = bool(np.isfinite(rows.values).any())
    time_s, interval_s = _beats_as_given(rows) if given else _beats_from_times(rows)
    usual_s = _usual(interval_s)
    if not 0.2 <= usual_s <= 3:
        intervals = "no interval" if np.isnan(usual_s) else f"intervals of about {usual_s:.4g} s"
        raise rows.refusal(
            f"has {intervals}, which is no heartbeat. If its times or intervals are not seconds, "
            f"give their unit {_UNITS}."
        )
    return Beats(time_s, interval_s)


def _beats_as_given(rows: SignalRows) -> tuple[Floats, Floats]:
    written_s = intervals_s(rows.table, rows.headers[0], rows.values[:, 0])
    time_s, interval_s = rows.in_order(np.nan_to_num(written_s))
    # Under coarse stamps identical rows are separate beats; under fine ones they are repeats.
    if (time_s % 1).any() and not streams.is_coarse(time_s, interval_s):
        new = streams.first_of_each(time_s) | streams.first_of_each(interval_s)
        time_s, interval_s = streams.select([time_s, interval_s], new)
    return time_s, np.where(interval_s > 0, interval_s, np.nan)


def _beats_from_times(rows: SignalRows) -> tuple[Floats, Floats]:
    written_s, _ = rows.in_order(np.zeros(len(rows.time_s)))
    if not (written_s % 1).any() and np.isin([0, 2], np.diff(written_s)).any():
        raise rows.refusal("whole seconds are too coarse to time beats. Add a column 'interval'.")
    (time_s,) = _once_each([written_s])
    return time_s, np.diff(time_s, prepend=np.nan)


_BUILDERS: dict[str, Callable[[SignalRows], Signal]] = {
    "acceleration": _acceleration,
    "motion": _motion,
    "ppg": _ppg,
    "beats": _beats,
    "heart_rate": _heart_rate,
}
"""By the signal's field in `Wrist`."""
