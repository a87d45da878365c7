"""Tables of whole nights: who was studied, how they slept, and how well the measures agree."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from wristsleep.core.arrays import Floats, Ints
from wristsleep.core.stages import SCHEMES, Stage, is_asleep, positions
from wristsleep.measures.sleep import measures_of
from wristsleep.validation import agreement, limits
from wristsleep.validation.bootstrap import mean_and_sd
from wristsleep.validation.sample import Sample

MOST_GROUPS = 12
"""Text with more values than this is taken for an identifier, and not tabulated unless asked."""

SIDES = ("reference", "estimate")


def duration_measures(classes: int) -> dict[str, str]:
    """Return each stage's label, with the measure that holds its minutes."""
    return {
        stage.label: "tst_min" if stage == Stage.SLEEP else f"{stage.name.lower()}_min"
        for stage in SCHEMES[classes]
    }


def covariate_table(sample: Sample) -> pd.DataFrame:
    """Return the covariates of each night; its device is one, where nights differ in that."""
    table = pd.DataFrame([dict(pair.night.covariates) for pair in sample.pairs])
    devices = [pair.night.device or None for pair in sample.pairs]
    if len(set(devices)) > 1:
        table["device"] = devices
    if "stager" in table and table["stager"].nunique() < 2:  # Likewise its model and input.
        del table["stager"]
    return table.dropna(axis="columns", how="all")


def cohort_table(sample: Sample) -> pd.DataFrame:
    """Describe the subjects by their covariates (Beattie 2017, Table 1)."""
    rows: list[dict[str, Any]] = [{"covariate": "all", "subjects": len(sample.subjects)}]
    for name, column in covariate_table(sample).items():
        if pd.api.types.is_numeric_dtype(column) and not column.dropna().isin((0, 1)).all():
            means = column.groupby(sample.subject).mean()
            described = {"subjects": means.count(), "mean": means.mean(), "sd": means.std()}
            rows.append({"covariate": name, **described})
        elif column.nunique() <= MOST_GROUPS:
            subjects = pd.Series(sample.subject).groupby(column.map(level_name)).nunique()
            rows += [{"covariate": name, "value": v, "subjects": n} for v, n in subjects.items()]
    table = pd.DataFrame(rows, columns=["covariate", "value", "subjects", "mean", "sd"])
    return table.assign(value=table["value"].astype(object).fillna(""))


def level_name(value: Any) -> str:
    """Return a covariate's value as the name of a group."""
    if pd.isna(value):
        return "(missing)"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def characteristics_table(sample: Sample) -> pd.DataFrame:
    """Describe the reference between sleep onset and final waking (Beattie 2017, Table 2)."""
    counts = np.zeros((len(sample.pairs), sample.classes))
    for row, pair in zip(counts, sample.pairs, strict=True):
        if len(asleep := np.flatnonzero(is_asleep(pair.reference.stages))):
            within = pair.reference.stages[asleep[0] : asleep[-1] + 1]
            epochs = np.bincount(
                positions(within, sample.classes, unscored=sample.classes), minlength=len(row)
            )
            row[:] = epochs[: sample.classes] * pair.reference.epoch_s / 60
    percent = 100 * agreement.row_shares(counts)
    nights = pd.DataFrame(
        {
            "Total sleep time (min)": counts[:, 1:].sum(1),
            "Sleep efficiency (%)": 100 - percent[:, 0],
            **{f"{label} (%)": percent[:, place] for place, label in enumerate(sample.labels)},
        }
    )
    subjects = nights.groupby(sample.subject).mean()
    return (
        subjects.agg(["mean", "std"])
        .T.set_axis(["mean", "sd"], axis=1)
        .reset_index(names="measure")
    )


def night_table(sample: Sample) -> pd.DataFrame:
    """Return each night's measures on both sides, over the epochs that both scored."""
    sides = zip(*(pair.on_compared_epochs() for pair in sample.pairs), strict=True)
    reference, estimate = (pd.DataFrame(measures_of(side, sample.classes)) for side in sides)
    for side in (reference, estimate):  # Epochs that were set aside are not time awake.
        side["efficiency_pct"] = 100 * side["tst_min"] / (side["tib_min"] - side["unscored_min"])
    columns = {
        **{
            key: [getattr(pair.night, key) for pair in sample.pairs]
            for key in ("recording", "subject", "device", "period")
        },
        "kappa": agreement.kappa(sample.by_night),
        "accuracy": agreement.accuracy(sample.by_night),
        "tib_min": reference.pop("tib_min"),
        "unscored_min": reference.pop("unscored_min"),
    }
    # Below four classes some stages have no measures, and with four NREM would only repeat two.
    absent = {stage.name.lower() for stage in Stage if stage not in SCHEMES[sample.classes]}
    for name in reference.columns:
        if name.split("_")[0] not in absent - {"sleep"}:
            columns |= {f"{name}_reference": reference[name], f"{name}_estimate": estimate[name]}
    return pd.DataFrame(columns)


def paired_values(nights: pd.DataFrame, measure: str) -> tuple[Floats, Floats, Ints]:
    """Return the reference, the estimate and the subject's number where a measure has both."""
    reference, estimate = (nights[f"{measure}_{side}"].to_numpy() for side in SIDES)
    both = np.isfinite(reference - estimate)
    return reference[both], estimate[both], pd.factorize(nights["subject"][both])[0]


def limits_table(nights: pd.DataFrame) -> pd.DataFrame:
    """Return the bias, paired t-test and limits of agreement of each measure in a night table."""
    measures = [
        name.removesuffix("_estimate") for name in nights.columns if name.endswith("_estimate")
    ]
    rows = [{"measure": name, **_agreement(*paired_values(nights, name))} for name in measures]
    return pd.DataFrame(rows).rename(columns=lambda name: name.replace("difference", "bias"))


def duration_table(sample: Sample, limits_of_agreement: pd.DataFrame) -> pd.DataFrame:
    """Return the minutes in each stage (Beattie 2017, Table 4), and how the shares correlate."""
    measures = duration_measures(sample.classes)
    table = limits_of_agreement.set_index("measure").loc[list(measures.values()), :"p"]
    shares = [agreement.row_shares(sample.by_subject.sum(axis)) for axis in (2, 1)]
    table.insert(0, "stage", list(measures))
    table["share_correlation"] = _correlation(*shares)
    return table.reset_index(drop=True)


def _agreement(reference: Floats, estimate: Floats, subject: Ints) -> dict[str, float]:
    differences = estimate - reference
    row: dict[str, Any] = {"subjects": len(set(subject)), "nights": len(subject)}
    for side, values in zip(SIDES, (reference, estimate), strict=True):
        mean, sd = mean_and_sd(limits.subject_means(values, subject))
        row |= {f"{side}_mean": float(mean), f"{side}_sd": float(sd)}
    row |= limits.paired_test(limits.subject_means(differences, subject))
    row |= limits.constant_limits(differences, subject)
    fitted = limits.fitted_limits(reference, differences, subject)
    for name, line in asdict(fitted).items():
        row |= {f"{name}_{term}": value for term, value in line.items()}
    return row


def _correlation(first: Floats, second: Floats) -> Floats:
    """Return Pearson's r of each column; two points would always give ±1, so it takes three."""
    first, second = first - first.mean(0), second - second.mean(0)
    scale = np.sqrt((first**2).sum(0) * (second**2).sum(0))
    return agreement.ratio((first * second).sum(0), scale * (scale > 1e-12) * (len(first) > 2))
