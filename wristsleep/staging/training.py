"""Fit a model to examples."""

from collections.abc import Callable, Iterable

import numpy as np

from wristsleep.core.mapper import Mapper
from wristsleep.core.model import Arrays, Model
from wristsleep.core.settings import Settings
from wristsleep.features.catalogue import SIGNAL_NAMES
from wristsleep.staging.classifiers import CLASSIFIERS
from wristsleep.staging.classifiers.training_set import TrainingSet
from wristsleep.staging.examples import Example
from wristsleep.staging.inputs import signal_of
from wristsleep.staging.moments import SufficientStatistics, eliminate, moments, training_epochs


def fit_model(
    sums: SufficientStatistics,
    examples: Callable[[], Iterable[Example]],
    settings: Settings,
    seed: int,
    run: Mapper = map,
) -> Model:
    """Return the model of a training set, without fingerprints.

    `sums` summarise `examples`, which are read only if the classifier needs single epochs.
    `run` is a `map` that may work in parallel; it trains the networks of an ensemble.
    """
    stage_epochs = training_epochs(sums)
    arrays: Arrays
    structure = {}
    if settings.model.classifier == "network":
        from wristsleep.staging.network.recipe import DESCRIPTION
        from wristsleep.staging.network.training import fit_network

        periods = int(sums.periods[-1])
        names, signals, arrays = fit_network(examples, periods, settings.network, seed, run)
        structure = DESCRIPTION
    else:
        selected = eliminate(moments(sums, settings.model), settings.model)
        names, signals = selected.names, {signal_of(name) for name in selected.names}
        training = TrainingSet(selected, examples, settings.model, seed)
        arrays = CLASSIFIERS[settings.model.classifier].fit(training)
        arrays |= {"centre": selected.centre, "scale": selected.scale}
    return Model(
        settings.model,
        settings.network,
        settings.smoothing,
        seed,
        tuple(names),
        tuple(signal for signal in SIGNAL_NAMES if signal in signals),
        tuple(stage_epochs.tolist()),
        arrays,
        np.empty(0, np.uint64),
        structure,
    )
