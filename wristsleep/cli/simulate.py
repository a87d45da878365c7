"""`wristsleep simulate`."""

from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options


@click.command("simulate", epilog=options.example("simulate -o study --subjects 2 --hours 4"))
@options.output("STUDY", "The study folder to write.")
@click.option("--subjects", default=4, show_default=True, help="People, with one night each.")
@click.option("--hours", default=8.0, show_default=True, help="Length of each PSG.")
@click.option(
    "--waking-hours", default=0.0, show_default=True, help="Wear out of bed before the PSG starts."
)
@click.option("--rate-hz", default=25.0, show_default=True, help="Rate of the wrist logs.")
@click.option("--offset-s", type=float, help="Wrist clock minus PSG clock.  [default: random]")
@click.option("--drift-ppm", type=float, help="How fast the wrist clock runs.  [default: random]")
@options.jobs
@options.seed
@options.quiet
def command(output: Path, **choices: Any) -> None:
    """Write a synthetic raw study with known truth."""
    from wristsleep.pipeline.simulate import simulate

    truth = simulate(output, **choices)
    click.echo(f"Wrote {truth['recording'].nunique()} synthetic night(s) to {output}.")
