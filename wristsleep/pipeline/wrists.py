"""One device's signals, from files or from data in memory."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Unpack, get_args

import numpy as np
import pandas as pd

from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.recording import HEART_SIGNALS, MOTION_SIGNALS, Recording, Wrist
from wristsleep.core.settings import Settings
from wristsleep.io.study.clocks import on_shared_clocks
from wristsleep.io.study.reader import read_wrists
from wristsleep.io.wrist.plain import wrist_from_frames
from wristsleep.io.wrist.signals import MOST_USUAL_G, usual_magnitude
from wristsleep.pipeline.arguments import (
    IN_MEMORY,
    ReadingOptions,
    parameter_types,
    public,
    settings_with,
)
from wristsleep.pipeline.hypnograms import one_night

WristFrames = pd.DataFrame | Mapping[str, pd.DataFrame | pd.Series | Hypnogram]
"""A recording's files as data frames: {"heart_rate": frame, "motion": frame}, or all in one."""


@public
def read_wrist(
    source: Path | str | WristFrames,
    settings: Settings | None = None,
    *,
    device: str | None = None,
    **options: Unpack[ReadingOptions],
) -> Wrist:
    """Read one device's signals.

    Parameters
    ----------
    source : path, DataFrame, or mapping of str to DataFrame
        A file, a device's export or a recording's folder; or tables under the names of a
        recording's files (`accel`, `motion`, `ppg`, `beats`, `heart_rate`), with their columns;
        or one table of all those columns. An index of times serves as the column `time`.
    settings : Settings, optional
        What differs from the defaults.
    device : str, optional
        Which device to read, where the recording has several.
    **options
        `config`, `quiet` and the reading options, such as `timezone`.

    Returns
    -------
    Wrist
        Its times are seconds on its `clock`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"time": [0, 5, 10], "bpm": [61, 60, 58]})
    >>> wristsleep.read_wrist({"heart_rate": table}).heart_rate.bpm.tolist()
    [61.0, 60.0, 58.0]
    """
    settings = settings_with(settings, options)
    if isinstance(source, Mapping | pd.DataFrame):
        return recording_in_memory(source, settings).wrists[0]
    wrists = {wrist.device: wrist for wrist in read_wrists(source, settings.reading)}
    if device is None and len(wrists) > 1:
        raise UsageError(f"{source} holds the devices {', '.join(wrists)}. Name one as `device`.")
    if device is not None and device not in wrists:
        raise UsageError(f"{source} has no device '{device}'. {suggestion(device, wrists)}")
    wrist = next(iter(wrists.values())) if device is None else wrists[device]
    if not wrist.has_signal:
        raise WristsleepError(" ".join(wrist.notes))
    return wrist


def recording_in_memory(data: Wrist | WristFrames, settings: Settings) -> Recording:
    """Return a wrist, or tables with perhaps a `hypnogram` among them, as a recording."""
    hypnogram = None
    if isinstance(data, Wrist):
        wrist = _checked_wrist(data)
    elif isinstance(data, pd.DataFrame):
        wrist = wrist_from_frames(data, settings.reading)
    else:
        signals = {name: table for name, table in data.items() if name != "hypnogram"}
        wrist = wrist_from_frames(signals, settings.reading)
        if "hypnogram" in data:
            hypnogram = one_night(data["hypnogram"], settings.reading).hypnogram
    recording = Recording(IN_MEMORY, IN_MEMORY, (wrist,), hypnogram=hypnogram)
    return on_shared_clocks(recording, settings.reading.timezone)


def _checked_wrist(wrist: Wrist) -> Wrist:
    """Refuse a wrist that was built by hand from arrays that no reader would have returned."""
    advice = "`read_wrist` makes a wrist from tables as they are."
    for kind in (*MOTION_SIGNALS, *HEART_SIGNALS):
        if not isinstance(getattr(wrist, kind), expected := parameter_types(Wrist)[kind]):
            raise UsageError(f"{kind} must be a {get_args(expected)[0].__name__}. {advice}")
    if not wrist.has_signal:
        raise UsageError("The wrist has no signal.")
    for kind, signal in wrist.signals.items():
        time_s = signal.time_s
        if not (isinstance(time_s, np.ndarray) and time_s.ndim == 1 and time_s.dtype == float):
            raise UsageError(f"{kind}.time_s must be an array of float64 seconds. {advice}")
        if not (len(time_s) and np.isfinite(time_s).all() and (time_s[1:] >= time_s[:-1]).all()):
            raise UsageError(f"{kind}.time_s must hold finite times, in order. {advice}")
        for field in fields(signal):
            values = getattr(signal, field.name)
            shape = (len(time_s), 3) if field.name == "xyz_g" else time_s.shape
            is_array = isinstance(values, np.ndarray)
            if isinstance(values, list | pd.Series) or (is_array and values.shape != shape):
                raise UsageError(f"{kind}.{field.name} must be an array of shape {shape}. {advice}")
        xyz_g = getattr(signal, "xyz_g", None)
        if xyz_g is not None and (gravity := usual_magnitude(xyz_g)) >= MOST_USUAL_G:
            raise UsageError(f"{kind}.xyz_g is usually {gravity:.4g}, so it is not in g. {advice}")
    return wrist
