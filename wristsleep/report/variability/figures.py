"""The figures of the variability reports."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure as Drawing

from wristsleep.dynamics.estimation import Z_95
from wristsleep.dynamics.variability.changes import GRID
from wristsleep.dynamics.variability.panel import SERIES
from wristsleep.dynamics.variability.results import IccEstimates, TrendEstimates
from wristsleep.report.page import shortened
from wristsleep.report.style import BLUE, GREY, INK, VERMILION, drawn, new_figure

_MOST_VECTOR_POINTS = 2000
_MOST_CURVES = 100
_MOST_PANELS = 8


@drawn
def subjects(result: IccEstimates) -> Drawing:
    """Every value, by subject, as in the paper's Figure 2."""
    figure, (axes,) = new_figure(height_in=3)
    rows, many = result.rows, len(result.rows) > _MOST_VECTOR_POINTS
    means = rows.groupby("subject")["value"].mean()
    rank = means.rank(method="first")
    axes.plot(rows["subject"].map(rank), rows["value"], ".", color=BLUE, alpha=0.6, rasterized=many)
    axes.plot(rank, means, "_", color=INK, markersize=7, rasterized=many)
    axes.locator_params("x", integer=True)
    axes.set(xlabel="Subject, by rank", ylabel=shortened(result.value))
    return figure


@drawn
def reliability(result: IccEstimates) -> Drawing:
    """The Spearman-Brown curve."""
    figure, (axes,) = new_figure()
    nights = np.arange(1, np.clip(2 * result.nights_needed, 14, 100) + 1)
    icc = np.array([result.icc, *result.icc_interval])[:, None]
    curve, lower, upper = nights * icc / (1 + (nights - 1) * icc)
    axes.fill_between(nights, lower, upper, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(nights, curve, ".-")
    axes.axhline(result.reliability, color=GREY, linestyle=":")
    axes.set(xlabel="Nights", ylabel="Reliability", ylim=(0, 1))
    return figure


@drawn
def curves(result: TrendEstimates) -> Drawing:
    """The changes and the population's curve, for each condition."""
    shown, trend, origin = result.conditions[:_MOST_PANELS], result.trend, result.baseline_time
    changes, rows = trend.changes, -(-len(shown) // 4)
    figure, panels = new_figure(rows, min(len(shown), 4), 2.8 * rows, sharey=True)
    points = np.column_stack([changes.time + origin, changes.change])
    lines = np.split(points, np.flatnonzero(np.diff(changes.series)) + 1)
    time = np.linspace(0, changes.time.max(), 60)
    margin = Z_95 * result.variance_between**0.5 * time**result.theta
    for number, (axes, name) in enumerate(zip(panels, shown, strict=False)):
        own = [lines[at] for at in np.flatnonzero(changes.condition == number)[:_MOST_CURVES]]
        axes.add_collection(LineCollection(own, colors=GREY, linewidths=0.5))
        mean = trend.mixed.fixed[number] * time**result.theta
        axes.fill_between(time + origin, mean - margin, mean + margin, alpha=0.15, linewidth=0)
        axes.plot(time + origin, mean, linewidth=2)
        axes.set(title=shortened(name) if len(shown) > 1 else "", xlabel="Time")
    for axes in panels[len(shown) :]:
        axes.remove()
    panels[0].set_ylabel(f"Change in {shortened(result.value)}")
    return figure


@drawn
def methods(result: TrendEstimates) -> Drawing:
    """The profile likelihood, and the two-stage slopes against the shrunken ones."""
    figure, (profile, shrinkage) = new_figure(1, 2)
    profile.plot(GRID, result.trend.changes.profile - result.minus2loglik, ".-")
    profile.axvline(result.theta, color=VERMILION, linestyle=":")
    profile.set(xlabel="theta", ylabel="Rise in -2 log L")
    own, shrunk = result.trend.changes.own_slopes(result.theta)[0], result.slopes.iloc[:, -1]
    shrinkage.plot([own.min(), own.max()], [own.min(), own.max()], color=GREY, linewidth=0.6)
    shrinkage.plot(own, shrunk, "o", rasterized=len(own) > _MOST_VECTOR_POINTS)
    shrinkage.set(xlabel="Slope from the subject alone", ylabel="Slope in the mixed model")
    return figure


@drawn
def forecasts(result: TrendEstimates) -> Drawing:
    """One-step-ahead forecasts for four subjects across the range of slopes."""
    ranked = result.slopes.sort_values(result.slopes.columns[-1])[SERIES]
    chosen = ranked.iloc[np.unique(np.linspace(0, len(ranked) - 1, 4).round().astype(int))]
    figure, panels = new_figure(1, len(chosen), sharey=True)
    for at, axes in enumerate(panels):
        own = result.forecasts.merge(chosen.iloc[[at]])
        line = own.sort_values(["time", "known"]).drop_duplicates("time", keep="last")
        axes.fill_between(line["time"], line["lower"], line["upper"], alpha=0.15, linewidth=0)
        axes.plot(line["time"], line["forecast"])
        axes.plot(own["time"], own["observed"], ".", color=INK)
        names = chosen.iloc[at][: 2 if len(result.conditions) > 1 else 1]
        axes.set(title=shortened(", ".join(names), 22), xlabel="Time")
    panels[0].set_ylabel(f"Change in {shortened(result.value)}")
    return figure
