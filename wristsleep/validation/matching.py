"""Pair a tracker's hypnograms with a separate set of reference hypnograms."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wristsleep.core.arrays import Ints
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import Stage
from wristsleep.validation.sample import NO_REFERENCE, LeftOut

Nights = dict[str, list[Night]]


def by_recording(nights: Sequence[Night]) -> Nights:
    """Group nights under their recording's name."""
    grouped = defaultdict(list)
    for night in nights:
        grouped[night.recording].append(night)
    return dict(grouped)


def overlap(estimates: Sequence[Night], references: Sequence[Night]) -> bool:
    """Tell whether any estimate covers the middle of any reference epoch."""
    return any(_covers(e.hypnogram, r.hypnogram) for e in estimates for r in references)


def on_reference_grid(estimates: Sequence[Night], reference: Night) -> Iterator[Night]:
    """Yield the reference with each device's stages, as they stood in the middle of its epochs."""
    grid = reference.hypnogram
    for device in dict.fromkeys(estimate.device for estimate in estimates):
        own = [estimate for estimate in estimates if estimate.device == device]
        parts = [estimate for estimate in own if _covers(estimate.hypnogram, grid)]
        stages = np.full(len(grid), Stage.UNSCORED, np.int8)
        probabilities = np.full((len(grid), 4), np.nan)
        for part in parts:
            here, there = _shared_epochs(grid, part.hypnogram)
            stages[here] = part.hypnogram.stages[there]
            if part.probabilities is not None:
                probabilities[here] = part.probabilities[there]
        named = reference if reference.subject != reference.recording else own[0]
        yield replace(
            reference,
            subject=named.subject if named.subject != named.recording else reference.recording,
            device=device,
            covariates={**(parts or own)[0].covariates, **reference.covariates},
            hypnogram=replace(grid, stages=stages),
            reference=grid,
            probabilities=probabilities if np.isfinite(probabilities).any() else None,
        )


def beyond_reference(estimate: Night, references: Sequence[Night]) -> LeftOut:
    """Count the tracker's epochs that lie outside every reference."""
    inside = sum(len(_shared_epochs(estimate.hypnogram, r.hypnogram)[0]) for r in references)
    return LeftOut(estimate, NO_REFERENCE, max(len(estimate.hypnogram) - inside, 0))


def _covers(estimate: Hypnogram, reference: Hypnogram) -> bool:
    near = estimate.start_s < reference.end_s and reference.start_s < estimate.end_s
    return near and len(_shared_epochs(reference, estimate)[0]) > 0


def _shared_epochs(grid: Hypnogram, other: Hypnogram) -> tuple[Ints, Ints]:
    """Return the grid's epochs whose middle the other covers, and the other's epoch there."""
    place = np.floor((grid.time_s + grid.epoch_s / 2 - other.start_s) / other.epoch_s)
    here = np.flatnonzero((place >= 0) & (place < len(other)))
    return here, place[here].astype(np.intp)
