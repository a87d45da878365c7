"""From probabilities to stages: minimum-risk decoding, within what a scorer could write."""

import numpy as np

from wristsleep.core.arrays import Bools, Floats, softmax, true_runs
from wristsleep.core.settings.staging import ModelSettings, SmoothingSettings
from wristsleep.core.stages import Stage, Stages
from wristsleep.staging.smoothing import apply_rules

_ROUNDS = 60
_STEP = 0.25
_SHARPNESS = 8.0


def choose_stages(
    probabilities: Floats,
    usable: Bools,
    model: ModelSettings,
    smoothing: SmoothingSettings,
    sleep_only: bool = False,
) -> Stages:
    """Return a stage for each usable epoch of a sleep period, and Unscored for the others.

    With `sleep_only`, the stages are Wake and Sleep.
    """
    if sleep_only and smoothing.pool_sleep:
        wake = probabilities[:, Stage.WAKE]
        probabilities = np.column_stack([wake, 1 - wake])
    with np.errstate(divide="ignore"):
        scores = np.log(probabilities)
    if model.balance_minutes:
        scores += _log_weights(scores[usable], smoothing.balance_limit)
    classes = scores.shape[1]
    costs = _change_costs(smoothing)[:classes, :classes]
    stages = np.full(len(usable), Stage.UNSCORED, np.int8)
    for start, end in zip(*true_runs(usable), strict=True):
        stages[start:end] = best_path(softmax(scores[start:end]), costs)
    stages = apply_rules(stages, smoothing)
    if sleep_only:
        stages[usable & (stages != Stage.WAKE)] = Stage.SLEEP
    return stages


def best_path(gains: Floats, costs: Floats) -> Stages:
    """Viterbi: return the path with the greatest sum of its epochs' gains less its changes' costs.

    With probabilities as the gains, this is minimum-risk decoding. The likeliest whole path, by
    contrast, drops the brief awakenings that scorers do write.
    """
    path: Stages = gains.argmax(axis=1).astype(np.int8)
    if not costs[path[:-1], path[1:]].any():
        return path
    totals = np.empty_like(gains)
    totals[0] = gains[0]
    for epoch in range(1, len(gains)):
        totals[epoch] = (totals[epoch - 1, :, None] - costs).max(axis=0) + gains[epoch]
    before = (totals[:, :, None] - costs).argmax(axis=1)
    path[-1] = totals[-1].argmax()
    for epoch in range(len(gains) - 2, -1, -1):
        path[epoch] = before[epoch, path[epoch + 1]]
    return path


def _change_costs(smoothing: SmoothingSettings) -> Floats:
    """Return the cost of a change from each stage (rows) to each other, in epochs of agreement."""
    wake, deep, rem = Stage.WAKE, Stage.DEEP, Stage.REM
    costs = np.zeros((4, 4))
    costs[[wake, rem], [rem, wake]] = smoothing.wake_rem_cost
    if smoothing.deep_through_light:
        costs[[wake, rem, deep], [deep, deep, rem]] = np.inf
    return costs


def _log_weights(scores: Floats, limit: float) -> Floats:
    """Return a weight per stage that brings its minutes towards the sum of its probabilities.

    Taking the likeliest stage of every epoch gives too much of the common stages and too little of
    the rare ones. The weights are found by iterative scaling, and the limit lets them settle only
    close calls.
    """
    expected, log_weights = np.exp(scores).sum(axis=0), np.zeros(scores.shape[1])
    for _ in range(_ROUNDS):
        chosen = softmax(_SHARPNESS * (scores + log_weights)).sum(axis=0)
        log_weights += _STEP * np.log((expected + 1) / (chosen + 1))
        log_weights = (log_weights - log_weights.mean()).clip(-limit, limit)
    return log_weights
