"""Clock offset and drift between two records of one heart, by cross-correlation."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.recording import Beats, HeartRate
from wristsleep.signals.sampling import fast_fft_size
from wristsleep.signals.windows import moving_mean

STEP_S = 2.0
"""Of the traces that are searched."""
LEAST_OVERLAP_S = 120.0
USUAL_DRIFT = 1e-3
"""Clocks with a crystal stay well within this. Loggers that count samples may not."""

_DRIFT_NEEDS_READINGS = 400
"""With fewer than this, heart rate alone cannot tell drift from noise, unless it is
great and adds up to more than the time between two readings."""
_SEARCH_S = 3.0
_BIN_S = 0.03
_MATCH_S = 0.08
_MOST_VOTERS = 2000


@dataclass(frozen=True)
class ClockMap:
    """Wrist time as `offset_s + (1 + drift) * PSG time`, both counted from the PSG's start."""

    offset_s: float
    drift: float

    def to_wrist(self, psg_s: Floats) -> Floats:
        """Return what the wrist clock showed at these PSG times."""
        return self.offset_s + (1 + self.drift) * psg_s

    def to_psg(self, wrist_s: Floats) -> Floats:
        """Return what the PSG clock showed at these wrist times."""
        return (wrist_s - self.offset_s) / (1 + self.drift)

    def moved(self, lag_s: float, drift: float, about_s: float) -> "ClockMap":
        """Return the line shifted, and turned about a PSG time."""
        return ClockMap(float(self.offset_s + lag_s - drift * about_s), float(self.drift + drift))


@dataclass(frozen=True, eq=False)
class RateTrace:
    """Detrended heart rate, every `STEP_S`, of about unit size. It is 0 where unknown."""

    time_s: Floats
    detrended_rate: Floats

    def at(self, time_s: Floats) -> Floats:
        """Return the detrended rate at any times."""
        return np.interp(time_s, self.time_s, self.detrended_rate, left=0, right=0)


def search(ecg: RateTrace, wrist: RateTrace, most_drift: float) -> tuple[ClockMap, float]:
    """Cross-correlate at every lag and drift; return the best, and its z-score."""
    span_s = min(np.ptp(ecg.time_s), np.ptp(wrist.time_s))
    turns = round(most_drift * span_s / STEP_S)
    since_s = np.arange(int(len(ecg.detrended_rate) * (1 + most_drift)) + 1) * STEP_S
    size = fast_fft_size(len(since_s) + len(wrist.detrended_rate))
    spectrum, power = (
        np.fft.rfft(v.astype(np.float32), size)
        for v in (wrist.detrended_rate, wrist.detrended_rate**2)
    )

    def correlated(transform: NDArray[np.complexfloating], values: Floats) -> Floats:
        return np.fft.irfft(transform * np.fft.rfft(values.astype(np.float32), size).conj(), size)

    best, height = ClockMap(0, 0), 0.0
    for drift in np.arange(-turns, turns + 1) * most_drift / max(turns, 1):
        stretched = ecg.at(ecg.time_s[0] + since_s / (1 + drift))
        # What chance gives at a lag grows with the root of how much of the two traces overlaps.
        overlap = correlated(power, stretched**2)
        enough = overlap > LEAST_OVERLAP_S / STEP_S / 2
        match = np.where(enough, correlated(spectrum, stretched), 0) / np.sqrt(
            np.maximum(overlap, 1)
        )
        if match.max() > height:
            lag, height = int(match.argmax()), float(match.max())
            lag -= size * (lag >= len(wrist.detrended_rate))
            best = ClockMap(wrist.time_s[0] + lag * STEP_S - (1 + drift) * ecg.time_s[0], drift)
    return best, height / _null_sd(ecg.detrended_rate, wrist.detrended_rate) if height else 0.0


def _null_sd(first: Floats, second: Floats) -> float:
    """Return the SD of the weighted correlation of unrelated traces, by Bartlett's formula."""
    lags = range(1, min(60, len(first), len(second)))
    one, other = (np.array([v[k:] @ v[:-k] for k in lags]) / (v @ v) for v in (first, second))
    return float(np.sqrt(max(1 + 2 * one @ other, 1)))


