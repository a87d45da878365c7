"""A truncated or altered file ends in a clear error, or in its undamaged rows as they were."""

import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.io.hypnograms.scorings import EXPORTS
from tests.io.nights.test_epochs import STAGED
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.nights.reader import read_nights
from wristsleep.io.study.diary import read_diary
from wristsleep.io.study.reader import find_recordings, read_recording

STEPS = np.arange(8)
LOG = pd.DataFrame({"time": STEPS / 25, "x": 0.01, "y": -0.6, "z": 0.8, "ppg": 900 + STEPS})
PIECES = ["", "\n", ",", ";", "\t", '"', "#", " ", "-", ".", ":", "/", "0", "9" * 12, "1e308"]
PIECES += ["-1e308", "1e-320", "nan", "inf", "\0", "é", "٣", "Z", "+25:00", "0001", "9999", "PM"]


def as_parquet(frame):
    file = io.BytesIO()
    frame.to_parquet(file)
    return file.getvalue()


def read_wrists(path, settings):
    (wrist,) = read_recording(find_recordings(path, settings)[0], settings).wrists
    for signal in (wrist.acceleration, wrist.motion, wrist.ppg, wrist.beats, wrist.heart_rate):
        assert signal is None or (np.diff(signal.time_s) >= 0).all()


def dated(header, form, values):
    times = pd.date_range("2024-10-26 23:59:50", periods=len(STEPS), freq="5s").strftime(form)
    return "\n".join([header, *(f"{time}{values}" for time in times)])


FILES = {
    "log.csv": (read_wrists, LOG.to_csv(index=False)),
    "log.csv.gz": (read_wrists, gzip.compress(LOG.to_csv(index=False).encode(), mtime=0)),
    "log.parquet": (read_wrists, as_parquet(LOG)),
    "beats.csv": (read_wrists, "time,interval\n" + "".join(f"{s}.5,980\n" for s in STEPS)),
    "peaks.csv": (read_wrists, "time\n" + "".join(f"170000000{s}.5\n" for s in STEPS)),
    "motion.csv": (read_wrists, dated("time,counts,x,y,z", "%Y-%m-%dT%H:%M:%S+02:00", ",3,0,0,1")),
    "heart_rate.csv": (read_wrists, dated("date;time;bpm", "%d.%m.%Y;%H:%M:%S", ";60,5")),
    "epochs.csv": (read_nights, STAGED),
    "diary.csv": (read_diary, "recording,date,start,end\na,14/03/2024,23:10,7:00 AM\n"),
    "bed.csv": (read_diary, "start,end\n2024-03-14 23:10,2024-03-15 07:00\n"),
    **{name: (read_nights, text) for name, text in EXPORTS.values()},
}
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), st.sampled_from(PIECES)), max_size=3)


def damaged(content, edits, kept):
    for share, removed, piece in edits:
        at = int(share * len(content))
        content = content[:at] + piece.encode() + content[at + removed :]
    return content[: round(kept * len(content))]


@pytest.mark.parametrize("name", FILES)
@given(edits=EDITS, kept=st.just(1) | st.floats(0, 1), zone=st.sampled_from(["", "Europe/Paris"]))
def test_damage_gives_a_result_or_a_message(tmp_path_factory, name, edits, kept, zone):
    read, content = FILES[name]
    path = tmp_path_factory.getbasetemp() / name
    content = content if isinstance(content, bytes) else content.encode()
    path.write_bytes(changed := damaged(content, edits, kept))
    if outcome := refusal(lambda: read(path, ReadingSettings(timezone=zone))):
        assert changed != content, outcome
        assert names_file_cause_and_fix(outcome, path), outcome


def refusal(read):
    try:
        read()
    except WristsleepError as error:
        return str(error)
    return ""


def names_file_cause_and_fix(message, path):
    return path.name in message and re.search(r"(?s)[:,] .+\. [A-Z].+\.$", message)


ROWS = np.arange(120)
MOMENTS = pd.date_range("2024-03-14 23:30", periods=len(ROWS), freq="30s")
LABELS = np.repeat(["W", "N1", "N2", "N3", "N2", "REM"], 20)
LONGER = {
    "heart_rate.csv": pd.DataFrame({"time": MOMENTS, "bpm": 50 + ROWS % 23}),
    "motion.csv": pd.DataFrame(
        {"time": 1_710_459_000 + 30 * ROWS, "counts": ROWS**2 % 37 * (ROWS % 3)}
    ),
    "hypnogram.csv": pd.DataFrame({"time": MOMENTS.strftime("%H:%M:%S"), "stage": LABELS}),
    "epochs.csv": pd.DataFrame({"recording": "a", "time": 30 * ROWS, "stage": LABELS, "age": 40}),
    "bouts.tsv": pd.DataFrame({"onset": 30 * ROWS, "duration": 30, "trial_type": LABELS}),
}


def readings(path):
    """Return every (time, value) that a file gives."""
    settings = ReadingSettings()
    if path.stem not in ("heart_rate", "motion"):
        scorings = [night.hypnogram for night in read_nights(path)]
        pairs = {pair for each in scorings for pair in zip(each.time_s, each.stages, strict=True)}
        return {(time_s, stage) for time_s, stage in pairs if stage != Stage.UNSCORED}
    (wrist,) = read_recording(find_recordings(path, settings)[0], settings).wrists
    signal = wrist.heart_rate or wrist.motion
    return set(zip(signal.time_s, signal.bpm if wrist.heart_rate else signal.counts, strict=True))


@pytest.mark.parametrize("name", LONGER)
@given(edits=EDITS, kept=st.just(1) | st.floats(0.5, 1))
def test_damage_changes_no_row_but_those_that_it_touches(tmp_path_factory, name, edits, kept):
    path = tmp_path_factory.getbasetemp() / name
    content = LONGER[name].to_csv(sep="\t" if "tsv" in name else ",", index=False).encode()
    path.write_bytes(content)
    truth, read = readings(path), set()
    path.write_bytes(changed := damaged(content, edits, kept))
    if outcome := refusal(lambda: read.update(readings(path))):
        assert names_file_cause_and_fix(outcome, path), outcome
        return
    whole = set(content.splitlines()[1:])
    untouched = len(whole.intersection(changed.splitlines()))
    assert len(read & truth) >= untouched
    if name != "bouts.tsv":  # There, a damaged length may fairly cover many epochs.
        assert len(read - truth) <= len(set(changed.splitlines()[1:]) - whole)
