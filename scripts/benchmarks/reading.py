"""Each reader of tables and hypnograms on a night and on ten, with pandas as the peer."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from benchmarks.harness import Row, best_time, process, scratch, wristsleep

from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.edf.writing import write_edf
from wristsleep.io.nights.reader import read_nights
from wristsleep.io.study.reader import find_recordings, read_recording

NIGHT_S = 8 * 3600
START_S = 1_700_000_000
MOST_GROWTH = 15
"""Ten times the input may take this many times as long, noise included."""

_READ = """
import sys
from wristsleep.core.settings.reading import ReadingSettings as S
from wristsleep.io.study.reader import find_recordings, read_recording
read_recording(find_recordings(sys.argv[1], S())[0], S())
"""


def run() -> Iterator[Row]:
    with scratch() as folder:
        for name, (write, peer) in _LOGS.items():
            yield from _scaling(name, folder / name, write, _recording, peer)
        for name in _HYPNOGRAMS:
            yield from _scaling(name, folder / name, _hypnogram, _scoring)
        yield from _epoch_table(folder / "epochs.csv")
        _log(folder / "log.csv", 1)
        took = wristsleep("inspect", folder / "log.csv", "--quick").wall_s
        yield Row("`inspect --quick`", "8 h of accelerometer and PPG at 25 Hz", took)
        _log(folder / "log.csv", 42)
        peak = process(sys.executable, "-c", _READ, folder / "log.csv").peak_mb
        yield Row("read a log: memory", "14 days at 25 Hz", peak, limit=2000, unit="MB")


def _scaling(
    name: str,
    path: Path,
    write: Callable[[Path, int], object],
    read: Callable[[Path], object],
    peer: Callable[[Path], object] | None = None,
) -> Iterator[Row]:
    write(path, 1)
    one_s = best_time(partial(read, path))
    yield Row(
        f"read `{name}`",
        "8 h",
        one_s,
        peer and best_time(partial(peer, path)),
        "pandas, pyarrow engine",
    )
    write(path, 10)
    growth = best_time(partial(read, path), 2) / one_s
    yield Row(f"read `{name}`: growth", "80 h over 8 h", growth, limit=MOST_GROWTH, unit="times")


def _recording(path: Path) -> object:
    return read_recording(find_recordings(path, ReadingSettings())[0], ReadingSettings())


def _scoring(path: Path) -> object:
    return read_nights(path, ReadingSettings(epoch_s=30))


def _raw(night: int, dated: bool = False) -> pa.Table:
    random, rows = np.random.default_rng(night), 25 * NIGHT_S
    time_ms = 1000 * (START_S + night * NIGHT_S) + 40 * np.arange(rows)
    x, y, z = random.normal([0, 0.6, 0.8], 0.02, (rows, 3)).round(4).T
    time = time_ms.astype("datetime64[ms]") if dated else time_ms / 1000
    return pa.table({"time": time, "x": x, "y": y, "z": z, "ppg": random.integers(2e6, 3e6, rows)})


def _log(path: Path, nights: int, dated: bool = False) -> None:
    with (
        pa.output_stream(path) as file,
        pyarrow.csv.CSVWriter(file, _raw(0, dated).schema) as writer,
    ):
        for night in range(nights):
            writer.write(_raw(night, dated))


def _parquet(path: Path, nights: int) -> None:
    pa.concat_tables(map(_raw, range(nights))).to_pandas().to_parquet(path)


def _beats(path: Path, nights: int) -> None:
    interval_s = np.random.default_rng(0).normal(1, 0.05, nights * NIGHT_S).round(3)
    time_s = interval_s.cumsum().round(3)
    pd.DataFrame({"time": time_s, "interval": interval_s}).to_csv(path, index=False)


_fastest_csv = partial(pd.read_csv, engine="pyarrow")
_LOGS = {
    "log.csv": (_log, _fastest_csv),
    "iso-times.csv": (partial(_log, dated=True), _fastest_csv),
    "log.parquet": (_parquet, pd.read_parquet),
    "beats.csv": (_beats, _fastest_csv),
}

_HYPNOGRAMS = {
    "hypnogram.csv": ("time,stage\n", "{s},{stage}\n", ""),
    "list.txt": ("", "{stage}\n", ""),
    "bids_events.tsv": ("onset\tduration\ttrial_type\n", "{s}\t30\t{stage}\n", ""),
    "luna.annot": ("", "{stage}\t.\t.\t{s}\t+30\t.\n", ""),
    "domino.txt": ("Signal ID: SchlafProfil\\profil\n\n", "{at:%H:%M:%S},000; {stage}\n", ""),
    "remlogic.txt": (
        "RemLogic Event Export\n\nTime [hh:mm:ss]\tEvent\tDuration[s]\n",
        "{at:%H:%M:%S}\tSLEEP-{stage}\t30\n",
        "",
    ),
    "noxturnal.csv": (
        "Start Time,Event,Duration\n[],[],[s]\n",
        "{at:%d/%m/%Y %X},{stage},30\n",
        "",
    ),
    "profusion.xml": (
        "<CMPStudyConfig>\n",
        "<SleepStage>{code}</SleepStage>\n",
        "</CMPStudyConfig>",
    ),
    "nsrr.xml": (
        "<PSGAnnotation>\n",
        "<ScoredEvent><EventType>Stages|Stages</EventType><EventConcept>{stage}|{code}"
        "</EventConcept><Start>{s}</Start><Duration>30</Duration></ScoredEvent>\n",
        "</PSGAnnotation>",
    ),
    "annotations.edf": ("", "", ""),
}
"""The text before, for and after the epochs."""
_STAGES = {0: "W", 1: "N1", 2: "N2", 3: "N3", 5: "REM"}


def _hypnogram(path: Path, nights: int) -> None:
    codes = np.random.default_rng(0).choice(list(_STAGES), 960 * nights)
    scored = [(30 * epoch, code, _STAGES[code]) for epoch, code in enumerate(codes)]
    if path.suffix == ".edf":
        write_edf(path, START_S, (), [(s, 30, stage) for s, _, stage in scored])
        return
    before, row, after = _HYPNOGRAMS[path.name]
    rows = (
        row.format(s=s, code=code, stage=stage, at=pd.Timestamp(START_S + s, unit="s"))
        for s, code, stage in scored
    )
    path.write_text(before + "".join(rows) + after, "utf-8")


def _epoch_table(path: Path) -> Iterator[Row]:
    def peer() -> object:
        return [night for _, night in _fastest_csv(path).groupby("recording")]

    for nights in (200, 2000):
        night = np.repeat(np.arange(nights), 960)
        stages = np.random.default_rng(0).choice(list(_STAGES.values()), len(night))
        table = {"recording": night, "time": np.tile(30 * np.arange(960), nights), "stage": stages}
        pyarrow.csv.write_csv(pa.table(table | {"age": night % 60}), path)
        took_s = best_time(partial(read_nights, path))
        yield Row("read an epoch table", f"{nights:,} nights", took_s, best_time(peer), "pandas")
