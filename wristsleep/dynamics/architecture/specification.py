"""What the analyst asks for, and the sub-models that it makes of a study."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from wristsleep.core.errors import UsageError, suggestion
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.stages import SCHEMES
from wristsleep.dynamics.architecture.layout import (
    KNOT_NAMES,
    coefficient_names,
    knots_of,
    with_knots,
)
from wristsleep.dynamics.architecture.model import (
    ANY,
    INITIAL,
    LOGIT_LIMIT,
    PAPER_BLOCKS,
    PAPER_NAMES,
    POINTS,
    LogitEffect,
    Regressor,
    SubModel,
)
from wristsleep.dynamics.architecture.study import Steps, Study, regressors
from wristsleep.dynamics.inference import Inference
from wristsleep.dynamics.terms import names_of

FEWEST_EXITS = 20
"""A stage that is left less often gets constant probabilities, and is flagged."""
FEWEST_SUBJECTS = 3
"""Fewer cannot show a variance between subjects."""
_START_VARIANCE = 0.4
_OTHER_NAMES = {"w": "Wake", "n3": "Deep"} | {
    name.lower(): own for own, name in PAPER_NAMES.items()
}
Covariance = Literal["none", "diagonal", "block", "full"]


@dataclass(frozen=True)
class Specification:
    """The features of a model. The defaults are the paper's final model."""

    stages: int = 0
    """Merge the stages into this many, from 2 to 5. With 0 the labels decide."""
    night_time: bool = True
    stage_time: bool = True
    initial_sleeplessness: bool = True
    targets: bool = True
    """If false, a sub-model has one logit: leaving its stage for any other."""
    covariance: Covariance = "block"
    blocks: Sequence[str] = ()
    """Correlated random effects in place of the paper's, such as "N2:Wake,N1"."""
    rare_below: float = 0.001
    """Transitions with a lower frequency per 30 s are fixed at zero."""
    covariates: Sequence[str] = ()
    """Each is NAME, then any of :piecewise, :FROM or :FROM-TO, and night points such as :ABC."""
    select: Sequence[str] = ()
    """Covariates for stepwise selection."""
    forward_p: float = 0.05
    backward_p: float = 0.01
    fix: Mapping[str, float] = field(default_factory=dict)
    """Values to hold, by parameter name."""
    origins: Sequence[str] = ()
    """Fit only these sub-models."""
    inference: Inference = "robust"

    def __post_init__(self) -> None:
        for name in ("blocks", "covariates", "select", "origins"):
            object.__setattr__(self, name, names_of(getattr(self, name)))
        if self.stages and self.stages not in SCHEMES:
            raise UsageError(f"stages must be from 2 to 5, not {self.stages}.")
        if self.blocks and self.covariance != "block":
            raise UsageError(f"Blocks need the covariance 'block', not '{self.covariance}'.")
        if not 0 <= self.rare_below < 1:
            raise UsageError(f"rare_below must be from 0 to under 1, not {self.rare_below}.")
        if not 0 < self.backward_p <= self.forward_p < 1:
            raise UsageError("Selection needs 0 < backward_p <= forward_p < 1.")

    @property
    def given_covariates(self) -> list[str]:
        """The columns that `covariates` names."""
        return list(dict.fromkeys(text.split(":")[0].strip() for text in self.covariates))


def starting_submodels(
    study: Study, steps: Mapping[str, Steps], specification: Specification
) -> list[SubModel]:
    """Return the sub-models that were asked for, with starting values."""
    names = [_known(name, steps, "sub-model") for name in specification.origins] or list(steps)
    blocks = _parsed_blocks(specification.blocks, study.labels)
    night_time = specification.night_time
    requests = [_parsed_request(text, study, night_time) for text in specification.covariates]
    submodels = []
    for name in (name for name in steps if name in names):
        sub = _constant(name, _targets(name, steps, study.epoch_s, specification), steps[name])
        if not too_little(sub, steps[name].exits()):
            sub = _with_time(sub, steps[name], study.longest, specification)
            sub = _with_random_effects(sub, steps[name], specification.covariance, blocks)
            sub = _with_effects(sub, steps[name].exits(), requests)
        submodels.append(sub)
    for request in (request for request in requests if request.places):
        if not any(request.covers(sub, target) for sub in submodels for target in sub.targets):
            raise UsageError(f"'{request.text}' names no transition that this model has.")
    known = [name for sub in submodels for name in _fixable(sub)]
    if name := next((name for name in specification.fix if name not in known), ""):
        raise UsageError(f"There is no parameter '{name}' to fix. {suggestion(name, known)}")
    return [
        _with_fixed(sub, _never_seen(sub, steps[sub.name].exits()) | dict(specification.fix))
        for sub in submodels
    ]


