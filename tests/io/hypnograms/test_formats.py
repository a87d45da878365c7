import json
from datetime import UTC

import numpy as np
import pandas as pd
import pyedflib
import pytest

from tests.io.hypnograms.scorings import BOUTS, EXPORTS, NIGHT, START
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import LABELS, Stage, is_asleep
from wristsleep.io.edf.writing import Channel, write_edf
from wristsleep.io.hypnograms import TABLE, format_of, read_hypnogram
from wristsleep.io.hypnograms.labels import named_stage
from wristsleep.io.study.reader import find_recordings, read_recording
from wristsleep.io.tables.sources import Source

START_S = START.replace(tzinfo=UTC).timestamp()
ANNOTATIONS = [(onset, length, f"Sleep stage {'W1234R'[code]}") for onset, length, code in BOUTS]


@pytest.fixture
def read(tmp_path):
    def read(text, name="hypnogram.txt", **settings):
        (tmp_path / name).write_text(text, "utf-8")
        return read_hypnogram(Source(tmp_path / name), ReadingSettings(**settings))[0]

    return read


def labels(hypnogram):
    return " ".join(LABELS[stage] for stage in hypnogram.stages)


def night_beside_a_psg(folder, annotations=()):
    """Return the stage at each of the PSG's epochs."""
    write_edf(folder / "psg.edf", START_S, [Channel("EEG C3", 1, np.arange(390.0))], annotations)
    (folder / "heart_rate.csv").write_text("time,bpm\n2024-03-14 23:57,60\n2024-03-15 00:03,61\n")
    settings = ReadingSettings()
    hypnogram = read_recording(find_recordings(folder, settings)[0], settings).hypnogram
    return hypnogram.at(START_S + 15 + 30 * np.arange(len(NIGHT))).tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("kind", EXPORTS)
def test_every_format_is_recognised_and_joined_to_the_psg_on_time(tmp_path, kind, encoding):
    name, text = EXPORTS[kind]
    (tmp_path / name).write_text(text, encoding, newline="\r\n")
    assert read_hypnogram(Source(tmp_path / name), ReadingSettings())[1] == kind
    assert night_beside_a_psg(tmp_path) == NIGHT


def test_stages_are_picked_from_the_psgs_own_annotations(tmp_path):
    events = [(0, 0, "Lights off"), (60, 330, "Sleep"), (125, 9, "Arousal"), (200, 0, "REM")]
    assert night_beside_a_psg(tmp_path, [*events, *ANNOTATIONS]) == NIGHT


def test_a_separate_annotation_file_counts_from_its_own_start(tmp_path):
    later = [(onset - 60, length, text) for onset, length, text in ANNOTATIONS]
    write_edf(tmp_path / "scoring.edf", START_S + 60, (), later)
    assert night_beside_a_psg(tmp_path) == NIGHT


@pytest.mark.parametrize(
    ("stage", "spellings"),
    [
        (Stage.WAKE, "W,wake,Éveil,Wach,Vigilia,Veglia,Wakker,SLEEP-S0,Stage - W,Wake|0"),
        (Stage.N1, "N1,S1,Stade 1,Stadium 1,Fase 1,NREM1,Stage 1 sleep,Stage I"),
        (Stage.DEEP, "N3,S4,Sleep stage 4,SWS,Tiefschlaf,Sommeil profond,Sueño profundo"),
        (Stage.REM, "R,rem,Sommeil paradoxal,REM-Schlaf,MOR,Sleep stage R"),
        (Stage.UNSCORED, "?,Sleep stage ?,Movement time,MT,Artefact,SLEEP-UNSCORED,"),
        (None, "Micro-éveil,Arousal,Lights off,Sleep onset,Stage 7,N5,2"),
    ],
)
def test_labels_in_the_common_languages(stage, spellings):
    assert {named_stage(label) for label in spellings.split(",")} == {stage}


@pytest.mark.parametrize(
    "text",
    [
        "W\nN1\nXQ\nN2\n",
        "time,stage\n0,W\n30,XQ\n60,N2\n",
        "onset,duration,event\n0,30,N1\n30,30,XQ\n60,30,N2\n",
        "onset,duration,event\n0,60,XQ\n60,30,N1\n90,30,N2\n",
        "onset,duration,event\n0,30,N1\n7,3,Sleep stage XQ\n",
    ],
)
def test_an_unknown_stage_is_an_error_until_it_is_explained(read, text):
    with pytest.raises(WristsleepError, match=r"XQ'.*stage_labels"):
        read(text)
    if "Sleep" not in text:
        assert "REM" in labels(read(text, stage_labels={"xq": "REM"}))


@pytest.mark.parametrize(
    ("scheme", "expected"), [("aasm", "Wake N2 Deep REM"), ("rk", "Wake N2 Deep Deep")]
)
def test_bare_integers_need_their_scheme(read, scheme, expected):
    with pytest.raises(WristsleepError, match="--stage-scheme"):
        read("0\n2\n3\n4\n")
    assert labels(read("0\n2.0\n3\n4\n", stage_scheme=scheme)) == expected


