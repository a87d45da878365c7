"""Settings for finding sleep periods, and for judging which of them count."""

from dataclasses import dataclass

from wristsleep.core.errors import UsageError


@dataclass(frozen=True)
class PeriodSettings:
    """How time in bed is found where no diary gives it, and what makes a period valid."""

    shortest_min: float = 30.0
    """A rest with fewer still minutes than this is not a sleep period."""
    longest_break_min: float = 60.0
    """Being up for longer than this splits a night into two periods."""
    longest_gap_min: float = 240.0
    """Missing data or off-wrist time longer than this splits a night into two periods."""
    longest_nap_min: float = 180.0
    """A shorter period is a nap, unless it is the only sleep of its night."""
    whole_night_min: float = 300.0
    """A shorter night that starts or ends where the data do is cut short."""
    most_unscored_pct: float = 20.0
    """A period with more unscored time than this is not valid."""
    most_faulty_heart_pct: float = 25.0
    """With more of it paced, fibrillating or filled in, a period's heart data are not used."""
    motionless_min: float = 180.0
    """A sensor that lies motionless for this long is off the wrist, though it reports a rate."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            most = 100 if name.endswith("_pct") else 1440
            if not 0 <= value <= most:
                raise UsageError(f"'periods.{name}' must be from 0 to {most}, not {value}.")
