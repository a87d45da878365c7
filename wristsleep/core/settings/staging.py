"""Settings for training and applying a model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelSettings:
    """One section of the configuration."""


@dataclass(frozen=True)
class NetworkSettings:
    """One section of the configuration."""


@dataclass(frozen=True)
class SmoothingSettings:
    """One section of the configuration."""
