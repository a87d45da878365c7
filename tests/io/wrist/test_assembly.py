"""One signal gives one wrist, whichever way it comes in."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.io.devices import exports
from wristsleep.core.clock import Clock
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.recording import Acceleration, Ppg, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.study.reader import find_recordings, read_recording, read_wrists
from wristsleep.io.wrist import rows
from wristsleep.io.wrist.assembly import assemble
from wristsleep.io.wrist.plain import wrist_from_frames

SETTINGS = ReadingSettings()
TIME_S = 1.7e9 + np.arange(60_000) / 25
PULSE = 3e9 + np.sin(TIME_S - TIME_S[0]).round(2)
LOG = pd.DataFrame({"time": TIME_S, "ppg": PULSE})


class Collector:
    """A reducer that keeps what it is given."""

    def __init__(self):
        self.pieces = []

    def add(self, piece):
        self.pieces.append(piece)

    def finish(self, wrist):
        kind = "ppg" if isinstance(self.pieces[0], Ppg) else "acceleration"
        arrays = [
            np.concatenate(a)
            for a in zip(*(list(vars(p).values())[:2] for p in self.pieces), strict=True)
        ]
        signal = type(self.pieces[0])(*arrays)
        return replace(wrist, notes=(f"{len(self.pieces)} pieces",), **{kind: signal})


def reduced(path, settings=SETTINGS):
    return read_recording(find_recordings(path, settings)[0], settings, reducer=Collector).wrists[0]


def test_a_file_its_parts_a_frame_and_a_devices_pieces_give_one_signal(tmp_path):
    LOG.to_csv(tmp_path / "ppg.csv", index=False)
    (tmp_path / "parts").mkdir()
    LOG[:20_100].to_csv(tmp_path / "parts/ppg_1.csv", index=False)
    LOG[20_000:].to_csv(tmp_path / "parts/ppg_2.csv", index=False)
    cuts = (slice(0, 20_100), slice(20_000, None))
    pieces = [(at, Wrist(ppg=Ppg(TIME_S[cut], PULSE[cut]))) for at, cut in enumerate(cuts)]
    for wrist in (
        *read_wrists(tmp_path / "ppg.csv", SETTINGS),
        *read_wrists(tmp_path / "parts", SETTINGS),
        wrist_from_frames({"ppg": LOG}, SETTINGS),
        assemble("device", pieces, SETTINGS),
        assemble("device", pieces, SETTINGS, Collector),
    ):
        np.testing.assert_array_equal(wrist.ppg.time_s, TIME_S)
        np.testing.assert_array_equal(wrist.ppg.value, PULSE)


@pytest.mark.parametrize("order", ["rising", "a late part", "whole seconds"])
def test_a_long_log_reaches_a_reducer_in_pieces_or_else_is_read_whole(tmp_path, monkeypatch, order):
    monkeypatch.setattr(rows, "CHUNK_ROWS", 1000)
    log = {
        "rising": LOG,
        "a late part": pd.concat([LOG[10_000:], LOG[:10_000]]),
        "whole seconds": LOG.assign(time=np.floor(TIME_S)),
    }[order]
    log.to_csv(tmp_path / "ppg.csv", index=False)
    wrist = reduced(tmp_path)
    np.testing.assert_allclose(wrist.ppg.time_s, TIME_S, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(wrist.ppg.value, PULSE)
    assert order != "rising" or int(wrist.notes[0].removesuffix(" pieces")) > 1


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_devices_files_give_one_signal_with_a_reducer_or_without(tmp_path, names):
    for name, sectors in zip(names, ((0, 50), (100, 150)), strict=True):
        content = b"MD\xfc\x03".ljust(1024) + exports.cwa_sectors(*sectors)
        exports.saved(tmp_path / "night" / f"{name}.cwa", content)
    exports.saved(tmp_path / "night/hypnogram.csv", b"")
    source = find_recordings(tmp_path / "night", SETTINGS)[0]
    held, passed = (read_recording(source, SETTINGS, False, r).wrists[0] for r in (None, Collector))
    np.testing.assert_array_equal(passed.acceleration.time_s, held.acceleration.time_s)
    np.testing.assert_array_equal(passed.acceleration.xyz_g, held.acceleration.xyz_g)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("form", ["column", "index", "series", "both"])
def test_dated_frames_are_read_as_their_files_are(tmp_path, zone, form):
    times = pd.date_range("2024-03-01 23:00", periods=50, freq="5s", tz=zone)
    table = pd.DataFrame({"time": times, "bpm": 60.0 + np.arange(50) % 7})
    table.to_csv(tmp_path / "heart_rate.csv", index=False)
    frame = {
        "column": table,
        "index": table.set_index("time").rename_axis(None),
        "series": pd.Series(table["bpm"].to_numpy(), times),
        "both": table.set_index("time", drop=False),
    }[form]
    (filed,), held = (
        read_wrists(tmp_path, SETTINGS),
        wrist_from_frames({"heart_rate": frame}, SETTINGS),
    )
    assert held.clock == filed.clock
    assert held.heart_rate.time_s.tolist() == filed.heart_rate.time_s.tolist()
    assert held.heart_rate.bpm.tolist() == table["bpm"].tolist()


@pytest.mark.parametrize(
    ("frames", "error", "cause"),
    [
        ({}, UsageError, "no tables"),
        ({"heart": LOG}, UsageError, "Did you mean 'heart_rate'"),
        ({"ppg": [1, 2]}, UsageError, "must be a pandas DataFrame"),
        ({"heart_rate": LOG[["time"]]}, WristsleepError, "table 'heart_rate': has no column 'bpm'"),
    ],
)
def test_wrong_frames_are_refused_by_their_key(frames, error, cause):
    with pytest.raises(error, match=cause):
        wrist_from_frames(frames, SETTINGS)


def test_every_time_of_a_wrist_moves_together():
    acceleration = Acceleration(np.array([0.0, 9]), np.zeros((2, 3)), idle=((1, 8),))
    wrist = Wrist(acceleration=acceleration, off_wrist=((2, 3),))
    moved = wrist.map_times(lambda time_s: time_s + 100, Clock("unix"))
    assert (moved.span_s, moved.clock.kind) == ((100, 109), "unix")
    assert (moved.acceleration.idle, moved.off_wrist) == (((101, 108),), ((102, 103),))
