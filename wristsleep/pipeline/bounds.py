"""Where a recording's times in bed come from: a diary, the whole recording, or detection."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.settings import Settings
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.io.study.diary import ANY_RECORDING, Diary, read_diary
from wristsleep.io.study.layout import RecordingSource, match_names
from wristsleep.staging.periods import NIGHT, find_periods, periods_within
from wristsleep.staging.screening import Period, SleepPeriods


@dataclass(frozen=True)
class Bounds:
    """How to get one recording's sleep periods."""

    settings: PeriodSettings
    diary: Diary | None = None
    in_bed: bool = False
    unlisted: bool = False
    """A diary was given, and leaves this recording out."""

    @property
    def source(self) -> str:
        """The `bounds_source` of `nights.csv`."""
        return "diary" if self.diary else "recording" if self.in_bed else "detection"

    def sleep_periods(self, features: EpochFeatures) -> SleepPeriods:
        """Return the judged periods, the columns to stage them from, and notes for the user."""
        spans, notes = self.periods(features)
        periods = tuple(Period(span.start, span.stop, self.source) for span in spans)
        return SleepPeriods(periods, features.columns, tuple(notes))

    def periods(self, features: EpochFeatures) -> tuple[list[slice], list[str]]:
        """Return the epochs of each period, and what the user should know about them."""
        if self.in_bed:
            return [slice(0, len(features))], []
        detected = find_periods(features.columns, self.settings)
        if self.diary:
            listed = _listed(self.diary, features)
            return listed, _omissions(features, listed, detected)
        notes = ["The diary does not list it, so its periods were detected."] * self.unlisted
        if not detected:
            notes.append("No sleep period was found. If there was one, use --diary or --in-bed.")
        return detected, notes


def bounds_of(
    sources: Sequence[RecordingSource],
    diary: Path | str | pd.DataFrame | None,
    in_bed: bool,
    settings: Settings,
) -> list[Bounds]:
    """Return each recording's bounds. A diary's rows may name recordings or subjects."""
    if diary is None:
        return [Bounds(settings.periods, in_bed=in_bed)] * len(sources)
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
    return [Bounds(settings.periods, each, unlisted=each is None) for each in own]


def _renamed(diaries: dict[str, Diary], names: list[str]) -> dict[str, Diary]:
    return {name: diaries[written] for written, name in match_names(list(diaries), names).items()}


def _listed(diary: Diary, features: EpochFeatures) -> list[slice]:
    time_s = features.columns["time"]
    ends_s = np.array([time_s[0], time_s[-1] + EPOCH_S])
    if periods := periods_within(diary.on(features.clock, *ends_s), time_s):
        return periods
    first, last = features.clock.format(ends_s)
    raise WristsleepError(
        f"None of the diary's times in bed lies within the recording, which runs from {first} to "
        f"{last}. Check the diary's dates and zone."
    )


def _omissions(features: EpochFeatures, listed: list[slice], detected: list[slice]) -> list[str]:
    """Point out what looks like a night that the diary forgot."""
    in_diary = np.zeros(len(features), bool)
    for period in listed:
        in_diary[period] = True
    starts = [period.start for period in detected if (~in_diary[period]).sum() >= NIGHT]
    times = features.clock.format(features.columns["time"][starts])
    note = f"Hours that look like sleep lie outside the diary, and count as Wake: {len(starts)}"
    return [f"{note} such rest(s), the first from {times[0]}."] if starts else []
