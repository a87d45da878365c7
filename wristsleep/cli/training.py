"""What `extract`, `train` and `evaluate` share."""

import click

from wristsleep.cli import options

_GROUPS = ("motion", "heart", "breath")

features = click.argument("features", nargs=-1, required=True, type=options.EXISTING)
classifier = click.option(
    "--classifier",
    type=click.Choice(["lda", "qda", "forest", "svm", "network"], case_sensitive=False),
    help="For a model trained from nothing; network needs the `train` extra.  [default: lda]",
)
diary = click.option(
    "--diary", type=options.FILE, help="Times in bed (recording,start,end), to use as periods."
)
in_bed = click.option(
    "--in-bed", is_flag=True, help="Take each whole recording as one sleep period."
)


def from_model(description: str) -> options.Decorator:
    """Return the option that names a model to adapt."""
    return click.option("--from", "from_model", metavar="MODEL", help=description)


def _split_groups(_context: click.Context, _option: object, text: str | None) -> tuple[str, ...]:
    names = tuple(text.lower().replace(",", " ").split()) if text else ()
    if unknown := set(names).difference(_GROUPS):
        raise click.BadParameter(f"'{min(unknown)}' is not one of {', '.join(_GROUPS)}.")
    return names


groups = click.option(
    "--groups",
    callback=_split_groups,
    metavar="NAMES",
    help="The feature groups to use, with commas between.  [default: motion,heart,breath]",
)
