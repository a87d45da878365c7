"""Start-up, and the commands that no other area times."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, best_time, data, process, scratch, wristsleep

from wristsleep.pipeline.demo import demo
from wristsleep.pipeline.inspect import inspect


def run() -> Iterator[Row]:
    click_s = process(sys.executable, "-c", "import click", repeats=20).wall_s
    help_s = wristsleep("--help", repeats=20).wall_s
    yield Row("`--help`", "", help_s, click_s, "`import click`", limit=3 * click_s)
    with scratch() as folder:
        study = "4 simulated nights of 4 h"
        yield Row("`demo`", study, wristsleep("demo", "-o", folder / "command").wall_s, limit=60)
        yield Row("`demo()`", study, best_time(partial(demo, folder / "function"), 1))
        for label, path in (
            ("one simulated raw night", folder / "command/study/night01"),
            ("sleep-accel, 24 nights", data() / "studies/sleep-accel"),
        ):
            yield Row("`inspect`", label, wristsleep("inspect", path, repeats=3).wall_s)
            yield Row("`inspect()`", label, best_time(partial(inspect, path)))
