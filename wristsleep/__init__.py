"""Sleep stages from wrist accelerometer and PPG recordings. docs/python.md describes this API.

Each name is imported when first used, since the libraries behind them take seconds to load.
"""

import importlib
from typing import Any

from wristsleep.core.version import __version__

_MODULES = {
    "Settings": "core.settings",
    "Stage": "core.stages",
    "UsageError": "core.errors",
    "WristsleepError": "core.errors",
    "read_model": "io.results.model_file",
    "read_settings": "io.config",
    **{
        name: f"pipeline.{name}"
        for name in (
            *("demo", "extract", "train", "evaluate", "stage"),
            *("inspect", "beats", "simulate", "summarize", "compare"),
        )
    },
}
_ANALYSES = ("architecture", "fragmentation", "variability")

__all__ = ["__version__", *_MODULES, *_ANALYSES]


def __getattr__(name: str) -> Any:
    if name in _ANALYSES:
        return importlib.import_module(f"wristsleep.pipeline.{name}")
    if name in _MODULES:
        return getattr(importlib.import_module(f"wristsleep.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'wristsleep' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
