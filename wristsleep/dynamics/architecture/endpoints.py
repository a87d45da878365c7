"""What the predictive checks compare: the 23 endpoints of Figure 3, and equations 4 and 5."""

import math
from collections.abc import Sequence

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.stages import LABELS, SCHEMES, Stage, is_asleep, positions
from wristsleep.dynamics.architecture.model import PAPER_NAMES
from wristsleep.dynamics.architecture.study import Study
from wristsleep.measures.bouts import Bouts
from wristsleep.measures.sleep import measures_of

INTERVALS = 10
_EFFICIENCY_S = 7200.0
_EFFICIENCIES = 4
_STAGE_NAMES = {PAPER_NAMES.get(label, label): label for label in LABELS}

ENDPOINT_NAMES = {
    "LPS": "Latency to persistent sleep",
    "WASO": "Wake after persistent sleep",
    "TST": "Total sleep time",
    **{f"SE{n + 1}": f"Efficiency in hours {2 * n + 1} and {2 * n + 2} (%)" for n in range(4)},
    **{f"t{name}": f"Time in {label}" for name, label in _STAGE_NAMES.items()},
    **{f"mean{name}": f"Mean bout of {label}" for name, label in _STAGE_NAMES.items()},
    **{f"n{name}": f"Entries into {label} (count)" for name, label in _STAGE_NAMES.items()},
}
"""The paper's abbreviations, in words."""


def endpoints(hypnograms: Sequence[Hypnogram], classes: int) -> dict[str, Floats]:
    """Return each night's endpoints by the paper's names, in minutes, per cent or counts.

    There are 23 for five stages, and fewer for fewer. Those that a night lacks are NaN.
    """
    measures = measures_of(hypnograms, classes=2)
    bouts = Bouts.of([hypnogram.stages for hypnogram in hypnograms])
    epoch_s = np.array([hypnogram.epoch_s for hypnogram in hypnograms])
    names = {stage: PAPER_NAMES.get(stage.label, stage.label) for stage in SCHEMES[classes]}
    own = {name: bouts.of_stage(stage) for stage, name in names.items()}
    figures = {
        "LPS": measures["lps_min"],
        "WASO": measures["waso_after_lps_min"],
        "TST": measures["tst_min"],
        **{f"t{name}": each.epochs * epoch_s / 60 for name, each in own.items()},
    }
    if classes > 2:
        figures["tNREM"] = measures["tst_min"] - bouts.of_stage(Stage.REM).epochs * epoch_s / 60
    sleep, length = bouts.where(is_asleep(bouts.stage)), np.round(_EFFICIENCY_S / epoch_s)
    for number in range(_EFFICIENCIES):
        span = number * length, (number + 1) * length
        epochs = bouts.epochs_between(*span)
        share = sleep.epochs_between(*span) / np.where(epochs > 0, epochs, np.nan)
        figures[f"SE{number + 1}"] = 100 * share
    figures |= {f"mean{name}": each.mean_length * epoch_s / 60 for name, each in own.items()}
    entries = bouts.where(bouts.follows_scored)
    return figures | {f"n{name}": entries.of_stage(stage).count for stage, name in names.items()}


def median_endpoints(study: Study) -> dict[str, float]:
    """Return each endpoint's median over the nights that have it."""
    nights = endpoints([Hypnogram(s, epoch_s=study.epoch_s) for s in study.stages], study.classes)
    known = {name: values[~np.isnan(values)] for name, values in nights.items()}
    return {name: float(np.median(v)) if len(v) else math.nan for name, v in known.items()}


def frequencies(study: Study) -> Floats:
    """Return [stages + 1, stages, tenths of the night].

    Row k holds the share of the steps out of stage k that enter each stage, and the last row the
    share of epochs in each stage.
    """
    classes = study.classes
    stage = positions(np.concatenate(study.stages), classes)
    index = [np.arange(len(night)) for night in study.stages]
    tenth = np.concatenate([INTERVALS * epochs // len(epochs) for epochs in index])
    before = np.where(np.concatenate(index) > 0, np.roll(stage, 1), -1)
    rows, size = np.stack([before, np.full(len(stage), classes)]), (classes + 1) * classes
    cells = ((rows * classes + stage) * INTERVALS + tenth)[(rows >= 0) & (stage >= 0)]
    counts = np.bincount(cells, minlength=size * INTERVALS).reshape(-1, classes, INTERVALS)
    totals = counts.sum(axis=1, keepdims=True)
    return counts / np.where(totals > 0, totals, np.nan)
