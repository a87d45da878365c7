"""The steps of `stage`, for one device's data in memory."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from wristsleep.batch.machine import one_thread
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.errors import WristsleepError
from wristsleep.core.model import Model
from wristsleep.core.recording import Wrist
from wristsleep.core.settings import Settings
from wristsleep.features.recording import DeviceResult, recording_features
from wristsleep.io.results.model_file import load_model
from wristsleep.io.study.layout import RecordingSource
from wristsleep.pipeline.arguments import ReadingOptions, SignalOptions, public, settings_with
from wristsleep.pipeline.bounds import bounds_of
from wristsleep.pipeline.stage.result import Staging, gathered
from wristsleep.pipeline.stage.tracks import stage_device
from wristsleep.pipeline.wrists import WristFrames, recording_in_memory


@public
def compute_features(
    wrist: Wrist | WristFrames, settings: Settings | None = None, **options: Unpack[SignalOptions]
) -> EpochFeatures:
    """Compute the features of each 30 s epoch, after finding the beats of any raw PPG.

    Parameters
    ----------
    wrist : Wrist, or mapping of str to DataFrame
        One device's signals: what `read_wrist` returns, or the tables that it takes.
    settings : Settings, optional
        What differs from the defaults.
    **options
        `config`, `quiet`, `detector` and the reading options.

    Returns
    -------
    EpochFeatures
        For `stage_features`. Its `to_frame()` is a DataFrame with a row per epoch.

    Examples
    --------
    >>> _ = wristsleep.simulate("study", subjects=1, hours=0.5)
    >>> wrist = wristsleep.read_wrist("study/night01/left")
    >>> "heart_rmssd_5min" in wristsleep.compute_features(wrist).to_frame()
    True
    """
    result = _device_result(wrist, settings_with(settings, options))
    if result.features is None:
        raise WristsleepError(result.error)
    return result.features


@public
def stage_features(
    features: EpochFeatures,
    model: Model | Path | str | None = None,
    settings: Settings | None = None,
    *,
    diary: Path | str | pd.DataFrame | None = None,
    in_bed: bool = False,
    **options: Unpack[ReadingOptions],
) -> Staging:
    """Find the sleep periods in one device's features, and stage them.

    Parameters
    ----------
    features : EpochFeatures
        From `compute_features`.
    model, settings, diary, in_bed, **options
        As for `stage`.

    Returns
    -------
    Staging

    Examples
    --------
    >>> _ = wristsleep.simulate("study", subjects=1, hours=0.5)
    >>> features = wristsleep.compute_features(wristsleep.read_wrist("study/night01/left"))
    >>> wristsleep.stage_features(features, in_bed=True).nights["bounds_source"].tolist()
    ['recording']
    """
    settings, time_s = settings_with(settings, options), features.columns["time"]
    clock, shift_s = features.clock.in_zone(settings.reading.timezone, time_s[0], time_s[-1])
    features = replace(features, clock=clock, columns=features.columns | {"time": time_s + shift_s})
    return _staged(DeviceResult(features.device, features), model, settings, diary, in_bed)


@public
def stage_wrist(
    wrist: Wrist | WristFrames,
    model: Model | Path | str | None = None,
    settings: Settings | None = None,
    *,
    diary: Path | str | pd.DataFrame | None = None,
    in_bed: bool = False,
    **options: Unpack[SignalOptions],
) -> Staging:
    """Stage one device's signals: `compute_features`, then `stage_features`.

    Parameters
    ----------
    wrist : Wrist, or mapping of str to DataFrame
        What `read_wrist` returns, or the tables that it takes.
    model, settings, diary, in_bed, **options
        As for `stage`.

    Returns
    -------
    Staging

    Examples
    --------
    >>> _ = wristsleep.simulate("study", subjects=1, hours=0.5)
    >>> wrist = wristsleep.read_wrist("study/night01", device="left")
    >>> len(wristsleep.stage_wrist(wrist, in_bed=True).hypnograms)
    1
    """
    settings = settings_with(settings, options)
    return _staged(_device_result(wrist, settings), model, settings, diary, in_bed)


@one_thread()  # As in a batch, since the rounding of sums depends on the threads.
def _device_result(wrist: Wrist | WristFrames, settings: Settings) -> DeviceResult:
    return recording_features(recording_in_memory(wrist, settings), settings)[0]


@one_thread()
def _staged(
    result: DeviceResult,
    model: Model | Path | str | None,
    settings: Settings,
    diary: Path | str | pd.DataFrame | None,
    in_bed: bool,
) -> Staging:
    if result.features is None:
        raise WristsleepError(result.error)
    source = RecordingSource(result.features.recording, result.features.subject, Path(), ())
    (bounds,) = bounds_of([source], diary, in_bed, settings)
    loaded = load_model(model)
    status, track = stage_device(result, loaded, bounds)
    return gathered([source], [[status]], [track], settings, loaded)
