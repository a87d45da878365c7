"""A model as plain values, for `fit.json`."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from wristsleep.core.limits import MAX_EPOCH_S, MIN_EPOCH_S
from wristsleep.dynamics.architecture.covariates import Regressor
from wristsleep.dynamics.architecture.model import ANY, INITIAL, Effect, Model, SubModel

_LARGEST = 100.0
"""No fit gives a larger logit or variance."""


def model_values(model: Model) -> dict[str, Any]:
    """Return the model as dictionaries, lists and arrays."""
    submodels = [
        _fields(sub) | {"effects": [asdict(e) | {"size": size} for e, size in sub.effects.items()]}
        for sub in model.submodels
    ]
    return _fields(model) | {"submodels": submodels}


def model_from(values: Mapping[str, Any]) -> Model:
    """Return the model that `model_values` described. Raise ValueError if it makes no sense."""
    model = Model(
        tuple(map(_submodel, values["submodels"])),
        int(values["classes"]),
        int(values["epochs"]),
        float(values["epoch_s"]),
        {label: float(share) for label, share in values["first_stages"].items()},
        bool(values["partial"]),
    )
    shares = np.array([model.first_stages.get(label, 0.0) for label in model.labels])
    if not (abs(shares.sum() - 1) < 1e-9 and shares.min() >= 0):
        raise ValueError("the shares of the first stages do not add up to 1")
    if not (MIN_EPOCH_S <= model.epoch_s <= MAX_EPOCH_S and model.epochs > 0):
        raise ValueError("the length of an epoch or of a night is out of range")
    names = {sub.name for sub in model.submodels}
    if not (names <= {*model.labels, INITIAL} and (model.partial or names >= {*model.labels})):
        raise ValueError("the sub-models do not match the stages")
    for sub in model.submodels:
        if not (set(sub.targets) <= {*model.labels, ANY} - {sub.origin} and _is_sound(sub)):
            raise ValueError(f"the sub-model {sub.name} is inconsistent")
    return model


def _fields(instance: Model | SubModel) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in fields(instance)}


def _submodel(values: Mapping[str, Any]) -> SubModel:
    targets = tuple(values["targets"])
    night, stage = (tuple(map(float, values[key])) for key in ("night_knots", "stage_knots"))
    rows = {"night": 3 if night else 1, "stage": 2 if stage else 0, "omega": len(targets)}
    arrays = {key: np.array(values[key], float).reshape(n, len(targets)) for key, n in rows.items()}
    return SubModel(
        values["name"],
        targets,
        arrays["night"],
        arrays["stage"],
        arrays["omega"],
        night_knots=night,
        stage_knots=stage,
        onset_to=float(values["onset_to"]),
        effects={_effect(entry): float(entry["size"]) for entry in values["effects"]},
        blocks=tuple(map(tuple, values["blocks"])),
        fixed=tuple(values["fixed"]),
    )


def _effect(values: Mapping[str, Any]) -> Effect:
    term = values["regressor"]
    regressor = Regressor(**term | {"centre": float(term["centre"]), "levels": (*term["levels"],)})
    return Effect(regressor, values["target"], values["point"])


def _is_sound(sub: SubModel) -> bool:
    numbers = np.concatenate([sub.night, sub.stage, sub.omega])
    knots = [knots for knots in (sub.night_knots, sub.stage_knots) if knots]
    return bool(
        (np.abs(numbers) <= _LARGEST).all()
        and np.isfinite(sub.night_logits([{}])).all()
        and all(first < middle < last for first, middle, last in knots)
        and {target for block in sub.blocks for target in block} <= set(sub.targets)
        and (np.linalg.eigvalsh(sub.omega) > -1e-9).all()
    )
