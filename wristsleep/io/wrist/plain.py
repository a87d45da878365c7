"""Plain tables and data frames, read as pieces of a wrist like any device's files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import UsageError, WristsleepError, first_few
from wristsleep.core.ordering import natural_key
from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables.separation import same_people
from wristsleep.io.wrist.assembly import ReducerFactory, assemble
from wristsleep.io.wrist.headers import FRAME_KEYS, WristTable, open_wrist_frame
from wristsleep.io.wrist.owners import recordings_in
from wristsleep.io.wrist.rows import RowChunk, read_chunks
from wristsleep.io.wrist.signals import SignalRows, build_signal, implied_times
from wristsleep.io.wrist.streams import NotInOrderError, usual_step_s

_CLOCK_CHANGE_S = 1500.0
"""A shorter gap is no change to daylight saving."""
_OTHER_UNITS_S = (15, 30, 60, 3600)
_SHORTEST_NIGHT_S = 3 * 3600.0
_MIDNIGHT_S = 120.0


def wrist_from_frames(
    frames: pd.DataFrame | Mapping[str, object],
    settings: ReadingSettings,
    reducer: ReducerFactory | None = None,
) -> Wrist:
    """Return the wrist in data frames whose keys and columns are those of a recording's files."""
    keyed = [(None, frames)] if isinstance(frames, pd.DataFrame) else frames.items()
    if not (tables := [open_wrist_frame(key, frame, settings) for key, frame in keyed]):
        raise UsageError(f"There are no tables. Give some of: {', '.join(FRAME_KEYS)}.")
    owners: dict[str, list[str]] = {}
    for table in tables:
        for header, text in (entry for choice in recordings_in(table) for entry in choice):
            owners.setdefault(header, []).append(text)
    for header, texts in owners.items():
        if len(several := list(dict.fromkeys(same_people(texts).values()))) > 1:
            raise WristsleepError(
                f"The tables hold several recordings by their column '{header}' "
                f"({first_few(several, 5)}). Give the rows of one at a time."
            )
    return wrist_from_tables("The tables", tables, settings, reducer)


def wrist_from_tables(
    name: str,
    tables: Sequence[WristTable],
    settings: ReadingSettings,
    reducer: ReducerFactory | None = None,
) -> Wrist:
    """Return one device's tables as a wrist."""
    own = {table.main_signal for table in tables if table.named}
    tables = [_without_incidental(table, own) for table in tables]

    def assembled(whole: bool) -> Wrist:
        # Numbered parts must come in their order, or a raw log is read again as a whole.
        in_order = sorted(tables, key=lambda table: natural_key(table.label))
        pieces = ((table.origin, piece) for table in in_order for piece in _pieces(table, whole))
        return assemble(name, pieces, settings, None if whole else reducer, export=False)

    try:
        wrist = assembled(whole=False)
    except NotInOrderError:
        wrist = assembled(whole=True)
    if wrist.has_signal:
        _check_together(f"{name} ({first_few([table.label for table in tables], 5)})", wrist)
    return replace(wrist, formats=tuple(f"table {table.label}" for table in tables))


def _without_incidental(table: WristTable, signals: set[str]) -> WristTable:
    """A signal's own table outranks a column in that of another."""
    kept = (s for s in table.columns if not (s in signals and table.is_incidental(s)))
    return replace(table, columns={signal: table.columns[signal] for signal in kept})


def _pieces(wrist_table: WristTable, whole: bool) -> Iterator[Wrist]:
    """Yield a table's signals: a long raw log in pieces, unless `whole`.

    Units, dates and zones may show only in all the rows, so where a piece is refused or does not
    follow on from the last, `NotInOrderError` asks for the whole.
    """
    table, previous = wrist_table.table, None
    with table.naming_cells():
        for chunk in read_chunks(wrist_table, whole):
            try:
                with table.naming_cells():
                    piece = _piece(wrist_table, chunk)
            except WristsleepError:
                if chunk.is_whole_table:
                    raise
                raise NotInOrderError from None
            if previous and not _follows(previous, piece, table.settings.timezone):
                raise NotInOrderError
            previous = piece
            yield piece


