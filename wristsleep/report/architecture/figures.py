"""The counterparts of Figures 1 to 7 of Bizzotto et al. 2011."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from wristsleep.dynamics.architecture.model import ANY, MarkovModel, SubModel
from wristsleep.dynamics.architecture.profiles import (
    STATISTICS,
    ProfileGrid,
    profile_grids,
    typical_table,
)
from wristsleep.dynamics.architecture.study import Study
from wristsleep.report.page import shortened
from wristsleep.report.style import (
    BLUE,
    GREY,
    INK,
    PALETTE,
    SKY,
    STAGE_COLOURS,
    VERMILION,
    drawn,
    new_figure,
)

_COLOURS = {stage.label: colour for stage, colour in STAGE_COLOURS.items()}
_ORDER = ("Wake", "N1", "N2", "Light", "NREM", "Sleep", "Deep", "REM", ANY)
_NEARLY_NEVER = 0.002
_HOURS = "Hours from the start of the night"


def _panels(count: int, columns: int, row_in: float) -> tuple[Drawing, list[Axes]]:
    rows = math.ceil(count / columns)
    figure, axes = new_figure(rows, min(count, columns), rows * row_in + 0.6)
    for spare in axes[count:]:
        spare.remove()
    for panel in axes[:count]:
        panel.locator_params(nbins=4)
    return figure, axes[:count]


def _matrix(table: pd.DataFrame) -> tuple[Drawing, list[tuple[Axes, pd.DataFrame]]]:
    """Return a row of panels for each stage left and a column for each entered, with their data."""
    origins, targets = table["from"].unique(), _in_order(table["to"].unique())
    figure, axes = _panels(len(origins) * len(targets), len(targets), 1.3)
    groups, panels = dict(list(table.groupby(["from", "to"]))), []
    for panel, (origin, target) in zip(axes, product(origins, targets), strict=True):
        if (rows := groups.get((origin, target))) is None:
            panel.remove()
            continue
        panel.set_title(f"{origin} → {target}" if origin else f"In {target}")
        if not (rows[["observed", "upper"]] > _NEARLY_NEVER).any(axis=None):
            panel.set_ylim(-0.05 * _NEARLY_NEVER, _NEARLY_NEVER)
        panels.append((panel, rows))
    return figure, panels


def _in_order(labels: Iterable[str]) -> list[str]:
    return sorted(set(labels), key=_ORDER.index)


def _target_legend(figure: Drawing, targets: Sequence[str]) -> None:
    lines = {
        f"To {label}": Line2D([], [], color=_COLOURS.get(label, INK))
        for label in _in_order(targets)
    }
    _legend(figure, lines)


def _legend(figure: Drawing, entries: Mapping[str, Artist]) -> None:
    figure.legend(list(entries.values()), list(entries), loc="outside upper right", ncols=6)


@drawn
def typical_profiles(model: MarkovModel, study: Study) -> Drawing:
    """Figure 1. Staying is what is left, and is not drawn."""
    table = typical_table(model, profile_grids(model, study))
    origins = {sub.name: sub.origin for sub in model.submodels}
    leaving = table[table["to"] != table["from"].map(origins)]
    groups = leaving.groupby("from", sort=False)
    figure, axes = _panels(len(groups), 3, 2.0)
    for panel, (name, rows) in zip(axes, groups, strict=True):
        for target, line in rows.groupby("to", sort=False):
            panel.plot(line["hours"], line["probability"], color=_COLOURS.get(str(target), INK))
        panel.set(title=f"From {name}", ylim=(0, None))
    _target_legend(figure, leaving["to"].unique().tolist())
    figure.supxlabel(_HOURS)
    figure.supylabel("Probability per epoch")
    return figure


@drawn
def stage_time_effects(subs: Sequence[SubModel], grids: Mapping[str, ProfileGrid]) -> Drawing:
    """Figure 2."""
    figure, axes = _panels(len(subs), 3, 2.0)
    for panel, sub in zip(axes, subs, strict=True):
        times = np.union1d(np.geomspace(1, sub.stage_knots[2], 60), sub.stage_knots)
        for target, effect in zip(sub.targets, np.exp(sub.stage_effect(times)).T, strict=True):
            panel.plot(times, effect, color=_COLOURS.get(target, INK))
        panel.axvline(grids[sub.name].stage_time, color=GREY, linestyle=":")
        # The last knot rests on a few long bouts, and must not flatten the rest.
        top = max(min(panel.get_ylim()[1], 4), 1.3 * np.exp(sub.stage[0].max()))
        panel.set(title=f"From {sub.name}", xscale="log", ylim=(0, top))
        panel.minorticks_off()
    _target_legend(figure, [target for sub in subs for target in sub.targets])
    figure.supxlabel("Stage time (epochs)")
    figure.supylabel("Factor on the odds of leaving")
    return figure


@drawn
def endpoint_deviations(deviations: pd.DataFrame, dots: pd.Series | None = None) -> Drawing:
    """Figures 3 and 6."""
    figure, (panel,) = new_figure(height_in=3.4)
    columns = [100 * column.dropna() for _, column in deviations.items()]
    panel.axhline(0, color=INK, linewidth=0.8)
    panel.boxplot(
        columns,
        whis=(0, 100),
        patch_artist=True,
        showfliers=False,
        boxprops={"facecolor": SKY, "edgecolor": BLUE},
        medianprops={"color": INK},
    )
    places = range(1, len(columns) + 1)
    panel.set_xticks(places, deviations.columns, rotation=45, ha="right", rotation_mode="anchor")
    if dots is not None and dots.notna().any():
        (marks,) = panel.plot(places, 100 * dots.reindex(deviations.columns), "o", color=VERMILION)
        _legend(figure, {"Median of the study that was first fitted": marks})
    panel.set_ylabel("Deviation from the observed median (%)")
    return figure


@drawn
def frequency_bands(table: pd.DataFrame) -> Drawing:
    """Figure 4: a row per stage that is left, then a row of stage frequencies."""
    figure, panels = _matrix(table)
    for panel, rows in panels:
        panel.fill_between(rows["tenth"], rows["lower"], rows["upper"], color=SKY, alpha=0.5, lw=0)
        panel.plot(rows["tenth"], rows["observed"], "o-", color=INK, markersize=2, linewidth=0.8)
        panel.set_xticks([1, 5, 10])
    band = Patch(color=SKY, alpha=0.5, linewidth=0)
    _legend(figure, {"Observed": panel.lines[0], "95% of simulated studies": band})
    figure.supxlabel("Tenth of the night")
    figure.supylabel("Frequency")
    return figure


@drawn
def profile_bands(table: pd.DataFrame) -> Drawing:
    """Figure 5."""
    figure, panels = _matrix(table)
    for panel, rows in panels:
        for statistic, line in rows.groupby("statistic"):
            colour, dashes = (VERMILION, "-") if statistic == STATISTICS[0] else (BLUE, "--")
            hours = line["hours"]
            panel.fill_between(hours, line["lower"], line["upper"], color=colour, alpha=0.25, lw=0)
            panel.plot(hours, line["observed"], dashes, color=colour, linewidth=0.9)
    entries = {
        "Typical person": Line2D([], [], color=VERMILION),
        "5th and 95th percentiles of people": Line2D([], [], color=BLUE, linestyle="--"),
        "95% of refits": Patch(color=GREY, alpha=0.3, linewidth=0),
    }
    _legend(figure, entries)
    figure.supxlabel(_HOURS)
    figure.supylabel("Probability per epoch")
    return figure


@drawn
def covariate_profiles(table: pd.DataFrame) -> Drawing:
    """Figure 7: a panel per covariate and transition."""
    groups = table.groupby(["covariate", "from", "to"], sort=False)
    figure, axes = _panels(len(groups), 4, 1.8)
    for panel, ((name, origin, target), rows) in zip(axes, groups, strict=True):
        for number, (value, line) in enumerate(rows.groupby("value", sort=False)):
            label, colour = (
                f"{shortened(str(name), 12)} {shortened(str(value), 12)}",
                PALETTE[number % 7],
            )
            panel.plot(line["hours"], line["probability"], color=colour, label=f" {label}")
        panel.set(title=f"{origin} → {target}", ylim=(0, 1.3 * rows["probability"].max()))
        panel.legend(fontsize=7, handlelength=1, labelspacing=0.1, handletextpad=0.2)
    figure.supxlabel(_HOURS)
    figure.supylabel("Probability per epoch")
    return figure
