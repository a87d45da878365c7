"""`wristsleep summarize`."""

from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options
from wristsleep.cli.reading import hypnogram_options


@click.command("summarize", epilog=options.example("summarize hypnograms -o nights.csv"))
@click.argument("epochs", type=options.EXISTING)
@options.output("nights.csv", "The table to write.")
@hypnogram_options
@options.config
@options.quiet
def command(epochs: Path, output: Path, settings: Any) -> None:
    """Compute the sleep measures of each night.

    EPOCHS is a table with recording,time,stage (such as the epochs.csv of `stage`), a hypnogram
    file, or a folder of them.
    """
    from wristsleep.pipeline.summarize import summarize

    nights = summarize(epochs, output, settings)
    click.echo(f"{output}: {len(nights):,} {'row' if len(nights) == 1 else 'rows'}")
