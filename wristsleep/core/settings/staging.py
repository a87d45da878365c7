"""Settings for training a model. The model stores them, and is applied with them."""

from dataclasses import dataclass
from typing import Literal

from wristsleep.core.errors import UsageError

Classifier = Literal["lda", "qda", "forest", "svm", "network"]
Group = Literal["motion", "heart", "breath"]
GROUPS: tuple[Group, ...] = ("motion", "heart", "breath")


def _check_range(section: object, prefix: str, **ranges: tuple[float, float]) -> None:
    for name, (least, most) in ranges.items():
        if not least <= (value := getattr(section, name)) <= most:
            raise UsageError(f"'{prefix}.{name}' must be from {least} to {most}, not {value}.")


@dataclass(frozen=True)
class ModelSettings:
    """The classifier and its inputs."""

    classifier: Classifier = "lda"
    groups: tuple[Group, ...] = GROUPS
    """The groups of features that the model may use."""
    features: int = 54
    """How many inputs recursive elimination keeps. Ranked copies and time of night count."""
    elimination: Literal["coefficients", "separation"] = "separation"
    """Drop the input with the smallest LDA coefficients, or the one that parts the stages least."""
    logarithms: bool = True
    """Take the logarithm of skewed features."""
    ranks: bool = True
    """Offer each feature also as the normal score of its rank within the sleep period."""
    time_of_night: bool = True
    """Offer the time since the sleep period's start."""
    ridge: float = 0.1
    """Added to the diagonal of the standardised covariance in elimination, LDA and QDA."""
    balance_minutes: bool = True
    """Settle close calls so that each stage's minutes approach the sum of its probabilities."""

    def __post_init__(self) -> None:
        _check_range(self, "model", features=(1, 1000), ridge=(0, 100))
        if not self.groups:
            raise UsageError("'model.groups' is empty. Name at least one of motion, heart, breath.")


@dataclass(frozen=True)
class NetworkSettings:
    """The size and training of the `network` classifier."""

    members: int = 5
    """Networks in the ensemble."""
    channels: int = 24
    """The width of each network."""
    steps: int = 1500
    """Training steps per network for 30 nights; they grow with the square root of more."""

    def __post_init__(self) -> None:
        _check_range(self, "network", members=(1, 100), channels=(4, 256), steps=(10, 100_000))


@dataclass(frozen=True)
class SmoothingSettings:
    """From probabilities to a hypnogram. Beattie 2017's rules act on runs up to so many epochs."""

    probability_epochs: float = 1.5
    """The width (Gaussian SD) over which an epoch classifier's probabilities are averaged."""
    balance_limit: float = 0.3
    """The most by which `model.balance_minutes` may raise or lower a stage's log probability."""
    pool_sleep: bool = True
    """With motion alone, weigh Wake against all the stages of sleep together."""
    deep_through_light: bool = True
    """Enter Deep only from Light, and never leave it for REM."""
    wake_rem_cost: float = 0.12
    """The expected agreement, in epochs, that a direct change between Wake and REM must gain."""
    wake_in_deep: int = 1
    """Wake between Deep epochs becomes Deep."""
    isolated_deep: int = 1
    """Deep between two runs of one stage becomes that stage."""
    isolated_rem: int = 1
    """REM between two runs of one stage becomes that stage."""
    light_in_deep: int = 1
    """Light between Deep epochs becomes Deep."""
    light_in_rem: int = 1
    """Light between REM epochs becomes REM."""

    def __post_init__(self) -> None:
        _check_range(self, "smoothing", **dict.fromkeys(vars(self), (0, 20)))
