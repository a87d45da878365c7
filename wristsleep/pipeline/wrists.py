"""One device's signals, from files or from data in memory."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from wristsleep.core.errors import UsageError, WristsleepError, suggestion
from wristsleep.core.recording import Recording, Wrist
from wristsleep.core.settings import Settings
from wristsleep.io.nights.reader import read_nights
from wristsleep.io.study.clocks import on_shared_clocks
from wristsleep.io.study.reader import read_wrists
from wristsleep.io.wrist.plain import wrist_from_frames
from wristsleep.pipeline.arguments import IN_MEMORY, ReadingOptions, public, settings_with

Tables = Mapping[str, pd.DataFrame]
"""A recording's files as data frames, such as {"heart_rate": frame, "motion": frame}."""


@public
def read_wrist(
    source: Path | str | Tables,
    settings: Settings | None = None,
    *,
    device: str | None = None,
    **options: Unpack[ReadingOptions],
) -> Wrist:
    """Read one device's signals.

    Parameters
    ----------
    source : path, or mapping of str to DataFrame
        A file, a device's export or a recording's folder; or tables under the names of a
        recording's files (`accel`, `motion`, `ppg`, `beats`, `heart_rate`), with their columns.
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
    if isinstance(source, Mapping):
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


def recording_in_memory(data: Wrist | Tables, settings: Settings) -> Recording:
    """Return a wrist, or tables with perhaps a `hypnogram` among them, as a recording."""
    hypnogram = None
    if isinstance(data, Wrist):
        wrist = checked_wrist(data)
    else:
        signals = {name: table for name, table in data.items() if name != "hypnogram"}
        wrist = wrist_from_frames(signals, settings.reading)
        if "hypnogram" in data:
            if not isinstance(data["hypnogram"], pd.DataFrame):
                raise UsageError("'hypnogram' must be a DataFrame with time and stage.")
            night, *others = read_nights(data["hypnogram"], settings.reading, whole=True)
            if others:
                raise WristsleepError("'hypnogram' holds several recordings. Give one of them.")
            hypnogram = night.hypnogram
    recording = Recording(IN_MEMORY, IN_MEMORY, (wrist,), hypnogram=hypnogram)
    return on_shared_clocks(recording, settings.reading.timezone)


def checked_wrist(wrist: Wrist) -> Wrist:
    """Refuse a wrist that was built by hand from arrays that no reader would have returned."""
    if not wrist.has_signal:
        raise UsageError("The wrist has no signal.")
    advice = "`read_wrist` makes a wrist from tables as they are."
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
    return wrist
