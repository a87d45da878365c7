"""What the predictive checks compare: the 23 endpoints of Figure 3, and equations 4 and 5."""

import math

import numpy as np

from wristsleep.core.arrays import Floats, runs
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.stages import SCHEMES, Stage, is_asleep, positions
from wristsleep.dynamics.architecture.model import PAPER_NAMES
from wristsleep.dynamics.architecture.study import Study
from wristsleep.measures.sleep import sleep_measures

INTERVALS = 10
_EFFICIENCY_S = 7200.0
_EFFICIENCIES = 4


def endpoints(hypnogram: Hypnogram, classes: int) -> dict[str, float]:
    """Return one night's endpoints by the paper's names, in minutes, per cent or counts.

    There are 23 for five stages, and fewer for fewer. Those that the night lacks are NaN.
    """
    measures = sleep_measures(hypnogram, classes=2)
    stages = hypnogram.stages
    names = {stage: PAPER_NAMES.get(stage.label, stage.label) for stage in SCHEMES[classes]}
    minutes = np.bincount(stages, minlength=len(Stage)) * hypnogram.epoch_s / 60
    order = stages[runs(stages)[0]]
    bouts = np.bincount(order, minlength=len(Stage))
    entries = np.bincount(order[1:][order[:-1] != Stage.UNSCORED], minlength=len(Stage))
    figures = {
        "LPS": measures["lps_min"],
        "WASO": measures["waso_after_lps_min"],
        "TST": measures["tst_min"],
        **{f"t{name}": minutes[stage] for stage, name in names.items()},
    }
    if classes > 2:
        figures["tNREM"] = measures["tst_min"] - minutes[Stage.REM]
    asleep, length = is_asleep(stages), round(_EFFICIENCY_S / hypnogram.epoch_s)
    for number in range(_EFFICIENCIES):
        part = asleep[number * length :][:length]
        figures[f"SE{number + 1}"] = 100 * np.count_nonzero(part) / (len(part) or math.nan)
    figures |= {f"mean{name}": minutes[s] / (bouts[s] or math.nan) for s, name in names.items()}
    return figures | {f"n{name}": float(entries[stage]) for stage, name in names.items()}


def median_endpoints(study: Study) -> dict[str, float]:
    """Return each endpoint's median over the nights that have it."""
    nights = [endpoints(Hypnogram(s, epoch_s=study.epoch_s), study.classes) for s in study.stages]
    columns = np.array([list(night.values()) for night in nights]).T
    known = [column[~np.isnan(column)] for column in columns]
    medians = [float(np.median(values)) if len(values) else math.nan for values in known]
    return dict(zip(nights[0], medians, strict=True))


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
