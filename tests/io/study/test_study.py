import os
import zipfile

import numpy as np
import pandas as pd
import pytest

from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.edf.writing import Channel, write_edf
from wristsleep.io.study.reader import find_recordings, read_recording

RATE = "time,bpm\n0,60\n5,61\n"
MOTION = "time,counts\n0,0\n15,3\n"
START = pd.Timestamp("2024-07-14 23:50:00", tz="Europe/Paris")
LOCAL_S = START.tz_localize(None).tz_localize("UTC").timestamp()
WRITE_TIME = {
    "seconds": lambda moment: (moment - START).total_seconds(),
    "unix": lambda moment: moment.timestamp(),
    "local": lambda moment: moment.tz_localize(None).isoformat(),
    "zoned": lambda moment: moment.isoformat(),
    "of day": lambda moment: moment.strftime("%H:%M:%S"),
}


def make(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def names(folder, **options):
    return [source.name for source in find_recordings(folder, ReadingSettings(), **options)]


def read(path, with_psg=True, **settings):
    (source,) = find_recordings(path, ReadingSettings(**settings))
    return read_recording(source, ReadingSettings(**settings), with_psg)


def test_litter_truth_and_outputs_are_never_recordings_or_devices(tmp_path):
    litter = [".DS_Store", "README.md", "~$notes.csv", "docs/plan.pdf", "truth/a/beats.csv"]
    litter += ["a/._ppg.csv", "a/truth_beats.csv", "a/truth/beats.csv", "new/heart_rate.csv"]
    litter += ["results/run/.wristsleep", "results/run/beats.csv", "a/out/.wristsleep"]
    make(tmp_path, dict.fromkeys(["a/heart_rate.csv", "a/out/ppg.csv", *litter], RATE))
    (source,) = find_recordings(tmp_path, ReadingSettings(), exclude=tmp_path / "new")
    assert (source.name, source.files) == ("a", (tmp_path / "a/heart_rate.csv",))


def test_recordings_csv_gives_subjects_and_covariates(tmp_path):
    index = "Recording;Subject;age\n1;007;33,5\nB;007;\n"
    make(
        tmp_path, {"recordings.csv": index} | {f"{n}/motion.csv": MOTION for n in ("01", "b", "c")}
    )
    found = find_recordings(tmp_path, ReadingSettings())
    assert [(source.name, source.subject, source.covariates) for source in found] == [
        ("01", "007", {"age": 33.5}),
        ("b", "007", {"age": None}),
        ("c", "c", {}),
    ]


def test_folders_named_in_a_legacy_encoding_keep_different_names(tmp_path):
    make(tmp_path, {os.fsdecode(b"caf%c/motion.csv" % byte): MOTION for byte in (0xE8, 0xE9)})
    assert names(tmp_path) == ["caf%e8", "caf%e9"]


def test_a_recording_listed_twice_in_different_ways_is_refused(tmp_path):
    make(tmp_path, {"recordings.csv": "recording,subject\na,1\na,2\n", "a/motion.csv": MOTION})
    with pytest.raises(WristsleepError, match="lists 'a' twice"):
        names(tmp_path)


def test_files_of_one_kind_side_by_side_are_separate_recordings(tmp_path):
    assert names(make(tmp_path, {"anna.csv": RATE, "ben.csv": RATE})) == ["anna", "ben"]


def test_files_of_different_kinds_side_by_side_are_one_wrist(tmp_path):
    (wrist,) = read(make(tmp_path, {"watch.csv": RATE, "actigraph.csv": MOTION})).wrists
    assert (wrist.heart_rate.bpm.tolist(), wrist.motion.counts.tolist()) == ([60, 61], [0, 3])


def test_numbered_parts_are_joined_unless_they_overlap(tmp_path):
    make(tmp_path, {"heart_rate_2.csv": "time,bpm\n10,62\n", "heart_rate_1.csv": RATE})
    assert read(tmp_path).wrists[0].heart_rate.bpm.tolist() == [60, 61, 62]
    with pytest.raises(WristsleepError, match="covers the same time"):
        read(make(tmp_path, {"heart_rate_3.csv": RATE}))


def test_a_zip_of_tables_is_a_recording(tmp_path):
    with zipfile.ZipFile(tmp_path / "night.zip", "w") as archive:
        archive.writestr("night/heart_rate.csv", RATE)
        archive.writestr("night/motion.csv", MOTION)
    (wrist,) = read(tmp_path / "night.zip").wrists
    assert (wrist.heart_rate.bpm.tolist(), wrist.motion.counts.tolist()) == ([60, 61], [0, 3])


@pytest.mark.parametrize("scoring", ["hypnogram.csv", "scoring.csv", "scoring.edf", "psg.edf"])
@pytest.mark.parametrize("beside_its_content", [False, True])
def test_a_zip_gives_its_psg_and_hypnogram(tmp_path, scoring, beside_its_content):
    folder, stages = (
        make(tmp_path / "night", {"heart_rate.csv": RATE}),
        [(0, 30, "W"), (30, 30, "R")],
    )
    leads = [Channel("ECG", 100, np.zeros(6000)), Channel("ECG 2", 100, np.arange(6000.0) % 100)]
    write_edf(folder / "psg.edf", LOCAL_S, leads, stages if scoring == "psg.edf" else [])
    if scoring == "scoring.edf":
        write_edf(folder / scoring, LOCAL_S, [], stages)
    elif scoring != "psg.edf":
        make(folder, {scoring: "time,stage\n0,W\n30,R\n"})
    plain = read(folder)
    with zipfile.ZipFile(tmp_path / "night.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("night/truth.csv", "time,stage\n0,N2\n")
        for file in sorted(folder.iterdir())[beside_its_content:]:
            archive.write(file, f"night/{file.name}")
    if beside_its_content:
        (tmp_path / "night.zip").rename(folder / "night.zip")
    zipped = read(folder if beside_its_content else tmp_path / "night.zip")
    assert zipped.psg.ecg_channel == "ECG 2"
    assert zipped.psg.ecg[0].value.tolist() == plain.psg.ecg[0].value.tolist()
    assert zipped.hypnogram.stages.tolist() == [Stage.WAKE, Stage.REM]


def test_a_zip_keeps_its_wrists_apart_and_never_joins_two_people(tmp_path):
    def zipped(*folders):
        with zipfile.ZipFile(tmp_path / "night.zip", "w") as archive:
            archive.writestr("night/truth/beats.csv", "time\n0.5\n1.5\n")
            for at, folder in enumerate(folders):
                archive.writestr(f"night/{folder}/heart_rate.csv", f"time,bpm\n{at}0,6{at}\n")
        return read(tmp_path / "night.zip").wrists

    found = [(w.device, w.heart_rate.bpm.tolist(), w.beats) for w in zipped("left", "right")]
    assert found == [("left", [60], None), ("right", [61], None)]
    with pytest.raises(ValueError, match="too many values"):
        zipped("anna", "ben")
    assert names(tmp_path / "night.zip") == ["anna", "ben"]


def test_a_gyroscope_and_a_list_of_participants_are_not_wrist_data(tmp_path):
    others = {"gyro.csv": "time,x,y,z\n0,9,9,9\n", "people.csv": "name,hr\na,60\n"}
    (wrist,) = read(make(tmp_path, {"watch.csv": RATE, **others})).wrists
    assert wrist.formats == ("table watch.csv",)


def test_signals_of_different_days_are_not_one_wrist(tmp_path):
    make(tmp_path, {"heart_rate.csv": "time,bpm\n90000,60\n", "motion.csv": MOTION})
    with pytest.raises(WristsleepError, match="25 h apart"):
        read(tmp_path)


def test_one_edf_may_be_both_the_wrist_and_the_ecg(tmp_path):
    wave = np.sin(np.arange(640))
    channels = [
        Channel(label, 64, wave, "g") for label in ("ECG", "PPG", "ACC X", "ACC Y", "ACC Z")
    ]
    write_edf(tmp_path / "patch.edf", LOCAL_S, channels, [])
    recording = read(tmp_path / "patch.edf")
    assert (len(recording.wrists[0].ppg.value), recording.psg.ecg_channel) == (640, "ECG")


def test_one_of_two_devices_may_fail_alone(tmp_path):
    left, right = read(make(tmp_path, {"left/motion.csv": MOTION, "right/motion.csv": ""})).wrists
    assert (left.device, right.device, right.motion) == ("left", "right", None)
    assert "is empty" in right.notes[0]


def test_a_table_that_was_not_understood_is_mentioned(tmp_path):
    make(tmp_path, {"motion.csv": MOTION, "optical.csv": "time,LED1\n0,1\n"})
    assert read(tmp_path).wrists[0].notes == (
        "Not used, as no heart signal was recognised there: optical.csv.",
    )


def night(folder, wrist, scoring, psg=None):
    """Write an hour of data with REM at minute 20, each file on its kind of clock."""

    def table(kind, column, step_s, values):
        moments = START + pd.to_timedelta(step_s * np.arange(len(values)), "s")
        return pd.DataFrame({"time": map(WRITE_TIME[kind], moments), column: values})

    table(wrist, "bpm", 60, 60 + np.arange(60)).to_csv(folder / "heart_rate.csv", index=False)
    stages = table(scoring, "stage", 30, ["N2"] * 40 + ["REM"] + ["N2"] * 39)
    stages[2:].to_csv(folder / "hypnogram.csv", index=False)
    if psg:
        write_edf(folder / "psg.edf", LOCAL_S, [Channel(psg, 100, np.sin(np.arange(360_000)))], [])
    return folder


def rem_start_s(recording):
    return recording.hypnogram.time_s[recording.hypnogram.stages == 3][0]


@pytest.mark.parametrize("scoring", WRITE_TIME)
@pytest.mark.parametrize("wrist", ["seconds", "unix", "local", "zoned"])
def test_beside_a_psg_every_pairing_of_clocks_meets_once_the_zone_is_known(
    tmp_path, wrist, scoring
):
    recording = read(night(tmp_path, wrist, scoring, "EEG"), timezone="Europe/Paris")
    rate = recording.wrists[0].heart_rate
    assert rem_start_s(recording) == rate.time_s[20] == recording.psg.start_s + 1200


@pytest.mark.parametrize("scoring", WRITE_TIME)
@pytest.mark.parametrize("wrist", ["seconds", "unix", "local", "zoned"])
def test_without_a_psg_or_a_zone_clocks_meet_or_the_run_stops(tmp_path, wrist, scoring):
    night(tmp_path, wrist, scoring)
    alike = wrist == scoring or {wrist, scoring} == {"unix", "zoned"}
    completed = {("local", "of day"), ("zoned", "of day"), ("zoned", "local")}
    if alike or (wrist, scoring) in completed:
        recording = read(tmp_path)
        assert rem_start_s(recording) == recording.wrists[0].heart_rate.time_s[20]
    else:
        with pytest.raises(WristsleepError, match="cannot be joined"):
            read(tmp_path)
        assert read(tmp_path, with_psg=False).hypnogram is None


def test_unix_time_beside_a_psg_is_left_to_the_alignment_or_needs_the_zone(tmp_path):
    recording = read(night(tmp_path, "unix", "seconds", "ECG"))
    assert (recording.wrists[0].clock.kind, rem_start_s(recording)) == ("unix", LOCAL_S + 1200)
    with pytest.raises(WristsleepError, match="--timezone"):
        read(night(tmp_path, "unix", "seconds", "EEG"))


def test_a_wrist_in_seconds_is_aligned_against_seconds_from_the_psgs_start(tmp_path):
    psg = read(night(tmp_path, "seconds", "local", "ECG")).psg
    assert (psg.start_s, psg.ecg[0].start_s, psg.clock.kind) == (0, 0, "seconds")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("2024-07-13 23:50:00,W\n2024-07-13 23:50:30,W\n", "do not overlap"),
        ("00:49:00,W\n00:49:30,W\n00:50:00,W\n00:50:30,W\n00:51:00,W\n", "as elapsed time"),
    ],
)
def test_a_hypnogram_that_does_not_fit_its_psg_is_refused(tmp_path, rows, cause):
    make(night(tmp_path, "local", "local", "EEG"), {"hypnogram.csv": f"time,stage\n{rows}"})
    with pytest.raises(WristsleepError, match=cause):
        read(tmp_path)


@pytest.mark.parametrize(
    ("study", "recordings", "subjects"),
    [("sleep-accel", 24, 24), ("slpdb", 14, 12), ("mmash", 7, 7)],
)
def test_the_public_studies_agree_with_pandas(data, study, recordings, subjects):
    sources = find_recordings(data / "studies" / study, ReadingSettings())
    assert (len(sources), len({source.subject for source in sources})) == (recordings, subjects)
    (wrist,) = read_recording(sources[0], ReadingSettings()).wrists
    (file,) = (file for file in sources[0].files if file.name.startswith(("beats", "heart")))
    written = pd.read_csv(file).sort_values("time", kind="stable")
    found = {"bpm": wrist.heart_rate and wrist.heart_rate.bpm}
    found |= {"interval": wrist.beats.interval_s, "time": wrist.beats.time_s} if wrist.beats else {}
    assert found[written.columns[-1]].tolist() == pytest.approx(written.iloc[:, -1].tolist())
