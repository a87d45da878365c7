"""Settings for finding sleep periods."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PeriodSettings:
    """One section of the configuration."""
