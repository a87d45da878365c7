import fastavro
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scripts.evaluate_beats import f1, galaxy_ppg, neurokit_pulses, still_f1
from wristsleep.core.recording import Acceleration, Beats, Ppg, Wrist
from wristsleep.core.settings import Settings
from wristsleep.io.devices import read_device_files
from wristsleep.signals.detectors import find_pulses
from wristsleep.signals.preprocessing import preprocess_wrist

SETTINGS = Settings()
BEATS_S = np.cumsum(0.9 + 0.018 * np.sin(np.arange(200) * 1.6))


def wave(time_s, beats_s=BEATS_S):
    """Pulses that rise fastest at about the beats, on a slow wave. Not the simulator's shape."""
    lag_s = np.maximum(time_s[:, None] - beats_s + 0.09, 0)
    pulse = (lag_s / 0.06) ** 3 * np.exp(-lag_s / 0.06) + 0.3 * np.exp(
        -(((lag_s - 0.5) / 0.1) ** 2)
    )
    return pulse.sum(axis=1) + 2 * np.sin(time_s / 3)


def clock(rate_hz=25.0):
    return np.arange(0, BEATS_S[-1] + 0.5, 1 / rate_hz)


def rmssd_ms(interval_s):
    return 1000 * np.sqrt(np.nanmean(np.diff(interval_s) ** 2))


@pytest.mark.parametrize("rate_hz", [16, 20, 24.9, 54.75, 256])
@pytest.mark.parametrize("gain", [1e-4, -5e4])
def test_pulses_are_timed_between_samples_at_any_rate_scale_and_polarity(rate_hz, gain):
    time_s = clock(rate_hz)
    found = find_pulses(Ppg(1.7e9 + time_s, gain * (wave(time_s) + 100)))
    assert f1(found.time_s - 1.7e9, BEATS_S) > 0.99
    assert rmssd_ms(found.interval_s) == pytest.approx(rmssd_ms(np.diff(BEATS_S)), abs=2.5)


@pytest.mark.parametrize(
    "fault", ["sampling", "logging", "dropped", "packets", "seconds", "blanks"]
)
def test_uneven_stamps_do_not_become_heart_rate_variability(fault):
    rng, time_s = np.random.default_rng(0), clock()
    jittered_s, kept = (
        time_s + rng.uniform(-0.018, 0.018, len(time_s)),
        rng.random(len(time_s)) > 0.05,
    )
    stamps_s, value = {
        "sampling": (jittered_s, wave(jittered_s)),
        "logging": (jittered_s, wave(time_s)),
        "dropped": (time_s[kept], wave(time_s[kept])),
        "packets": (time_s[::10].repeat(10)[: len(time_s)] + time_s % 0.4 / 500, wave(time_s)),
        "seconds": (np.floor(time_s), wave(time_s)),
        "blanks": (time_s, np.where(kept, wave(time_s), np.nan)),
    }[fault]
    found = find_pulses(Ppg(np.sort(stamps_s), value))
    assert f1(found.time_s, BEATS_S) > 0.98
    assert rmssd_ms(found.interval_s) == pytest.approx(rmssd_ms(np.diff(BEATS_S)), abs=4)


@pytest.mark.parametrize(
    "interval_s",
    [
        np.full(100, 1.7),
        np.full(300, 0.38),
        1.1 + 0.2 * np.sin(np.arange(150) * 1.7),
        np.random.default_rng(0).uniform(0.55, 1.1, 200),
    ],
    ids=["35 bpm", "158 bpm", "strong sinus arrhythmia", "fibrillation"],
)
def test_unusual_rhythms_are_followed(interval_s):
    beats_s = interval_s.cumsum()
    time_s = np.arange(0, beats_s[-1] + 0.3, 0.04)
    assert f1(find_pulses(Ppg(time_s, wave(time_s, beats_s))).time_s, beats_s) > 0.97


@pytest.mark.parametrize("kind", ["flat", "white", "brown", "flicker", "ramp", "stairs"])
def test_there_are_no_pulses_in_flat_or_noisy_signal(kind):
    noise = np.random.default_rng(1).normal(size=90_000)
    value = {
        "flat": np.full(len(noise), 2.0**21),
        "white": noise,
        "brown": noise.cumsum(),
        "flicker": np.round(noise / 5),
        "ramp": np.linspace(0, 1, len(noise)),
        "stairs": np.arange(len(noise)) // 24,
    }[kind]
    assert len(find_pulses(Ppg(np.arange(len(noise)) / 25, value)).time_s) == 0


