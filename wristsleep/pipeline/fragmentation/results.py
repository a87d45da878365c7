"""What `fragmentation.fit` and `fragmentation.check` return."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from wristsleep.core.fidelity import CANNOT_TELL
from wristsleep.dynamics.estimation import parameter_table, parameter_warnings
from wristsleep.dynamics.fragmentation.checks import HiddenMarkovCheck
from wristsleep.dynamics.fragmentation.decoding import decode
from wristsleep.dynamics.fragmentation.fitting import HiddenMarkovFit
from wristsleep.dynamics.fragmentation.results import Fitted, HiddenMarkovResult
from wristsleep.dynamics.fragmentation.treatments import (
    NO_CHANGE,
    treatment_effects,
    treatment_groups,
    typical_course,
)
from wristsleep.dynamics.inference import ONE_SUBJECT, Inference
from wristsleep.pipeline.fragmentation.storage import fitted_values
from wristsleep.pipeline.fragmentation.tables import BlockStudy, states_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wristsleep.report.page import Page

logger = logging.getLogger(__name__)


class FragmentationFit(HiddenMarkovResult):
    """A fitted hidden Markov model. Its tables are attributes, named as their files are."""

    def summary(self) -> dict[str, object]:
        """Return the keys of `fit.json`."""
        return {
            "minus2loglik": self.minus2loglik,
            "bic": self.bic,
            "converged": self.converged,
            "drug_effect": self.drug_effect,
            "boundary": self.boundary,
            "recordings": self.recordings,
            "subjects": self.subjects,
            "blocks": self.blocks,
            "unscored_blocks": self.unscored_blocks,
            "predicted_stages": self.predicted_stages,
            "left_out": self.left_out,
            "caution": self.caution,
            **fitted_values(self.fitted),
        }

    def page(self) -> "Page":
        """Return the report."""
        from wristsleep.report.fragmentation.pages import fit_page

        return fit_page(self)

    def plot(self) -> "Figure":
        """Draw a typical subject's chances of falling asleep and of waking, by group."""
        from wristsleep.report.fragmentation.figures import transition_probability

        return transition_probability.figure(self.typical_course)

    def _repr_html_(self) -> str:
        from wristsleep.report.fragmentation.pages import fit_lead
        from wristsleep.report.page import notebook_view

        return notebook_view(*fit_lead(self))


@dataclass(frozen=True, eq=False)
class FragmentationCheck(HiddenMarkovCheck):
    """A hidden Markov model against a study. Its tables are attributes, named as their files."""

    predicted_stages: bool

    def page(self) -> "Page":
        """Return the report."""
        from wristsleep.report.fragmentation.pages import check_page

        return check_page(self, self.predicted_stages)

    def plot(self) -> "Figure":
        """Draw the share of blocks awake against the simulated band, by group."""
        from wristsleep.report.fragmentation.figures import wake_frequency

        return wake_frequency.figure(self.wake_frequency)

    def _repr_html_(self) -> str:
        from wristsleep.report.fragmentation.pages import check_lead
        from wristsleep.report.page import notebook_view

        return notebook_view(*check_lead(self, self.predicted_stages))


def fit_result(
    best: HiddenMarkovFit,
    comparison: pd.DataFrame,
    study: BlockStudy,
    dose_columns: tuple[str | None, str | None],
    inference: Inference,
    hidden: str,
) -> FragmentationFit:
    """Make the tables of the best fit. `hidden` is the caution about predicted stages, if any."""
    design, groups = best.design, treatment_groups(best.design)
    decoded = decode(design, best.estimates.values)
    tried = comparison["drug_effect"].ne("none") & comparison["bic"].notna()
    treatments = treatment_effects(best.estimates, groups, max(int(tried.sum()), 1))
    if hidden:
        treatments["verdict"] = treatments["verdict"].replace(NO_CHANGE, CANNOT_TELL)
    if len(design.subjects) == 1 and inference == "robust":
        logger.warning(ONE_SUBJECT)
    if design.model.start == "estimated":
        logger.info("The chance that a recording starts awake is estimated (see --start).")
    for warning in parameter_warnings(parameter_table(best.parameters)):
        logger.warning("%s", warning)
    effects = pd.DataFrame({"subject": design.subjects}).assign(
        eta_u=decoded.effects[:, 0], eta_v=decoded.effects[:, 1]
    )
    return FragmentationFit(
        minus2loglik=best.minus2loglik,
        bic=best.bic,
        converged=best.converged,
        drug_effect=design.model.drug_effect,
        boundary=[each.name for each in best.parameters if each.status == "boundary"],
        recordings=len(design.occasions),
        subjects=len(design.subjects),
        blocks=int(design.scored.sum()),
        unscored_blocks=int((~design.scored).sum()),
        predicted_stages=bool(study.stagers),
        inference=inference,
        left_out=study.left_out,
        caution=hidden,
        parameters=parameter_table(best.parameters),
        comparison=comparison,
        treatment_effects=treatments,
        typical_course=typical_course(best.estimates, groups),
        subject_effects=effects if design.model.random_effects else effects[:0],
        states=states_table(decoded),
        fitted=Fitted(best.estimates, design.occasions, dose_columns),
        decoded=decoded,
    )
