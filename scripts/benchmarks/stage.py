"""`stage` beside SleepECG, on one night and on slpdb; and its growth with a recording's length.

Set SLEEPECG_PYTHON to the interpreter of an environment with sleepecg, jax and keras 3.15; without
it there is no peer.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from benchmarks.harness import Row, Usage, best_time, data, process, scratch, wristsleep

from wristsleep.pipeline.stage import stage


def sleepecg(output: Path, *recordings: Path, repeats: int = 1) -> Usage | None:
    """Stage the recordings with SleepECG in one process, if it is installed."""
    if not (python := os.environ.get("SLEEPECG_PYTHON")):
        return None
    script = Path(__file__).with_name("_sleepecg_stage.py")
    return process(python, script, output, *recordings, repeats=repeats)


def ours(source: Path, *options: str, repeats: int = 1) -> Usage:
    """Return the quickest run of `stage`, each into a new folder so that nothing is reused."""

    def once() -> Usage:
        with scratch() as folder:
            return wristsleep("stage", source, "-o", folder / "out", *options)

    return min((once() for _ in range(repeats)), key=lambda usage: usage.wall_s)


def write_days(folder: Path, days: int) -> Path:
    """Write one mmash day over and over: beats, and counts per second."""
    folder.mkdir()
    for name in ("beats", "motion"):
        day = pd.read_csv(data() / f"studies/mmash/user_12/{name}.csv.gz", parse_dates=["time"])
        day["time"] = (day["time"] - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
        repeated = pd.concat(day.assign(time=day["time"] + 86_400 * n) for n in range(days))
        repeated.to_csv(folder / f"{name}.csv", index=False)
    return folder


def run() -> Iterator[Row]:
    """Time whole processes, and the API on one night."""
    slpdb = data() / "studies/slpdb"
    with scratch() as folder:
        night, size = folder / "night", "a night of beats (slp41)"
        night.mkdir()
        shutil.copy(slpdb / "slp41/beats.csv", night)
        usage, peer = ours(night, "--no-report", repeats=3), sleepecg(folder, night, repeats=2)
        job = "`stage --no-report`"
        yield Row(job, size, usage.wall_s, peer and peer.wall_s, "SleepECG", 4)
        yield Row(
            f"{job}, memory", size, usage.peak_mb, peer and peer.peak_mb, "SleepECG", 2, unit="MB"
        )
        yield Row(
            "`stage`", size, ours(night, repeats=2).wall_s, peer and peer.wall_s, "SleepECG", 2
        )
        yield Row("`stage()`", size, best_time(lambda: stage(night)))
        peer = sleepecg(folder, *sorted(slpdb.glob("slp*")))
        yield Row(
            job, "slpdb", ours(slpdb, "--no-report").wall_s, peer and peer.wall_s, "SleepECG", 2
        )
        for days in (6, 60):
            source, size = (
                write_days(folder / f"days{days}", days),
                f"{days} days of beats and counts",
            )
            usage = ours(source, "--no-report")
            yield Row(job, size, usage.wall_s)
            yield Row(f"{job}, memory", size, usage.peak_mb, limit=450, unit="MB")
        yield Row("`stage`", size, ours(source).wall_s)
