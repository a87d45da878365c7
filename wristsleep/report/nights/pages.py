"""The report of `stage`. Its size is bounded, however many nights there are."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
from matplotlib.figure import Figure as Drawing

from wristsleep.core.arrays import runs
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.stages import Stage, is_asleep
from wristsleep.report.nights import figures as night_figures
from wristsleep.report.page import (
    PREDICTED_STAGES,
    Block,
    Facts,
    Figure,
    Page,
    PageTable,
    Section,
    Text,
    notebook_view,
    number,
    shortened,
)
from wristsleep.staging.stager import Staged
from wristsleep.staging.track import Track

MOST_NIGHTS = 100
"""The most nights drawn, and the most days in an overview: 60 days with their naps fit."""

_MEASURES = {
    "tib_min": "In bed",
    "tst_min": "Asleep",
    "efficiency_pct": "Eff. %",
    "sol_min": "Latency",
    "waso_min": "WASO",
    "light_min": "Light",
    "deep_min": "Deep",
    "rem_min": "REM",
    "unscored_min": "Unscored",
}


def nights_page(
    tracks: Sequence[Track], nights: pd.DataFrame, recordings: pd.DataFrame, model_name: str
) -> Page:
    """Return the report on staged recordings, from the tables that are written beside it."""
    sections = [
        Section("Overview", _overview(tracks, nights)),
        Section("Sleep periods", _periods(nights)),
        Section("Messages", _messages(recordings)),
        Section("Night by night", _nights(tracks)),
    ]
    return Page("Sleep stages", sections, f"Model: {model_name}", _lead(nights, recordings))


def staging_view(nights: pd.DataFrame, recordings: pd.DataFrame) -> str:
    """Return what a notebook shows of staged recordings."""
    return notebook_view(*_periods(nights), *_messages(recordings))


def staging_figure(tracks: Sequence[Track], night: int | None) -> Drawing:
    """Return the figure of one sleep period, by its position, or else the overview."""
    if night is None:
        dated = tracks[0].features.clock.is_dated
        days = (day for t in tracks if t.features.clock.is_dated == dated for day in _days(t))
        return night_figures.overview.figure(list(islice(days, MOST_NIGHTS)), dated)
    staged = [(t.features, t.staged) for t in tracks if t.periods]
    periods = [(*each, *period) for each in staged for period in _titled_periods(*each)]
    return night_figures.night.figure(*periods[night])


def _days(track: Track) -> list[night_figures.Day]:
    return night_figures.days_of(track.features, track.staged, _name(track.features))


def _lead(nights: pd.DataFrame, recordings: pd.DataFrame) -> list[Block]:
    facts: list[tuple[str, ...]] = [
        ("Recordings", number(recordings["recording"].nunique())),
        (
            "Sleep periods",
            number(len(nights)),
            "counted per device" if nights["device"].any() else "",
        ),
    ]
    if nights["tst_min"].notna().any():
        hours, minutes = divmod(round(nights["tst_min"].median()), 60)
        facts += [
            ("Total sleep", f"{hours} h {minutes:02} min", "median per period"),
            ("Efficiency", f"{nights['efficiency_pct'].median():.0f}%", "median per period"),
        ]
    blocks: list[Block] = [Facts(facts), PREDICTED_STAGES]
    if failed := int((recordings["status"] == "failed").sum()):
        blocks.append(Text(f"{failed} could not be staged: see Messages.", "warning"))
    return blocks


def _overview(tracks: Sequence[Track], nights: pd.DataFrame) -> list[Block]:
    blocks: list[Block] = []
    for dated in (True, False):
        alike = (
            track for track in tracks if night_figures.has_dates(track.features.clock) == dated
        )
        every = (day for track in alike for day in _days(track))
        if days := list(islice(every, MOST_NIGHTS)):
            caption = "A row per day, from noon on its date." if dated else "A row per 24 h."
            if next(every, None):
                caption += f" Only the first {MOST_NIGHTS} are drawn."
            blocks.append(Figure("", night_figures.overview(days, dated), caption))
    if len(nights) >= 10:
        blocks.append(Figure("", night_figures.distributions(nights), "All sleep periods."))
    return blocks


def _periods(nights: pd.DataFrame) -> list[Block]:
    if nights.empty:
        return [Text("No sleep period was found. If there was one, give its times in a diary.")]
    names = ["recording", *(["device"] if nights["device"].any() else []), "period"]
    shown = nights[names].rename(columns=str.capitalize)
    shown["Start"] = nights["start"].head(MOST_NIGHTS).map(_moment)
    if (nights["bounds_source"] != "detection").any():
        shown["Bounds"] = nights["bounds_source"]
    shown = shown.join(nights[list(_MEASURES)].rename(columns=_MEASURES))
    caption = "Minutes, and efficiency in per cent. nights.csv has every period and measure."
    return [
        PageTable("", shown, caption, dict.fromkeys(_MEASURES.values(), ".0f"), None, MOST_NIGHTS)
    ]


def _messages(recordings: pd.DataFrame) -> list[Block]:
    noted = recordings[recordings["message"] != ""].sort_values("status", kind="stable")
    names = ["recording", *(["device"] if noted["device"].any() else []), "status", "message"]
    table = PageTable(
        "", noted[names].rename(columns=str.capitalize), "recordings.csv has them all."
    )
    return [table] if len(noted) else []


def _nights(tracks: Sequence[Track]) -> list[Block]:
    every = (
        (t.features, t.staged, *p) for t in tracks for p in _titled_periods(t.features, t.staged)
    )
    figures = [Figure("", night_figures.night(*each)) for each in islice(every, MOST_NIGHTS)]
    text = (
        "Dotted lines bound the time in bed. Data are green where complete, orange where partial, "
        "grey where missing and black where the device was off the wrist."
    )
    if next(every, None):
        text += f" Only the first {MOST_NIGHTS} are drawn: stage a recording alone to see its own."
    return [Text(text), *figures] if figures else []


def _titled_periods(features: EpochFeatures, staged: Staged) -> Iterator[tuple[slice, str]]:
    """Yield each period; a recording without any is drawn whole, to show why."""
    name = _name(features)
    if not staged.period.any():
        yield slice(0, len(features)), f"{name}: no sleep period"
    for start, end in zip(*runs(staged.period), strict=True):
        if staged.period[start]:
            stages = staged.stages[start:end]
            (begins,) = features.clock.format(features.columns["time"][[start]])
            hours, minutes = divmod(round(is_asleep(stages).sum() / 2), 60)
            slept = f"{hours} h {minutes:02} min asleep"
            if (stages == Stage.UNSCORED).all():
                slept = "no data"
            title = f"{name}, period {staged.period[start]}, from {_moment(begins)}: {slept}"
            yield slice(start, end), title


def _name(features: EpochFeatures) -> str:
    return " ".join(shortened(part) for part in (features.recording, features.device) if part)


def _moment(time: str | float | np.floating) -> str:
    """Shorten a time as the tables write it."""
    return (
        time[:16].replace("T", "\N{NO-BREAK SPACE}").replace("-", "\N{NON-BREAKING HYPHEN}")
        if isinstance(time, str)
        else f"{time:.0f} s"
    )
