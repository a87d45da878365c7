"""What `inspect` found, as a figure and as a table for a notebook."""

from collections.abc import Sequence

import pandas as pd

from wristsleep.core.recording import Spans
from wristsleep.report import style
from wristsleep.report.page import PageTable, notebook_view

_MOST_ROWS = 60


@style.drawn
def timeline(rows: Sequence[tuple[str, Spans]]) -> style.Drawing:
    """Draw when each signal was recorded, from a label and its stretches in seconds."""
    shown = rows[:_MOST_ROWS]
    figure, (axes,) = style.new_figure(height_in=1.0 + 0.22 * len(shown))
    for row, (_, spans) in enumerate(shown):
        bars = [(start_s / 3600, (end_s - start_s) / 3600) for start_s, end_s in spans]
        axes.broken_barh(bars, (row - 0.35, 0.7), color=style.BLUE, linewidth=0.3)
    axes.set_yticks(range(len(shown)), [label for label, _ in shown])
    axes.invert_yaxis()
    axes.set_xlabel("Hours from the device's first sample")
    more = f" (the first {len(shown)} of {len(rows):,})" if len(rows) > len(shown) else ""
    axes.set_title(f"Recorded signals{more}")
    return figure


def findings_view(rows: Sequence[tuple[str, str, str]]) -> str:
    """Return rows of a recording, a label and a finding as HTML."""
    frame = pd.DataFrame(rows, columns=["recording", "item", "finding"])
    return notebook_view(PageTable("", frame, most_rows=200))
