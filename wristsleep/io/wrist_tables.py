"""Tables of acceleration, motion, PPG, beats and heart rate, alone or combined in one log."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Acceleration, Beats, HeartRate, Motion, Ppg, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io import streams
from wristsleep.io.cells import distinct, to_numbers, to_text
from wristsleep.io.columns import UNITS, name_and_unit, per_unit, plain_name
from wristsleep.io.sources import Source
from wristsleep.io.tables import IDENTIFIERS, Cells, Table, open_table
from wristsleep.io.times import TimeColumn

USUAL_FILES = {
    "accel": "acceleration",
    "motion": "motion",
    "ppg": "ppg",
    "beats": "beats",
    "heartrate": "heart_rate",
}
"""The signal that a file of each name holds, by `plain_name`."""

_AXES = ("x", "y", "z")
_COLUMN = {"motion": "counts", "ppg": "ppg", "beats": "interval", "heart_rate": "bpm"}
_ROLES = ("time", "date", *_AXES, *_COLUMN.values())
_SLOWEST_RAW_HZ = 2.0
_TIME_UNIT = (
    "If its times are not seconds, give their unit under [reading.units] in the configuration."
)


@dataclass(frozen=True, eq=False)
class _Rows:
    """The rows of one signal as they were written."""

    table: Table
    headers: tuple[str, ...]
    time_s: Floats
    columns: list[Floats]
    notes: list[str] = field(default_factory=list)

    def tidy(self, keep_repeats: bool = False) -> tuple[Floats, list[Floats]]:
        name = self.table.name
        time_s, columns, notes = streams.tidy(name, self.time_s, *self.columns, keep_repeats=True)
        self.notes.extend(notes)
        first = streams.first_of_each(time_s)
        if first.mean() < 0.6 and not (time_s % 60).any() and streams.is_coarse(time_s, columns[0]):
            raise WristsleepError(
                f"{name}: its times have lost their seconds, as when a spreadsheet saves a log. "
                "Use the file that the device wrote."
            )
        time_s, *columns = (
            [time_s, *columns] if keep_repeats else streams.select([time_s, *columns], first)
        )
        return time_s, columns

    def refusal(self, problem: str) -> WristsleepError:
        return WristsleepError(f"{self.table.name}: {problem}")


def usual_signal(name: str) -> str | None:
    """Return the signal that a name such as `ppg.csv.gz` or `ppg_2.csv` stands for."""
    table = re.fullmatch(r"(?i)([^.]*?)[\d_ -]*\.(csv|tsv|txt|parquet|xlsx?)(\.gz)?", name)
    return USUAL_FILES.get(plain_name(table[1])) if table else None


def signals_in(source: Source, settings: ReadingSettings, alone: bool = False) -> list[str]:
    """Return the signals that a table's header shows. Bare times are beats if it stands `alone`."""
    return list(_signal_headers(open_table(source, settings, _ROLES), source.name, alone))


def read_wrist_table(source: Source, settings: ReadingSettings) -> Wrist:
    """Return the signals of one table."""
    table = open_table(source, settings, _ROLES)
    wanted = _signal_headers(table, source.name, alone=True)
    if not wanted:
        table.require("time")
        role = _COLUMN.get(usual_signal(source.name) or "")
        missing = (
            [role]
            if role
            else _AXES
            if any(map(table.find, _AXES)) or usual_signal(source.name)
            else ()
        )
        for role in missing:
            table.require(role)
        raise WristsleepError(
            f"{source}: has no column of acceleration, counts, PPG, intervals or heart rate among "
            f"{table.listing()}. Name them under [reading.columns] in the configuration."
        )
    with table.naming_cells():
        time_s, clock, values, notes = _read(table, wanted)
    signals: dict[str, Any] = {}
    for signal, headers in wanted.items():
        rows = _Rows(table, headers, time_s, values.pop(signal), notes)
        signals[signal] = _BUILDERS[signal](rows)
    formats = (f"table {source.name}",)
    return Wrist(clock=clock, formats=formats, notes=tuple(dict.fromkeys(notes)), **signals)


