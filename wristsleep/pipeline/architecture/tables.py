"""From the user's epoch table to the nights that `architecture` models."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from wristsleep.core.errors import WristsleepError, naming
from wristsleep.core.hypnogram import Night
from wristsleep.core.settings import Settings
from wristsleep.core.stages import finest_scheme
from wristsleep.dynamics.architecture.study import Study, is_scored, lacks, listed
from wristsleep.io.nights.reader import EpochSource, one_device, read_scored
from wristsleep.io.tables.columns import find_column
from wristsleep.io.tables.reader import source_name
from wristsleep.pipeline.usable_nights import usable_nights

logger = logging.getLogger(__name__)

_PREDICTED = (
    "These stages were predicted by a model, so the transition rates are not those that PSG "
    "would show."
)


def read_study(
    epochs: EpochSource,
    settings: Settings,
    classes: int,
    covariates: Sequence[str],
    drop_incomplete: bool,
) -> Study:
    """Read one device's valid main sleeps, with their covariates under the names given."""
    changing = dict(read_scored(epochs, settings.reading))
    nights = one_device(list(changing))
    if empty := [night for night in nights if not is_scored(night)]:
        logger.warning("Left out for having no scored epoch: %s.", listed(empty))
    with naming(source_name(epochs)):
        nights, left_out = usable_nights(list(filter(is_scored, nights)), settings.periods)
        columns = {night: list(changing[night]) for night in nights}
        nights = _with_covariates(columns, covariates)
        study = Study.of(_complete(nights, covariates) if drop_incomplete else nights, classes)
    coarse = [n for n in study.nights if finest_scheme(n.hypnogram.stages) == study.classes]
    if not classes and len(coarse) < len(study.nights):
        logger.warning(
            "All nights are merged into %s, because no more is told apart in %s.",
            ", ".join(study.labels),
            listed(coarse),
        )
    if study.predicted:
        logger.warning(_PREDICTED)
    return replace(study, left_out=left_out)


def _with_covariates(changing: dict[Night, list[str]], names: Sequence[str]) -> list[Night]:
    """Find each name's column as the other commands do. `changing` lists those that vary."""
    every = (header for night, own in changing.items() for header in (*night.covariates, *own))
    headers = list(dict.fromkeys([*every, "period"]))
    chosen = {name: header for name in names if (header := find_column(headers, name, {}))}
    for header in chosen.values():
        if varying := [night for night, own in changing.items() if header in own]:
            raise WristsleepError(
                f"The covariate '{header}' changes during {listed(varying)}, and this model needs "
                "one value for each night. For an effect that changes over the night, add :ABC "
                "to a constant one."
            )
    nights = []
    for night in changing:
        own = {"period": float(night.period), **night.covariates}
        named = {name: own[header] for name, header in chosen.items() if header in own}
        # A colon starts an option of the covariate, so offer such a column without it.
        plain = {header.replace(":", ""): value for header, value in own.items()}
        nights.append(replace(night, covariates=plain | named))
    return nights


def _complete(nights: list[Night], names: Sequence[str]) -> list[Night]:
    columns = {name for night in nights for name in night.covariates}
    for name in filter(columns.__contains__, names):
        if lacking := [night for night in nights if lacks(night, name)]:
            if len(lacking) == len(nights):
                raise WristsleepError(f"No night is left that has a value of '{name}'.")
            logger.warning("Left out for lack of '%s': %s.", name, listed(lacking))
            nights = [night for night in nights if not lacks(night, name)]
    return nights
