from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from scripts.evaluate_beats import aligned, every_5_s, f1, galaxy_ppg, screened, times
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Beats, HeartRate, Segment, Wrist
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.signals.alignment import align
from wristsleep.signals.preprocessing import preprocess_wrist
from wristsleep.simulation.night import Design, simulate_night
from wristsleep.simulation.sensors import PULSE_TRANSIT_S

SETTINGS = SignalSettings()


@cache
def night(hours=3.0, offset_s=-25_000.0, drift_ppm=-1000.0, seed=0):
    made = simulate_night(Design(hours, 0, 20, offset_s, drift_ppm), seed)
    return made, preprocess_wrist(made.wrists[0].wrist, SETTINGS)


def part(beats, rows):
    return Beats(beats.time_s[rows], beats.interval_s[rows])


@pytest.mark.parametrize("clock", [(3.0, -25_000.0, -1000.0), (1, 3e7, 1000), (0.1, 0.4, 35)])
def test_offset_is_within_a_tenth_of_a_second_and_drift_within_5_ppm(clock):
    made, wrist = night(*clock)
    found = align(wrist, made.psg, SETTINGS)
    assert found.by_beats
    assert found.offset_s - PULSE_TRANSIT_S == pytest.approx(clock[1], abs=0.1)
    assert found.drift_ppm == pytest.approx(clock[2], abs=5)


@pytest.mark.parametrize("drift_ppm", [1300, -2500, 8333, -8333])
def test_a_drift_of_up_to_30_s_an_hour_aligns_by_default(drift_ppm):
    reference = screened(night()[0].physiology.beats_s)
    pace = 1 + drift_ppm / 1e6
    beats = Beats(700 + pace * reference.time_s, pace * reference.interval_s)
    for wrist, error_ppm in ((Wrist(beats=beats), 1), (Wrist(heart_rate=every_5_s(beats)), 50)):
        found = aligned(wrist, reference, 0)
        assert found.offset_s == pytest.approx(700, abs=0.6)
        assert found.drift_ppm == pytest.approx(drift_ppm, abs=error_ppm)


def test_heart_rate_once_a_minute_is_given_no_false_drift(data):
    heart = screened(times(sorted(data.glob("studies/slpdb/*/beats.csv"))[1]))
    rate = every_5_s(heart)
    minutes, member, size = np.unique(rate.time_s // 60, return_inverse=True, return_counts=True)
    sparse = HeartRate(60 * minutes + 30, np.bincount(member, rate.bpm) / size)
    found = aligned(Wrist(heart_rate=sparse), heart, 0)
    assert (found.offset_s, found.drift_ppm) == pytest.approx((0, 0), abs=1)


def test_an_aligned_wrist_has_its_pulses_on_the_r_peaks():
    made, wrist = night()
    found = align(wrist, made.psg, SETTINGS)
    moved = found.apply(
        replace(wrist, off_wrist=((wrist.motion.time_s[0], wrist.motion.time_s[9]),))
    )
    assert f1(moved.beats.time_s - made.psg.start_s, made.physiology.beats_s) > 0.95
    assert moved.motion.time_s[0] == pytest.approx(made.psg.start_s - 30, abs=15)
    assert moved.off_wrist == ((moved.motion.time_s[0], moved.motion.time_s[9]),)
    assert moved.clock == made.psg.clock
    assert np.nanmedian(np.abs(found.ecg_bpm - found.wrist_bpm)) < 0.5


def test_heart_rate_every_5_s_is_enough():
    made, wrist = night()
    found = align(Wrist(heart_rate=every_5_s(wrist.beats)), made.psg, SETTINGS)
    assert not found.by_beats
    assert found.drift_ppm == pytest.approx(-1000, abs=45)  # Half a second in these three hours.
    assert found.offset_s == pytest.approx(-25_000, abs=0.5)


def test_a_partial_overlap_is_enough():
    made, wrist = night()
    (ecg,) = made.psg.ecg
    early = replace(made.psg, ecg=(replace(ecg, value=ecg.value[: 200 * 6000]),))
    late = part(wrist.beats, wrist.beats.time_s > wrist.beats.time_s[0] + 4500)
    found = align(Wrist(beats=late), early, SETTINGS)
    assert found.offset_s - PULSE_TRANSIT_S == pytest.approx(-25_000, abs=0.1)


def test_another_persons_psg_fails_with_that_reason():
    with pytest.raises(WristsleepError, match="different people or nights"):
        align(night()[1], night(1, 0, 0, seed=5)[0].psg, SETTINGS)


def test_another_part_of_the_same_persons_night_does_not_match():
    beats = night()[1].beats
    assert aligned(Wrist(beats=part(beats, slice(5000))), part(beats, slice(5000, None)), 0) is None


@pytest.mark.parametrize("jump_s", [-40, 3600])
def test_a_clock_that_is_reset_in_the_night_fails(jump_s):
    made, wrist = night()
    beats = wrist.beats
    before, after = (beats.time_s - beats.time_s[0] < 7000), (beats.time_s - beats.time_s[0] > 7050)
    reset = part(replace(beats, time_s=beats.time_s + jump_s * after), before | after)
    with pytest.raises(WristsleepError, match="clock jumps"):
        align(Wrist(beats=reset), made.psg, SETTINGS)


def test_too_few_beats_fail_with_the_side_that_lacks_them():
    made, wrist = night()
    noise = (Segment(0, 200, np.random.default_rng(0).normal(size=100_000)),)
    with pytest.raises(WristsleepError, match="channel 'ECG' shows too few"):
        align(wrist, replace(made.psg, ecg=noise), SETTINGS)
    with pytest.raises(WristsleepError, match="wrist data hold too few"):
        align(Wrist(), made.psg, SETTINGS)


@pytest.mark.parametrize(("name", "other"), [("P02", "P04"), ("P04", "P02")])
def test_a_galaxy_watch_aligns_with_its_own_chest_strap_only(data, name, other):
    folder = data / "signals/galaxyppg"
    wrist = preprocess_wrist(Wrist(ppg=galaxy_ppg(folder / name)), SETTINGS)
    own, wrong = (screened(times(folder / person / "chest_beats.csv")) for person in (name, other))
    found = aligned(wrist, own, own.time_s[0])
    assert found.by_beats
    assert found.offset_s == pytest.approx(-3.5, abs=0.3)
    assert aligned(wrist, wrong, wrong.time_s[0]) is None


def test_apnoea_cycles_do_not_make_strangers_match(data):
    hearts = [screened(times(path)) for path in sorted(data.glob("studies/slpdb/*/beats.csv"))]
    for one, other in pairwise(hearts):
        assert aligned(Wrist(beats=one), other, 0) is None
        assert aligned(Wrist(heart_rate=every_5_s(one)), other, 0) is None
        assert aligned(Wrist(beats=one), one, 0).offset_s == pytest.approx(0, abs=0.01)
