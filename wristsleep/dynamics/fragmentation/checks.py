"""How well a model describes a study (Figures 2, 3, 4 and 7)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.core.mapper import Mapper
from wristsleep.dynamics.estimation import band
from wristsleep.dynamics.fragmentation.decoding import Decoded
from wristsleep.dynamics.fragmentation.fitting import Estimates
from wristsleep.dynamics.fragmentation.simulation import seen_awake, simulate
from wristsleep.dynamics.fragmentation.treatments import Groups, typical_course

CHECK_TABLES = ("residuals", "wake_frequency", "transitions_per_hour", "typical_course", "roc")


@dataclass(frozen=True, eq=False)
class HiddenMarkovCheck:
    """A model against a study."""

    minus2loglik: float
    auc: float
    persistence_auc: float
    """Of guessing that each block is like the last one: what a model has to beat."""
    residual_sd: float
    share_within_band: float
    """Of the observed wake frequencies, within the simulations' 95% band."""
    replicates: int
    residuals: pd.DataFrame = field(repr=False)
    wake_frequency: pd.DataFrame = field(repr=False)
    transitions_per_hour: pd.DataFrame = field(repr=False)
    typical_course: pd.DataFrame = field(repr=False)
    roc: pd.DataFrame = field(repr=False)
    decoded: Decoded = field(repr=False)

    def summary(self) -> dict[str, object]:
        """Return the keys of `check.json`."""
        return {
            "minus2loglik": self.minus2loglik,
            "auc": self.auc,
            "persistence_auc": self.persistence_auc,
            "residual_sd": self.residual_sd,
            "share_within_band": self.share_within_band,
            "replicates": self.replicates,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables, by file name."""
        return {name: getattr(self, name) for name in CHECK_TABLES}


def check_model(
    estimates: Estimates,
    decoded: Decoded,
    groups: Groups,
    replicates: int,
    seed: int,
    each: Mapper = map,
) -> HiddenMarkovCheck:
    """Compare the study with one-block-ahead predictions and with simulations of it."""
    design = decoded.design
    before, after = design.steps_between_scored
    if not len(after):
        raise WristsleepError("There is nothing to predict: no recording has two scored blocks.")
    chance = seen_awake(decoded.predicted, estimates.values)
    roc, auc = roc_curve(chance[after], design.awake[after])
    residuals = _residuals(groups, chance)
    randoms = np.random.default_rng(seed).spawn(replicates)
    frequency, transitions = _against_simulations(estimates, groups, randoms, each)
    inside = frequency["observed"].between(frequency["lower"], frequency["upper"])
    return HiddenMarkovCheck(
        minus2loglik=decoded.minus2loglik,
        auc=auc,
        persistence_auc=roc_curve(design.awake[before].astype(float), design.awake[after])[1],
        residual_sd=float(residuals["weighted_residual"].std()),
        share_within_band=float(inside.mean()),
        replicates=replicates,
        residuals=residuals,
        wake_frequency=frequency,
        transitions_per_hour=transitions,
        typical_course=typical_course(estimates, groups),
        roc=roc,
        decoded=decoded,
    )


def roc_curve(chance: Floats, awake: Bools) -> tuple[pd.DataFrame, float]:
    """Return the curve at up to 200 thresholds, and the area under the whole of it."""
    thresholds, index = np.unique(-chance, return_inverse=True)
    false, true = (
        np.cumsum(np.append(0, np.bincount(index, side))) / (side.sum() or np.nan)
        for side in (~awake, awake)
    )
    kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, 200)).clip(0, len(true) - 1))
    table = {"threshold": np.append(1, -thresholds), "false_positive": false, "true_positive": true}
    return pd.DataFrame(table).iloc[kept], float(np.trapezoid(true, false))


def _residuals(groups: Groups, chance: Floats) -> pd.DataFrame:
    """Observed less expected blocks awake at each time, over the SD of that difference."""
    design, cells = groups.design, groups.cells(200, together=True)
    predicted = np.zeros(len(design))
    predicted[design.steps_between_scored[1]] = 1  # A first block has nothing to go on.
    variance = cells.total(predicted * chance * (1 - chance))
    excess = cells.total(predicted * (design.awake - chance))
    table = cells.table(weighted_residual=excess / np.sqrt(np.maximum(variance, 1e-12)))
    return table[variance > 0].drop(columns="group")


def _against_simulations(
    estimates: Estimates, groups: Groups, randoms: Sequence[np.random.Generator], each: Mapper
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each replicate has new subjects, and parameters drawn from their uncertainty."""
    design, cells = groups.design, groups.cells(48)
    before, after = design.steps_between_scored
    group, count = groups.of_block[after], len(groups.names)
    hours = np.maximum(np.bincount(group, minlength=count), 1) * design.model.block_min / 60

    def summary(awake: Bools) -> Floats:
        changes = np.bincount(group, awake[before] != awake[after], count)
        return np.append(cells.mean(awake), changes / hours)

    def replicate(random: np.random.Generator) -> Floats:
        return summary(simulate(design, estimates.drawn(random), random)[1])

    rows = np.vstack([summary(design.awake), band(np.array(list(each(replicate, randoms))))])
    names = ("observed", "lower", "simulated", "upper")
    return (
        cells.table(**dict(zip(names, rows[:, :-count], strict=True))),
        pd.DataFrame({"group": groups.names, **dict(zip(names, rows[:, -count:], strict=True))}),
    )
