"""What a model says about each block of a study."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wristsleep.core.arrays import Bools, Floats
from wristsleep.dynamics.fragmentation.chain import most_likely_path
from wristsleep.dynamics.fragmentation.design import BlockDesign
from wristsleep.dynamics.fragmentation.likelihood import ConditionalLikelihood
from wristsleep.dynamics.fragmentation.model import Values


@dataclass(frozen=True, eq=False)
class Decoded:
    """Given each subject's most probable effects."""

    design: BlockDesign
    minus2loglik: float
    effects: Floats
    """Subjects by rates; zero without random effects."""
    p_wake: Floats
    """The chance of the wake state, given the whole recording."""
    predicted: Floats
    """The chance of the wake state, given only the earlier blocks."""
    _steps: Floats
    _emission: Floats

    @cached_property
    def path(self) -> Bools:
        """The most likely sequence of states, True for wake."""
        return most_likely_path(self._steps, self._emission)

    def misclassification(self) -> dict[str, float]:
        """Return the share of each state's blocks that look awake.

        These constants stand in for equations 8 to 10 in simulations and predictions, because
        the printed equations depend on the observation that is to be drawn.
        """
        scored = self.design.scored
        awake, p_wake = self.design.awake[scored], self.p_wake[scored]
        return {
            name: float(weight @ awake / max(weight.sum(), 1e-12))
            for name, weight in (("p0", 1 - p_wake), ("p1", p_wake))
        }


def decode(design: BlockDesign, values: Values) -> Decoded:
    """Apply a model to a study, which need not be the one that it was fitted to."""
    conditional = ConditionalLikelihood(design, values)
    modes = conditional.modes() if design.model.random_effects else None
    effects = modes.effects if modes else np.zeros((len(design.subjects), 2))
    passes = conditional(effects)
    return Decoded(
        design,
        float((modes or passes).minus2loglik.sum()),
        effects,
        np.clip(passes.smoothed.emission_gradient[1] * conditional.emission[1], 0, 1),
        passes.smoothed.predicted,
        passes.steps,
        conditional.emission,
    )
