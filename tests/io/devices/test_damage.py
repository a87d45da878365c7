"""A damaged export gives what was recorded, or a message that names the file and the cause."""

import re
import shutil
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.io.devices.exports import START_S, WRITERS
from tests.io.devices.test_formats import TRUTH
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices import read_device_files, read_sleep_logs

SECONDS = 120
CAUSES = re.compile(
    r"damaged|cut short|holds no samples|is empty|is missing|has no |lacks? |is not |not calibrated"
    r"|unknown sleep stage|over the limit|cells under|stands where a time|only some times"
    r"|does not state|are not epochs|do not advance|ambiguous|several people|steps back"
    r"|covers the same time|cannot be read|cannot be joined|expected after|end of data"
    r"|some times have a zone|have no dates|two columns|need closing|no whole data record"
)
FIX = re.compile(
    r"\. (Export|Copy|Correct|Give|Save|Download|Extract|Check|Add|Change|Keep|Put|Write"
    r"|Split|Choose|Rename|If)"
)

places = st.one_of(st.integers(0, 1500), st.integers(0, 10**6))
stray_bytes = st.sampled_from([b"\0", b"\xff", b"~", b"\0" * 64, b"?" * 9])
"""What a bad copy leaves. A digit that turns into another cannot be noticed without a checksum."""
any_bytes = st.binary(max_size=4) | st.sampled_from([b"9e99", b"-", b"\n", b"0", b'"', b"nan"])


@pytest.fixture(scope="module", params=[*WRITERS, "a zip itself"])
def export(request, tmp_path_factory):
    """A folder of one export's files. Zips are unpacked, so that damage reaches the readers."""
    folder = tmp_path_factory.mktemp("export")
    path = WRITERS.get(request.param, WRITERS["ActiGraph gt3x"])(folder, SECONDS)
    if request.param in WRITERS and zipfile.is_zipfile(path):
        shutil.unpack_archive(path, folder, "zip")
        path.unlink()
    return request.param, folder


def signals_after(folder, which, damage):
    """Return the signals that are read once one file is damaged; none if that is refused."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    path = files[which % len(files)]
    content = path.read_bytes()
    path.write_bytes(damage(content))
    try:
        read_sleep_logs([folder], ReadingSettings())
        wrists = read_device_files([folder], ReadingSettings())[0]
    except WristsleepError as error:
        message = str(error)
        assert str(folder) in message
        assert CAUSES.search(message), message
        assert FIX.search(message), message
        assert "Jane" not in message
        return []
    finally:
        path.write_bytes(content)
    return [item for wrist in wrists for item in wrist.signals.items()]


def patched(content, place, patch):
    at = place % len(content)
    return content[:at] + patch + content[at + max(len(patch), 1) :]


def assert_recorded(name, signals, spoilt=0):
    """Every sample is one that was recorded, at its time, but for the last `spoilt`."""
    # Without its PPG, Polar's acceleration has only its own stamps, which are 1.3 s late.
    late_s = 1.3 if name == "Polar Sensor Logger" and "ppg" not in dict(signals) else 0
    for kind, signal in signals:
        rows = slice(len(signal.time_s) - spoilt)
        since_s = signal.time_s[rows] - START_S - (late_s if kind == "acceleration" else 0)
        assert ((since_s > -1) & (since_s < SECONDS + 3)).all()
        if kind == "beats":
            assert_allclose(since_s, np.round(since_s), atol=1e-3)
            assert set(np.nan_to_num(signal.interval_s[rows], nan=1)) <= {1}
        else:
            field, truth, tolerance = TRUTH[kind]
            assert_allclose(getattr(signal, field)[rows], truth(since_s), atol=tolerance)


@settings(max_examples=10)
@given(which=st.integers(0, 11), place=places)
def test_an_export_that_is_cut_short_gives_what_is_left_of_the_truth(export, which, place):
    """Text that ends within a number has one wrong sample, which nothing shows to be so."""
    signals = signals_after(export[1], which, lambda content: content[: place % len(content)])
    assert_recorded(export[0], signals, spoilt=1)


@settings(max_examples=10)
@given(which=st.integers(0, 11), place=places, patch=stray_bytes)
def test_stray_bytes_never_become_other_numbers(export, which, place, patch):
    name, folder = export
    signals = signals_after(folder, which, lambda content: patched(content, place, patch))
    # These store bare binary numbers, so any bytes are a valid sample.
    if name not in ("ActiGraph agd", "Wearable EDF", "EmbracePlus"):
        assert_recorded(name, signals)


@settings(max_examples=10)
@given(which=st.integers(0, 11), place=places, patch=any_bytes)
def test_any_other_bytes_leave_sound_times(export, which, place, patch):
    for _, signal in signals_after(export[1], which, lambda old: patched(old, place, patch)):
        assert (np.diff(signal.time_s) >= 0).all()
        assert 0 <= np.ptp(signal.time_s) <= 100 * 86_400
