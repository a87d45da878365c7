"""Weeks of raw signal through `wristsleep stage`, as whole processes.

Set WRISTPY_PYTHON to a Python that has wristpy to compare with it.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from benchmarks.harness import Row, Usage, data, process, scratch, wristsleep

sys.path.append(str(Path(__file__).parents[2]))
from tests.io.devices.exports import START_S, geneactiv_pages, twelve_bit

_DAY_S = 86_400
_WRISTPY = (
    "import sys; from wristpy.core import orchestrator;"
    "orchestrator.run(input=sys.argv[1], output=sys.argv[2], calibrator=None)"
)


def run() -> Iterator[Row]:
    for days, limit_mb in ((7, 350), (28, 450)):
        with scratch() as folder:
            path, label = write_geneactiv(folder, days), f"{days} days of GENEActiv at 50 Hz"
            ours = _stage(path, folder)
            yield Row("stage", label, ours.wall_s)
            yield Row("stage, memory", label, ours.peak_mb, limit=limit_mb, unit="MB")
            if days == 7 and (python := os.environ.get("WRISTPY_PYTHON")):
                peer = process(python, "-c", _WRISTPY, path, folder / "wristpy.parquet")
                yield Row("stage", label, ours.wall_s, peer.wall_s, "wristpy", target=15)
                yield Row("stage, CPU time", label, ours.cpu_s, peer.cpu_s, "wristpy")
    with scratch() as folder:
        ours, label = _stage(write_log(folder, 14), folder), "14 days of PPG and x, y, z at 25 Hz"
        yield Row("stage", label, ours.wall_s)
        yield Row("stage, memory", label, ours.peak_mb, limit=450, unit="MB")


def _stage(path: Path, folder: Path) -> Usage:
    return wristsleep("stage", path, "-o", folder / "staged", "--no-report", "--quiet")


def _day(folder: Path, rate_hz: int) -> pd.DataFrame:
    """Return a simulated night, and then 16 h of its signals with the movement of being up."""
    wristsleep("simulate", "-o", folder / "night", "--subjects", 1, "--hours", 8, "--quiet")
    night = pd.read_csv(folder / "night" / "night01" / "left" / "log.csv")[["x", "y", "z", "ppg"]]
    day = night.iloc[np.arange(_DAY_S * rate_hz) * 25 // rate_hz % len(night)].reset_index(
        drop=True
    )
    random = np.random.default_rng(0)
    size_g = np.repeat(random.exponential(0.06, _DAY_S // 10), 10 * rate_hz)
    size_g[: 8 * 3600 * rate_hz] = 0
    day[["x", "y", "z"]] += size_g[:, None] * random.normal(size=(len(day), 3))
    return day.round(3)


def write_geneactiv(folder: Path, days: int) -> Path:
    """Write that day over and over, under a real file's header."""
    real = (data() / "devices" / "actigraphy" / "GENEActiv_testfile.bin").read_bytes()
    header = real.partition(b"Recorded Data")[0].replace(b"85.7 Hz", b"50 Hz")
    above, _, _ = header.partition(b"Number of Pages:")
    counts = np.round(_day(folder, 50)[["x", "y", "z"]].to_numpy() * 256).astype(np.int16)
    pages = twelve_bit(np.pad(counts, ((0, 0), (0, 1)))).reshape(-1, 1800)
    with (folder / "wrist.bin").open("wb") as file:
        file.write(above + f"Number of Pages:{days * len(pages)}\r\n\r\n".encode())
        for day in range(days):
            file.writelines(geneactiv_pages(pages, day * len(pages)))
    return folder / "wrist.bin"


def write_log(folder: Path, days: int) -> Path:
    """Write that day over and over, as one table."""
    day = _day(folder, 25)
    tables = (
        pa.table({"time": (START_S + number * _DAY_S + day.index / 25).round(2), **day})
        for number in range(days)
    )
    schema = pa.schema(dict.fromkeys(["time", *day], pa.float64()))
    with pyarrow.csv.CSVWriter(folder / "log.csv", schema) as writer:
        for table in tables:
            writer.write_table(table.cast(schema))
    return folder / "log.csv"
