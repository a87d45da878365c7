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
from wristsleep.staging.adaptation import adapted, applies
from wristsleep.staging.classifiers import CLASSIFIERS
from wristsleep.staging.decision import choose_stages
from wristsleep.staging.evidence import off_wrist, only_groups, signals_in, stageable, within
from wristsleep.staging.examples import CLASSES
from wristsleep.staging.inputs import input_matrix, standardised
from wristsleep.staging.network import ensemble
from wristsleep.staging.smoothing import blur

MOTION_ONLY = "Without usable heart data, only Sleep and Wake are told apart."
_NOT_ADAPTED = "The model was adapted to {} input, so {} input is staged without that adaptation."


@dataclass(frozen=True, eq=False)
class Staged:
    """A model's result for each epoch of a recording."""

    stages: Stages
    probabilities: Floats
    """Epochs by Wake, Light, Deep, REM; NaN where unscored. Motion alone gives only Wake's."""
    period: Ints
    """The sleep period's number, from 1; 0 between periods."""
    notes: tuple[str, ...] = ()
    input_kinds: tuple[str, ...] = ()
    """For each period, the one of `INPUT_KINDS` that it was staged from; empty if Unscored."""

    @classmethod
    def unscored(cls, epochs: int) -> "Staged":
        """Return the result for a recording of which nothing could be staged."""
        stages = np.full(epochs, Stage.UNSCORED, np.int8)
        return cls(stages, np.full((epochs, CLASSES), np.nan), np.zeros(epochs, int))


def stage_epochs(
    model: Model,
    columns: Columns,
    periods: Sequence[slice],
    classified: Sequence[Floats | None] | None = None,
) -> Staged:
    """Stage each period. Between them is Wake; gaps and off-wrist time are Unscored.

    `classified` is what `classify` gave for each period, where that is already known.
    Raises `WristsleepError` if no period has the kinds of signal that the model needs.
    """
    columns = only_groups(columns, model.settings.groups)
    worn = (columns["quality_heart"] + columns["quality_motion"] > 0) & ~off_wrist(columns)
    stages = np.where(worn, Stage.WAKE, Stage.UNSCORED).astype(np.int8)
    probabilities = np.where(worn[:, None], np.eye(CLASSES)[Stage.WAKE], np.nan)
    numbers, notes, kinds = np.zeros(len(stages), int), [], []
    for number, period in enumerate(periods, 1):
        epochs, numbers[period] = within(columns, period), number
        unadapted = classify(model, epochs) if classified is None else classified[number - 1]
        if unadapted is None:
            stages[period], probabilities[period] = Stage.UNSCORED, np.nan
            lacking = _lacking(model, epochs)
            notes.append(f"Sleep period {number} is Unscored: it has too little {lacking}.")
        else:
            stages[period], probabilities[period] = _stage_period(model, epochs, unadapted)
        kinds.append("" if unadapted is None else input_kind(model, epochs))
    if not any(kinds) and (lacking := _lacking(model, columns)):
        raise WristsleepError(
            f"The model needs {lacking}, and this recording has none or too little. "
            "Add that signal, or use a model trained on this kind of input."
        )
    if (stages == Stage.SLEEP).any():
        notes.append(MOTION_ONLY)
    learned_on = dict.fromkeys(each.kind for each in model.adaptations)
    other = [kind for kind in kinds if kind and not any(applies(own, kind) for own in learned_on)]
    if learned_on and other:
        notes.append(_NOT_ADAPTED.format(" and ".join(learned_on), other[0]))
    return Staged(stages, probabilities, numbers, tuple(notes), tuple(kinds))


def input_kind(model: Model, period: Columns) -> str:
    """Return the one of `INPUT_KINDS` that a model stages a period from."""
    present = signals_in(period)
    if not _by_heart(model, period):
        return "motion"
    heart = "beats" if "beats" in present else "rate"
    return f"{heart}+motion" if "counts" in present else heart


def classify(model: Model, period: Columns) -> Floats | None:
    """Return a period's probabilities before any adaptation; None if it lacks a needed signal."""
    if _lacking(model, period):
        return None
    return _probabilities(model, period, stageable(period, _by_heart(model, period)))


def with_adaptations(model: Model, period: Columns, probabilities: Floats) -> Floats:
    """Correct what `classify` gave, by each adaptation that suits the period's kind of input."""
    for adaptation in model.adaptations:
        if applies(adaptation.kind, input_kind(model, period)):
            probabilities = adapted(adaptation, period, probabilities)
    return probabilities


def _knows_heart(model: Model) -> bool:
    return not {"rate", "beats"}.isdisjoint(model.signals)


def _by_heart(model: Model, period: Columns) -> bool:
    return _knows_heart(model) and "rate" in signals_in(period)


def _lacking(model: Model, columns: Columns) -> str:
    """Name what the model needs and these epochs do not have."""
    present = signals_in(columns)
    if model.settings.classifier == "network":  # It learned to do without any one of them.
        either = [signal for signal in ("rate", "counts") if signal in model.signals]
        return "" if present.intersection(either) else " or ".join(_names(either))
    return " and ".join(_names([signal for signal in model.signals if signal not in present]))


def _names(signals: Sequence[str]) -> list[str]:
    return [name for signal, name in SIGNAL_NAMES.items() if signal in signals]


def _stage_period(model: Model, period: Columns, unadapted: Floats) -> tuple[Stages, Floats]:
    by_heart = _by_heart(model, period)
    usable = stageable(period, by_heart)
    probabilities = with_adaptations(model, period, unadapted).copy()
    sleep_only = _knows_heart(model) and not by_heart
    stages = choose_stages(probabilities, usable, model.settings, model.smoothing, sleep_only)
    probabilities[~usable] = np.nan
    if sleep_only:
        probabilities[:, Stage.LIGHT :] = np.nan
    return stages, probabilities


def _probabilities(model: Model, period: Columns, usable: Bools) -> Floats:
    if model.settings.classifier == "network":
        return ensemble.predict_proba(model, period)
    inputs = input_matrix(period, model.inputs, model.settings.logarithms)
    inputs = standardised(inputs, model.arrays["centre"], model.arrays["scale"])
    probabilities = CLASSIFIERS[model.settings.classifier].predict_proba(model.arrays, inputs)
    return blur(probabilities, usable, model.smoothing.probability_epochs)
