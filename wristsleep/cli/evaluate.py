"""`wristsleep evaluate`."""

from pathlib import Path
from typing import Any

import click

from wristsleep.cli import cluster, options, training


@click.command("evaluate")
@training.features
@options.output("OUT", "The folder for the epochs, the metrics and the report.")
@training.classifier
@training.groups
@click.option(
    "--folds", type=click.IntRange(min=2), help="Folds of subjects.  [default: one per subject]"
)
@click.option(
    "--model",
    type=click.Path(),
    help="Score this model file, or `bundled`, instead of cross-validating.",
)
@click.option(
    "--compare",
    "comparisons",
    multiple=True,
    type=click.Choice(["groups", "classifiers", "features"]),
    help="Also cross-validate motion against heart, the paper's four classifiers, or the number "
    "of features kept; may be repeated.",
)
@options.device
@options.by
@options.no_report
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
    model: str | None,
    **choices: Any,
) -> None:
    """Measure staging against PSG, leaving subjects out.

    FEATURES is one or more folders that `extract` wrote.
    """
    if model and (classifier or groups):
        raise click.UsageError(
            "A stored model is not refitted: leave out --classifier and --groups."
        )

    from wristsleep.pipeline.evaluate import evaluate

    settings = training.with_choices(settings, classifier=classifier, groups=groups)
    result = evaluate(features, output, settings, model=model, **choices)
    click.echo(result.summary)
    if result.refused:
        raise SystemExit(1)
