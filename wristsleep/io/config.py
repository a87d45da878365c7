"""Read a TOML configuration into `Settings`."""

import tomllib
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from wristsleep.core.errors import UsageError, suggestion
from wristsleep.core.settings import Settings

T = TypeVar("T")

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "quoted text"}


def read_settings(path: Path | str | None) -> Settings:
    """Read a configuration file.

    Parameters
    ----------
    path : path or None
        A TOML file with any of the sections of `configs/default.toml`.

    Returns
    -------
    Settings
        The defaults, changed by whatever the file sets.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("lab.toml").write_text('reading.timezone = "Europe/Paris"')
    >>> wristsleep.read_settings("lab.toml").reading.timezone
    'Europe/Paris'
    """
    if path is None:
        return Settings()
    try:
        return settings_from(Settings, tomllib.loads(Path(str(path)).read_text("utf-8-sig")))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Give the path of a TOML file.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path}: not valid UTF-8 TOML: {error}.") from None
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def settings_from(section: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Build a section from plain values, checking every name and type."""
    types = get_type_hints(section)
    if name := min(values.keys() - types.keys(), default=None):
        raise UsageError(f"there is no setting '{prefix}{name}'. {suggestion(name, types)}")
    return section(**{name: _checked(values[name], types[name], prefix + name) for name in values})


def _checked(value: Any, kind: Any, name: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        return settings_from(kind, value, f"{name}.")
    if origin is Literal:
        if value not in arguments:
            choices = map(str, arguments)
            raise UsageError(f"'{name}' cannot be {value!r}. {suggestion(str(value), choices)}")
        return value
    if origin is tuple and isinstance(value, list):
        return tuple(_checked(item, arguments[0], name) for item in value)
    if origin is dict and isinstance(value, dict):
        return {key: _checked(item, arguments[1], f"{name}.{key}") for key, item in value.items()}
    if type(value) is kind or (kind is float and type(value) is int):
        return kind(value)
    expected = _KINDS.get(kind, "a list" if origin is tuple else "a table")
    raise UsageError(f"'{name}' must be {expected}, not {value!r}.")
