"""What is read is the true night, or the refusal names the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.study.nights import DAY_S, START_S, heart_rate, motion, recordings, save
from wristsleep.core.errors import WristsleepError
from wristsleep.core.recording import Ppg, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.study.reader import read_wrists
from wristsleep.io.wrist import owners
from wristsleep.io.wrist.assembly import assemble
from wristsleep.io.wrist.checks import is_mixed

RATE, MOTION = heart_rate(0), motion(0)
ROWS = np.arange(len(RATE))
RANDOM = np.random.default_rng(0)
INTERVAL_S = (0.9 + np.convolve(RANDOM.normal(0, 0.01, 3009), np.ones(10), "valid")).round(3)
XYZ_G = RANDOM.normal([0, 0.6, -0.8], 0.01, (600, 3)).round(3)


def read(folder, name, table, **reading):
    (wrist,) = read_wrists(save(folder, {name: table}) / name, ReadingSettings(**reading))
    return wrist


NAMES = ["count", "counts", "activity", "hr", "pulse", "rr", "interval", "green", "x", "value"]
NAMES += ["id", "name", "user", "night", "battery", "quality", "Timestamp", "t", "epoch"]
CONTENTS = {
    "row number": lambda rows, _: np.arange(rows),
    "cycle": lambda rows, _: np.arange(rows) % 60,
    "constant": lambda rows, _: np.full(rows, 1000),
    "samples in a bin": lambda rows, random: random.poisson(6, rows),
    "code": lambda rows, random: np.repeat(random.choice(4, rows, p=[0.85, 0.05, 0.05, 0.05]), 20)[
        :rows
    ],
    "noise": lambda rows, random: random.uniform(40, 100, rows).round(1),
    "words": lambda rows, random: random.choice(["still", "walking"], rows),
    "halves": lambda rows, _: np.where(np.arange(rows) < rows / 2, "a", "b"),
    "falling": lambda rows, _: 100 - np.arange(rows) // 50,
    "empty": lambda rows, _: np.full(rows, np.nan),
}
SPELLINGS = {
    "seconds": lambda moments: moments.astype("int64") // 10**9,
    "milliseconds": lambda moments: moments.astype("int64") // 10**6,
    "ISO": lambda moments: moments.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
    "local": lambda moments: moments.dt.strftime("%Y-%m-%d %H:%M:%S"),
    "12 hours": lambda moments: moments.dt.strftime("%d %b %Y %I:%M:%S %p"),
    "compact": lambda moments: moments.dt.strftime("%Y%m%d%H%M%S"),
}


@settings(max_examples=60)
@given(
    kind=st.sampled_from(["heart_rate", "motion"]),
    extra=st.dictionaries(st.sampled_from(NAMES), st.sampled_from(list(CONTENTS)), max_size=3),
    other=st.none()
    | st.tuples(st.sampled_from([0, 4, 1800]), st.sampled_from(["", "wearer", "zq"])),
    back_s=st.sampled_from([0, 0, 0, 900, 3600, 7204]),
    order=st.sampled_from(["written", "written", "falling", "by time"]),
    spelling=st.sampled_from(list(SPELLINGS)),
)
def test_an_altered_night_is_the_true_night_or_a_refusal_with_its_cause(
    tmp_path_factory, kind, extra, other, back_s, order, spelling
):
    make = heart_rate if kind == "heart_rate" else motion
    truth = [make(0), make(2, START_S + other[0])] if other else [make(0)]
    value, table = truth[0].columns[1], truth[0].copy()
    back_s = back_s if order != "by time" else 0  # Sorting can hide a step altogether.
    table.loc[len(table) // 2 :, "time"] -= back_s
    if other:
        label = other[1] or "unused"
        table = pd.concat([table.assign(**{label: "a"}), truth[1].assign(**{label: "b"})])
        table = table.drop(columns="unused", errors="ignore")
    for name in extra.keys() - {value}:
        table[name] = CONTENTS[extra[name]](len(table), np.random.default_rng(len(name)))
    table = table.sort_values("time", kind="stable") if order == "by time" else table
    table = table[::-1] if order == "falling" else table
    moments = pd.to_datetime(table["time"], unit="s").astype("M8[ns]")
    folder = save(
        tmp_path_factory.mktemp("night"),
        {f"{kind}.csv": table.assign(time=SPELLINGS[spelling](moments))},
    )
    try:
        wrists, message = [each.wrists[0] for each in recordings(folder).values()], ""
    except WristsleepError as error:
        wrists, message = [], str(error)
    if message:
        assert back_s or (other and not other[1]), message
        assert any(cause in message for cause in ("steps back", "several people"))
        return
    # A column that changes just where the clock does may part the night, but never blends it.
    if not (back_s and "halves" in extra.values()):
        assert [list(wrist.signals) for wrist in wrists] == [[kind]] * len(truth)
        signals = [list(vars(wrist.signals[kind]).values()) for wrist in wrists]
        read_back = [(s[0].tolist(), s[1 if kind == "heart_rate" else 2].tolist()) for s in signals]
        assert sorted(read_back) == sorted((t["time"].tolist(), t[value].tolist()) for t in truth)


@pytest.mark.parametrize("back_s", [3600, 7000, 12 * 3600])
def test_a_clock_that_steps_back_is_refused_at_its_row(tmp_path, back_s):
    table = RATE.assign(time=RATE["time"] - back_s * (ROWS >= 700), bpm=RATE["bpm"].where(ROWS > 5))
    with pytest.raises(WristsleepError, match="data row 701: the time steps back"):
        read(tmp_path, "heart_rate.csv", table)


def test_a_loggers_own_clock_that_steps_back_is_refused_too():
    time_s, pulse = np.arange(9000) / 25, RANDOM.normal(size=(2, 9000))
    pieces = [("log.bin", Wrist(ppg=Ppg(time_s + at * 100, own))) for at, own in enumerate(pulse)]
    with pytest.raises(WristsleepError, match=r"steps back from 359\.96 to 100"):
        assemble("log.bin", pieces, ReadingSettings())


@pytest.mark.parametrize("kind", ["beats", "acceleration"])
def test_two_people_sorted_into_one_signal_are_seen(kind):
    if kind == "beats":
        one, other = INTERVAL_S, INTERVAL_S[::-1] * 0.9
        time_s = np.r_[one.cumsum(), other.cumsum()]
    else:
        one, other = XYZ_G, XYZ_G[::-1, ::-1]
        time_s = np.tile(np.arange(600) / 25, 2)
    order = np.argsort(time_s, kind="stable")
    assert not is_mixed(kind, time_s[: len(one)], one)
    assert is_mixed(kind, time_s[order], np.concatenate([one, other])[order])


def test_artefacts_and_noise_are_not_a_second_heart():
    spikes = RATE["bpm"] + (RANDOM.random(len(RATE)) < 0.2) * RANDOM.uniform(10, 60, len(RATE))
    for bpm in (spikes, RANDOM.normal(60, 8, len(RATE))):
        assert not is_mixed("heart_rate", RATE["time"].to_numpy(), np.asarray(bpm))


def test_real_movement_and_a_real_rate_in_one_table_are_both_used(tmp_path):
    table = MOTION.merge(RATE).rename(columns={"counts": "activity"})
    for name in ("log.csv", "heart_rate.csv", "motion.csv"):
        assert list(read(tmp_path, name, table).signals) == ["motion", "heart_rate"]


def test_counts_of_someone_who_is_mostly_awake_are_movement(tmp_path):
    log = RATE.assign(counts=90 * (RANDOM.random(len(RATE)) < np.where(ROWS < 1000, 0.8, 0.02)))
    assert read(tmp_path, "log.csv", log).motion.counts.tolist() == log["counts"].tolist()


def test_a_column_that_is_no_signal_is_named(tmp_path):
    notes = read(tmp_path, "heart_rate.csv", RATE.assign(count=ROWS)).notes
    assert notes == ("heart_rate.csv: 'count' does not behave like movement, and was not used.",)
    with pytest.raises(WristsleepError, match="running total"):
        read(tmp_path, "motion.csv", MOTION.assign(counts=MOTION["counts"].cumsum()))


@pytest.mark.parametrize("days", [-90, -1, 40])
def test_a_stray_stamp_does_not_stretch_the_night(tmp_path, days):
    stray = RATE[:1].assign(time=START_S + days * DAY_S)
    wrist = read(tmp_path, "heart_rate.csv", pd.concat([RATE[:99], stray, RATE[99:]]))
    assert wrist.heart_rate.time_s.tolist() == RATE["time"].tolist()


def test_a_short_night_far_from_a_long_wear_is_no_stray(tmp_path):
    table = pd.concat([heart_rate(0, hours=1), heart_rate(0, START_S + 9 * DAY_S, hours=72)])
    assert len(read(tmp_path, "heart_rate.csv", table).heart_rate.bpm) == len(table)


def test_a_workbook_is_read_like_its_csv(tmp_path):
    MOTION.to_excel(save(tmp_path, {"heart_rate.csv": RATE}) / "motion.xlsx", index=False)
    (wrist,) = read_wrists(tmp_path, ReadingSettings())
    assert wrist.motion.counts.tolist() == MOTION["counts"].tolist()


def bare(table, **options):
    return pd.DataFrame(table).to_csv(index=False, header=False, **options)


@pytest.mark.parametrize("options", [{}, {"sep": " "}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_tables_without_a_header_are_read_by_their_name_or_their_values(tmp_path, options):
    rate = read(tmp_path, "46343_heartrate.txt", bare(RATE, **options)).heart_rate
    assert np.array_equal(np.c_[rate.time_s, rate.bpm], RATE)
    moments = pd.date_range("2024-05-01", periods=600, freq="10ms").strftime("%Y-%m-%d %H:%M:%S.%f")
    for times in (moments, np.arange(600) / 100):
        raw = read(tmp_path, "g1.csv", bare(pd.DataFrame(XYZ_G, times).reset_index(), **options))
        np.testing.assert_allclose(raw.acceleration.xyz_g, XYZ_G, atol=1e-6)
        np.testing.assert_allclose(np.diff(raw.acceleration.time_s), 0.01, atol=1e-6)
    for written in (INTERVAL_S, (INTERVAL_S * 1000).round().astype(int)):
        text = bare(written, **options)
        assert read(tmp_path, "08012805.txt", text).beats.interval_s.tolist() == INTERVAL_S.tolist()


@pytest.mark.parametrize(
    "text",
    [bare(RATE), bare(600 + 90 * np.sin(ROWS / 4)), "0\n1\n2\n2\n2\n3\n2\n1\n"],
    ids=["a value", "a wave", "stages"],
)
def test_bare_numbers_that_could_be_anything_are_not_guessed(tmp_path, text):
    with pytest.raises(WristsleepError, match="needs a header"):
        read(tmp_path, "night.txt", text)


def test_a_line_of_spaces_is_no_beat_and_two_axes_are_no_posture(tmp_path):
    assert len(read(tmp_path, "rr.txt", "812\n  \n790\n805\n").beats.time_s) == 3
    assert read(tmp_path, "motion.csv", MOTION.assign(x=0.6, y=0.8, z=np.nan)).motion.xyz_g is None


@pytest.mark.parametrize("large_bytes", [0, 2**22])
def test_two_people_in_a_raw_log_are_split_however_long_it_is(tmp_path, monkeypatch, large_bytes):
    monkeypatch.setattr(owners, "_LARGE_BYTES", large_bytes)
    log = pd.DataFrame(XYZ_G, columns=list("xyz")).assign(time=np.arange(600) / 2)
    save(tmp_path, {"accel.csv": pd.concat([log.assign(zq=7), log.assign(zq=8, x=0.1)])})
    assert list(recordings(tmp_path)) == ["7", "8"]
