"""`wristsleep extract`."""

import sys
from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options, training
from wristsleep.cli.reading import reading_options


@click.command("extract", epilog=options.example("extract study -o features --in-bed"))
@click.argument("study", type=options.EXISTING)
@options.output("FEATURES", "The features folder to write or bring up to date.")
@training.diary
@training.in_bed
@options.no_report
@reading_options
@options.config
@options.jobs
@options.scheduler
@options.quiet
def command(study: Path, output: Path, **choices: Any) -> None:
    """Find beats, align clocks and compute a study's features.

    STUDY has a folder for each recording. A rerun computes only what changed. A recording that
    cannot be used gets a `failed` row in recordings.csv, and the exit status is then 1.
    Times in bed are stored with the features, for `train` and `evaluate`.
    """
    from wristsleep.pipeline.extract import extract

    table = extract(study, output, **choices)
    failed = int((table["status"] == "failed").sum())
    click.echo(
        f"{len(table) - failed} ok ({table['epochs'].sum():,} epochs), {failed} failed: "
        f"see {output / 'recordings.csv'}"
    )
    sys.exit(1 if failed else 0)
