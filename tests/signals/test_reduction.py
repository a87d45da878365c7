"""Raw signals give the same results however they are cut, in memory that does not grow."""

import tracemalloc
from dataclasses import replace
from functools import partial
from itertools import pairwise

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.io.devices import exports
from wristsleep.batch.runner import run_batch
from wristsleep.core import limits
from wristsleep.core.clock import Clock
from wristsleep.core.recording import Acceleration, Ppg, Wrist
from wristsleep.core.settings import Settings
from wristsleep.core.settings.signals import SignalSettings
from wristsleep.core.threads import free_cores
from wristsleep.io.devices import read_devices
from wristsleep.io.study.reader import find_recordings, read_recording
from wristsleep.io.tables.archives import opened
from wristsleep.pipeline.reading import read_reduced
from wristsleep.signals.preprocessing import preprocess_wrist
from wristsleep.signals.reduction import StreamReducer, reduce_raw

SIGNALS = SignalSettings()


def raw_wrist(time_s, seed=0):
    random = np.random.default_rng(seed)
    phase = (1.1 * time_s + 0.3 * np.sin(time_s / 3)) % 1
    shaking = (time_s % 500 < 8)[:, None] * random.normal(0, 0.4, (len(time_s), 3))
    xyz_g = exports.acceleration_g(time_s / 100) + shaking
    return Wrist(
        acceleration=Acceleration(time_s, xyz_g),
        ppg=Ppg(time_s, 150 * phase**2 * np.exp(-9 * phase) + random.normal(0, 0.01, len(time_s))),
    )


@pytest.fixture(scope="module")
def whole():
    """An hour with uneven stamps, gaps of 3 s and 25 min, and declared idle time."""
    time_s = 1100 + np.cumsum(np.random.default_rng(0).uniform(0.03, 0.05, 90_000))
    time_s += 3 * (time_s > 1199) + 1500 * (time_s > 2390)
    wrist = raw_wrist(time_s)
    wrist = replace(wrist, acceleration=replace(wrist.acceleration, idle=((2393.0, 3000.0),)))
    return wrist, preprocess_wrist(wrist, SIGNALS)


def assert_same(found, expected):
    assert (found.off_wrist, found.notes) == (expected.off_wrist, expected.notes)
    assert found.signals.keys() == expected.signals.keys()
    for kind, signal in expected.signals.items():
        for name, values in vars(signal).items():
            assert_array_equal(getattr(found.signals[kind], name), values)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 90_000), max_size=40), st.booleans(), st.integers(1, 3))
def test_results_do_not_depend_on_the_cuts_the_order_of_kinds_or_the_threads(
    whole, cuts, in_turn, threads
):
    raw, expected = whole
    rows = [slice(*ends) for ends in pairwise(sorted([0, *cuts, 90_000]))]
    time_s, xyz_g, idle = raw.acceleration.time_s, raw.acceleration.xyz_g, raw.acceleration.idle
    moves = [Acceleration(time_s[each], xyz_g[each]) for each in rows]
    pulses = [Ppg(time_s[each], raw.ppg.value[each]) for each in rows]
    pieces = (
        [p for pair in zip(moves, pulses, strict=True) for p in pair] if in_turn else pulses + moves
    )
    reducer = StreamReducer(SIGNALS, threads)
    for piece in [*pieces, Acceleration(time_s[:0], xyz_g[:0], idle)]:
        reducer.add(piece)
    assert len(expected.beats.time_s) > 3000
    assert expected.motion.counts.any()
    assert_same(preprocess_wrist(reducer.finish(Wrist()), SIGNALS), expected)


def test_reduced_signals_move_to_another_clock_whole(whole):
    raw, expected = whole
    moved = reduce_raw(raw, SIGNALS).map_times(lambda time_s: time_s + 3600, Clock("unix"))
    found = preprocess_wrist(moved, SIGNALS)
    assert moved.span_s == tuple(end_s + 3600 for end_s in raw.span_s)
    assert_allclose(found.beats.time_s, expected.beats.time_s + 3600, rtol=0, atol=1e-9)
    assert_array_equal(found.motion.time_s, expected.motion.time_s + 3600)


def both_ways(path):
    (source,) = find_recordings(path, Settings().reading)
    (held,) = read_recording(source, Settings().reading).wrists
    (reduced,) = read_reduced(source, Settings()).wrists
    return held, reduced


@pytest.mark.parametrize("name", ["Axivity", "ActiGraph gt3x", "Empatica E4", "Wearable EDF"])
def test_an_export_reduced_as_it_is_read_equals_one_held_whole(name, tmp_path):
    held, reduced = both_ways(exports.WRITERS[name](tmp_path, 1500))
    assert (reduced.acceleration, reduced.ppg, reduced.span_s) == (None, None, held.span_s)
    assert_same(preprocess_wrist(reduced, SIGNALS), preprocess_wrist(held, SIGNALS))


def test_sessions_days_apart_and_named_out_of_order_are_still_never_held(tmp_path):
    header = b"MD\xfc\x03".ljust(1024, b"\xff")
    for name, first in (("a.cwa", 200_000), ("b.cwa", 0)):
        exports.saved(tmp_path / name, header + exports.cwa_sectors(first, first + 100))
    with opened([tmp_path]) as sources:
        (held,), _ = read_devices(sources, Settings().reading)
        (reduced,), _ = read_devices(sources, Settings().reading, partial(StreamReducer, SIGNALS))
    assert reduced.acceleration is None
    assert_same(preprocess_wrist(reduced, SIGNALS), preprocess_wrist(held, SIGNALS))


def test_parts_numbered_past_nine_are_still_never_held(tmp_path):
    for part in (8, 9, 10, 11):
        time_s = 120 * part + np.arange(3000) / 25
        rows = np.column_stack([time_s, np.sin(7 * time_s)])
        np.savetxt(tmp_path / f"ppg_{part}.csv", rows, "%.3f", ",", header="time,ppg", comments="")
    (source,) = find_recordings(tmp_path, Settings().reading)
    (wrist,) = read_reduced(source, Settings()).wrists
    assert wrist.ppg is None
    assert wrist.reduced_ppg.samples.sum() == 12_000


def test_memory_does_not_grow_with_the_recording_and_nothing_is_thinned(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HELD_SAMPLES", 1000)

    def peak_bytes(hours):
        (source,) = find_recordings(exports.axivity(tmp_path, hours * 3600), Settings().reading)
        tracemalloc.start()
        (wrist,) = read_reduced(source, Settings()).wrists
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (wrist.notes, len(wrist.reduced_acceleration.motion.time_s)) == ((), 240 * hours)
        return peak

    assert peak_bytes(16) < 1.2 * peak_bytes(4)


def test_only_work_that_runs_alone_may_use_more_cores():
    offered = partial(run_batch, lambda _: free_cores.get())
    assert offered([0], jobs=1) == [1]
    assert offered([0], jobs=2) == [min(2, joblib.cpu_count())]
    assert free_cores.get() == 1