def test_an_integer_outside_the_scheme_is_an_error(read):
    with pytest.raises(WristsleepError, match="'5' is not in the stage scheme"):
        read("0\n5\n", stage_scheme="aasm")


def test_digits_beside_a_named_rem_are_the_stages_own_names(read):
    assert labels(read("W\n1\n4\nR\n")) == "Wake N1 Deep REM"


def test_a_bids_sidecar_says_what_its_integers_mean(read, tmp_path):
    levels = {"stage": {"Levels": {"1": "Wake", "2": "NREM", "3": "REM"}}}
    (tmp_path / "a_events.json").write_text(json.dumps(levels))
    hypnogram = read(
        "onset\tduration\tstage\n0\t4\t1\n4\t4\t2\n8\t4\t3\n12\t4\t3\n", "a_events.tsv"
    )
    assert (labels(hypnogram), hypnogram.epoch_s) == ("Wake NREM REM REM", 4)


@pytest.mark.parametrize(
    "text",
    [
        "time,stage\n100,W\n120,W\n140,N1\n180,N2\n",
        "onset,duration,stage\n100,40,W\n140,20,N1\n180,20,N2\n",
        "start,end,stage\n180,200,N2\n100,140,W\n140,160,N1\n",
    ],
)
def test_epochs_of_20_s_with_a_late_start_and_a_hole(read, text):
    hypnogram = read(text)
    assert (hypnogram.start_s, hypnogram.epoch_s) == (100, 20)
    assert labels(hypnogram) == "Wake Wake N1 Unscored N2"


def test_a_list_of_changes_holds_each_stage_until_the_next(read):
    lengths = [3, 1, 4, 2, 5, 1, 2, 1]
    onsets, stages = 30 * (np.cumsum(lengths) - lengths), ["Wake", "N2"] * 4
    hypnogram = read(pd.DataFrame({"time": onsets, "stage": stages}).to_csv(index=False))
    assert labels(hypnogram) == " ".join(np.repeat(stages, lengths))


def test_a_blank_line_in_a_list_is_never_taken_either_way(read):
    assert labels(read("\nW\n\nN1\n\nN2\n\n")) == "Wake N1 N2"
    with pytest.raises(WristsleepError, match="blank line after epoch 2"):
        read("W\nN1\n\nN2\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,stage\n0,W\n30,N1\n30,N2\n60,N2\n", "scored both N1 and N2"),
        ("time,stage\n0,W\n30,W\n4070908800,W\n", "over the limit of 100"),
        ("time,stage\n0,W\n30000,W\n", "outside the limits"),
        ("onset,duration,event\n3,2,Arousal\n", "no sleep stages"),
        ("<CMPStudyConfig><SleepStages>", "cut short"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><PSGAnnotation/>', "entities"),
    ],
)
def test_a_bad_hypnogram_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(WristsleepError, match=cause):
        read(text)


def test_xml_on_one_long_line_is_read(read):
    name, text = EXPORTS["RemLogic XML"]
    padded = text.replace("</Events>", "</Events>" + "<Note>x</Note>" * 100_000)
    assert read(padded, name).stages.tolist() == NIGHT[2:]


@pytest.mark.parametrize(
    "rows",
    [
        ["W 0 -", "N2 60 -", "R 90 -"],
        ["start_hms 23.59.00 . . . .", "epoch_sec 30 . . . .", "W 0 60", "N2 60 90", "R 90 +30"],
        ["W d1-23:59:00 d2-00:00:00", "N2 d2-00:00:00 +30", "R d2-00:00:30 ..."],
        ["W . 11:59:00 pm 12:00:00 am", "N2 . 12:00:00am +30", "R . 00.00.30 00.01.00"],
        [
            "W 31-Jul-2016-23:59:00 1-8-2016-00:00:00",
            "N2 1-8-2016-00:00:00 +30",
            "R 1-8-16-00:00:30 +30",
        ],
    ],
)
def test_lunas_forms_of_time(read, rows):
    assert labels(read("\n".join(rows), "night.annot")) == "Wake Wake N2 REM"


def test_stage_n_is_nrem_but_an_event_n_is_not(read):
    rows = "0\t30\tSleep stage W\n30\t30\tSleep stage N\n41\t0\tN\n60\t30\tSleep stage R\n"
    assert labels(read("onset\tduration\ttrial_type\n" + rows)) == "Wake NREM REM"
    assert labels(read("W\nN\nR\n")) == "Wake NREM REM"


@pytest.mark.parametrize(
    "text",
    [
        "0 0\n30 0\n60 2\n90 5\n",
        "0,60,W\n60,30,N2\n90,30,R\n",
        "1;23:59:00;W\n2;23:59:30;W\n3;00:00:00;N2\n4;00:00:30;R\n",
        "Wake\t0\nWake\t30\nStage 2\t60\nREM\t90\n",
        "2024-03-14 23:59:00 W\n2024-03-14 23:59:30 W\n"
        "2024-03-15 00:00:00 N2\n2024-03-15 00:00:30 R\n",
    ],
)
def test_a_table_without_a_header_is_read_by_what_its_columns_hold(read, text):
    assert labels(read(text, stage_scheme="rk")) == "Wake Wake N2 REM"


