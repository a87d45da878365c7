"""How well a measure of predicted stages follows PSG, and what may be said if it does not."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

STAGER = "stager"
"""The column that names the model, and the kind of input, behind a night's predicted stages."""

CANNOT_TELL = "these stages cannot tell"

LEAST_SLOPE = 1 / 3
"""Below this, a difference by PSG is over three times what the stages show."""
LEAST_CORRELATION = 0.4
"""Below this, a study needs over six times the people that it would need with PSG."""


@dataclass(frozen=True)
class Fidelity:
    """A predicted measure regressed on PSG's, in people whom the model had not seen."""

    slope: float = math.nan
    """The share of a true difference that the predicted measure keeps. NaN if not validated."""
    correlation: float = math.nan
    subjects: float = 0

    @property
    def follows(self) -> bool:
        """Whether finding no difference in the predicted measure says anything about PSG's."""
        above_chance = math.tanh(1.96 / math.sqrt(self.subjects - 3)) if self.subjects > 3 else 1
        return self.slope >= LEAST_SLOPE and self.correlation >= max(
            LEAST_CORRELATION, above_chance
        )


def cannot_tell(fidelities: Mapping[str, Fidelity], measures: Sequence[str] | None = None) -> str:
    """Return the caution that stands in place of "no change", or nothing if none is needed."""
    named = [name for name in (fidelities if measures is None else measures) if name in fidelities]
    lost = [name for name in named if not fidelities[name].follows]
    if not lost:
        return ""
    if all(math.isnan(fidelities[name].slope) for name in lost):
        cause = "no validation of the model that predicted them was found"
    else:
        cause = "in its validation, the model that predicted them did not follow PSG there"
    return (
        f"Finding no difference does not mean no change in {', '.join(lost)}: {CANNOT_TELL}, "
        f"because {cause}."
    )
