"""A fit in `fit.json`. Every key is spelt out here, so that renaming a field changes no file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wristsleep.core.errors import UsageError, suggestion
from wristsleep.core.limits import MAX_EPOCH_S, MIN_EPOCH_S
from wristsleep.dynamics.architecture.comparison import Compared
from wristsleep.dynamics.architecture.endpoints import median_endpoints
from wristsleep.dynamics.architecture.model import (
    ANY,
    INITIAL,
    LogitEffect,
    MarkovModel,
    Regressor,
    SubModel,
)
from wristsleep.dynamics.architecture.preset import PRESET_SUBJECTS, PRESETS
from wristsleep.dynamics.architecture.results import MarkovFit
from wristsleep.pipeline.fits import fit_file, stored_fit, term_from, term_values

_LARGEST = 100.0
"""No fit gives a larger logit or variance."""


ModelSource = MarkovFit | Path | str
"""A fit, the folder of a stored one, or the name of a preset."""
_COMPARED = {"submodel": str, "steps": int, "parameters": int, "minus2loglik": float}


@dataclass(frozen=True, eq=False)
class StoredModel:
    """A model, and what is known of the study that it came from."""

    model: MarkovModel
    fingerprint: str = ""
    medians: Mapping[str, float] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    compared: Compared | None = None
    file: Path | None = None
    offered: Sequence[str] = ()
    """The covariates that selection tried, whether or not it kept them."""
    subjects: int = PRESET_SUBJECTS


def read_stored(source: ModelSource) -> StoredModel:
    """Return the model of a fit in memory, of a stored one, or of a preset."""
    if isinstance(source, MarkovFit):
        study, compared = source.study, Compared(source.model, source.submodels)
        known = study.fingerprint(), median_endpoints(study), source.model_warnings()
        return StoredModel(source.model, *known, compared, subjects=len(study.subject_names))
    if isinstance(source, str) and source in PRESETS:
        return StoredModel(PRESETS[source])
    if not Path(source).exists():
        raise UsageError(f"'{source}' is no fit and no preset. {suggestion(str(source), PRESETS)}")
    with stored_fit(source, "architecture") as values:
        model = _model_from(values["model"])
        return StoredModel(
            model,
            values["fingerprint"],
            {
                name: float(np.array(median, float))
                for name, median in values["median_endpoints"].items()
            },
            [str(warning) for warning in values["grave_doubts"]],
            Compared(model, pd.DataFrame(values["submodels"]).astype(_COMPARED)),
            fit_file(source),
            [str(name) for name in values["settings"]["model"]["select"]],
            max(int(values["subjects"]), 1),
        )


def fit_values(fit: MarkovFit) -> dict[str, object]:
    """Return the keys of `fit.json`."""
    study = fit.study
    return {
        "minus2loglik": fit.minus2loglik,
        "converged": fit.converged,
        "bic": fit.bic,
        "parameters": fit.parameter_count,
        "steps": fit.observations,
        "nights": len(study.nights),
        "subjects": len(study.subject_names),
        "predicted_stages": study.predicted,
        "left_out": study.left_out,
        "submodels": fit.submodels.to_dict("records"),
        "fixed_at_zero": fit.zeroed,
        "shrinkage": fit.shrinkage,
        "inflation": fit.inflation,
        "grave_doubts": fit.model_warnings(),
        "doubts": fit.warnings(),
        "median_endpoints": median_endpoints(study),
        "fingerprint": study.fingerprint(),
        "model": model_values(fit.model),
    }


def model_values(model: MarkovModel) -> dict[str, object]:
    """Return the model as dictionaries, lists and arrays."""
    return {
        "submodels": list(map(_submodel_values, model.submodels)),
        "classes": model.classes,
        "epochs": model.epochs,
        "epoch_s": model.epoch_s,
        "first_stages": model.first_stages,
        "partial": model.partial,
    }


def _model_from(values: Mapping[str, Any]) -> MarkovModel:
    """Return the model that `model_values` described. Raise ValueError if it makes no sense."""
    model = MarkovModel(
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


def _submodel_values(sub: SubModel) -> dict[str, object]:
    effects = [
        {
            "regressor": {**term_values(effect.regressor), "above": effect.regressor.above},
            "target": effect.target,
            "point": effect.point,
            "size": size,
        }
        for effect, size in sub.effects.items()
    ]
    return {
        "name": sub.name,
        "targets": sub.targets,
        "night": sub.night,
        "stage": sub.stage,
        "omega": sub.omega,
        "night_knots": sub.night_knots,
        "stage_knots": sub.stage_knots,
        "onset_to": sub.onset_to,
        "effects": effects,
        "blocks": sub.blocks,
        "fixed": sub.fixed,
    }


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


def _effect(values: Mapping[str, Any]) -> LogitEffect:
    plain = values["regressor"]
    regressor = Regressor(**vars(term_from(plain)), above=bool(plain["above"]))
    return LogitEffect(regressor, values["target"], values["point"])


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
