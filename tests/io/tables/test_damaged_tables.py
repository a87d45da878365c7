"""A truncated or altered file always ends in a result or a clear error."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.io.hypnograms.scorings import EXPORTS
from tests.io.nights.test_epochs import STAGED
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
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
    message = None
    try:
        read(path, ReadingSettings(timezone=zone))
    except WristsleepError as error:
        message = str(error)
    if message is not None:
        assert changed != content
        assert name in message
        assert message.endswith((".", "?"))
