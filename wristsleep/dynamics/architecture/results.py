"""A fitted model, and the tables that describe it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats, Ints
from wristsleep.dynamics.architecture.estimates import EffectError, SubModelEstimates
from wristsleep.dynamics.architecture.model import ANY, MarkovModel, SubModel
from wristsleep.dynamics.architecture.selection import SelectionStep
from wristsleep.dynamics.architecture.specification import FEWEST_EXITS, FEWEST_SUBJECTS, too_little
from wristsleep.dynamics.architecture.study import Study
from wristsleep.dynamics.estimation import (
    Status,
    bic,
    parameter_table,
    parameter_warnings,
)
from wristsleep.dynamics.inference import ONE_SUBJECT, Inference, TTests, holm
from wristsleep.dynamics.laplace import shrinkage

FIT_TABLES = ("parameters", "effects", "selection", "comparison", "random_effects")


@dataclass(frozen=True, eq=False)
class SubFit:
    """One fitted sub-model."""

    sub: SubModel
    minus2loglik: float
    converged: bool
    observations: int
    """The steps in the likelihood."""
    exits: Mapping[str, int]
    """All steps into each other stage, whether or not the transition is fixed at zero."""
    estimates: SubModelEstimates
    subjects: Ints
    effects: Floats
    """The empirical Bayes estimates of `subjects`, by target."""
    decisions: Sequence[SelectionStep] = ()

    @property
    def status(self) -> Status:
        """Whether its estimates are ordinary ones."""
        if too_little(self.sub, self.exits):
            return "too little data"
        return "estimated" if self.converged else "not converged"

    @property
    def parameter_count(self) -> int:
        """Those that were not fixed."""
        return sum(parameter.status != "fixed" for parameter in self.estimates.parameters)

    @property
    def bic(self) -> float:
        """With steps as the observations."""
        return bic(self.minus2loglik, self.parameter_count, self.observations)

    @property
    def zeroed(self) -> dict[str, int]:
        """The transitions fixed at zero, each with the steps that were left out for it."""
        kept = self.exits if ANY in self.sub.targets else (*self.sub.targets, ANY)
        return {self.sub.transition(to): n for to, n in self.exits.items() if to not in kept}

    @property
    def shrinkage(self) -> dict[str, float]:
        """By transition, for those that have a random effect."""
        shares = dict(zip(self.sub.targets, shrinkage(self.effects, self.sub.omega), strict=True))
        return {self.sub.transition(target): shares[target] for target in self.sub.varied}


@dataclass(frozen=True, eq=False)
class MarkovFit:
    """A fitted model, and the study that it was fitted to."""

    model: MarkovModel
    parts: Sequence[SubFit]
    study: Study
    inference: Inference = "robust"
    comparison: pd.DataFrame | None = None
    """Tests against another fit."""

    @property
    def minus2loglik(self) -> float:
        """The objective function value, summed over sub-models."""
        return sum(part.minus2loglik for part in self.parts)

    @property
    def converged(self) -> bool:
        """Whether every search did."""
        return all(part.converged for part in self.parts)

    @property
    def observations(self) -> int:
        """The steps in the likelihood."""
        return sum(part.observations for part in self.parts)

    @property
    def parameter_count(self) -> int:
        """Those that were not fixed."""
        return sum(part.parameter_count for part in self.parts)

    @property
    def bic(self) -> float:
        """With steps as the observations."""
        return bic(self.minus2loglik, self.parameter_count, self.observations)

    @property
    def parameters(self) -> pd.DataFrame:
        """The rows of `parameters.csv`."""
        table = parameter_table(each for part in self.parts for each in part.estimates.parameters)
        robust = {name: error.robust_se for name, error in self._errors.items()}
        return table.assign(robust_se=table["name"].map(robust).astype(float))

    @property
    def _errors(self) -> dict[str, EffectError]:
        return {name: each for part in self.parts for name, each in part.estimates.errors.items()}

    @property
    def submodels(self) -> pd.DataFrame:
        """A row per sub-model."""
        rows = [
            {
                "submodel": part.sub.name,
                "status": part.status,
                "steps": part.observations,
                "exits": part.exits[ANY] - sum(part.zeroed.values()),
                "steps_left_out": sum(part.zeroed.values()),
                "parameters": part.parameter_count,
                "minus2loglik": part.minus2loglik,
                "bic": part.bic,
                "condition_number": part.estimates.condition_number,
            }
            for part in self.parts
        ]
        return pd.DataFrame(rows)

    @property
    def zeroed(self) -> dict[str, int]:
        """The transitions fixed at zero, each with the steps that were left out for it."""
        return {name: count for part in self.parts for name, count in part.zeroed.items()}

    @property
    def shrinkage(self) -> dict[str, float]:
        """Of each random effect."""
        return {name: share for part in self.parts for name, share in part.shrinkage.items()}

    @property
    def inflation(self) -> dict[str, float]:
        """Each covariate effect's robust variance over the model's own."""
        return {name: error.inflation for name, error in self._errors.items()}

    @property
    def random_effects(self) -> pd.DataFrame:
        """The empirical Bayes estimates, by subject; NaN for one who was never in the stage."""
        names = self.study.subject_names
        columns = {
            part.sub.transition(target): pd.Series(column, part.subjects)
            for part in self.parts
            for target, column in zip(part.sub.targets, part.effects.T, strict=True)
            if target in part.sub.varied
        }
        return pd.DataFrame({"subject": pd.Series(names), **columns})

    @property
    def selection(self) -> pd.DataFrame:
        """Each step of covariate selection."""
        rows = [asdict(decision) for part in self.parts for decision in part.decisions]
        return pd.DataFrame(rows, columns=[field.name for field in fields(SelectionStep)])

    @property
    def effects(self) -> pd.DataFrame:
        """Each covariate effect as an odds ratio, with its interval and its test.

        `p_adjusted` allows for the other effects, and is never below the p that selected one.
        """
        table, errors = self.parameters, self._errors
        table = table[table["name"].str.contains(":")].reset_index(drop=True)
        df = np.array([errors[name].df if name in errors else np.inf for name in table["name"]])
        tests = TTests(table["estimate"].to_numpy(float), table["se"].to_numpy(float), df)
        logs = {"odds_ratio": tests.estimate, "lower": tests.lower, "upper": tests.upper}
        selected = {
            f"{step.transition}:{effect}": step.p
            for part in self.parts
            for step in part.decisions
            for effect in step.effect.split(" + ")
        }
        least = table["name"].map(selected).to_numpy(float, na_value=0.0)
        return table[["name"]].assign(
            **{name: np.exp(values.clip(max=700)) for name, values in logs.items()},
            p=tests.p,
            p_adjusted=np.maximum(holm(tests.p), least),
            status=table["status"],
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables that the model has, by file name."""
        absent = {"comparison": self.comparison is None, "random_effects": not self.shrinkage}
        return {name: getattr(self, name) for name in FIT_TABLES if not absent.get(name)}

    def warnings(self) -> list[str]:
        """Return a sentence for each way in which the estimates are not ordinary ones."""
        sound = [part.estimates for part in self.parts if part.status == "estimated"]
        return self.model_warnings() + parameter_warnings(
            parameter_table(each for part in sound for each in part.parameters)
        )

    def model_warnings(self) -> list[str]:
        """Return the warnings about whole sub-models, which carry over to any use of the fit."""
        warnings = []
        for part in self.parts:
            if part.status == "too little data":
                warnings.append(
                    f"Too little data for the sub-model {part.sub.name}: it has "
                    f"{part.exits[ANY]} of the {FEWEST_EXITS} exits needed. Its probabilities are "
                    "plain frequencies, without errors or effects."
                )
            elif part.status == "not converged":
                warnings.append(
                    f"The sub-model {part.sub.name} did not converge, so its values are not "
                    "estimates. Try a simpler model."
                )
        if len(self.study.subject_names) == 1 and self.inference == "robust":
            warnings.append(ONE_SUBJECT)
        if len(self.study.subject_names) < FEWEST_SUBJECTS:
            warnings.append(f"There are no random effects, which need {FEWEST_SUBJECTS} subjects.")
        return warnings
