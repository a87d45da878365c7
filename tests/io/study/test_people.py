"""People are never joined, and one person is never made into two."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from tests.io.devices import exports
from tests.io.study.nights import (
    DAY_S,
    START_S,
    heart_rate,
    motion,
    rates,
    recordings,
    save,
    text_of,
)
from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.study.reader import find_recordings
from wristsleep.io.tables.reader import Table
from wristsleep.io.wrist.plain import wrist_from_frames

ANNA, BEN, BEN_LATER = heart_rate(0), heart_rate(1), heart_rate(1, START_S + 7 * DAY_S)
A, B = ANNA["bpm"].tolist(), BEN["bpm"].tolist()


def both(one, other, header, labels="AB"):
    return pd.concat([one.assign(**{header: labels[0]}), other.assign(**{header: labels[1]})])


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else text_of(content))
    return path


def identities(path):
    sources = find_recordings(path, ReadingSettings())
    return [(each.name, each.subject, dict(each.covariates)) for each in sources]


@pytest.mark.parametrize("header", ["id", "USUBJID", "subject", "device", "qz"])
@pytest.mark.parametrize("by_time", [False, True])
def test_a_column_of_any_name_splits_all_of_a_folders_tables(tmp_path, header, by_time):
    tables = {
        "heart_rate.csv": both(ANNA, BEN, header),
        "motion.csv": both(motion(0), motion(1), header),
    }
    save(tmp_path, {n: t.sort_values("time") if by_time else t for n, t in tables.items()})
    assert rates(tmp_path) == {"A": ("A", A), "B": ("B", B)}
    assert (
        recordings(tmp_path)["B"].wrists[0].motion.counts.tolist() == motion(1)["counts"].tolist()
    )


def test_nights_in_one_table_keep_their_subject(tmp_path):
    save(tmp_path, {"p1/heart_rate.csv": both(ANNA, BEN, "night", "12"), "p2/heart_rate.csv": BEN})
    assert rates(tmp_path) == {"p1-1": ("p1", A), "p1-2": ("p1", B), "p2": ("p2", B)}


def test_two_wrists_in_one_table_are_one_recording(tmp_path):
    save(tmp_path, {"p1/heart_rate.csv": both(ANNA, BEN, "side", ["left", "right"])})
    assert rates(tmp_path) == {"p1": ("p1", A, B)}
    assert [wrist.device for wrist in recordings(tmp_path)["p1"].wrists] == ["left", "right"]


def test_a_table_that_does_not_say_whose_it_is_goes_to_nobody(tmp_path):
    save(tmp_path, {"heart_rate.csv": both(ANNA, BEN, "id"), "hypnogram.csv": "time,stage\n0,W\n"})
    assert "hypnogram.csv was not used" in recordings(tmp_path)["A"].wrists[0].notes[0]
    with pytest.raises(WristsleepError, match=r"motion\.csv does not say whose"):
        recordings(save(tmp_path, {"motion.csv": motion(0)}))


def test_frames_of_several_people_are_refused_by_their_column():
    with pytest.raises(WristsleepError, match=r"column 'patient' \(A, B\)"):
        wrist_from_frames({"heart_rate": both(ANNA, BEN_LATER, "patient")}, ReadingSettings())


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"heart_rate_101.csv": ANNA, "heart_rate_102.csv": BEN_LATER}, ["101", "102"]),
        ({"heart_rate_101.csv": ANNA, "heart_rate_102.csv": BEN}, ["101", "102"]),
        ({"heart_rate_1.csv": ANNA, "heart_rate_2.csv": BEN_LATER}, ["1", "2"]),
        (
            {"heart_rate_1.csv": ANNA.assign(user="x"), "heart_rate_2.csv": BEN.assign(user="y")},
            "xy",
        ),
        ({"anna.csv": ANNA, "ben.csv": BEN_LATER}, ["anna", "ben"]),
        ({"s/anna/heart_rate.csv": ANNA, "s/ben/heart_rate.csv": BEN}, ["anna", "ben"]),
        (
            {
                "a_hr.csv": ANNA,
                "b_hr.csv": BEN,
                "a_counts.csv": motion(0),
                "b_counts.csv": motion(1),
            },
            "ab",
        ),
    ],
)
@pytest.mark.parametrize("in_zip", [False, True])
def test_people_in_separate_files_are_separate_subjects(tmp_path, files, names, in_zip):
    path = zipped(tmp_path / "all.zip", files) if in_zip else save(tmp_path, files)
    path = path / "s" if (path / "s").is_dir() else path
    assert rates(path) == {names[0]: (names[0], A), names[1]: (names[1], B)}


@pytest.mark.parametrize(
    "names",
    [
        ("heart_rate_1.csv", "heart_rate_2.csv"),
        ("heart_rate_0412.csv", "heart_rate_0413.csv"),
        ("heart_rate_2024-05-01.csv", "heart_rate_2024-05-02.csv"),
    ],
)
@pytest.mark.parametrize("in_zip", [False, True])
def test_the_parts_of_one_night_stay_one_recording(tmp_path, names, in_zip):
    files = {names[0]: ANNA[:500].assign(id=1), names[1]: ANNA[500:].assign(id=2)}
    path = zipped(tmp_path / "all.zip", files) if in_zip else save(tmp_path, files)
    assert [rate for _, rate in rates(path).values()] == [A]


def test_a_zipped_study_keeps_its_register_and_its_visits(tmp_path):
    files = {f"study/{p}/visit{v}/heart_rate.csv": ANNA for p in "ab" for v in (1, 2)}
    path = zipped(
        tmp_path / "study.zip", files | {"study/participants.csv": "subject,age\na,3\nb,4\n"}
    )
    assert identities(path)[1:3] == [
        ("a-visit2", "a", {"visit": "visit2", "age": 3}),
        ("b-visit1", "b", {"visit": "visit1", "age": 4}),
    ]


def test_two_loggers_in_a_zip_are_two_people(tmp_path):
    content = exports.gt3x(tmp_path, 60).read_bytes()
    path = zipped(tmp_path / "all.zip", {"anna.gt3x": content, "ben.gt3x": content})
    assert [(r.subject, len(r.wrists)) for r in recordings(path).values()] == [
        ("anna", 1),
        ("ben", 1),
    ]


def test_the_ids_of_a_vendors_table_are_subjects(tmp_path):
    times = pd.to_datetime(ANNA["time"] + 15 * DAY_S, unit="s").dt.strftime("%m/%d/%Y %I:%M:%S %p")
    rows = [
        pd.DataFrame({"Id": n, "Time": times, "Value": np.int_(v)}) for n, v in ((11, A), (22, B))
    ]
    save(tmp_path, {"heartrate_seconds_merged.csv": pd.concat(rows)})
    assert rates(tmp_path) == {"11": ("11", A), "22": ("22", B)}


def test_participants_in_one_embraceplus_tree_are_subjects(data, tmp_path):
    files = sorted((data / "devices/embraceplus-night").iterdir())
    for day, person, file in (("2024-05-10", "P1", files[0]), ("2024-05-11", "P2", files[-1])):
        name = file.name.replace("P1", person)
        exports.saved(tmp_path / day / f"{person}-3YK/raw_data/v6" / name, file.read_bytes())
    read = recordings(tmp_path)
    assert len({each.subject for each in read.values()}) == 2
    assert all(np.ptp(each.wrists[0].ppg.time_s) < 1900 for each in read.values())


@pytest.mark.parametrize("name", ["heart_rate.csv", "heartrate_seconds_merged.csv"])
@pytest.mark.parametrize("room_bytes", [2**30, 100])
def test_a_shared_table_is_parsed_once_if_it_fits_and_each_has_their_own_rows(
    tmp_path, monkeypatch, name, room_bytes
):
    monkeypatch.setattr(limits, "MAX_SHARED_BYTES", room_bytes)
    passes, batches = [], Table.batches
    monkeypatch.setattr(Table, "batches", lambda *given: passes.append(1) or batches(*given))
    counts = []
    for people in (2, 6):  # The second table replaces the first, of which nothing may remain.
        truth = {f"10{each}": heart_rate(each + people) for each in range(people)}
        table = pd.concat(own.assign(Id=person) for person, own in truth.items())
        table = table.sort_values("time", kind="stable").rename(columns={"bpm": "Value"})
        table["Time"] = pd.to_datetime(table.pop("time"), unit="s")
        passes.clear()
        found = recordings(save(tmp_path, {name: table}))
        counts.append(len(passes))
        assert found.keys() == truth.keys()
        for person, own in truth.items():
            np.testing.assert_array_equal(found[person].wrists[0].heart_rate.bpm, own.bpm)
    assert (counts[0] == counts[1]) == (room_bytes > 100)