def _signal_headers(table: Table, name: str, alone: bool) -> dict[str, tuple[str, ...]]:
    found = {signal: (header,) for signal, role in _COLUMN.items() if (header := table.find(role))}
    axes = tuple(filter(None, map(table.find, _AXES)))
    usual = usual_signal(name)
    if len(axes) == len(_AXES):
        # Beside raw axes, a column called `activity` or `count` is a label or a row number.
        binned = "motion" in found and (
            usual == "motion"
            or "counts" in table.settings.columns
            or "counts" in plain_name(found["motion"][0])
        )
        counts = found.pop("motion", ())
        found |= {"motion": counts + axes} if binned else {"acceleration": axes}
    if "ppg" in found:
        found.pop("beats", None)  # Held from sample to sample, so not one row for each beat.
    timing = {table.find("time"), table.find("date"), ""}
    others = tuple(header for header in table.headers if header not in timing)
    if not found and table.find("time"):
        if not others and (usual == "beats" or (alone and not usual)):
            return {"beats": ()}
        if (
            usual in _COLUMN
            and len(others) == 1
            and name_and_unit(others[0])[0] in ("value", "signal")
        ):
            return {usual: others}
        if usual == "beats":
            return {"beats": ()}
    if usual == "acceleration" and not {"acceleration", "motion"}.intersection(found):
        return {}
    return found


class _Values:
    """Columns that grow in place, since a fortnight of samples must not be copied."""

    def __init__(self, headers: Sequence[str], narrow: bool) -> None:
        self.headers = headers
        self.type: Any = np.float32 if narrow else np.float64
        self.bytes = bytearray()

    def add(self, block: Floats, exact: bool) -> None:
        with np.errstate(all="ignore"):
            stored = block.astype(self.type)
            if exact and self.type is np.float32 and _loses_detail(block, stored):
                self.bytes = bytearray(np.frombuffer(self.bytes, np.float32).astype(float).data)
                self.type, stored = np.float64, block
        self.bytes += stored.ravel().data

    def columns(self) -> list[Floats]:
        if not self.headers:
            return []
        array = np.frombuffer(self.bytes, self.type).reshape(-1, len(self.headers))
        single = [array[:, 0]] if len(self.headers) != len(_AXES) else []
        return single + ([array[:, -len(_AXES) :]] if len(self.headers) > 1 else [])


def _loses_detail(block: Floats, stored: Floats) -> bool:
    """A pulse can be a tiny ripple on a large offset."""
    finite = np.isfinite(block)
    error = np.abs(stored - block)[finite].max(initial=0)
    return bool(
        error and not error <= 1e-3 * np.abs(np.diff(block[finite])).mean()
        if finite.sum() > 1
        else error
    )


def _read(
    table: Table, wanted: dict[str, tuple[str, ...]]
) -> tuple[Floats, Clock, dict[str, list[Floats]], list[str]]:
    time = table.find("time")
    times = TimeColumn(table.settings, table.name, table.unit(time) if time else "", table.decimal)
    stores = {
        signal: _Values(headers, narrow=signal in ("acceleration", "ppg"))
        for signal, headers in wanted.items()
    }
    owners = {header: set() for role in IDENTIFIERS if (header := table.find(role))}  # type: dict[str, set[str]]
    headers = [
        time,
        time and table.find("date"),
        *owners,
        *(h for hs in wanted.values() for h in hs),
    ]
    rows = untimed = 0
    for cells in table.batches(filter(None, headers)):
        _check_one_owner(table, cells, owners)
        blocks = {
            signal: np.column_stack([to_numbers(cells[h], table.decimal) for h in store.headers])
            for signal, store in stores.items()
            if store.headers
        }
        kept = _usable(blocks, wanted, len(next(iter(cells.values()))))
        if time:
            stamps = table.stamps(cells, time)
            timed = _present(stamps)
            untimed += int((kept & ~timed).sum()) if blocks else 0
            kept &= timed
            times.add(stamps if kept.all() else stamps.filter(kept))
        for signal, block in blocks.items():
            stores[signal].add(block if kept.all() else block[kept], exact=signal == "ppg")
        rows += int(kept.sum())
    if not rows:
        raise WristsleepError(f"{table.name}: holds no samples. Export or copy it again.")
    values = {signal: store.columns() for signal, store in stores.items()}
    notes = [f"{untimed} rows of {table.name} have no time, and were left out."] if untimed else []
    time_s, clock = times.finish() if time else (_implied_times(table, values, notes), Clock())
    return time_s, clock, values, notes


