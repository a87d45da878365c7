"""Draw hypnograms from a model, and simulated studies as epoch tables."""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle, islice, product

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.errors import UsageError, suggestion
from wristsleep.core.hypnogram import Covariates, Hypnogram
from wristsleep.core.limits import MAX_SIMULATED_EPOCHS, MAX_SIMULATED_NIGHTS, check_duration
from wristsleep.core.stages import LABELS, SCHEMES, Stages
from wristsleep.dynamics.architecture.model import (
    INITIAL,
    MarkovModel,
    Regressor,
    SubModel,
    linear_spline_basis,
)
from wristsleep.dynamics.architecture.preset import BIZZOTTO_2011

_WAKE = 0
"""Wake's position in every scheme."""


def simulate_hypnograms(nights: int, seed: int, epochs: int = 960) -> list[Hypnogram]:
    """Return five-stage nights of as many people, from the paper's Table II."""
    rng = np.random.default_rng(seed)
    stages = simulate_stages(BIZZOTTO_2011, np.arange(nights), [{}] * nights, epochs, rng)
    return [Hypnogram(night) for night in stages]


def simulate_stages(
    model: MarkovModel,
    subjects: Ints,
    covariates: Sequence[Covariates],
    epochs: int,
    rng: np.random.Generator,
    first: Ints | None = None,
) -> Stages:
    """Return [nights, epochs]. Nights with the same subject number share their random effects.

    `first` holds each night's first stage as a position in `model.labels`; by default it is drawn.
    """
    require_whole(model)
    if first is None:
        shares = [model.first_stages.get(label, 0.0) for label in model.labels]
        first = rng.choice(model.classes, len(subjects), p=shares)
    chain = _Chain(model, subjects, covariates, epochs, rng)
    return np.array(SCHEMES[model.classes], np.int8)[chain.run(first, rng)]


def require_whole(model: MarkovModel) -> None:
    """Refuse a model that cannot say what follows every stage."""
    if model.pooled:
        cause, option = "says when a stage is left but not for which", "--no-targets"
    elif model.partial:
        cause, option = "covers only some stages", "--from"
    else:
        return
    raise UsageError(f"This fit {cause}, so it cannot be simulated. Fit again without {option}.")


class _Chain:
    """A model laid out as tables over states: the stages, then initial sleeplessness."""

    def __init__(
        self,
        model: MarkovModel,
        subjects: Ints,
        covariates: Sequence[Covariates],
        epochs: int,
        rng: np.random.Generator,
    ) -> None:
        states, self.classes, self.epochs = (*model.labels, INITIAL), model.classes, epochs
        self.has_initial = any(sub.name == INITIAL for sub in model.submodels)
        self.from_onset = next((sub for sub in model.submodels if sub.onset_to), None)
        self.logits = np.zeros((len(subjects), len(states), 3, model.classes))
        self.weights = np.zeros((epochs + 1, len(states), 3))
        self.stage = np.full((len(states), epochs + 1, model.classes), -np.inf)
        self.stage[np.arange(len(states)), :, np.arange(len(states)) % model.classes] = 0.0
        times = np.arange(epochs + 1)
        for sub in model.submodels:
            state, targets = states.index(sub.name), [states.index(t) for t in sub.targets]
            logits = sub.night_logits(covariates) + draw_effects(sub, subjects, rng)[:, None]
            self.logits[:, state][..., targets] = logits
            self.weights[:, state, : len(sub.night)] = linear_spline_basis(times, sub.night_knots).T
            self.stage[state][:, targets] = sub.stage_effect(times)

    def run(self, first: Ints, rng: np.random.Generator) -> Ints:
        nights = np.arange(len(first))
        path = np.empty((self.epochs, len(first)), np.int8)
        path[0] = now = first
        stage_time, onset = np.ones(len(first), np.intp), np.where(first == _WAKE, 0, 1)
        for epoch in range(2, self.epochs + 1):
            state = np.where(self.has_initial & (onset == 0), self.classes, now)
            logits = np.einsum(
                "np,npk->kn", self._weights(epoch, state, onset), self.logits[nights, state]
            )
            odds = np.exp(logits + self.stage[state, stage_time].T).cumsum(axis=0)
            drawn = (odds <= rng.random(len(first)) * odds[-1]).sum(axis=0)
            stage_time = np.where(drawn == now, stage_time + 1, 1)
            onset[(onset == 0) & (drawn != _WAKE)] = epoch
            path[epoch - 1] = now = drawn
        return np.ascontiguousarray(path.T)

    def _weights(self, epoch: int, state: Ints, onset: Ints) -> Floats:
        weights = self.weights[epoch, state]
        if (wake := self.from_onset) is not None:
            awake = state == _WAKE
            time = wake.night_time(np.array(epoch), onset[awake])
            weights[awake] = linear_spline_basis(time, wake.night_knots).T
        return np.asarray(weights)


