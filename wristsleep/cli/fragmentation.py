"""`wristsleep fragmentation`."""

from pathlib import Path
from typing import Any

import click

from wristsleep.cli import options, statistics
from wristsleep.cli.reading import hypnogram_options


def _choice(name: str, choices: str, description: str) -> options.Decorator:
    """Return an option whose first choice is the default."""
    words = choices.split()
    return click.option(
        name, type=click.Choice(words), default=words[0], show_default=True, help=description
    )


_table = click.argument("table", type=options.EXISTING)
_pk = statistics.assignments(
    "--pk", description="Pharmacokinetics, per hour: ka, cl, v, and for two compartments q, v2."
)
_concentrations = click.option(
    "--concentrations",
    type=options.FILE,
    help="A table of concentration by time after dose, for each dose or recording.",
)


@click.group("fragmentation")
def command() -> None:
    """Model sleep fragmentation (Diack 2011)."""


@command.command(epilog=options.example("fragmentation fit epochs.csv --covariates drug -o fit"))
@_table
@statistics.output
@click.option("--block-minutes", default=5.0, show_default=True, help="The length of a block.")
@click.option(
    "--cutoff-minutes",
    "--cutoff",
    type=float,
    help="A block with more wake than this looks awake.  [default: half a block]",
)
@_choice("--misclassification", "constant none printed", "How blocks may look unlike their state.")
@_choice(
    "--start", "auto wake even estimated", "The first state; auto is wake unless many are not."
)
@statistics.listed("--covariates", "A,B", "Columns that act on both rates.")
@click.option("--placebo", is_flag=True, help="Add an effect of dosing that washes out.")
@statistics.listed(
    "--drug-effect",
    "FORM,...",
    "linear, power, emax, printed, none or all. Several are compared by BIC.",
)
@_choice("--effect-compartment", "none u v both", "The rates on which the drug acts with a delay.")
@_pk
@_concentrations
@click.option("--dose", metavar="COLUMN", help="The amounts.  [default: dose]")
@click.option("--dose-time", metavar="COLUMN", help="The dosing times.  [default: dose_time]")
@click.option("--random-effects", is_flag=True, help="Let both rates vary between subjects.")
@statistics.assignments("--fix", description="Hold parameters at these values.")
@statistics.inference
@options.staged_by
@options.no_report
@hypnogram_options
@options.config
@options.jobs
@options.quiet
def fit(table: Path, output: Path | None, **choices: Any) -> None:
    """Fit the two-state hidden Markov model.

    TABLE is an epoch table, or has recording,time,wake_min. u is the rate from wake to sleep and
    v from sleep to wake, per minute.
    """
    from wristsleep.dynamics.fragmentation.results import bouts_note
    from wristsleep.pipeline import fragmentation

    result = fragmentation.fit(table, output, **choices)
    effects = result.treatment_effects.to_dict("records")
    for row in effects:
        click.echo(f"{row['group']}: {row['verdict']}")
        for name in ("wake_bout", "sleep_bout", "transitions"):
            factor, lower, upper = (row[f"{name}_{part}"] for part in ("factor", "lower", "upper"))
            size = f"x {factor:.2f} (95% interval {lower:.2f} to {upper:.2f})"
            click.echo(f"  {name.replace('_', ' '):13}{size if factor > 0 else 'not identified'}")
    click.echo(bouts_note(result.fitted.estimates.model))
    statistics.say_inference(result.inference, result.caution if effects else "")
    click.echo(
        f"\n-2 log L {result.minus2loglik:.2f}, BIC {result.bic:.2f}; {result.blocks:,} blocks in "
        f"{result.recordings:,} recordings of {result.subjects:,} subjects"
    )
    if len(result.comparison) > 1:
        statistics.show(result.comparison, "{:.2f}")
    statistics.show(result.parameters)
    statistics.require_converged(result.converged)


@command.command(epilog=options.example("fragmentation simulate --preset lengthening -o rats.csv"))
@click.argument("fit", type=options.EXISTING, required=False)
@options.output("FILE.csv", "The table to write.")
@click.option(
    "--preset",
    type=click.Choice(["lengthening", "fragmenting"]),
    help="Illustrative rats, on a drug that lengthens bouts or fragments them.",
)
@click.option("--subjects", type=click.IntRange(min=1), help="[default: as fitted, or 8]")
@statistics.listed("--doses", "0,3,10", "A crossover of these doses; 0 is placebo.", click.FLOAT)
@click.option("--hours", type=float, help="Of each recording.  [default: as fitted, or 12]")
@_pk
@statistics.assignments("--set", "values", description="Give parameters other values.")
@options.seed
@options.quiet
def simulate(fit: Path | None, output: Path, **choices: Any) -> None:
    """Simulate a study from the folder of a fit, or from a preset."""
    from wristsleep.pipeline import fragmentation

    table = fragmentation.simulate(fit, output, **choices)
    click.echo(f"{output}: {len(table):,} blocks in {table['recording'].nunique():,} recordings")


@command.command(epilog=options.example("fragmentation check fit epochs.csv -o check"))
@click.argument("fit", type=options.EXISTING)
@_table
@options.output("OUT", "The folder for check.json and the report.")
@statistics.replicates
@_concentrations
@options.no_report
@hypnogram_options
@options.config
@options.jobs
@options.seed
@options.quiet
def check(fit: Path, table: Path, output: Path, **choices: Any) -> None:
    """Check a fit, as in the paper's Figures 2 to 7.

    FIT is the folder of a fit. TABLE is the study that it was fitted to, or another.
    """
    from wristsleep.pipeline import fragmentation

    result = fragmentation.check(fit, table, output, **choices)
    click.echo(
        f"-2 log L {result.minus2loglik:.2f}\n"
        f"Area under the ROC curve {result.auc:.3f} "
        f"({result.persistence_auc:.3f} by repeating the last block)\n"
        f"SD of weighted residuals {result.residual_sd:.2f}\n"
        f"{result.share_within_band:.0%} of wake frequencies lie within the simulated 95% band"
    )
