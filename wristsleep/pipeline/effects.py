"""`effects`: each sleep measure's difference between groups or conditions."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import pandas as pd

from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.core.trial import CLOCK_MEASURES, TrialColumns
from wristsleep.dynamics.effects.design import TrialDesign
from wristsleep.dynamics.effects.results import EffectEstimates, StandardErrors
from wristsleep.dynamics.terms import names_of
from wristsleep.io.nights.trial import read_trial
from wristsleep.io.tables.reader import Table, open_table, source_name
from wristsleep.measures.sleep import MEASURES
from wristsleep.pipeline.arguments import ReadingOptions, public, settings_with
from wristsleep.pipeline.fidelity import fidelities
from wristsleep.pipeline.fits import write_analysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wristsleep.report.page import Page

logger = logging.getLogger(__name__)

_PHYSIOLOGY = ("hr_mean_bpm", "hr_lowest_bpm", "rmssd_ms", "breaths_per_min")
_USUAL = (*(name for name in MEASURES if name != "unscored_min"), *CLOCK_MEASURES, *_PHYSIOLOGY)


class EffectsResult(EffectEstimates):
    """What `effects` returns: the tables `effects`, `arms` and `subject_means`, and the design."""

    def plot(self) -> "Figure":
        """Draw the forest plot."""
        from wristsleep.report.effects import figures

        return figures.forest.figure(self)

    def page(self) -> "Page":
        """Return the report."""
        from wristsleep.report.effects.pages import effects_page

        return effects_page(self)

    def _repr_html_(self) -> str:
        from wristsleep.report.effects.pages import effects_view

        return effects_view(self)


@public
def effects(
    nights: Path | str | pd.DataFrame,
    output: Path | str | None = None,
    *,
    by: str,
    measures: str | Iterable[str] = (),
    primary: str | None = None,
    control: str | float | None = None,
    dose: bool | None = None,
    subject: str | None = None,
    period: str | None = None,
    baseline: str | None = None,
    covariates: str | Iterable[str] = (),
    inference: StandardErrors = "auto",
    model: Model | Path | str | None = None,
    report: bool = True,
    settings: Settings | None = None,
    **options: Unpack[ReadingOptions],
) -> EffectsResult:
    """Estimate each sleep measure's difference between the arms of a study.

    Parallel groups, crossovers and several nights a person are recognised. Where some nights also
    have PSG, the estimate is of the effect by PSG (prediction-powered inference).

    Parameters
    ----------
    nights : path or DataFrame
        `nights.csv` or the folder that holds it, any table with a row per night, or an epoch table.
    output : path, optional
        The folder for `effects.csv`, the other tables and the report.
    by : str
        The column that holds each night's arm or dose.
    measures : str or list of str, optional
        The columns to compare. The default is every sleep measure.
    primary : str, optional
        The measure whose p values are adjusted apart from the others'.
    control : str or float, optional
        The arm that the others are compared with. The default is "placebo", "control", "sham",
        "baseline" or the like, or else the first in order.
    dose : bool, optional
        Whether the numbers in `by` are doses, with one slope, or the names of arms. By default
        three or more numbers are doses, unless they count from 0 or 1.
    subject : str, optional
        The column that says whose each night is, if it is not called `subject`.
    period : str, optional
        The column that holds a crossover's period, or a night's order. Each value gets an effect.
    baseline : str, optional
        The nights before treatment, as "visit=1" or "night=1,2". Each subject's mean over them is
        adjusted for. By default they are those with "baseline", "pre" or the like in some column;
        "none" turns that off.
    covariates : str or list of str, optional
        Columns to adjust for: a slope for numbers, and effects for categories.
    inference : {"auto", "robust", "model"}
        Cluster-robust errors, or the mixed model's own, as R's lmerTest gives them. "auto" takes
        the model's in a crossover of over two nights a person, unless people respond differently.
    model : Model or path, optional
        The model that staged the nights, if it is not the bundled one and its `run.json` is not
        beside the table. Its validation says how much of a true difference each measure keeps.
    report : bool
        Write `report.html`.
    settings : Settings, optional
        What differs from the defaults.
    **options
        `config`, `quiet` and the reading options.

    Returns
    -------
    EffectsResult
        Its `effects` has a row for each measure and contrast, and `design` names the design.

    Examples
    --------
    >>> import pandas as pd
    >>> nights = pd.DataFrame({"subject": list("AABBCCDD"), "arm": ["placebo", "drug"] * 4})
    >>> nights["tst_min"] = [400, 421, 362, 390, 455, 466, 380, 400]
    >>> result = wristsleep.effects(nights, by="arm")
    >>> result.design
    'crossover'
    >>> result.effects[["measure", "contrast", "estimate", "lower", "upper"]].round(1)
       measure        contrast  estimate  lower  upper
    0  tst_min  drug - placebo      20.0    8.9   31.1
    """
    settings = settings_with(settings, options)
    if not isinstance(nights, pd.DataFrame) and Path(nights, "nights.csv").is_file():
        nights = Path(nights, "nights.csv")
    chosen = names_of(measures)
    if chosen and primary is not None:
        chosen = names_of([primary, *chosen])
    asked = TrialColumns(by, subject or "", chosen, period, names_of(covariates), primary=primary)
    with write_analysis(
        output,
        "effects",
        inputs=[nights, model],
        tables=EffectsResult.TABLES,
        report=report,
        summary="effects.json",
    ) as write:
        data, columns = read_trial(
            _table_of_nights(nights, asked, settings), asked, _USUAL, baseline
        )
        arm = control if control is None or isinstance(control, str) else f"{control:.12g}"
        trial = TrialDesign.of(data, columns, arm, dose)
        stagers = trial.data.stagers[trial.treated].tolist()
        kept = fidelities(stagers, columns.measures, nights, model)
        result = EffectsResult.of(trial, kept, inference, named=bool(chosen))
        for caution in result.cautions:
            logger.warning("%s", caution)
        named = {"columns": columns, "control": trial.arms[0], "dose": trial.dose is not None}
        write(result, {**named, "reading": settings.reading})
    return result


def _table_of_nights(
    source: Path | str | pd.DataFrame, asked: TrialColumns, settings: Settings
) -> Table:
    """Open a table of nights, or make one from hypnograms."""
    if isinstance(source, pd.DataFrame) or not Path(source).is_dir():
        table = open_table(source, settings.reading, ("subject", "recording", "stage", asked.by))
        if not _holds_epochs(table, asked.measures):
            return table
    from wristsleep.pipeline.summarize import summarize

    table = open_table(summarize(source, settings=settings), settings.reading, ())
    return replace(table, name=source_name(source))


def _holds_epochs(table: Table, measures: Sequence[str]) -> bool:
    """In a table of nights, `stage` is a covariate, such as the stage of a disease."""
    return bool(table.find("stage")) and not any(map(table.find, (*MEASURES, *measures)))
