"""Sleep stages from wrist accelerometer and PPG recordings.

Each name is imported when first used, since the libraries behind them take seconds to load.
docs/reference/python.md lists them.
"""

import importlib
from typing import TYPE_CHECKING

from wristsleep.core.version import __version__

if TYPE_CHECKING:
    from wristsleep.core.clock import Clock
    from wristsleep.core.epoch_features import EpochFeatures
    from wristsleep.core.errors import UsageError, WristsleepError
    from wristsleep.core.hypnogram import Hypnogram
    from wristsleep.core.model import Model
    from wristsleep.core.recording import Acceleration, Beats, HeartRate, Motion, Ppg, Wrist
    from wristsleep.core.settings import Settings
    from wristsleep.core.stages import Stage
    from wristsleep.io.config import read_settings
    from wristsleep.io.results.model_file import read_model
    from wristsleep.pipeline import architecture, fragmentation, variability
    from wristsleep.pipeline.beats import beats, find_beats
    from wristsleep.pipeline.compare import compare
    from wristsleep.pipeline.demo import demo
    from wristsleep.pipeline.effects import effects
    from wristsleep.pipeline.evaluate import evaluate
    from wristsleep.pipeline.extract import extract
    from wristsleep.pipeline.inspect import inspect
    from wristsleep.pipeline.simulate import simulate
    from wristsleep.pipeline.stage import stage
    from wristsleep.pipeline.stage.result import Staging
    from wristsleep.pipeline.stage.steps import compute_features, stage_features, stage_wrist
    from wristsleep.pipeline.summarize import sleep_measures, summarize
    from wristsleep.pipeline.train import train
    from wristsleep.pipeline.wrists import read_wrist
else:  # Type checkers must not see `__getattr__`, or they would accept any name.

    def __getattr__(name: str) -> object:
        if name in _ANALYSES:
            return importlib.import_module(f"wristsleep.pipeline.{name}")
        for module, names in _NAMES.items():
            if name in names:
                return getattr(importlib.import_module(f"wristsleep.{module}"), name)
        raise AttributeError(f"module 'wristsleep' has no attribute '{name}'")


_ANALYSES = ("architecture", "fragmentation", "variability")
_NAMES = {
    "core.clock": ("Clock",),
    "core.epoch_features": ("EpochFeatures",),
    "core.errors": ("UsageError", "WristsleepError"),
    "core.hypnogram": ("Hypnogram",),
    "core.model": ("Model",),
    "core.recording": ("Acceleration", "Beats", "HeartRate", "Motion", "Ppg", "Wrist"),
    "core.settings": ("Settings",),
    "core.stages": ("Stage",),
    "io.config": ("read_settings",),
    "io.results.model_file": ("read_model",),
    "pipeline.beats": ("beats", "find_beats"),
    "pipeline.compare": ("compare",),
    "pipeline.demo": ("demo",),
    "pipeline.effects": ("effects",),
    "pipeline.evaluate": ("evaluate",),
    "pipeline.extract": ("extract",),
    "pipeline.inspect": ("inspect",),
    "pipeline.simulate": ("simulate",),
    "pipeline.stage": ("stage",),
    "pipeline.stage.result": ("Staging",),
    "pipeline.stage.steps": ("compute_features", "stage_features", "stage_wrist"),
    "pipeline.summarize": ("sleep_measures", "summarize"),
    "pipeline.train": ("train",),
    "pipeline.wrists": ("read_wrist",),
}

__all__ = [
    "Acceleration", "Beats", "Clock", "EpochFeatures", "HeartRate", "Hypnogram", "Model", "Motion",
    "Ppg", "Settings", "Stage", "Staging", "UsageError", "Wrist", "WristsleepError", "__version__",
    "architecture", "beats", "compare", "compute_features", "demo", "effects", "evaluate",
    "extract", "find_beats", "fragmentation", "inspect", "read_model", "read_settings",
    "read_wrist", "simulate", "sleep_measures", "stage", "stage_features", "stage_wrist",
    "summarize", "train", "variability",
]  # fmt: skip


def __dir__() -> list[str]:
    return __all__
