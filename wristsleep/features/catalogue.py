"""The 180 features, declared once. `docs/reference/features.md` is generated from here."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.features.rhythm import BOUT_SURGE
from wristsleep.features.windows import Windows

SignalKind = Literal["counts", "axes", "rate", "beats"]
SIGNAL_NAMES: dict[SignalKind, str] = {
    "counts": "activity counts",
    "axes": "three-axis acceleration",
    "rate": "heart rate",
    "beats": "beat intervals",
}

WINDOW_NAMES = {30: "30s", 120: "2min", 300: "5min", 600: "10min"}
ALL = tuple(WINDOW_NAMES)
LONG = ALL[1:]

# Beattie 2017, section 2.5, apart from the slowest.
HF, LF, VLF, SLOW = (0.15, 0.4), (0.04, 0.15), (0.015, 0.04), (0.004, 0.015)


@dataclass(frozen=True)
class Family:
    """One quantity, and the windows on which it is computed."""

    name: str
    unit: str
    description: str
    compute: Callable[[Windows], Floats]
    windows_s: tuple[int, ...] = ALL
    """Empty for a quantity that belongs to the epoch and has no window."""
    log_offset: float | None = None
    """For a skewed quantity: models take the logarithm of its value plus this."""


@dataclass(frozen=True)
class Feature:
    """A family on one window."""

    name: str
    needs: SignalKind
    family: Family
    window_s: int

    @property
    def group(self) -> str:
        """One of the paper's groups: motion, heart or breath."""
        return self.name.split("_")[0]


def _resolving(band_hz: tuple[float, float]) -> tuple[int, ...]:
    """Return the windows that hold two cycles of a band's lowest frequency."""
    return tuple(window_s for window_s in ALL if window_s * band_hz[0] >= 2)


def _power(
    name: str, unit: str, of: str, series: str, band_hz: tuple[float, float], log_offset: float
) -> Family:
    return Family(
        name,
        unit,
        f"Power of {of} from {band_hz[0]} to {band_hz[1]} Hz",
        lambda w: getattr(w, series).power(band_hz),
        _resolving(band_hz),
        log_offset,
    )


def _waits(group: str, event: str, meaning: str, series: str, threshold: float) -> list[Family]:
    def family(word: str, which: str, wait: Callable[[Windows, Floats, float], Floats]) -> Family:
        return Family(
            f"{group}_{word}_{event}",
            "min",
            f"Time {word} the {which} {meaning}",
            lambda w: wait(w, attrgetter(series)(w.sources), threshold),
            (),
            0.5,
        )

    return [
        family("since", "last", Windows.minutes_since),
        family("till", "next", Windows.minutes_till),
    ]


def _calm(speed: str, fast: int, slow: int) -> Family:
    return Family(
        f"heart_calm_{speed}",
        "%",
        f"Heart rate's {5 * fast} s mean against its {5 * slow} s mean, unsigned, "
        "at least 45 s from any 10% surge",
        lambda w: w.of(w.sources.rhythm.calm_flux_pct(fast, slow)).level,
        LONG,
        0.1,
    )


def _flux(name: str, where: str, span_min: int, ahead_min: int) -> Family:
    return Family(
        f"heart_flux_{name}",
        "%",
        f"Geometric mean flux {where}",
        lambda w: w.own(w.sources.rhythm.typical_flux_pct(span_min, ahead_min)),
        (),
        0,
    )


# fmt: off
_COUNTS = [
    Family("motion_counts", "counts per 30 s", "Activity count, on the device's own scale",
           lambda w: 2 * w.counts.mean, ALL, 1),
    Family("motion_peak", "counts per 15 s", "Greatest activity count",
           lambda w: w.counts.quantile(1), LONG, 1),
    Family("motion_active", "share", "Share of 15 s blocks with any movement",
           lambda w: w.share_above(w.sources.movement, 0), ALL, 0.05),
    *_waits("motion", "movement", "movement of any size", "movement", 0),
    *_waits("motion", "medium", "movement above the typical one at rest", "movement", 1),
    *_waits("motion", "large", "movement of three times the typical one", "movement", 3),
]

