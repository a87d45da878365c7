"""R peaks in an ECG of either polarity."""

from collections.abc import Iterable

import numpy as np

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.core.recording import Beats, Segment
from wristsleep.signals.sampling import BLOCK_S, MARGIN_S, band_pass, block_means, parabolic_offset
from wristsleep.signals.windows import moving_max, moving_mean, moving_quantile, odd_width

SLOWEST_HZ, _WORKING_HZ = 30, 100
_BAND_HZ = (6.0, 28.0)
_REFRACTORY_S = 0.2
_THRESHOLD = 0.4
_DISTINCT = 6
_LEAST_CONTRAST = 3.0
"""Of QRS complexes over the quiet between them. Noise alone stays below this."""


def find_r_peaks(ecg: Iterable[Segment]) -> Beats:
    """Return the beats, unscreened. There are none where the lead is flat or holds only noise."""
    times = [np.empty(0), *(segment.start_s + _segment_peaks(segment) for segment in ecg)]
    intervals = [np.diff(time_s, prepend=np.nan) for time_s in times]
    return Beats(np.concatenate(times), np.concatenate(intervals))


def _segment_peaks(segment: Segment) -> Floats:
    factor = max(1, int(segment.rate_hz // _WORKING_HZ))
    rate_hz = segment.rate_hz / factor
    size, margin = (factor * int(seconds * rate_hz) for seconds in (BLOCK_S, MARGIN_S))
    parts, upright = [np.empty((0, 2))], 0.0
    for first in range(0, len(segment.value), size):
        low = max(first - margin, 0)
        raw = np.nan_to_num(block_means(segment.value[low : first + size + margin], factor))
        if len(raw) < 2 * rate_hz or rate_hz < SLOWEST_HZ:
            continue
        trace = band_pass(raw, rate_hz, _BAND_HZ, order=2)
        complexes = _complexes(trace, rate_hz)
        complexes = complexes[(low + factor * complexes) // size == first // size]
        tops, top_heights = _extremes(trace, complexes, rate_hz)
        dips, dip_depths = _extremes(-trace, complexes, rate_hz)
        # One polarity serves throughout, since switching between R and S would add jitter.
        upright += np.sign(1.2 * top_heights - dip_depths).sum()
        parts.append(low + factor * np.column_stack([tops, dips]) + (factor - 1) / 2)
    return np.unique(np.concatenate(parts)[:, int(upright < 0)]) / segment.rate_hz


def _complexes(trace: Floats, rate_hz: float) -> Ints:
    """Return the middle of each QRS complex: a burst of steep slopes that stands out nearby."""
    energy = moving_mean(np.square(np.gradient(trace)), odd_width(0.1, rate_hz), "mirror")
    burst = np.sqrt(np.maximum(energy.astype(np.float32), 0))
    peaks = np.flatnonzero(burst == moving_max(burst, odd_width(2 * _REFRACTORY_S, rate_hz)))
    # What is left of a flat lead is the rounding error of the filter.
    peaks = peaks[burst[peaks] > 1e-3 * burst.max()]
    peaks = peaks[np.diff(peaks, prepend=-rate_hz) > _REFRACTORY_S * rate_hz]

    second = round(rate_hz)
    seconds = np.sort(burst[: len(burst) // second * second].reshape(-1, second))
    usual = moving_quantile(moving_max(seconds[:, -1], 3), 11, 0.3, "mirror")
    # In a pause of several seconds, that would be the height of the noise.
    usual = np.maximum(usual, 0.3 * moving_quantile(usual, 41, 0.5, "mirror"))
    quiet = moving_quantile(seconds[:, second // 4], 5, 0.5, "mirror")
    contrast = moving_quantile(usual / np.maximum(quiet, 1e-30), 11, 0.5, "mirror")
    at = np.minimum(peaks // second, len(seconds) - 1)
    height = (burst[peaks] - quiet[at]) / np.maximum(usual - quiet, 1e-30)[at]
    height[contrast[at] < _LEAST_CONTRAST] = 0
    chosen = _beats(peaks / rate_hz, height, burst[peaks] > _DISTINCT * quiet[at])
    return np.asarray(peaks[chosen])


def _beats(time_s: Floats, height: Floats, distinct: Bools) -> Bools:
    """Choose among the peaks by height, and settle the doubtful ones by rhythm."""
    chosen = height > _THRESHOLD
    if chosen.sum() < 3:
        return chosen
    index = np.flatnonzero(chosen)
    steps_s = np.diff(time_s[index])
    t_waves = (steps_s < 0.36) & (height[index[1:]] < 0.55 * height[index[:-1]])
    chosen[index[1:][t_waves]] = False
    for _ in range(2):
        chosen[_extra_peaks(time_s, height, np.flatnonzero(chosen))] = False
    for _ in range(3):
        chosen[_search_back(time_s, height, distinct, np.flatnonzero(chosen))] = True
    return chosen


def _extra_peaks(time_s: Floats, height: Floats, beats: Ints) -> Ints:
    """Return the weak peaks that split what would be one ordinary interval."""
    steps_s = np.diff(time_s[beats])
    splits = steps_s[:-1] + steps_s[1:] < 1.25 * moving_quantile(steps_s, 21, 0.6, "mirror")[1:]
    weak = height[beats[1:-1]] < np.minimum(height[beats[:-2]], height[beats[2:]])
    return beats[1:-1][splits & weak]


def _search_back(time_s: Floats, height: Floats, distinct: Bools, beats: Ints) -> Ints:
    """Return the best lesser peak in each interval that is long enough to hide a beat."""
    if len(beats) < 3:
        return beats
    steps_s = np.diff(time_s[beats])
    usual_s = moving_quantile(steps_s, 21, 0.5, "mirror")
    peaks = np.arange(beats[0], beats[-1])
    gap = np.searchsorted(beats, peaks, "right") - 1
    clear_s = np.minimum(time_s[peaks] - time_s[beats[gap]], time_s[beats[gap + 1]] - time_s[peaks])
    fits = (steps_s > 1.55 * usual_s)[gap] & (clear_s > 0.5 * usual_s[gap])
    fits &= height[peaks] > np.where(distinct[peaks], _THRESHOLD / 4, _THRESHOLD / 3)
    # Between large ectopic beats, normal ones are small, but too far from both to be P or T waves.
    fits |= distinct[peaks] & (height[peaks] > _THRESHOLD / 2) & (clear_s > 0.42)
    order = np.argsort(-height[peaks[fits]], kind="stable")
    return peaks[fits][order][np.unique(gap[fits][order], return_index=True)[1]]


def _extremes(trace: Floats, complexes: Ints, rate_hz: float) -> tuple[Floats, Floats]:
    """Return where the trace is highest in each complex, between samples, and how high."""
    half_width = round(0.06 * rate_hz)
    around = np.clip(complexes[:, None] + np.arange(-half_width, half_width + 1), 1, len(trace) - 2)
    top = around[np.arange(len(around)), trace[around].argmax(axis=1)]
    return top + parabolic_offset(trace[top - 1], trace[top], trace[top + 1]).astype(float), trace[
        top
    ]
