"""The quality report of `extract`.

Its drawings are SVG templates, since importing matplotlib takes longer than extracting a night.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wristsleep.report import colours
from wristsleep.report.page import (
    Block,
    Facts,
    Figure,
    Page,
    PageTable,
    Section,
    Text,
    number,
    render,
    shortened,
    template,
)
from wristsleep.report.quality.detail import Course, QualityDetail

MOST_DRAWN = 200
"""With more recordings than this, only those that need most attention are drawn."""
LOW_SHARE = 0.8
LOW_SCORE = 0.5
LOW_MATCH = 20
"""In per cent. Unrelated heart rates score 0, give or take 10 in half an hour."""

_STRIPS = {
    "match": "Match",
    "heart": "Heart",
    "pulses": "Pulses",
    "motion": "Motion",
    "worn": "Worn",
}
_OVERVIEW = {
    "coverage": "Coverage",
    "pulse_share": "Pulse quality",
    "alignment_score": "Alignment score",
}
_HEADINGS = {
    "name": "Recording",
    "epochs": "Epochs",
    **_OVERVIEW,
    "offset_s": "Offset (s)",
    "drift_ppm": "Drift (ppm)",
    "doubts": "Check",
}
_FORMATS = {
    "Coverage": ".0%",
    "Pulse quality": ".0%",
    "Alignment score": ".2f",
    "Offset (s)": "+,.2f",
    "Drift (ppm)": "+.1f",
}


def quality_report(rows: pd.DataFrame, details: Sequence[QualityDetail | None]) -> str:
    """Return the HTML for the rows of `recordings.csv`, each with its `quality_detail` or None."""
    table = _study(rows, details)
    failed, done = table[table["status"] != "ok"], table[table["status"] == "ok"]
    facts = [
        ("Recordings", number(table["recording"].nunique()), f"{len(table):,} device records"),
        ("Failed", number(len(failed)), "and left out"),
        ("To check", number(done["doubts"].astype(bool).sum()), "used, but in doubt"),
        *(
            (name, number(done[column].dropna().median(), _FORMATS[name]), "median")
            for column, name in _OVERVIEW.items()
        ),
    ]
    sections = [Section("Failed", _failures(failed))]
    if len(done):
        sections += [
            Section("The study", _overview(done)),
            Section("Each recording", _recordings(done)),
            Section("In figures", _figures(done)),
        ]
    return render(Page("Quality of the recordings", sections, lead=[Facts(facts)]))


def _study(rows: pd.DataFrame, details: Sequence[QualityDetail | None]) -> pd.DataFrame:
    """Return the rows with their details and doubts, the most doubtful first."""
    table = rows.assign(
        detail=pd.Series(details, rows.index, dtype=object),
        pulse_share=np.array(
            [detail["pulse_share"] if detail else None for detail in details], float
        ),
        name=rows["recording"].astype(str) + (" " + rows["device"].fillna("")).str.rstrip(),
    )
    table = table.astype(dict.fromkeys(("epochs", "offset_s", "drift_ppm", *_OVERVIEW), float))
    table = table.astype({"epochs": "Int64"})
    table["doubts"] = [", ".join(_doubts(row)) for row in table.to_dict("records")]
    worst = table[list(_OVERVIEW)].min(axis="columns").where(table["doubts"] != "", np.inf)
    return table.iloc[np.argsort(worst.to_numpy(), kind="stable")]


def _doubts(row: Mapping[Hashable, Any]) -> list[str]:
    courses = row["detail"]["courses"] if row["detail"] else {}
    match = [value for value in courses.get("match", ()) if value is not None]
    doubts = {
        "low coverage": row["coverage"] < LOW_SHARE,
        "few pulses": row["pulse_share"] < LOW_SHARE,
        "weak alignment": row["alignment_score"] < LOW_SCORE,
        "poor match in part": sum(value < LOW_MATCH for value in match) > len(match) / 4,
    }
    return [doubt for doubt, present in doubts.items() if present]


def _failures(failed: pd.DataFrame) -> list[Block]:
    shown = failed[["name", "message"]].set_axis(["Recording", "Cause"], axis="columns")
    caption = "recordings.csv lists them all."
    return [PageTable("", shown, caption, most_rows=MOST_DRAWN)] if len(failed) else []


def _overview(done: pd.DataFrame) -> list[Block]:
    panels = []
    for column, title in _OVERVIEW.items():
        values = np.sort(done[column].dropna())
        # Beyond a bar per pixel or two, each bar stands for the lowest of its recordings.
        bars = values[:: math.ceil(len(values) / 120) or 1].clip(0, 1)
        limit = LOW_SCORE if column == "alignment_score" else LOW_SHARE
        panels.append({"title": title, "bars": bars.tolist(), "limit": limit})
    drawing = template("quality_overview.svg").render(panels=panels, colours=colours)
    caption = (
        "A bar per recording, lowest first; those under the dashed line are marked for checking. "
        "Coverage is the share of epochs with heart data (with motion data, where there is no "
        "other). Pulse quality is the share of time that lies between accepted heartbeats. The "
        "alignment score is the correlation of the wrist's heart rate with the ECG's."
    )
    return [Figure("", drawing, caption)]


def _figures(done: pd.DataFrame) -> list[Block]:
    shown = done[list(_HEADINGS)].rename(columns=_HEADINGS).dropna(axis="columns", how="all")
    return [PageTable("", shown, "Doubtful recordings come first.", _FORMATS, most_rows=MOST_DRAWN)]


def _recordings(done: pd.DataFrame) -> list[Block]:
    key = (
        "Over each recording's length: the heart rate of the wrist (thin, dark) upon that of the "
        "ECG (broad, pale), then strips that are blue where all is well and orange for what is "
        "missing. Match shows whether the two heart rates rise and fall together: a clock that "
        "slipped turns it orange."
    )
    if len(done) > MOST_DRAWN:
        key += f" The first {MOST_DRAWN} of {len(done):,} are drawn, doubtful ones first."
    rows = [row for row in done.head(MOST_DRAWN).to_dict("records") if row["detail"]]
    return [Text(key), *(Figure("", _card(row), row["message"] or "") for row in rows)]


def _card(row: Mapping[Hashable, Any]) -> str:
    detail: QualityDetail = row["detail"]
    courses = detail["courses"]
    rates = {name: courses[name] for name in ("ecg_bpm", "wrist_bpm") if name in courses}
    known = [bpm for course in rates.values() for bpm in course if bpm is not None]
    low, high = (min(known) - 2, max(known) + 2) if known else (0, 1)
    # A signal that the device never gave is no fault, and neither is a watch that stayed on.
    shown = [name for name in _STRIPS if any(courses.get(name, ()))]
    shown = [name for name in shown if name != "worn" or set(courses[name]) != {100}]
    facts = [f"{detail['hours']:.1f} h", f"coverage {number(row['coverage'], '.0%')}"]
    if "match" in courses:
        facts += [f"offset {row['offset_s']:+,.1f} s", f"score {row['alignment_score']:.2f}"]
    return template("quality_card.svg").render(
        name=shortened(row["name"], 36),
        doubts=row["doubts"],
        facts=", ".join(facts),
        low=low,
        high=high,
        rates={name: _line(course, low, high) for name, course in rates.items()} if known else {},
        strips={_STRIPS[name]: _strip(courses[name], name == "match") for name in shown},
        colours=colours,
    )


def _line(course: Course, low: int, high: int) -> str:
    """Return a path in a box 1000 wide and 100 high, broken where there is no value."""
    points, pen = [], "M"
    for place, bpm in enumerate(course):
        if bpm is not None:
            x, y = 1000 * (place + 0.5) / len(course), 100 * (high - bpm) / (high - low)
            points.append(f"{pen}{x:.0f} {y:.0f}")
        pen = "M" if bpm is None else "L"
    return "".join(points)


def _strip(course: Course, is_match: bool) -> dict[str, Any]:
    """Return the paths of what is missing and of what is unknown, in a box 100 high."""
    values = np.array(course, float)
    # Even two good sensors disagree on the smallest changes, so half of full marks is sound.
    missing = 100 - np.clip(values * (2 if is_match else 1), 0, 100)
    return {
        "bins": len(course),
        "missing": "".join(f"M{x} 0h1v{y:.0f}h-1z" for x, y in enumerate(missing) if y >= 5),
        "unknown": "".join(f"M{x} 0h1v100h-1z" for x in np.flatnonzero(np.isnan(values))),
    }
