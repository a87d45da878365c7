"""Which nights count, as far as their hypnograms show."""

from collections.abc import Sequence

from wristsleep.core.hypnogram import Night
from wristsleep.core.settings.periods import PeriodSettings
from wristsleep.core.validity import Validity, count_exclusions


def night_validities(nights: Sequence[Night], settings: PeriodSettings) -> list[Validity]:
    """Return each night's validity."""
    return [night.validity or Validity() for night in nights]


def valid_nights(
    nights: Sequence[Night], settings: PeriodSettings
) -> tuple[list[Night], dict[str, int]]:
    """Return the valid main sleeps, and the number of other periods by reason."""
    validities = night_validities(nights, settings)
    kept = [night for night, each in zip(nights, validities, strict=True) if not each.exclusion]
    return kept, count_exclusions(validities)
