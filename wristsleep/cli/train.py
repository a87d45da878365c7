"""`wristsleep train`."""

from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options, training


@click.command("train", epilog=options.example("train features -o lab.model --from bundled"))
@training.features
@options.output("MODEL", "The file for the model.")
@training.from_model("Adapt this model file, or `bundled`, instead of starting from nothing.")
@training.classifier
@training.groups
@training.diary
@training.in_bed
@click.option(
    "--no-intervals",
    "intervals",
    flag_value=False,
    default=True,
    help="Skip the cross-validation from which the model gives each night an interval.",
)
@options.config
@options.jobs
@options.scheduler
@options.seed
@options.quiet
def command(features: tuple[Path, ...], output: Path, **choices: Any) -> None:
    """Train a model on scored recordings, or adapt one to them.

    FEATURES is one or more folders that `extract` wrote. With up to some dozens of people, adapt.
    """
    from wristsleep.pipeline.train import train

    train(features, output, **choices)
