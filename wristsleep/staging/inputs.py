"""The inputs that an epoch classifier chooses from: features, their ranks, and time of night."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.epoch_features import Columns
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.settings.staging import ModelSettings
from wristsleep.features.catalogue import FEATURES, SignalKind

RANK = ":rank"

_LONGEST_NIGHT_MIN = 540
"""Beyond the nights that models learn from, time stands still rather than extrapolate."""

TIME_OF_NIGHT: dict[str, Callable[[Floats], Floats]] = {
    "time_h": lambda minutes: np.minimum(minutes, _LONGEST_NIGHT_MIN) / 60,
    "time_decay_20min": lambda minutes: np.exp(-minutes / 20),
    "time_decay_80min": lambda minutes: np.exp(-minutes / 80),
    "time_decay_200min": lambda minutes: np.exp(-minutes / 200),
}

# A table of the normal distribution spares staging the import of scipy.
_SCORES = np.linspace(-4, 4, 801)
_SHARES = np.array([math.erfc(-score / math.sqrt(2)) / 2 for score in _SCORES])


def normal_scores(values: Floats) -> Floats:
    """Replace each value by the normal quantile of its rank. Ties share a rank; NaN stays NaN."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    ordered = values[order]
    ranks = (np.searchsorted(ordered, ordered) + np.searchsorted(ordered, ordered, "right")) / 2
    scores = np.full(len(values), np.nan)
    scores[order] = np.interp(ranks / max(len(order), 1), _SHARES, _SCORES)
    return scores


def candidate_inputs(settings: ModelSettings) -> list[str]:
    """Return the names of all the inputs on offer."""
    names = [name for name, feature in FEATURES.items() if feature.group in settings.groups]
    ranks = [name + RANK for name in names] if settings.ranks else []
    return [*names, *ranks, *(TIME_OF_NIGHT if settings.time_of_night else ())]


def signal_of(name: str) -> SignalKind | None:
    """Return the kind of signal that an input comes from; None for time of night."""
    return None if name in TIME_OF_NIGHT else FEATURES[name.removesuffix(RANK)].needs


def input_matrix(period: Columns, names: Sequence[str], logarithms: bool) -> Floats:
    """Return the epochs of one sleep period by the named inputs; NaN where one is missing."""
    minutes = np.arange(len(period["quality_heart"])) * EPOCH_S / 60
    matrix = np.empty((len(names), len(minutes)))
    for row, name in enumerate(names):
        if name in TIME_OF_NIGHT:
            matrix[row] = TIME_OF_NIGHT[name](minutes)
        elif name.endswith(RANK):
            matrix[row] = normal_scores(period[name.removesuffix(RANK)])
        elif logarithms and (offset := FEATURES[name].family.log_offset) is not None:
            matrix[row] = np.log(np.maximum(period[name], 0) + offset)
        else:
            matrix[row] = period[name]
    return matrix.T


def standardised(inputs: Floats, centre: Floats, scale: Floats) -> Floats:
    """Return inputs in standard units; a missing one takes the training mean."""
    return np.nan_to_num((inputs - centre) / scale)
