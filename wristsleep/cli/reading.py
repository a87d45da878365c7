"""The options that say how to read input, for every command that reads any."""

import functools
from collections.abc import Callable
from typing import Any

import click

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
}
"""Each is the field of that name in `ReadingSettings`."""


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command, and fold them into its `settings` (from `options.config`)."""

    @functools.wraps(command)
    def folded(*arguments: Any, settings: Any, **named: Any) -> Any:
        from dataclasses import replace

        given = {name: value for name in _OPTIONS if (value := named.pop(name)) is not None}
        settings = replace(settings, reading=replace(settings.reading, **given))
        return command(*arguments, settings=settings, **named)

    for name, details in reversed(_OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", **details)(folded)
    return folded
