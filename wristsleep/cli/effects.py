"""`wristsleep effects`."""

from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options, statistics
from wristsleep.cli.reading import hypnogram_options


@click.command(
    "effects", epilog=options.example("effects nights.csv --by drug --primary tst_min -o effects")
)
@click.argument("nights", type=options.EXISTING)
@click.option("--by", required=True, metavar="COLUMN", help="Each night's arm, or its dose.")
@statistics.listed("--measures", "A,B", "The columns to compare.  [default: every sleep measure]")
@click.option("--primary", metavar="MEASURE", help="Test this measure apart from the others.")
@click.option(
    "--control",
    metavar="ARM",
    help="Compare the others with this arm.  [default: placebo or the like, or else the first]",
)
@click.option(
    "--dose/--arms",
    default=None,
    help="Whether numbers in --by are doses, with one slope, or name arms.  [default: three or "
    "more numbers are doses, unless they count from 0 or 1]",
)
@click.option("--subject", metavar="COLUMN", help="Whose each night is.  [default: subject]")
@click.option(
    "--period", "--order", "period", metavar="COLUMN", help="Adjust for the period, or the order."
)
@click.option(
    "--baseline",
    metavar="COLUMN=VALUE",
    help="Adjust for each person's mean over these nights, such as night=1,2, or give 'none'.  "
    "[default: nights marked 'baseline', 'pre' or the like]",
)
@statistics.listed("--covariates", "A,B", "Adjust for these columns.")
@click.option(
    "--inference",
    type=click.Choice(["auto", "robust", "model"]),
    default="auto",
    show_default=True,
    help="Cluster-robust errors, or the mixed model's own, as R's lmerTest gives them. "
    "auto takes the model's in a crossover of over two nights a person, unless people respond "
    "differently.",
)
@options.staged_by
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="OUT",
    help="The folder for effects.csv and the report.  [default: only print]",
)
@options.no_report
@hypnogram_options
@options.config
@options.quiet
def command(nights: Path, output: Path | None, **choices: Any) -> None:
    """Compare the sleep measures between groups or conditions.

    NIGHTS is nights.csv, any table with a row per night, or an epoch table.
    """
    from wristsleep.pipeline.effects import effects
    from wristsleep.report.effects.text import design_text, effects_layout
    from wristsleep.report.tables import laid_out

    result = effects(nights, output, **choices)
    click.echo(design_text(result))
    for contrast, rows in result.effects.groupby("contrast", sort=False):
        click.echo(f"\n{contrast}", nl=False)
        statistics.show(laid_out(rows, effects_layout(rows)))
