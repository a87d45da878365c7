"""The reports of `variability icc` and `variability trend`."""

import math

import pandas as pd

from wristsleep.dynamics.variability.icc import nights_needed
from wristsleep.dynamics.variability.results import IccEstimates, TrendEstimates, VarianceComponents
from wristsleep.dynamics.variability.trend import WITH_BASELINE
from wristsleep.report.estimates import estimates_blocks, interval_if_any
from wristsleep.report.page import (
    PREDICTED_STAGES,
    Block,
    Facts,
    Figure,
    Page,
    PageTable,
    Section,
    Text,
    notebook_view,
    number,
)
from wristsleep.report.tables import TableLayout, laid_out, p_phrase, value
from wristsleep.report.variability import figures

_PREDICTED = Text(
    "A stager's errors can repeat within a person and pass for a trait, or vary from night to "
    "night and hide one.",
    "note",
)
_AS_PUBLISHED = Text(
    "These are Van Dongen's own tests and intervals (--inference paper). They take the model at "
    "its word, so they find differences more often than their p values say.",
    "warning",
)
_NEEDED: TableLayout = {
    "Reliability": value("reliability"),
    "Nights": lambda row: _nights(row["nights"]),
    "Fewest": lambda row: _nights(row["fewest"]),
    "Most": lambda row: _nights(row["most"]),
}


def icc_page(result: IccEstimates) -> Page:
    """Return the report of `icc`."""
    return _page("Individual differences in", result, _icc_facts(result), _icc(result))


def trend_page(result: TrendEstimates) -> Page:
    """Return the report of `trend`."""
    return _page("Individual trends in", result, _trend_facts(result), _trend(result))


def icc_view(result: IccEstimates) -> str:
    """Return the headline figures and the estimates, for a notebook."""
    return notebook_view(_icc_facts(result), *estimates_blocks(result.parameters))


def trend_view(result: TrendEstimates) -> str:
    """Return the headline figures and the estimates, for a notebook."""
    return notebook_view(_trend_facts(result), *estimates_blocks(result.parameters))


def _page(title: str, result: VarianceComponents, facts: Facts, sections: list[Section]) -> Page:
    lead: list[Block] = [facts]
    if result.predicted_stages:
        lead += [PREDICTED_STAGES, _PREDICTED]
    if not math.isnan(result.share_kept):
        kept = f"In its validation, the model kept {result.share_kept:.0%} of a true difference."
        lead.append(Text(kept, "note"))
    if result.caution:
        lead.append(Text(result.caution, "warning"))
    if result.inference == "paper":
        lead.append(_AS_PUBLISHED)
    if result.left_out:
        causes = "; ".join(f"{cause}, {count:,}" for cause, count in result.left_out.items())
        lead.append(Text(f"Rows left out: {causes}.", "note"))
    subtitle = f"{result.observations:,} values from {result.subjects:,} subjects"
    return Page(f"{title} {result.value}", sections, subtitle, lead)


def _nights(count: float) -> str:
    return f"{count:,.0f}" if math.isfinite(count) else "no limit"


def _icc_facts(result: IccEstimates) -> Facts:
    fewest, most = map(_nights, result.nights_needed_interval)
    at_zero = "" if result.icc else " (on its boundary)"
    return Facts(
        [
            (
                "ICC",
                f"{result.icc:.3f}",
                f"95% interval {interval_if_any(*result.icc_interval, '.2f')}",
            ),
            ("Landis-Koch band", result.band),
            ("SD between subjects", number(result.variance_between**0.5) + at_zero),
            ("SD within subjects", number(result.variance_within**0.5)),
            (
                f"Nights for reliability {result.reliability:g}",
                _nights(result.nights_needed),
                f"95% interval {fewest} to {most}",
            ),
        ]
    )


def _icc(result: IccEstimates) -> list[Section]:
    tests = f"F({result.f_df[0]}, {result.f_df[1]}) = {result.f:.2f}, {p_phrase(result.f_p)}."
    if result.icc:
        tests += f" Van Dongen's Wald Z = {result.wald_z:.2f}, one-sided {p_phrase(result.wald_p)}."
    lower, upper = result.icc_interval
    needed = pd.DataFrame(
        [
            (target, *(nights_needed(icc, target) for icc in (result.icc, upper, lower)))
            for target in sorted({0.7, 0.8, 0.9, result.reliability})
        ],
        columns=["reliability", "nights", "fewest", "most"],
    )
    shown = laid_out(needed, _NEEDED)
    each = "Each subject's values before any adjustment, in order of their means (bars)."
    curve = "The reliability of the mean of several nights, with its 95% interval."
    return [
        Section(
            "Variance components",
            [
                *estimates_blocks(result.parameters, "Estimates by REML."),
                Text(f"Is the variance between subjects above zero? {tests}"),
                Figure("subjects", figures.subjects(result), each),
            ],
        ),
        Section(
            "Nights for a reliable personal mean",
            [
                PageTable("nights_needed", needed, "At the ICC and its 95% limits.", shown=shown),
                Figure("reliability", figures.reliability(result), curve),
            ],
        ),
    ]


def _trend_facts(result: TrendEstimates) -> Facts:
    limits = interval_if_any(*result.theta_interval, ".2f")
    status = f"95% interval {limits}" if limits else result.parameters["status"][0]
    facts = [
        ("theta", f"{result.theta:.3f}", status),
        ("SD of slopes", number(result.variance_between**0.5)),
        ("Residual SD", number(result.variance_within**0.5)),
        ("-2 log L", f"{result.minus2loglik:.2f}"),
    ]
    tests = ("cluster-robust test", "F test")
    if result.inference == "paper":
        tests = ("likelihood-ratio test", "one-sided Wald test")
    if len(result.conditions) > 1:
        facts.append(("Equal mean slopes", p_phrase(result.conditions_p), tests[0]))
    facts.append(("Equal slopes for all subjects", p_phrase(result.differences_p), tests[1]))
    return Facts(facts)


def _trend(result: TrendEstimates) -> list[Section]:
    ahead = result.forecasts.dropna()
    covered = ahead["observed"].between(ahead["lower"], ahead["upper"]).mean()
    exact = "Exact maximum likelihood. " + (
        "The errors of slopes and variances take theta as known."
        if result.inference == "paper"
        else "The intervals of slopes allow for the doubt about theta."
    )
    table_1 = (
        "The slopes B by the standard two-stage method (STS), REML and the nonlinear mixed model "
        "(NMEM), as in Table I of Van Dongen et al. (2004). The first two take theta from a grid."
    )
    if WITH_BASELINE in result.trend.methods:
        table_1 += (
            f" {WITH_BASELINE}, the fit above, adds the error that one baseline gives every change."
        )
    curves = "Changes (grey), and each condition's mean curve with the range of 95% of subjects."
    forecasts = (
        "Each change (dots) against its forecast from the subject's earlier ones (line and 95% "
        "band), for subjects from the lowest to the highest slope."
    )
    return [
        Section(
            "The fit",
            [
                *estimates_blocks(result.parameters, exact),
                Figure("curves", figures.curves(result), curves),
            ],
        ),
        Section(
            "The methods",
            [
                PageTable("", result.methods, table_1),
                Figure("methods", figures.methods(result), "The profile of theta, and shrinkage."),
            ],
        ),
        Section(
            "Forecasts",
            [
                Figure("forecasts", figures.forecasts(result), forecasts),
                Text(
                    f"{covered:.0%} of the changes lie within the interval forecast for them. The "
                    "population's parameters were fitted to these same subjects. forecasts.csv "
                    "holds every forecast."
                ),
            ],
        ),
    ]
