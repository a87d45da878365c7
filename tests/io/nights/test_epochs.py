import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.io.hypnograms.scorings import EXPORTS, NIGHT
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import LABELS, Stage
from wristsleep.core.validity import Validity
from wristsleep.io.nights.measurements import read_measurements
from wristsleep.io.nights.reader import one_device, read_nights, read_scored
from wristsleep.io.nights.wake_tables import read_wake
from wristsleep.io.tables.sources import Source

STAGED = """\
recording,subject,device,period,time,stage,p_wake,p_light,p_deep,p_rem,reference,age,dose
'=a,007,left,1,2024-10-27T02:59:30+02:00,Light,0,1,0,0,N2,30,1
'=a,007,left,1,2024-10-27T02:00:00+01:00,REM,0,0,0,1,REM,30,2
'=a,007,left,,2024-10-27T02:00:30+01:00,Wake,1,0,0,0,W,30,3
'=a,007,left,2,2024-10-27T02:01:00+01:00,Deep,0,0,1,0,N3,30,3
'=a,007,right,1,2024-10-27T02:59:30+02:00,Light,0,1,0,0,N2,30,1
b,,,1,0,Wake,,,,,,,5
b,,,1,30,Light,,,,,,,5
b,,,1,90,Light,,,,,,,5
"""


@pytest.fixture
def staged(tmp_path):
    (tmp_path / "epochs.csv").write_text(STAGED)
    return tmp_path / "epochs.csv"


def summary(nights):
    return [
        (n.recording, n.subject, n.device, n.period, [LABELS[s] for s in n.hypnogram.stages])
        for n in nights
    ]


def test_there_is_a_night_for_each_recording_device_and_period(staged):
    assert summary(read_nights(staged)) == [
        ("=a", "007", "left", 1, ["Light", "REM"]),
        ("=a", "007", "left", 2, ["Deep"]),
        ("=a", "007", "right", 1, ["Light"]),
        ("b", "b", "", 1, ["Wake", "Light", "Unscored", "Light"]),
    ]


def test_references_probabilities_and_constant_columns_come_along(staged):
    first, *_, last = read_nights(staged)
    assert first.reference.stages.tolist() == [Stage.N2, Stage.REM]
    assert first.probabilities.argmax(axis=1).tolist() == [1, 3]
    assert (first.covariates, last.covariates) == ({"age": 30}, {"age": None, "dose": 5})
    assert (last.reference, last.probabilities) == (None, None)


def test_whole_recordings_keep_the_epochs_between_periods(staged):
    assert summary(read_nights(staged, whole=True))[0][-1] == ["Light", "REM", "Wake", "Deep"]


def test_a_second_wrist_is_not_a_second_night(staged):
    assert [night.device for night in one_device(read_nights(staged))] == ["left", "left", ""]


def test_columns_that_change_in_a_night_are_kept(staged):
    (_, changing), *_ = read_scored(staged, ReadingSettings())
    assert changing["dose"].tolist() == [1, 2]


def test_an_output_folder_stands_for_its_epochs(staged):
    assert summary(read_nights(staged.parent)) == summary(read_nights(staged))


def test_shuffled_and_repeated_rows_change_nothing():
    random = np.random.default_rng(2)
    stages = random.choice(["W", "NREM", "REM"], 200)
    table = pd.DataFrame({"recording": 7, "time": 4 * np.arange(200), "stage": stages})
    (night,) = read_nights(pd.concat([table, table[50:90]]).sample(frac=1, random_state=0))
    assert (night.recording, night.hypnogram.epoch_s) == ("7", 4)
    assert summary([night])[0][-1] == [stage.replace("W", "Wake") for stage in stages]


def test_one_nights_dates_settle_the_order_for_the_others():
    times = ["01/02/2024 23:00:00", "13/02/2024 23:00:00"]
    nights = read_nights(pd.DataFrame({"recording": ["a", "b"], "time": times, "stage": "W"}))
    assert nights[1].hypnogram.start_s - nights[0].hypnogram.start_s == 12 * 86_400


def test_a_duration_beside_time_is_a_covariate():
    table = pd.DataFrame({"recording": "a", "time": [0, 30], "stage": "W", "duration": 12})
    (night,) = read_nights(table)
    assert (len(night.hypnogram), night.covariates) == (2, {"duration": 12})


def test_a_folder_may_hold_every_format(tmp_path):
    for number, (name, text) in enumerate(EXPORTS.values()):
        (tmp_path / f"{number}-{name}").write_text(text)
    (tmp_path / "recordings.csv").write_text("recording,subject,age\n0-scoring,s1,40\n")
    nights = read_nights(tmp_path)
    assert [night.hypnogram.stages[-11:].tolist() for night in nights] == [NIGHT[2:]] * len(EXPORTS)
    assert (nights[0].subject, nights[0].covariates) == ("s1", {"age": 40})


