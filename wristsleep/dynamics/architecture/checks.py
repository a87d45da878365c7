"""The paper's validation: sPPC, VPC and VEC against simulated studies, and another real study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.core.mapper import Mapper
from wristsleep.core.stages import Stage
from wristsleep.dynamics.architecture.comparison import external_tests
from wristsleep.dynamics.architecture.endpoints import INTERVALS, frequencies, median_endpoints
from wristsleep.dynamics.architecture.fitting import evaluate, refit
from wristsleep.dynamics.architecture.model import MarkovModel
from wristsleep.dynamics.architecture.preset import PRESET_SUBJECTS
from wristsleep.dynamics.architecture.profiles import (
    STATISTICS,
    ProfileGrid,
    joined,
    profile_grids,
    profile_table,
    profiles,
)
from wristsleep.dynamics.architecture.results import MarkovFit
from wristsleep.dynamics.architecture.simulation import require_whole, simulate_stages
from wristsleep.dynamics.architecture.study import Study, covariate_values
from wristsleep.dynamics.estimation import band
from wristsleep.dynamics.inference import Inference

CHECK_TABLES = (
    *("endpoints", "frequencies", "profiles", "external_objectives"),
    *("external_endpoints", "external_random_effects", "external_parameters"),
)
_BATCH = 5
"""Studies simulated at once. It is constant so that results do not depend on the workers."""


@dataclass(frozen=True, eq=False)
class ExternalValidation:
    """A stored model on a study that it was not fitted to."""

    stored: MarkovFit
    refitted: MarkovFit
    objectives: pd.DataFrame
    """The last two columns of Table III."""
    endpoints: pd.DataFrame
    """The sPPC of the refitted model (Figure 6)."""
    deviations: pd.DataFrame

    @property
    def random_effects(self) -> pd.DataFrame:
        """The mean and SD of the empirical Bayes estimates, under both sets of parameters."""
        columns: dict[str, pd.Series] = {}
        for name, fit in (("stored", self.stored), ("refitted", self.refitted)):
            effects = fit.random_effects.drop(columns="subject")
            columns |= {f"mean_{name}": effects.mean(), f"sd_{name}": effects.std()}
        return pd.DataFrame(columns).rename_axis("transition").reset_index()


@dataclass(frozen=True, eq=False)
class MarkovCheck:
    """A model against a study."""

    model: MarkovModel
    study: Study
    endpoints: pd.DataFrame
    """The simplified posterior predictive check: a row per endpoint."""
    deviations: pd.DataFrame
    """Equation 3: a row per simulated study, a column per endpoint."""
    frequencies: pd.DataFrame
    """The visual predictive check."""
    profiles: pd.DataFrame
    """The visual estimation check; empty without refits."""
    refits: int
    failed_refits: Mapping[str, int]
    """By sub-model: those that did not converge or had too little data, and are in no band."""
    external: ExternalValidation | None

    @property
    def outside_range(self) -> list[str]:
        """The endpoints whose observed median no simulated study reaches."""
        return self.endpoints["endpoint"][self.endpoints["outside_range"]].tolist()

    def summary(self) -> dict[str, object]:
        """Return the keys of `check.json`."""
        return {
            "validation": "external" if self.external else "internal",
            "predicted_stages": self.study.predicted,
            "left_out": self.study.left_out,
            "endpoints": len(self.endpoints),
            "endpoints_outside_range": self.outside_range,
            "frequencies_within_band": within_band(self.frequencies),
            "profiles_within_band": within_band(self.profiles),
            "failed_refits": self.failed_refits,
            "objectives": self.external and self.external.objectives.to_dict("records"),
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables, by file name."""
        tables = [self.endpoints, self.frequencies, self.profiles]
        if other := self.external:
            tables += [other.objectives, other.endpoints, other.random_effects]
            tables.append(other.refitted.parameters)
        return dict(zip(CHECK_TABLES, tables, strict=False))


def within_band(table: pd.DataFrame) -> float:
    """Return the share of `observed` from `lower` to `upper`, where the band has any width."""
    if table.empty:
        return np.nan
    open_band = table[(table["lower"] < table["upper"]) & table["observed"].notna()]
    return float(open_band["observed"].between(open_band["lower"], open_band["upper"]).mean())


@dataclass(frozen=True, eq=False)
class _Replicate:
    medians: dict[str, float]
    frequencies: Floats
    profiles: dict[str, Floats]


