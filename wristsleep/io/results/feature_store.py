"""The features folder: a Parquet file per recording and device, listed in `recordings.csv`."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wristsleep.core.clock import Clock
from wristsleep.core.covariates import covariate_names
from wristsleep.core.epoch_features import Columns, EpochFeatures
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S, Covariates
from wristsleep.core.recording import Spans
from wristsleep.core.stages import LABELS, SCHEMES, Stage, Stages
from wristsleep.io.results.serialisation import plain
from wristsleep.io.tables.reader import read_table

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
    """Return the name of a recording and device's file, which tidying the index cannot change."""
    parts = [part.strip().replace("/", "_") for part in (recording, device, "parquet") if part]
    return unicodedata.normalize("NFC", ".".join(parts))


def encode_features(
    features: EpochFeatures, record: Mapping[str, Any], in_bed: bool = False, diary: Spans = ()
) -> bytes:
    """Return the content of a features file; `record` is its provenance.

    `in_bed` says that it is one sleep period, and `diary` lists its periods on its own clock.
    Subject and covariates are left to the index, so that correcting them recomputes nothing.
    """
    columns = features.columns
    grid = {
        "epoch": columns["epoch"],
        "time": features.clock.format(columns["time"]),
        "reference": np.array(_FOUR_CLASSES)[columns["reference"]],
        _SCORED: np.array(LABELS)[columns["reference"]],
    }
    values = {name: column for name, column in columns.items() if name not in grid}
    header = {**record, "clock": features.clock, "start_s": columns["time"][0]}
    header |= {"in_bed": in_bed, "diary": diary}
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
            epoch = table["epoch"].to_numpy()
            loaded: Columns = {
                "epoch": epoch,
                "time": header["start_s"] + EPOCH_S * epoch,
                "reference": _stages(table[_SCORED]),
                **{name: table[name].to_numpy() for name in wanted},
            }
            offsets = tuple((since, offset) for since, offset in header["clock"]["utc_offsets"])
            clock = Clock(header["clock"]["kind"], offsets)
        return EpochFeatures(
            self.recording, self.subject, loaded, self.device, clock, self.covariates
        )

    def times_in_bed(self) -> tuple[bool, Spans]:
        """Return the `in_bed` and `diary` that the features were stored with."""
        with self._open() as (_, header):
            spans = tuple((start_s, end_s) for start_s, end_s in header.get("diary", ()))
            return header.get("in_bed", False), spans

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


def _stages(labels: pa.ChunkedArray) -> Stages:
    codes = {label: code for code, label in enumerate(LABELS)}
    return np.array([codes[label] for label in labels.to_pylist()], np.int8)


def open_features(folder: Path | str) -> list[StoredFeatures]:
    """List the recordings and devices that `extract` finished, in the order of its index."""
    index = Path(folder) / INDEX
    stored = {}
    for row in _index_rows(index):
        if row["status"] != "ok":
            continue
        recording, device = row["recording"] or "", row["device"] or ""
        path = index.with_name(file_name(recording, device))
        if path in stored or not path.is_file():
            problem = "twice" if path in stored else "but missing"
            raise WristsleepError(
                f"{path} is listed in {INDEX} {problem}. Run `wristsleep extract` again."
            )
        covariates = {
            name: row[header] for header, name in covariate_names(row, INDEX_COLUMNS).items()
        }
        subject = row["subject"] or recording
        stored[path] = StoredFeatures(path, recording, subject, device, covariates)
    if not stored:
        raise WristsleepError(f"{index} lists no recording that was extracted without failing.")
    return list(stored.values())


def _index_rows(index: Path) -> list[dict[str, Any]]:
    if not index.is_file():
        raise WristsleepError(
            f"{index.parent} is not a finished features folder: it has no {INDEX}. "
            "Run `wristsleep extract` to its end, and give its output."
        )
    needed = ["recording", "subject", "device", "status"]
    table = read_table(index, expected=INDEX_COLUMNS, text=needed)
    if missing := [name for name in needed if name not in table]:
        raise WristsleepError(
            f"{index} has no column '{missing[0]}', so it was not written by "
            "`wristsleep extract`. Give the output of that command."
        )
    if odd := [status for status in table["status"] if status not in ("ok", "failed")]:
        raise WristsleepError(
            f"{index} is damaged: a status is {odd[0]!r}, and must be ok or failed. Correct it."
        )
    return [plain(row) for row in table.to_dict("records")]


def failed_recordings(folder: Path | str) -> list[tuple[str, str]]:
    """List each recording that `extract` could not finish, with its message."""
    rows = _index_rows(Path(folder) / INDEX)
    return [(row["recording"], row.get("message") or "") for row in rows if row["status"] != "ok"]
