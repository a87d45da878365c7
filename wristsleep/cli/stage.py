"""`wristsleep stage`."""

import sys
from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options
from wristsleep.cli.reading import reading_options
from wristsleep.core.errors import counted


@click.command("stage", epilog=options.example("stage study -o staged --timezone Europe/Paris"))
@click.argument("path", type=options.EXISTING)
@options.output("OUT", "The folder for epochs.csv, nights.csv, people.csv and report.html.")
@click.option(
    "--model", type=options.FILE, metavar="MODEL", help="From `train`.  [default: bundled]"
)
@click.option(
    "--diary", type=options.FILE, help="Times in bed (recording,start,end), to use as periods."
)
@click.option("--in-bed", is_flag=True, help="Take each whole recording as one sleep period.")
@click.option(
    "--export",
    "exports",
    type=click.Choice(["edf", "bids"]),
    multiple=True,
    help="Also write hypnograms as EDF+ annotations or BIDS events. May be repeated.",
)
@options.no_report
@reading_options
@options.config
@options.jobs
@options.scheduler
@options.quiet
def command(path: Path, output: Path, **choices: Any) -> None:
    """Find the sleep periods in wrist data, and stage them.

    PATH is a file, a device's export, a recording's folder or a study. No PSG and no training are
    needed. A recording that cannot be staged gets a `failed` row in recordings.csv, and the exit
    status is then 1.
    """
    from wristsleep.pipeline.stage import stage

    result = stage(path, output, **choices)
    failed = int((result.recordings["status"] == "failed").sum())
    periods = counted(len(result.sleep_periods), "sleep period")
    click.echo(
        f"{result.summary}\n{len(result.recordings) - failed} staged ({periods}), "
        f"{failed} failed: see {output}"
    )
    sys.exit(1 if failed else 0)
