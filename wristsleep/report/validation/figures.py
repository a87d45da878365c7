"""The figures of the validation report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from wristsleep.core.arrays import Floats
from wristsleep.core.stages import SCHEMES
from wristsleep.report import style
from wristsleep.report.page import UNDEFINED, number, shortened
from wristsleep.report.style import Drawing, drawn, new_figure, new_grid
from wristsleep.validation import agreement
from wristsleep.validation.limits import Limits, LinearFit
from wristsleep.validation.metrics import rows_of
from wristsleep.validation.night_tables import duration_measures, paired_values
from wristsleep.validation.sample import Sample

MOST_VECTOR_POINTS = 300
"""More points than this are drawn as one image, so that the file stops growing with the study."""

_MARKERS = "osD^"


@drawn
def overview(sample: Sample, baseline_kappa: float) -> Drawing:
    """Draw the confusion matrix, and every subject's kappa in order."""
    figure, (left, right) = new_grid(1, 2, 3.0, gap_in=0.8, left_in=0.65, width_ratios=(1, 1.25))
    counts = sample.by_subject.sum(0)
    shares = agreement.row_shares(counts)
    edges = np.arange(sample.classes + 1) - 0.5
    left.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for (row, column), share in np.ndenumerate(shares):
        text = f"{number(share, '.0%')}\n{counts[row, column]:,}"
        colour = "white" if share > 0.66 else style.INK
        left.text(column, row, text, ha="center", va="center", color=colour)
    left.set_xticks(range(sample.classes), sample.labels)
    left.set_yticks(range(sample.classes), sample.labels)
    left.set(title="Confusion matrix", xlabel="Estimate", ylabel="Reference")
    left.invert_yaxis()
    left.spines[:].set_visible(False)
    left.tick_params(length=0)

    kappas = np.sort(agreement.kappa(sample.by_subject))
    _points(right, 1 + np.arange(len(kappas)), kappas, style.BLUE)
    for name, value, dashes in (
        ("Pooled", float(agreement.kappa(counts)), "-"),
        ("Time of night alone", baseline_kappa, "--"),
    ):
        label = f"{name}: {number(value, '.2f')}"
        right.axhline(value, color=style.GREY, linestyle=dashes, label=label)
    right.set(title="Kappa by subject", xlabel="Subjects, in order of kappa", ylabel="Kappa")
    right.set_ylim(np.nanmin([*kappas, baseline_kappa, 0]) - 0.04, 1.04)
    right.locator_params("x", integer=True, min_n_ticks=1)
    right.legend(loc="center right" if agreement.kappa(counts) > 0.75 else "upper left")
    return figure


@drawn
def hypnograms(sample: Sample, chosen: Mapping[str, int]) -> Drawing:
    """Draw the reference over the estimate for each chosen night (Beattie 2017, Figure 2)."""
    rows, row_in = 2 * len(chosen), 0.88
    figure, axes = new_grid(rows, 1, 0.5 + rows * row_in, gap_in=0.26, left_in=0.7, sharex=True)
    for (rank, night), upper, lower in zip(chosen.items(), axes[::2], axes[1::2], strict=True):
        pair, kappa = sample.pairs[night], agreement.kappa(sample.by_night[night])
        upper.set_title(f"{rank}: {shortened(pair.night.recording)}, kappa {number(kappa, '.2f')}")
        for each, side, name in (
            (upper, pair.reference, "Reference"),
            (lower, pair.estimate, "Estimate"),
        ):
            style.draw_hypnogram(each, side, classes=sample.classes)
            each.set_ylabel(name)
        # Closer to its own reference than to the next night.
        lower.set_position(lower.get_position().translated(0, 0.16 / figure.get_figheight()))
    for each in axes[:-1]:
        each.xaxis.set_visible(False)
    axes[-1].set_xlabel("Hours from the start of the reference")
    return figure


@drawn
def durations(nights: pd.DataFrame, classes: int) -> Drawing:
    """Draw estimated against true minutes in each stage (Beattie 2017, Figure 1)."""
    figure, axes = new_grid(1, classes, 2.45)
    measures = duration_measures(classes).values()
    for each, stage, measure in zip(axes, SCHEMES[classes], measures, strict=True):
        reference, estimate, _ = paired_values(nights, measure)
        ends = np.array([-0.04, 1.06]) * max(reference.max(), estimate.max(), 1)
        each.plot(ends, ends, color=style.GREY, linewidth=0.8)
        _points(each, reference, estimate, style.STAGE_COLOURS[stage])
        each.set(xlim=ends, ylim=ends, title=stage.label, xlabel="Reference (min)")
        each.locator_params(nbins=4)
    axes[0].set_ylabel("Estimate (min)")
    return figure


