"""Where a recording's times in bed come from: a diary, the whole recording, or detection."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.settings import Settings
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.core.validity import Validity
from wristsleep.io.study.diary import ANY_RECORDING, Diary, read_diary
from wristsleep.io.study.layout import match_names
from wristsleep.measures.timing import local_clock
from wristsleep.measures.validity import SAME_DAY_S
from wristsleep.staging.rest import NIGHT
from wristsleep.staging.rest_cues import MINUTE
from wristsleep.staging.screening import (
    DETECTION,
    DIARY,
    RECORDING,
    Period,
    Screening,
    SleepPeriods,
)


class NamedRecording(Protocol):
    """What a diary's rows are matched to."""

    @property
    def name(self) -> str:
        """The recording's name."""

    @property
    def subject(self) -> str:
        """Its subject's."""


@dataclass(frozen=True)
class Bounds:
    """How to get one recording's sleep periods."""

    settings: PeriodSettings
    diary: Diary | None = None
    in_bed: bool = False
    unlisted: bool = False
    """A diary was given, and leaves this recording out."""
    listed: tuple[slice, ...] | None = None
    """Epochs that stand in for a diary's rows."""
    shared: bool = False
    """The diary also serves other recordings, and so may list nothing within this one."""
    timezone: str = ""
    """Shows the time of day of a recording in Unix time."""

    @property
    def source(self) -> str:
        """The `bounds_source` of `recordings.csv`."""
        if self.listed or (self.diary and self.diary.spans):
            return DIARY
        return RECORDING if self.in_bed else DETECTION

    def sleep_periods(self, features: EpochFeatures) -> SleepPeriods:
        """Return the judged periods, the columns to stage them from, and notes for the user."""
        time_s = features.columns["time"]
        clock = local_clock(features.clock, features.covariates, self.timezone, time_s)
        screening = Screening.of(replace(features, clock=clock), self.settings)
        if self.in_bed:
            return screening.judge([Period(0, len(features), RECORDING)])
        listed, detected = self.diary_periods(features), screening.detected
        kept = [each for each in detected if not any(self._replaces(row, each) for row in listed)]
        notes = _overruled(features, listed, [each for each in detected if each not in kept])
        if self.unlisted or (self.diary and not listed):
            notes.append("The diary does not list it, so its periods were detected.")
        if not listed and not kept:
            notes.append("No sleep period was found. If there was one, use --diary or --in-bed.")
        periods = [*listed, *(Period(each.start, each.stop, DETECTION) for each in kept)]
        return screening.judge(sorted(periods, key=lambda period: period.start), notes)

    def diary_periods(self, features: EpochFeatures) -> list[Period]:
        """Return the diary's times in bed that overlap the recording, which they may outlast.

        Each holds the epochs whose middles lie in it.
        """
        if self.diary is None:
            return [Period(each.start, each.stop, DIARY) for each in self.listed or ()]
        first_s, epochs = float(features.columns["time"][0]), len(features)
        ends_s = (first_s, first_s + EPOCH_S * epochs)
        zone = str(features.covariates.get("timezone") or "")
        for diary in filter(None, (self.diary, self.diary.as_dated)):
            spans_s = np.reshape(diary.on(features.clock, *ends_s, zone), (-1, 2))
            rows = np.ceil((spans_s - first_s) / EPOCH_S - 0.5).astype(int).tolist()
            periods = [
                Period(start, stop, DIARY, Validity("nap" if at in diary.naps else "main"))
                for at, (start, stop) in enumerate(rows)
                if min(stop, epochs) > max(start, 0)
            ]
            if periods or self.shared or not diary.spans:
                return periods
        first, last = features.clock.format(np.array(ends_s))
        raise WristsleepError(
            f"None of the diary's times in bed lies within the recording, which runs from {first} "
            f"to {last}. Check the diary's dates and zone."
        )

    def _replaces(self, row: Period, detected: slice) -> bool:
        """A row replaces a rest that it overlaps. A night replaces the rest of its night too."""
        apart = max(row.start - detected.stop, detected.start - row.stop)
        if row.stop - row.start < NIGHT or row.validity.kind == "nap":
            return bool(apart < 0)
        middles_s = EPOCH_S * abs(row.start + row.stop - detected.start - detected.stop) / 2
        rival = detected.stop - detected.start >= row.stop - row.start and middles_s < SAME_DAY_S
        return bool(rival or apart <= self.settings.longest_break_min * MINUTE)


def bounds_of(
    sources: Sequence[NamedRecording],
    diary: Path | str | pd.DataFrame | None,
    in_bed: bool,
    settings: Settings,
) -> list[Bounds]:
    """Return each recording's bounds. A diary's rows may name recordings or subjects."""
    detected = Bounds(settings.periods, in_bed=in_bed, timezone=settings.reading.timezone)
    if diary is None:
        return [detected] * len(sources)
    if in_bed:
        raise UsageError("A diary and --in-bed both set the time in bed. Give one of them.")
    diaries = read_diary(diary, settings.reading)
    name = "The diary" if isinstance(diary, pd.DataFrame) else f"{diary}:"
    if not diaries:
        raise WristsleepError(f"{name} holds no times in bed. Fill in its start and end columns.")
    anyone = diaries.get(ANY_RECORDING)
    if anyone and len({source.subject for source in sources}) > 1:
        raise WristsleepError(f"{name} does not say whose times it holds. Add a recording column.")
    by_name = _renamed(diaries, [source.name for source in sources])
    by_subject = _renamed(diaries, list({source.subject for source in sources}))
    own = [
        by_name.get(source.name) or by_subject.get(source.subject) or anyone for source in sources
    ]
    if not any(own):
        first, known = min(diaries), [source.name for source in sources]
        raise WristsleepError(
            f"{name} names none of the recordings, but others such as '{first}'. "
            f"{suggestion(first, known[:50])}"
        )
    users = Counter(map(id, own))
    return [
        replace(detected, diary=each, unlisted=each is None, shared=users[id(each)] > 1)
        for each in own
    ]


def _renamed(diaries: dict[str, Diary], names: list[str]) -> dict[str, Diary]:
    return {name: diaries[written] for written, name in match_names(list(diaries), names).items()}


def _overruled(features: EpochFeatures, listed: list[Period], replaced: list[slice]) -> list[str]:
    """Point out hours of rest that a diary's row leaves out, which suggest a slip in it."""
    in_diary = np.zeros(len(features), bool)
    for period in listed:
        in_diary[max(period.start, 0) : period.stop] = True
    starts = [period.start for period in replaced if (~in_diary[period]).sum() >= NIGHT]
    times = features.clock.format(features.columns["time"][starts])
    note = f"Hours that look like sleep lie outside the diary, and count as Wake: {len(starts)}"
    return [f"{note} such rest(s), the first from {times[0]}."] if starts else []
