"""The arguments of the public functions: their shared keywords, and the check of their types."""

import functools
import inspect
import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from numbers import Integral, Real
from pathlib import Path
from types import UnionType
from typing import (
    Any,
    Literal,
    ParamSpec,
    TypedDict,
    TypeVar,
    Union,
    Unpack,
    get_args,
    get_origin,
    get_type_hints,
)

from wristsleep.core.errors import UsageError, suggestion
from wristsleep.core.settings import Settings
from wristsleep.io.config import read_settings

P = ParamSpec("P")
R = TypeVar("R")

IN_MEMORY = "recording"
"""The name, and the subject, of a recording that came from no file."""

_ALSO_ACCEPTED: dict[Any, Any] = {Path: os.PathLike, int: Integral, float: Real, Any: object}
_LEAST = {"seed": 0, "jobs": 1}


class CommonOptions(TypedDict, total=False):
    """`--config` and `--quiet` as keywords."""

    config: Path | str
    quiet: bool


class ReadingOptions(CommonOptions, total=False):
    """The options that say how to read input. Each replaces the `[reading]` setting so named."""

    timezone: str
    date_order: Literal["auto", "dmy", "mdy", "ymd"]
    stage_scheme: Literal["auto", "aasm", "rk", "four", "two"]
    epoch_s: float
    ecg_channel: str
    sample_rate_hz: float
    encoding: str
    first_day: str
    last_day: str


class SignalOptions(ReadingOptions, total=False):
    """The options of the commands that also find beats."""

    detector: Literal["wristsleep", "neurokit2"]


def settings_with(settings: Settings | None, options: Mapping[str, object]) -> Settings:
    """Return the settings, or those of the `config` file, changed by the other options."""
    if isinstance(config := options.get("config"), str | os.PathLike):
        if settings is not None:
            raise UsageError("Both settings and config were given. Give one of them.")
        settings = read_settings(Path(config))
    settings = settings or Settings()
    sections = {}
    for name in ("reading", "signals"):
        section = getattr(settings, name)
        given = {field.name: options.get(field.name) for field in fields(section)}
        sections[name] = replace(section, **{k: v for k, v in given.items() if v is not None})
    return replace(settings, **sections)


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Raise `UsageError` for arguments that do not fit the signature, and apply `quiet`."""

    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> R:
        _check_arguments(function, args, kwargs)
        logger = logging.getLogger("wristsleep")
        level = logger.level
        logger.setLevel(logging.ERROR if kwargs.get("quiet") else level)
        try:
            return function(*args, **kwargs)
        finally:
            logger.setLevel(level)

    return checked


def _check_arguments(
    function: Callable[..., object], args: tuple[object, ...], kwargs: Mapping[str, object]
) -> None:
    name, hints = function.__name__, parameter_types(function)
    if unknown := [keyword for keyword in kwargs if keyword not in hints]:
        raise UsageError(
            f"{name}() has no argument '{unknown[0]}'. {suggestion(unknown[0], hints)}"
        )
    try:
        bound = inspect.signature(function).bind(*args, **kwargs).arguments
    except TypeError as error:
        raise UsageError(f"{name}(): {error}.") from None
    for keyword, value in {**bound, **kwargs}.items():
        if keyword in hints and not _conforms(value, hints[keyword]):
            raise UsageError(
                f"{name}(): '{keyword}' must be {_described(hints[keyword])}, not {_shown(value)}."
            )
        if keyword in _LEAST and isinstance(value, Real) and value < _LEAST[keyword]:
            raise UsageError(f"{keyword} must be at least {_LEAST[keyword]}, not {value}.")


@functools.cache
def parameter_types(function: Callable[..., object]) -> dict[str, Any]:
    """Return each parameter's annotation, with `**options: Unpack[...]` spelt out."""
    types: dict[str, Any] = {}
    for name, hint in get_type_hints(function).items():
        if get_origin(hint) is Unpack:
            types |= {key: kind | None for key, kind in get_type_hints(get_args(hint)[0]).items()}
        elif name != "return":
            types[name] = hint
    return types


def _conforms(value: object, hint: Any) -> bool:
    """Judge a value by its outer type; what a collection holds is for its reader to check."""
    origin = get_origin(hint) or hint
    if origin in (Union, UnionType):
        return any(_conforms(value, choice) for choice in get_args(hint))
    if origin is Literal:
        return isinstance(value, str | int) and value in get_args(hint)
    if origin is bool:
        return isinstance(value, Integral) or type(value).__name__ == "bool"  # numpy's as well.
    if origin in (int, float) and isinstance(value, bool):
        return False
    kind = _ALSO_ACCEPTED.get(origin, origin)
    return not isinstance(kind, type) or isinstance(value, kind)


def _shown(value: object) -> str:
    """Another package's type is named with its package, since YASA too has a `Hypnogram`."""
    if isinstance(value, str | Real):
        return repr(value)
    package = type(value).__module__.partition(".")[0]
    return f"{package}.{type(value).__name__}".removeprefix("builtins.")


def _described(hint: Any) -> str:
    if get_origin(hint) in (Union, UnionType):
        return " or ".join(_described(kind) for kind in get_args(hint) if kind is not type(None))
    if get_origin(hint) is Literal:
        return " or ".join(map(repr, get_args(hint)))
    return str(getattr(hint, "__name__", hint))
