"""Decide which nights and epochs are compared, and account for all the others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_high
from typing import Any, NamedTuple

import numpy as np

from wristsleep.core.arrays import Bools, Ints, true_runs
from wristsleep.core.device_choice import choose_device
from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import SCHEMES, Stage, Stages
from wristsleep.measures.nights import NIGHT_GAP_S, cut, scored_nights
from wristsleep.measures.sleep import shown_scheme
from wristsleep.validation.agreement import Matrices, confusion

EXCLUSION_COLUMNS = ("recording", "subject", "device", "reason", "epochs")
NO_REFERENCE = "the reference did not score these epochs"
DECLINED = "declined: the reference has a stage, and the estimate has none"
OTHER_DEVICE = "another device stands for this night"


@dataclass(frozen=True, eq=False)
class Pair:
    """One device's night beside the reference, from its first to its last scored epoch."""

    night: Night
    reference: Hypnogram

    @property
    def estimate(self) -> Hypnogram:
        """The stages under test."""
        return self.night.hypnogram

    @cached_property
    def compared(self) -> Bools:
        """Which epochs both sides scored."""
        return _scored(self.reference.stages) & _scored(self.estimate.stages)

    def confusion(self, classes: int) -> Ints:
        """Count the compared epochs."""
        return confusion(self.reference.stages, self.estimate.stages, classes)

    def on_compared_epochs(self) -> Iterator[Hypnogram]:
        """Yield the reference and then the estimate, each without what the other lacks."""
        first, last = np.flatnonzero(self.compared)[[0, -1]]
        for side in (self.reference, self.estimate):
            masked = np.where(self.compared, side.stages, np.int8(Stage.UNSCORED))
            yield cut(replace(side, stages=masked), slice(first, last + 1))


class LeftOut(NamedTuple):
    """Epochs that are not compared, and why."""

    night: Night
    reason: str
    epochs: int

    def row(self) -> tuple[Any, ...]:
        """Return the values of `EXCLUSION_COLUMNS`."""
        night = self.night
        return night.recording, night.subject, night.device, self.reason, self.epochs


@dataclass(frozen=True, eq=False)
class Sample:
    """The nights that are compared, with one device for each."""

    classes: int
    pairs: Sequence[Pair]
    other_devices: Sequence[tuple[Pair, Pair]] = ()
    """Each further device of a night, after the one that stands for that night."""
    left_out: Sequence[LeftOut] = ()

    @property
    def labels(self) -> list[str]:
        """The names of the classes."""
        return [stage.label for stage in SCHEMES[self.classes]]

    @cached_property
    def subjects(self) -> list[str]:
        """The subjects, sorted so that the order of the input changes no resample."""
        return sorted({pair.night.subject for pair in self.pairs})

    @cached_property
    def subject(self) -> Ints:
        """Each night's place in `subjects`."""
        return np.searchsorted(self.subjects, [pair.night.subject for pair in self.pairs])

    @cached_property
    def by_night(self) -> Matrices:
        """Each night's confusion matrix."""
        return np.array([pair.confusion(self.classes) for pair in self.pairs])

    @cached_property
    def by_subject(self) -> Matrices:
        """Each subject's confusion matrix."""
        matrices = np.zeros((len(self.subjects), self.classes, self.classes), int)
        np.add.at(matrices, self.subject, self.by_night)
        return matrices

    @property
    def declined_share(self) -> float:
        """The share of the reference's scored epochs that got no estimate."""
        declined = sum(entry.epochs for entry in self.left_out if entry.reason == DECLINED)
        return declined / (declined + int(self.by_night.sum()))


