"""From the user's tables to the fragmentation model's blocks, and back."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.errors import UsageError, WristsleepError, naming
from wristsleep.core.limits import MAX_EPOCH_S
from wristsleep.core.settings import Settings
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.dynamics.fragmentation.blocks import (
    CONCENTRATION,
    ROUNDING,
    Occasion,
    wake_per_block,
)
from wristsleep.dynamics.fragmentation.decoding import Decoded
from wristsleep.dynamics.fragmentation.design import BlockDesign
from wristsleep.dynamics.fragmentation.exposure import (
    ExposureSource,
    Pharmacokinetics,
    Profile,
    Profiles,
    latest_dose,
)
from wristsleep.dynamics.fragmentation.model import HiddenMarkovModel
from wristsleep.dynamics.terms import require_one_spelling
from wristsleep.io.nights import dosing
from wristsleep.io.nights.reader import EpochSource
from wristsleep.io.nights.wake_tables import WakeTable, WakeTrace, read_wake
from wristsleep.io.tables.reader import TableSource
from wristsleep.pipeline.usable_nights import stager_of, usable_nights

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class BlockStudy:
    """A table, cut into blocks."""

    name: str
    occasions: list[Occasion]
    stagers: list[str]
    """Of the recordings that a model staged."""
    left_out: dict[str, int]

    def own_exposure(self) -> ExposureSource:
        """Return what drives a drug effect when no concentrations are given beside the table."""
        if CONCENTRATION in self.occasions[0].columns:
            return "column"
        logger.info("No concentrations are given, so the dose itself drives the drug effect.")
        return "dose"


def read_study(
    source: EpochSource,
    settings: Settings,
    model: HiddenMarkovModel,
    dose_columns: tuple[str | None, str | None],
    with_concentration: bool,
) -> BlockStudy:
    """Read a table, with the covariates that the model names and any doses."""
    table, left_out = _valid(read_wake(source, settings.reading), settings)
    covariates = {
        name: dosing.complete_column(table, str(dosing.header_of(table, name)))
        for name in model.covariates
    }
    header = with_concentration and dosing.header_of(table, CONCENTRATION, required=False)
    measured = dosing.column(table, header, numeric=True) if header else None
    doses = _doses(
        table, dose_columns, model.placebo or model.drug_effect != "none", settings.reading
    )
    occasions = []
    for number, trace in enumerate(table.traces):
        wake_min = _blocks(table, trace, model.block_min)
        if np.isnan(wake_min).all():
            continue
        minute = model.block_min * np.arange(len(wake_min))
        steps = (60 * minute / trace.step_s + ROUNDING).astype(np.intp)
        columns = {
            name: dosing.in_force(given[number], steps) for name, given in covariates.items()
        }
        if measured:
            columns[CONCENTRATION] = _sampled(table, trace, measured[number], doses[number], minute)
        own = trace.recording, trace.subject, wake_min, doses[number], columns
        occasions.append(Occasion(*own, trace.period, trace.start_s, trace.clock))
    empty = f"unscored, or shorter than one block of {model.block_min:g} min"
    if not occasions:
        raise WristsleepError(f"{table.name}: every recording is {empty}.")
    with naming(table.name):
        require_one_spelling(each.subject for each in occasions)
    if len(occasions) < len(table.traces):
        logger.warning("Left out %d recordings: %s.", len(table.traces) - len(occasions), empty)
    stagers = [stager_of(trace.columns, trace.predicted) for trace in table.traces]
    return BlockStudy(table.name, occasions, list(filter(None, stagers)), left_out)


def _valid(table: WakeTable, settings: Settings) -> tuple[WakeTable, dict[str, int]]:
    with naming(table.name):
        nights, left_out = usable_nights(
            [t.night for t in table.traces if t.night], settings.periods
        )
    kept = {None, *nights}
    return replace(table, traces=[each for each in table.traces if each.night in kept]), left_out


def exposure_source(
    pk: Mapping[str, float] | None, concentrations: TableSource | None, settings: ReadingSettings
) -> ExposureSource | None:
    """Return the concentrations that are given beside the study, if any."""
    if concentrations is None:
        return pharmacokinetics(pk) if pk else None
    if pk:
        raise UsageError("Give either --pk or --concentrations.")
    by, samples = dosing.read_concentrations(concentrations, settings)
    profiles = {
        key: Profile(*(tuple(each.tolist()) for each in pair)) for key, pair in samples.items()
    }
    if by == "recording":
        return Profiles("recording", profiles)
    return Profiles("dose", {f"{amount:.12g}": profile for amount, profile in profiles.items()})


def pharmacokinetics(pk: Mapping[str, float]) -> Pharmacokinetics:
    """Return the model that `--pk` describes."""
    try:
        return Pharmacokinetics(**{name.lower(): value for name, value in pk.items()})
    except TypeError:
        raise UsageError(
            "--pk takes ka, cl and v, and for two compartments q and v2, as in ka=3,cl=1.5,v=5."
        ) from None


def states_table(decoded: Decoded) -> pd.DataFrame:
    """Return the rows of `states.csv`."""
    design = decoded.design
    seconds = np.split(60 * design.minute, design.starts[1:])
    times = [
        each.clock.format(each.start_s + own)
        for each, own in zip(design.occasions, seconds, strict=True)
    ]
    numeric = all(each.dtype.kind == "f" for each in times)
    return _keys(design, "recording", "subject", "period").assign(
        time=np.concatenate(times, dtype=None if numeric else object),
        wake_min=design.wake_min.round(6),
        observed=_labels(design.awake).where(design.scored, Stage.UNSCORED.label),
        state=_labels(decoded.path),
        p_wake=decoded.p_wake.round(4),
    )


def simulated_table(design: BlockDesign, states: Bools, awake: Bools) -> pd.DataFrame:
    """Return a simulated study as a table that `fit` reads."""
    model, table = design.model, _keys(design, "recording", "subject")
    table["time"] = (60 * design.minute).round(6)
    if 60 * model.block_min <= MAX_EPOCH_S:
        table["stage"] = _labels(awake)
    else:
        table["wake_min"] = model.block_min * awake
    table["hidden_state"] = _labels(states)
    if any(each.doses for each in design.occasions):
        minutes = np.split(design.minute, design.starts[1:])
        amounts, times = np.hstack(list(map(_dosing, design.occasions, minutes)))
        table["dose"], table["dose_time"] = amounts, (60 * times).round(6)
    if model.drug_effect != "none" and model.exposure != "dose":
        table[CONCENTRATION] = design.exposure.plasma
    return table.assign(**{name: design.column(name) for name in model.covariates})


def _dosing(occasion: Occasion, minute: Floats) -> Floats:
    """Return the amount and the time of the latest dose, or before any dose of the first."""
    minute = np.maximum(minute, occasion.doses[0][0])
    since, amounts = latest_dose(occasion.doses, minute)
    return np.array([amounts, minute - since])


def _keys(design: BlockDesign, *names: str) -> pd.DataFrame:
    each = {name: [getattr(occasion, name) for occasion in design.occasions] for name in names}
    return pd.DataFrame(each).take(design.occasion).reset_index(drop=True)


def _labels(awake: Bools) -> pd.Series:
    labels = pd.Series([Stage.SLEEP.label, Stage.WAKE.label])
    return labels.take(awake.astype(int)).reset_index(drop=True)


def _doses(
    table: WakeTable, names: tuple[str | None, str | None], needed: bool, settings: ReadingSettings
) -> list[dosing.Schedule]:
    """A model that does not use the doses only draws by them, and so can do without."""
    amounts = dosing.header_of(table, names[0] or "dose", required=bool(names[0]))
    times = dosing.header_of(table, names[1] or "dose_time", required=bool(names[1]))
    try:
        if amounts or times:
            return dosing.read_doses(table, amounts, times, settings)
    except WristsleepError:
        if needed or any(names):
            raise
    return [()] * len(table.traces)


def _blocks(table: WakeTable, trace: WakeTrace, block_min: float) -> Floats:
    steps = 60 * block_min / trace.step_s
    if steps < 1 - ROUNDING or (table.in_blocks and abs(steps - round(steps)) > ROUNDING):
        raise UsageError(
            f"{table.name}: recording '{trace.recording}' has a row every {trace.step_s / 60:g} "
            f"min, so --block-minutes must be that or a multiple of it, not {block_min:g}."
        )
    return wake_per_block(trace.awake, trace.step_s / 60, block_min)


def _sampled(
    table: WakeTable, trace: WakeTrace, given: dosing.Given, doses: dosing.Schedule, minute: Floats
) -> Floats:
    """Return the concentration at the start of each block, from samples at any of the steps."""
    steps, levels = given
    if (levels < 0).any():
        raise WristsleepError(f"{table.name}: '{trace.recording}' has a negative concentration.")
    if not len(steps):
        return np.full(len(minute), np.nan)
    first = doses[0][0] if doses else 0.0
    return Profile(tuple(steps * trace.step_s / 60 - first), tuple(levels))(minute - first)
