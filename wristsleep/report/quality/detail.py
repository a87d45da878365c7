"""What the quality report keeps of one recording and device: about 4 kB of plain values."""

from typing import TYPE_CHECKING, TypedDict

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.hypnogram import EPOCH_S

if TYPE_CHECKING:
    from wristsleep.signals.alignment import Alignment

BINS = 160
MATCH_BINS = 16
_LEAST_MATCH_STEPS = 12


Course = list[int | None]
"""Values in equal bins of time; None where nothing is known."""


class QualityDetail(TypedDict):
    """Plain values, since they are kept as JSON between runs."""

    hours: float
    pulse_share: float | None
    courses: dict[str, Course]


def quality_detail(features: EpochFeatures, alignment: "Alignment | None") -> QualityDetail:
    """Return the course of the recording in equal bins of time.

    `heart`, `pulses`, `motion` and `worn` are percentages of each bin. `match` is 100 where the
    two heart rates always rise and fall together, and near 0 where the clocks have come apart.
    """
    columns, hours = features.columns, len(features) * EPOCH_S / 3600
    place = (np.arange(len(features)) + 0.5) / len(features)
    bins = min(BINS, len(features))
    shares = {
        "heart": columns["quality_heart"],
        "pulses": columns["quality_beats"],
        "motion": columns["quality_motion"],
        "worn": 1 - columns["quality_off_wrist"],
    }
    courses = {name: 100 * _means(place, share, bins) for name, share in shares.items()}
    courses["wrist_bpm"] = _means(place, columns["heart_rate_mean_30s"], bins)
    if alignment is not None:
        place = (alignment.time_s - columns["time"][0]) / (3600 * hours)
        courses["ecg_bpm"] = _means(place, alignment.ecg_bpm, bins)
        courses["match"] = 100 * _match(place, alignment.ecg_bpm, alignment.wrist_bpm)
    return {
        "hours": hours,
        "pulse_share": float(np.mean(shares["pulses"])) or None,
        "courses": {
            name: [round(value) if np.isfinite(value) else None for value in course.tolist()]
            for name, course in courses.items()
        },
    }


def _means(place: Floats, values: Floats, bins: int, least: int = 1) -> Floats:
    """Average values by their place in the recording, from 0 to 1."""
    kept = np.isfinite(values) & (place >= 0) & (place < 1)
    which = (place[kept] * bins).astype(int)
    counts = np.bincount(which, minlength=bins)
    return np.bincount(which, values[kept], bins) / np.where(counts >= least, counts, np.nan)


def _match(place: Floats, ecg_bpm: Floats, wrist_bpm: Floats) -> Floats:
    """Correlate the directions of change, so that a few artefacts cannot outweigh the rest."""
    same = np.sign(np.diff(ecg_bpm)) * np.sign(np.diff(wrist_bpm))
    return _means(place[1:], same, MATCH_BINS, _LEAST_MATCH_STEPS)
