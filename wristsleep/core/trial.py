"""What the columns of a trial's table of nights stand for."""

from dataclasses import dataclass

CLOCK_MEASURES = ("onset", "offset", "midpoint")
"""Times of day, which are held in minutes after midnight."""


@dataclass(frozen=True)
class TrialColumns:
    """The keys of a trial's `Measurements`, by role."""

    by: str
    subject: str
    measures: tuple[str, ...]
    period: str | None = None
    covariates: tuple[str, ...] = ()
    baseline: tuple[str, tuple[str, ...]] | None = None
    """A column, and the values in it that mark the nights before treatment."""
    primary: str | None = None
    """One of the measures."""


def reference_of(measure: str) -> str:
    """Return the name of the column that holds a measure by PSG."""
    return f"{measure}_reference"
