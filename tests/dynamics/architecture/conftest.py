from dataclasses import replace

import numpy as np
import pytest

from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.dynamics.architecture.preset import BIZZOTTO_2011
from wristsleep.dynamics.architecture.simulation import simulate_stages
from wristsleep.dynamics.architecture.study import Study


@pytest.fixture(scope="session")
def simulated():
    """Make a study from Table II, with changes to some sub-models given by their names."""

    def make(subjects, covariates=None, epochs=960, seed=0, **changes):
        subs = [replace(sub, **changes.get(sub.name, {})) for sub in BIZZOTTO_2011.submodels]
        model = replace(BIZZOTTO_2011, submodels=tuple(subs))
        subjects = np.arange(subjects) if np.isscalar(subjects) else subjects
        covariates = covariates or [{}] * len(subjects)
        stages = simulate_stages(model, subjects, covariates, epochs, np.random.default_rng(seed))
        rows = enumerate(zip(subjects, stages, covariates, strict=True))
        return Study.of(
            [Night(f"n{i}", f"s{s}", Hypnogram(h), covariates=c) for i, (s, h, c) in rows]
        )

    return make