def draw_effects(sub: SubModel, subjects: Ints, rng: np.random.Generator) -> Floats:
    """Return random effects, [len(subjects), targets]. Omega may be singular."""
    values, vectors = np.linalg.eigh(sub.omega)
    # The symmetric root is unique, so a seed gives the same nights with any linear algebra library.
    root = (vectors * np.sqrt(np.maximum(values, 0.0))) @ vectors.T
    return np.asarray(
        (rng.standard_normal((subjects.max(initial=-1) + 1, len(root))) @ root)[subjects]
    )


def simulate_table(
    model: MarkovModel,
    covariates: Mapping[str, object],
    rng: np.random.Generator,
    nights: int,
    nights_per_subject: int,
    epochs: int,
) -> pd.DataFrame:
    """Return `recording,subject,time,stage` and the model's covariates.

    The nights take the combinations of the covariates' values in turn. Those of the first one
    given change fastest, so that it is the one that changes within a subject.
    """
    if min(nights, nights_per_subject, epochs - 1) < 1:
        raise UsageError("A simulation needs a night, a night per subject and two epochs at least.")
    if nights > MAX_SIMULATED_NIGHTS or nights * epochs > MAX_SIMULATED_EPOCHS:
        raise UsageError(
            f"{nights:,} nights of {epochs:,} epochs are over the limit of "
            f"{MAX_SIMULATED_NIGHTS:,} nights and {MAX_SIMULATED_EPOCHS:,} epochs. Simulate fewer."
        )
    check_duration("A simulated night", epochs * model.epoch_s)
    known = model.covariates
    if name := next((name for name in covariates if name not in known), ""):
        advice = suggestion(name, known) if known else "It has none."
        raise UsageError(f"The model has no covariate '{name}'. {advice}")
    slowest_first = list(dict.fromkeys([*covariates, *known]))[::-1]
    choices = [_choices(known[name], covariates.get(name)) for name in slowest_first]
    by_night = list(
        islice(cycle(dict(zip(slowest_first, c, strict=True)) for c in product(*choices)), nights)
    )
    subjects = np.arange(nights) // nights_per_subject
    stages = simulate_stages(model, subjects, by_night, epochs, rng)

    times = np.arange(epochs) * model.epoch_s
    columns = {
        "recording": _numbered("night", np.arange(nights)).repeat(epochs),
        "subject": _numbered("subject", subjects).repeat(epochs),
        "time": np.tile(times.astype(int) if model.epoch_s.is_integer() else times, nights),
        "stage": pd.Categorical.from_codes(
            stages.ravel(), pd.Index(LABELS)
        ).remove_unused_categories(),
    }
    values = {name: np.repeat([night[name] for night in by_night], epochs) for name in known}
    return pd.DataFrame(columns | values)


def _choices(regressor: Regressor, given: object) -> Sequence[str | float]:
    values = [regressor.reference] if given is None else np.array(given).ravel().tolist()
    allowed = [str(v) in regressor.levels if regressor.levels else _is_number(v) for v in values]
    if not (values and all(allowed)):
        wanted = f"one of {', '.join(regressor.levels)}" if regressor.levels else "a number"
        raise UsageError(f"The covariate '{regressor.column}' must be {wanted}, not {given}.")
    return list(map(str, values)) if regressor.levels else list(map(float, values))


def _is_number(value: str | float) -> bool:
    """Say whether a value is a finite number, or the text of one."""
    try:
        return math.isfinite(float(value))
    except ValueError:
        return False


def _numbered(prefix: str, numbers: Ints) -> "pd.Categorical[str]":
    count = numbers.max() + 1
    names = [f"{prefix}{number + 1:0{len(str(count))}d}" for number in range(count)]
    return pd.Categorical.from_codes(numbers, pd.Index(names))
