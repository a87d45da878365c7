"""Options that the statistical commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wristsleep.cli.options import Decorator

if TYPE_CHECKING:
    import pandas as pd


def listed(
    name: str, metavar: str, description: str, item: "click.ParamType[object]" = click.STRING
) -> Decorator:
    """Return an option that takes values separated by commas, and may be repeated."""

    def split(
        context: click.Context, option: click.Parameter, given: tuple[str]
    ) -> tuple[object, ...]:
        words = filter(None, map(str.strip, ",".join(given).split(",")))
        return tuple(item.convert(word, option, context) for word in dict.fromkeys(words))

    return click.option(name, multiple=True, callback=split, metavar=metavar, help=description)


def assignments(*names: str, description: str) -> Decorator:
    """Return an option of the form NAME=NUMBER,NAME=NUMBER."""

    def parse(_context: click.Context, _option: object, given: tuple[str, ...]) -> dict[str, float]:
        pairs = [word.rpartition("=") for word in ",".join(given).split(",") if word.strip()]
        try:
            return {name.strip(): float(value) for name, _, value in pairs}
        except ValueError:
            raise click.BadParameter("write each as NAME=NUMBER, with a decimal point.") from None

    return click.option(
        *names, multiple=True, callback=parse, metavar="NAME=X,...", help=description
    )


output = click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="OUT",
    help="The folder for fit.json, the tables and the report.  [default: only print]",
)
replicates = click.option(
    "--replicates", default=100, show_default=True, help="Studies to simulate."
)
inference = click.option(
    "--inference",
    type=click.Choice(["robust", "paper"]),
    default="robust",
    show_default=True,
    help="robust has the subject as its unit; paper is the published procedure, which does not.",
)


def say_inference(inference: str, caution: str = "") -> None:
    """Print what must be known of the tests above."""
    if inference == "paper":
        click.echo("\nThese are the paper's own tests, which find effects in noise too often.")
    if caution:
        click.echo(f"\n{caution}")


def require_converged(converged: bool) -> None:
    """Fail, after the results have been printed and written, if they are not estimates."""
    if not converged:
        click.echo("Error: the fit did not converge. Try a simpler model.", err=True)
        sys.exit(1)


def show(table: "pd.DataFrame", number: str = "{:.4g}") -> None:
    """Print a data frame, after an empty line."""
    click.echo("\n" + table.to_string(index=False, na_rep="", float_format=number.format))
