"""What the measurements of `scripts/error_rates.py` share."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

SIZES = (8, 20, 100)
"""Subjects in a study."""
DESIGNS = ("between", "within")


@dataclass(frozen=True)
class Case:
    """One kind of study, to be drawn and analysed many times."""

    name: str
    """Such as "fragmentation, boas, between, 20"."""
    study: Callable[[np.random.Generator], Mapping[str, ArrayLike]]
    """Draws one, and says of each test whether it rejected, or of each interval whether it missed.

    An outcome may be several truths, whose share counts, or none if the test was not given.
    """
    replicates: int
    real: bool = False
    """Whether it needs the recordings in WRISTSLEEP_DATA."""


def rates(case: Case, replicates: int, seed: int = 0) -> pd.DataFrame:
    """Return each outcome's `rate`, its standard `error`, and the `studies` behind it."""
    shares = pd.DataFrame(
        {name: np.mean(truths) for name, truths in outcomes.items() if np.size(truths)}
        for outcomes in map(case.study, np.random.default_rng(seed).spawn(replicates))
    )
    studies = shares.count()
    # An outcome that never varied is still uncertain, by about one study.
    error = shares.sem().where(shares.nunique() > 1, 1 / studies)
    return pd.DataFrame({"rate": shares.mean(), "error": error, "studies": studies})


@cache
def hypnograms(name: str) -> pd.DataFrame:
    """Return one of the real epoch tables, such as "boas"."""
    return pd.read_csv(Path(os.environ["WRISTSLEEP_DATA"], "hypnograms", f"{name}.csv.gz"))


def random_labels(subjects: ArrayLike, design: str, random: np.random.Generator) -> np.ndarray:
    """Return 0 or 1 for each night: for half of the subjects, or half of each subject's nights."""
    names, index = np.unique(subjects, return_inverse=True)
    if design == "between":
        return (random.permutation(len(names)) % 2)[index].astype(float)
    labels = np.empty(len(index))
    for subject in range(len(names)):
        own = index == subject
        labels[own] = (random.permutation(own.sum()) + random.integers(2)) % 2
    return labels