def too_little(sub: SubModel, exits: Mapping[str, int]) -> bool:
    """Say whether the stage is left too seldom for any estimate to be trusted."""
    return sum(exits[target] for target in sub.targets) < FEWEST_EXITS


def _known(word: str, names: Sequence[str] | Mapping[str, object], kind: str) -> str:
    """Return the name that a word means; the paper's names and the AASM's are understood."""
    wanted = _OTHER_NAMES.get(word.strip().lower(), word.strip()).lower()
    for name in names:
        if name.lower() == wanted:
            return name
    raise UsageError(f"There is no {kind} '{word}' here. Choose from: {', '.join(names)}.")


def _targets(
    name: str, steps: Mapping[str, Steps], epoch_s: float, specification: Specification
) -> tuple[str, ...]:
    # Both parts of wake share their targets, so that a fit has the same observations with and
    # without initial sleeplessness.
    parts = [part for part in steps.values() if part.origin == steps[name].origin]
    exits = [part.exits() for part in parts]
    counts = {label: sum(each[label] for each in exits) for label in exits[0]}
    if not specification.targets:
        return (ANY,) if counts[ANY] else ()
    fewest = specification.rare_below * min(epoch_s / EPOCH_S, 1.0) * sum(map(len, parts))
    return tuple(label for label, n in counts.items() if label != ANY and n >= max(fewest, 1))


def _constant(name: str, targets: tuple[str, ...], steps: Steps) -> SubModel:
    exits = steps.exits()
    odds = np.array([[exits[target] for target in targets]]) / max(len(steps) - exits[ANY], 0.5)
    logits = np.log(np.clip(odds, math.exp(-LOGIT_LIMIT), math.exp(LOGIT_LIMIT)))
    return SubModel(name, targets, logits, logits[:0], np.zeros((len(targets), len(targets))))


def _with_time(sub: SubModel, steps: Steps, longest: int, specification: Specification) -> SubModel:
    """Add the clocks. Their last knots are the greatest times seen, as in the paper."""
    last = steps.epoch.max() if sub.name == INITIAL else longest
    if specification.night_time and last > 3:
        sub = replace(
            sub, night=sub.night.repeat(3, axis=0), night_knots=_knots(2, steps.epoch, last)
        )
        if specification.initial_sleeplessness and sub.name == steps.labels[0]:
            sub = replace(sub, night_knots=(0.0, 0.5, 1.0), onset_to=float(last))
    last = steps.stage_time.max()
    if specification.stage_time and sub.name != INITIAL and last > 2:
        stage = np.zeros((2, len(sub.targets)))
        sub = replace(sub, stage=stage, stage_knots=_knots(1, steps.stage_time, last))
    return sub


def _knots(first: int, times: np.ndarray, last: float) -> tuple[float, ...]:
    return float(first), float(np.clip(np.median(times), first + 1, last - 1)), float(last)


def _parsed_blocks(texts: Sequence[str], labels: Sequence[str]) -> dict[str, list[set[str]]]:
    blocks: dict[str, list[set[str]]] = {}
    for text in texts:
        origin, _, targets = text.partition(":")
        origin = _known(origin, labels, "stage")
        others = [label for label in labels if label != origin]
        block = {_known(word, others, f"target of {origin}") for word in targets.split(",")}
        if any(block & earlier for earlier in blocks.setdefault(origin, [])):
            raise UsageError(f"The block '{text}' overlaps another. Join them into one.")
        blocks[origin].append(block)
    return blocks


def _with_random_effects(
    sub: SubModel, steps: Steps, covariance: str, given: Mapping[str, list[set[str]]]
) -> SubModel:
    subjects = len(np.unique(steps.subjects[steps.night]))
    if covariance == "none" or sub.name == INITIAL or subjects < FEWEST_SUBJECTS:
        return sub
    groups = given.get(sub.name, [set(sub.targets)] if covariance == "full" else [])
    without = set()
    if covariance == "block" and not groups and len(steps.labels) == 5:
        groups = [set(block) for block in PAPER_BLOCKS[sub.name]]
        without = {"Wake"} if sub.name == "Deep" else set()
    groups = groups + [{t} for t in sub.targets if t not in without.union(*groups)]
    return _with_blocks(sub, groups)


