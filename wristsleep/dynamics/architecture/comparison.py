"""Likelihood-ratio tests between two fits of the same nights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wristsleep.core.errors import WristsleepError
from wristsleep.core.stages import Stage
from wristsleep.dynamics.architecture.model import INITIAL
from wristsleep.dynamics.architecture.results import MarkovFit
from wristsleep.dynamics.estimation import bic, likelihood_ratio_p


@dataclass(frozen=True, eq=False)
class Totals:
    """What a comparison needs of a fit."""

    submodels: pd.DataFrame
    inflation: Mapping[str, float]

    @classmethod
    def of(cls, fit: MarkovFit) -> "Totals":
        """Take them from a fit."""
        return cls(fit.submodels, fit.inflation)

    def by_stage(self, other: "Totals") -> pd.DataFrame:
        """Add up by stage and in all. `excess` is the inflation of effects that `other` lacks."""
        table = self.submodels.set_index("submodel")[["steps", "parameters", "minus2loglik"]]
        own = {name: ratio for name, ratio in self.inflation.items() if name not in other.inflation}
        table["excess"] = [
            sum(ratio - 1 for name, ratio in own.items() if name.startswith(f"{submodel}-"))
            for submodel in table.index
        ]
        sums = table.rename({INITIAL: Stage.WAKE.label}).groupby(level=0, sort=False).sum()
        return pd.concat([sums, sums.sum().to_frame("All").T])


def nested_tests(ours: Totals, theirs: Totals) -> pd.DataFrame:
    """Test the larger fit against the smaller, which must be a special case of it.

    One person's nights differ by more than the model allows, so a treatment seems to explain more
    than it does. `robust_p` divides the fall in -2 log L by the mean inflation of the added
    effects' variances (the first-order correction of Rao and Scott).
    """
    this, other = ours.by_stage(theirs), theirs.by_stage(ours)
    if this["steps"].to_dict() != other["steps"].to_dict():
        raise WristsleepError(
            "its likelihood is of other steps. Give both fits the same --from and --rare-below."
        )
    more = (this - other).reindex(this.index)
    degrees = more["parameters"].abs()
    falls = -more["minus2loglik"] * np.sign(more["parameters"])
    inflation = 1 + more["excess"].abs() / degrees.clip(lower=1)
    return pd.DataFrame(
        {
            "stage": this.index,
            "minus2loglik_change": more["minus2loglik"],
            "parameters_change": more["parameters"].astype(int),
            "bic_change": list(map(bic, more["minus2loglik"], more["parameters"], this["steps"])),
            "p": list(map(_p, falls, degrees)),
            "robust_p": list(map(_p, falls / inflation, degrees)),
        }
    ).reset_index(drop=True)


def _p(fall: float, degrees: int) -> float:
    return likelihood_ratio_p(fall, degrees) if degrees else math.nan
