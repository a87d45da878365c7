"""`wristsleep demo`."""

from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options


@click.command("demo", epilog=options.example("demo -o demo"))
@options.output("OUT", "A new folder for the study and all its results.")
@options.config
@options.jobs
@options.seed
@options.quiet
def command(output: Path, **choices: Any) -> None:
    """Run the whole pipeline on a small synthetic study."""
    from wristsleep.pipeline.demo import demo

    click.echo(f"{demo(output, **choices).summary.rstrip()}\n\nThe reports:")
    for step in ("features", "evaluation", "staged"):
        click.echo(f"  {output / step / 'report.html'}")
