"""A first look at files, to sort them into recordings: what they hold, and of what time."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Span
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Acceleration, Ppg, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io import hypnograms
from wristsleep.io.devices import device_in
from wristsleep.io.edf.psg import is_psg
from wristsleep.io.study.layout import stem
from wristsleep.io.study.wrists import wrists_in
from wristsleep.io.tables.archives import opened
from wristsleep.io.tables.cells import filled
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import sniff
from wristsleep.io.timestamps.times import TimeColumn
from wristsleep.io.wrist.headers import open_wrist_table
from wristsleep.io.wrist.joining import in_zone
from wristsleep.io.wrist.names import is_table

PART, PSG, DAMAGED = "part", "psg", "damaged"
EDF_SUFFIXES = (".edf", ".bdf", ".rec")

_DATA = re.compile(
    r"(?i).*\.(json|xml|zip|bin|cwa|gt3x|agd|awd|avro|edf|bdf|rec|dat|mat|h5|hdf5?|fit|tcx|db|"
    r"sqlite|feather|pkl|npy|npz|sav|dta|sas7bdat|rds|rdata|7z|rar|tar|tgz)(\.gz)?"
)
_EARLIEST_DATE_S = 3e8
_SAME_START_S = 6 * 3600.0
_MINUTE_S, _MOST_LAG, _TREND = 60.0, 10, 31
_FEWEST_MINUTES = 120
_SAME_BODY = 0.3
"""The correlation above which two devices' minutes are of one body at one time."""
_WRONG_HOURS = 2
"""One clock may be in UTC, or have missed daylight saving."""


def kind_of(source: Source, settings: ReadingSettings) -> str:
    """Return what a file holds: `PART` for one of an export's many files, "" for no signal."""
    try:
        if source.name.lower().endswith(".zip"):
            return "zip"
        if source.name.lower().endswith(EDF_SUFFIXES) and is_psg(source):
            return PSG
        with opened([] if source.member else [source.path]) as inner:
            device = next(filter(None, map(device_in, inner or [source])), None)
    except WristsleepError:
        return DAMAGED
    if device:
        whole = device.one_file or source.name.lower().endswith(EDF_SUFFIXES)
        return device.name if whole else PART
    with suppress(WristsleepError):
        if table := open_wrist_table(source, settings):
            return table.main_signal
    return ""


def is_scoring(name: str) -> bool:
    """Tell whether a file is named as the PSG or the hypnogram."""
    return stem(name).lower() == "psg" or hypnograms.is_named_so(name)


def looks_like_data(source: Source) -> bool:
    """Tell a table or a device's file from notes, whatever wristsleep can make of it."""
    if "readme" in source.name.lower():
        return False
    if _DATA.fullmatch(source.name) or (
        is_table(source.name) and ".txt" not in source.name.lower()
    ):
        return True
    with suppress(WristsleepError):
        text = sniff(source)
        return "\0" in text or sum(map(str.isdigit, text)) >= 0.2 * len(text) > 0
    return True


class _Ends:
    """A reducer that keeps only each raw signal's first and last sample."""

    def __init__(self) -> None:
        self._spans_s: dict[type, list[float]] = {}

    def add(self, piece: Acceleration | Ppg) -> None:
        if len(piece.time_s):
            self._spans_s.setdefault(type(piece), [piece.time_s[0]] * 2)[1] = piece.time_s[-1]

    def finish(self, wrist: Wrist) -> Wrist:
        if ends_s := self._spans_s.get(Ppg):
            wrist = replace(wrist, ppg=Ppg(np.array(ends_s), np.zeros(2)))
        if ends_s := self._spans_s.get(Acceleration):
            wrist = replace(wrist, acceleration=Acceleration(np.array(ends_s), np.zeros((2, 3))))
        return wrist


class _StartedError(Exception):
    """Stops a reader at its first raw sample, whose time is the argument."""


class _Start(_Ends):
    def add(self, piece: Acceleration | Ppg) -> None:
        if len(piece.time_s):
            raise _StartedError(piece.time_s[0])


def outline(sources: Sequence[Source], settings: ReadingSettings) -> list[Wrist]:
    """Return the wrists in some files without their raw samples; none if they cannot be read."""
    with suppress(WristsleepError):
        wrists, _ = wrists_in(sources, settings, alone=False, reducer=_Ends)
        return [in_zone(wrist, settings.timezone) for wrist in wrists if wrist.has_signal]
    return []


def start_s(files: Iterable[Path], settings: ReadingSettings) -> float | None:
    """Return a time near the start of some files, reading as little as may be."""
    try:
        with opened(files) as sources:
            for source in (each for each in sources if not device_in(each)):
                with suppress(WristsleepError):
                    if (first_s := _first_time_s(source, settings)) is not None:
                        return first_s
            wrists, _ = wrists_in(sources, settings, alone=False, reducer=_Start)
            return min((wrist.span_s[0] for wrist in wrists if wrist.has_signal), default=None)
    except _StartedError as started:
        return float(started.args[0])
    except WristsleepError:
        return None


