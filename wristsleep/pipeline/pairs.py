"""Read a tracker's stages and their reference, from one table or from two sets of hypnograms."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Night
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.epochs import read_nights
from wristsleep.io.times import format_times
from wristsleep.io.zones import utc_offsets_s
from wristsleep.validation import matching
from wristsleep.validation.sample import LeftOut

_LOG = logging.getLogger(__name__)

Source: TypeAlias = Path | str | pd.DataFrame


def source_name(source: Source) -> str:
    """Return what a message calls an input."""
    return "The epoch table" if isinstance(source, pd.DataFrame) else str(source)


def read_one_table(epochs: Source, reading: ReadingSettings) -> list[Night]:
    """Return the recordings of a table that holds both sides."""
    recordings = read_nights(epochs, reading, whole=True)
    if all(recording.reference is None for recording in recordings):
        raise WristsleepError(
            f"{source_name(epochs)}: there are no reference stages. Add a column named "
            "'reference', or give the reference hypnograms with --reference."
        )
    return recordings


def read_two_sets(
    epochs: Source, reference: Source, reading: ReadingSettings
) -> tuple[list[Night], list[LeftOut], list[str]]:
    """Pair recordings by name; a single recording on each side needs no common name.

    Return the pairs, what found no partner, and the names whose two sides do not overlap in time.
    """
    tracker, truth = (
        matching.by_recording(read_nights(side, reading, whole=True))
        for side in (epochs, reference)
    )
    if len(tracker) == len(truth) == 1:
        (nights,), (name,) = tracker.values(), truth
        tracker = {name: [_renamed(night, name) for night in nights]}
    both = f"{source_name(epochs)} and {source_name(reference)}"
    if not tracker.keys() & truth.keys():
        raise WristsleepError(
            f"{both} have no recording name in common (they begin with '{min(tracker)}' and "
            f"'{min(truth)}'). Give a night's two files, or its two sets of rows, the same name."
        )
    paired, left_out, apart = [], [], {}
    for name in sorted(tracker.keys() | truth.keys()):
        estimates, references = tracker.get(name, []), truth.get(name, [])
        if not (estimates and references):
            reason = f"the {'tracker' if references else 'reference'} has no recording of this name"
            left_out += _whole(estimates or references, reason)
            continue
        estimates = [_on_clock_of(references[0], night) for night in estimates]
        if matching.overlap(estimates, references):
            paired += [n for r in references for n in matching.on_reference_grid(estimates, r)]
            left_out += [matching.beyond_reference(night, references) for night in estimates]
        else:
            apart[name] = _advice(name, tracker[name], references)
            left_out += _whole(references, "the tracker and the reference do not overlap in time")
    if not paired:
        raise WristsleepError(f"{both} do not overlap in time. {next(iter(apart.values()))}")
    for advice in apart.values():
        _LOG.error("%s do not overlap in one recording. %s", both, advice)
    return paired, left_out, list(apart)


def _renamed(night: Night, name: str) -> Night:
    return replace(
        night, recording=name, subject=name if night.subject == night.recording else night.subject
    )


def _whole(nights: Sequence[Night], reason: str) -> list[LeftOut]:
    return [LeftOut(night, reason, len(night.hypnogram)) for night in nights]


def _on_clock_of(reference: Night, estimate: Night) -> Night:
    """Read times that have no zone in the zone of the other side, since both slept in one bed."""
    own, other = estimate.hypnogram, reference.hypnogram
    kinds = {own.clock.kind, other.clock.kind}
    zoned = own.clock if own.clock.kind == "zoned" else other.clock
    if "local" not in kinds or not kinds & {"unix", "zoned"}:
        return estimate
    if not any(offset_s for _, offset_s in zoned.utc_offsets):
        raise WristsleepError(
            f"Recording '{reference.recording}': one side's times are in UTC or Unix time, and "
            "the other's have no zone. Give that zone, as in --timezone Europe/Paris."
        )
    offset_s = utc_offsets_s(np.array([own.start_s]), zoned)[0]
    start_s = own.start_s + (offset_s if zoned is own.clock else -offset_s)
    return replace(estimate, hypnogram=replace(own, start_s=start_s, clock=other.clock))


def _advice(name: str, estimates: Sequence[Night], references: Sequence[Night]) -> str:
    return (
        f"In '{name}', the tracker runs from {_span(estimates)} and the reference from "
        f"{_span(references)}. Put both on one clock: check their dates, zones and origins."
    )


def _span(nights: Sequence[Night]) -> str:
    hypnograms = [night.hypnogram for night in nights]
    ends_s = np.array([min(h.start_s for h in hypnograms), max(h.end_s for h in hypnograms)])
    ends = format_times(ends_s, hypnograms[0].clock)
    return " to ".join(end if isinstance(end, str) else f"{end:.0f} s" for end in ends)
