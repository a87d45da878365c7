import csv
import errno
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.io.results.ledger import Ledger
from wristsleep.io.results.outputs import MARKER, OutputFolder, output_file, provenance
from wristsleep.io.tables.formulas import guarded, unguarded


def write(folder, command="stage", inputs=(), **files):
    with OutputFolder(folder, command, inputs=inputs) as output:
        for name, text in files.items():
            output.text(name.replace("__", "/"), text)


def visible(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_text() for path in paths if str(path)[0] != "."}


def test_a_rerun_replaces_its_results_and_removes_those_it_no_longer_makes(tmp_path):
    write(tmp_path, a="1", figures__b="1")
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, a="2")
    assert visible(tmp_path) == {"a": "2", "notes": "mine"}
    assert not (tmp_path / "figures").exists()


def test_a_foreign_file_is_not_overwritten_and_nothing_else_is_written(tmp_path):
    (tmp_path / "b").write_text("mine")
    with pytest.raises(UsageError, match="will not be overwritten"):
        write(tmp_path, a="1", b="1")
    assert visible(tmp_path) == {"b": "mine"}


def test_a_file_that_appears_during_the_run_is_not_overwritten(tmp_path):
    def run():
        with OutputFolder(tmp_path, "stage") as output:
            output.text("a", "1")
            (tmp_path / "a").write_text("mine")

    with pytest.raises(UsageError):
        run()
    assert visible(tmp_path) == {"a": "mine"}


def test_a_result_that_the_user_edited_is_neither_overwritten_nor_removed(tmp_path):
    write(tmp_path, a="1")
    (tmp_path / "a").write_text("2")
    with pytest.raises(UsageError, match="has been changed"):
        write(tmp_path, a="3")
    write(tmp_path, b="3")
    assert visible(tmp_path) == {"a": "2", "b": "3"}


def test_another_commands_results_are_left_alone(tmp_path):
    write(tmp_path, "stage", a="1")
    write(tmp_path, "compare", b="2")
    with pytest.raises(UsageError, match="wristsleep stage"):
        write(tmp_path, "compare", a="3")
    assert visible(tmp_path) == {"a": "1", "b": "2"}


def test_an_earlier_result_that_is_now_an_input_is_protected(tmp_path):
    write(tmp_path, a="1")
    with pytest.raises(UsageError, match="is an input"):
        write(tmp_path, inputs=[tmp_path / "a"], a="2")
    write(tmp_path, inputs=[tmp_path / "a"], b="2")
    assert visible(tmp_path) == {"a": "1", "b": "2"}


@pytest.mark.parametrize("place", ["study", "study/night", "link"])
def test_an_output_on_top_of_the_input_is_refused_without_a_trace(tmp_path, place):
    (tmp_path / "study/night").mkdir(parents=True)
    (tmp_path / "study/night/ppg.csv").write_text("data")
    (tmp_path / "link").symlink_to(tmp_path / "study")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(UsageError, match="holds the input"):
        write(tmp_path / place, inputs=[tmp_path / "study"], a="1")
    assert set(tmp_path.rglob("*")) == before


def test_only_a_folder_of_its_own_is_marked_as_results(tmp_path):
    write(tmp_path / "own", a="1")
    write(tmp_path, a="1")
    write(tmp_path, a="2")
    assert (tmp_path / "own" / MARKER).exists()
    assert not (tmp_path / MARKER).exists()


def test_a_full_disk_is_explained_and_leaves_the_old_results_whole(tmp_path):
    def run():
        with OutputFolder(tmp_path, "stage") as output:
            output.text("a", "half of 2")
            raise OSError(errno.ENOSPC, "No space left on device")

    write(tmp_path, a="1", b="1")
    with pytest.raises(WristsleepError, match="Make room"):
        run()
    assert visible(tmp_path) == {"a": "1", "b": "1"}


def test_a_second_run_on_the_same_folder_is_refused(tmp_path):
    with OutputFolder(tmp_path, "stage") as output:
        output.text("a", "1")
        with pytest.raises(WristsleepError, match="another wristsleep run"):
            write(tmp_path, a="2")
    assert visible(tmp_path) == {"a": "1"}


def test_the_ledger_survives_a_line_that_was_cut_short(tmp_path):
    path = tmp_path / "ledger"
    Ledger(path).add("a", "stage", "1")
    path.write_text(path.read_text() + '\n["b", "sta')
    Ledger(path).add("c", "stage", "3")
    assert Ledger(path).commands == {"a": "stage", "c": "stage"}


def test_a_single_file_may_replace_its_own_kind_only(tmp_path):
    def summarize(name, text):
        with output_file(tmp_path / name, "summarize", record=provenance(seed=3)) as draft:
            draft.write_text(text)

    (tmp_path / "mine.csv").write_text("mine")
    for name, text in [("nights.csv", "1"), ("other.csv", "2"), ("nights.csv", "3")]:
        summarize(name, text)
    with pytest.raises(UsageError):
        summarize("mine.csv", "4")
    assert visible(tmp_path) == {"mine.csv": "mine", "nights.csv": "3", "other.csv": "2"}
    assert not list(tmp_path.glob(".mine*"))
    record = json.loads((tmp_path / ".nights.csv.wristsleep/summarize.json").read_text())
    assert record["settings"] == {"seed": 3}


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-2+3", " =1", "\t=1", "-5", "+1.5e3", "a=b", "x\r=1"]
    table = pd.DataFrame({"=name": cells, "kind": pd.Categorical(cells), "value": -1.5})
    with OutputFolder(tmp_path, "stage") as output:
        output.csv("a.csv", [table[:4], table[4:]])
    with (tmp_path / "a.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    expected = [f"'{cell}" for cell in cells[:5]] + cells[5:-1] + ["x\n=1"]
    assert header == ["'=name", "kind", "value"]
    assert rows == [[cell, cell, "-1.5"] for cell in expected]
    assert table["=name"].tolist() == cells


@given(st.text("'=-+@ \t1a.", max_size=5))
def test_guarding_can_be_undone(text):
    assert unguarded(guarded(text)) == text


def test_json_has_null_for_what_is_not_a_number(tmp_path):
    with OutputFolder(tmp_path, "stage") as output:
        output.json("a.json", {"a": np.array([1, np.nan]), "b": (np.float32("inf"), np.int8(2))})
    assert json.loads((tmp_path / "a.json").read_text()) == {"a": [1, None], "b": [None, 2]}
