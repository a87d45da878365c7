"""`wristsleep architecture`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wristsleep.cli import options, statistics
from wristsleep.cli.reading import hypnogram_options

if TYPE_CHECKING:
    import pandas as pd

_preset = click.option(
    "--preset",
    type=click.Choice(["bizzotto2011"]),
    help="Use the paper's Table II in place of a fit.",
)
_drop_incomplete = click.option(
    "--drop-incomplete", is_flag=True, help="Leave out recordings that lack a covariate."
)


def _switch(name: str, description: str) -> options.Decorator:
    return click.option(f"--{name}/--no-{name}", default=True, help=description)


def _pairs(_context: click.Context, _option: object, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.partition("=") for text in given]
    if not all(name and value for name, _, value in pairs):
        raise click.BadParameter("write it as NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in pairs}


@click.group("architecture")
def command() -> None:
    """Model the course of the night (Bizzotto 2011)."""


@command.command(
    "fit", epilog=options.example("architecture fit epochs.csv --covariates drug -o fit")
)
@click.argument("epochs", type=options.EXISTING)
@statistics.output
@statistics.listed(
    "--covariates",
    "NAME,...",
    "Columns that shift every logit all night. Narrow or refine one by adding :N2 or :N2-Deep "
    "(which logits), :ABC (an effect at each of these night points) or :piecewise.",
)
@statistics.listed("--select", "NAME,...", "Columns for stepwise selection.")
@click.option(
    "--forward-p",
    default=0.05,
    show_default=True,
    help="Selection adds below this, adjusted for all candidates.",
)
@click.option("--backward-p", default=0.01, show_default=True, help="Selection keeps below this.")
@_drop_incomplete
@_switch("night-time", "Logits change over the night.")
@_switch("stage-time", "Logits change with the time spent in the stage.")
@_switch("initial-sleeplessness", "Wake before sleep onset has its own sub-model.")
@_switch("targets", "A logit for each stage entered; without, only for leaving at all.")
@click.option(
    "--covariance",
    type=click.Choice(["none", "diagonal", "block", "full"]),
    default="block",
    show_default=True,
    help="Of the random effects. Blocks are the paper's, unless --block is given.",
)
@click.option(
    "--block", "blocks", multiple=True, metavar="FROM:TO,TO", help="Correlate these logits."
)
@click.option("--stages", type=click.IntRange(2, 5), help="Merge the stages into this many.")
@click.option(
    "--rare-below",
    default=0.001,
    show_default=True,
    help="Fix transitions rarer than this at zero.",
)
@statistics.assignments("--fix", description="Hold parameters at these values.")
@click.option("--from", "origins", multiple=True, metavar="STAGE", help="Fit only this sub-model.")
@click.option(
    "--against",
    type=options.EXISTING,
    metavar="FIT",
    help="Test against a larger or smaller fit of the same nights.",
)
@statistics.inference
@options.staged_by
@options.no_report
@options.jobs
@options.config
@hypnogram_options
@options.quiet
def fit(epochs: Path, output: Path | None, **choices: Any) -> None:
    """Fit the model to an epoch table. By default it is the paper's final model."""
    from wristsleep.pipeline import architecture

    result = architecture.fit(epochs, output, **choices)
    if result.reported:
        _show_minutes(result.endpoint_effects)
    _show(result.effects)
    if choices["select"] and not len(result.selection):
        click.echo("\nSelection kept no effect.")
    if result.comparison is not None:
        _show(result.comparison.drop(columns="robust_p"))
    statistics.say_inference(result.inference, result.caution)
    _show(result.submodels)
    click.echo(f"\n-2 log L {result.minus2loglik:.2f}, BIC {result.bic:.2f}")
    statistics.require_converged(result.converged)


@command.command(
    "simulate", epilog=options.example("architecture simulate --preset bizzotto2011 -o epochs.csv")
)
@click.argument("fit", type=options.EXISTING, required=False)
@_preset
@options.output("FILE.csv", "The epoch table to write.")
@click.option("--nights", default=116, show_default=True, help="Nights in all.")
@click.option("--nights-per-subject", default=1, show_default=True, help="Nights of each person.")
@click.option("--epochs", type=int, help="Length of a night.  [default: the model's median]")
@click.option(
    "--set",
    "covariates",
    multiple=True,
    callback=_pairs,
    metavar="NAME=VALUE,...",
    help="A covariate's values, which the nights take in turn. If repeated, the first changes "
    "fastest.  [default: its reference]",
)
@options.seed
@options.quiet
def simulate(
    fit: Path | None,
    preset: str | None,
    output: Path,
    covariates: dict[str, str],
    **design: Any,
) -> None:
    """Draw nights from a fit, or from a preset."""
    from wristsleep.pipeline import architecture

    values = {name: [v.strip() for v in text.split(",")] for name, text in covariates.items()}
    if not (fit or preset):
        raise click.UsageError("Give either FIT or --preset.")
    architecture.simulate(fit, output, preset=preset, covariates=values, **design)
    click.echo(f"{output}: {design['nights']:,} {'night' if design['nights'] == 1 else 'nights'}")


@command.command("check", epilog=options.example("architecture check fit epochs.csv -o check"))
@click.argument("paths", type=options.EXISTING, nargs=-1, required=True, metavar="[FIT] EPOCHS")
@_preset
@options.output("OUT", "The folder for check.json, the tables and the report.")
@statistics.replicates
@click.option("--refits", type=int, help="How many of them to fit again.  [default: all]")
@_drop_incomplete
@statistics.inference
@options.no_report
@options.seed
@options.jobs
@options.config
@hypnogram_options
@options.quiet
def check(paths: tuple[Path, ...], preset: str | None, output: Path, **choices: Any) -> None:
    """Check a fit against an epoch table.

    Studies like the table are simulated and fitted again. If it is not the table that was fitted,
    this is also an external validation.
    """
    from wristsleep.pipeline import architecture

    if len(paths) != (1 if preset else 2):
        raise click.UsageError("Give FIT and EPOCHS, or --preset and EPOCHS.")
    result = architecture.check(preset or paths[0], paths[-1], output, **choices)
    _show(result.external.objectives if result.external else None)
    statistics.say_inference(choices["inference"] if result.external else "")
    _show(result.endpoints)
    outside, count = len(result.outside_range), len(result.endpoints)
    click.echo(f"\n{outside} of {count} observed medians lie outside the simulated range.")


def _show_minutes(table: "pd.DataFrame") -> None:
    from wristsleep.dynamics.architecture.endpoints import ENDPOINT_NAMES

    durations = table[table["endpoint"].str.match("LPS|WASO|TST|t")]
    for (name, contrast), rows in durations.groupby(["covariate", "contrast"], sort=False):
        click.echo(f"\nThe effect of {name} {contrast} in minutes, with 95% intervals:")
        for row in rows.to_dict("records"):
            ends = "no interval" if math.isnan(row["lower"]) else "{lower:+.1f} to {upper:+.1f}"
            change = f"{row['change']:+6.1f} ({ends.format_map(row)})"
            click.echo(f"  {ENDPOINT_NAMES[row['endpoint']]:28}{change}")


def _show(table: "pd.DataFrame | None") -> None:
    if table is not None and len(table):
        wide = [name for name in table.columns if name.startswith(("minus2loglik", "bic"))]
        statistics.show(table.assign(**{name: table[name].map("{:.2f}".format) for name in wide}))
