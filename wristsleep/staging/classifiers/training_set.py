"""What a classifier of single epochs is fitted to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.settings.staging import ModelSettings
from wristsleep.core.stages import Stages
from wristsleep.staging.examples import Example
from wristsleep.staging.inputs import input_matrix, standardised
from wristsleep.staging.moments import Moments


@dataclass(frozen=True)
class TrainingSet:
    """The moments of the selected inputs and, for a classifier that asks, the epochs too."""

    moments: Moments
    examples: Callable[[], Iterable[Example]]
    settings: ModelSettings
    seed: int

    def epochs(self, most: int) -> tuple[Floats, Stages]:
        """Return standardised inputs and stages, thinned at random to about `most` epochs."""
        random, share = np.random.default_rng(self.seed), most / self.moments.stage_epochs.sum()
        inputs, stages = [], []
        for example in self.examples():
            drawn = example.scored & (random.random(len(example.targets)) < share)
            matrix = input_matrix(example.columns, self.moments.names, self.settings.logarithms)
            inputs.append(standardised(matrix[drawn], self.moments.centre, self.moments.scale))
            stages.append(example.targets[drawn])
        return np.vstack(inputs), np.concatenate(stages)
