"""A trained model: arrays, and the plain facts needed to apply them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from wristsleep.core.accuracy import HeldOutErrors
from wristsleep.core.arrays import Floats
from wristsleep.core.settings.staging import ModelSettings, NetworkSettings, SmoothingSettings

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Adaptation:
    """A correction to a model's log probabilities. See `staging.adaptation`."""

    kind: str
    """The kind of input that it was learned on."""
    inputs: tuple[str, ...]
    centre: Floats
    scale: Floats
    weights: Floats
    """The inputs and then a constant, by Wake, Light, Deep, REM."""
    offset_weight: float


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `train` makes and `stage` applies. It holds no name of a subject or a recording."""

    settings: ModelSettings
    network: NetworkSettings
    smoothing: SmoothingSettings
    seed: int
    inputs: tuple[str, ...]
    """The classifier's inputs, in order."""
    signals: tuple[str, ...]
    """The kinds of signal that the inputs come from."""
    stage_epochs: tuple[int, ...]
    """Training epochs of Wake, Light, Deep and REM."""
    arrays: Arrays
    fingerprints: NDArray[Any]
    """Hashes by which the training recordings are recognised."""
    structure: Mapping[str, Any] = field(default_factory=dict)
    """A classifier's description of its own inputs and layers, in JSON's types."""
    adaptations: tuple[Adaptation, ...] = ()
    """In the order in which they were learned and are applied."""
    errors: Mapping[str, HeldOutErrors] = field(default_factory=dict)
    """By kind of input. Without any, the model gives no intervals."""

    def __repr__(self) -> str:
        adapted = ", adapted" if self.adaptations else ""
        return f"<Model: {self.settings.classifier}{adapted}; signals: {', '.join(self.signals)}>"
