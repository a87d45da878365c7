"""What `architecture.fit` and `architecture.check` return."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from wristsleep.dynamics.architecture.checks import MarkovCheck
from wristsleep.dynamics.architecture.results import MarkovFit
from wristsleep.pipeline.architecture.storage import StoredModel, fit_values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wristsleep.report.page import Page


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ArchitectureFit(MarkovFit):
    """A fitted Markov chain. Its tables are attributes, named as their files are."""

    source: str
    """The name of the epoch table."""

    def summary(self) -> dict[str, object]:
        """Return the keys of `fit.json`."""
        return fit_values(self)

    def page(self) -> "Page":
        """Return the report."""
        from wristsleep.report.architecture.fit import fit_page

        return fit_page(self, self.source)

    def plot(self) -> "Figure":
        """Draw the typical person's transition probabilities over the night."""
        from wristsleep.report.architecture.figures import typical_profiles

        return typical_profiles.figure(self.model, self.study)

    def __repr__(self) -> str:
        size = f"{len(self.study.nights)} nights, {self.parameter_count} parameters"
        return f"<ArchitectureFit: {size}, -2 log L {self.minus2loglik:.2f}>"

    def _repr_html_(self) -> str:
        from wristsleep.report.architecture.fit import fit_lead
        from wristsleep.report.page import notebook_view

        return notebook_view(*fit_lead(self))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ArchitectureCheck(MarkovCheck):
    """A Markov chain against a study. Its tables are attributes, named as their files are."""

    source: str
    """The name of the epoch table."""
    stored: StoredModel

    def page(self) -> "Page":
        """Return the report."""
        from wristsleep.report.architecture.check import check_page

        return check_page(self, self.source, self.stored.medians, self.stored.warnings)

    def plot(self) -> "Figure":
        """Draw how far the simulated studies' endpoints lie from the observed ones."""
        from wristsleep.report.architecture.figures import endpoint_deviations

        return endpoint_deviations.figure(self.deviations)

    def __repr__(self) -> str:
        outside = f"{len(self.outside_range)} of {len(self.endpoints)}"
        return f"<ArchitectureCheck: {outside} endpoints outside the simulated range>"

    def _repr_html_(self) -> str:
        from wristsleep.report.architecture.check import check_lead
        from wristsleep.report.page import notebook_view

        return notebook_view(*check_lead(self, self.stored.warnings))
