"""What `fragmentation.fit` and `fragmentation.check` return."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from wristsleep.dynamics.fragmentation.checks import HiddenMarkovCheck
from wristsleep.dynamics.fragmentation.results import HiddenMarkovResult
from wristsleep.pipeline.fragmentation.storage import fitted_values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wristsleep.report.page import Page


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
