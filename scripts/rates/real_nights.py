"""Real nights to draw studies from."""

from functools import cache

import numpy as np
import pandas as pd

from scripts.rates.harness import hypnograms

COHORTS = {"boas": "boas", "temazepam": "sleep-edf-temazepam", "mice": "mice-4s"}


@cache
def cohort(name: str) -> pd.DataFrame:
    """Return one of `COHORTS`, or for "pooled" all 117 people who have several nights of PSG."""
    columns = ["recording", "subject", "time", "stage"]
    if name != "pooled":
        return hypnograms(COHORTS[name])[columns]
    parts = []
    for source in ("boas", "sleep-edf-temazepam", "sleep-edf-healthy"):
        table = hypnograms(source)[columns]
        table = table[table.groupby("subject")["recording"].transform("nunique") > 1]
        parts.append(table.assign(**{key: source + table[key].astype(str) for key in columns[:2]}))
    return pd.concat(parts, ignore_index=True)


def of_some(subjects: list[str], count: int | None, random: np.random.Generator) -> np.ndarray:
    """Return the positions of the nights of `count` subjects, or without a count of all."""
    names = np.unique(subjects)
    return np.flatnonzero(np.isin(subjects, random.permutation(names)[:count]))
