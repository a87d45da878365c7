"""Divide subjects into folds."""

from collections.abc import Iterable

import numpy as np

from wristsleep.core.errors import UsageError, WristsleepError


def subject_folds(subjects: Iterable[str], folds: int | None, seed: int) -> list[set[str]]:
    """Return the subjects that each fold leaves out: one each, or else dealt at random."""
    names = sorted(set(subjects))
    if len(names) < 2:
        raise WristsleepError(
            "Leaving subjects out needs at least two subjects with a hypnogram, and there "
            f"{'is one' if names else 'are none'}. Add subjects, or score a stored --model."
        )
    if folds is None:
        return [{name} for name in names]
    if not 2 <= folds <= len(names):
        raise UsageError(f"folds must be from 2 to the {len(names)} subjects, not {folds}.")
    order = np.random.default_rng(seed).permutation(len(names))
    return [{names[index] for index in order[fold::folds]} for fold in range(folds)]
