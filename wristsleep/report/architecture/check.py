"""The report of `architecture check`."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from wristsleep.dynamics.architecture.checks import ExternalValidation, MarkovCheck, within_band
from wristsleep.report.architecture import figures
from wristsleep.report.architecture.fit import cautions, model_sections
from wristsleep.report.estimates import exclusion_blocks
from wristsleep.report.page import Block, Facts, Figure, Page, Section, Text, number
from wristsleep.report.tables import shown

_EXTERNAL = {
    "robust": "As in Table III. p tests whether these people differ from those first fitted, by "
    "Rao and Scott's test, and allows for the stored parameters being estimates.",
    "paper": "As in Table III. The paper's likelihood-ratio test takes the stored parameters as "
    "exact and the steps as independent, so it finds differences too often.",
}


def check_lead(check: MarkovCheck, warnings: Sequence[str]) -> list[Block]:
    """Return the headline figures, and what the reader must know before any other."""
    outside = f"{len(check.outside_range)} of {len(check.endpoints)}"
    facts = Facts(
        [
            ("Validation", "External" if check.external else "Internal"),
            ("Simulated studies", number(len(check.deviations)), f"{check.refits:,} refitted"),
            ("Endpoints outside the range", outside),
            ("Frequencies within the band", number(within_band(check.frequencies), ".0%")),
            ("Profiles within the band", number(within_band(check.profiles), ".0%")),
        ]
    )
    return [facts, *exclusion_blocks(check.study.left_out), *cautions(check.study, warnings)]


def check_page(
    check: MarkovCheck, source: str, fitted_medians: Mapping[str, float], warnings: Sequence[str]
) -> Page:
    """Return the report. `fitted_medians` are the endpoints of the study that was fitted."""
    frequencies = Figure(
        "visual_predictive_check",
        figures.frequency_bands(check.frequencies),
        "The share of the steps out of a stage that enter each stage and, in the last row, the "
        "share of epochs in each stage. Each panel has its own scale. After Figure 4.",
    )
    external = list(_external(check.external, fitted_medians)) if check.external else []
    sections = [
        Section("Simplified posterior predictive check", list(_endpoints(check))),
        Section("Visual predictive check", [frequencies]),
        Section("Visual estimation check", list(_estimation(check))),
        Section("External validation", external),
        *model_sections(check.model, check.study),
    ]
    return Page(
        "Checks of a sleep architecture model", sections, source, check_lead(check, warnings)
    )


def _endpoints(check: MarkovCheck) -> Iterator[Block]:
    yield Figure(
        "posterior_predictive_check",
        figures.endpoint_deviations(check.deviations),
        "Each simulated study's median against the observed one: quartiles and whole range. "
        "After Figure 3 of Bizzotto et al. 2011.",
    )
    yield shown(
        check.endpoints,
        "Medians over nights, with the middle 95% of the simulated studies. LPS is the latency to "
        "10 minutes of unbroken sleep, and WASO all wake after it. t is time in a stage and mean "
        "its mean bout, in minutes; n counts entries; SE1 to SE4 are sleep efficiency (%) in each "
        "2 hours. AW, ST1, ST2 and SWS are Wake, N1, N2 and Deep.",
    )


def _estimation(check: MarkovCheck) -> Iterator[Block]:
    if failed := [f"{name} ({count})" for name, count in check.failed_refits.items() if count]:
        yield Text(
            "Refits that did not converge or had too little data are in no band: "
            f"{', '.join(failed)}.",
            "warning",
        )
    if len(check.profiles):
        yield Figure(
            "visual_estimation_check",
            figures.profile_bands(check.profiles),
            "Profiles estimated from this study (lines), against those estimated from studies "
            "simulated from the model (bands). Each panel has its own scale. After Figure 5.",
        )


def _external(external: ExternalValidation, fitted_medians: Mapping[str, float]) -> Iterator[Block]:
    yield Text(
        "These are not the nights that the model was fitted to. The checks above use the stored "
        "parameters; here they are compared with parameters estimated afresh."
    )
    yield from (Text(warning, "warning") for warning in external.refitted.model_warnings())
    yield shown(
        external.objectives,
        _EXTERNAL[external.refitted.inference],
    )
    observed = external.endpoints.set_index("endpoint")["observed"]
    dots = (pd.Series(fitted_medians, dtype=float) - observed) / observed.where(observed != 0)
    yield Figure(
        "external_predictive_check",
        figures.endpoint_deviations(external.deviations, dots),
        "The posterior predictive check of the refitted model. After Figure 6.",
    )
    if len(effects := external.random_effects):
        yield shown(
            effects,
            "The empirical Bayes estimates of this study's subjects. Under a model that suits "
            "them their mean is near zero.",
        )
