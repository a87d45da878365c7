import numpy as np
import pandas as pd
import pytest
from scipy import signal

from wristsleep.core.recording import Acceleration, HeartRate, Motion, Ppg, Wrist
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.signals.preprocessing import preprocess_wrist
from wristsleep.simulation.night import Design, simulate_night


def reduced(**streams):
    return preprocess_wrist(Wrist(**streams), SignalSettings())


def shaken(time_s):
    """Bursts of 4 to 6 Hz, on a wrist that slowly turns."""
    bursts = np.maximum(np.sin(time_s / 17), 0) ** 4
    shake = bursts * (0.5 * np.sin(8.2 * np.pi * time_s) + 0.3 * np.sin(11.4 * np.pi * time_s))
    return np.column_stack([np.sin(time_s / 200), -0.3 + 0 * time_s, np.cos(time_s / 200) + shake])


def walch(xyz_g):
    """The sleep-accel definitions, for 50 Hz samples, written out with scipy."""
    rectified = np.abs(signal.filtfilt(*signal.butter(5, (3, 11), "band", fs=50), xyz_g[:, 2]))
    level = np.digitize(rectified, np.linspace(0, 5, 129)).reshape(-1, 15, 50).max(axis=2)
    posture = np.abs(xyz_g).reshape(-1, 15, 50, 3).max(axis=2).mean(axis=1)
    return np.maximum((level.sum(axis=1) - 18) * 3.07, 0), posture


def test_counts_and_posture_are_those_of_the_training_data():
    time_s = np.arange(2700 * 50) / 50
    xyz_g = shaken(time_s) + np.random.default_rng(0).normal(0, 0.01, (len(time_s), 3))
    motion = reduced(acceleration=Acceleration(1.5e9 + time_s, xyz_g)).motion
    counts, posture = walch(xyz_g)
    assert motion.time_s == pytest.approx(1.5e9 + np.arange(0, 2700, 15), abs=1e-6)
    assert np.mean(np.isclose(motion.counts, counts)) > 0.98
    assert motion.xyz_g == pytest.approx(posture, abs=1e-4)


@pytest.mark.parametrize("rate_hz", [20, 24.9, 32, 64, 100, 256])
def test_counts_do_not_depend_on_the_sampling_rate(rate_hz):
    time_s = np.arange(0, 600, 1 / rate_hz)
    counts, _ = walch(shaken(np.arange(600 * 50) / 50))
    motion = reduced(acceleration=Acceleration(time_s, shaken(time_s))).motion
    assert motion.counts == pytest.approx(counts, rel=0.08, abs=7)


def test_slow_sampling_still_tells_movement_from_rest_and_says_so():
    time_s = np.arange(600.0)
    wrist = reduced(acceleration=Acceleration(time_s, shaken(time_s)))
    assert np.corrcoef(wrist.motion.counts, walch(shaken(np.arange(30_000) / 50))[0])[0, 1] > 0.9
    assert "rough" in wrist.notes[0]


def test_a_gap_stays_a_gap_unless_the_device_declares_it_idle():
    time_s = np.arange(0, 600, 0.04)
    time_s = time_s[(time_s < 150) | (time_s >= 450)]
    gap = reduced(acceleration=Acceleration(time_s, shaken(time_s))).motion
    assert gap.time_s.tolist() == [*range(0, 150, 15), *range(450, 600, 15)]
    idle = reduced(acceleration=Acceleration(time_s, shaken(time_s), ((150, 450),))).motion
    assert len(idle.time_s) == 40
    assert not idle.counts[10:30].any()
    assert np.ptp(idle.xyz_g[10:30], axis=0) == pytest.approx(0)


def test_a_stray_stamp_does_not_fill_the_years_between():
    time_s = np.append(0, 1.5e9 + np.arange(0, 60, 0.04))
    assert len(reduced(acceleration=Acceleration(time_s, shaken(time_s))).motion.time_s) == 4


@pytest.fixture(scope="module")
def worn():
    return simulate_night(Design(hours=4, rate_hz=20, offset_s=0), seed=1).wrists[0].wrist


def taken_off(worn, minutes):
    """Return the streams with the device on a table from the first hour, and when that was."""
    rng, time_s = np.random.default_rng(0), worn.ppg.time_s
    off = (time_s > time_s[0] + 3600) & (time_s < time_s[0] + 3600 + 60 * minutes)
    xyz_g, light = worn.acceleration.xyz_g.copy(), worn.ppg.value.copy()
    xyz_g[off], light[off] = (
        rng.normal([0, 0, 1], 0.004, (off.sum(), 3)),
        rng.normal(900, 5, off.sum()),
    )
    return Acceleration(time_s, xyz_g), Ppg(time_s, light), time_s[off][[0, -1]]


def test_ten_pulseless_minutes_on_a_table_are_off_the_wrist(worn):
    acceleration, ppg, span_s = taken_off(worn, 10)
    (found_s,) = reduced(acceleration=acceleration, ppg=ppg).off_wrist
    assert found_s == pytest.approx(span_s, abs=45)


def test_an_accelerometer_alone_needs_longer_than_a_sleeper_lies_still(worn):
    assert reduced(acceleration=worn.acceleration).off_wrist == ()
    acceleration, _, span_s = taken_off(worn, 100)
    (found_s,) = reduced(acceleration=acceleration).off_wrist
    assert found_s == pytest.approx(span_s, abs=45)


def test_a_failed_ppg_does_not_make_sleep_off_wrist(worn):
    dead = Ppg(worn.ppg.time_s, 0 * worn.ppg.value)
    assert reduced(acceleration=worn.acceleration, ppg=dead).off_wrist == ()


def test_a_heart_rate_shows_that_a_motionless_device_is_worn():
    time_s = np.arange(0, 4 * 3600, 15.0)
    motion = Motion(time_s, 15, 0 * time_s)
    assert reduced(motion=motion).off_wrist == ((0, 4 * 3600),)
    assert (
        reduced(motion=motion, heart_rate=HeartRate(time_s[::40], np.full(24, 60))).off_wrist == ()
    )


@pytest.mark.parametrize(("turn_g", "spans"), [(0, ((0, 6 * 3600),)), (0.05, ())])
def test_knocks_on_the_table_are_not_wear_but_turns_of_the_wrist_are(turn_g, spans):
    time_s = np.arange(0, 6 * 3600, 15.0)
    moved = time_s % 3000 == 1500
    xyz_g = np.outer(1 - turn_g * np.cumsum(moved) + 0.3 * moved, [0, 0, 1])
    assert reduced(motion=Motion(time_s, 15, 50.0 * moved, xyz_g)).off_wrist == spans


def test_no_real_night_is_taken_for_non_wear_even_without_its_heart_rate(data):
    for path in data.glob("studies/sleep-accel/*/motion.csv"):
        time_s, counts, *xyz_g = pd.read_csv(path).to_numpy().T
        for posture in (np.column_stack(xyz_g), None):
            assert reduced(motion=Motion(time_s, 15, counts, posture)).off_wrist == ()


@pytest.mark.parametrize("xyz_g", [(0, 0, 0), (0.1, 0.2, 0.97)])
def test_a_dead_accelerometer_is_not_a_still_sleeper(xyz_g):
    time_s = np.arange(0, 4000, 0.1)
    dead = Acceleration(time_s, np.tile(np.array(xyz_g, float), (len(time_s), 1)))
    heart_rate = HeartRate(time_s[::50], 60 + np.sin(time_s[::50]))
    wrist = reduced(acceleration=dead, heart_rate=heart_rate)
    assert wrist.motion is None
    assert "never change" in wrist.notes[0]
