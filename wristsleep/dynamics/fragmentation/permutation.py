"""The permutation test that a verdict on a covariate must pass first.

People wake seldom in blocks of minutes, and a few do most of it. Wald tests of the rates are then
somewhat too bold, even with robust errors, whereas this test is exact for randomised labels.
"""

from dataclasses import dataclass

import numpy as np

from wristsleep.dynamics.fragmentation.decoding import decode
from wristsleep.dynamics.fragmentation.design import BlockDesign
from wristsleep.dynamics.fragmentation.fitting import values_with
from wristsleep.dynamics.fragmentation.likelihood import ConditionalLikelihood
from wristsleep.dynamics.fragmentation.model import RATES
from wristsleep.dynamics.inference import max_t, permuted_scores, residualised


@dataclass(frozen=True)
class GlobalTest:
    """The test that a covariate changes neither rate."""

    p: float
    least_p: float
    """The smallest that any relabelling of these subjects would have given."""


def global_test(design: BlockDesign, column: str) -> GlobalTest:
    """Permute a covariate that is constant in each occasion, against the scores without it."""
    model = design.model
    names = [term.name for term in model.terms if term.column == column]
    tested = [f"{name}:{rate}" for name in names for rate in RATES]
    values = values_with(design, dict.fromkeys(tested, 0.0))
    passes = ConditionalLikelihood(design, values)(decode(design, values).effects)
    scores = np.add.reduceat(passes.by_rate, design.starts, axis=1).T
    blocks = np.bincount(design.occasion)
    means = {name: np.add.reduceat(x, design.starts) / blocks for name, x in design.terms.items()}
    covariates = residualised([means.pop(name) for name in names], list(means.values()))
    statistics = permuted_scores(covariates, scores, design.subject[design.starts])
    largest = np.abs(statistics).max(axis=(1, 2))[:, None]
    return GlobalTest(float(max_t(largest)[0]), float(max_t(-np.sort(-largest, axis=0))[0]))
