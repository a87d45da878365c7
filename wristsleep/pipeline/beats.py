"""Beat times from a PPG log or an ECG."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.recording import Beats, Ppg, Segment, Wrist
from wristsleep.core.settings import Settings
from wristsleep.io.edf.psg import is_edf, is_psg, read_psg
from wristsleep.io.results.outputs import output_file, provenance, write_csv
from wristsleep.io.study.reader import find_recordings
from wristsleep.io.tables.columns import find_column
from wristsleep.io.tables.reader import is_time_index
from wristsleep.io.wrist.streams import usual_step_s
from wristsleep.pipeline.arguments import SignalOptions, public, settings_with
from wristsleep.pipeline.reading import read_reduced
from wristsleep.pipeline.wrists import WristFrames, recording_in_memory
from wristsleep.signals import ecg, pulses
from wristsleep.signals.detectors import find_ecg_beats
from wristsleep.signals.preprocessing import preprocess_wrist

logger = logging.getLogger(__name__)

SampleArray = Floats | pd.Series | Sequence[float]
_MOST_LOST_SAMPLES = 2


@public
def beats(
    path: Path | str | SampleArray | pd.DataFrame,
    output: Path | str | None = None,
    settings: Settings | None = None,
    *,
    signal: Literal["ppg", "ecg"] = "ppg",
    **options: Unpack[SignalOptions],
) -> pd.DataFrame:
    """Find the heartbeats in a PPG or an ECG.

    Parameters
    ----------
    path : path, array, Series or DataFrame
        A PPG log, a device's export or an EDF. Or samples, in which NaN is a gap; they need
        `sample_rate_hz` or an index of times. A DataFrame is read as a PPG log.
    output : path, optional
        The CSV file to write.
    settings : Settings, optional
        What differs from the defaults.
    signal : {"ppg", "ecg"}
        What an array or a Series holds.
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
            name, table = "The samples", _rows(_beats_in_memory(path, signal, settings), 0)
        if table.empty:
            logger.warning("%s: no beats were found. The signal is flat or noisy.", name)
        if isinstance(draft, Path):
            write_csv(draft, table, float_format="%.4f")
    return table


@public
def find_beats(
    wrist: Wrist | WristFrames, settings: Settings | None = None, **options: Unpack[SignalOptions]
) -> Beats:
    """Find the pulses in a wrist's PPG, leaving out heavy movement and screening the intervals.

    Parameters
    ----------
    wrist : Wrist, or mapping of str to DataFrame
        From `read_wrist`, or the tables that it takes. Without a PPG, its own beats are screened.
    settings : Settings, optional
        What differs from the defaults.
    **options
        `config`, `quiet`, `detector` and the reading options.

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
    settings = settings_with(settings, options)
    (wrist,) = recording_in_memory(wrist, settings).wrists
    if not (wrist.ppg or wrist.beats):
        raise WristsleepError("The wrist has no PPG, and heart rate or movement give no beats.")
    return _wrist_beats(wrist, settings)


def _wrist_beats(wrist: Wrist, settings: Settings) -> Beats:
    without_own = replace(wrist, beats=None) if wrist.ppg or wrist.reduced_ppg else wrist
    processed = preprocess_wrist(without_own, settings.signals)
    for note in processed.notes:
        logger.info(note)
    return processed.beats or Beats(np.empty(0), np.empty(0))


def _beats_in_memory(data: SampleArray | pd.DataFrame, signal: str, settings: Settings) -> Beats:
    if isinstance(data, pd.DataFrame):
        if signal == "ecg":
            raise UsageError("Give the ECG's column alone, as a Series or an array.")
        return find_beats(data, settings)
    samples, rate_hz = _timed_samples(data, settings)
    slowest_hz = ecg.SLOWEST_HZ if signal == "ecg" else pulses.SLOWEST_HZ
    if round(rate_hz, 1) < slowest_hz:
        raise UsageError(
            f"The {signal.upper()} is sampled at {rate_hz:.3g} Hz, and finding its beats takes "
            f"{slowest_hz:g} Hz. Check the rate."
        )
    if signal == "ppg":
        return find_beats(Wrist(ppg=samples), settings)
    return find_ecg_beats(_segments(samples, rate_hz), settings.signals)


def _timed_samples(samples: SampleArray, settings: Settings) -> tuple[Ppg, float]:
    """Return the known samples of either signal with their times, and their rate."""
    if isinstance(samples, pd.Series) and (
        is_time_index(samples.index)
        or find_column([str(samples.index.name)], "time", settings.reading.columns)
    ):
        timed = recording_in_memory({"ppg": samples.rename("ppg")}, settings).wrists[0].ppg
        assert timed is not None  # A table without its signal is refused.
        return timed, 1 / usual_step_s(timed.time_s)
    rate_hz = settings.reading.sample_rate_hz
    if not rate_hz:
        raise UsageError("Give the rate of the samples, as in beats(samples, sample_rate_hz=100).")
    try:
        values = np.asarray(samples, float)
    except (TypeError, ValueError):
        raise UsageError("The samples must be numbers.") from None
    if values.size != max(values.shape, default=0):
        raise UsageError(f"The samples must be one channel, not of shape {values.shape}.")
    known = np.isfinite(values) & ~np.asarray(np.ma.getmask(samples))
    if not known.any():
        raise WristsleepError("There are no samples.")
    return Ppg(np.flatnonzero(known) / rate_hz, values[known]), rate_hz


def _segments(samples: Ppg, rate_hz: float) -> Iterator[Segment]:
    """Yield each stretch without a gap, evenly sampled. A lost sample or two is no gap."""
    gaps = 1 + np.flatnonzero(np.diff(samples.time_s) * rate_hz > _MOST_LOST_SAMPLES + 1.5)
    for time_s, value in zip(
        np.split(samples.time_s, gaps), np.split(samples.value, gaps), strict=True
    ):
        grid_s = time_s[0] + np.arange(round((time_s[-1] - time_s[0]) * rate_hz) + 1) / rate_hz
        yield Segment(float(time_s[0]), rate_hz, np.interp(grid_s, time_s, value))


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
