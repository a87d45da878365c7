"""Studies as laboratories keep them."""

import logging

import numpy as np
import pandas as pd
import pytest

import wristsleep
from tests.io.devices import exports
from tests.io.study.nights import DAY_S, START_S, heart_rate, motion, rates, recordings, save
from tests.io.study.test_people import identities
from wristsleep.core.errors import WristsleepError
from wristsleep.io.edf.writing import Channel, write_edf

NIGHT, LATER = heart_rate(0), heart_rate(4, START_S + 30 * DAY_S)
FIRST, SECOND = heart_rate(0, 0), heart_rate(4, 0)
"""Two nights in seconds from their own starts."""


def layout(path):
    return [
        (name, each.subject, each.covariates.get("visit"), [wrist.device for wrist in each.wrists])
        for name, each in recordings(path).items()
    ]


def folders(path, nights):
    return save(path, {f"{folder}/heart_rate.csv": night for folder, night in nights.items()})


@pytest.mark.parametrize("visits", [("visit1", "visit2"), ("autumn", "spring"), ("1", "2")])
@pytest.mark.parametrize("nights", [(NIGHT, LATER), (FIRST, SECOND)])
@pytest.mark.parametrize("devices", [[""], ["left", "right"]])
def test_folders_of_different_nights_are_visits(tmp_path, visits, nights, devices):
    pairs = list(zip(visits, nights, strict=True))
    folders(tmp_path, {f"{p}/{v}/{d}": n for p in "ab" for v, n in pairs for d in devices})
    assert layout(tmp_path) == [(f"{p}-{v}", p, v, devices) for p in "ab" for v in visits]


@pytest.mark.parametrize("night", [NIGHT, FIRST])
def test_folders_of_one_night_are_devices_whatever_their_names(tmp_path, night):
    noisy = night.assign(bpm=night["bpm"] + np.random.default_rng(1).integers(-2, 3, len(night)))
    folders(tmp_path, {"a/new": night, "a/old": noisy[40:]})
    assert layout(tmp_path) == [("a", "a", None, ["new", "old"])]


def test_left_and_right_a_month_apart_are_two_recordings(tmp_path):
    folders(tmp_path, {"a/left": NIGHT, "a/right": LATER})
    assert [name for name, *_ in layout(tmp_path)] == ["a-left", "a-right"]


def test_a_device_that_starts_days_into_anothers_wear_was_worn_with_it(tmp_path):
    week = heart_rate(0, hours=96, step_s=60)
    folders(tmp_path, {"a/new": week, "a/old": week[-600:]})
    assert layout(tmp_path) == [("a", "a", None, ["new", "old"])]


def test_folders_named_for_visit_and_wrist_are_paired_by_their_times(tmp_path):
    nights = {"summer": NIGHT, "winter": LATER}
    folders(tmp_path, {f"a/{v}_{d}": n for v, n in nights.items() for d in ("left", "right")})
    assert layout(tmp_path) == [(f"a-{v}", "a", v, [f"{v}_left", f"{v}_right"]) for v in nights]


def test_raw_loggers_are_sorted_by_their_times_too(tmp_path):
    for name, first in {"x": 0, "y": 40, "z": 90_000}.items():
        content = b"MD\xfc\x03".ljust(1024) + exports.cwa_sectors(first, first + 50)
        exports.saved(tmp_path / "a" / name / "log.cwa", content)
    assert [(name, devices) for name, _, _, devices in layout(tmp_path)] == [
        ("a-x+y", ["x", "y"]),
        ("a-z", [""]),
    ]


def test_a_folder_for_each_day_does_not_cut_the_night_at_midnight(tmp_path):
    folders(tmp_path, {"a/2024-05-01": NIGHT[:540], "a/2024-05-02": NIGHT[540:]})
    assert rates(tmp_path) == {"a": ("a", NIGHT["bpm"].tolist())}


def test_numbered_people_are_subjects_at_any_depth(tmp_path):
    folders(tmp_path, {"baseline/P01": NIGHT, "baseline/P02": NIGHT, "site/P03/week2": NIGHT})
    assert [(subject, visit) for _, subject, visit, _ in layout(tmp_path)] == [
        ("P01", "baseline"),
        ("P02", "baseline"),
        ("P03", "week2"),
    ]


def test_a_folder_for_each_signal_with_a_file_for_each_person(tmp_path):
    files = {f"heart_rate/{n}_heartrate.txt": heart_rate(n) for n in (1, 2)}
    save(tmp_path, files | {f"motion/{n}_counts.txt": motion(n) for n in (1, 2)})
    assert [(name, len(r.wrists[0].signals)) for name, r in recordings(tmp_path).items()] == [
        ("1", 2),
        ("2", 2),
    ]


def test_loose_polysomnograms_are_a_recording_each(tmp_path):
    for name in "ab":
        write_edf(tmp_path / f"{name}.edf", START_S, [Channel("ECG", 100, np.arange(600.0))], [])
    assert identities(tmp_path) == [("a", "a", {}), ("b", "b", {})]