_AXES = [
    Family("motion_rotation", "g", "Rotation: length of the three axes' ranges",
           lambda w: np.linalg.norm([axis.spread(0, 1) for axis in w.axes], axis=0), ALL, 0.001),
    Family("motion_shift", "g", "Distance between the mean postures of the window's halves",
           lambda w: np.linalg.norm([axis.shift for axis in w.axes], axis=0), LONG, 0.001),
    Family("motion_drift", "g per 15 s", "Median change of posture",
           lambda w: w.posture_steps.quantile(0.5), ALL, 0.0002),
    Family("motion_restless", "share", "Share of 15 s blocks in which posture changed by 0.01 g",
           lambda w: w.share_above(w.sources.posture_step_g, 0.01), LONG, 0.05),
    Family("motion_unrest", "g per 15 s", "90th percentile of the change of posture",
           lambda w: w.posture_steps.quantile(0.9), LONG, 0.001),
    *_waits("motion", "twitch", "change of posture by 0.01 g", "posture_step_g", 0.01),
    *_waits("motion", "turn", "change of posture by 0.2 g", "posture_step_g", 0.2),
]

_RATE = [
    Family("heart_rate_mean", "bpm", "Mean heart rate",
           lambda w: w.of(w.sources.rhythm.bpm).level, ALL, 0),
    Family("heart_rate_p10", "bpm", "10th percentile of heart rate",
           lambda w: w.rate.quantile(0.1), ALL, 0),
    Family("heart_rate_p90", "bpm", "90th percentile of heart rate",
           lambda w: w.rate.quantile(0.9), ALL, 0),
    Family("heart_rate_excess", "bpm", "Mean height above the surrounding hour's 10th percentile",
           lambda w: w.of(w.sources.rhythm.above(60, 0.1)).level),
    Family("heart_rate_deviation", "bpm", "Median height above the median of 2 h around",
           lambda w: w.of(w.sources.rhythm.above(120, 0.5)).quantile(0.5)),
    Family("heart_rate_bump", "bpm", "Median height above the median of 30 min around",
           lambda w: w.of(w.sources.rhythm.above(30, 0.5)).quantile(0.5), LONG),
    Family("heart_rate_sd", "bpm", "Standard deviation of heart rate",
           lambda w: w.rate.sd, ALL, 0.3),
    Family("heart_rate_iqr", "bpm", "Interquartile range of heart rate",
           lambda w: w.rate.spread(0.25, 0.75), LONG, 0.3),
    Family("heart_rate_peak", "bpm", "Highest heart rate minus the median",
           lambda w: w.rate.spread(0.5, 1), LONG, 0.5),
    Family("heart_rate_dip", "bpm", "Median heart rate minus the lowest",
           lambda w: w.rate.spread(0, 0.5), LONG, 0.5),
    Family("heart_rate_step", "bpm", "Mean absolute change of heart rate in 5 s",
           lambda w: w.rate.steps.mean, ALL, 0.1),
    Family("heart_rate_median_step", "bpm", "Median absolute change of heart rate in 5 s",
           lambda w: w.rate.steps.quantile(0.5), LONG, 0.1),
    Family("heart_rate_swing", "bpm", "Interquartile range of the change of heart rate in 30 s",
           lambda w: w.rate.changes(6).spread(0.25, 0.75), LONG, 0.3),
    Family("heart_rate_slope", "bpm per min", "Least-squares slope of heart rate",
           lambda w: w.rate.slope_per_min),
    Family("heart_rate_persistence", "correlation", "Autocorrelation of heart rate at 15 s",
           lambda w: w.rate.autocorrelation(3), LONG),
    _power("heart_rate_vlf", "bpm²", "heart rate", "rate", VLF, 0.02),
    _power("heart_rate_slow", "bpm²", "heart rate", "rate", SLOW, 0.02),
    *_waits("heart", "surge", "surge: heart rate 15% above its 5 min mean",
            "rhythm.surge", 0.15),
    _calm("fast", 1, 5), _calm("medium", 3, 13), _calm("slow", 9, 41),
    Family("heart_flux", "%", "Flux: heart rate's 15 s mean against its 65 s mean, unsigned",
           lambda w: w.of(w.sources.rhythm.flux_pct).mean, LONG, 0.2),
    _flux("before", "in the 10 min before", 10, -5),
    _flux("after", "in the 10 min after", 10, 5),
    *(_flux(f"{span}min", f"in the {span} min around", span, 0) for span in (20, 40, 80)),
    Family("heart_flux_contrast", "ratio", "Flux in the 5 min around, over that in 80 min",
           lambda w: w.own(w.sources.rhythm.typical_flux_pct(5))
           / w.own(w.sources.rhythm.typical_flux_pct(80)), (), 0),
    Family("heart_bout_flux", "%", "Geometric mean flux from the last 12% surge to the next",
           lambda w: w.own(w.sources.rhythm.bout_flux_pct), (), 0),
    Family("heart_bout_length", "min", "Time from the last 12% surge to the next",
           lambda w: w.minutes_since(w.sources.rhythm.surge, BOUT_SURGE)
           + w.minutes_till(w.sources.rhythm.surge, BOUT_SURGE), (), 0.5),
]

