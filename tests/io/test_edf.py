"""EDF, EDF+ and BDF, against edfio and pyedflib."""

import warnings
from datetime import UTC, datetime

import edfio
import numpy as np
import pyedflib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.edf.psg import is_edf, is_psg, read_annotations, read_psg
from wristsleep.io.edf.writing import Channel, write_edf

START_S = 1_709_337_540
TIME_S = np.arange(100 * 30) / 100
HEART = np.exp(-(((TIME_S % 1 - 0.5) / 0.02) ** 2)) + 0.05 * np.sin(TIME_S)
TRACES = {
    "heart": HEART,
    "flat": 0 * HEART,
    "noise": np.random.default_rng(0).normal(size=len(HEART)),
    "hum": np.sin(2 * np.pi * 40 * TIME_S),
    "falls off": HEART * (TIME_S < 5),
}
STAGES = [(0.0, 10.0, "Sleep stage W"), (10.0, 20.0, "Micro-éveil")]
SAMPLES = [
    *("bdfPlusC.bdf", "edfPlusC.edf", "edfPlusD.edf", "invalid-start-time.edf", "short_psg.edf"),
    *("nox-a1-utf8-labels.edf", "test_generator.bdf", "test_subsecond.edf", "test_utf8.edf"),
]


def psg(path, **given):
    return read_psg(path, ReadingSettings(**given))


def written(folder, traces=(("EEG", "noise"), ("ECG", "heart")), start_s=START_S):
    channels = [Channel(label, 100, TRACES[trace], "mV") for label, trace in traces]
    write_edf(folder / "psg.edf", start_s, channels, STAGES)
    return folder / "psg.edf"


def patched(path, position, content):
    with path.open("r+b") as file:
        file.seek(position)
        file.write(content)
    return path


def by_edfio(path):
    with warnings.catch_warnings(action="ignore"):
        reader = edfio.read_bdf if path.suffix == ".bdf" else edfio.read_edf
        return reader(
            path,
            header_encoding="utf-8",
            **{"lazy_load_data": False} if path.suffix == ".edf" else {},
        )


@pytest.mark.parametrize("name", SAMPLES)
def test_real_channels_and_annotations_agree_with_edfio(data, name):
    path = data / "edf" / name
    expected = by_edfio(path)
    for signal in expected.signals[:40]:
        if np.ptp(signal.data):
            found = psg(path, ecg_channel=signal.label).ecg
            span = abs(signal.physical_max - signal.physical_min)
            assert_allclose(np.hstack([s.value for s in found]), signal.data, atol=2e-7 * span)
            assert found[0].rate_hz == signal.sampling_frequency
    events = [event for event in expected.annotations if event.text]
    items = read_annotations(path).items
    assert [item.text for item in items] == [event.text for event in events]
    assert [item.onset_s for item in items] == pytest.approx([event.onset for event in events])
    if name != "invalid-start-time.edf":
        start = expected.startdatetime.replace(tzinfo=UTC)
        assert psg(path).start_s == pytest.approx(start.timestamp(), abs=1e-5)


def test_real_ecg_is_chosen_over_its_impedance(data):
    assert psg(data / "edf" / "nox-a1-utf8-labels.edf").ecg_channel == "ECG"
    assert psg(data / "edf" / "short_psg.edf").ecg == ()


def test_real_discontinuous_records_stand_at_their_onsets(data):
    found = psg(data / "edf" / "edfPlusD.edf")
    spans = [(s.start_s - found.start_s, len(s.value) / s.rate_hz) for s in found.ecg]
    assert spans == [(0, 1), (2, 1), (4, 6), (12, 1), (15, 1), (19, 1)]
    assert found.duration_s == 20


def test_real_impossible_start_is_not_fatal(data):
    found = psg(data / "edf" / "invalid-start-time.edf")
    assert (found.start_known, found.duration_s) == (False, 110)


def test_real_hypnogram_agrees_with_pyedflib(data):
    path = data / "hypnogram-files" / "SC4001EC-Hypnogram.edf"
    with pyedflib.EdfReader(str(path)) as reader:
        assert list(read_annotations(path).items) == list(
            zip(*reader.readAnnotations(), strict=True)
        )
    assert is_edf(path)
    assert not is_psg(path)


def test_written_file_reads_back_here_and_in_edfio(tmp_path):
    path = written(tmp_path, start_s=START_S + 0.25)
    found, other = psg(path), by_edfio(path)
    assert other.startdatetime == datetime(2024, 3, 1, 23, 59, 0, 250_000)
    assert_allclose(other.get_signal("ECG").data, HEART, atol=1e-4)
    assert (found.start_s, found.duration_s, found.clock.kind) == (START_S + 0.25, 30, "local")
    assert_allclose(found.ecg[0].value, HEART, atol=1e-4)
    assert list(read_annotations(path).items) == STAGES


