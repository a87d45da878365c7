"""A tracker's scored intervals, as one hypnogram for each night."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError, first_few
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.stages import Stage, is_asleep
from wristsleep.io.tables.sources import Source

logger = logging.getLogger(__name__)

StageInterval = tuple[float, float, Stage]
"""Its start, its end and its stage."""

_MOST_UNSTAGED = 0.25
"""With more of its sleep unstaged, a night's minutes of each stage would mislead."""


@dataclass(frozen=True)
class SleepLog:
    """One scoring of a night, or of a part of one."""

    source: Source
    intervals: Sequence[StageInterval]
    """Later ones cover earlier ones."""
    clock: Clock
    log_id: str = ""
    """Logs with one id and version are parts of one night."""
    version: tuple[int, ...] = ()
    """Of two scorings of a night in equal detail, the one with the greater version is used."""


def stage_of(source: Source, label: str, known: Mapping[str, Stage]) -> Stage:
    """Look up a label. One that is unknown is an error, never Wake."""
    if label not in known:
        raise WristsleepError(
            f"{source}: has the unknown sleep stage {label[:40]!r}. "
            f"Change it to one of: {', '.join(known)}."
        )
    return known[label]


def logs_of_rows(
    source: Source,
    spans_s: tuple[Floats, Floats],
    stages: Iterable[Stage],
    keys: Iterable[tuple[str, tuple[int, ...]]],
    clock: Clock,
) -> list[SleepLog]:
    """Return a table's intervals as a log for each id and version, whatever the order of rows."""
    grouped: dict[tuple[str, tuple[int, ...]], list[StageInterval]] = {}
    rows = zip(spans_s[0].tolist(), spans_s[1].tolist(), stages, keys, strict=True)
    for start_s, end_s, stage, key in rows:
        if not end_s >= start_s:
            raise WristsleepError(
                f"{source}: the stage from {clock.format([start_s])[0]} has no end, or ends before "
                "it starts. Correct that row, or export the file again."
            )
        grouped.setdefault(key, []).append((start_s, end_s, stage))
    return [SleepLog(source, layered(own), clock, *key) for key, own in grouped.items()]


def layered(intervals: Iterable[StageInterval]) -> list[StageInterval]:
    """Order intervals so that a stage covers plain sleep, and a brief awakening a long stage."""
    return sorted(intervals, key=lambda each: (each[2] != Stage.SLEEP, each[0] - each[1]))


def hypnogram_from_intervals(log: SleepLog) -> Hypnogram:
    """Give each epoch the stage at its middle."""
    start_s = min(start_s for start_s, _, _ in log.intervals)
    length_s = max(end_s for _, end_s, _ in log.intervals) - start_s
    limits.check_duration(log.source, length_s)
    middles_s = start_s + np.arange(EPOCH_S / 2, length_s, EPOCH_S)
    stages = np.full(len(middles_s), Stage.UNSCORED, np.int8)
    for from_s, to_s, stage in log.intervals:
        stages[slice(*middles_s.searchsorted([from_s, to_s]))] = stage
    return Hypnogram(stages, start_s, clock=log.clock)


def best_logs(logs: Iterable[SleepLog]) -> list[tuple[SleepLog, Hypnogram]]:
    """Return the logs in order of time. Of any that overlap, the most detailed one is kept."""
    scored = ((log, hypnogram_from_intervals(log)) for log in _joined(logs) if log.intervals)
    candidates = sorted((each for each in scored if len(each[1])), key=lambda e: e[1].start_s)
    clusters: list[list[tuple[SleepLog, Hypnogram]]] = []
    end_s = -np.inf
    for log, night in candidates:
        if night.start_s >= end_s:
            clusters.append([])
        clusters[-1].append((log, night))
        end_s = max(end_s, night.end_s)
    return [best for cluster in clusters for best in _best_apart(cluster)]


def nights_of(
    logs: Sequence[SleepLog], days_s: Mapping[Clock, tuple[float, float]]
) -> list[Hypnogram]:
    """Return one person's nights that start within `days_s`, which are given on each clock."""
    nights, changed = [], []
    for _, night in best_logs(logs):
        if days_s[night.clock][0] <= night.start_s < days_s[night.clock][1]:
            if 0 < _unstaged_share(night) <= _MOST_UNSTAGED:
                unstaged = night.stages == Stage.SLEEP
                night = replace(
                    night, stages=np.where(unstaged, Stage.UNSCORED, night.stages).astype(np.int8)
                )
                date = night.clock.format([night.start_s])[0][:10]
                changed.append(f"{date} ({unstaged.sum() * EPOCH_S / 60:g} min)")
            nights.append(night)
    if changed:
        logger.warning(
            "%s: sleep without a stage, in nights that have stages, is left unscored: %s.",
            logs[0].source,
            first_few(changed, 5),
        )
    return nights


def on_wall_clock(log: SleepLog) -> SleepLog:
    """Return a log in the local time at which it began."""
    if log.clock.kind != "zoned" or not log.intervals:
        return log
    offset_s = log.clock.offset_at(min(log.intervals)[0])
    moved = [
        (start_s + offset_s, end_s + offset_s, stage) for start_s, end_s, stage in log.intervals
    ]
    return replace(log, intervals=moved, clock=Clock("local"))


def _joined(logs: Iterable[SleepLog]) -> Iterable[SleepLog]:
    """Join the parts of a night that was cut between two files."""
    joined: dict[object, SleepLog] = {}
    for number, log in enumerate(logs):
        key = (log.log_id, log.version) if log.log_id else number
        if earlier := joined.get(key):
            log = replace(earlier, intervals=layered([*earlier.intervals, *log.intervals]))
        joined[key] = log
    return joined.values()


def _best_apart(cluster: list[tuple[SleepLog, Hypnogram]]) -> list[tuple[SleepLog, Hypnogram]]:
    kept: list[tuple[SleepLog, Hypnogram]] = []
    for log, night in sorted(cluster, key=lambda each: _merit(*each), reverse=True):
        if all(night.end_s <= other.start_s or other.end_s <= night.start_s for _, other in kept):
            kept.append((log, night))
    return sorted(kept, key=lambda each: each[1].start_s)


def _merit(log: SleepLog, night: Hypnogram) -> tuple[bool, tuple[int, ...], int]:
    staged = is_asleep(night.stages).any() and _unstaged_share(night) <= _MOST_UNSTAGED
    return bool(staged), log.version, len(night)


def _unstaged_share(night: Hypnogram) -> float:
    return float((night.stages == Stage.SLEEP).sum() / max(is_asleep(night.stages).sum(), 1))
