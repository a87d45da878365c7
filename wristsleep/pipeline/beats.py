"""Beat times from a PPG log or an ECG."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pandas as pd

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.recording import Beats, Wrist
from wristsleep.core.settings import Settings
from wristsleep.io.edf.psg import is_edf, is_psg, read_psg
from wristsleep.io.results.outputs import output_file, provenance, write_csv
from wristsleep.io.study.reader import find_recordings, read_recording
from wristsleep.signals.detectors import find_ecg_beats
from wristsleep.signals.preprocessing import preprocess_wrist

logger = logging.getLogger(__name__)


def beats(
    path: Path | str, output: Path | str | None = None, settings: Settings | None = None
) -> pd.DataFrame:
    """Return a row per beat of a PPG log, a device's export or an EDF, and write it if asked.

    `time` is in seconds: on the input's clock (Unix time if it has dates), or from an EDF's start.
    `interval` is the time since the beat before, and is missing where it was screened out. With
    several devices there is also a `device` column.
    """
    path, settings = Path(path), settings or Settings()
    record = provenance(reading=settings.reading, signals=settings.signals)
    with ExitStack() as stack:
        draft = output and stack.enter_context(
            output_file(output, "beats", inputs=[path], record=record)
        )
        table = _table(path, settings)
        if table.empty:
            logger.warning("%s: no beats were found. The signal is flat or noisy.", path)
        if isinstance(draft, Path):
            write_csv(draft, table, float_format="%.4f")
    return table


def _table(path: Path, settings: Settings) -> pd.DataFrame:
    origin_s = 0.0
    if path.is_file() and is_edf(path):
        psg = read_psg(path, settings.reading)
        if psg.ecg:
            logger.info("Using the ECG in channel '%s'.", psg.ecg_channel)
            return _rows(find_ecg_beats(psg.ecg, settings.signals), psg.start_s)
        if is_psg(path):
            cause = " ".join(psg.notes) or "Name it with --ecg-channel if it has an unusual label."
            raise WristsleepError(f"{path}: found no usable ECG. {cause}")
        origin_s = psg.start_s
    wrists = _wrists(path, settings)
    tables = [_rows(_wrist_beats(wrist, settings), origin_s) for wrist in wrists]
    if len(tables) > 1:
        tables = [t.assign(device=w.device) for t, w in zip(tables, wrists, strict=True)]
    return pd.concat(tables, ignore_index=True)


def _wrists(path: Path, settings: Settings) -> list[Wrist]:
    sources = find_recordings(path, settings.reading)
    if len(sources) != 1:
        raise UsageError(f"{path} holds {len(sources)} recordings. Give one file or recording.")
    recording = read_recording(sources[0], settings.reading, with_psg=False)
    wrists = [wrist for wrist in recording.wrists if wrist.ppg or wrist.beats]
    if not wrists:
        raise WristsleepError(
            f"{path}: holds no PPG, and beats cannot be found from heart rate or movement. "
            "Give a table with 'time' and 'ppg' columns, or an EDF with an ECG."
        )
    return wrists


def _wrist_beats(wrist: Wrist, settings: Settings) -> Beats | None:
    """Return the pulses of the PPG, and a device's own beats only where there is no PPG."""
    reduced = preprocess_wrist(replace(wrist, beats=None) if wrist.ppg else wrist, settings.signals)
    for note in reduced.notes:
        logger.info(note)
    return reduced.beats


def _rows(found: Beats | None, origin_s: float) -> pd.DataFrame:
    columns = (found.time_s - origin_s, found.interval_s) if found else ((), ())
    return pd.DataFrame(dict(zip(("time", "interval"), columns, strict=True)), dtype=float)
