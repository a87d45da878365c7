"""Apply a model to the sleep periods of one recording."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wristsleep.core.arrays import Bools, Floats, Ints
from wristsleep.core.epoch_features import Columns
from wristsleep.core.errors import WristsleepError
from wristsleep.core.model import Model
from wristsleep.core.stages import Stage, Stages
from wristsleep.features.catalogue import SIGNAL_NAMES
from wristsleep.staging.classifiers import CLASSIFIERS
from wristsleep.staging.classifiers.training_set import standardised
from wristsleep.staging.decision import balanced_stages
from wristsleep.staging.evidence import off_wrist, only_groups, signals_in, stageable, within
from wristsleep.staging.examples import CLASSES
from wristsleep.staging.inputs import input_matrix
from wristsleep.staging.network import ensemble
from wristsleep.staging.smoothing import apply_rules, blur

MOTION_ONLY = "Without usable heart data, only Sleep and Wake are told apart."


@dataclass(frozen=True, eq=False)
class Staged:
    """A model's result for each epoch of a recording."""

    stages: Stages
    probabilities: Floats
    """Epochs by Wake, Light, Deep, REM; NaN where unscored. Motion alone gives only Wake's."""
    period: Ints
    """The sleep period's number, from 1; 0 between periods."""
    notes: tuple[str, ...] = ()

    @classmethod
    def unscored(cls, epochs: int) -> "Staged":
        """Return the result for a recording of which nothing could be staged."""
        stages = np.full(epochs, Stage.UNSCORED, np.int8)
        return cls(stages, np.full((epochs, CLASSES), np.nan), np.zeros(epochs, int))


def stage_epochs(model: Model, columns: Columns, periods: Sequence[slice]) -> Staged:
    """Stage each period. Between them is Wake; gaps and off-wrist time are Unscored.

    Raises `WristsleepError` if no period has the kinds of signal that the model needs.
    """
    columns = only_groups(columns, model.settings.groups)
    worn = (columns["quality_heart"] + columns["quality_motion"] > 0) & ~off_wrist(columns)
    stages = np.where(worn, Stage.WAKE, Stage.UNSCORED).astype(np.int8)
    probabilities = np.where(worn[:, None], np.eye(CLASSES)[Stage.WAKE], np.nan)
    numbers, notes, staged_any = np.zeros(len(stages), int), [], False
    for number, period in enumerate(periods, 1):
        epochs, numbers[period] = within(columns, period), number
        if lacking := _lacking(model, epochs):
            stages[period], probabilities[period] = Stage.UNSCORED, np.nan
            notes.append(f"Sleep period {number} is Unscored: it has too little {lacking}.")
        else:
            stages[period], probabilities[period] = _stage_period(model, epochs)
            staged_any = True
    if not staged_any and (lacking := _lacking(model, columns)):
        raise WristsleepError(
            f"The model needs {lacking}, and this recording has none or too little. "
            "Add that signal, or use a model trained on this kind of input."
        )
    if (stages == Stage.SLEEP).any():
        notes.append(MOTION_ONLY)
    return Staged(stages, probabilities, numbers, tuple(notes))


def _lacking(model: Model, columns: Columns) -> str:
    """Name what the model needs and these epochs do not have."""
    present = signals_in(columns)
    if model.settings.classifier == "network":  # It learned to do without any one of them.
        either = [signal for signal in ("rate", "counts") if signal in model.signals]
        return "" if present.intersection(either) else " or ".join(_names(either))
    return " and ".join(_names([signal for signal in model.signals if signal not in present]))


def _names(signals: Sequence[str]) -> list[str]:
    return [name for signal, name in SIGNAL_NAMES.items() if signal in signals]


def _stage_period(model: Model, period: Columns) -> tuple[Stages, Floats]:
    knows_heart = not {"rate", "beats"}.isdisjoint(model.signals)
    by_heart = knows_heart and "rate" in signals_in(period)
    usable = stageable(period, by_heart)
    probabilities = _probabilities(model, period, usable)
    stages = np.full(len(usable), Stage.UNSCORED, np.int8)
    if model.settings.balance_minutes:
        stages[usable] = balanced_stages(probabilities[usable])
    else:
        stages[usable] = probabilities[usable].argmax(axis=1)
    stages = apply_rules(stages, model.smoothing)
    probabilities[~usable] = np.nan
    if knows_heart and not by_heart:
        stages[usable & (stages != Stage.WAKE)] = Stage.SLEEP
        probabilities[:, Stage.LIGHT :] = np.nan
    return stages, probabilities


def _probabilities(model: Model, period: Columns, usable: Bools) -> Floats:
    if model.settings.classifier == "network":
        return ensemble.predict_proba(model, period)
    inputs = input_matrix(period, model.inputs, model.settings.logarithms)
    inputs = standardised(inputs, model.arrays["centre"], model.arrays["scale"])
    probabilities = CLASSIFIERS[model.settings.classifier].predict_proba(model.arrays, inputs)
    return blur(probabilities, usable, model.smoothing.probability_epochs)
