"""Pulse selection among the peaks of a PPG's slope, by template correlation and regularity.

Positions and periods are in samples. `rise` is the upright slope in units of its local size.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.signals.windows import moving_max, moving_mean, moving_quantile, odd_width

_PREDECESSORS = 6
_STIFFNESS = 4.0
_CLEAR_CORRELATION = 0.93
_SOUND_CORRELATION = 0.7
_NOISE_IRREGULARITY = 0.18
"""Interval irregularity: the mean change in log interval, among peaks chosen from noise."""
_NOISE_PERIOD_S = 0.55
"""The slope of noise mostly seems to repeat faster than this."""
_RECENT, _STEADY = 12, 0.07
_WEAK = ((50, 0.125), (200, 0.15))
"""Interval irregularity too low for noise, by the half-width in pulses of its mean."""


def clear_peaks(rise: Floats, rate_hz: float, position: Floats) -> Bools:
    """Mark the tall peaks whose template correlation is so high that they need not be regular."""
    index = np.round(position).astype(int)
    tall = rise[index] > 0.6 * moving_max(rise, odd_width(2, rate_hz))[index]
    clear = np.zeros(len(position), bool)
    if tall.sum() >= 5:
        shapes = _shapes(rise, position[tall] + rate_hz * np.linspace(-0.3, 0.45, 12)[:, None])
        alike = _template_correlation(shapes, 8)
        # Noise in a narrow band also looks like itself, but unlike a pulse it is symmetrical.
        skewed = moving_mean((shapes * shapes * shapes).sum(axis=0), 17, "mirror") > 0.17
        among_alike = moving_quantile(alike, 17, 0.3, "mirror") > _CLEAR_CORRELATION
        clear[tall] = among_alike & skewed & (alike > _SOUND_CORRELATION)
    return clear


def best_chain(position: Floats, reward: Floats, period: Floats) -> Ints:
    """Choose the peaks that earn most and best keep the period, by dynamic programming."""
    earlier = sliding_window_view(np.append(np.full(_PREDECESSORS, -1e9), position), _PREDECESSORS)
    stretch = np.log(np.maximum(position[:, None] - earlier[:-1], 0.1) / period[:, None])
    cost = _STIFFNESS * stretch**2
    # A long interval may be a true pause or a lost pulse, so its cost is bounded.
    gain = reward[:, None] - np.where(stretch > 0, np.minimum(cost, 1.5), cost)
    best = [0.0] * _PREDECESSORS
    # The last six totals are kept in names, which halves the time of the only loop over peaks.
    a, b, c, d, e, f = best
    for u, v, w, x, y, z in zip(*gain.T.tolist(), strict=True):
        a, b, c, d, e, f = b, c, d, e, f, max(a + u, b + v, c + w, d + x, e + y, f + z)
        best.append(f)
    totals = sliding_window_view(np.array(best), _PREDECESSORS)[:-1] + gain
    steps = (_PREDECESSORS - totals.argmax(axis=1)).tolist()
    chain, peak = [], len(steps) - 1 - int(np.argmax(best[:-4:-1]))
    while peak >= 0:
        chain.append(peak)
        peak -= steps[peak]
    return np.array(chain[::-1])


def accept_pulses(
    rise: Floats, rate_hz: float, position: Floats, period: Floats, size: Floats, clear: Bools
) -> tuple[Bools, Bools]:
    """Return which of a chain's peaks are pulses, and which are well enough shaped to be timed.

    Pulses are sure if they are clear, or steadier than chance could make them. The others must
    lie near sure ones, and resemble them in shape, size and period.
    """
    irregularity = np.full(len(position), _NOISE_IRREGULARITY)
    irregularity[1:-1] = np.minimum(np.abs(np.diff(np.log(np.diff(position)))), 0.3)
    recent = _mean_irregularity(irregularity, _RECENT)
    sure = _sure(irregularity, recent, clear, period > _NOISE_PERIOD_S * rate_hz)
    if not sure.any():
        return sure, sure

    def usual(values: Floats) -> Floats:
        return np.interp(
            position, position[sure], moving_quantile(values[sure], 41, 0.5, "mirror", step=5)
        )

    usual_period = usual(period)
    shapes = _shapes(rise, position + usual_period * np.linspace(-0.5, 0.5, 14)[:, None])
    correlation = _template_correlation(shapes, 40, np.where(sure, 1, 0.02).astype(np.float32))
    least = np.maximum(usual(correlation) - 0.3, 0.45)
    unlike = (moving_mean(correlation, 9, "mirror") < least) | (recent > 0.2)
    unlike |= (size > 5 * usual(size)) | (period < 0.7 * usual_period)
    resembles = ~_near(unlike, 1) & _near(sure, 200)
    pulse = resembles | (sure & (moving_mean(correlation, 3, "mirror") > least - 0.1))
    return pulse, correlation > _SOUND_CORRELATION


def _sure(irregularity: Floats, recent: Floats, clear: Bools, slow: Bools) -> Bools:
    sure = clear | (recent < _STEADY)
    for half_width, limit in _WEAK:
        # Pulses that are already sure must not hide a burst of noise among them.
        lasting = _mean_irregularity(np.where(sure, limit + 0.003, irregularity), half_width)
        sure |= (lasting < limit) & (recent < limit) & slow
    # In hours of noise, a few peaks are sure by luck.
    return sure & (np.convolve(sure, np.ones(61))[30:-30] >= min(20, len(sure) / 2))


def _mean_irregularity(irregularity: Floats, half_width: int) -> Floats:
    padded = np.pad(irregularity, half_width, constant_values=_NOISE_IRREGULARITY)
    return moving_mean(padded, 2 * half_width + 1, "mirror")[half_width:-half_width]


def _near(marks: Bools, half_width: int) -> Bools:
    return moving_max(marks.astype(float), 2 * half_width + 1) > 0


def _shapes(rise: Floats, at: Floats) -> Floats:
    """Return a column for each pulse: the slope at these positions, centred and of unit length."""
    at = np.clip(at, 0, len(rise) - 1.1).astype(np.float32)
    whole = np.floor(at)
    index = whole.astype(np.intp)
    shapes = rise.take(index) + (at - whole) * np.diff(rise).take(index)
    return _unit(shapes - shapes.mean(axis=0))


def _unit(shapes: Floats) -> Floats:
    return np.asarray(shapes / np.sqrt((shapes * shapes).sum(axis=0) + 1e-18))


def _template_correlation(shapes: Floats, half_width: int, weight: Floats | float = 1.0) -> Floats:
    """Return each shape's correlation with the weighted mean of its neighbours."""
    weighted = shapes * weight
    total = np.zeros((len(shapes), shapes.shape[1] + 2 * half_width + 1), np.float32)
    total[:, half_width + 1 : -half_width] = weighted
    total = total.cumsum(axis=1)
    others = total[:, 2 * half_width + 1 :] - total[:, : shapes.shape[1]] - weighted
    return np.asarray((shapes * _unit(others)).sum(axis=0))
