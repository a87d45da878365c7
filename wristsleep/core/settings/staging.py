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
    """Give each stage about the minutes that its probabilities add up to."""

    def __post_init__(self) -> None:
        _check_range(self, "model", features=(1, 1000), ridge=(0, 100))
        if not self.groups:
            raise UsageError("'model.groups' is empty. Name at least one of motion, heart, breath.")


@dataclass(frozen=True)
class NetworkSettings:
    """The size and training of the `network` classifier."""

    members: int = 5
    """Networks in the ensemble."""
    channels: int = 32
    """The width of each network."""
    steps: int = 1000
    """Training steps per network for 30 nights; they grow with the square root of more."""

    def __post_init__(self) -> None:
        _check_range(self, "network", members=(1, 100), channels=(4, 256), steps=(10, 100_000))


@dataclass(frozen=True)
class SmoothingSettings:
    """Beattie 2017's post-processing. Each rule acts on runs up to this many epochs; 0 is off."""

    probability_epochs: float = 1.5
    """The width (Gaussian SD) over which an epoch classifier's probabilities are averaged."""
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
