"""Whether stages come true as often as their probabilities say."""

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.core.stages import positions
from wristsleep.validation.agreement import membership
from wristsleep.validation.sample import Sample

BINS = 10
LEAST_PROBABILITY = 1e-4
"""Tables round their probabilities, and a rounded 0 must not make the log loss infinite."""
_ROUNDING = 0.11


def calibration(sample: Sample) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the reliability by stage and bin of probability, and one row of overall scores.

    Both are empty where no compared epoch has probabilities.
    """
    stated: list[Floats] = [np.empty((0, 4))]
    true: list[Ints] = [np.empty(0, int)]
    for pair in sample.pairs:
        if pair.night.probabilities is not None:
            probabilities = _as_shares(pair.night.probabilities)
            kept = pair.compared & np.isfinite(probabilities).all(1)
            stated.append(probabilities[kept])
            true.append(positions(pair.reference.stages[kept], sample.classes))
    probability = np.concatenate(stated) @ membership(4, sample.classes)
    if not len(probability):
        return pd.DataFrame(), pd.DataFrame()
    happened = np.concatenate(true)[:, None] == np.arange(sample.classes)
    likeliest = np.arange(len(probability)), probability.argmax(1)
    top = _reliability("", probability[likeliest], happened[likeliest])
    scores = {
        "ece": np.average(abs(top["probability"] - top["observed"]), weights=top["epochs"]),
        "brier": ((probability - happened) ** 2).sum(1).mean(),
        "log_loss": -np.log(np.maximum(probability[happened], LEAST_PROBABILITY)).mean(),
    }
    curves = map(_reliability, sample.labels, probability.T, happened.T)
    return pd.concat(curves, ignore_index=True), pd.DataFrame([scores])


def _as_shares(stated: Floats) -> Floats:
    """Turn per cent into shares, and into NaN the scores that add up to neither 1 nor 100."""
    shares = np.where(stated.sum(1, keepdims=True) > 50, stated / 100, stated)
    valid = (np.abs(shares.sum(1) - 1) <= _ROUNDING) & (shares >= 0).all(1)
    return np.where(valid[:, None], shares, np.nan)


def _reliability(stage: str, probability: Floats, happened: Bools) -> pd.DataFrame:
    bins = np.clip(probability * BINS, 0, BINS - 1).astype(int)
    epochs = np.bincount(bins)
    used = epochs > 0
    return pd.DataFrame(
        {
            "stage": stage,
            "epochs": epochs[used],
            "probability": np.bincount(bins, probability)[used] / epochs[used],
            "observed": np.bincount(bins, happened)[used] / epochs[used],
        }
    )
