"""The figures of `stage`'s report: one night in detail, and many days at a glance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure as Drawing
from matplotlib.patches import Patch

from wristsleep.core.arrays import Bools, Floats, Ints, true_runs
from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.limits import DAY_S
from wristsleep.core.settings.people import WEEKDAYS, PeopleSettings
from wristsleep.core.stages import Stage
from wristsleep.report import style
from wristsleep.staging.evidence import off_wrist
from wristsleep.staging.track import Track

_EPOCH_H = EPOCH_S / 3600
_DAY = round(DAY_S / EPOCH_S)
_MARGIN = 60
"""Epochs shown on each side of a period, so that its bounds can be judged."""
_MOST_POINTS = 1500
_UP, _NOTHING = len(Stage), len(Stage) + 1
_COLOURS = [*(style.STAGE_COLOURS[stage] for stage in Stage), "#fbeecb", "#ffffff"]
_DOUBTFUL: dict[str, Any] = {"facecolor": "none", "edgecolor": style.VERMILION, "hatch": "////"}
_LEGEND = {_UP: "Out of bed", Stage.WAKE: "Wake in bed"} | {
    stage: stage.label
    for stage in (Stage.REM, Stage.LIGHT, Stage.DEEP, Stage.SLEEP, Stage.UNSCORED)
}


@dataclass(frozen=True, eq=False)
class Day:
    """A row of the overview: a stage, `_UP` or `_NOTHING` for each epoch of 24 h."""

    label: str
    codes: Ints
    doubtful: Bools
    """The epochs of periods that are not valid."""
    is_free: bool


def days_of(track: Track, name: str, settings: PeopleSettings) -> list[Day]:
    """Cut a recording at each local noon or, without dates, every 24 h from its start."""
    features, staged = track.features, track.staged
    time_s, dated = features.columns["time"], features.clock.is_dated
    shifted_s = time_s + features.clock.offset_at(time_s) - (DAY_S / 2 if dated else time_s[0])
    day, position = np.divmod((shifted_s // EPOCH_S).astype(int), _DAY)
    first = day.min()
    grid = np.full((day.max() - first + 1, _DAY), _NOTHING, np.int8)
    up = (staged.period == 0) & (staged.stages == Stage.WAKE)
    grid[day - first, position] = np.where(up, _UP, staged.stages)
    doubtful = np.zeros(grid.shape, bool)
    invalid = np.array([False, *(not period.validity.valid for period in track.periods)])
    doubtful[day - first, position] = invalid[staged.period]
    days = []
    for row, codes in enumerate(grid):
        noon = pd.Timestamp(int(first + row), unit="D")
        date = f"{noon.day_name()[:3]} {noon.date()}" if dated else f"day {row + 1}"
        is_free = dated and WEEKDAYS[(noon.day_of_week + 1) % 7] in settings.free_days
        days.append(Day(f"{name}  {date}".strip(), codes, doubtful[row], is_free))
    return days


@style.drawn
def overview(days: Sequence[Day], dated: bool) -> Drawing:
    """Draw a strip of colours per day, cut to the hours that any of them uses."""
    figure, (axes,) = style.new_figure(height_in=0.95 + 0.17 * len(days))
    grid = np.array([day.codes for day in days])
    colours = (255 * np.array([to_rgb(colour) for colour in _COLOURS])).round().astype(np.uint8)
    extent = (0, 24, len(days) - 0.5, -0.5)
    axes.imshow(colours[grid], extent=extent, aspect="auto", interpolation="none")
    axes.hlines(np.arange(len(days) + 1) - 0.5, 0, 24, color="white", linewidth=2)
    used_h = np.flatnonzero((grid != _NOTHING).any(axis=0)) * _EPOCH_H
    hours = np.arange(0, 25, 2 if np.ptp(used_h) > 12 else 1)
    axes.set_xticks(hours, [f"{(hour + 12) % 24:02}:00" if dated else str(hour) for hour in hours])
    axes.set_xlim(np.floor(used_h[0]), np.ceil(used_h[-1] + _EPOCH_H))
    axes.set_xlabel(
        "Time of day, from noon. Nights before free days are in bold."
        if dated
        else "Hours from the start"
    )
    axes.set_yticks(range(len(days)), [day.label for day in days])
    axes.tick_params(axis="y", length=0)
    for row, (day, label) in enumerate(zip(days, axes.get_yticklabels(), strict=True)):
        if day.is_free:
            label.set(fontweight="bold", color=style.BLUE)
        if day.doubtful.any():
            starts, ends = true_runs(day.doubtful)
            spans_h = np.column_stack([starts, ends - starts]) * _EPOCH_H
            axes.broken_barh(spans_h.tolist(), (row - 0.42, 0.84), **_DOUBTFUL)
    axes.spines["left"].set_visible(False)
    shown = [Patch(color=_COLOURS[c], label=label) for c, label in _LEGEND.items() if c in grid]
    if any(day.doubtful.any() for day in days):
        shown.append(Patch(label="Not valid", **_DOUBTFUL))
    figure.legend(handles=shown, loc="outside upper right", ncols=len(shown))
    return figure


@style.drawn
def distributions(people: pd.DataFrame) -> Drawing:
    """Draw how the main measures are spread over people."""
    titles = {
        "tst_min_mean": "Total sleep (min)",
        "efficiency_pct_mean": "Efficiency (%)",
        "deep_pct_mean": "Deep (% of sleep)",
        "rem_pct_mean": "REM (% of sleep)",
    }
    known = {name: title for name, title in titles.items() if people[name].notna().any()}
    figure, panels = style.new_figure(1, max(len(known), 1), 1.9, sharey=True)
    for axes, (name, title) in zip(panels, known.items(), strict=False):
        axes.hist(people[name].dropna(), 20, rwidth=0.9)
        axes.set_title(title)
    panels[0].set_ylabel("People")
    panels[0].locator_params(axis="y", integer=True)
    return figure


@style.drawn
def night(track: Track, period: slice, title: str) -> Drawing:
    """Draw the hypnogram over heart rate, movement and data quality."""
    features, staged = track.features, track.staged
    shown = slice(max(period.start - _MARGIN, 0), period.stop + _MARGIN)
    columns = {name: values[shown] for name, values in features.columns.items()}
    time_s = columns["time"]
    figure, panels = style.new_figure(4, 1, 3.3, height_ratios=(2.2, 2, 1.3, 0.8))
    # Fixed margins line the nights up, and save measuring every label.
    figure.set_layout_engine(None)
    figure.subplots_adjust(left=0.095, right=0.98, top=0.92, bottom=0.085, hspace=0.18)
    stages, heart, movement, quality = panels
    two_classes = bool((staged.stages[shown] == Stage.SLEEP).any())
    style.draw_hypnogram(stages, Hypnogram(staged.stages[shown]), classes=2 if two_classes else 4)
    stages.set_title(title)
    _draw_heart(heart, columns["heart_rate_mean_30s"])
    _draw_movement(movement, columns["motion_counts_30s"])
    _draw_quality(quality, columns)
    for axes in panels:
        axes.set(xlim=(0, len(time_s) * _EPOCH_H), xticks=[])
        for bound in {period.start - shown.start, period.stop - shown.start} - {0, len(time_s)}:
            axes.axvline(bound * _EPOCH_H, color=style.INK, linewidth=0.7, linestyle=":")
    _mark_hours(quality, time_s, features.clock)
    return figure


def _draw_heart(axes: Axes, bpm: Floats) -> None:
    _label(axes, "Heart\nrate\n(bpm)", bpm)
    step = len(bpm) // _MOST_POINTS + 1
    hours, bpm = ((np.arange(len(bpm)) + 0.5) * _EPOCH_H)[::step], bpm[::step]
    axes.plot(hours, bpm, color=style.VERMILION, linewidth=0.7)
    known = np.pad(np.isfinite(bpm), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]  # A line would not show these.
    axes.plot(hours[alone], bpm[alone], ".", color=style.VERMILION, markersize=2)
    axes.locator_params(axis="y", nbins=3)


def _draw_movement(axes: Axes, counts: Floats) -> None:
    _label(axes, "Movement", counts)
    starts = np.arange(0, len(counts), len(counts) // _MOST_POINTS + 1)
    # The root keeps a turn in bed visible beside a walk.
    height = np.sqrt(np.fmax.reduceat(np.maximum(counts, 0), starts))
    moved = height > 0
    x = np.repeat((starts[moved] + 0.5) * _EPOCH_H, 3)
    y = np.outer(height[moved], [0, 1, np.nan]).ravel()
    axes.plot(x, y, color=style.INK, linewidth=0.7, solid_capstyle="butt")
    axes.set(yticks=[], ylim=(0, None))


def _draw_quality(axes: Axes, columns: dict[str, Floats]) -> None:
    """Draw a bar per signal: green where it covers its epochs, pale where it does not."""
    off = off_wrist(columns)
    for row, name in enumerate(("quality_heart", "quality_motion")):
        share = columns[name]
        kinds = {
            style.GREEN: ~off & (share >= 0.75),
            style.ORANGE: ~off & (share > 0) & (share < 0.75),
            style.INK: off,
        }
        axes.axhline(row, color=style.PALE, linewidth=6)
        for colour, where in kinds.items():
            x = np.pad(np.column_stack(true_runs(where)) * _EPOCH_H, ((0, 0), (0, 1)))
            x[:, 2] = np.nan
            y = np.full(x.size, row)
            axes.plot(x.ravel(), y, color=colour, linewidth=6, solid_capstyle="butt")
    axes.set_yticks([0, 1], ["Heart data", "Motion data"])
    axes.set_ylim(1.6, -0.6)


def _label(axes: Axes, label: str, values: Floats) -> None:
    axes.text(-0.105, 0.5, label, transform=axes.transAxes, va="center")
    if np.isnan(values).all():
        axes.text(0.5, 0.5, "not recorded", transform=axes.transAxes, ha="center", color=style.GREY)
        axes.set_yticks([])


def _mark_hours(axes: Axes, time_s: Floats, clock: Clock) -> None:
    """Label elapsed time with the clock, which repeats or skips an hour when it changes."""
    length_h = len(time_s) * _EPOCH_H
    step_s = 900 if length_h < 2.5 else 3600 * np.ceil(length_h / 14)
    local_s = _local_s(time_s, clock)
    marked = np.flatnonzero(local_s % step_s < EPOCH_S)
    minutes = (local_s[marked] // 60).astype(int)
    dated = clock.kind != "seconds"
    labels = [f"{m // 60 % 24:02}:{m % 60:02}" if dated else f"{m / 60:g} h" for m in minutes]
    axes.set_xticks(marked * _EPOCH_H, labels)


def _local_s(time_s: Floats, clock: Clock) -> Floats:
    return time_s + clock.offset_at(time_s)
