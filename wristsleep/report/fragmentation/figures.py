"""The counterparts of Figures 2 to 7 of Diack 2011."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing

from wristsleep.core.arrays import Floats, true_runs
from wristsleep.dynamics.estimation import Z_95
from wristsleep.dynamics.fragmentation.decoding import Decoded
from wristsleep.dynamics.fragmentation.treatments import Groups
from wristsleep.report.page import shortened
from wristsleep.report.style import BLUE, GREY, INK, PALE, VERMILION, drawn, new_figure

MOST_ROWS = 10
_MOST_VECTOR_MARKS = 4000


@drawn
def transitions(decoded: Decoded, groups: Groups) -> Drawing:
    """A row per recording, in its group."""
    design, row = decoded.design, np.full(len(groups.of_occasion), np.nan)
    middles, top = [], 0
    for group in range(len(groups.names)):
        shown = np.flatnonzero(groups.of_occasion == group)[:MOST_ROWS]
        row[shown] = top + np.arange(len(shown))
        middles.append(row[shown].mean())
        top += len(shown) + 1
    figure, (axes,) = new_figure(height_in=1.1 + 0.11 * top)
    hour, level, block_h = groups.minute / 60, row[design.occasion], design.model.block_min / 60
    bouts = [
        (hour[start + first], hour[start + last - 1] + block_h, level[start])
        for start, path in zip(
            design.starts, np.split(decoded.path, design.starts[1:]), strict=True
        )
        if not np.isnan(level[start])
        for first, last in zip(*true_runs(path), strict=True)
    ]
    left, right, height = np.reshape(bouts, (-1, 3)).T
    _segments(axes, [left, right], [height, height], "decoded wake", "#cfd5da", 6)
    before, after = design.steps_between_scored
    changes = after[(design.awake[before] != design.awake[after]) & ~np.isnan(level[after])]
    for awake, label, colour in ((False, "to sleep", BLUE), (True, "to wake", VERMILION)):
        at = changes[design.awake[changes] == awake]
        _segments(axes, [hour[at], hour[at]], [level[at] - 0.4, level[at] + 0.4], label, colour, 1)
    axes.set_yticks(middles, map(shortened, groups.names))
    axes.set(xlabel="Hours", ylim=(top - 1, -1))
    axes.margins(x=0.005)
    figure.legend(loc="outside upper right", ncols=3)
    return figure


def _segments(
    axes: Axes, x: list[Floats], y: list[Floats], label: str, colour: str, width: float
) -> None:
    """Draw many segments as one broken line."""
    broken = [np.column_stack([*ends, ends[0] * np.nan]).ravel() for ends in (x, y)]
    many = len(x[0]) > _MOST_VECTOR_MARKS
    axes.plot(*broken, label=label, color=colour, lw=width, solid_capstyle="butt", rasterized=many)


@drawn
def residuals(table: pd.DataFrame) -> Drawing:
    """Weighted residuals over time."""
    figure, (axes,) = new_figure()
    axes.plot(table["hour"], table["weighted_residual"], ".")
    for height, style in ((-Z_95, ":"), (0, "-"), (Z_95, ":")):
        axes.axhline(height, color=GREY, linestyle=style, linewidth=0.8)
    axes.set(xlabel="Hours", ylabel="Weighted residual")
    return figure


@drawn
def wake_frequency(table: pd.DataFrame) -> Drawing:
    """A panel per group."""
    groups = table.groupby("group", sort=False)
    rows = -(-len(groups) // 2)
    figure, panels = new_figure(
        rows, min(len(groups), 2), 0.4 + 1.9 * rows, sharex=True, sharey=True
    )
    for axes, (name, own) in zip(panels, groups, strict=False):
        axes.fill_between(own["hour"], own["lower"], own["upper"], alpha=0.18, linewidth=0)
        axes.plot(own["hour"], own["simulated"])
        axes.plot(own["hour"], own["observed"], ".", color=INK)
        axes.set(title=shortened(str(name)), ylim=(-0.03, 1.03))
    for axes in panels[len(groups) :]:
        axes.remove()
    figure.supxlabel("Hours", fontsize="medium")
    figure.supylabel("Share awake", fontsize="medium")
    return figure


@drawn
def transition_probability(course: pd.DataFrame) -> Drawing:
    """Both directions, with a line per group."""
    figure, panels = new_figure(1, 2)
    for axes, title in zip(panels, ("Wake to sleep", "Sleep to wake"), strict=True):
        column = "p_" + title.lower().replace(" ", "_")
        for name, own in course.groupby("group", sort=False):
            axes.plot(own["hour"], own[column], label=shortened(str(name)))
        axes.set(title=title, xlabel="Hours", ylim=(0, 1.15 * course[column].max()))
    panels[0].set_ylabel("Probability")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right upper")
    return figure


@drawn
def log_ratio(course: pd.DataFrame) -> Drawing:
    """The placebo-corrected log ratio of the rates, with a line per group."""
    figure, (axes,) = new_figure()
    for name, own in course.groupby("group", sort=False):
        (line,) = axes.plot(own["hour"], own["log_ratio"], label=shortened(str(name)))
        axes.fill_between(
            own["hour"], own["lower"], own["upper"], color=line.get_color(), alpha=0.1, linewidth=0
        )
    axes.set(xlabel="Hours", ylabel="Change in log(u / v)")
    figure.legend(loc="outside right upper")
    return figure


@drawn
def roc(table: pd.DataFrame) -> Drawing:
    """The ROC curve."""
    figure, (axes,) = new_figure(height_in=3.2)
    axes.plot([0, 1], [0, 1], color=PALE)
    axes.plot(table["false_positive"], table["true_positive"])
    axes.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
    return figure
