"""The `stage` command, on invented watch data whose times in bed are known."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyedflib
import pytest

from tests.nights import stages_of, wrist_of
from wristsleep import compute_features, read_wrist, stage_features
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.settings import Settings
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import PROBABILITY_COLUMNS, Stage
from wristsleep.io.nights.reader import read_nights
from wristsleep.io.results.model_file import BUNDLED
from wristsleep.pipeline.simulate import simulate
from wristsleep.pipeline.stage import stage
from wristsleep.pipeline.summarize import summarize
from wristsleep.staging.intervals import INTERVAL_COLUMNS
from wristsleep.staging.vitals import VITALS

DAY = (("up", 1), ("bed", 3.5), ("up", 1))


def watch(folder, parts=DAY, start="2024-01-08 22:00", zone=None, heart_s=5, motion=True):
    """Write a recording of parts such as ("bed", 8). A `start` of None gives seconds."""
    random = np.random.default_rng(0)
    kind = np.concatenate([np.full(round(hours * 720), name) for name, hours in parts])
    size, up = len(kind), kind == "up"
    wander = np.convolve(random.normal(size=size), np.ones(25) / 5, "same")
    table = pd.DataFrame(
        {
            "time": 5 * np.arange(size),
            "bpm": np.where(up, 85 + 8 * wander, 57 + wander).round(),
            "counts": (random.random(size) < np.where(up, 0.8, 0.02))
            * random.integers(9, 300, size),
        }
    )
    if start:
        table["time"] = pd.date_range(start, periods=size, freq="5s", tz=zone)
    table = table[kind != "gap"]
    folder.mkdir(parents=True)
    if heart_s:
        table[["time", "bpm"]][:: heart_s // 5].to_csv(folder / "heart_rate.csv", index=False)
    if motion:
        table[["time", "counts"]][::3].to_csv(folder / "motion.csv", index=False)
    return folder


def minutes_apart(one, other):
    return abs((pd.Timestamp(one) - pd.Timestamp(other)).total_seconds()) / 60


@pytest.fixture(scope="module")
def run(tmp_path_factory, cli):
    """A study with two wrists, a scored night in seconds, a waking afternoon and a broken file."""
    study = tmp_path_factory.mktemp("stage") / "study"
    watch(study / "both/left")
    watch(study / "both/right", heart_s=0)
    watch(study / "scored", [("bed", 1), ("gap", 0.5), ("bed", 1)], None)
    (study / "scored/hypnogram.csv").write_text("time,stage\n0,W\n30,N1\n60,N3\n")
    watch(study / "<b>awake", [("up", 2)])
    (study / "broken").mkdir()
    (study / "broken/heart_rate.csv").write_text("time,bpm\n")
    (study / "recordings.csv").write_text(
        "recording,subject,age\nboth,007,30\nscored,=x,40\n<b>awake,c,50\nbroken,d,60\n"
    )
    out = study.with_name("out")
    result = cli("stage", study, "-o", out, "--export", "edf", "--export", "bids", "--jobs", 1)
    return study, out, result


def table(run, name):
    return pd.read_csv(run[1] / name, dtype={"subject": str, "time": str})


def test_a_broken_recording_fails_alone(run):
    assert run[2].exit_code == 1
    assert "4 staged (3 sleep periods), 1 failed" in run[2].stdout
    failed = table(run, "recordings.csv").query("status == 'failed'")
    assert failed.recording.tolist() == ["broken"]
    assert "heart_rate.csv" in failed.message.item()


def test_epochs_have_the_documented_columns_and_the_inputs_times(run):
    epochs = table(run, "epochs.csv")
    assert list(epochs) == [
        *("recording", "subject", "device", "period", "time", "stage"),
        *(*PROBABILITY_COLUMNS, "reference", "kind", "valid", "flags", "stager", "age"),
    ]
    first = epochs.drop_duplicates("recording").set_index("recording")
    assert first.loc["both", ["subject", "time", "age"]].tolist() == [
        "007",
        "2024-01-08T22:00:00",
        30,
    ]
    assert first.loc["scored", ["subject", "time"]].tolist() == ["'=x", "0"]
    scored = epochs.query("recording == 'scored'")
    assert scored.reference[:4].tolist() == ["Wake", "Light", "Deep", "Unscored"]


def test_time_out_of_bed_is_wake_and_a_gap_is_unscored(run):
    epochs = table(run, "epochs.csv")
    assert set(epochs.stage[epochs.period.isna()]) == {"Wake"}
    assert epochs.query("recording == '<b>awake'").period.isna().all()
    scored = epochs.query("recording == 'scored'").reset_index()
    assert set(scored.period) == {1}
    assert scored.index[scored.stage == "Unscored"].tolist() == list(range(120, 180))
    total = scored[list(PROBABILITY_COLUMNS)].sum(axis=1, skipna=False)
    assert total.isna().equals(scored.stage == "Unscored")
    assert total.dropna().to_numpy() == pytest.approx(1, abs=1e-5)


def test_motion_alone_gives_sleep_and_wake_and_says_so(run):
    assert set(table(run, "epochs.csv").query("device == 'right'").stage) == {"Sleep", "Wake"}
    assert (
        "only Sleep and Wake"
        in table(run, "recordings.csv").query("device == 'right'").message.item()
    )
    night = table(run, "nights.csv").query("device == 'right'").iloc[0]
    assert night.tst_min > 150
    assert np.isnan(night.rem_min)


def test_nights_are_what_summarize_makes_of_the_epochs(tmp_path):
    result = stage(watch(tmp_path / "night"), tmp_path / "out", report=False)
    (night,) = result.nights.itertuples()
    assert minutes_apart(night.start, "2024-01-08 23:00") <= 10
    assert minutes_apart(night.end, "2024-01-09 02:30") <= 10
    assert night.bounds_source == "detection"
    for epochs in (tmp_path / "out/epochs.csv", result.epochs):
        pd.testing.assert_frame_equal(
            summarize(epochs).drop(columns="bounds_source"),
            result.nights.drop(columns=["bounds_source", *VITALS, *INTERVAL_COLUMNS]),
        )


def test_edf_annotations_hold_every_epoch_for_another_reader(run):
    stages = table(run, "epochs.csv").query("device == 'left'").stage
    with pyedflib.EdfReader(str(run[1] / "hypnograms/left/both.edf")) as file:
        onsets_s, durations_s, texts = file.readAnnotations()
        assert file.getStartdatetime() == pd.Timestamp("2024-01-08 22:00")
    assert onsets_s.tolist() == [0, *np.cumsum(durations_s)[:-1]]
    codes = stages.replace({"Wake": "W", "Deep": "N3", "REM": "R"})
    assert np.repeat(texts, (durations_s / 30).astype(int)).tolist() == list("Sleep stage " + codes)


def test_bids_events_are_described_by_their_sidecar(run):
    events = pd.read_csv(run[1] / "hypnograms/scored_events.tsv", sep="\t")
    sidecar = json.loads((run[1] / "hypnograms/scored_events.json").read_text())
    assert list(events) == ["onset", "duration", "trial_type"]
    assert events.onset.tolist() == list(range(0, 9000, 30))
    assert set(events.trial_type) <= set(sidecar["trial_type"]["Levels"])


@pytest.mark.parametrize("device", ["left", "right"])
@pytest.mark.parametrize("name", ["both.edf", "both_events.tsv"])
def test_exports_are_read_back_as_hypnograms(run, device, name):
    (night,) = read_nights(run[1] / "hypnograms" / device / name, ReadingSettings())
    written = table(run, "epochs.csv").query("device == @device").stage.tolist()
    assert [Stage(value).label for value in night.hypnogram.stages] == written


def test_the_report_draws_each_night_and_keeps_names_as_text(run):
    page = (run[1] / "report.html").read_text()
    for text in ("both left, period 1", "both right, period 1", "&lt;b&gt;awake: no sleep period"):
        assert text in page
    assert "<b>awake" not in page
    assert "1 could not be staged" in page


def test_the_report_draws_a_bounded_number_of_nights(tmp_path, monkeypatch):
    monkeypatch.setattr("wristsleep.report.nights.pages.MOST_NIGHTS", 1)
    result = stage(watch(tmp_path / "r", [("bed", 1), ("gap", 20)] * 10), tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert len(result.nights) == 10
    assert page.count("<svg") == 2  # The overview and one night.
    assert "Only 1 nights" in page


def test_a_night_across_a_change_of_the_clocks_keeps_its_true_length(tmp_path):
    folder = watch(tmp_path / "r", start="2024-10-26 23:00", zone="Europe/Paris")
    result = stage(folder, tmp_path / "out", exports=["edf"])
    assert result.nights.tib_min.item() == pytest.approx(210, abs=15)
    assert [time.isoformat() for time in result.epochs.time.iloc[[0, -1]]] == [
        *("2024-10-26T23:00:00+02:00", "2024-10-27T03:29:30+01:00")
    ]
    assert (tmp_path / "out/report.html").read_text().count(">02:00<") >= 2
    with pyedflib.EdfReader(str(tmp_path / "out/hypnograms/r.edf")) as file:
        assert file.getStartdatetime() == pd.Timestamp("2024-10-26 23:00")


def test_neither_the_time_of_day_nor_a_hypnogram_changes_a_stage(tmp_path):
    night = stage(watch(tmp_path / "night")).epochs
    day = watch(tmp_path / "day", start="2024-01-08 09:00")
    times = pd.date_range("2024-01-08 08:00", periods=900, freq="30s")
    pd.DataFrame({"time": times, "stage": "N2"}).to_csv(day / "hypnogram.csv", index=False)
    scored = stage(day).epochs[120:780]
    assert scored.stage.tolist() == night.stage.tolist()
    assert scored.period.fillna(0).tolist() == night.period.fillna(0).tolist()


def test_an_unreadable_psg_does_not_stop_the_staging(tmp_path):
    (watch(tmp_path / "r") / "psg.edf").write_bytes(b"0       cut short")
    (row,) = stage(tmp_path / "r").recordings.itertuples()
    assert (row.status, row.periods) == ("ok", 1)
    assert "without its PSG" in row.message


def test_a_wrist_that_does_not_match_the_psg_leaves_the_other_its_reference(tmp_path):
    simulate(tmp_path / "s", subjects=2, hours=0.5, jobs=1)
    (tmp_path / "s/night02/left/log.csv").replace(tmp_path / "s/night01/right/log.csv")
    result = stage(tmp_path / "s/night01", in_bed=True)
    assert set(result.epochs.device[result.epochs.reference != "Unscored"]) == {"left"}
    assert list(result.recordings.message.str.contains("without its PSG")) == [False, True]


@pytest.mark.parametrize(("motion", "status"), [(True, "ok"), (False, "failed")])
def test_sparse_heart_rate_is_named_as_the_cause(tmp_path, motion, status):
    result = stage(watch(tmp_path / "r", heart_s=300, motion=motion))
    assert result.recordings.status.item() == status
    assert "too sparse" in result.recordings.message.item()
    assert set(result.epochs.stage) == ({"Sleep", "Wake"} if motion else set())


def test_an_export_of_unix_time_starts_at_the_local_time_of_the_zone_given(tmp_path):
    file = watch(tmp_path / "r", [("bed", 1)], None, motion=False) / "heart_rate.csv"
    table = pd.read_csv(file)
    table["time"] += int(pd.Timestamp("2024-07-01 23:00", tz="Europe/Paris").timestamp())
    table.to_csv(file, index=False)
    paris = Settings(reading=ReadingSettings(timezone="Europe/Paris"))
    result = stage(file.parent, tmp_path / "out", paris, exports=["edf"], report=False)
    with pyedflib.EdfReader(str(tmp_path / "out/hypnograms/r.edf")) as edf:
        assert edf.getStartdatetime() == pd.Timestamp("2024-07-01 23:00")
    assert result.epochs.time[0] == table.time[0]


def test_exports_read_back_under_the_recordings_name_and_at_its_times(tmp_path):
    folder = watch(tmp_path / "r", [("gap", 0.5), ("bed", 5.5)], None)
    staged = stage(folder, tmp_path / "out", exports=["edf", "bids"], report=False).nights
    for name in ("r.edf", "r_events.tsv"):
        read = summarize(tmp_path / "out/hypnograms" / name)
        assert read[["recording", "start", "tst_min"]].iloc[0].tolist() == [
            *("r", 1800, staged.tst_min[0])
        ]
    with pytest.raises(WristsleepError, match="both hold the recording 'r'"):
        summarize(tmp_path / "out/hypnograms")


def diary(*rows):
    return pd.DataFrame(rows, columns=["recording", "start", "end"])


def test_a_diary_replaces_detection_for_the_recordings_that_it_lists(tmp_path):
    watch(tmp_path / "007")
    watch(tmp_path / "008")
    rows = [
        ("7", "2024-01-08 22:30", "2024-01-09 01:00"),
        ("7", "2024-01-09 01:00", "2024-01-09 03:00"),
    ]
    result = stage(tmp_path, diary=diary(*rows), jobs=1)
    assert result.nights.bounds_source.tolist() == ["diary", "diary", "detection"]
    assert result.nights.start[0] == pd.Timestamp("2024-01-08 22:30")
    assert result.nights.tib_min[:2].tolist() == [150, 120]
    assert ["does not list" in text for text in result.recordings.message] == [False, True]


def test_a_diary_in_local_time_takes_its_zone_from_the_settings(tmp_path):
    folder = watch(tmp_path / "r", zone="UTC")
    settings = Settings(reading=ReadingSettings(timezone="Europe/Paris"))
    times = diary(("r", "2024-01-09 00:00", "2024-01-09 03:00"))
    start = stage(folder, settings=settings, diary=times).nights.start.item()
    assert minutes_apart(start, "2024-01-08 23:00Z") == 0


def test_a_diary_that_does_not_fit_is_pointed_out(tmp_path):
    folder = watch(tmp_path / "r")

    def message(*row):
        return stage(folder, diary=diary(row)).recordings.message.item()

    assert "None of the diary's" in message("r", "2023-01-08 23:00", "2023-01-09 03:00")
    assert "outside the diary" in message("r", "2024-01-08 23:00", "2024-01-08 23:15")
    with pytest.raises(WristsleepError, match="names none of the recordings"):
        message("other", "2024-01-08 23:00", "2024-01-09 03:00")


def test_in_bed_takes_the_whole_recording(tmp_path):
    (night,) = stage(watch(tmp_path / "r"), in_bed=True).nights.itertuples()
    assert (night.tib_min, night.bounds_source) == (330, "recording")


@pytest.mark.parametrize("wrong", [{"exports": ["xml"]}, {"in_bed": True, "diary": diary()}])
def test_wrong_options_are_usage_errors(run, wrong):
    with pytest.raises(UsageError):
        stage(run[0], **wrong)


def test_a_rerun_recomputes_only_when_the_method_changes(tmp_path, cli):
    command = ["stage", watch(tmp_path / "r"), "-o", tmp_path / "out", "--no-report"]
    cli(*command)
    first = (tmp_path / "out/epochs.csv").read_bytes()
    assert "Reusing 1" in cli(*command, "--model", BUNDLED).stderr
    assert (tmp_path / "out/epochs.csv").read_bytes() == first
    assert "Computing 1" in cli(*command, "--in-bed").stderr
    assert (tmp_path / "out/epochs.csv").read_bytes() != first
    assert json.loads((tmp_path / "out/run.json").read_text())["settings"]["in_bed"] is True


def test_a_run_in_which_all_fails_still_writes_its_tables_and_report(run, tmp_path, cli):
    assert cli("stage", run[0] / "broken", "-o", tmp_path / "out").exit_code == 1
    assert pd.read_csv(tmp_path / "out/epochs.csv").empty
    assert pd.read_csv(tmp_path / "out/nights.csv").empty
    assert "heart_rate.csv" in (tmp_path / "out/report.html").read_text()


def test_without_a_report_no_heavy_library_is_imported(tmp_path):
    time_s = np.cumsum(np.random.default_rng(0).normal(0.9, 0.02, 4000))
    (tmp_path / "beats.csv").write_text("time\n" + "\n".join(map(str, time_s)))
    code = (
        "import sys; from wristsleep.pipeline.stage import stage;"
        "print(len(stage('beats.csv', 'out', report=False).nights), *sys.modules)"
    )
    found, *modules = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split()
    assert found == b"1"
    assert not {b"matplotlib", b"scipy", b"sklearn", b"jax", b"jinja2", b"joblib"} & set(modules)


@pytest.mark.parametrize("name", ["bundled", "lda", "network"])
def test_the_features_that_stage_skips_change_nothing(tmp_path, name):
    wrist = wrist_of(stages_of(np.random.default_rng(0), 7), np.random.default_rng(1))
    tables = {
        "beats": pd.DataFrame({"time": wrist.beats.time_s}),
        "motion": pd.DataFrame(wrist.motion.xyz_g + np.array([0, 0, 1]), columns=[*"xyz"]).assign(
            time=wrist.motion.time_s, counts=wrist.motion.counts
        ),
    }
    for key, frame in tables.items():
        frame.to_csv(tmp_path / f"{key}.csv", index=False)
    model = (
        name if name == "bundled" else Path(__file__).parents[1] / f"fixtures/models-1/{name}.model"
    )
    from_all = stage_features(compute_features(read_wrist(tmp_path)), model).nights
    assert from_all.rmssd_ms.notna().all()
    pd.testing.assert_frame_equal(
        stage(tmp_path, model=model).nights.iloc[:, 2:], from_all.iloc[:, 2:]
    )
