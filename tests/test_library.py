"""wristsleep as a library: its names, their examples, and data in memory."""

import doctest
import inspect
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import wristsleep
from tests.nights import write_night
from wristsleep.cli.main import main
from wristsleep.pipeline.arguments import parameter_types

ROOT = Path(__file__).parents[1]


def commands(group=main, path=()):
    for name in group.list_commands(click.Context(group)):
        command = group.get_command(click.Context(group), name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield ".".join((*path, name)), command


def public(name):
    value = wristsleep
    for part in name.split("."):
        value = getattr(value, part)
    return value


COMMANDS = dict(commands())
FUNCTIONS = sorted({*COMMANDS, *(n for n in wristsleep.__all__ if inspect.isfunction(public(n)))})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_public_function_has_numpydoc_with_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(public(name))
    for section in ("Parameters", "Returns", "Examples"):
        assert f"{section}\n{'-' * len(section)}" in text
    documented = text.split("Returns\n---")[0]
    assert [p for p in inspect.signature(public(name)).parameters if p not in documented] == []
    test = doctest.DocTestParser().get_doctest(text, {"wristsleep": wristsleep}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert (failed, tried > 0) == (0, True)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_of_a_command_is_a_keyword_of_its_function(name):
    options = {
        p.name for p in COMMANDS[name].params if isinstance(p, click.Option) and not p.hidden
    }
    assert options - set(parameter_types(inspect.unwrap(public(name)))) == set()
    with pytest.raises(wristsleep.UsageError, match="no argument 'outptu'"):
        public(name)(outptu="x")


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_of_a_command_ends_with_an_example(name):
    assert f"Example:\n  wristsleep {name.replace('.', ' ')} " in (COMMANDS[name].epilog or "")


def test_no_type_name_is_defined_twice():
    lines = (
        x for file in (ROOT / "wristsleep").rglob("*.py") for x in file.read_text().split("\n")
    )
    defined = pd.Series(lines).str.extract(
        r"^class (\w+)|^([A-Z][a-z]\w*)(?:: TypeAlias)? = (?!TypeVar)"
    )
    names = defined[0].fillna(defined[1]).dropna()
    assert names[names.duplicated()].tolist() == []


def test_a_type_checker_knows_every_public_name_and_no_other(tmp_path):
    lines = [f"wristsleep.{name}" for name in wristsleep.__all__]
    script = tmp_path / "user.py"
    wrong = ["wristsleep.stgae(1)", "wristsleep.stage('x', timezone=1).nihgts"]
    script.write_text("\n".join(["import wristsleep", *lines, *wrong]))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", script]
    errors = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    errors = [line for line in errors if ": error:" in line]
    assert len(errors) == 3, errors
    assert all(any(word in line for line in errors) for word in ("stgae", "timezone", "nihgts"))


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """A night's folder, and its files as dated tables."""
    folder = tmp_path_factory.mktemp("library") / "recording"
    write_night(folder, 0, cycles=6)
    tables = {file.stem: pd.read_csv(file) for file in folder.iterdir()}
    for name, table in tables.items():
        table["time"] = pd.Timestamp("2024-10-27 00:30") + pd.to_timedelta(table["time"], "s")
        table["time"] = table["time"].dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder, tables


def test_a_night_staged_from_memory_equals_the_same_night_from_files(night, tmp_path):
    folder, tables = night
    from_files = wristsleep.stage(folder, tmp_path / "files", report=False)
    from_memory = wristsleep.stage(tables, tmp_path / "memory", report=False)
    assert len(from_files.nights) == 1
    for name in ("epochs", "nights", "recordings"):
        pd.testing.assert_frame_equal(getattr(from_memory, name), getattr(from_files, name))
        written = [(tmp_path / out / f"{name}.csv").read_bytes() for out in ("files", "memory")]
        assert written[0] == written[1]


def test_the_steps_one_by_one_give_what_stage_gives(night):
    expected = wristsleep.stage(night[0])
    features = wristsleep.compute_features(wristsleep.read_wrist(night[0]))
    staged = wristsleep.stage_features(features)
    pd.testing.assert_frame_equal(staged.epochs, expected.epochs.drop(columns="reference"))
    assert features.to_frame()["time"].equals(staged.epochs["time"])
    measures = wristsleep.sleep_measures(staged.hypnograms[0])
    assert measures["rem_min"] == expected.nights["rem_min"].item() > 0


def test_without_an_output_nothing_touches_the_disk(night, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    monkeypatch.setattr(os, "mkdir", pytest.fail)
    assert len(wristsleep.stage(night[0]).nights) == len(wristsleep.stage(night[1]).nights) == 1
    assert not list(tmp_path.iterdir())


def test_dated_times_are_datetimes_that_keep_their_wall_clock(night):
    given = night[1]["hypnogram"]["time"]
    zoned = wristsleep.stage(night[1], timezone="Europe/Paris").epochs["time"]
    assert zoned.dt.hour.tolist() == given.dt.hour.tolist()
    mixed = wristsleep.stage(night[1]).epochs["time"]
    assert [time.isoformat() for time in mixed] == [time.isoformat() for time in given]


def test_summarize_takes_a_result_its_epochs_a_hypnogram_and_a_sequence(night):
    result = wristsleep.stage(night[1])
    (hypnogram,) = result.hypnograms
    labels, columns = hypnogram.labels, ["tst_min", "waso_min", "deep_min"]
    stages = [wristsleep.Stage(stage) for stage in hypnogram.stages]
    for epochs in (result, result.epochs, hypnogram, labels, np.array(labels), stages):
        pd.testing.assert_frame_equal(wristsleep.summarize(epochs)[columns], result.nights[columns])


MINUTES = pd.date_range("2024-03-01 23:00", periods=4, freq="min")


@pytest.mark.parametrize(
    "index",
    [
        MINUTES,
        MINUTES.rename("when"),
        MINUTES.astype(object),
        MINUTES.to_period(),
        MINUTES - MINUTES[0],
        pd.Index([0, 60, 120, 180], name="time"),
        pd.MultiIndex.from_product([["a"], MINUTES], names=["recording", "time"]),
    ],
)
def test_an_index_of_times_gives_the_length_of_the_epochs(index):
    stages = pd.Series(["W", "N2", "N2", "REM"], index)
    assert wristsleep.sleep_measures(stages)["tst_min"] == 3
    for epochs in (stages, stages.to_frame("stage")):
        assert wristsleep.summarize(epochs)["tst_min"].tolist() == [3]


def test_a_series_of_several_nights_is_not_taken_for_one():
    index = pd.MultiIndex.from_product([["a", "b"], [0, 30]], names=["recording", "time"])
    stages = pd.Series(["W", "N2", "N2", "N2"], index)
    assert wristsleep.summarize(stages)["tst_min"].tolist() == [0.5, 1]
    with pytest.raises(wristsleep.WristsleepError, match="several recordings"):
        wristsleep.sleep_measures(stages)


def test_tables_of_any_shape_give_one_night_and_are_left_as_they_were():
    random = np.random.default_rng(0)
    time = pd.date_range("2024-03-01 23:00", periods=1440, freq="5s")
    x, y, z = random.normal([0, 0, 9.81], 0.1, (1440, 3)).T
    table = pd.DataFrame({"time": time, "bpm": random.integers(55, 60, 1440), "counts": 0})
    table = table.assign(counts=40 * (random.random(1440) < 0.02), x=x, y=y, z=z)
    before, indexed = table.copy(), table.set_index("time").rename_axis(None)
    scored = pd.Series(np.repeat(["W", "N2"], 120), time[::6])
    files = {"heart_rate": table[["time", "bpm"]], "motion": table.drop(columns="bpm")}
    expected = wristsleep.stage(files | {"hypnogram": scored}, in_bed=True).epochs
    assert expected.pop("reference").tolist() == ["Wake"] * 120 + ["Light"] * 120
    for tables in (
        table,
        indexed,
        table.set_index("time", drop=False)[::-1].convert_dtypes(),
        table.assign(time=time.to_period()),
        {"heart_rate": indexed["bpm"], "motion": indexed.drop(columns="bpm")},
    ):
        pd.testing.assert_frame_equal(wristsleep.stage(tables, in_bed=True).epochs, expected)
    pd.testing.assert_frame_equal(table, before)
    features = wristsleep.compute_features(table)
    zoned = wristsleep.stage_features(features, in_bed=True, timezone="Asia/Tokyo")
    assert zoned.nights["start"].item() == time[0].tz_localize("Asia/Tokyo")


def test_a_result_draws_itself_and_has_a_view(night):
    result = wristsleep.stage(night[1])
    assert isinstance(result.plot(), Figure)
    assert "<svg" in result.plot(0)._repr_svg_()
    assert f">{result.nights['tst_min'].item():.0f}" in result._repr_html_()
    with pytest.raises(wristsleep.UsageError, match="no night 1"):
        result.plot(1)


@pytest.mark.parametrize("classes", [2, 3, 4, 5])
def test_yasa_measures_a_converted_hypnogram_as_we_do(classes):
    stages = np.random.default_rng(0).choice([0, 2, 3, 4, 5, 8], 200).astype(np.int8)
    paris = wristsleep.Clock("zoned", ((0, 3600),))
    ours = wristsleep.Hypnogram(stages, 1_700_000_000, 20, paris).collapse(classes)
    theirs = ours.to_yasa()
    assert (theirs.n_stages, theirs.start) == (classes, pd.Timestamp("2023-11-14 23:13:20+01:00"))
    assert theirs.as_int().gt(0).sum() / 3 == pytest.approx(
        wristsleep.summarize(ours)["tst_min"].item(), abs=1e-3
    )
    assert (theirs.hypno == "UNS").tolist() == (stages == 8).tolist()


@pytest.mark.parametrize(("kind", "start_s"), [("unix", 1_700_000_000), ("seconds", 0)])
def test_mne_cuts_a_recording_into_the_same_epochs(kind, start_s):
    import mne

    stages = np.array([0, 0, 1, 2, 2, 3], np.int8)
    hypnogram = wristsleep.Hypnogram(stages, start_s + 60, clock=wristsleep.Clock(kind))
    raw = mne.io.RawArray(np.zeros((1, 300)), mne.create_info(1, 1.0), verbose=False)
    raw.set_meas_date(start_s or None).set_annotations(hypnogram.to_mne())
    codes = {stage.label: int(stage) for stage in wristsleep.Stage}
    events, _ = mne.events_from_annotations(raw, codes, chunk_duration=30, verbose=False)
    assert events[:, 0].tolist() == list(range(60, 240, 30))
    assert events[:, 2].tolist() == stages.tolist()


def test_beats_of_an_array_are_those_of_the_same_samples_in_a_file(tmp_path):
    import neurokit2

    ppg = neurokit2.ppg_simulate(60, 100, random_state=0)
    pd.DataFrame({"time": np.arange(6000) / 100, "ppg": ppg}).to_csv(tmp_path / "ppg.csv")
    from_array = wristsleep.beats(ppg, sample_rate_hz=100)
    assert len(from_array) > 50
    pd.testing.assert_frame_equal(from_array, wristsleep.beats(tmp_path / "ppg.csv"), atol=1e-4)
    ecg = neurokit2.ecg_simulate(30, sampling_rate=250, heart_rate=60, method="simple")
    ecg[2500:5000] = np.nan
    times = wristsleep.beats(ecg, sample_rate_hz=250, signal="ecg")["time"]
    assert 17 <= len(times) <= 20
    assert not times.between(10, 20).any()


@pytest.mark.parametrize("detector", ["wristsleep", "neurokit2"])
def test_the_beats_of_an_ecg_keep_their_times_however_its_gaps_are_marked(detector):
    time_s, beats_s = np.arange(15_000) / 250, np.arange(0.5, 60, 0.9)
    ecg = np.exp(-(((time_s[:, None] - beats_s) / 0.012) ** 2)).sum(axis=1)
    ecg += np.random.default_rng(0).normal(0, 0.01, len(ecg))
    lost = (abs(time_s - 30.2) < 5) | (np.arange(len(ecg)) % 211 == 5)
    series = pd.Series(ecg, pd.to_timedelta(time_s, "s"))[~lost]
    for samples in (np.where(lost, np.nan, ecg)[:, None], np.ma.array(ecg, mask=lost), series):
        beats = wristsleep.beats(samples, sample_rate_hz=250, signal="ecg", detector=detector)
        assert beats["time"].tolist() == pytest.approx(beats_s[abs(beats_s - 30.2) > 5], abs=0.01)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: wristsleep.stage(pd.Series()), "'path' must be .* not pandas.Series"),
        (lambda: wristsleep.stage(pd.DataFrame()), "no signal among"),
        (lambda: wristsleep.stage("x", exports=[1]), "no export format"),
        (lambda: wristsleep.simulate("x", seed=-1), "seed must be at least 0"),
        (lambda: wristsleep.simulate("x", subjects=True), "must be int"),
        (lambda: wristsleep.beats(np.ones(99), sample_rate_hz=1, signal="ecg"), "takes 30 Hz"),
        (lambda: wristsleep.summarize(np.array(1)), "one night's stages"),
        (lambda: wristsleep.Hypnogram(["W", "N2"]), "`Stage` values"),
        (lambda: wristsleep.Hypnogram(np.array([0, -1])), "`Stage` values"),
        (lambda: wristsleep.stage(wristsleep.Wrist(heart_rate=pd.Series([60]))), "a HeartRate"),
        (
            lambda: wristsleep.stage(
                wristsleep.Wrist(
                    acceleration=wristsleep.Acceleration(np.arange(9) / 9, np.full((9, 3), 5.7))
                )
            ),
            "not in g",
        ),
        (lambda: wristsleep.stage({"hr": pd.DataFrame()}), "no signal 'hr'"),
        (lambda: wristsleep.stage("x", timezone="Paris"), "no time zone"),
        (lambda: wristsleep.stage("x", date_order="DMY"), "'date_order' must be"),
        (lambda: wristsleep.stage("x", jobs="2"), "'jobs' must be int"),
        (lambda: wristsleep.stage(), "missing a required"),
        (lambda: wristsleep.beats([1.0, 2.0]), "sample_rate_hz"),
        (lambda: wristsleep.beats(np.ones((9, 2)), sample_rate_hz=50), "one channel"),
        (lambda: wristsleep.summarize([]), "one night's stages"),
        (lambda: wristsleep.stage_wrist(wristsleep.Wrist()), "no signal"),
        (
            lambda: wristsleep.stage(
                wristsleep.Wrist(heart_rate=wristsleep.HeartRate(np.array([5.0, 0]), np.ones(2)))
            ),
            "in order",
        ),
    ],
)
def test_a_wrong_argument_is_a_usage_error(call, cause):
    with pytest.raises(wristsleep.UsageError, match=cause):
        call()