def choose_sample(
    recordings: Sequence[Night], device: str | None = None, unpaired: Sequence[LeftOut] = ()
) -> Sample:
    """Cut recordings into nights by their reference, and keep one device for each night.

    That is the named device, or else the first by name: Beattie 2017 reports the left wrist.
    `unpaired` is what was left out on the way here.
    """
    devices = sorted({recording.device for recording in recordings})
    if device is not None and device not in devices:
        hint = suggestion(device, devices) if any(devices) else "The input names no devices."
        raise UsageError(f"there is no device '{device}'. {hint}")
    pieces = [piece for recording in recordings for piece in _pieces(recording)]
    usable = [piece for piece in pieces if isinstance(piece, Pair)]
    left_out = [piece for piece in (*unpaired, *pieces) if isinstance(piece, LeftOut)]
    wanted = [pair for pair in usable if device in (None, pair.night.device)]
    classes = min(
        _usual_scheme([pair.reference for pair in wanted]),
        _usual_scheme([pair.estimate for pair in wanted]),
    )
    pairs, other_devices = [], []
    for number, group in _same_nights(usable):
        group.sort(key=lambda pair: pair.night.device)
        fit = {pair.night.device: pair for pair in group if not _unfit(pair, classes, None)}
        compared = {name: int(pair.compared.sum()) for name, pair in fit.items()}
        name = choose_device(compared, "first_by_name") if fit and device is None else device
        first = None if name is None else fit.get(name)
        for pair in group:
            scored = _count(pair.reference.stages)
            if pair is first:
                pairs.append(replace(pair, night=replace(pair.night, period=number)))
                left_out.append(LeftOut(pair.night, DECLINED, scored - int(pair.compared.sum())))
            elif first:
                other_devices += [(first, pair)] if pair.night.device in fit else []
                left_out.append(LeftOut(pair.night, OTHER_DEVICE, scored))
            else:
                left_out.append(LeftOut(pair.night, _unfit(pair, classes, device), scored))
    if not pairs:
        raise WristsleepError(
            "no epoch has both a reference stage and an estimated stage, so nothing can be "
            "compared. Check that both cover the same time, on the same clock."
        )
    return Sample(classes, pairs, other_devices, [entry for entry in left_out if entry.epochs])


def _pieces(recording: Night) -> Iterator[Pair | LeftOut]:
    """Yield a recording's nights, and what the reference left unscored."""
    estimate, reference = recording.hypnogram, recording.reference
    if reference is None or not _count(reference.stages):
        yield LeftOut(recording, "this recording has no reference stages", len(estimate))
        return
    gap = NIGHT_GAP_S / reference.epoch_s
    # A long stretch that neither side scored is the day between two nights, not lost data.
    starts, ends = true_runs(~_scored(reference.stages) & ~_scored(estimate.stages))
    days = (ends - starts)[(ends - starts >= gap) & (starts > 0) & (ends < len(reference))].sum()
    yield LeftOut(recording, NO_REFERENCE, len(reference) - _count(reference.stages) - int(days))
    for span in scored_nights(reference):
        probabilities = None if recording.probabilities is None else recording.probabilities[span]
        night = replace(recording, hypnogram=cut(estimate, span), probabilities=probabilities)
        yield Pair(replace(night, reference=None), cut(reference, span))


def _same_nights(pairs: Sequence[Pair]) -> Iterator[tuple[int, list[Pair]]]:
    """Yield each night's number within its recording, and the devices that overlap in it."""
    nights: dict[str, list[list[Pair]]] = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: (pair.night.recording, pair.reference.start_s)):
        earlier = nights[pair.night.recording]
        for group in earlier[-1:]:
            overlaps = any(pair.reference.start_s < other.reference.end_s for other in group)
            if overlaps and all(pair.night.device != other.night.device for other in group):
                group.append(pair)
                break
        else:
            earlier.append([pair])
    for groups in nights.values():
        yield from enumerate(groups, 1)


def _usual_scheme(hypnograms: Sequence[Hypnogram]) -> int:
    """Return the finest scheme, up to four classes, that at least half of the nights support."""
    schemes = [scheme for each in hypnograms if (scheme := shown_scheme(each.stages))]
    return min(median_high(schemes or [4]), 4)


def _unfit(pair: Pair, classes: int, device: str | None) -> str:
    """Return why a night cannot be compared, if so."""
    if device not in (None, pair.night.device):
        return f"the device '{device}' has no stages for this night"
    if not pair.compared.any():
        return DECLINED
    own = min(shown_scheme(side.stages) or classes for side in (pair.reference, pair.estimate))
    if own < classes:
        return f"its labels tell {own} classes apart, and those of most nights {classes}"
    return ""


def _scored(stages: Stages) -> Bools:
    return np.not_equal(stages, Stage.UNSCORED)


def _count(stages: Stages) -> int:
    return int(np.count_nonzero(_scored(stages)))
