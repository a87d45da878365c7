"""Settings for reading input files."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadingSettings:
    """One section of the configuration."""