def _usable(blocks: dict[str, Floats], wanted: dict[str, tuple[str, ...]], rows: int) -> np.ndarray:
    """Leave out the rows without a value, such as the last of a log that was cut off."""
    usable = np.full(rows, "beats" in wanted)
    for block in blocks.values():
        usable |= np.isfinite(block[:, 0])
    return usable


def _present(stamps: pa.Array) -> np.ndarray:
    return (
        to_text(stamps).is_valid().to_numpy(zero_copy_only=False)
        if pa.types.is_string(stamps.type)
        else pc.invert(pc.is_null(stamps, nan_is_null=True)).to_numpy(zero_copy_only=False)
    )


def _check_one_owner(table: Table, cells: Cells, owners: dict[str, set[str]]) -> None:
    for header, seen in owners.items():
        seen.update(filter(None, distinct(cells[header])[0]))
        if len(seen) > 1:
            raise WristsleepError(
                f"{table.name}: its column '{header}' has several values, and their signals must "
                "not be mixed. Split it into a file for each."
            )


def _implied_times(table: Table, values: dict[str, list[Floats]], notes: list[str]) -> Floats:
    """Return times for a table that has none."""
    if list(values) == ["beats"]:
        notes.append(f"{table.name} has no times, so its intervals are taken to have no gaps.")
        interval_s = _intervals_s(table, table.require("interval"), values["beats"][0])
        return np.cumsum(np.nan_to_num(interval_s))
    if not table.settings.sample_rate_hz:
        raise WristsleepError(
            f"{table.name}: has no column 'time' among {table.listing()}. Name it under "
            "[reading.columns] in the configuration, or give --sample-rate-hz."
        )
    return np.arange(len(next(iter(values.values()))[0])) / table.settings.sample_rate_hz


def _raw(rows: _Rows, what: str) -> tuple[Floats, Floats]:
    time_s, (values,) = rows.tidy(keep_repeats=True)
    if streams.is_coarse(time_s, values):
        time_s = streams.spread(time_s)
        rows.notes.append(
            f"Samples of {rows.table.name} share their times, and were spaced evenly."
        )
    time_s, values = streams.select([time_s, values], streams.first_of_each(time_s))
    if len(time_s) < 2:
        raise rows.refusal(f"its {what} has only one time. Export or copy it again.")
    rate_hz = 1 / streams.usual_step_s(time_s)
    # Samples that arrive in bursts are stamped closer together than they were taken.
    limits.check_rate(rows.table.name, min(rate_hz, len(time_s) / (time_s[-1] - time_s[0])))
    if rate_hz < _SLOWEST_RAW_HZ:
        raise rows.refusal(
            f"{rate_hz:.3g} samples a second are too few for raw {what}. {_TIME_UNIT}"
        )
    return time_s, values


def _acceleration(rows: _Rows) -> Acceleration:
    time_s, xyz = _raw(rows, "acceleration")
    return Acceleration(time_s, _in_g(rows, xyz))


