"""The rows of `nights.csv`, for `stage`, `evaluate` and `summarize`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wristsleep.core.covariates import column_names
from wristsleep.core.hypnogram import Night
from wristsleep.core.settings import Settings
from wristsleep.core.validity import VALIDITY_COLUMNS
from wristsleep.measures.nights import reference_night
from wristsleep.measures.sleep import night_measures, shown_scheme
from wristsleep.measures.timing import CLOCK_TIMES, DAYS, night_timing
from wristsleep.measures.validity import night_validities

_KEYS = (
    *("recording", "subject", "device", "period"),
    *("start", "end", "bounds_source", "stages_source"),
)


def nights_table(
    nights: Sequence[Night], settings: Settings, extra: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Return a row per night: its names, validity, timing, covariates and measures.

    `extra` has further columns for the same rows, which no covariate may overwrite.
    """
    validities = night_validities(nights, settings.periods)
    measures = _measures(nights)
    asleep = zip(nights, measures["sol_min"], measures["spt_min"], strict=True)
    zone = settings.reading.timezone
    timing = pd.DataFrame(
        [night_timing(*row, zone) for row in asleep], columns=[*DAYS, *CLOCK_TIMES]
    )
    validity = pd.DataFrame([own.cells for own in validities], columns=list(VALIDITY_COLUMNS))
    before = [
        pd.DataFrame([_keys(night) for night in nights], columns=list(_KEYS)),
        timing[list(DAYS)],
        validity.astype({"valid": bool}),
        timing[list(CLOCK_TIMES)],
    ]
    after = [measures, *([] if extra is None else [extra]), *_reference_measures(nights)]
    own_columns = [name for part in (*before, *after) for name in part.columns]
    names = dict.fromkeys(name for night in nights for name in night.covariates)
    covariates = {
        header: [night.covariates.get(name) for night in nights]
        for name, header in column_names(names, own_columns).items()
    }
    return pd.concat([*before, pd.DataFrame(covariates), *after], axis="columns")


def _measures(nights: Sequence[Night]) -> pd.DataFrame:
    # A night of wake alone fits any scheme, so it takes that of the nights around it.
    schemes = [shown_scheme(night.hypnogram.stages) for night in nights]
    usual = min(filter(None, schemes), default=5)
    classes = np.array([scheme or usual for scheme in schemes], int)
    measures = pd.DataFrame(night_measures(nights, classes)).round(4)
    return measures.astype({"awakenings": "Int64", "transitions": "Int64"})


def _reference_measures(nights: Sequence[Night]) -> list[pd.DataFrame]:
    """Return `<measure>_reference` for the periods that a reference covers, if there are any."""
    scored = {
        position: Night(night.recording, night.subject, reference)
        for position, night in enumerate(nights)
        if (reference := reference_night(night))
    }
    if not scored:
        return []
    measures = _measures(list(scored.values())).set_axis(list(scored))
    return [measures.reindex(range(len(nights))).add_suffix("_reference")]


def _keys(night: Night) -> tuple[object, ...]:
    hypnogram = night.hypnogram
    start, end = hypnogram.clock.format(np.array([hypnogram.start_s, hypnogram.end_s]))
    names = night.recording, night.subject, night.device, night.period
    stages_source = "scored" if night.probabilities is None else "model"
    return *names, start, end, night.bounds_source, stages_source