def test_participants_and_recordings_give_covariates_and_zones(tmp_path):
    local = NIGHT.assign(time=pd.to_datetime(NIGHT["time"], unit="s"))
    folders(tmp_path, {f"sub-0{p}/ses-{v}": local for p in (1, 2) for v in (1, 2)})
    participants = "Participant Id\tage\tTime zone\nsub-01\t30\tAsia/Tokyo\n2\tn/a\t\n"
    index = "recording,drug,timezone\nsub-01/ses-2,yes,America/Lima\nsub-02,no,\n"
    read = recordings(
        save(tmp_path, {"participants.tsv": participants, "recordings.csv": index}), timezone="UTC"
    )
    assert [(r.covariates["age"], r.covariates.get("drug")) for r in read.values()] == [
        (30, None),
        (30, "yes"),
        (None, "no"),
        (None, "no"),
    ]
    assert [(START_S - r.wrists[0].span_s[0]) / 3600 for r in read.values()] == [9, -5, 0, 0]


def test_participants_may_have_a_row_for_each_visit(tmp_path):
    folders(tmp_path, {"a/visit1": NIGHT, "a/visit2": LATER})
    save(tmp_path, {"participants.csv": "id,visit,drug\na,1,yes\na,2,no\n"})
    assert [covariates for *_, covariates in identities(tmp_path)] == [
        {"visit": "visit1", "drug": "yes"},
        {"visit": "visit2", "drug": "no"},
    ]


def test_a_zone_that_does_not_exist_is_refused_with_its_table(tmp_path):
    save(folders(tmp_path, {"a": NIGHT}), {"participants.csv": "subject,timezone\na,Paris\n"})
    with pytest.raises(WristsleepError, match=r"participants\.csv: there is no time zone 'Paris'"):
        identities(tmp_path)


def test_a_changed_zone_is_not_served_from_the_cache(tmp_path):
    local = NIGHT.assign(time=pd.to_datetime(NIGHT["time"], unit="s"))
    study = folders(tmp_path / "study", {"a": local})
    for zone, offset in {"Asia/Tokyo": "+09:00", "America/Lima": "-05:00"}.items():
        save(study, {"recordings.csv": f"recording,timezone\na,{zone}\n"})
        wristsleep.stage(study, tmp_path / "out", in_bed=True, report=False, jobs=1)
        assert pd.read_csv(tmp_path / "out/epochs.csv")["time"][0] == f"2024-05-01T22:30:00{offset}"


@pytest.mark.parametrize("header", ["subject", "patient_id", "USUBJID", "ID", "kx"])
@pytest.mark.parametrize("second", ["s01", "S01", " s 01"])
def test_one_person_is_one_subject_however_written_or_headed(tmp_path, header, second):
    folders(tmp_path, dict.fromkeys(["s01a", "s01b", "s02a"], NIGHT[:9]))
    rows = f"recording,sex,{header}\ns01a,f,s01\ns01b,f,{second}\ns02a,m,s02\n"
    assert identities(save(tmp_path, {"recordings.csv": rows})) == [
        ("s01a", "s01", {"sex": "f"}),
        ("s01b", "s01", {"sex": "f"}),
        ("s02a", "s02", {"sex": "m"}),
    ]


def test_a_column_that_may_name_people_is_not_taken_for_a_covariate(tmp_path):
    folders(tmp_path, dict.fromkeys("abcdefgh", NIGHT[:9]))
    rows = "".join(f"{name},K{at // 2}\n" for at, name in enumerate("abcdefgh"))
    with pytest.raises(WristsleepError, match="'kx' may name people"):
        identities(save(tmp_path, {"recordings.csv": f"recording,kx\n{rows}"}))


def test_hypnograms_in_visits_folders_have_the_same_subjects(tmp_path):
    files = {f"a/visit{v}/hypnogram.csv": "time,stage\n0,W\n30,N2\n" for v in (1, 2)}
    nights = wristsleep.summarize(save(tmp_path, files | {"participants.csv": "id,age\na,30\n"}))
    assert nights[["subject", "visit", "age"]].to_numpy().tolist() == [
        ["a", "visit1", 30],
        ["a", "visit2", 30],
    ]


def test_data_that_were_not_used_are_named_and_notes_stop_nothing(tmp_path, caplog):
    prose = "Heart rate\nThe heart rate, in beats a minute.\n"
    files = {"a/motion.csv": motion(0), "a/skin.csv": "t,celsius\n0,33\n", "a/watch.fit": "\0\1"}
    files |= {"a/Heart Rate README.txt": prose, "notes/plan.txt": prose, "ages.csv": "n,age\na,3\n"}
    with caplog.at_level(logging.INFO, "wristsleep"):
        (recording,) = recordings(save(folders(tmp_path, {"a": NIGHT}), files)).values()
    assert recording.wrists[0].notes == ("Not used: skin.csv, watch.fit.",)
    assert "not used: ages.csv." in caplog.text


def test_files_with_other_numbers_and_other_clocks_are_other_recordings(tmp_path):
    save(tmp_path, {"463_heartrate.txt": FIRST, "g12.csv": motion(0)})
    assert list(recordings(tmp_path)) == ["463_heartrate", "g12"]
