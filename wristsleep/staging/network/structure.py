"""A network's description of its own inputs and layers, as a model file stores it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Step = tuple[Any, ...]
"""The name of one of `inputs.TRANSFORMS`, followed by its numbers."""


@dataclass(frozen=True)
class NetworkInput:
    """A series of the sleep period, and the steps that bring it to about unit size."""

    series: str
    steps: tuple[Step, ...] = ()

    @property
    def name(self) -> str:
        """Such as `heart_flux_5min:log(0.1)`. A last change of scale is left out."""
        steps = (
            f"{name}({','.join(f'{number:g}' for number in numbers)})" if numbers else name
            for name, *numbers in self.steps
            if name != "linear"
        )
        return ":".join([self.series, *steps])


@dataclass(frozen=True)
class SelfTraining:
    """A ridge regression of one night's scores on its own beats. See `ensemble.self_trained`."""

    inputs: tuple[NetworkInput, ...]
    ridge: float
    gain: float
    overlap: float
    """Above 1, it allows for the evidence that the beats share with heart rate."""


@dataclass(frozen=True)
class NetworkStructure:
    """Everything but the weights that is needed to apply a network."""

    inputs: tuple[NetworkInput, ...]
    dilations: tuple[int, ...]
    """One residual convolution for each, with taps this many epochs to either side."""
    linear_gain: float
    gates: tuple[int, ...]
    """The positions of the inputs, 0 or 1, that each switch on a further linear path."""
    beat_inputs: tuple[NetworkInput, ...]
    """The inputs of a linear term that is added to the ensemble's scores."""
    self_training: SelfTraining | None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "NetworkStructure":
        """Return the structure that a model holds."""
        own = stored["self_training"]
        return cls(
            expanded(stored["inputs"]),
            tuple(stored["dilations"]),
            stored["linear_gain"],
            tuple(stored["gates"]),
            expanded(stored["beat_inputs"]),
            own
            and SelfTraining(expanded(own["inputs"]), own["ridge"], own["gain"], own["overlap"]),
        )


def expanded(groups: list[Mapping[str, Any]]) -> tuple[NetworkInput, ...]:
    """Return the inputs of stored groups, each of which lists series that share their steps."""
    return tuple(
        NetworkInput(series, tuple(map(tuple, group["steps"])))
        for group in groups
        for series in group["series"]
    )