def check_model(
    model: MarkovModel,
    study: Study,
    *,
    external: bool,
    replicates: int,
    refits: int,
    seed: int,
    fitted_subjects: int = PRESET_SUBJECTS,
    inference: Inference = "robust",
    mapper: Mapper = map,
) -> MarkovCheck:
    """Simulate `replicates` studies of this one's design, and refit the first `refits` of them."""
    require_whole(model)
    if study.epoch_s != model.epoch_s:
        raise WristsleepError(
            f"The epochs last {study.epoch_s:g} s, and the model's {model.epoch_s:g} s. "
            "Fit a model to these nights instead."
        )
    for name, regressor in model.covariates.items():
        regressor.of(covariate_values(study.nights, name))
    grids, observed = profile_grids(model, study), median_endpoints(study)
    simulated = _replicates(model, study, grids, replicates, refits, seed, mapper)
    other = None
    if external:
        stored, refitted = evaluate(model, study), refit(model, study, inference)
        again = _replicates(refitted.model, study, grids, replicates, 0, seed, mapper)
        objectives = external_tests(stored, refitted, fitted_subjects, inference)
        other = ExternalValidation(stored, refitted, objectives, *_predictive(observed, again))
    estimated = other.refitted.model if other else model
    refitted_only = simulated[:refits]
    return MarkovCheck(
        model,
        study,
        *_predictive(observed, simulated),
        _frequency_bands(study, simulated),
        joined(_profile_bands(estimated, grids, refitted_only)),
        refits,
        {name: sum(name not in each.profiles for each in refitted_only) for name in grids},
        other,
    )


def simulate_like(model: MarkovModel, study: Study, count: int, seed: Sequence[int]) -> list[Study]:
    """Return studies of new people with this one's nights per person, lengths of night, first
    stages, covariates and unscored epochs."""
    offsets = np.arange(count)[:, None] * len(study.subject_names)
    drawn = simulate_stages(
        model,
        (study.subjects + offsets).ravel(),
        study.covariates * count,
        study.longest,
        np.random.default_rng(seed),
        np.tile(study.first_stages(), count),
    )
    studies = []
    for nights in np.split(drawn, count):
        pairs = zip(study.stages, nights, strict=True)
        stages = [np.where(real == Stage.UNSCORED, real, new[: len(real)]) for real, new in pairs]
        studies.append(replace(study, stages=stages))
    return studies


def _replicates(
    model: MarkovModel,
    study: Study,
    grids: dict[str, ProfileGrid],
    replicates: int,
    refits: int,
    seed: int,
    mapper: Mapper,
) -> list[_Replicate]:
    batches = [range(replicates)[start:][:_BATCH] for start in range(0, replicates, _BATCH)]
    run = partial(_run_batch, model=model, study=study, grids=grids, refits=refits, seed=seed)
    return list(chain.from_iterable(mapper(run, batches)))


def _run_batch(
    numbers: range,
    model: MarkovModel,
    study: Study,
    grids: dict[str, ProfileGrid],
    refits: int,
    seed: int,
) -> list[_Replicate]:
    replicates = []
    studies = simulate_like(model, study, len(numbers), (seed, numbers.start))
    for number, simulated in zip(numbers, studies, strict=True):
        parts = refit(model, simulated, None).parts if number < refits else ()
        sound = [part.sub for part in parts if part.status == "estimated"]
        curves = {sub.name: profiles(sub, grids[sub.name]) for sub in sound if sub.name in grids}
        replicates.append(_Replicate(median_endpoints(simulated), frequencies(simulated), curves))
    return replicates


def _predictive(
    medians: dict[str, float], simulated: Sequence[_Replicate]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    observed, studies = pd.Series(medians), pd.DataFrame([each.medians for each in simulated])
    deviations = (studies - observed) / observed.where(observed != 0)
    lower, median, upper = band(studies.to_numpy())
    table = pd.DataFrame(
        {
            "observed": observed,
            "simulated": median,
            "lower": lower,
            "upper": upper,
            "relative_deviation": band(deviations.to_numpy())[1],
            # The paper's criterion: outside the whole range of the simulated medians.
            "outside_range": (observed < studies.min()) | (observed > studies.max()),
        }
    )
    return table.rename_axis("endpoint").reset_index(), deviations


def _frequency_bands(study: Study, simulated: Sequence[_Replicate]) -> pd.DataFrame:
    keys = [(*study.labels, ""), study.labels, range(1, INTERVALS + 1)]
    index = pd.MultiIndex.from_product(keys, names=["from", "to", "tenth"])
    lower, median, upper = band(np.array([each.frequencies.ravel() for each in simulated]))
    observed = frequencies(study).ravel()
    columns = {"observed": observed, "simulated": median, "lower": lower, "upper": upper}
    return pd.DataFrame(columns, index).reset_index()


def _profile_bands(
    model: MarkovModel, grids: dict[str, ProfileGrid], simulated: Sequence[_Replicate]
) -> Iterator[pd.DataFrame]:
    for sub in model.submodels:
        if curves := [each.profiles[sub.name] for each in simulated if sub.name in each.profiles]:
            grid = grids[sub.name]
            observed, (lower, _, upper) = profiles(sub, grid), band(np.array(curves))
            for i, statistic in enumerate(STATISTICS):
                columns = {"observed": observed[i], "lower": lower[i], "upper": upper[i]}
                yield profile_table(sub, grid, **columns).assign(statistic=statistic)
