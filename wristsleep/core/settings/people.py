"""Settings for the summary of each person."""

from dataclasses import dataclass
from typing import Literal, get_args

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)


@dataclass(frozen=True)
class PeopleSettings:
    """How a person's nights are divided."""

    free_days: tuple[Weekday, ...] = ("sat", "sun")
    """A sleep that ends on one of these days is a free day's, and any other a work day's."""