def _piece(wrist_table: WristTable, chunk: RowChunk) -> Wrist:
    table = wrist_table.table
    notes = [f"rows without a time were left out ({chunk.untimed})."] if chunk.untimed else []
    time_s, clock = chunk.times.finish()
    if not table.find("time"):
        time_s = implied_times(wrist_table, chunk, notes)
    signals: dict[str, Any] = {
        kind: build_signal(SignalRows(wrist_table, kind, chunk, time_s, clock, notes))
        for kind in wrist_table.columns
    }
    return Wrist(clock=clock, notes=tuple(f"{wrist_table.label}: {n}" for n in notes), **signals)


def _follows(previous: Wrist, piece: Wrist, zone: str) -> bool:
    offsets_s = {offset for each in (previous, piece) for _, offset in each.clock.utc_offsets}
    if zone and len(offsets_s) > 1:
        return False
    gap_s = piece.span_s[0] - previous.span_s[1]
    longest_s = _CLOCK_CHANGE_S if piece.clock.kind == "local" else limits.DAY_S
    alike = (previous.clock.kind, previous.notes) == (piece.clock.kind, piece.notes)
    return alike and 0 < gap_s < longest_s


def _check_together(name: str, wrist: Wrist) -> None:
    ends_s = [signal.time_s[[0, -1]] for signal in wrist.signals.values() if len(signal.time_s)]
    firsts_s, lasts_s = np.array(ends_s or [np.zeros(2)]).T
    if (apart_s := firsts_s.max() - lasts_s.min()) > limits.DAY_S / 2:
        raise WristsleepError(
            f"{name}: the signals are {apart_s / 3600:,.0f} h apart. "
            "Check that they are of one night and on one clock."
        )
    limits.check_duration(name, lasts_s.max() - firsts_s.min())
    if wrist.clock.kind == "seconds":
        _check_one_unit(name, wrist, (lasts_s - firsts_s).max())
    elif wrist.clock.is_dated:
        for signal in wrist.signals.values():
            _check_not_one_date(name, signal.time_s, wrist.clock)


def _check_one_unit(name: str, wrist: Wrist, longest_s: float) -> None:
    """Find rates or counts, a second or less apart, that would fill the night in another unit."""
    for kind in ("heart_rate", "motion") if longest_s > _SHORTEST_NIGHT_S else ():
        time_s = wrist.signals[kind].time_s if kind in wrist.signals else np.empty(0)
        if usual_step_s(time_s) <= 1 and (
            np.isclose(np.ptp(time_s) * np.array(_OTHER_UNITS_S), longest_s, 0.1).any()
        ):
            raise WristsleepError(
                f"{name}: the times of the {kind.replace('_', ' ')} seem to be epoch numbers, "
                "minutes or hours, beside others in seconds. Give all of them in seconds."
            )


def _check_not_one_date(name: str, time_s: Floats, clock: Clock) -> None:
    """Rows that were sorted no longer show that the morning kept the evening's date."""
    if len(time_s) < 2 or not 0 < limits.DAY_S - (time_s[-1] - time_s[0]) < 2 * _MIDNIGHT_S:
        return
    since_midnight_s = (time_s[0] + clock.offset_at(float(time_s[0]))) % limits.DAY_S
    if since_midnight_s < _MIDNIGHT_S and (hole_s := np.diff(time_s).max()) > limits.DAY_S / 3:
        raise WristsleepError(
            f"{name}: its rows start at midnight, break off for {hole_s / 3600:.0f} h and end at "
            "the next midnight, as when a night's rows all have one date. Give the morning its "
            "own. If they are of two nights, add the days before and after."
        )
