"""`wristsleep beats`."""

from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options
from wristsleep.cli.reading import signal_options


@click.command("beats", epilog=options.example("beats ppg.csv -o beats.csv"))
@click.argument("file", type=options.EXISTING)
@options.output("beats.csv", "The table to write.")
@signal_options
@options.config
@options.quiet
def command(file: Path, output: Path, settings: Any) -> None:
    """Find beat times in a PPG log, or in an EDF's ECG."""
    from wristsleep.pipeline.beats import beats

    table = beats(file, output, settings)
    intervals = table["interval"].dropna()
    rate = f", median {60 / intervals.median():.0f} a minute" if len(intervals) else ""
    click.echo(f"{len(table):,} beats, {len(intervals):,} with a normal interval{rate}.")