def _with_blocks(sub: SubModel, groups: Sequence[set[str]]) -> SubModel:
    blocks = [tuple(target for target in sub.targets if target in group) for group in groups]
    sub = replace(sub, blocks=tuple(filter(None, blocks)))
    return replace(sub, omega=_START_VARIANCE * np.diag(np.isin(sub.targets, sub.varied)))


@dataclass(frozen=True)
class _Request:
    """One entry of `Specification.covariates`."""

    text: str
    regressors: list[Regressor]
    points: list[str]
    places: list[tuple[str, str]]
    """Sub-models, each with a target or with nothing for all. No places means everywhere."""

    def covers(self, sub: SubModel, target: str) -> bool:
        return not self.places or not {(sub.name, target), (sub.name, "")}.isdisjoint(self.places)


def _parsed_request(text: str, study: Study, night_time: bool) -> _Request:
    name, *words = (word.strip() for word in text.split(":"))
    terms = regressors(study.nights, name, piecewise="piecewise" in words)
    if "piecewise" in words and not terms[-1].above:
        raise UsageError(f"'{text}' needs a number with values on both sides of its median.")
    points: list[str] = []
    places = []
    for word in words:
        if set(word) <= set(POINTS):
            points += word
        elif word != "piecewise":
            origin, _, target = word.partition("-")
            target = target and _known(target, [*study.labels, ANY], "stage")
            places.append((_known(origin, [INITIAL, *study.labels], "sub-model"), target))
    if points and not night_time:
        raise UsageError(f"'{text}' names night points, but night time is switched off.")
    return _Request(text, terms, points, places)


def _with_effects(sub: SubModel, exits: Mapping[str, int], requests: list[_Request]) -> SubModel:
    effects = {
        LogitEffect(regressor, target, point if sub.night_knots else ""): 0.0
        for request in requests
        for target in sub.targets
        if exits[target] and request.covers(sub, target)
        for point in request.points or [""]
        for regressor in request.regressors
    }
    return replace(sub, effects=effects)


def _never_seen(sub: SubModel, exits: Mapping[str, int]) -> dict[str, float]:
    """Fix, as Table II does, a transition that only the other part of wake ever makes."""
    unseen = tuple(f"{sub.transition(target)}." for target in sub.targets if not exits[target])
    names = [name for name in _fixable(sub) if name.startswith(unseen)]
    return {name: 0.0 if ".stage_" in name or ".var" in name else -LOGIT_LIMIT for name in names}


def _fixable(sub: SubModel) -> list[str]:
    knots = [name for clock, names in KNOT_NAMES.items() if knots_of(sub, clock) for name in names]
    variances = [f"{sub.transition(target)}.variance" for target in sub.varied]
    return coefficient_names(sub) + [f"{sub.name}.{name}" for name in knots] + variances


def _with_fixed(sub: SubModel, fix: Mapping[str, float]) -> SubModel:
    held = {name: fix[name] for name in _fixable(sub) if name in fix}
    for name, value in held.items():
        if name.endswith(".variance") and value != 0:
            raise UsageError(f"'{name}' can be fixed only at 0.")
        if not abs(value) <= (1e6 if ".BP" in name else 10 * LOGIT_LIMIT):
            raise UsageError(f"'{name}' cannot be fixed at {value:g}.")
    values = [
        held.get(*pair) for pair in zip(coefficient_names(sub), sub.coefficients, strict=True)
    ]
    sub = sub.with_coefficients(np.array(values))
    zero = {target for target in sub.targets if f"{sub.transition(target)}.variance" in held}
    sub = _with_blocks(sub, [set(block) - zero for block in sub.blocks])
    return replace(_with_fixed_knots(sub, held), fixed=tuple(held))


def _with_fixed_knots(sub: SubModel, held: Mapping[str, float]) -> SubModel:
    for clock, labels in KNOT_NAMES.items():
        middle_name, last_name = (f"{sub.name}.{label}" for label in labels)
        if middle_name not in held and last_name not in held:
            continue
        first, middle, last = knots_of(sub, clock)
        if clock == "night" and sub.onset_to:
            sub = replace(sub, onset_to=held.get(last_name, sub.onset_to))
            room = sub.onset_to > 2
        else:
            last = held.get(last_name, last)
            room = last >= first + 2 or middle_name in held
        middle = held.get(middle_name, min(middle, (first + last) / 2))
        if not (room and first < middle < last):
            raise UsageError(
                f"{middle_name} must lie between {first:g} and {last:g}, and {last_name} must "
                "leave room for it."
            )
        sub = with_knots(sub, clock, (first, middle, last))
    return sub
