"""`extract`: against NeuroKit2, on one core and two, on reruns, and its memory."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.csv
from benchmarks.harness import Row, Usage, best_time, data, scratch, wristsleep

from wristsleep.pipeline.extract import extract
from wristsleep.pipeline.simulate import simulate

NIGHTS = 6
COPIES = 10
"""Of each night, for a batch that is long beside the time that workers take to start."""


def run() -> Iterator[Row]:
    with scratch() as folder:
        study = folder / "study"
        simulate(study, subjects=NIGHTS, hours=8, seed=2027)
        nights = sorted(path for path in study.glob("night*"))
        for night in nights:
            shutil.rmtree(night / "right")  # The peer reads one wrist.
        yield from _raw_nights(study, nights[0])
        yield from _two_cores(nights, folder / "large")
        yield from _long_recordings(nights[0] / "left/log.csv", folder)
    yield from _real_nights()


def _afresh(study: Path, *options: object) -> Usage:
    with scratch() as output:
        return wristsleep("extract", study, "-o", output, *options)


def _function_s(study: Path) -> float:
    def call() -> None:
        with scratch() as output:
            extract(study, output)

    return best_time(call, 2)


def _raw_nights(study: Path, night: Path) -> Iterator[Row]:
    script = Path(__file__).with_name("_neurokit_extract.py")
    peer_s = float(subprocess.check_output([sys.executable, "-P", script, night]))
    peer = "NeuroKit2 on one core; a 16th of one night's windows timed"
    six = f"{NIGHTS} simulated raw nights of 8 h with ECG"
    for job, options in (("`extract`", ()), ("`extract --jobs 1`", ("--jobs", 1))):
        ours_s = _afresh(study, *options).wall_s / NIGHTS
        yield Row(f"{job}, per night", six, ours_s, peer_s, peer, target=30)
    yield Row("`extract()`, per night", six, _function_s(study) / NIGHTS)
    one = _afresh(night)
    yield Row("`extract`", "one of them", one.wall_s)
    yield Row("`extract()`", "one of them", _function_s(night))
    yield Row("`extract`, peak memory", "one of them", one.peak_mb, limit=600, unit="MB")


def _two_cores(nights: list[Path], study: Path) -> Iterator[Row]:
    for night in nights:
        for copy in range(COPIES):
            shutil.copytree(night, study / f"{night.name}-{copy}", copy_function=_link)
    label = f"{len(nights) * COPIES} raw nights"
    output = study.with_name("features")
    one = _afresh(study, "--jobs", 1)
    two = wristsleep("extract", study, "-o", output, "--jobs", 2)
    yield Row("`extract --jobs 2`", label, two.wall_s, one.wall_s, "`--jobs 1`", target=1.7)
    yield Row("`extract --jobs 2`, peak memory", label, two.peak_mb, limit=600, unit="MB")
    again = wristsleep("extract", study, "-o", output)
    yield Row("`extract`, nothing changed", label, again.wall_s, two.wall_s, "the first run")


def _link(source: str, copy: str) -> None:
    Path(copy).hardlink_to(source)


def _long_recordings(log: Path, folder: Path) -> Iterator[Row]:
    night = pyarrow.csv.read_csv(log)
    length_s = round(night["time"][-1].as_py() - night["time"][0].as_py() + 0.04, 3)
    for days in (2, 14):
        path = folder / f"{days}-days.csv"
        with pyarrow.csv.CSVWriter(path, night.schema) as writer:
            for repeat in range(3 * days):
                time = pc.round(pc.add(night["time"], repeat * length_s), 3)
                writer.write(night.set_column(0, "time", time))
        usage = _afresh(path)
        label = f"{days} days of raw signal at 25 Hz ({path.stat().st_size / 1e9:.1f} GB)"
        yield Row("`extract`, per day", label, usage.wall_s / days)
        yield Row("`extract`, peak memory", label, usage.peak_mb, limit=2000, unit="MB")
        path.unlink()


def _real_nights() -> Iterator[Row]:
    for name in ("sleep-accel", "slpdb"):
        study = data() / "studies" / name
        label = f"{name}, {sum(path.is_dir() for path in study.iterdir())} nights"
        yield Row("`extract`", label, _afresh(study).wall_s)
        yield Row("`extract()`", label, _function_s(study))
