"""Post-processing that removes unlikely patterns (Beattie 2017, section 2.5)."""

import numpy as np

from wristsleep.core.arrays import Bools, Floats, runs
from wristsleep.core.settings.staging import SmoothingSettings
from wristsleep.core.stages import SCHEMES, Stage, Stages

RULES: dict[str, tuple[Stage, tuple[Stage, ...]]] = {
    "wake_in_deep": (Stage.WAKE, (Stage.DEEP,)),
    "light_in_deep": (Stage.LIGHT, (Stage.DEEP,)),
    "light_in_rem": (Stage.LIGHT, (Stage.REM,)),
    "isolated_deep": (Stage.DEEP, SCHEMES[4]),
    "isolated_rem": (Stage.REM, SCHEMES[4]),
}
"""By setting, in the order applied: the stage of a short run, and the stages that absorb it."""


def apply_rules(stages: Stages, settings: SmoothingSettings) -> Stages:
    """Give short runs the stage that lies on both sides of them. Unscored is never touched."""
    for setting, (stage, absorbing) in RULES.items():
        starts, ends = runs(stages)
        kinds, lengths = stages[starts], ends - starts
        before, inner, after = kinds[:-2], kinds[1:-1], kinds[2:]
        short = (inner == stage) & (lengths[1:-1] <= getattr(settings, setting))
        absorbed = short & (before == after) & np.isin(before, absorbing)
        inner[absorbed] = before[absorbed]
        stages = np.repeat(kinds, lengths)
    return stages


def blur(probabilities: Floats, known: Bools, sd_epochs: float) -> Floats:
    """Average the known epochs' probabilities under a Gaussian. The others are left as they are."""
    if sd_epochs == 0:
        return probabilities
    reach = int(np.ceil(3 * sd_epochs))
    weights = np.exp(-((np.arange(-reach, reach + 1) / sd_epochs) ** 2) / 2)
    sums = np.column_stack(
        [np.convolve(stage * known, weights)[reach:-reach] for stage in probabilities.T]
    )
    return np.asarray(
        np.divide(
            sums, sums.sum(axis=1, keepdims=True), out=probabilities.copy(), where=known[:, None]
        )
    )
