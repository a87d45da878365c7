"""A report as plain data, and its rendering as one self-contained HTML file.

All text is escaped when it is rendered, so names from a user's files need no care here.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import jinja2
import numpy as np
import pandas as pd

from wristsleep.core.version import __version__
from wristsleep.io.results.outputs import OutputFolder

UNDEFINED = "undefined"


@dataclass(frozen=True)
class Text:
    """A paragraph. Notes and warnings are set off from the rest."""

    text: str
    kind: Literal["plain", "note", "warning"] = "plain"


@dataclass(frozen=True)
class Facts:
    """A row of headline figures, each as (label, value) or (label, value, small print)."""

    items: Sequence[tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class PageTable:
    """A table. `frame` goes to `tables/<name>.csv` in full, unless the name is empty."""

    name: str
    frame: pd.DataFrame
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    """Format specifications by column, such as ".1f"; others get three significant digits."""
    shown: pd.DataFrame | None = None
    """What the page shows, where a layout for reading differs from the one for computing."""
    most_rows: int = 60
    """The page shows no more than this, and says so."""


@dataclass(frozen=True)
class Figure:
    """A drawing from a `style.drawn` function. It also goes to `figures/<name>.svg`."""

    name: str
    svg: str
    caption: str = ""


@dataclass(frozen=True)
class Fold:
    """Blocks behind a line that the reader can open. They get no files of their own."""

    headline: str
    blocks: Sequence["Block"]
    is_open: bool = False


Block = Text | Facts | PageTable | Figure | Fold


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. A section without blocks is left out."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A whole report. `lead` comes before the list of contents."""

    title: str
    sections: Sequence[Section]
    subtitle: str = ""
    lead: Sequence[Block] = ()

    def blocks(self) -> Iterator[Block]:
        """Yield every block in reading order."""
        yield from self.lead
        for section in self.sections:
            yield from section.blocks


PREDICTED_STAGES = Text(
    "These stages were estimated by a model, not scored from polysomnography. A model "
    "changes stage at other moments than a scorer, and is often smoother, so bout lengths, "
    "transitions and differences between people will differ from what PSG would show.",
    "warning",
)


def write_report(page: Page, folder: OutputFolder, tables: bool = True) -> None:
    """Write `report.html`, its figures as SVG and, unless the caller does, its tables as CSV."""
    folder.text("report.html", render(page))
    for block in page.blocks():
        if isinstance(block, PageTable) and block.name and tables:
            folder.csv(f"tables/{block.name}.csv", block.frame)
        elif isinstance(block, Figure) and block.name:
            folder.text(f"figures/{block.name}.svg", block.svg)


def render(page: Page) -> str:
    """Return the page as HTML. The same page always gives the same bytes."""
    return template("page.html").render(page=page, version=__version__, undefined_text=UNDEFINED)


def notebook_view(*blocks: Block) -> str:
    """Return blocks as HTML without a page around them, for a result's `_repr_html_`."""
    # A name would point the reader to a file, and none was written.
    unnamed = [replace(b, name="") if isinstance(b, Figure | PageTable) else b for b in blocks]
    return template("notebook.html").render(blocks=unnamed, undefined_text=UNDEFINED)


@functools.cache
def template(name: str) -> jinja2.Template:
    """Return one of this package's templates, which escapes whatever it is given."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wristsleep.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(kind=lambda block: type(block).__name__, grid=_grid, inline=_inline)
    return environment.get_template(name)


def number(value: Any, spec: str = "") -> str:
    """Return a value as a report shows it: a missing one is "undefined", never 0 or blank."""
    if pd.isna(value):
        return UNDEFINED
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not isinstance(value, int | float | np.number):
        return str(value)
    whole = isinstance(value, int | np.integer) or 1000 <= abs(float(value)) < 1e9
    text = format(value, spec or (",.0f" if whole else ".3g"))
    return text.lstrip("+-") if re.fullmatch(r"[+-][0.%]+", text) else text


def interval(ends: Sequence[float], spec: str = "") -> str:
    """Return the ends of an interval as a report shows them."""
    return UNDEFINED if pd.isna(sum(ends)) else " to ".join(number(end, spec) for end in ends)


def shortened(name: str, most: int = 28) -> str:
    """Return a user's name for something, cut in the middle so that it fits in a figure."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def _grid(table: PageTable) -> dict[str, Any]:
    frame = table.frame if table.shown is None else table.shown
    top = frame.head(table.most_rows)
    columns = [
        [number(value, table.formats.get(str(name), "")) for value in column]
        for name, column in top.items()
    ]
    return {
        "header": list(frame.columns),
        "numeric": [all(map(_NUMERIC.fullmatch, column)) for column in columns],
        "rows": list(zip(*columns, strict=True)),
        "total": len(frame),
    }


_NUMERIC = re.compile(rf"([-+<>\d.,%±()\[\] ex]|to|inf|{UNDEFINED})*")


def _inline(svg: str) -> str:
    """Drop the XML prologue and namespaces, which HTML does not need."""
    tag, rest = svg[svg.index("<svg") :].split(">", 1)
    return re.sub(r' xmlns(:\w+)?="[^"]*"', "", tag) + ">" + rest
