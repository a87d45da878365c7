"""Make wrists of the files in one folder: vendors' exports, and plain tables."""

import itertools
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from wristsleep.core import limits
from wristsleep.core.clock import mismatch
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices import read_devices
from wristsleep.io.tables.sources import Source
from wristsleep.io.wrist.joining import join_wrists
from wristsleep.io.wrist.plain import read_wrist_table, signals_in, usual_signal

_FAMILY = {
    "acceleration": "motion",
    "motion": "motion",
    "ppg": "heart",
    "beats": "heart",
    "heart_rate": "heart",
}


def read_wrists(
    sources: Sequence[Source], settings: ReadingSettings, alone: bool
) -> tuple[list[Wrist], dict[Source, str]]:
    """Return the wrists, and the other files with what kept each from being read, if anything.

    A file that was given `alone` may be a bare list of beat times, whatever its name.
    """
    wrists, rest = read_devices(sources, settings)
    tables, others = _tables(rest, settings, alone and len(sources) == 1)
    if tables:
        parts = {source: read_wrist_table(source, settings) for source in tables}
        wrists.append(_merged(parts))
    return join_wrists(wrists, settings), others


def _tables(
    sources: Sequence[Source], settings: ReadingSettings, alone: bool
) -> tuple[list[Source], dict[Source, str]]:
    """Choose the tables to read. A usual name, such as ppg.csv, outranks any other of its kind."""
    tables = [source for source in sources if usual_signal(source.name)]
    covered = {_FAMILY[usual_signal(source.name) or ""] for source in tables}
    others = {}
    for source in (source for source in sources if not usual_signal(source.name)):
        try:
            signals = signals_in(source, settings, alone)
        except UsageError:
            raise
        except WristsleepError as error:
            others[source] = str(error)
            continue
        if {_FAMILY[signal] for signal in signals} - covered:
            tables.append(source)
        else:
            others[source] = ""
    return tables, others


def _merged(parts: dict[Source, Wrist]) -> Wrist:
    (source, first), *rest = parts.items()
    for other, wrist in rest:
        if not first.clock.comparable(wrist.clock):
            error = mismatch(
                (f"file {source.name}", first.clock), (f"file {other.name}", wrist.clock)
            )
            raise WristsleepError(f"{source.path.parent}: {error}")
    signals = {
        kind: _end_to_end(pieces)
        for kind in _FAMILY
        if (pieces := {s: signal for s, wrist in parts.items() if (signal := getattr(wrist, kind))})
    }
    clocks = [wrist.clock for wrist in parts.values()]
    _check_together(f"{source.path.parent} ({', '.join(s.name for s in list(parts)[:5])})", signals)
    return Wrist(
        clock=max(clocks, key=lambda clock: len(clock.utc_offsets)),
        formats=tuple(name for wrist in parts.values() for name in wrist.formats),
        notes=tuple(note for wrist in parts.values() for note in wrist.notes),
        **signals,
    )


def _check_together(name: str, signals: dict[str, Any]) -> None:
    firsts_s, lasts_s = np.array([signal.time_s[[0, -1]] for signal in signals.values()]).T
    if (apart_s := firsts_s.max() - lasts_s.min()) > limits.DAY_S / 2:
        raise WristsleepError(
            f"{name}: the signals are {apart_s / 3600:,.0f} h apart. "
            "Check that they are of one night and on one clock."
        )
    limits.check_duration(name, lasts_s.max() - firsts_s.min())


def _end_to_end(pieces: dict[Source, Any]) -> Any:
    """Join the files of one signal, if each begins where another ends."""
    order = sorted(pieces, key=lambda source: pieces[source].time_s[0])
    for earlier, later in itertools.pairwise(order):
        if later.member and later.name == earlier.name:
            raise WristsleepError(
                f"{earlier} and {later.member} may be of different recordings. Unpack the zip."
            )
        if pieces[later].time_s[0] <= pieces[earlier].time_s[-1]:
            raise WristsleepError(
                f"{earlier} and {later.name} hold the same signal for the same time. Keep one, or "
                "put each device's files in a folder of its own, such as left/ and right/."
            )
    first, *rest = (pieces[source] for source in order)
    if not rest:
        return first
    arrays = {
        field.name: [getattr(piece, field.name) for piece in (first, *rest)]
        for field in fields(first)
        if isinstance(getattr(first, field.name), np.ndarray)
    }
    whole: dict[str, Any] = {
        name: None if any(part is None for part in parts) else np.concatenate(parts)
        for name, parts in arrays.items()
    }
    return replace(first, **whole)
