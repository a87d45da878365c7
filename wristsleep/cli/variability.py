"""`wristsleep variability`."""

import contextlib
from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options, statistics
from wristsleep.cli.reading import table_options

_table = click.argument("table", type=options.FILE)
_value = click.option("--value", required=True, metavar="COLUMN", help="The measure.")
_subject = click.option(
    "--subject", default="subject", show_default=True, metavar="COLUMN", help="Who was measured."
)


@click.group("variability")
def command() -> None:
    """Measure how people differ (Van Dongen 2004)."""


@command.command(epilog=options.example("variability icc nights.csv --value deep_min -o icc"))
@_table
@_value
@_subject
@click.option("--order", metavar="COLUMN", help="Adjust for order: an effect for each value.")
@statistics.listed("--covariates", "A,B", "Adjust for these columns.")
@click.option(
    "--reliability",
    default=0.8,
    show_default=True,
    help="Count the nights that a personal mean of this reliability needs.",
)
@click.option("--naps", is_flag=True, help="Count the naps in nights.csv as nights.")
@statistics.inference
@options.staged_by
@statistics.output
@options.no_report
@table_options
@options.config
@options.quiet
def icc(table: Path, output: Path | None, **choices: Any) -> None:
    """Estimate the share of variance that lies between people.

    TABLE is nights.csv, or any table with a row per measurement.
    """
    from wristsleep.core.fidelity import CANNOT_TELL
    from wristsleep.pipeline import variability

    result = variability.icc(table, output, **choices)
    lower, upper = result.icc_interval
    band = f"{result.band} as predicted; {CANNOT_TELL}" if result.caution else result.band
    click.echo(
        f"ICC {result.icc:.3f} (95% interval {lower:.3f} to {upper:.3f}): {band}\n"
        f"{result.observations:,} values from {result.subjects:,} subjects\n"
        f"Variance between subjects {result.variance_between:.6g}, "
        f"within {result.variance_within:.6g}\n"
        f"F{result.f_df} = {result.f:.2f}, p = {result.f_p:.3g}"
    )
    if result.icc:
        click.echo(
            f"Van Dongen's Wald Z = {result.wald_z:.2f}, one-sided p = {result.wald_p:.3g}\n"
            f"Nights for a mean of reliability {result.reliability:g}: {result.nights_needed:.0f}"
        )


@command.command(
    epilog=options.example("variability trend scores.csv --value lapses --time day --baseline 0")
)
@_table
@_value
@_subject
@click.option("--time", required=True, metavar="COLUMN", help="A number, such as the day.")
@click.option("--condition", metavar="COLUMN", help="Fit a mean slope for each of its values.")
@click.option(
    "--baseline",
    metavar="TIME|COLUMN",
    help="The time from which changes count, or a column of baseline values.  "
    "[default: the values are already changes]",
)
@statistics.listed(
    "--forecast", "T1,T2", "Times to forecast.  [default: one step past the data]", click.FLOAT
)
@statistics.inference
@options.staged_by
@statistics.output
@options.no_report
@table_options
@options.config
@options.quiet
def trend(table: Path, output: Path | None, baseline: Any, **choices: Any) -> None:
    """Fit each person's change over time as B t^theta, and forecast it.

    TABLE has a row per measurement.
    """
    from wristsleep.pipeline import variability

    with contextlib.suppress(TypeError, ValueError):
        baseline = float(baseline)
    result = variability.trend(table, output, baseline=baseline, **choices)
    theta = result.parameters.iloc[0]
    limits = f"95% interval {theta['lower']:.3f} to {theta['upper']:.3f}"
    status = limits if theta["status"] == "estimated" else theta["status"]
    click.echo(
        f"theta {result.theta:.3f} ({status}), -2 log L {result.minus2loglik:.2f}\n"
        f"{result.observations:,} changes from {result.subjects:,} subjects\n"
        f"Equal slopes for all subjects: p = {result.differences_p:.3g}"
    )
    if len(result.conditions) > 1:
        click.echo(f"Equal mean slopes in the conditions: p = {result.conditions_p:.3g}")
    if result.inference == "paper":
        click.echo("These are Van Dongen's own tests, which find differences too often.")
    statistics.show(result.parameters)
    statistics.show(result.methods)
