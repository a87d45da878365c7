"""Put heart rate and movement on regular grids, the same way for every device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.epoch_features import Columns
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.recording import Motion
from wristsleep.features.series import row_means
from wristsleep.features.stretches import by_stretches
from wristsleep.signals.sampling import bridged

RATE_STEP_S = 5.0
BLOCK_S = 15.0
"""Every centred window is a whole number of these blocks."""
RATE_STEPS = round(EPOCH_S / RATE_STEP_S)
BLOCKS = round(EPOCH_S / BLOCK_S)

LEVEL_GAP_S = 75.0
"""Heart rate is bridged across this, so that one sample a minute gives a continuous level."""
DENSE_GAP_S = 20.0
"""Beyond this, a bridge would pass off interpolation as a steady heart."""

_PER_EPOCH = {"bpm": RATE_STEPS, "counts": BLOCKS, "axes": BLOCKS * 3}
TRACE_COLUMNS = tuple(f"trace_{name}_{i}" for name, n in _PER_EPOCH.items() for i in range(n))


@dataclass(frozen=True, eq=False)
class Traces:
    """Heart rate every 5 s; counts and the three axes every 15 s. Gaps are NaN."""

    bpm: Floats
    counts: Floats
    axes: Floats

    def to_columns(self) -> Columns:
        """Fold the traces into columns with a row per epoch."""
        table = np.hstack([getattr(self, name).reshape(-1, n) for name, n in _PER_EPOCH.items()])
        return dict(zip(TRACE_COLUMNS, table.T, strict=True))

    @classmethod
    def from_columns(cls, columns: Columns) -> "Traces":
        """Unfold what `to_columns` made."""
        bpm, counts, axes = (
            np.column_stack([columns[f"trace_{name}_{i}"] for i in range(n)]).ravel().astype(float)
            for name, n in _PER_EPOCH.items()
        )
        return cls(bpm, counts, axes.reshape(-1, 3))


def bin_sums(time_s: Floats, values: Floats, step_s: float, bins: int) -> Floats:
    """Sum the finite values in each bin from time 0."""
    index = np.floor(time_s / step_s)
    used = (index >= 0) & (index < bins) & np.isfinite(values)
    return np.bincount(index[used].astype(np.intp), values[used], bins).astype(float)


def bin_means(time_s: Floats, values: Floats, step_s: float, bins: int) -> Floats:
    """Average the finite values in each bin from time 0; an empty bin is NaN."""
    counts = bin_sums(time_s, np.isfinite(values).astype(float), step_s, bins)
    return bin_sums(time_s, values, step_s, bins) / np.where(counts > 0, counts, np.nan)


def rate_traces(time_s: Floats, bpm: Floats, epochs: int, gaps_s: Sequence[float]) -> Floats:
    """Return mean heart rate per 5 s, for each longest gap that is bridged.

    A lone sample fills only its own bin.
    """
    own = bin_means(time_s, bpm, RATE_STEP_S, epochs * RATE_STEPS)
    if len(time_s) == 0:
        return np.tile(own, (len(gaps_s), 1))
    seconds = np.arange(epochs * EPOCH_S) + 0.5
    each_second = np.where(
        bridged(time_s, seconds, np.array(gaps_s)[:, None]), np.interp(seconds, time_s, bpm), np.nan
    )
    trace = row_means(each_second.reshape(-1, round(RATE_STEP_S))).reshape(len(gaps_s), -1)
    return np.where(np.isnan(trace), own, trace)


def motion_traces(motion: Motion | None, start_s: float, epochs: int) -> tuple[Floats, Floats]:
    """Return counts per 15 s and the mean of each axis. A longer bin is spread evenly."""
    blocks = epochs * BLOCKS
    axes = np.full((blocks, 3), np.nan)
    if motion is None:
        return np.full(blocks, np.nan), axes
    parts = max(1, round(motion.bin_s / BLOCK_S))
    centres_s = (np.arange(parts) + 0.5) * motion.bin_s / parts

    def block_means(starts_s: Floats, values: Floats, epochs: int) -> Floats:
        time_s = np.add.outer(starts_s, centres_s).ravel()
        return bin_means(time_s, np.repeat(values, parts), BLOCK_S, epochs * BLOCKS)

    def per_block(values: Floats) -> Floats:
        return by_stretches(block_means, motion.time_s, values, start_s, epochs)

    if motion.xyz_g is not None:
        axes = np.column_stack([per_block(axis) for axis in motion.xyz_g.T])
    return per_block(motion.counts) * (BLOCK_S / motion.bin_s), axes


def in_blocks(motion: Motion, start_s: float, epochs: int) -> Motion:
    """Return short bins as blocks of 15 s, which give the same traces from far less memory."""
    if motion.bin_s >= BLOCK_S:
        return motion
    counts, axes = motion_traces(motion, start_s, epochs)
    time_s, xyz_g = (
        start_s + BLOCK_S * np.arange(len(counts)),
        None if motion.xyz_g is None else axes,
    )
    return replace(motion, time_s=time_s, bin_s=BLOCK_S, counts=counts, xyz_g=xyz_g)
