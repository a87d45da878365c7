"""Beat times from a PPG log or an ECG."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats, true_runs
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.recording import Beats, Ppg, Segment, Wrist
from wristsleep.core.settings import Settings
from wristsleep.io.edf.psg import is_edf, is_psg, read_psg
from wristsleep.io.results.outputs import output_file, provenance, write_csv
from wristsleep.io.study.reader import find_recordings
from wristsleep.pipeline.arguments import SignalOptions, public, settings_with
from wristsleep.pipeline.reading import read_reduced
from wristsleep.pipeline.wrists import checked_wrist
from wristsleep.signals.detectors import find_ecg_beats
from wristsleep.signals.preprocessing import preprocess_wrist

logger = logging.getLogger(__name__)

Samples = Floats | pd.Series | Sequence[float]


@public
def beats(
    path: Path | str | Samples,
    output: Path | str | None = None,
    settings: Settings | None = None,
    *,
    signal: Literal["ppg", "ecg"] = "ppg",
    **options: Unpack[SignalOptions],
) -> pd.DataFrame:
    """Find the heartbeats in a PPG or an ECG.

    Parameters
    ----------
    path : path or array
        A PPG log, a device's export or an EDF. Or evenly spaced samples, in which NaN is a gap;
        they need `sample_rate_hz`.
    output : path, optional
        The CSV file to write.
    settings : Settings, optional
        What differs from the defaults.
    signal : {"ppg", "ecg"}
        What an array holds.
    **options
        `config`, `quiet`, `detector` and the reading options, such as `sample_rate_hz`.

    Returns
    -------
    DataFrame
        `time` is in seconds: on the input's clock (Unix time if it has dates), or from the start of
        an EDF or an array. `interval` is the time since the beat before, and is missing where it
        was screened out. With several devices there is also a `device` column.

    Examples
    --------
    >>> import numpy as np
    >>> phase = np.arange(6000) / 100 * 1.25 % 1  # A minute at 100 Hz, of 75 beats.
    >>> table = wristsleep.beats(phase * np.exp(-6 * phase), sample_rate_hz=100)
    >>> round(60 / table["interval"].median())
    75
    """
    settings = settings_with(settings, options)
    record = provenance(reading=settings.reading, signals=settings.signals)
    with ExitStack() as stack:
        draft = output and stack.enter_context(
            output_file(output, "beats", inputs=[path], record=record)
        )
        if isinstance(path, str | Path):
            name, table = str(path), _table(Path(path), settings)
        else:
            name, table = "The samples", _rows(_array_beats(path, signal, settings), 0)
        if table.empty:
            logger.warning("%s: no beats were found. The signal is flat or noisy.", name)
        if isinstance(draft, Path):
            write_csv(draft, table, float_format="%.4f")
    return table


@public
def find_beats(
    wrist: Wrist, settings: Settings | None = None, **options: Unpack[SignalOptions]
) -> Beats:
    """Find the pulses in a wrist's PPG, leaving out heavy movement and screening the intervals.

    Parameters
    ----------
    wrist : Wrist
        From `read_wrist`. Without a PPG, its own beats are screened.
    settings : Settings, optional
        What differs from the defaults.
    **options
        `config`, `quiet` and `detector`.

    Returns
    -------
    Beats
        `time_s` on the wrist's clock, and `interval_s`, which is NaN where it was screened out.

    Examples
    --------
    >>> _ = wristsleep.simulate("study", subjects=1, hours=0.5)
    >>> beats = wristsleep.find_beats(wristsleep.read_wrist("study/night01/left"))
    >>> len(beats.time_s) > 1000
    True
    """
    if not (checked_wrist(wrist).ppg or wrist.beats):
        raise WristsleepError("The wrist has no PPG, and heart rate or movement give no beats.")
    return _wrist_beats(wrist, settings_with(settings, options))


def _wrist_beats(wrist: Wrist, settings: Settings) -> Beats:
    without_own = replace(wrist, beats=None) if wrist.ppg or wrist.reduced_ppg else wrist
    processed = preprocess_wrist(without_own, settings.signals)
    for note in processed.notes:
        logger.info(note)
    return processed.beats or Beats(np.empty(0), np.empty(0))


def _array_beats(samples: Samples, signal: str, settings: Settings) -> Beats:
    rate_hz = settings.reading.sample_rate_hz
    if not rate_hz:
        raise UsageError("Give the rate of the samples, as in beats(samples, sample_rate_hz=100).")
    try:
        values = np.asarray(samples, float)
    except (TypeError, ValueError):
        raise UsageError("The samples must be numbers.") from None
    if values.ndim != 1:
        raise UsageError(f"The samples must be one channel, not of shape {values.shape}.")
    known = np.isfinite(values)
    if not known.any():
        raise WristsleepError("There are no samples.")
    if signal == "ppg":
        return find_beats(Wrist(ppg=Ppg(np.flatnonzero(known) / rate_hz, values[known])), settings)
    spans = zip(*true_runs(known), strict=True)
    segments = [Segment(start / rate_hz, rate_hz, values[start:end]) for start, end in spans]
    return find_ecg_beats(segments, settings.signals)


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
    recording = read_reduced(sources[0], settings, with_psg=False)
    wrists = [wrist for wrist in recording.wrists if wrist.ppg or wrist.reduced_ppg or wrist.beats]
    if not wrists:
        raise WristsleepError(
            f"{path}: holds no PPG, and beats cannot be found from heart rate or movement. "
            "Give a table with 'time' and 'ppg' columns, or an EDF with an ECG."
        )
    return wrists


def _rows(beats: Beats, origin_s: float) -> pd.DataFrame:
    return pd.DataFrame(
        {"time": beats.time_s - origin_s, "interval": beats.interval_s}, dtype=float
    )
