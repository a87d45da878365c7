"""The features folder: a Parquet file per recording and device, listed in `recordings.csv`."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wristsleep.core.clock import Clock
from wristsleep.core.epoch_features import Columns, EpochFeatures
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S, Covariates
from wristsleep.core.stages import LABELS, SCHEMES, Stage, Stages
from wristsleep.io.encoding import plain, unguarded

FORMAT_VERSION = 1
INDEX = "recordings.csv"
INDEX_COLUMNS = (
    "recording",
    "subject",
    "device",
    "status",
    "message",
    "epochs",
    "coverage",
    "offset_s",
    "drift_ppm",
    "alignment_score",
)
"""Any other column of the index is a covariate."""

_KEY = b"wristsleep"
_SCORED = "reference_scored"
_GRID = ("epoch", "time", "reference", _SCORED)
_FOUR_CLASSES = [
    (Stage.LIGHT if stage in (Stage.N1, Stage.N2) else stage).label
    if stage in (*SCHEMES[5], Stage.LIGHT)
    else Stage.UNSCORED.label
    for stage in Stage
]


def file_name(recording: str, device: str) -> str:
    """Return the name of one recording and device's file."""
    return f"{recording}.{device}.parquet" if device else f"{recording}.parquet"


def encode_features(features: EpochFeatures, record: Mapping[str, Any]) -> bytes:
    """Return the content of a features file; `record` is its provenance.

    Subject and covariates are left to the index, so that correcting them recomputes nothing.
    """
    from wristsleep.io.times import format_times

    columns = features.columns
    grid = {
        "epoch": columns["epoch"],
        "time": format_times(columns["time"], features.clock),
        "reference": np.array(_FOUR_CLASSES)[columns["reference"]],
        _SCORED: np.array(LABELS)[columns["reference"]],
    }
    values = {name: column for name, column in columns.items() if name not in grid}
    header = {**record, "clock": features.clock, "start_s": columns["time"][0]}
    table = pa.table(grid | values, metadata={_KEY: json.dumps(plain(header))})
    content = pa.BufferOutputStream()
    pq.write_table(
        table,
        content,
        use_dictionary=["reference", _SCORED],
        write_statistics=False,
        write_page_checksum=True,
    )
    return bytes(content.getvalue())


@dataclass(frozen=True)
class StoredFeatures:
    """One recording and device of a features folder. Nothing is read until it is asked for."""

    path: Path
    recording: str
    subject: str
    device: str = ""
    covariates: Covariates = field(default_factory=dict)

    def load(self, columns: Iterable[str] | None = None) -> EpochFeatures:
        """Read `epoch`, `time`, `reference` and the named columns (default: all)."""
        with self._open() as (file, header):
            stored = file.schema_arrow.names
            wanted = [
                name for name in (stored if columns is None else columns) if name not in _GRID
            ]
            if missing := set(wanted).difference(stored):
                raise WristsleepError(
                    f"{self.path} has no feature '{min(missing)}'. Run `wristsleep extract` again."
                )
            table = file.read(["epoch", _SCORED, *dict.fromkeys(wanted)], use_threads=False)
            epoch = _numbers(table["epoch"])
            found: Columns = {
                "epoch": epoch,
                "time": header["start_s"] + EPOCH_S * epoch,
                "reference": _stages(table[_SCORED]),
                **{name: _numbers(table[name]) for name in wanted},
            }
            offsets = tuple((since, offset) for since, offset in header["clock"]["utc_offsets"])
            clock = Clock(header["clock"]["kind"], offsets)
        return EpochFeatures(
            self.recording, self.subject, found, self.device, clock, self.covariates
        )

    def record(self) -> dict[str, Any]:
        """Return the format version, wristsleep version and settings that made the file."""
        with self._open() as (_, header):
            return header

    @contextmanager
    def _open(self) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
        try:
            with pq.ParquetFile(
                pa.BufferReader(self.path.read_bytes()), page_checksum_verification=True
            ) as file:
                header = json.loads((file.metadata.metadata or {})[_KEY])
                if header["format_version"] > FORMAT_VERSION:
                    raise WristsleepError(
                        f"{self.path} has format version {header['format_version']}, which is "
                        f"newer than this wristsleep reads ({FORMAT_VERSION}). "
                        "Upgrade wristsleep, or run `wristsleep extract` again."
                    )
                yield file, header
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
            raise WristsleepError(
                f"{self.path} is damaged, or is not a wristsleep features file ({error}). "
                "Run `wristsleep extract` again."
            ) from None


def _numbers(column: pa.ChunkedArray) -> Any:
    """Return a column as an array. pyarrow's own `to_numpy` imports pandas, which is slow."""
    if column.null_count:
        return column.to_numpy()
    return np.from_dlpack(column.combine_chunks()).copy()


def _stages(labels: pa.ChunkedArray) -> Stages:
    codes = {label: code for code, label in enumerate(LABELS)}
    return np.array([codes[label] for label in labels.to_pylist()], np.int8)


def open_features(folder: Path | str) -> list[StoredFeatures]:
    """List the recordings and devices that `extract` finished, in the order of its index."""
    index = Path(folder) / INDEX
    rows = [row for row in _index_rows(index) if row["status"] == "ok"]
    if not rows:
        raise WristsleepError(f"{index} lists no recording that was extracted without failing.")
    names = [name for name in rows[0] if name not in INDEX_COLUMNS]
    covariates = {name: _covariate([row[name] for row in rows]) for name in names}
    stored = [
        StoredFeatures(
            index.with_name(Path(file_name(row["recording"], row["device"])).name),
            row["recording"],
            row["subject"] or row["recording"],
            row["device"],
            {name: values[position] for name, values in covariates.items()},
        )
        for position, row in enumerate(rows)
    ]
    for entry in stored:
        if not entry.path.is_file():
            raise WristsleepError(
                f"{entry.path} is listed in {INDEX} but missing. Run `wristsleep extract` again."
            )
    return stored


def _index_rows(index: Path) -> list[dict[str, str]]:
    if not index.is_file():
        raise WristsleepError(
            f"{index.parent} is not a finished features folder: it has no {INDEX}. "
            "Run `wristsleep extract` to its end, and give its output."
        )
    try:
        with index.open(encoding="utf-8-sig", newline="") as file:
            header, *lines = ([unguarded(cell) for cell in line] for line in csv.reader(file))
        rows = [dict(zip(header, line, strict=True)) for line in lines if line]
    except (ValueError, csv.Error):
        header = []
    if not {"recording", "subject", "device", "status"}.issubset(header):
        raise WristsleepError(
            f"{index} is damaged, or was not written by `wristsleep extract`. "
            "Give the output of that command."
        )
    return rows


def _covariate(cells: list[str]) -> list[str | float | None]:
    try:
        return [float(cell) if cell else None for cell in cells]
    except ValueError:
        return [cell or None for cell in cells]