def test_a_study_gives_one_night_for_each_folder_under_its_name(tmp_path):
    for name in ("a/hypnogram.txt", "a/tracker.txt", "b/b-scored.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("W\nN1\n")
    assert [night.recording for night in read_nights(tmp_path)] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("recording,time\na,0\n", "no column 'stage'"),
        ("recording,stage\na,W\n", "no column 'time'"),
        ("recording,time,stage\na,0,W\n,30,W\n", "name no recording"),
        ("recording,subject,time,stage\nn1,a,0,W\nn1,b,0,W\n", "subjects, such as 'a' and 'b'"),
        ("recording,period,time,stage\na,,0,W\n", "no sleep period"),
        ("recording,time,stage\na,0,W\na,30,W\nTotal,30,\n", "If it is a total"),
        ("recording,time,stage\na,1970-01-01,W\na,2024-01-01,W\n", "over the limit"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(WristsleepError, match=cause):
        read_nights(tmp_path / "table.csv")


def test_a_public_epoch_table_agrees_with_pandas(data):
    path = data / "hypnograms/sleep-edf-temazepam.csv.gz"
    written, nights = pd.read_csv(path), read_nights(path)
    written["stage"] = written["stage"].replace({"W": "Wake", "N3": "Deep", "?": "Unscored"})
    rows = [
        {"recording": night.recording, "subject": night.subject, "time": time_s}
        | {"stage": LABELS[stage], **night.covariates}
        for night in nights
        for time_s, stage in zip(night.hypnogram.time_s, night.hypnogram.stages, strict=True)
    ]
    assert rows == written.to_dict("records")


def test_a_trackers_sleep_logs_are_the_periods_of_one_recording(data):
    nights = read_nights(data / "devices/fitbit-takeout")
    assert [(n.recording, n.period) for n in nights] == [
        ("fitbit-takeout", 1),
        ("fitbit-takeout", 2),
    ]


def test_litter_in_a_zip_is_no_night(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("anna.csv", "truth/stages.csv", "anna.csv.bak", "~$anna.csv"):
            archive.writestr(name, "time,stage\n0,W\n30,N2\n")
    assert [night.recording for night in read_nights(tmp_path / "a.zip")] == ["anna"]


def test_every_kind_of_table_takes_the_device_with_most_data():
    rows = pd.DataFrame({"device": ["left"] * 20 + ["right"] * 200, "recording": "a"})
    rows["time"] = 60 * rows.groupby("device").cumcount()
    epochs, blocks = rows.assign(stage="W"), rows.assign(wake_min=1.0)
    settings = ReadingSettings()
    assert [len(night.hypnogram) for night in one_device(read_nights(epochs))] == [200]
    for table in (epochs, blocks):
        assert [len(trace.awake) for trace in read_wake(table, settings).traces] == [200]
    measured = read_measurements(blocks.assign(subject="p"), settings, "subject", ["wake_min"], [])
    assert len(measured.columns["wake_min"]) == 200


def test_an_epoch_table_is_opened_for_its_head_and_for_its_rows(tmp_path, monkeypatch):
    path, opened, real = tmp_path / "epochs.csv", [], Source.open
    pd.DataFrame({"recording": "a", "time": range(0, 270_000, 30), "stage": "W"}).to_csv(path)
    monkeypatch.setattr(Source, "open", lambda source: opened.append(source) or real(source))
    assert len(read_nights(path)[0].hypnogram) == 9000
    assert len(opened) == 2


def nights_of(**columns):
    """Two nights of 300 epochs, with columns that are constant in each."""
    stages = [np.repeat(["W", "N2", "R"], lengths) for lengths in ([20, 200, 80], [90, 200, 10])]
    table = {"time": np.tile(30 * np.arange(300), 2), "stage": np.concatenate(stages)}
    return pd.DataFrame(table | {name: np.repeat(pair, 300) for name, pair in columns.items()})


@pytest.mark.parametrize(
    ("columns", "owners"),
    [
        ({"age": [30, 40], "USUBJID": ["a", "b"]}, ["a a ", "b b "]),
        ({"wer": ["a", "b"]}, ["a a ", "b b "]),
        ({"subject": ["p", "p"], "night": [1, 2]}, ["p-1 p ", "p-2 p "]),
        ({"recording": ["r", "r"], "scorer": ["x", "y"]}, ["r r x", "r r y"]),
        ({"recording": ["n1", "n1"], "subject": ["a", "b"]}, ["a-n1 a ", "b-n1 b "]),
        ({"recording": ["r", "s"], "subject": ["P 01", "p01"]}, ["r P 01 ", "s P 01 "]),
        ({"recording": ["r", "s"], "patient_id": ["P1", "p1"]}, ["r P1 ", "s P1 "]),
        ({"recording": ["r", "s"], "patient": ["yes", "yes"]}, ["r r ", "s s "]),
        ({"subject": ["P1", "p1"]}, ["P1-P1 P1 ", "P1-p1 P1 "]),
    ],
)
def test_whatever_column_tells_nights_apart_names_them(columns, owners):
    nights = read_nights(nights_of(**columns))
    assert [f"{n.recording} {n.subject} {n.device}" for n in nights] == owners
    assert [(n.hypnogram.stages == Stage.WAKE).sum() for n in nights] == [20, 90]


def test_the_dated_nights_of_one_recording_are_its_periods():
    table = nights_of(recording=["r", "r"], night=["Tue", "Mon"])
    table["time"] += np.repeat([86_400, 0], 300)
    assert [(n.period, n.covariates["night"]) for n in read_nights(table)] == [
        (1, "Mon"),
        (2, "Tue"),
    ]


def test_a_column_that_changes_within_a_night_splits_nothing():
    table = nights_of(position=["left", "back"], id=[1, 2]).assign(time=30 * np.arange(600))
    table["code"] = table["stage"].str.lower()
    assert [len(night.hypnogram) for night in read_nights(table)] == [600]


def test_kind_valid_and_flags_are_the_nights_validity_and_no_covariates():
    table = nights_of(
        recording=["r", "s"], kind=["main", "nap"], valid=[False, True], flags=["cut_short", None]
    )
    first, second = read_nights(table)
    assert (first.validity, second.validity) == (
        Validity("main", False, ("cut_short",)),
        Validity("nap"),
    )
    assert first.covariates == {}


def test_epochs_with_many_missing_between_them_are_read(data):
    path = data / "hypnograms/bidsleep.csv.gz"
    scored = sum((night.hypnogram.stages != Stage.UNSCORED).sum() for night in read_nights(path))
    assert scored == pd.read_csv(path)["stage"].isin(["W", "Light", "Deep", "REM"]).sum()
