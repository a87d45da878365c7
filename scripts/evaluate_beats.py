"""Measure pulse and R-peak detection, breathing rate and alignment, for docs/evidence/signals.md.

Usage: WRISTSLEEP_DATA=FOLDER python scripts/evaluate_beats.py
"""

import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations
from pathlib import Path

import neurokit2 as nk
import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Beats, HeartRate, Ppg, Psg, Segment, Wrist
from wristsleep.core.settings import Settings
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.io.edf.psg import read_psg
from wristsleep.signals.alignment import Alignment, align
from wristsleep.signals.breathing import breathing_rate
from wristsleep.signals.detectors import find_ecg_beats, find_pulses
from wristsleep.signals.ecg import find_r_peaks
from wristsleep.signals.preprocessing import preprocess_wrist
from wristsleep.signals.screening import screen_beats
from wristsleep.simulation.night import Design, simulate_night
from wristsleep.simulation.sensors import PULSE_TRANSIT_S

TOLERANCE_S = 0.15
SETTINGS = Settings()


def matches(found_s: Floats, true_s: Floats) -> int:
    """Count the true beats that are the nearest to a found one, and within the tolerance."""
    nearest = np.searchsorted((true_s[1:] + true_s[:-1]) / 2, found_s)
    return len(np.unique(nearest[np.abs(found_s - true_s[nearest]) <= TOLERANCE_S]))


def f1(found_s: Floats, true_s: Floats) -> float:
    return 2 * matches(found_s, true_s) / (len(found_s) + len(true_s))


def times(path: Path) -> Floats:
    return pd.read_csv(path)["time"].to_numpy()


def screened(time_s: Floats) -> Beats:
    return screen_beats(Beats(time_s, np.diff(time_s, prepend=np.nan)))


def galaxy_ppg(person: Path) -> Ppg:
    return Ppg(*pd.read_csv(person / "ppg.csv").to_numpy().T)


def still_f1(found_s: Floats, person: Path) -> float:
    """Return F1 over the still periods, with the chest strap's lag fitted in each."""
    chest_s, hits, total = times(person / "chest_beats.csv"), 0, 0
    for start_s, end_s in pd.read_csv(person / "still.csv").to_numpy():
        inside_s = found_s[(found_s >= start_s) & (found_s < end_s)]
        best, lag_s = max((matches(inside_s + t, chest_s), t) for t in np.arange(-6, 6, 0.02))
        hits += best
        total += len(inside_s) + np.sum((chest_s >= start_s + lag_s) & (chest_s < end_s + lag_s))
    return 2 * hits / total


def neurokit_pulses(person: Path, method: str) -> Floats:
    """Give the peer every help: upright PPG, and only the still periods."""
    ppg, found = galaxy_ppg(person), [np.empty(0)]
    for start_s, end_s in pd.read_csv(person / "still.csv").to_numpy():
        inside = (ppg.time_s >= start_s) & (ppg.time_s < end_s)
        rate_hz = round(1 / np.diff(ppg.time_s[inside]).mean())
        # Some methods raise on some periods, which then count as missed.
        with warnings.catch_warnings(action="ignore"), suppress(IndexError, ValueError):
            cleaned = nk.ppg_clean(-ppg.value[inside], rate_hz)
            found.append(
                ppg.time_s[inside][nk.ppg_findpeaks(cleaned, rate_hz, method)["PPG_Peaks"]]
            )
    return np.concatenate(found)


def ecg_f1(record: Path) -> tuple[float, float]:
    """Return wristsleep's F1 and that of NeuroKit2's default."""
    (ecg,) = read_psg(record / "ecg.edf", SETTINGS.reading).ecg
    true_s = times(record / "expert_beats.csv")
    peer = nk.ecg_findpeaks(nk.ecg_clean(ecg.value, ecg.rate_hz), ecg.rate_hz)["ECG_R_Peaks"]
    return f1(find_r_peaks([ecg]).time_s - ecg.start_s, true_s), f1(peer / ecg.rate_hz, true_s)