def _in_g(rows: _Rows, xyz: Floats) -> Floats:
    """Find the unit from the settings, the header, or the size of gravity."""
    known, stated = UNITS["acceleration"], rows.table.unit(rows.headers[-1])
    sizes = np.linalg.norm(xyz[:: max(1, len(xyz) // 10_000)].astype(float), axis=1)
    gravity = float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 1.0
    if "acceleration" in rows.table.settings.units:
        unit, scale = "", per_unit(rows.table.settings.units["acceleration"], "acceleration")
    else:
        fitting = [unit for unit in ("g", "m/s2", "mg") if 0.6 < gravity / known[unit] < 1.7]
        if stated not in known and not fitting:
            raise rows.refusal(
                f"its acceleration is usually {gravity:.4g}, unlike gravity in g, mg or m/s². "
                "Give its unit under [reading.units] in the configuration, as in "
                "acceleration = '1/64 g'."
            )
        unit = stated if stated in known else fitting[0]
        scale = known[unit]
    if scale != 1:
        xyz /= scale
        rows.notes.extend([f"The acceleration of {rows.table.name} is in {unit}."] if unit else [])
    return xyz


def _ppg(rows: _Rows) -> Ppg:
    return Ppg(*_raw(rows, "PPG"))


def _motion(rows: _Rows) -> Motion:
    counts, *axes = rows.columns
    # A bin whose axes are missing still has its counts.
    numbered = _Rows(
        rows.table, rows.headers, rows.time_s, [counts, np.arange(len(counts))], rows.notes
    )
    time_s, (counts, kept) = numbered.tidy()
    bin_s = streams.usual_step_s(time_s)
    if not 0.01 <= bin_s <= limits.MAX_EPOCH_S:
        length = "have no length" if np.isnan(bin_s) else f"are {bin_s:.4g} s long"
        raise rows.refusal(f"its bins {length}, and 0.01 to 300 s are needed. {_TIME_UNIT}")
    xyz = axes[0][kept] if axes and np.isfinite(axes[0]).any() else None
    xyz_g = None if xyz is None else _in_g(rows, xyz)
    return Motion(time_s, round(bin_s, 2), counts, xyz_g)


def _heart_rate(rows: _Rows) -> HeartRate:
    # Devices write 0 where they found no pulse.
    rows.columns[0][rows.columns[0] <= 0] = np.nan
    time_s, (bpm,) = rows.tidy()
    if not 20 <= np.median(bpm) <= 250:
        raise rows.refusal(
            f"'{rows.headers[0]}' is usually {np.median(bpm):.4g}, which is no heart rate in "
            "beats a minute. Name the right column under [reading.columns] in the configuration."
        )
    return HeartRate(time_s, bpm)


def _intervals_s(table: Table, header: str, intervals: Floats) -> Floats:
    intervals = np.where(np.isfinite(intervals) & (intervals > 0), intervals, np.nan)
    usual = np.nanmedian(intervals) if np.isfinite(intervals).any() else 1.0
    if "interval" in table.settings.units:
        return intervals / per_unit(table.settings.units["interval"], "time")
    return intervals / UNITS["time"].get(
        table.unit(header), 1e6 if usual > 1e4 else 1e3 if usual > 10 else 1
    )


def _beats(rows: _Rows) -> Beats:
    given = bool(rows.headers) and np.isfinite(rows.columns[0]).any()
    written_s = (
        _intervals_s(rows.table, rows.headers[0], rows.columns[0])
        if given
        else np.zeros(len(rows.time_s))
    )
    marked = _Rows(rows.table, rows.headers, rows.time_s, [np.nan_to_num(written_s)], rows.notes)
    time_s, (interval_s,) = marked.tidy(keep_repeats=True)
    whole_seconds = not (time_s % 1).any()
    # Under coarse stamps identical rows are separate beats; under fine ones they are repeats.
    if not (given and (whole_seconds or streams.is_coarse(time_s, interval_s))):
        repeat = ~streams.first_of_each(time_s) & np.append(False, np.diff(interval_s) == 0)
        time_s, interval_s = streams.select([time_s, interval_s], ~repeat)
    interval_s = (
        np.where(interval_s > 0, interval_s, np.nan) if given else np.diff(time_s, prepend=np.nan)
    )
    usual_s = np.nanmedian(interval_s) if np.isfinite(interval_s).any() else np.nan
    if not 0.2 <= usual_s <= 3:
        found = "one beat" if np.isnan(usual_s) else f"beats that are usually {usual_s:.4g} s apart"
        raise rows.refusal(
            f"has {found}, which is no heartbeat. If its times or intervals are not seconds, "
            "give their unit under [reading.units] in the configuration."
        )
    if not given and whole_seconds and len(rows.time_s) > len(time_s) * 1.02:
        raise rows.refusal("whole seconds are too coarse to time beats. Add a column 'interval'.")
    return Beats(time_s, interval_s)


_BUILDERS: dict[str, Callable[[_Rows], Any]] = {
    "acceleration": _acceleration,
    "motion": _motion,
    "ppg": _ppg,
    "beats": _beats,
    "heart_rate": _heart_rate,
}