_BEATS = [
    Family("heart_sdnn", "ms", "Standard deviation of the intervals",
           lambda w: w.sdnn_ms, ALL, 1),
    Family("heart_rmssd", "ms", "Root mean square of successive differences",
           lambda w: w.rmssd_ms, ALL, 1),
    Family("heart_pnn50", "%", "Successive differences above 50 ms",
           lambda w: 100 * w.per_step("steps_over_50"), ALL, 2),
    Family("heart_pnn20", "%", "Successive differences above 20 ms",
           lambda w: 100 * w.per_step("steps_over_20"), LONG),
    Family("heart_delta_rr", "ms", "Delta RR: mean absolute successive difference",
           lambda w: w.per_step("step"), ALL, 1),
    Family("heart_rmssd_sdnn", "ratio", "RMSSD over SDNN: high when variation is beat to beat",
           lambda w: w.rmssd_ms / w.sdnn_ms),
    _power("heart_hf", "ms²", "the intervals", "tachogram", HF, 1),
    _power("heart_lf", "ms²", "the intervals", "tachogram", LF, 1),
    _power("heart_vlf", "ms²", "the intervals", "tachogram", VLF, 1),
    Family("heart_lf_hf", "ratio", "LF power over HF power",
           lambda w: w.tachogram.power(LF) / w.tachogram.power(HF), _resolving(LF), 0.01),
    Family("heart_hf_share", "share", "HF power over the intervals' whole variance",
           lambda w: w.tachogram.power(HF) / w.tachogram.sd**2, LONG, 0.01),
    Family("heart_hf_peak", "share", "Share of HF power in its strongest 0.035 Hz",
           lambda w: w.tachogram.peak_share(HF, 0.035), LONG),
    Family("breath_rate_mean", "per min", "Mean breathing rate",
           lambda w: w.breathing.mean),
    Family("breath_rate_sd", "per min", "Standard deviation of breathing rate",
           lambda w: w.breathing.sd, ALL, 0.1),
    Family("breath_rate_iqr", "per min", "Interquartile range of breathing rate",
           lambda w: w.breathing.spread(0.25, 0.75), LONG, 0.1),
    Family("breath_rate_step", "per min", "Mean absolute change of breathing rate in 1 s",
           lambda w: w.breathing.steps.mean, LONG, 0.01),
    _power("breath_hf", "(per min)²", "breathing rate", "breathing", HF, 0.0001),
    _power("breath_lf", "(per min)²", "breathing rate", "breathing", LF, 0.001),
    _power("breath_vlf", "(per min)²", "breathing rate", "breathing", VLF, 0.001),
]
# fmt: on

FAMILIES: dict[SignalKind, list[Family]] = {
    "counts": _COUNTS,
    "axes": _AXES,
    "rate": _RATE,
    "beats": _BEATS,
}


def _features_of(needs: SignalKind, family: Family) -> list[Feature]:
    return [
        Feature(f"{family.name}_{WINDOW_NAMES[window_s]}", needs, family, window_s)
        for window_s in family.windows_s
    ] or [Feature(family.name, needs, family, ALL[0])]


FEATURES: dict[str, Feature] = {
    feature.name: feature
    for needs, families in FAMILIES.items()
    for family in families
    for feature in _features_of(needs, family)
}
