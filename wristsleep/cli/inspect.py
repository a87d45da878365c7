"""`wristsleep inspect`."""

import sys
from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options
from wristsleep.cli.reading import reading_options


@click.command("inspect", epilog=options.example("inspect study --quick"))
@click.argument("path", type=options.EXISTING)
@click.option("--quick", is_flag=True, help="Only read the files: find no beats and align nothing.")
@reading_options
@options.config
@options.jobs
@options.quiet
def command(path: Path, quick: bool, settings: Any, jobs: int | None) -> None:
    """Say what was recognised, and what would stop a run.

    PATH is a study, a recording, a device's export, a PSG, a hypnogram or an epoch table. Nothing
    is written. The exit status is 1 if there is a problem.
    """
    from wristsleep.pipeline.inspect import inspect

    inspections = inspect(path, settings, quick=quick, jobs=jobs)
    click.echo("\n\n".join(map(str, inspections)))
    troubled = sum(bool(each.problems) for each in inspections)
    if len(inspections) > 1:
        click.echo(f"\n{len(inspections) - troubled:,} ready, {troubled:,} with problems.")
    if troubled:
        sys.exit(1)