def refine_by_rate(
    ecg: HeartRate, readings: HeartRate, line: ClockMap, most_drift: float
) -> ClockMap:
    """Move the line until the ECG best predicts each step from one wrist reading to the next."""
    spacing_s = float(np.median(np.diff(readings.time_s)))
    shared = np.abs(_nearest(ecg.time_s, line.to_psg(readings.time_s))[1]) < _SEARCH_S
    time_s, bpm = readings.time_s[shared], readings.bpm[shared]
    if len(time_s) < 10:
        return line
    adjacent = np.diff(time_s) < 2 * spacing_s
    middle_s, half_s = float(line.to_psg(time_s).mean()), float(np.ptp(time_s)) / 2
    plain_drift = abs(line.drift) > max(USUAL_DRIFT, spacing_s / (2 * half_s))
    if len(time_s) < _DRIFT_NEEDS_READINGS and not plain_drift:
        line, most_drift = line.moved(0, -line.drift, middle_s), 0
    # Devices average in unknown ways, so breathing cannot be predicted and is smoothed away.
    grid_s = np.arange(ecg.time_s[0], ecg.time_s[-1], 0.5)
    smooth_bpm = moving_mean(np.interp(grid_s, ecg.time_s, ecg.bpm), 7, "mirror")
    smooth_bpm = moving_mean(smooth_bpm, 2 * round(spacing_s - 1) + 1, "mirror")

    def steps(rate_bpm: Floats) -> Floats:
        bounded = np.tanh(np.diff(rate_bpm)[adjacent] / 10)
        return np.asarray(bounded / np.sqrt(bounded @ bounded + 1e-9))

    observed = steps(bpm)

    def fit(trial: ClockMap) -> float:
        return float(observed @ steps(np.interp(trial.to_psg(time_s), grid_s, smooth_bpm)))

    for step_s in max(STEP_S, spacing_s / 6) * 0.65 ** np.arange(11):
        moves = product((0, -step_s, step_s), repeat=2)
        trials = [line.moved(lag_s, turn_s / half_s, middle_s) for lag_s, turn_s in moves]
        line = max((t for t in trials if abs(t.drift) <= 1.1 * most_drift), key=fit)
    return line


def refine_by_beats(
    ecg: Beats, wrist: Beats, line: ClockMap, most_drift: float
) -> tuple[ClockMap, float]:
    """Pair each pulse with its R peak and fit the line to the pairs.

    Also return a z-score for paired intervals lengthening and shortening together; this is
    0 unless most pulses found an R peak.
    """
    ecg_turn, wrist_turn = (np.nan_to_num(np.sign(np.diff(b.interval_s))) for b in (ecg, wrist))
    r_s, pulse_s = ecg.time_s[1:][ecg_turn != 0], wrist.time_s[1:][wrist_turn != 0]
    ecg_turn, wrist_turn = ecg_turn[ecg_turn != 0], wrist_turn[wrist_turn != 0]
    if min(len(r_s), len(pulse_s)) < 2:
        return line, 0.0
    shared = np.abs(_nearest(r_s, line.to_psg(pulse_s))[1]) < _SEARCH_S
    pulse_s, wrist_turn = pulse_s[shared], wrist_turn[shared]
    if len(pulse_s) < 60:
        return line, 0.0
    voters = slice(None, None, 1 + len(pulse_s) // _MOST_VOTERS)
    line = _vote(r_s, ecg_turn, pulse_s[voters], wrist_turn[voters], line, most_drift)
    for _ in range(3):
        partner, lag_s = _nearest(r_s, line.to_psg(pulse_s))
        paired = np.abs(lag_s) < _MATCH_S
        if paired.sum() < 30:
            return line, 0.0
        time_s = r_s[partner[paired]]
        drift, shift_s = np.polyfit(time_s - time_s.mean(), lag_s[paired], 1)
        line = line.moved(shift_s, drift if most_drift else 0, time_s.mean())
    together = (ecg_turn[partner] * wrist_turn)[paired].sum() / np.sqrt(paired.sum())
    return line, float(together) if paired.mean() > 0.5 else 0.0


def _vote(
    r_s: Floats,
    ecg_turn: Floats,
    pulse_s: Floats,
    wrist_turn: Floats,
    line: ClockMap,
    most_drift: float,
) -> ClockMap:
    """Let each pulse vote for the lags to the R peaks around it, if their intervals turn alike."""
    seen_s = line.to_psg(pulse_s)
    partners = np.clip(np.searchsorted(r_s, seen_s)[:, None] + np.arange(-5, 5), 0, len(r_s) - 1)
    lag_s = seen_s[:, None] - r_s[partners]
    votes = (np.abs(lag_s) < _SEARCH_S) & (ecg_turn[partners] == wrist_turn[:, None])
    middle_s, half_s = float(seen_s.mean()), float(np.ptp(seen_s)) / 2
    lag_s, since_s = lag_s[votes], r_s[partners[votes]] - middle_s
    drifts = np.arange(-_SEARCH_S, _SEARCH_S, _BIN_S) / half_s
    best, most = line, 0
    for drift in (0, *drifts[np.abs(line.drift + drifts) <= 1.1 * most_drift]):
        bins = np.maximum((lag_s - drift * since_s + 3 * _SEARCH_S) / _BIN_S, 0).astype(np.intp)
        tally = np.convolve(np.bincount(bins, minlength=3), (1, 2, 1), "same")
        if tally.max() > most:
            shift_s = (tally.argmax() + 0.5) * _BIN_S - 3 * _SEARCH_S
            best, most = line.moved(shift_s, drift, middle_s), tally.max()
    return best


def _nearest(r_s: Floats, seen_s: Floats) -> tuple[Ints, Floats]:
    """Return the R peak nearest to each time, and how long after it that time is."""
    partner = np.searchsorted((r_s[1:] + r_s[:-1]) / 2, seen_s)
    return partner, seen_s - r_s[partner]
