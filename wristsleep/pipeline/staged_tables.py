"""Staged recordings as the rows of `epochs.csv` and `nights.csv`, for `stage` and `evaluate`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from wristsleep.core.accuracy import INTERVAL_COLUMNS, HeldOutErrors
from wristsleep.core.covariates import column_names
from wristsleep.core.hypnogram import Night
from wristsleep.core.settings import Settings
from wristsleep.core.stages import LABELS, PROBABILITY_COLUMNS
from wristsleep.core.validity import VALIDITY_COLUMNS
from wristsleep.measures.table import nights_table
from wristsleep.staging.intervals import intervals_table, stager_name
from wristsleep.staging.track import Track
from wristsleep.staging.vitals import VITALS

EPOCH_COLUMNS = ("recording", "subject", "device", "period", "time", "stage", *PROBABILITY_COLUMNS)
_PERIOD_COLUMNS = (*VALIDITY_COLUMNS, "stager")


def track_nights(tracks: Sequence[Track], digest: str) -> list[Night]:
    """Return each sleep period, with the covariate `stager`. `digest` is the model's."""
    nights = []
    for track in tracks:
        for night, kind in zip(track.nights(), track.staged.input_kinds, strict=True):
            headers = column_names(night.covariates, ["stager"])
            covariates = {header: night.covariates[name] for name, header in headers.items()}
            nights.append(
                replace(
                    night,
                    covariates={"stager": stager_name(digest, kind) or None} | covariates,
                )
            )
    return nights


def night_rows(
    tracks: Sequence[Track], settings: Settings, digest: str, errors: Mapping[str, HeldOutErrors]
) -> pd.DataFrame:
    """Return the rows of `nights.csv`. A measure that is empty has no interval."""
    nights = track_nights(tracks, digest)
    vitals = [row for track in tracks for row in track.vitals]
    kinds = [kind for track in tracks for kind in track.staged.input_kinds]
    intervals = intervals_table(nights, kinds, errors)
    extra = pd.DataFrame(vitals, columns=list(VITALS), dtype=float).round(2).join(intervals)
    table = nights_table(nights, settings, extra)
    measure_of = dict.fromkeys(VITALS, "tst_min") | {
        n: n.rpartition("_")[0] for n in INTERVAL_COLUMNS
    }
    return table.assign(**{n: table[n].mask(table[of].isna()) for n, of in measure_of.items()})


def epoch_parts(tracks: Sequence[Track], digest: str) -> Iterator[pd.DataFrame]:
    """Yield the rows of `epochs.csv`, track by track, all with the same columns."""
    if not tracks:
        yield pd.DataFrame(columns=[*EPOCH_COLUMNS, *_PERIOD_COLUMNS])
    with_reference = any(track.features.has_reference for track in tracks)
    names = dict.fromkeys(name for track in tracks for name in track.features.covariates)
    headers = column_names(names, (*EPOCH_COLUMNS, "reference", *_PERIOD_COLUMNS))
    for track in tracks:
        features, staged = track.features, track.staged
        periods = zip(track.periods, staged.input_kinds, strict=True)
        rows = [(*each.validity.cells, stager_name(digest, kind) or None) for each, kind in periods]
        cells = np.array([(None,) * len(_PERIOD_COLUMNS), *rows], object)[staged.period]
        columns = dict(zip(_PERIOD_COLUMNS, cells.T, strict=True))
        columns |= {header: features.covariates.get(name) for name, header in headers.items()}
        yield pd.DataFrame(_epoch_columns(track, with_reference) | columns)


def epochs_table(tracks: Sequence[Track], digest: str) -> pd.DataFrame:
    """Return `epoch_parts` as one table."""
    return pd.concat(epoch_parts(tracks, digest), ignore_index=True)


def _epoch_columns(track: Track, with_reference: bool) -> dict[str, object]:
    features, staged, labels = track.features, track.staged, np.array(LABELS, object)
    times = features.clock.format(features.columns["time"])
    whole = times.dtype.kind == "f" and not (times % 1).any()
    probabilities = staged.probabilities.astype(float).round(6).T
    return {
        "recording": features.recording,
        "subject": features.subject,
        "device": features.device,
        "period": pd.arrays.IntegerArray(staged.period.astype(np.int64), staged.period == 0),
        "time": times.astype(np.int64) if whole else times,
        "stage": labels[staged.stages],
        **dict(zip(PROBABILITY_COLUMNS, probabilities, strict=True)),
        **({"reference": labels[track.reference]} if with_reference else {}),
    }
