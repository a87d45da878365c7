"""The figures of `effects`: a forest plot, and each person's own change."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure as Drawing

from wristsleep.core.fidelity import CANNOT_TELL
from wristsleep.core.trial import CLOCK_MEASURES
from wristsleep.dynamics.effects.design import MOST_ARMS
from wristsleep.dynamics.effects.results import EffectEstimates
from wristsleep.report.effects.text import time_of_day
from wristsleep.report.page import shortened
from wristsleep.report.style import BLUE, GREY, INK, PALETTE, drawn, new_figure

MOST_PEOPLE = 200
_PANELS = 6
_LEADING = ("tst_min", "waso_min", "sol_min", "efficiency_pct", "deep_min", "rem_min")


@drawn
def forest(result: EffectEstimates) -> Drawing:
    """Each estimate and its interval, in a panel for each unit."""
    table, contrasts = result.effects.dropna(subset="p"), result.trial.contrasts
    # A measure with no unit has an axis to itself, since its scale may be any.
    scale = table["unit"].where(table["unit"] != "", table["measure"])
    scale = scale.mask(table["measure"].str.endswith("bout_mean_min"), "bouts")
    groups = [rows for _, rows in table.groupby(scale, sort=False)]
    heights = [rows["measure"].nunique() for rows in groups]
    row_in = 0.1 + 0.1 * len(contrasts)
    height_in = row_in * sum(heights) + 0.5 * len(groups) + 0.4
    figure, panels = new_figure(len(groups), 1, height_in, height_ratios=heights)
    for axes, rows in zip(panels, groups, strict=True):
        _forest_panel(axes, rows, contrasts)
    handles = {
        name: panels[0].plot([], [], "o-", color=PALETTE[at % len(PALETTE)])[0]
        for at, name in enumerate(contrasts)
    }
    names = [shortened(name, 44) for name in handles]
    figure.legend(handles.values(), names, loc="outside upper center", ncols=3)
    return figure


def _forest_panel(axes: Axes, rows: pd.DataFrame, contrasts: tuple[str, ...]) -> None:
    measures = list(rows["measure"].unique())
    for at, contrast in enumerate(contrasts):
        own, colour = rows[rows["contrast"] == contrast], PALETTE[at % len(PALETTE)]
        y = own["measure"].map(measures.index) + 0.7 * ((at + 0.5) / len(contrasts) - 0.5)
        axes.hlines(y, own["lower"], own["upper"], color=colour)
        faces = np.where(own["conclusion"] == CANNOT_TELL, "white", colour)
        axes.scatter(own["estimate"], y, 18, list(faces), edgecolors=colour, zorder=3)
    reach = 1.05 * rows[["lower", "upper"]].abs().to_numpy().max()
    axes.set_xlim(-reach, reach)  # So the zeros of all panels stand in one line.
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.set_yticks(range(len(measures)), [shortened(name) for name in measures])
    axes.set_ylim(len(measures) - 0.5, -0.5)
    axes.set_xlabel(rows["unit"].iloc[0])


@drawn
def people(result: EffectEstimates) -> Drawing:
    """Each person's mean in each arm, joined across arms or to the baseline."""
    present = list(result.effects["measure"].unique())
    leading = [name for name in (result.primary, *_LEADING, *present) if name in present]
    measures = [str(name) for name in dict.fromkeys(leading)][:_PANELS]
    means, trial = result.subject_means, result.trial
    subjects = means["subject"].unique()
    shown = means[means["subject"].isin(subjects[:: -(-len(subjects) // MOST_PEOPLE)])]
    rows = -(-len(measures) // 3)
    figure, panels = new_figure(rows, min(len(measures), 3), 2.7 * rows)
    places = [float(arm) if trial.dose is not None else at for at, arm in enumerate(trial.arms)]
    place = dict(zip(trial.arms, places, strict=True))
    for axes, name in zip(panels, measures, strict=False):
        points = shown.assign(x=shown["arm"].map(place), y=shown[name]).sort_values("x")
        if trial.columns.baseline and not trial.crossed_share:
            _from_baseline(axes, points, name, 0.25 * np.diff(np.sort(places)).min())
        else:
            _across_arms(
                axes, points, 0.0 if trial.crossed_share else np.diff(np.sort(places)).min()
            )
            if len(places) <= MOST_ARMS:
                average = means.groupby("arm")[name].mean().reindex(list(place))
                axes.plot(places, average, "_", color=INK, markersize=22, markeredgewidth=2)
        if len(places) <= MOST_ARMS:
            axes.set_xticks(places, [shortened(arm, 12) for arm in trial.arms])
        if name in CLOCK_MEASURES:
            axes.yaxis.set_major_formatter(lambda minutes, _: time_of_day(minutes))
        axes.margins(x=0.2)
        axes.set(title=shortened(name), xlabel=shortened(result.by))
    for axes in panels[len(measures) :]:
        axes.remove()
    return figure


def _across_arms(axes: Axes, points: pd.DataFrame, spacing: float) -> None:
    """Points that no line joins are spread sideways, so that they do not hide each other."""
    lines = [own[["x", "y"]].to_numpy() for _, own in points.dropna(subset="y").groupby("subject")]
    axes.add_collection(LineCollection(lines, colors=GREY, linewidths=0.5))
    spread = 0.3 * spacing * (np.arange(len(points)) * 0.618 % 1 - 0.5)
    axes.plot(points["x"] + spread, points["y"], ".", color=BLUE, alpha=0.6)


def _from_baseline(axes: Axes, points: pd.DataFrame, name: str, half_width: float) -> None:
    x = points["x"].to_numpy()[:, None] + [-half_width, half_width]
    y = points[[f"{name}_baseline", name]].to_numpy()
    axes.add_collection(LineCollection(list(np.stack([x, y], -1)), colors=GREY, linewidths=0.5))
    axes.plot(x[:, 0], y[:, 0], ".", color=GREY)
    axes.plot(x[:, 1], y[:, 1], ".", color=BLUE)
