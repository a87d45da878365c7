"""What the analyst asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from wristsleep.core.errors import UsageError, suggestion
from wristsleep.core.stages import SCHEMES
from wristsleep.dynamics.terms import names_of

COVARIANCES = ("none", "diagonal", "block", "full")


@dataclass(frozen=True)
class Specification:
    """The features of a model. The defaults are the paper's final model."""

    stages: int = 0
    """Merge the stages into this many, from 2 to 5. With 0 the labels decide."""
    night_time: bool = True
    stage_time: bool = True
    initial_sleeplessness: bool = True
    targets: bool = True
    """If false, a sub-model has one logit: leaving its stage for any other."""
    covariance: Literal["none", "diagonal", "block", "full"] = "block"
    blocks: Sequence[str] = ()
    """Correlated random effects in place of the paper's, such as "N2:Wake,N1"."""
    rare_below: float = 0.001
    """Transitions with a lower frequency per 30 s are fixed at zero."""
    covariates: Sequence[str] = ()
    """Each is NAME, then any of :piecewise, :FROM or :FROM-TO, and night points such as :ABC."""
    select: Sequence[str] = ()
    """Covariates for stepwise selection."""
    forward_p: float = 0.05
    backward_p: float = 0.01
    fix: Mapping[str, float] = field(default_factory=dict)
    """Values to hold, by parameter name."""
    origins: Sequence[str] = ()
    """Fit only these sub-models."""

    def __post_init__(self) -> None:
        for name in ("blocks", "covariates", "select", "origins"):
            object.__setattr__(self, name, names_of(getattr(self, name)))
        if self.stages and self.stages not in SCHEMES:
            raise UsageError(f"stages must be from 2 to 5, not {self.stages}.")
        if self.covariance not in COVARIANCES:
            advice = suggestion(str(self.covariance), COVARIANCES)
            raise UsageError(f"covariance cannot be '{self.covariance}'. {advice}")
        if self.blocks and self.covariance != "block":
            raise UsageError(f"Blocks need the covariance 'block', not '{self.covariance}'.")
        if not 0 <= self.rare_below < 1:
            raise UsageError(f"rare_below must be from 0 to under 1, not {self.rare_below}.")
        if not 0 < self.backward_p <= self.forward_p < 1:
            raise UsageError("Selection needs 0 < backward_p <= forward_p < 1.")

    @property
    def given_covariates(self) -> list[str]:
        """The columns that `covariates` names."""
        return list(dict.fromkeys(text.split(":")[0].strip() for text in self.covariates))
