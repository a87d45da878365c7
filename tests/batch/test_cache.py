import logging
import os
import shutil

import pytest

from wristsleep.batch import cache
from wristsleep.batch.cache import Outcome, Task, run_cached
from wristsleep.core.errors import WristsleepError
from wristsleep.core.status import RecordingStatus
from wristsleep.io.results import fingerprints
from wristsleep.io.results.outputs import OutputFolder


class Study:
    """Text files whose result is their content in capitals."""

    def __init__(self, root):
        self.folder, self.output = root / "study", root / "out"
        self.folder.mkdir()
        for name in "ab":
            (self.folder / name).write_text(name * 3)

    def work(self, path):
        self.computed.append(path.name)
        text = path.read_text()
        if text == "bad":
            raise WristsleepError("bad input")
        if text == "stop":
            raise KeyboardInterrupt
        return Outcome(
            [RecordingStatus(status="ok", coverage=1 / len(text))],
            {f"{path.name}.out": text.upper().encode()},
        )

    def run(self, rate=1, **options):
        self.computed = []
        paths = sorted(self.folder.iterdir())
        tasks = [Task(path.name, path, [path], {"signals": {"rate": rate}}) for path in paths]
        with OutputFolder(self.output, "extract") as output:
            self.stored = run_cached(self.work, tasks, output, jobs=1, **options)
        return self.computed

    def results(self):
        return {path.name: path.read_text() for path in self.output.glob("[!.]*")}


@pytest.fixture
def study(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(fingerprints, "_CLOCK_TICK_S", -1)  # Trust the times of new files.
    caplog.set_level(logging.INFO, "wristsleep")
    study = Study(tmp_path)
    assert study.run() == ["a", "b"]
    return study


def test_an_unchanged_study_is_neither_computed_nor_read_again(study, monkeypatch):
    first = study.stored
    monkeypatch.setattr(fingerprints, "digest", pytest.fail)
    assert study.run() == []
    assert study.stored == first


def test_a_copy_of_the_study_is_not_computed_again(study):
    study.folder = shutil.copytree(study.folder, study.folder.with_name("copy"))
    assert study.run() == []


def test_a_change_that_keeps_size_and_date_is_found(study, caplog):
    path = study.folder / "b"
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text("xyz")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert study.run() == ["b"]
    assert study.results() == {"a.out": "AAA", "b.out": "XYZ"}
    assert "Computing 1 (input changed: b): b" in caplog.messages


def test_a_changed_setting_is_named(study, caplog):
    assert study.run(rate=2) == ["a", "b"]
    assert "settings changed: signals.rate" in caplog.text


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [("__version__", "99", "version changed"), ("code_fingerprint", str, "another build")],
)
def test_other_code_computes_everything_again(study, caplog, monkeypatch, name, value, reason):
    monkeypatch.setattr(cache, name, value)
    assert study.run() == ["a", "b"]
    assert reason in caplog.text


def test_removed_and_failing_recordings_leave_nothing_behind(study):
    (study.folder / "a").unlink()
    (study.folder / "b").write_text("bad")
    study.run()
    assert study.results() == {}
    assert [stored.statuses[0].message for stored in study.stored] == ["bad input"]
    assert study.run() == ["b"]


def test_an_unforeseen_error_fails_one_recording_only(study):
    (study.folder / "a").write_text("")
    study.run()
    assert "ZeroDivisionError" in study.stored[0].statuses[0].message
    assert study.results() == {"b.out": "BBB"}


def test_an_interrupted_run_keeps_what_it_finished_and_nothing_stale(study):
    (study.folder / "a").write_text("new")
    (study.folder / "b").write_text("stop")
    with pytest.raises(KeyboardInterrupt):
        study.run()
    assert study.results() == {"a.out": "NEW"}
    (study.folder / "b").write_text("bbb")
    assert study.run() == ["b"]


def test_a_lost_or_damaged_result_is_made_again_and_no_edit_is_lost(study):
    (study.output / "a.out").unlink()
    (study.output / "b.out").write_text("edited")
    assert study.run() == ["a", "b"]
    assert sorted(study.results().values()) == ["AAA", "BBB", "edited"]


def test_hidden_results_stay_out_of_the_output(study):
    study.output = study.output.with_name("other")
    study.run(hidden=True)
    assert study.run(hidden=True) == []
    assert study.results() == {}
    assert study.stored[0].files["a.out"].read_text() == "AAA"
