"""`wristsleep evaluate`."""

from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options, training


@click.command("evaluate", epilog=options.example("evaluate features -o results --from bundled"))
@training.features
@options.output("OUT", "The folder for the epochs, the metrics and the report.")
@training.from_model("Cross-validate the adapting of this model file, or of `bundled`.")
@training.classifier
@training.groups
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    help="Folds of subjects.  [default: one each; with --from, 10 for over 20 subjects]",
)
@click.option(
    "--model",
    metavar="MODEL",
    help="Score this model file, or `bundled`, instead of cross-validating.",
)
@training.diary
@training.in_bed
@click.option(
    "--no-alternatives",
    "alternatives",
    flag_value=False,
    default=True,
    help="Skip setting the bundled, adapted and from-nothing models side by side.",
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
@options.scheduler
@options.seed
@options.quiet
def command(features: tuple[Path, ...], output: Path, **choices: Any) -> None:
    """Measure staging against PSG, leaving subjects out.

    FEATURES is one or more folders that `extract` wrote.
    """
    from wristsleep.pipeline.evaluate import evaluate

    result = evaluate(features, output, **choices)
    click.echo(result.summary)
    if result.refused:
        raise SystemExit(1)
