"""The look that all figures share, and their conversion to SVG.

A figure is a function that calls `new_figure`, draws, and returns the figure. The `drawn`
decorator makes it return SVG, and keeps the style from leaking into a caller's own plots.
"""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, ParamSpec

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogFormatter, NullFormatter

from wristsleep.core.arrays import runs
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.stages import SCHEMES, Stage, finest_scheme
from wristsleep.report.colours import BLUE, GREEN, GREY, INK, ORANGE, PALE, PURPLE, SKY, VERMILION

__all__ = [
    "BLUE",
    "GREEN",
    "GREY",
    "INK",
    "ORANGE",
    "PALE",
    "PURPLE",
    "SKY",
    "VERMILION",
    "Drawing",
]

P = ParamSpec("P")

PALETTE = (BLUE, VERMILION, GREEN, ORANGE, SKY, PURPLE, INK)

STAGE_COLOURS = {
    Stage.WAKE: ORANGE,
    Stage.REM: PURPLE,
    Stage.N1: GREEN,
    Stage.N2: SKY,
    Stage.LIGHT: SKY,
    Stage.DEEP: BLUE,
    Stage.NREM: BLUE,
    Stage.SLEEP: BLUE,
    Stage.UNSCORED: PALE,
}

WIDTH_IN = 9.0

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # Text stays text: smaller, searchable and editable.
    "text.parse_math": False,  # A recording named "$a$" is not a formula.
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # A fixed place saves measuring every tick label again.
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": PALE,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "savefig.dpi": 150,  # For artists drawn with rasterized=True.
}


class _NotebookFigure(Drawing):
    """A figure that a notebook shows, although pyplot does not know of it."""

    def _repr_svg_(self) -> str:
        with _styled("notebook"):
            return _svg(self)


class Plot(Generic[P]):
    """A function that draws in the shared style: call it for SVG, or `figure` for the figure."""

    def __init__(self, draw: Callable[P, Drawing]) -> None:
        self._draw = draw

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> str:
        with _styled(self._draw.__name__):
            return _svg(self._draw(*args, **kwargs))

    def figure(self, *args: P.args, **kwargs: P.kwargs) -> Drawing:
        """Return the matplotlib figure, for a result's `plot`."""
        with _styled(self._draw.__name__):
            return _plain_ticks(self._draw(*args, **kwargs))


def drawn(draw: Callable[P, Drawing]) -> Plot[P]:
    """Make a `Plot` of a function that returns a figure."""
    return Plot(draw)


@contextmanager
def _styled(name: str) -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({**_STYLE, "svg.hashsalt": name})
        # The reader's browser supplies the glyphs, so ours need not cover every script.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        yield


def new_figure(
    rows: int = 1, columns: int = 1, height_in: float = 2.6, **subplots: Any
) -> tuple[Drawing, list[Axes]]:
    """Return a figure as wide as the page, and its axes row by row."""
    figure = _NotebookFigure(figsize=(WIDTH_IN, height_in), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **subplots).flat)


def new_grid(
    rows: int,
    columns: int,
    height_in: float,
    gap_in: float = 0.55,
    left_in: float = 0.6,
    **subplots: Any,
) -> tuple[Drawing, list[Axes]]:
    """Return a figure like `new_figure`'s with fixed margins, which is quicker to draw.

    The margins hold a title, short tick labels and an axis label. `gap_in` lies between panels.
    """
    figure = _NotebookFigure(figsize=(WIDTH_IN, height_in))
    right_in, top_in, bottom_in = 0.12, 0.25, 0.47

    def space(room_in: float, panels: int) -> float:
        return gap_in * panels / (room_in - gap_in * (panels - 1))

    figure.subplots_adjust(
        left=left_in / WIDTH_IN,
        right=1 - right_in / WIDTH_IN,
        bottom=bottom_in / height_in,
        top=1 - top_in / height_in,
        wspace=space(WIDTH_IN - left_in - right_in, columns),
        hspace=space(height_in - top_in - bottom_in, rows),
    )
    return figure, list(figure.subplots(rows, columns, squeeze=False, **subplots).flat)


def draw_hypnogram(axes: Axes, hypnogram: Hypnogram, start_h: float = 0, classes: int = 0) -> None:
    """Draw stages against hours, with Wake and REM on top and unscored time shaded.

    `start_h` is where the first epoch goes. `classes` defaults to the finest that the labels allow.
    """
    classes = classes or finest_scheme(hypnogram.stages)
    order = sorted(SCHEMES[classes], key=lambda stage: (stage != Stage.WAKE, stage != Stage.REM))
    stages = hypnogram.collapse(classes).stages
    starts, ends = runs(stages)
    bouts = stages[starts]
    hours = start_h + np.column_stack([starts, ends]) * hypnogram.epoch_s / 3600
    level = np.full(len(Stage), np.nan)
    level[order] = np.arange(len(order))
    axes.plot(hours.ravel(), level[bouts].repeat(2), color=GREY, linewidth=0.5)
    for stage in order:
        # One broken line per stage is far smaller and quicker than one bar per bout.
        x = np.pad(hours[bouts == stage], ((0, 0), (0, 1)), constant_values=np.nan).ravel()
        y = np.full(len(x), level[stage])
        axes.plot(x, y, color=STAGE_COLOURS[stage], linewidth=5, solid_capstyle="butt")
    gaps = [(start, end - start) for start, end in hours[bouts == Stage.UNSCORED]]
    axes.broken_barh(gaps, (-0.5, len(order)), color=PALE, linewidth=0)
    axes.set_yticks(range(len(order)), [stage.label for stage in order])
    axes.set_ylim(len(order) - 0.5, -0.5)
    axes.margins(x=0)


def _plain_ticks(figure: Drawing) -> Drawing:
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatter):  # Its labels are formulas.
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())
    return figure


def _svg(figure: Drawing) -> str:
    if engine := _plain_ticks(figure).get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)  # Otherwise saving draws everything twice.
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    # Group ids would repeat between the figures of a page, and nothing refers to them.
    return re.sub(r'<g id="[^"]*"', "<g", re.sub(r"\s*\n\s*", "\n", text.getvalue()))