@pytest.mark.parametrize("channels", [[], [Channel("ECG", 100, HEART)]])
def test_no_annotation_is_dropped_when_there_are_more_than_records(channels, tmp_path):
    events = [(at / 4, 0.25, f"Event {at}") for at in range(100)]
    write_edf(tmp_path / "many.edf", START_S, channels, events)
    assert [tuple(event) for event in by_edfio(tmp_path / "many.edf").annotations] == events


def test_start_without_a_date_is_written_and_read_as_withheld(tmp_path):
    found = psg(written(tmp_path, start_s=3600))
    assert (found.start_known, found.start_s % 86_400) == (False, 3600)


@pytest.mark.parametrize(
    ("traces", "chosen"),
    [
        ({"ECG Impedance": "heart", "ECG": "heart"}, "ECG"),
        ({"EEG": "noise", "EKG": "heart"}, "EKG"),
        ({"V1": "heart", "ML II": "heart"}, "ML II"),
        ({"I": "heart", "II": "heart"}, "II"),
        ({"ECG 1": "heart", "ECG 2": "heart"}, "ECG 2"),
        ({"ECG": "flat", "ECG2": "heart"}, "ECG2"),
        ({"ECG": "noise", "V5": "heart"}, "V5"),
        ({"ECG": "hum", "EKG L": "heart"}, "EKG L"),
        ({"ECG": "falls off", "ECG3": "heart"}, "ECG3"),
        ({"ECG": "flat"}, ""),
        ({"ECG Heart Rate": "heart", "EMG Chin I": "heart"}, ""),
    ],
)
def test_ecg_is_chosen_by_label_and_then_by_content(traces, chosen, tmp_path):
    assert psg(written(tmp_path, traces.items())).ecg_channel == chosen


def test_named_channel_overrides_and_a_misspelt_one_is_suggested(tmp_path):
    path = written(tmp_path)
    assert psg(path, ecg_channel="eeg").ecg_channel == "EEG"
    with pytest.raises(WristsleepError, match="Did you mean 'ECG'"):
        psg(path, ecg_channel="ECG1")


@pytest.mark.parametrize("count", [b"-1      ", b"30      ", b"        "])
def test_cut_off_record_is_left_out_whatever_the_count_says(count, tmp_path):
    path = patched(written(tmp_path), 236, count)
    path.write_bytes(path.read_bytes()[:-100])
    assert_allclose(psg(path).ecg[0].value, HEART[:2900], atol=1e-4)


def test_faulty_scale_of_another_channel_does_no_harm(tmp_path):
    digital_maximum = 256 + 3 * 128
    found = psg(patched(written(tmp_path), digital_maximum, b"what?   "))
    assert_allclose(found.ecg[0].value, HEART, atol=1e-4)


def test_discontinuous_records_out_of_order_are_refused(tmp_path):
    path = patched(written(tmp_path), 192, b"EDF+D")
    assert len(psg(path).ecg) == 1
    patched(path, path.read_bytes().index(b"+29\x14"), b"+99")
    assert [segment.start_s - START_S for segment in psg(path).ecg] == [0, 99]
    patched(path, path.read_bytes().index(b"+28\x14"), b"+11")
    with pytest.raises(WristsleepError, match="out of order"):
        psg(path)


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    path = patched(written(tmp_path_factory.mktemp("edf")), 8, "X F 02-MAY-1951 Jané_Doe".encode())
    return patched(patched(path, 112, b"Doe"), 192, b"EDF+D")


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


@settings(max_examples=300)
@given(damage=damages)
def test_damaged_file_gives_a_result_or_a_clear_error_and_never_the_patient(named, damage):
    path = named.with_name("damaged.edf")
    path.write_bytes(damaged(named.read_bytes(), damage))
    try:
        shown = repr((psg(path), read_annotations(path)))
    except WristsleepError as error:
        shown = str(error)
    assert shown.startswith(("(Psg(", str(path)))
    assert "Doe" not in shown
    assert "MAY-1951" not in shown


@pytest.mark.parametrize("version", [b"0\xa0      ", b"0\0\0\0\0\0\0\0", b"        ", b"1       "])
def test_a_garbled_version_does_not_hide_an_edf(tmp_path, version):
    path = tmp_path / "psg.edf"
    write_edf(path, START_S, [Channel("ECG", 100, np.sin(np.arange(3000.0)))], ())
    expected = read_psg(path, ReadingSettings()).ecg[0]
    path.write_bytes(version + path.read_bytes()[8:])
    assert repr(read_psg(path, ReadingSettings()).ecg[0]) == repr(expected)
