"""What every benchmark shares. Each other module here has a `run()` that yields `Row`s."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# Linux hands a process's peak memory down to its children, so a small process starts the command.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Row:
    """One measurement. Its ratio is the peer's figure over ours, so more is better."""

    job: str
    input: str
    ours: float
    peer: float | None = None
    peer_name: str = ""
    target: float | None = None
    """The least ratio that meets the goal."""
    limit: float | None = None
    """The most that `ours` may be."""
    unit: str = "s"

    @property
    def ratio(self) -> float | None:
        return None if self.peer is None else self.peer / self.ours

    def cells(self) -> list[str]:
        """Return job, input, ours, peer, ratio and target as text."""
        peer = ratio = target = ""
        if self.peer is not None and self.ratio is not None:
            peer = f"{_figure(self.peer)} {self.unit}, {self.peer_name}".rstrip(", ")
            ratio = _figure(self.ratio)
            if self.target is not None:
                target = _verdict(f"≥ {_figure(self.target)}", self.ratio >= self.target)
        if self.limit is not None:
            target = _verdict(f"≤ {_figure(self.limit)} {self.unit}", self.ours <= self.limit)
        return [self.job, self.input, f"{_figure(self.ours)} {self.unit}", peer, ratio, target]


@dataclass(frozen=True)
class Usage:
    """What a whole process took. `peak_mb` is that of its largest process, workers included."""

    wall_s: float
    cpu_s: float
    peak_mb: float


def best_time(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the least wall time of several calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def process(*command: object, repeats: int = 1) -> Usage:
    """Run a program, which must succeed, and return its quickest run."""
    runs = []
    for _ in range(repeats):
        words = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")
        wall_s, cpu_s, peak = map(float, done.stdout.split())
        runs.append(Usage(wall_s, cpu_s, peak * (1 if sys.platform == "darwin" else 1024) / 1e6))
    return min(runs, key=lambda run: run.wall_s)


def wristsleep(*arguments: object, repeats: int = 1) -> Usage:
    """Run a wristsleep command in a process of its own, as a user does."""
    return process(Path(sys.executable).with_name("wristsleep"), *arguments, repeats=repeats)


def data() -> Path:
    """Return the folder of real recordings."""
    if not os.environ.get("WRISTSLEEP_DATA"):
        raise SystemExit("Set WRISTSLEEP_DATA to the folder of real recordings.")
    return Path(os.environ["WRISTSLEEP_DATA"]).resolve()


@contextmanager
def scratch() -> Iterator[Path]:
    """Yield an empty folder, and remove it afterwards."""
    with tempfile.TemporaryDirectory(prefix="wristsleep-benchmark-") as folder:
        yield Path(folder)


def markdown(rows: Iterable[Row]) -> Iterator[str]:
    """Yield the lines of a table, each as soon as it has been measured."""
    yield "| Job | Input | wristsleep | Peer | Ratio | Target |"
    yield "|---|---|--:|---|--:|---|"
    for row in rows:
        yield f"| {' | '.join(row.cells())} |"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _verdict(goal: str, met: bool) -> str:
    return f"{goal}: {'met' if met else '**missed**'}"
