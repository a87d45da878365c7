"""From one recording's signals to the features of each of its devices."""

import math
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from wristsleep.core.clock import check_overlap
from wristsleep.core.epoch_features import Columns, EpochFeatures
from wristsleep.core.errors import WristsleepError, explain
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.limits import check_duration
from wristsleep.core.recording import Beats, Psg, Recording, Wrist
from wristsleep.core.settings import Settings
from wristsleep.core.stages import Stage
from wristsleep.core.status import RecordingStatus
from wristsleep.features.catalogue import FEATURES
from wristsleep.features.compute import compute_features
from wristsleep.features.traces import in_blocks
from wristsleep.signals.alignment import Alignment, align
from wristsleep.signals.detectors import find_ecg_beats
from wristsleep.signals.preprocessing import preprocess_wrist

LOW_COVERAGE = 0.8


@dataclass(frozen=True, eq=False)
class DeviceResult:
    """One device's features, or else the `error` that stopped them."""

    device: str
    features: EpochFeatures | None = None
    alignment: Alignment | None = None
    coverage: float = math.nan
    """The share of epochs with heart data; with motion data, for a device that has no other."""
    notes: tuple[str, ...] = ()
    error: str = ""

    @property
    def status(self) -> RecordingStatus:
        """The device's row of `recordings.csv`."""
        if self.features is None:
            return RecordingStatus(self.device, message=self.error)
        message, coverage = " ".join(self.notes), round(self.coverage, 4)
        status = RecordingStatus(self.device, "ok", message, len(self.features), coverage)
        if self.alignment is None:
            return status
        return replace(
            status,
            offset_s=round(self.alignment.offset_s, 3),
            drift_ppm=round(self.alignment.drift_ppm, 2),
            alignment_score=round(self.alignment.score, 3),
        )


def recording_features(
    recording: Recording, settings: Settings, names: Collection[str] = FEATURES
) -> list[DeviceResult]:
    """Find beats, align the clocks and compute the named features. A device fails alone.

    If the caller keeps no reference to the recording, each signal is freed once it is screened.
    """
    r_peaks = cache(lambda psg: find_ecg_beats(psg.ecg, settings.signals))
    wrists, recording = deque(recording.wrists), replace(recording, wrists=())
    results = []
    while wrists:
        device = wrists[0].device
        try:
            results.append(_device_features(recording, wrists.popleft(), settings, names, r_peaks))
        except Exception as error:
            results.append(DeviceResult(device, error=explain(error)))
    return results


def _device_features(
    recording: Recording,
    wrist: Wrist,
    settings: Settings,
    names: Collection[str],
    r_peaks: Callable[[Psg], Beats],
) -> DeviceResult:
    psg, hypnogram = recording.psg, recording.hypnogram
    if not wrist.has_signal:
        raise WristsleepError(
            " ".join(wrist.notes) or "The files hold no samples. Export them again."
        )
    heart = wrist.has_heart
    first_s, last_s = wrist.span_s
    if wrist.motion:  # A long last bin reaches into further epochs.
        last_s = max(last_s, wrist.motion.time_s[-1] + wrist.motion.bin_s - EPOCH_S)
    wrist = preprocess_wrist(wrist, settings.signals)
    notes = [*wrist.notes, *(psg.notes if psg else ())]
    if not (wrist.beats or wrist.heart_rate or wrist.motion):
        raise WristsleepError(
            " ".join(["No usable heart or motion data. Check that the device was worn.", *notes])
        )
    alignment = None
    separate_psg = psg is not None and not psg.alone
    if psg and separate_psg and psg.ecg and heart:
        alignment = align(wrist, psg, settings.signals, reference=r_peaks(psg))
        wrist = alignment.apply(wrist)
        first_s, last_s = alignment.to_psg(np.array([first_s, last_s]))
    elif separate_psg:
        need = "heart data from the wrist" if psg and psg.ecg else "an ECG"
        notes.append(f"The PSG is matched by its timestamps; checking them would take {need}.")
    elif hypnogram and not psg:
        notes.append("The hypnogram is matched by its timestamps.")
    start_s, epochs = _grid(recording, first_s, last_s)
    wrist = replace(wrist, motion=wrist.motion and in_blocks(wrist.motion, start_s, epochs))
    time_s = start_s + EPOCH_S * np.arange(epochs)
    unscored = np.full(epochs, Stage.UNSCORED, np.int8)
    columns = {
        "epoch": np.arange(epochs),
        "time": time_s,
        "reference": hypnogram.at(time_s + EPOCH_S / 2) if hypnogram else unscored,
        **compute_features(wrist, start_s, epochs, names),
    }
    # Steps never count as covered, so beside heart data their lack is no news.
    motion = bool(wrist.motion and not (heart and wrist.motion.steps))
    coverage = _coverage(columns, {"heart": heart, "motion": motion})
    notes += [
        f"Low coverage: {signal} data in {share:.0%} of the epochs."
        for signal, share in coverage.items()
        if share < LOW_COVERAGE
    ]
    features = EpochFeatures(
        recording.name, recording.subject, columns, wrist.device, wrist.clock, recording.covariates
    )
    return DeviceResult(
        wrist.device, features, alignment, next(iter(coverage.values())), tuple(notes)
    )


def _grid(recording: Recording, first_s: float, last_s: float) -> tuple[float, int]:
    """Return the start and number of the epochs that cover the wrist data and the scoring."""
    origin_s = 0.0
    if hypnogram := recording.hypnogram:
        origin_s = hypnogram.start_s
        scored_s = _scored_span_s(hypnogram)
        check_overlap("hypnogram", scored_s, "wrist data", (first_s, last_s), hypnogram.clock)
        first_s, last_s = min(first_s, scored_s[0]), max(last_s, scored_s[1])
    check_duration(recording.name, last_s - first_s)
    first, last = (math.floor((time_s - origin_s) / EPOCH_S) for time_s in (first_s, last_s))
    return origin_s + EPOCH_S * first, last - first + 1


def _scored_span_s(hypnogram: Hypnogram) -> tuple[float, float]:
    """Return the middles of the first and the last scored epoch."""
    middle_s = hypnogram.time_s + hypnogram.epoch_s / 2
    scored = hypnogram.stages != Stage.UNSCORED
    first_s, last_s = (middle_s[scored] if scored.any() else middle_s)[[0, -1]]
    return first_s, last_s


def _coverage(columns: Columns, recorded: dict[str, bool]) -> dict[str, float]:
    """Return the share of epochs with data, for each signal that was recorded."""
    return {
        signal: float(np.mean(columns[f"quality_{signal}"] > 0))
        for signal, present in recorded.items()
        if present
    }
