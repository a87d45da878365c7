"""Read a tracker's stages and their reference, from one table or from two sets of hypnograms."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from wristsleep.core.clock import TIME_OF_DAY, Clock, Span, mismatch, place
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.nights.reader import read_nights
from wristsleep.io.study.layout import match_names
from wristsleep.io.tables.reader import source_name
from wristsleep.validation import matching
from wristsleep.validation.sample import LeftOut

_LOG = logging.getLogger(__name__)

Stagings: TypeAlias = Path | str | pd.DataFrame | Sequence[Night]
"""Where stages come from: a file, a folder, an epoch table, or recordings already in memory."""


def name_of(source: Stagings) -> str:
    """Return what messages call a source of stages."""
    return source_name(source) if isinstance(source, Path | str | pd.DataFrame) else "The nights"


def _recordings(source: Stagings, reading: ReadingSettings) -> list[Night]:
    if isinstance(source, Path | str | pd.DataFrame):
        return read_nights(source, reading, whole=True)
    if not source or not all(isinstance(night, Night) for night in source):
        raise UsageError("Give a file, a folder, an epoch table, or a list of `Night` objects.")
    return list(source)


def read_one_table(epochs: Stagings, reading: ReadingSettings) -> list[Night]:
    """Return the recordings of a table that holds both sides."""
    recordings = _recordings(epochs, reading)
    if all(recording.reference is None for recording in recordings):
        raise WristsleepError(
            f"{name_of(epochs)}: there are no reference stages. Add a column named "
            "'reference', or give the reference hypnograms with --reference."
        )
    return recordings


def read_two_sets(
    epochs: Stagings, reference: Stagings, reading: ReadingSettings
) -> tuple[list[Night], list[LeftOut], list[str]]:
    """Pair recordings by name; a single recording on each side needs no common name.

    Return the pairs, what found no partner, and the names whose two sides do not overlap in time.
    """
    both = f"{name_of(epochs)} and {name_of(reference)}"
    truth = matching.by_recording(_recordings(reference, reading))
    tracker = _named_like(list(truth), _recordings(epochs, reading))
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
        try:
            estimates = _on_clock_of(references, estimates)
        except WristsleepError as error:
            apart[name] = f"{both} do not overlap in time, in recording '{name}'. {error}"
            left_out += _whole(references, "the tracker and the reference do not overlap in time")
            continue
        paired += [night for r in references for night in matching.on_reference_grid(estimates, r)]
        left_out += [matching.beyond_reference(night, references) for night in estimates]
    if not paired:
        raise WristsleepError(next(iter(apart.values())))
    for message in apart.values():
        _LOG.error("%s", message)
    return paired, left_out, list(apart)


def _named_like(names: Sequence[str], nights: Sequence[Night]) -> matching.Nights:
    """Group the tracker's nights under the reference's names for them."""
    own = list(dict.fromkeys(night.recording for night in nights))
    meant = {own[0]: names[0]} if len(own) == len(names) == 1 else match_names(own, names)

    def renamed(night: Night) -> Night:
        name = meant.get(night.recording, night.recording)
        subject = name if night.subject == night.recording else night.subject
        return replace(night, recording=name, subject=subject)

    return matching.by_recording(list(map(renamed, nights)))


def _whole(nights: Sequence[Night], reason: str) -> list[LeftOut]:
    return [LeftOut(night, reason, len(night.hypnogram)) for night in nights]


def _on_clock_of(references: Sequence[Night], estimates: Sequence[Night]) -> list[Night]:
    """Return the estimates on the references' clock, or raise if they then share no epoch."""
    target, moved = references[0].hypnogram, []
    for night in estimates:
        own = night.hypnogram
        if _completes(own.clock, target.clock) and not _completes(target.clock, own.clock):
            shift_s = -_shift_s(target, own.clock, _span_s(estimates), ("reference", "tracker"))
        elif own.clock.comparable(target.clock) or _completes(target.clock, own.clock):
            shift_s = _shift_s(own, target.clock, _span_s(references), ("tracker", "reference"))
        else:
            raise mismatch(("tracker", own.clock), ("reference", target.clock))
        moved.append(replace(night, hypnogram=replace(own, start_s=own.start_s + shift_s)))
    if not matching.overlap(moved, references):
        raise WristsleepError(
            f"The tracker runs from {_in_words(estimates)} and the reference from "
            f"{_in_words(references)}. Check their dates, zones and origins."
        )
    return moved


def _completes(fuller: Clock, vaguer: Clock) -> bool:
    """Tell whether one clock has the date or zone that the other lacks. UTC tells no zone."""
    local_zone = fuller.has_local_zone
    if vaguer == TIME_OF_DAY:
        return local_zone or fuller.kind == "local" or fuller == TIME_OF_DAY
    return local_zone and vaguer.kind == "local"


def _shift_s(vague: Hypnogram, clock: Clock, near: Span, names: tuple[str, str]) -> float:
    """Return what moves times without a date or a zone onto a clock that has them."""
    start_s, _ = place((vague.start_s, vague.end_s), vague.clock, clock, near, names)
    return float(start_s) - vague.start_s


def _span_s(nights: Sequence[Night]) -> Span:
    hypnograms = [night.hypnogram for night in nights]
    return min(each.start_s for each in hypnograms), max(each.end_s for each in hypnograms)


def _in_words(nights: Sequence[Night]) -> str:
    ends = nights[0].hypnogram.clock.format(np.array(_span_s(nights)))
    return " to ".join(end if isinstance(end, str) else f"{end:.0f} s" for end in ends)
