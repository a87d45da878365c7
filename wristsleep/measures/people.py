"""The rows of `people.csv`: each person's valid nights, summarised."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats
from wristsleep.core.covariates import column_names
from wristsleep.core.device_choice import of_chosen_device
from wristsleep.core.hypnogram import Covariates, Hypnogram
from wristsleep.core.settings.people import PeopleSettings
from wristsleep.core.stages import Stage
from wristsleep.core.validity import VALIDITY_COLUMNS, Validity, count_exclusions
from wristsleep.measures.regularity import EPOCHS_PER_DAY, sleep_regularity
from wristsleep.measures.timing import (
    CLOCK_TIMES,
    circular_difference_s,
    circular_mean_s,
    circular_sd_s,
    clock_seconds,
    clock_text,
)

_COUNTS = ("valid_nights", "invalid_nights", "left_out", "days")
_BY_DAY = ("tst_min", *CLOCK_TIMES)

PersonCell = str | float | None


@dataclass(frozen=True, eq=False)
class Wear:
    """One recording as one device saw it."""

    recording: str
    subject: str
    device: str = ""
    covariates: Covariates = field(default_factory=dict)
    hypnogram: Hypnogram | None = None
    """Day and night, in local time, and Unscored in periods that are not valid."""


def people_table(
    nights: pd.DataFrame, wears: Sequence[Wear], measures: Sequence[str], settings: PeopleSettings
) -> pd.DataFrame:
    """Return a row per subject, or subject and visit, from one device of each recording."""
    positions = defaultdict(list)
    for position, key in enumerate(zip(nights["recording"], nights["device"], strict=True)):
        positions[key].append(position)
    cells = zip(*(nights[name] for name in VALIDITY_COLUMNS), strict=True)
    validities = [Validity.from_cells(*row) for row in cells]
    values = {name: nights[name].to_numpy(float, na_value=np.nan) for name in measures}
    values |= {name: clock_seconds(nights[name]) for name in CLOCK_TIMES}
    free = nights["weekday"].isin(settings.free_days).where(nights["weekday"].notna())
    values["free"] = free.to_numpy(float)
    rows, traits = [], []
    for (subject, visit), own in _by_person(_one_device(nights, wears)).items():
        at = [position for wear in own for position in positions[wear.recording, wear.device]]
        own_values = {name: column[at] for name, column in values.items()}
        summary = _summary(own, [validities[position] for position in at], own_values)
        rows.append({"subject": subject, "visit": visit} | summary)
        traits.append(_constant_covariates(own))
    table = pd.DataFrame(rows, columns=None if rows else ["subject", "visit", *_COUNTS]).round(4)
    covariates = pd.DataFrame(traits, index=table.index).dropna(axis="columns", how="all")
    covariates = covariates.rename(columns=column_names(covariates.columns, table.columns))
    keys = ["subject", "visit"] if table["visit"].notna().any() else ["subject"]
    summaries = table.drop(columns=["subject", "visit"])
    return pd.concat([table[keys], covariates, summaries], axis="columns")


def _one_device(nights: pd.DataFrame, wears: Sequence[Wear]) -> list[Wear]:
    """Prefer the device with most valid nights, and then the one with most nights in stages."""
    counted = nights[nights["valid"] & (nights["kind"] == "main")]
    worth = 1 + counted["rem_min"].notna() / (len(nights) + 1)
    amounts = worth.groupby([counted["recording"], counted["device"]]).sum().to_dict()
    chosen = of_chosen_device(
        (wear.recording for wear in wears),
        (wear.device for wear in wears),
        (amounts.get((wear.recording, wear.device), 0 if wear.hypnogram else -1) for wear in wears),
    )
    return [wear for wear, kept in zip(wears, chosen, strict=True) if kept]


def _by_person(wears: Sequence[Wear]) -> dict[tuple[str, PersonCell], list[Wear]]:
    people = defaultdict(list)
    for wear in wears:
        people[wear.subject, wear.covariates.get("visit")].append(wear)
    return people


def _constant_covariates(wears: Sequence[Wear]) -> dict[str, PersonCell]:
    first, *others = (wear.covariates for wear in wears)
    return {
        name: value
        for name, value in first.items()
        if name != "visit" and all(other.get(name) == value for other in others)
    }


def _summary(
    wears: Sequence[Wear], validities: Sequence[Validity], values: dict[str, Floats]
) -> dict[str, PersonCell]:
    counted = np.array([not each.exclusion for each in validities], bool)
    naps = np.array([each.valid and each.kind == "nap" for each in validities], bool)
    reasons = count_exclusions(each for each in validities if each.kind == "main")
    hypnograms = [wear.hypnogram for wear in wears if wear.hypnogram]
    days = (
        sum(int(np.count_nonzero(h.stages != Stage.UNSCORED)) for h in hypnograms) / EPOCHS_PER_DAY
    )
    left_out = ";".join(f"{reason}:{count}" for reason, count in reasons.items())
    counts = int(counted.sum()), sum(reasons.values()), left_out, days
    row: dict[str, PersonCell] = dict(zip(_COUNTS, counts, strict=True))
    main = {name: column[counted] for name, column in values.items()}
    free = main.pop("free")
    for name, column in main.items():
        row |= {f"{name}_mean": _mean(name, column), f"{name}_sd": _sd(name, column)}
    row |= _by_kind_of_day(main, free)
    row["sri"], row["sri_days"] = sleep_regularity(hypnograms)
    return row | {
        "naps": int(naps.sum()),
        "nap_tst_min_mean": _mean("tst_min", values["tst_min"][naps]),
    }


def _by_kind_of_day(values: dict[str, Floats], free: Floats) -> dict[str, PersonCell]:
    """Work days against free days, and social jetlag (Wittmann et al. 2006)."""
    kinds = {"work": free == 0, "free": free == 1}
    row: dict[str, PersonCell] = {f"{kind}_nights": int(own.sum()) for kind, own in kinds.items()}
    for name in _BY_DAY:
        row |= {f"{name}_{kind}": _mean(name, values[name][own]) for kind, own in kinds.items()}
    work_s, free_s = (circular_mean_s(values["midpoint"][own]) for own in kinds.values())
    return row | {"social_jetlag_min": circular_difference_s(free_s, work_s) / 60}


def _mean(name: str, values: Floats) -> PersonCell:
    if name in CLOCK_TIMES:
        return clock_text(circular_mean_s(values))
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else math.nan


def _sd(name: str, values: Floats) -> float:
    if name in CLOCK_TIMES:
        return circular_sd_s(values) / 60
    known = values[np.isfinite(values)]
    return float(known.std(ddof=1)) if len(known) > 1 else math.nan