def test_small_counts_without_a_header_are_not_taken_for_stages(tmp_path):
    counts = np.random.default_rng(0).poisson(0.3, 900)
    for name, values in {
        "steps.txt": counts,
        "labels.txt": np.repeat([0, 1, 2, 3, 5], 180),
    }.items():
        np.savetxt(tmp_path / name, np.c_[30 * np.arange(900), values], "%d")
    kinds = [
        format_of(Source(tmp_path / name), ReadingSettings())
        for name in ("steps.txt", "labels.txt")
    ]
    assert kinds == [None, TABLE]


def test_bids_levels_are_inherited_from_the_nearest_sidecar_that_applies(read, tmp_path):
    (tmp_path / "sub-01/eeg").mkdir(parents=True)
    name, text = "sub-01/eeg/sub-01_task-sleep_events.tsv", "onset\tduration\tstage\n0\t30\t4\n"
    for sidecar, meaning, expected in [
        ("task-sleep_events.json", "REM", "REM"),
        ("sub-01/task-nap_events.json", "Wake", "REM"),
        ("sub-01/sub-01_events.json", "N3", "Deep"),
    ]:
        (tmp_path / sidecar).write_text(json.dumps({"stage": {"Levels": {"4": meaning}}}))
        assert labels(read(text, name)) == expected


def test_a_list_with_a_stage_for_each_second_asks_for_its_epoch(read):
    text = "".join(
        f"{stage}\n" * 30 * epochs
        for stage, epochs in [("W", 41), ("N2", 303), ("R", 58), ("W", 7)]
    )
    with pytest.raises(WristsleepError, match="--epoch-s"):
        read(text)
    assert read(text, epoch_s=1).end_s == 409 * 30


def test_a_hypnogram_much_longer_than_its_psg_is_refused(tmp_path):
    (tmp_path / "hypnogram.txt").write_text("W\nN2\n" * 40)
    with pytest.raises(WristsleepError, match=r"scores 0\.7 h, and the PSG lasts only 0\.1 h"):
        night_beside_a_psg(tmp_path)


def test_a_recordings_hypnogram_may_not_hold_two_people(read):
    rows = (
        f"{who},2024-03-0{day} 23:{m:02},W" for day, who in enumerate("ab", 1) for m in range(30)
    )
    with pytest.raises(WristsleepError, match="'patient' separates several people"):
        read("patient,time,stage\n" + "\n".join(rows))


def real(data, name, **settings):
    return read_hypnogram(Source(data / "hypnogram-files" / name), ReadingSettings(**settings))[0]


def test_sleep_edf_annotations_agree_with_pyedflib(data):
    with pyedflib.EdfReader(str(data / "hypnogram-files/SC4001EC-Hypnogram.edf")) as file:
        _, lengths_s, texts = file.readAnnotations()
    names = {"W": "Wake", "1": "N1", "2": "N2", "3": "Deep", "4": "Deep", "R": "REM"}
    stages = [names.get(text[-1], "Unscored") for text in texts]
    expected = np.repeat(stages, (lengths_s / 30).astype(int))
    assert labels(real(data, "SC4001EC-Hypnogram.edf")) == " ".join(expected)


@pytest.mark.parametrize("name", ["noxturnal/night1.csv", "noxturnal/night2.csv"])
def test_noxturnal_exports_agree_with_pandas(data, name):
    rows = pd.read_csv(data / "hypnogram-files" / name, encoding="utf-16", skiprows=[1])
    names = {"Éveil": 0, "N1": Stage.N1, "N2": Stage.N2, "N3": Stage.DEEP, "REM": Stage.REM}
    rows = rows[rows["Événement"].isin(names)]
    starts = pd.to_datetime(rows["Heure de début"], dayfirst=True).dt.as_unit("s").astype("int64")
    hypnogram = real(data, name)
    assert hypnogram.at(starts.to_numpy() + 1).tolist() == rows["Événement"].map(names).tolist()
    assert (hypnogram.stages != Stage.UNSCORED).sum() == len(rows)


def test_real_integer_files_have_rem_as_4(data):
    order = np.array([Stage.WAKE, Stage.N1, Stage.N2, Stage.DEEP, Stage.REM])
    listed = np.loadtxt(data / "hypnogram-files/plain/integers.txt", int)
    assert (real(data, "plain/integers.txt").stages == order[listed]).all()
    events = "bids/sub-10_task-Sleep_acq-psg_events.tsv"
    with pytest.raises(WristsleepError, match="--stage-scheme"):
        real(data, events)
    scorers = pd.read_csv(data / "hypnogram-files" / events, sep="\t")["stage_hum"]
    assert (real(data, events, stage_scheme="aasm").stages == order[scorers]).all()


@pytest.mark.parametrize(("day", "tst_min"), [("29", 140.5), ("30", 350.5)])
def test_real_domino_profiles_have_their_sleep_time(data, day, tst_min):
    (path,) = (data / "hypnogram-files/domino").glob(f"*- {day}*")
    assert is_asleep(real(data, path).stages).sum() / 2 == tst_min
