"""Choose the pulses among the peaks of a PPG's slope, and judge whether they are pulses at all.

Positions and periods are in samples. `rise` is the upright slope in units of its local size.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.signals.windows import running_max, running_mean, running_quantile

_PREDECESSORS = 6
_STIFFNESS = 4.0
_CLEAR_LIKENESS = 0.93
_SOUND_LIKENESS = 0.7
_NOISE_UNREST = 0.18
"""The mean change in log interval from one to the next, among peaks chosen from noise."""
_NOISE_PERIOD_S = 0.55
"""The slope of noise mostly seems to repeat faster than this."""
_RECENT, _STEADY = 12, 0.07
_WEAK = ((50, 0.125), (200, 0.15))
"""Unrest that noise does not reach, by the number of pulses either side that it is taken over."""


def clear_peaks(rise: Floats, rate_hz: float, position: Floats) -> Bools:
    """Mark the tall peaks that look so like their neighbours that no rhythm need vouch for them."""
    index = np.round(position).astype(int)
    tall = rise[index] > 0.6 * running_max(rise, round(rate_hz))[index]
    clear = np.zeros(len(position), bool)
    if tall.sum() >= 5:
        shapes = _shapes(rise, position[tall] + rate_hz * np.linspace(-0.3, 0.45, 12)[:, None])
        alike = _likeness(shapes, 8)
        # Noise in a narrow band also looks like itself, but unlike a pulse it is symmetrical.
        lopsided = running_mean((shapes * shapes * shapes).sum(axis=0), 8) > 0.17
        among_alike = running_quantile(alike, 8, share=0.3) > _CLEAR_LIKENESS
        clear[tall] = among_alike & lopsided & (alike > _SOUND_LIKENESS)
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


def judge(
    rise: Floats, rate_hz: float, position: Floats, period: Floats, size: Floats, clear: Bools
) -> tuple[Bools, Bools]:
    """Return which of a chain's peaks are pulses, and which are well enough shaped to be timed.

    Pulses are sure if they are clear, or steadier than chance could make them. The others must
    lie near sure ones, and resemble them in shape, size and period.
    """
    unrest = np.full(len(position), _NOISE_UNREST)
    unrest[1:-1] = np.minimum(np.abs(np.diff(np.log(np.diff(position)))), 0.3)
    recent = _mean_unrest(unrest, _RECENT)
    sure = _sure(unrest, recent, clear, period > _NOISE_PERIOD_S * rate_hz)
    if not sure.any():
        return sure, sure

    def usual(values: Floats) -> Floats:
        return np.interp(position, position[sure], running_quantile(values[sure], 20, step=5))

    usual_period = usual(period)
    shapes = _shapes(rise, position + usual_period * np.linspace(-0.5, 0.5, 14)[:, None])
    likeness = _likeness(shapes, 40, np.where(sure, 1, 0.02).astype(np.float32))
    least = np.maximum(usual(likeness) - 0.3, 0.45)
    unlike = (running_mean(likeness, 4) < least) | (recent > 0.2)
    unlike |= (size > 5 * usual(size)) | (period < 0.7 * usual_period)
    resembles = ~_near(unlike, 1) & _near(sure, 200)
    pulse = resembles | (sure & (running_mean(likeness, 1) > least - 0.1))
    return pulse, likeness > _SOUND_LIKENESS


def _sure(unrest: Floats, recent: Floats, clear: Bools, slow: Bools) -> Bools:
    sure = clear | (recent < _STEADY)
    for reach, limit in _WEAK:
        # Pulses that are already sure must not vouch for a burst of noise among them.
        lasting = _mean_unrest(np.where(sure, limit + 0.003, unrest), reach)
        sure |= (lasting < limit) & (recent < limit) & slow
    # In hours of noise, a few peaks are sure by luck.
    return sure & (np.convolve(sure, np.ones(61))[30:-30] >= min(20, len(sure) / 2))


def _mean_unrest(unrest: Floats, reach: int) -> Floats:
    return running_mean(np.pad(unrest, reach, constant_values=_NOISE_UNREST), reach)[reach:-reach]


def _near(marks: Bools, reach: int) -> Bools:
    return running_max(marks.astype(float), reach) > 0


def _shapes(rise: Floats, at: Floats) -> Floats:
    """Return a column for each pulse: the slope at these positions, centred and of unit length."""
    at = np.clip(at, 0, len(rise) - 1.1).astype(np.float32)
    whole = np.floor(at)
    index = whole.astype(np.intp)
    shapes = rise.take(index) + (at - whole) * np.diff(rise).take(index)
    return _unit(shapes - shapes.mean(axis=0))


def _unit(shapes: Floats) -> Floats:
    return shapes / np.sqrt((shapes * shapes).sum(axis=0) + 1e-18)


def _likeness(shapes: Floats, reach: int, weight: Floats | float = 1.0) -> Floats:
    """Return each shape's correlation with the weighted mean of those around it."""
    weighted = shapes * weight
    total = np.zeros((len(shapes), shapes.shape[1] + 2 * reach + 1), np.float32)
    total[:, reach + 1 : -reach] = weighted
    total = total.cumsum(axis=1)
    others = total[:, 2 * reach + 1 :] - total[:, : shapes.shape[1]] - weighted
    return (shapes * _unit(others)).sum(axis=0)