def are_dated(starts_s: Sequence[float | None]) -> bool:
    """Tell whether these are all moments with a date."""
    return all(each is not None and each > _EARLIEST_DATE_S for each in starts_s)


def start_together(starts_s: Sequence[float | None], within_s: float = _SAME_START_S) -> bool:
    """Tell whether the starts that are known lie close together."""
    known_s = [each for each in starts_s if each is not None]
    return max(known_s, default=0) - min(known_s, default=0) < within_s


def span_of(wrists: Sequence[Wrist]) -> Span:
    """Return the first and the last time of some wrists."""
    return min(wrist.span_s[0] for wrist in wrists), max(wrist.span_s[1] for wrist in wrists)


def overlap(one: Sequence[Wrist], other: Sequence[Wrist]) -> bool:
    """Tell whether two folders' wrists may have recorded at the same time."""
    clocks = one[0].clock, other[0].clock
    if clocks[0].is_dated != clocks[1].is_dated:
        return True  # Nothing shows otherwise.
    (first_s, last_s), (other_first_s, other_last_s) = span_of(one), span_of(other)
    slack_s = 0.0 if clocks[0].comparable(clocks[1]) else 14 * 3600.0  # An unknown zone.
    return min(last_s, other_last_s) + slack_s >= max(first_s, other_first_s)


def may_be_one_body(one: Wrist, other: Wrist) -> bool:
    """Tell whether two wrists' minutes of heart rate, or else of movement, agree or cannot say."""
    span = max(one.span_s[0], other.span_s[0]), min(one.span_s[1], other.span_s[1])
    if span[1] - span[0] < _FEWEST_MINUTES * _MINUTE_S:
        return True
    for own, others in zip(_minutes(one, span), _minutes(other, span), strict=True):
        if own is not None and others is not None:
            wrong_hours = _WRONG_HOURS if one.clock.is_dated else 0
            shifts = range(-60 * wrong_hours, 60 * wrong_hours + 1, 60)
            return max(_likeness(own, others, shift) for shift in shifts) > _SAME_BODY
    return True


def _likeness(one: Floats, other: Floats, shift: int) -> float:
    """Return the best correlation of standard scores near a shift, shrunk as they share less."""
    one, other = (one, other) if shift >= 0 else (other, one)
    shared = len(one) - abs(shift)
    if shared < _FEWEST_MINUTES:
        return 0.0
    sums = np.correlate(other[-shared:], one[_MOST_LAG : shared - _MOST_LAG])
    return float(sums.max() / np.sqrt(shared * len(one)))


def _minutes(wrist: Wrist, span: Span) -> list[Floats | None]:
    """Return heart rate and movement by the minute, as standard scores about their trend."""

    def scores(time_s: Floats, values: Floats) -> Floats | None:
        edges_s, known = np.arange(*span, _MINUTE_S), np.isfinite(values)
        counts = np.histogram(time_s[known], edges_s)[0]
        if np.mean(counts > 0) < 0.5:
            return None
        sums = np.histogram(time_s[known], edges_s, weights=values[known])[0]
        (full,) = counts.nonzero()
        means = np.interp(np.arange(len(counts)), full, sums[full] / counts[full])
        trend = np.convolve(np.pad(means, _TREND // 2, "edge"), np.ones(_TREND) / _TREND, "valid")
        # Clipped, or one arousal in each night would pass for agreement.
        about = np.clip(means - trend, *np.quantile(means - trend, [0.05, 0.95]))
        return (about - about.mean()) / about.std() if about.std() > 1e-9 else None

    heart = scores(wrist.heart_rate.time_s, wrist.heart_rate.bpm) if wrist.heart_rate else None
    if heart is None and wrist.beats:
        heart = scores(wrist.beats.time_s, 60 / np.clip(wrist.beats.interval_s, 0.3, 2))
    motion = wrist.motion
    return [heart, scores(motion.time_s, np.log1p(np.abs(motion.counts))) if motion else None]


def _first_time_s(source: Source, settings: ReadingSettings) -> float | None:
    wrist_table = open_wrist_table(source, settings)
    if not wrist_table or not (time := wrist_table.table.find("time")):
        return None
    table = wrist_table.table
    times = TimeColumn(replace(settings, timezone=""), table.name, table.unit(time), table.decimal)
    with table.naming_cells():
        for cells in islice(table.batches(filter(None, [time, table.find("date")])), 1):
            stamps = table.stamps(cells, time)
            times.add(stamps.filter(filled(stamps))[:9])
        time_s, _ = times.finish(log=False)
    return float(np.median(time_s)) if len(time_s) else None
