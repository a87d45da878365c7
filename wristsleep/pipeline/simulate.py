"""Write a synthetic raw study, with the truth beside it."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from wristsleep.batch.runner import run_batch
from wristsleep.core.arrays import runs
from wristsleep.core.errors import UsageError
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.recording import Wrist
from wristsleep.core.stages import Stage
from wristsleep.io.edf.writing import Channel, write_edf
from wristsleep.io.results.outputs import OutputFolder, provenance, write_csv
from wristsleep.pipeline.arguments import public
from wristsleep.simulation.night import DEVICES, Design, SimulatedNight, simulate_night
from wristsleep.simulation.physiology import RATE_HZ
from wristsleep.simulation.sensors import PULSE_TRANSIT_S

MAX_SUBJECTS = 10_000

_TRUTH_TABLES = ("beats", "breathing", "movements", "artefacts", "stages")
_FILES = (
    "psg.edf",
    *(f"{device}/log.csv" for device in DEVICES),
    *(f"truth/{table}.csv" for table in _TRUTH_TABLES),
)
_AASM = {Stage.WAKE: "W", Stage.N1: "N1", Stage.N2: "N2", Stage.DEEP: "N3", Stage.REM: "R"}


@public
def simulate(
    output: Path | str,
    subjects: int = 4,
    hours: float = 8.0,
    seed: int = 0,
    *,
    waking_hours: float = 0.0,
    rate_hz: float = 25.0,
    offset_s: float | None = None,
    drift_ppm: float | None = None,
    jobs: int | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Write a synthetic raw study: for each subject, two wrists' logs, a PSG and the truth.

    Parameters
    ----------
    output : path
        The study folder.
    subjects : int
        People, with one night each. A subject's night does not depend on their number.
    hours : float
        The length of each PSG.
    seed : int
        The random seed.
    waking_hours : float
        Wear out of bed before the PSG starts.
    rate_hz : float
        The sampling rate of the wrist logs.
    offset_s, drift_ppm : float, optional
        The error of each wrist's clock. By default, random.
    jobs : int, optional
        The most worker processes to use. By default, all cores.
    quiet : bool
        Log errors only.

    Returns
    -------
    DataFrame
        Each wrist's true clock error.

    Examples
    --------
    >>> wristsleep.simulate("study", subjects=1, hours=0.5, offset_s=40)["offset_s"].tolist()
    [40, 40]
    """
    if not 1 <= subjects <= MAX_SUBJECTS:
        raise UsageError(f"subjects must be from 1 to {MAX_SUBJECTS}, not {subjects}.")
    design = Design(hours, waking_hours, rate_hz, offset_s, drift_ppm)
    names = [f"night{number + 1:02d}" for number in range(subjects)]
    record = provenance(design=design, subjects=subjects, seed=seed)
    with OutputFolder(output, "simulate", record=record) as out:
        subject_names = [name.replace("night", "subject") for name in names]
        out.csv("recordings.csv", pd.DataFrame({"recording": names, "subject": subject_names}))
        tasks = [
            ((seed, number), name, {file: out.path(f"{name}/{file}") for file in _FILES})
            for number, name in enumerate(names)
        ]
        clocks = run_batch(
            partial(_write_night, design),
            tasks,
            jobs=jobs,
            description="Simulating",
            memory_bytes=3600 * (hours + waking_hours) * (250 * rate_hz + 8000),
        )
        truth = pd.DataFrame([row for rows in clocks for row in rows])
        out.csv("truth.csv", truth)
    return truth


def _write_night(
    design: Design, task: tuple[tuple[int, int], str, dict[str, Path]]
) -> list[dict[str, Any]]:
    seed, name, paths = task
    night = simulate_night(design, seed)
    ecg = [Channel(night.psg.ecg_channel, s.rate_hz, s.value, "mV") for s in night.psg.ecg]
    write_edf(paths["psg.edf"], night.psg.start_s, ecg, _annotations(night.hypnogram))
    for logger in night.wrists:
        _write_log(paths[f"{logger.wrist.device}/log.csv"], logger.wrist)
    for table, columns in zip(_TRUTH_TABLES, _truth(night), strict=True):
        write_csv(paths[f"truth/{table}.csv"], pd.DataFrame(columns).round(4))
    return [
        {
            "recording": name,
            "device": logger.wrist.device,
            "offset_s": logger.offset_s,
            "drift_ppm": logger.drift_ppm,
            "pulse_transit_s": PULSE_TRANSIT_S,
        }
        for logger in night.wrists
    ]


def _annotations(hypnogram: Hypnogram) -> list[tuple[float, float, str]]:
    epoch_s = hypnogram.epoch_s
    return [
        (first * epoch_s, (end - first) * epoch_s, f"Sleep stage {_AASM[hypnogram.stages[first]]}")
        for first, end in zip(*runs(hypnogram.stages), strict=True)
    ]


def _write_log(path: Path, wrist: Wrist) -> None:
    columns = {}
    if wrist.acceleration and wrist.ppg:
        columns["time"] = np.round(wrist.ppg.time_s, 3)
        columns |= dict(zip("xyz", np.round(wrist.acceleration.xyz_g, 3).T, strict=True))
        columns["ppg"] = np.round(wrist.ppg.value).astype(np.int64)
    # pyarrow writes these ten times faster than pandas, but would quote the header.
    with path.open("wb") as file:
        file.write(",".join(columns).encode() + b"\n")
        pyarrow.csv.write_csv(pa.table(columns), file, pa.csv.WriteOptions(include_header=False))


def _truth(night: SimulatedNight) -> tuple[dict[str, Any], ...]:
    """Return the columns of each of the truth tables."""
    body = night.physiology
    artefacts = [(w.wrist.device, *span) for w in night.wrists for span in w.artefacts_s]
    return (
        {"time": body.beats_s, "ectopic": body.ectopic.astype(int)},
        {"time": body.time_s[::RATE_HZ], "per_minute": body.breaths_per_minute[::RATE_HZ]},
        dict(zip(("start", "end"), body.movements_s.T, strict=True)),
        dict(zip(("device", "start", "end"), zip(*artefacts, strict=True), strict=True)),
        {
            "time": night.hypnogram.time_s,
            "stage": [Stage(stage).label for stage in night.hypnogram.stages],
        },
    )
