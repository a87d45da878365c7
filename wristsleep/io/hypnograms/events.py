"""Pick the stages out of a list that also holds arousals, apnoeas and notes."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.clock import Clock
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage, Stages, is_asleep
from wristsleep.io.hypnograms import labels
from wristsleep.io.hypnograms.grid import Grid, is_whole, lay_out
from wristsleep.io.tables.cells import CellError, distinct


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
    used = _scoring(stages, duration_s)
    if not used.any():
        return None
    timed = bool((duration_s[used] > 0).any())
    grid = lay_out(name, onset_s[used], stages[used], clock, duration_s[used])
    if (unknown := _in_holes(grid, onset_s, duration_s, timed) & ~marked).any():
        raise CellError(
            texts[which[unknown.argmax()]],
            "stands where a stage should, but is not a known one. Give its meaning under "
            "[reading.stage_labels] in the configuration",
        )
    # An artefact or a movement is as often an event on top of a stage as a stage itself.
    unscored = marked & (stages == Stage.UNSCORED) & is_whole(onset_s - grid.start_s, grid.epoch_s)
    apart = _beyond(grid, onset_s, duration_s) if timed else ~np.isin(onset_s, onset_s[used])
    used |= unscored & apart
    grid = lay_out(name, onset_s[used], stages[used], clock, duration_s[used] if timed else None)
    return grid.hypnogram(stages[used])


def _scoring(stages: Stages, duration_s: Floats) -> Bools:
    """Mark the stages proper. "Sleep" may span the night, and a note may name a stage."""
    used: Bools = stages != Stage.UNSCORED
    if (is_asleep(stages) & (stages != Stage.SLEEP)).any():
        used &= stages != Stage.SLEEP
    lasting: Bools = used & (duration_s > 0)
    return lasting if lasting.sum() > used.sum() / 2 else used


def _beyond(grid: Grid, onset_s: Floats, duration_s: Floats) -> Bools:
    """Mark the rows of whole epochs before the first stage or after the last."""
    first, length = np.round((onset_s - grid.start_s) / grid.epoch_s), duration_s / grid.epoch_s
    outside = (np.round(first + length) <= 0) | (first >= len(grid.rows))
    return outside & is_whole(duration_s, grid.epoch_s) & (length > 0.5)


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
