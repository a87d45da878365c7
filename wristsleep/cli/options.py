"""Options that several commands share."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from wristsleep.core.settings import Settings

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

EXISTING = click.Path(exists=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _load_settings(_context: click.Context, _option: object, path: Path | None) -> "Settings":
    from wristsleep.io.config import read_settings

    return read_settings(path)


def _set_verbosity(_context: click.Context, _option: object, quiet: bool) -> None:
    logger = logging.getLogger("wristsleep")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.ERROR if quiet else logging.INFO)


def example(arguments: str) -> str:
    """Return the `epilog` that ends a command's help."""
    return f"\b\nExample:\n  wristsleep {arguments}"


def output(metavar: str, description: str) -> Decorator:
    """Return the required `-o` option."""
    return click.option(
        "-o",
        "--output",
        required=True,
        type=click.Path(path_type=Path),
        metavar=metavar,
        help=description,
    )


config = click.option(
    "--config",
    "settings",
    type=FILE,
    callback=_load_settings,
    metavar="FILE.toml",
    help="Settings that differ from the defaults.",
)
jobs = click.option(
    "--jobs", type=click.IntRange(min=1), help="Worker processes.  [default: all cores]"
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on several nodes: `slurm` inside a SLURM job, or a Dask scheduler's tls:// address.",
)
seed = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Random seed."
)
quiet = click.option(
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=_set_verbosity,
    help="Show errors only: no progress and no messages.",
)
no_report = click.option(
    "--no-report",
    "report",
    flag_value=False,
    default=True,
    help="Skip report.html and its figures.",
)
device = click.option("--device", help="The device to report on.  [default: the first by name]")
by = click.option(
    "--by",
    multiple=True,
    metavar="COVARIATE",
    help="Give results by this covariate; may be repeated.  [default: all]",
)
staged_by = click.option(
    "--model",
    metavar="MODEL",
    help="The model that staged the nights.  [default: from run.json, or the bundled one]",
)
