"""What `train` and `evaluate` share."""

from dataclasses import replace
from typing import Any

import click

from wristsleep.cli import options

_GROUPS = ("motion", "heart", "breath")

features = click.argument("features", nargs=-1, required=True, type=options.EXISTING)
classifier = click.option(
    "--classifier",
    type=click.Choice(["lda", "qda", "forest", "svm", "network"], case_sensitive=False),
    help="The classifier; network needs the `train` extra.  [default: lda]",
)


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


def with_choices(settings: Any, **choices: Any) -> Any:
    """Return the settings with the model options that were given."""
    given = {name: value for name, value in choices.items() if value}
    return replace(settings, model=replace(settings.model, **given))
