"""The rows of `nights.csv`, for `stage`, `evaluate` and `summarize`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wristsleep.core.covariates import column_names
from wristsleep.core.hypnogram import Night
from wristsleep.measures.sleep import MEASURES, night_measures, shown_scheme

_KEYS = (
    *("recording", "subject", "device", "period"),
    *("start", "end", "bounds_source", "stages_source"),
)


def nights_table(nights: Sequence[Night]) -> pd.DataFrame:
    """Return a row per night: its names, its covariates and its measures."""
    covariates = dict.fromkeys(name for night in nights for name in night.covariates)
    keys = pd.DataFrame([_keys(night) for night in nights], columns=list(_KEYS))
    for name, column in column_names(covariates, (*_KEYS, *MEASURES)).items():
        keys[column] = pd.Series([night.covariates.get(name) for night in nights])
    # A night of wake alone fits any scheme, so it takes that of the nights around it.
    schemes = [shown_scheme(night.hypnogram.stages) for night in nights]
    usual = min(filter(None, schemes), default=5)
    rows = [
        night_measures(night, scheme or usual)
        for night, scheme in zip(nights, schemes, strict=True)
    ]
    measures = pd.DataFrame(rows, columns=list(MEASURES), dtype=float).round(4)
    counts = {"awakenings": "Int64", "transitions": "Int64"}
    return pd.concat([keys, measures.astype(counts)], axis="columns")


def _keys(night: Night) -> tuple[object, ...]:
    hypnogram = night.hypnogram
    start, end = hypnogram.clock.format(np.array([hypnogram.start_s, hypnogram.end_s]))
    names = night.recording, night.subject, night.device, night.period
    stages_source = "scored" if night.probabilities is None else "model"
    return *names, start, end, night.bounds_source, stages_source
