"""`wristsleep compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wristsleep.cli import options
from wristsleep.cli.reading import hypnogram_options

if TYPE_CHECKING:
    from wristsleep.core.settings import Settings


@click.command(
    "compare", epilog=options.example("compare tracker.csv --reference psg/ -o agreement")
)
@click.argument("epochs", type=options.EXISTING)
@options.output("OUT", "The folder for the report, the tables and metrics.json.")
@click.option(
    "--reference",
    type=options.EXISTING,
    help="The reference hypnograms, where EPOCHS has no reference column.",
)
@options.device
@options.by
@options.no_report
@hypnogram_options
@options.config
@options.seed
@options.quiet
def command(epochs: Path, output: Path, settings: "Settings", **choices: Any) -> None:
    """Compare any tracker's stages with a reference.

    EPOCHS is a table with recording,time,stage,reference. With --reference, each side is an epoch
    table, a hypnogram file or a folder of them, and recordings are paired by name.
    """
    from wristsleep.pipeline.compare import compare

    result = compare(epochs, output, settings, **choices)
    click.echo(result.summary)
    if result.failed:
        raise SystemExit(1)
