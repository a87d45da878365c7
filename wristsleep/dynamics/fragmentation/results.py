"""A fitted model, and the tables that describe it."""

from dataclasses import dataclass, field

import pandas as pd

from wristsleep.dynamics.fragmentation.blocks import Occasion
from wristsleep.dynamics.fragmentation.decoding import Decoded
from wristsleep.dynamics.fragmentation.fitting import Estimates
from wristsleep.dynamics.fragmentation.model import HiddenMarkovModel
from wristsleep.dynamics.inference import Inference

FIT_TABLES = (
    *("parameters", "comparison", "treatment_effects"),
    *("typical_course", "subject_effects", "states"),
)


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that simulations and checks need of a fit."""

    estimates: Estimates
    occasions: tuple[Occasion, ...]
    dose_columns: tuple[str | None, str | None] = (None, None)
    """The names given for the amounts and the times, if any."""


@dataclass(frozen=True, eq=False)
class HiddenMarkovResult:
    """The best of the models that were asked for."""

    minus2loglik: float
    bic: float
    converged: bool
    drug_effect: str
    """The form with the lowest BIC, of those asked for."""
    boundary: list[str]
    """The parameters whose estimates lie on a limit."""
    recordings: int
    subjects: int
    blocks: int
    unscored_blocks: int
    predicted_stages: bool
    inference: Inference
    left_out: dict[str, int]
    """The sleep periods that are not valid main sleeps, by reason."""
    caution: str
    """What stands in place of "no change", if these stages cannot show one."""
    parameters: pd.DataFrame = field(repr=False)
    comparison: pd.DataFrame = field(repr=False)
    treatment_effects: pd.DataFrame = field(repr=False)
    typical_course: pd.DataFrame = field(repr=False)
    subject_effects: pd.DataFrame = field(repr=False)
    states: pd.DataFrame = field(repr=False)
    fitted: Fitted = field(repr=False)
    decoded: Decoded = field(repr=False)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables, by file name."""
        return {name: getattr(self, name) for name in FIT_TABLES}


def bouts_note(model: HiddenMarkovModel) -> str:
    """Say which bouts the model's rates describe."""
    if model.misclassification == "none":
        return f"Bouts are those of blocks of {model.block_min:g} min, not of the scored epochs."
    return (
        f"Bouts are those of the hidden state, seen in blocks of {model.block_min:g} min. Brief "
        "changes count as misclassification, so these bouts are longer than scored ones."
    )
