"""Which nights the models of hypnograms take, and what predicted stages cannot show."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from wristsleep.core.errors import WristsleepError
from wristsleep.core.fidelity import STAGER, cannot_tell
from wristsleep.core.hypnogram import Covariates, Night
from wristsleep.core.model import Model
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.core.validity import describe_exclusions
from wristsleep.measures.validity import valid_nights
from wristsleep.pipeline.fidelity import fidelities

logger = logging.getLogger(__name__)


def usable_nights(
    nights: Sequence[Night], settings: PeriodSettings
) -> tuple[list[Night], dict[str, int]]:
    """Return the valid main sleeps, and count the other periods by reason."""
    kept, left_out = valid_nights(nights, settings)
    if left_out and not kept:
        raise WristsleepError(
            f"No valid main sleep is left. {describe_exclusions(left_out)} To use them anyway, "
            "correct the 'kind' and 'valid' columns, or for gaps raise periods.most_unscored_pct."
        )
    if left_out:
        logger.info("%s", describe_exclusions(left_out))
    return kept, left_out


def stager_of(columns: Covariates, has_probabilities: bool) -> str:
    """Return the name of the model that staged a night; nothing if a person scored it."""
    named = columns.get(STAGER)
    return named if isinstance(named, str) and named else "model" if has_probabilities else ""


def caution(
    stagers: Iterable[str],
    measures: Sequence[str],
    source: object,
    model: Model | Path | str | None,
) -> str:
    """Return the sentence that stands in place of "no change" in these measures, if any does."""
    return cannot_tell(fidelities(stagers, measures, source, model))