@pytest.mark.parametrize("fault", ["noise", "flat", "gap", "motion"])
def test_a_spoilt_stretch_has_no_pulses_and_no_interval_spans_it(fault):
    rng, time_s = np.random.default_rng(2), clock()
    value, xyz_g = wave(time_s), np.tile([0.0, 0, 1], (len(time_s), 1))
    spoilt = (time_s > 60) & (time_s < 100)
    if fault == "motion":
        xyz_g[spoilt] += rng.normal(0, 0.4, (spoilt.sum(), 3))
    else:
        value[spoilt] = {"noise": rng.normal(size=spoilt.sum()), "flat": 1, "gap": np.nan}[fault]
    wrist = Wrist(acceleration=Acceleration(time_s, xyz_g), ppg=Ppg(time_s, value))
    beats = preprocess_wrist(wrist, SETTINGS.signals).beats
    assert not np.any((beats.time_s > 61.5) & (beats.time_s < 98.5))
    assert f1(beats.time_s, BEATS_S[(BEATS_S < 60) | (BEATS_S > 100)]) > 0.95
    assert np.nanmax(beats.interval_s) < 1


def test_running_neither_turns_the_signal_over_nor_gives_pulses():
    time_s = clock()
    strides = -8 * wave(time_s, np.arange(125, time_s[-1], 0.7)) * (time_s > 125)
    found_s = find_pulses(Ppg(time_s, wave(time_s) + strides)).time_s
    assert np.sum(found_s > 130) == 0
    assert np.abs(found_s[5:100, None] - BEATS_S).min(axis=1).max() < 0.05


def test_the_seams_between_blocks_lose_nothing():
    time_s = clock()
    plain, cut = (find_pulses(Ppg(time_s + at_s, wave(time_s))) for at_s in (0, 1111.1))
    assert cut.interval_s == pytest.approx(plain.interval_s, abs=1e-3, nan_ok=True)


def test_a_dead_ppg_gives_way_to_the_devices_own_beats():
    own = Beats(BEATS_S, np.diff(BEATS_S, prepend=np.nan))
    dead = Ppg(clock(), 0 * clock())
    assert np.array_equal(
        preprocess_wrist(Wrist(ppg=dead, beats=own), SETTINGS.signals).beats.time_s, BEATS_S
    )
    alone = preprocess_wrist(Wrist(ppg=dead), SETTINGS.signals)
    assert alone.beats is None
    assert "No pulse" in alone.notes[0]


@given(st.integers(0, 2**32), st.integers(0, 600), st.sampled_from([0.0, 0.001, 0.04, 0.3, 9.0]))
def test_any_samples_are_reduced_without_a_fault(seed, length, step_s):
    rng = np.random.default_rng(seed)
    time_s = np.cumsum(rng.choice([step_s, 0.04, 0.04, 0.04 * rng.integers(3)], length))
    values = rng.choice(
        [0, 1, rng.normal(), 1e9, np.nan, np.inf][: rng.integers(1, 7)], (length, 4)
    )
    raw = Wrist(acceleration=Acceleration(time_s, values[:, :3]), ppg=Ppg(time_s, values[:, 3]))
    wrist = preprocess_wrist(raw, SETTINGS.signals)
    assert wrist.beats is None
    assert wrist.motion is None or np.isfinite(wrist.motion.counts).all()


@pytest.mark.parametrize("name", ["P02", "P04"])
def test_galaxy_pulses_are_found_better_than_by_neurokits_best_method(data, name):
    person = data / "signals/galaxyppg" / name
    peer = still_f1(neurokit_pulses(person, "charlton"), person)
    assert still_f1(find_pulses(galaxy_ppg(person)).time_s, person) > peer > 0.8


def test_heart_rate_is_within_2_bpm_of_the_embraceplus_in_95_percent_of_still_epochs(data):
    paths = sorted((data / "devices/embraceplus-night").iterdir())
    vendor_ns = []
    for path in paths:
        with path.open("rb") as file:
            vendor_ns += next(fastavro.reader(file))["rawData"]["systolicPeaks"]["peaksTimeNanos"]
    vendor_s = np.unique(vendor_ns) / 1e9
    (raw,), _ = read_device_files(paths, SETTINGS.reading)
    wrist = preprocess_wrist(Wrist(acceleration=raw.acceleration, ppg=raw.ppg), SETTINGS.signals)

    def bpm(time_s, interval_s):
        return 60 / pd.Series(interval_s).groupby(time_s // 30).mean()

    counts = pd.Series(wrist.motion.counts).groupby(wrist.motion.time_s // 30).sum()
    error = bpm(wrist.beats.time_s, wrist.beats.interval_s) - bpm(vendor_s[1:], np.diff(vendor_s))
    close = error.reindex(counts.index[counts == 0]).abs() <= 2
    assert len(close) > 700
    assert close.mean() >= 0.95
