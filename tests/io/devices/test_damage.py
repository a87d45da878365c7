"""Truncated and altered exports end in a result or in a message that names the file."""

import io
import shutil
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.devices.exports import WRITERS
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices import read_device_files, read_sleep_logs

places = st.one_of(st.integers(0, 1500), st.integers(0, 10**6))
patches = st.one_of(
    st.binary(max_size=4), st.sampled_from([b"9e99", b"-", b"\n", b"0", b'"', b"nan"])
)
damages = st.tuples(st.none() | places, st.lists(st.tuples(places, patches), max_size=4))


def damaged(content, damage):
    cut, changes = damage
    altered = bytearray(content)
    for place, patch in changes:
        at = place % len(content)
        altered[at : at + max(len(patch), 1)] = patch
    return bytes(altered if cut is None else altered[: cut % len(content)])


def outcome(path):
    try:
        read_sleep_logs([path], ReadingSettings())
        return read_device_files([path], ReadingSettings())[0], ""
    except WristsleepError as error:
        return [], str(error)


@pytest.fixture(scope="module", params=[*WRITERS, "a zip itself"])
def export(request, tmp_path_factory):
    """A folder of one export's files. Zips are unpacked, so that damage reaches the readers."""
    folder = tmp_path_factory.mktemp("export")
    path = WRITERS.get(request.param, WRITERS["ActiGraph gt3x"])(folder, 60)
    if request.param in WRITERS and zipfile.is_zipfile(
        io.BytesIO(b"" if path.is_dir() else path.read_bytes())
    ):
        shutil.unpack_archive(path, folder, "zip")
        path.unlink()
    return folder


@settings(max_examples=40)
@given(which=st.integers(0, 11), damage=damages)
def test_damaged_export_gives_sound_signals_or_a_clear_error(export, which, damage):
    files = sorted(path for path in export.rglob("*") if path.is_file())
    path = files[which % len(files)]
    content = path.read_bytes()
    path.write_bytes(damaged(content, damage))
    try:
        wrists, message = outcome(export)
    finally:
        path.write_bytes(content)
    assert not message or str(export) in message
    assert "Jane" not in message
    for wrist in wrists:
        signals = (wrist.acceleration, wrist.ppg, wrist.motion, wrist.beats, wrist.heart_rate)
        for signal in filter(None, signals):
            assert np.isfinite(signal.time_s).all()
            assert (np.diff(signal.time_s) >= 0).all()
            assert 0 <= np.ptp(signal.time_s) <= 100 * 86_400
