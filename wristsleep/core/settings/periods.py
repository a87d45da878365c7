"""Settings for finding sleep periods."""

from dataclasses import dataclass

from wristsleep.core.errors import UsageError


@dataclass(frozen=True)
class PeriodSettings:
    """How time in bed is found where no diary gives it."""

    shortest_min: float = 30.0
    """A rest with fewer still minutes than this is not a sleep period."""
    longest_break_min: float = 60.0
    """Being up for longer than this splits a night into two periods."""
    longest_gap_min: float = 240.0
    """Missing data or off-wrist time longer than this splits a night into two periods."""

    def __post_init__(self) -> None:
        for name, minutes in vars(self).items():
            if not 0 <= minutes <= 1440:
                raise UsageError(f"'periods.{name}' must be from 0 to 1440, not {minutes}.")
