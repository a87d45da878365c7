"""Settings for beat detection and clock alignment."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SignalSettings:
    """One section of the configuration."""