def breathing_errors(folder: Path) -> dict[str, float]:
    """Return the median absolute error over 30 s windows, from each kind of beat."""
    signals = pd.read_csv(folder / "bidmc_01_Signals.csv", skipinitialspace=True)
    annotators_s = pd.read_csv(folder / "bidmc_01_Breaths.csv").to_numpy().T / 125
    true = [
        np.mean([60 / np.diff(s[(s >= start) & (s < start + 30)]).mean() for s in annotators_s])
        for start in range(0, 480, 30)
    ]
    sources = {
        "ECG": find_r_peaks([Segment(0, 125, signals["II"].to_numpy())]),
        "PPG": find_pulses(Ppg(np.arange(len(signals)) / 125, signals["PLETH"].to_numpy())),
    }
    rates = {name: breathing_rate(screen_beats(b), 0, 480) for name, b in sources.items()}
    return {
        name: float(np.median(np.abs(np.nanmean(rate.reshape(-1, 30), axis=1) - true)))
        for name, rate in rates.items()
    }


def every_5_s(beats: Beats) -> HeartRate:
    """Return whole beats per minute over each 5 s, as a watch reports them."""
    known = np.isfinite(beats.interval_s)
    slot, member = np.unique(beats.time_s[known] // 5, return_inverse=True)
    mean_s = np.bincount(member, beats.interval_s[known]) / np.bincount(member)
    return HeartRate(5 * slot + 2.5 - mean_s / 2, np.round(60 / mean_s))


def aligned(wrist: Wrist, reference: Beats, start_s: float) -> Alignment | None:
    with suppress(WristsleepError):
        return align(wrist, Psg(start_s, 0), SETTINGS.signals, reference)
    return None


def clock_errors(nights: int) -> Iterator[tuple[str, float, float]]:
    rng = np.random.default_rng(0)
    for seed in range(nights):
        drift_ppm = rng.uniform(-1, 1) * (9000 if seed % 2 else 1000)
        design = Design(offset_s=rng.uniform(-43_200, 43_200), drift_ppm=drift_ppm)
        night = simulate_night(design, seed)
        truth, reference = night.wrists[0], find_ecg_beats(night.psg.ecg, SignalSettings())
        wrist = preprocess_wrist(truth.wrist, SETTINGS.signals)
        for kind, given in (
            ("PPG", wrist),
            ("heart rate", Wrist(heart_rate=every_5_s(wrist.beats))),
        ):
            found = align(given, night.psg, SETTINGS.signals, reference)
            offset_s = found.offset_s - PULSE_TRANSIT_S
            yield kind, abs(offset_s - truth.offset_s), abs(found.drift_ppm - truth.drift_ppm)


def main(data: Path) -> None:
    for person in sorted((data / "signals/galaxyppg").iterdir()):
        beats = screen_beats(find_pulses(galaxy_ppg(person)))
        print(f"{person.name}: pulse F1 {still_f1(beats.time_s, person):.3f}")
        for method in ("elgendi", "bishop", "charlton"):
            print(f"  NeuroKit2 {method} {still_f1(neurokit_pulses(person, method), person):.3f}")
        chest = screened(times(person / "chest_beats.csv"))
        found = align(Wrist(beats=beats), Psg(chest.time_s[0], 0), SETTINGS.signals, chest)
        print(f"  offset {found.offset_s:.2f} s, by beats: {found.by_beats}")

    scores = {record.name: ecg_f1(record) for record in sorted((data / "signals/mitdb").iterdir())}
    table = pd.DataFrame(scores, ["wristsleep", "NeuroKit2"])
    print("\nR-peak F1", table.assign(mean=table.mean(axis=1)).round(3), sep="\n")
    print("\nBreathing error, per minute:", breathing_errors(data / "signals/bidmc01"))

    errors = pd.DataFrame(clock_errors(20), columns=["from", "offset_s", "drift_ppm"])
    print("\nWorst clock error in 20 simulated nights", errors.groupby("from").max(), sep="\n")
    hearts = [screened(times(path)) for path in sorted(data.glob("studies/slpdb/*/beats.csv"))]
    kept = np.mean(np.isfinite(np.concatenate([heart.interval_s for heart in hearts])))
    print(f"\nslpdb: screening keeps {kept:.1%} of the intervals")
    for kind, pairs in (("own", [(h, h) for h in hearts]), ("another", [*permutations(hearts, 2)])):
        by_beats = sum(bool(aligned(Wrist(beats=a), b, 0)) for a, b in pairs)
        by_rate = sum(bool(aligned(Wrist(heart_rate=every_5_s(a)), b, 0)) for a, b in pairs)
        print(
            f"  {kind} record: of {len(pairs)}, {by_beats} align as beats, {by_rate} as heart rate"
        )


if __name__ == "__main__":
    main(Path(os.environ["WRISTSLEEP_DATA"]))
