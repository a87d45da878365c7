"""A trained model: arrays, and the plain facts needed to apply them."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from wristsleep.core.settings.staging import ModelSettings, NetworkSettings, SmoothingSettings

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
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
