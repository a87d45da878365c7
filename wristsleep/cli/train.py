"""`wristsleep train`."""

from pathlib import Path
from typing import Any

import click

from wristsleep.cli import cluster, options, training


@click.command("train")
@training.features
@options.output("MODEL", "The file for the model.")
@training.classifier
@training.groups
@options.config
@options.jobs
@cluster.scheduler
@options.seed
@options.quiet
def command(
    features: tuple[Path, ...],
    output: Path,
    settings: Any,
    classifier: str | None,
    groups: tuple[str, ...],
    **choices: Any,
) -> None:
    """Train a model on scored recordings.

    FEATURES is one or more folders that `extract` wrote.
    """
    from wristsleep.pipeline.train import train

    settings = training.with_choices(settings, classifier=classifier, groups=groups)
    train(features, output, settings, **choices)
