"""The options that say how to read input, for every command that reads any."""

import functools
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from wristsleep.core.settings import Settings

_OPTIONS: dict[str, dict[str, Any]] = {
    "timezone": {"metavar": "ZONE", "help": "Zone of times that have none, e.g. Europe/Paris."},
    "date_order": {
        "type": click.Choice(["dmy", "mdy", "ymd"]),
        "help": "How to read dates such as 01/02/2024.",
    },
    "stage_scheme": {
        "type": click.Choice(["aasm", "rk", "four", "two"]),
        "help": "What integer stages mean: REM is 4 in aasm, 5 in rk and 3 in four.",
    },
    "epoch_s": {
        "type": float,
        "metavar": "SECONDS",
        "help": "Epoch length of hypnograms that have no times.",
    },
    "ecg_channel": {"metavar": "LABEL", "help": "The PSG's ECG channel."},
    "sample_rate_hz": {
        "type": float,
        "metavar": "HZ",
        "help": "Sampling rate of raw tables that have no times.",
    },
    "encoding": {"metavar": "NAME", "help": "Encoding of text that is not Unicode, e.g. cp1252."},
    "first_day": {"metavar": "YYYY-MM-DD", "help": "Read a device's export from this day."},
    "last_day": {"metavar": "YYYY-MM-DD", "help": "Read a device's export up to this day."},
    "detector": {
        "type": click.Choice(["wristsleep", "neurokit2"]),
        "help": "Whose algorithms find the beats in PPG and ECG.",
    },
}
"""Each is the field of that name in `ReadingSettings` or `SignalSettings`."""

_OF_HYPNOGRAMS = {"stage_scheme", "epoch_s"}
_OF_SIGNALS = {"ecg_channel", "sample_rate_hz", "detector"}


def _with_options(command: Callable[..., None], unused: Collection[str]) -> Callable[..., None]:
    """Add the options to a command, and fold them into its `settings` (from `options.config`)."""

    @functools.wraps(command)
    def folded(*arguments: object, settings: "Settings", **named: object) -> None:
        from wristsleep.pipeline.arguments import settings_with

        given = {name: named.pop(name) for name in _OPTIONS}
        command(*arguments, settings=settings_with(settings, given), **named)

    for name, details in reversed(_OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", hidden=name in unused, **details)(folded)
    return folded


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of a command that reads whole recordings."""
    return _with_options(command, ())


def signal_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of a command that reads signals and no hypnogram."""
    return _with_options(command, _OF_HYPNOGRAMS)


def hypnogram_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of a command that reads hypnograms and no signal."""
    return _with_options(command, _OF_SIGNALS)


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of a command that reads only tables of measurements."""
    return _with_options(command, _OPTIONS.keys() - {"encoding"})
