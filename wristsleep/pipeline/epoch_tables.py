"""Staged recordings as the rows of `epochs.csv` and `nights.csv`, for `stage` and `evaluate`."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from wristsleep.core.arrays import runs
from wristsleep.core.covariates import column_names
from wristsleep.core.epoch_features import EpochFeatures
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import (
    LABELS,
    PROBABILITY_COLUMNS,
    Stage,
    Stages,
    collapse,
    finest_scheme,
)
from wristsleep.staging.stager import Staged

EPOCH_COLUMNS = ("recording", "subject", "device", "period", "time", "stage", *PROBABILITY_COLUMNS)


def epochs_table(
    features: EpochFeatures,
    staged: Staged,
    with_reference: bool = False,
) -> pd.DataFrame:
    """Return the rows of `epochs.csv` for one recording and device.

    They have a `reference` if any epoch was scored, or if other recordings need the column.
    """
    labels = np.array(LABELS, object)
    columns = {
        "recording": features.recording,
        "subject": features.subject,
        "device": features.device,
        "period": pd.arrays.IntegerArray(staged.period.astype(np.int64), staged.period == 0),
        "time": _whole_if_possible(features.clock.format(features.columns["time"])),
        "stage": labels[staged.stages],
        **dict(
            zip(PROBABILITY_COLUMNS, staged.probabilities.astype(float).round(6).T, strict=True)
        ),
    }
    if with_reference or has_reference(features):
        columns["reference"] = labels[_reference(features)]
    for name, header in column_names(features.covariates, (*columns, "reference")).items():
        columns[header] = features.covariates[name]
    return pd.DataFrame(columns)


def staged_nights(features: EpochFeatures, staged: Staged) -> list[Night]:
    """Return each sleep period, with its probabilities and any reference."""
    reference = _reference(features)

    def night(epochs: slice) -> Night:
        def hypnogram(stages: Stages) -> Hypnogram:
            start_s = float(features.columns["time"][epochs.start])
            return Hypnogram(stages[epochs], start_s, clock=features.clock)

        return Night(
            features.recording,
            features.subject,
            hypnogram(staged.stages),
            features.device,
            int(staged.period[epochs.start]),
            features.covariates,
            hypnogram(reference) if has_reference(features) else None,
            staged.probabilities[epochs],
        )

    bounds = zip(*runs(staged.period), strict=True)
    return [night(slice(start, end)) for start, end in bounds if staged.period[start]]


def join_tables(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Stack the tables of several recordings. Any of them may be empty."""
    parts = list(tables)
    filled = [part for part in parts if len(part)] or parts[:1] or [pd.DataFrame()]
    names = max((list(part.columns) for part in filled), key=len)
    joined = pd.concat(filled, ignore_index=True)
    return joined[names + [name for name in joined.columns if name not in names]]


def has_reference(features: EpochFeatures) -> bool:
    """Return whether any epoch was scored."""
    return bool((features.columns["reference"] != Stage.UNSCORED).any())


def _reference(features: EpochFeatures) -> Stages:
    """Return the scored stages in no more classes than the model has."""
    scored = features.columns["reference"]
    return collapse(scored, min(finest_scheme(scored), 4))


def _whole_if_possible(times: np.ndarray) -> np.ndarray:
    return times.astype(np.int64) if times.dtype.kind == "f" and not (times % 1).any() else times
