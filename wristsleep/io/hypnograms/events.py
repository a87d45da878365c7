"""Pick the stages out of a list that also holds arousals, apnoeas and notes."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.cells import CellError, distinct
from wristsleep.io.hypnograms import labels
from wristsleep.io.hypnograms.grid import Grid, is_whole, lay_out


def from_events(
    name: object,
    onset_s: Floats,
    duration_s: Floats,
    events: pa.Array,
    clock: Clock,
    settings: ReadingSettings,
    legend: Mapping[int, Stage] | None = None,
) -> Hypnogram | None:
    """Return the stages among other events, such as arousals; None if there are no stages."""
    texts, which = distinct(events)
    kinds = _stage_events(texts, settings)
    known = np.full(len(texts), Stage.UNSCORED, np.int8)
    known[kinds] = labels.parse_stages([texts[kind] for kind in kinds], settings, legend)
    stages, marked = known[which], np.isin(which, kinds)
    # An artefact or a movement is an event on top of the scoring, as often as it is a stage.
    used = stages != Stage.UNSCORED
    if not used.any():
        return None
    grid = lay_out(name, onset_s[used], stages[used], clock, duration_s[used])
    in_holes = _in_holes(grid, onset_s, duration_s, timed=bool((duration_s[used] > 0).any()))
    for row in np.flatnonzero(in_holes & ~marked)[:1]:
        raise CellError(
            texts[which[row]],
            "stands where a stage should, but is not a known one. Give its meaning under "
            "[reading.stage_labels] in the configuration",
        )
    outside = (onset_s < grid.start_s) | (onset_s >= grid.hypnogram(stages[used]).end_s)
    unscored = marked & ~used & is_whole(onset_s - grid.start_s, grid.epoch_s)
    if not (duration_s[used] > 0).any():
        used |= unscored & ~np.isin(onset_s, onset_s[used])
    else:
        before = onset_s + duration_s <= grid.start_s + grid.epoch_s / 2
        lasting = is_whole(duration_s, grid.epoch_s) & (duration_s > 0)
        used |= unscored & lasting & outside & (before | (onset_s > grid.start_s))
    grid = lay_out(name, onset_s[used], stages[used], clock, duration_s[used])
    return grid.hypnogram(stages[used])


def _stage_events(texts: list[str], settings: ReadingSettings) -> list[int]:
    added = labels.configured_stages(settings)
    named = [added.get(text.casefold(), labels.named_stage(text)) for text in texts]
    # Numbers beside N2 and its like are trigger codes.
    numbered = not {Stage.N2, Stage.LIGHT, Stage.NREM}.intersection(named)
    return [
        kind
        for kind, (text, stage) in enumerate(zip(texts, named, strict=True))
        if stage is not None
        or labels.claims_to_be_stage(text)
        or (numbered and labels.is_number(text))
    ]


def _in_holes(grid: Grid, onset_s: Floats, duration_s: Floats, timed: bool) -> Bools:
    """Mark the rows that fill whole epochs which no stage covers, in the scoring or beside it."""
    onset_s = onset_s - grid.start_s
    epochs = np.round(onset_s / grid.epoch_s)
    inside = (epochs >= 0) & (epochs < len(grid.rows))
    hole = inside & (grid.rows[np.where(inside, epochs, 0).astype(np.intp)] < 0)
    if timed:
        beside = (epochs + np.round(duration_s / grid.epoch_s) == 0) | (epochs == len(grid.rows))
        hole = (
            (hole | beside) & is_whole(duration_s, grid.epoch_s) & (duration_s > grid.epoch_s / 2)
        )
    return hole & is_whole(onset_s, grid.epoch_s)