@drawn
def box_plots(nights: pd.DataFrame, classes: int) -> Drawing:
    """Draw the minutes in each stage, and their errors (Beattie 2017, Figure 3)."""
    figure, (left, right) = new_grid(1, 2, 2.8, gap_in=0.8)
    measures = duration_measures(classes)
    reference, estimate, _ = zip(
        *(paired_values(nights, m) for m in measures.values()), strict=True
    )
    places = np.arange(classes)
    _boxes(left, reference, places - 0.19, "white")
    _boxes(left, estimate, places + 0.19, style.SKY)
    _boxes(right, list(np.subtract(estimate, reference)), places, style.PALE)
    sides = {"Reference": "white", "Estimate": style.SKY}
    left.legend(handles=[Patch(fc=fill, ec=style.INK, label=name) for name, fill in sides.items()])
    left.set(title="Time in each stage", ylabel="Minutes")
    right.set(title="Error", ylabel="Estimate − reference (min)")
    right.axhline(0, color=style.GREY, linewidth=0.8, zorder=0)
    for each in (left, right):
        each.set_xticks(places, list(measures))
        each.set_xlim(-0.6, classes - 0.4)
    return figure


@drawn
def bland_altman(nights: pd.DataFrame, limits: pd.DataFrame, titles: Mapping[str, str]) -> Drawing:
    """Draw each measure's error against its true value (Beattie 2017, Figure 4)."""
    rows = -(-len(titles) // 4)
    figure, axes = new_grid(rows, -(-len(titles) // rows), 2.3 * rows, left_in=0.7)
    for each, (measure, title) in zip(axes, titles.items(), strict=False):
        reference, estimate, _ = paired_values(nights, measure)
        each.set_title(title)
        each.locator_params(nbins=4)
        if not len(reference):
            each.text(0.5, 0.5, UNDEFINED, ha="center", color=style.GREY, transform=each.transAxes)
            each.set(xticks=[], yticks=[])
            continue
        (row,) = rows_of(limits[limits["measure"] == measure])
        lines = (
            LinearFit(row[f"{n}_intercept"], row[f"{n}_slope"]) for n in ("bias", "half_width")
        )
        x = np.linspace(reference.min(), reference.max(), 20)
        each.axhline(0, color=style.GREY, linewidth=0.6)
        for y, dashes in zip(Limits(*lines).at(x), ("--", "-", "--"), strict=True):
            each.plot(x, y, color=style.VERMILION, linestyle=dashes, zorder=3)
        _points(each, reference, estimate - reference, style.BLUE)
    for each in axes[len(titles) :]:
        each.remove()
    figure.supxlabel("Reference", fontsize="medium")
    figure.supylabel("Estimate − reference", x=0.005, fontsize="medium")
    return figure


@drawn
def reliability(curves: pd.DataFrame, classes: int) -> Drawing:
    """Draw how often each stage came true against its probability, and how many epochs say so."""
    figure, (left, right) = new_grid(1, 2, 2.9, gap_in=0.9)
    left.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8)
    for stage, marker in zip(SCHEMES[classes], _MARKERS, strict=False):
        rows = curves[curves["stage"] == stage.label]
        look: Any = {"color": style.STAGE_COLOURS[stage], "marker": marker, "label": stage.label}
        left.plot(rows["probability"], rows["observed"], **look)
        right.semilogy(rows["probability"], rows["epochs"], **look)
    left.set(title="Reliability", xlabel="Stated probability", ylabel="Share that came true")
    right.set(title="Epochs behind each point", xlabel="Stated probability", ylabel="Epochs")
    right.set_ylim(bottom=0.8)
    right.minorticks_off()
    left.legend(loc="upper left")
    return figure


@drawn
def kappa_intervals(names: Sequence[str], rows: pd.DataFrame, pooled: float) -> Drawing:
    """Draw the pooled kappa of each method or group, with its interval."""
    figure, (axes,) = new_figure(1, 1, 0.65 + 0.22 * len(rows))
    places = np.arange(len(rows))
    axes.axvline(pooled, color=style.GREY, linewidth=0.8)
    axes.hlines(places, rows["kappa_low"], rows["kappa_high"], color=style.BLUE)
    axes.plot(rows["kappa"], places, "o", color=style.BLUE, markersize=5)
    axes.set_yticks(places, [shortened(name, 44) for name in names])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel="Pooled kappa")
    axes.set_xlim(np.nanmin([*rows["kappa"], *rows["kappa_low"], 0.02]) - 0.02, 1.02)
    return figure


@drawn
def feature_counts(rows: pd.DataFrame) -> Drawing:
    """Draw pooled kappa against the number of features kept."""
    figure, (axes,) = new_grid(1, 1, 2.4, left_in=0.7)
    axes.fill_between(rows["features"], rows["kappa_low"], rows["kappa_high"], color=style.PALE)
    axes.plot(rows["features"], rows["kappa"], "o-")
    axes.set(xlabel="Features kept", ylabel="Pooled kappa")
    axes.locator_params("x", integer=True)
    return figure


def _points(axes: Axes, x: Any, y: Floats, colour: str) -> None:
    many = len(x) > MOST_VECTOR_POINTS
    size, alpha = (2.5, 0.35) if many else (4.5, 0.85)
    axes.plot(x, y, "o", color=colour, markersize=size, alpha=alpha, mew=0, rasterized=many)


def _boxes(axes: Axes, values: Sequence[Floats], places: Any, fill: str) -> None:
    axes.boxplot(
        values,
        positions=places,
        widths=0.32,
        patch_artist=True,
        manage_ticks=False,
        boxprops={"facecolor": fill, "edgecolor": style.INK},
        medianprops={"color": style.INK, "linewidth": 1.6},
        flierprops={"markersize": 3, "markeredgecolor": style.GREY},
    )
