"""What `architecture.fit` and `architecture.check` return."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from wristsleep.dynamics.architecture.checks import MarkovCheck
from wristsleep.dynamics.architecture.endpoint_effects import endpoint_effects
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
    caution: str
    """What stands in place of "no change", if these stages cannot show one."""
    reported: bool
    """Whether `tables` has `endpoint_effects`, whose simulations take some seconds."""

    @cached_property
    def endpoint_effects(self) -> pd.DataFrame:
        """Each covariate's effect in minutes of sleep, wake and each stage, by simulation."""
        return endpoint_effects(self)

    def summary(self) -> dict[str, object]:
        """Return the keys of `fit.json`."""
        return {"caution": self.caution, **fit_values(self)}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables, by file name."""
        tables = super().tables()
        return {**tables, "endpoint_effects": self.endpoint_effects} if self.reported else tables

    def page(self) -> "Page":
        """Return the report."""
        from wristsleep.report.architecture.fit import fit_page

        return fit_page(self, self.source, self.endpoint_effects, self.caution)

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

        return notebook_view(*fit_lead(self, self.endpoint_effects, self.caution))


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
