"""The whole validation analysis, which `evaluate` and `compare` share."""

from collections.abc import Mapping, Sequence

import pandas as pd

from wristsleep.validation import contrasts, epoch_tables, night_tables
from wristsleep.validation.baseline import time_only_matrices
from wristsleep.validation.bootstrap import Bootstrap
from wristsleep.validation.calibration import calibration
from wristsleep.validation.sample import EXCLUSION_COLUMNS, Sample

Tables = dict[str, pd.DataFrame]

TABLES = (
    *("cohort", "sleep_characteristics", "confusion", "agreement", "stage_agreement"),
    *("error_matrix", "durations", "limits_of_agreement", "methods", "feature_counts", "devices"),
    *("covariates", "calibration", "calibration_scores", "subjects", "subject_error_matrices"),
    *("night_measures", "left_out", "selected_features", "alternatives", "night_accuracy"),
)
"""Every table that a validation can have."""

MAIN, BASELINE = "this result", "time of night alone"


def analyse(
    sample: Sample,
    *,
    variants: Mapping[str, Sample],
    by_feature_count: Mapping[int, Sample],
    by: Sequence[str],
    seed: int,
) -> Tables:
    """Return every table that the sample supports."""
    bootstrap = Bootstrap.of(len(sample.subjects), seed)
    nights = night_tables.night_table(sample)
    limits = night_tables.limits_table(nights)
    methods = [
        (MAIN, sample.by_subject),
        *contrasts.for_same_subjects(sample, variants),
        (BASELINE, time_only_matrices(sample)),
    ]
    counts = contrasts.for_same_subjects(sample, dict(sorted(by_feature_count.items())))
    reliability, scores = calibration(sample)
    tables = {
        "cohort": night_tables.cohort_table(sample),
        "sleep_characteristics": night_tables.characteristics_table(sample),
        "confusion": epoch_tables.confusion_table(sample),
        "agreement": epoch_tables.overall_table(sample, bootstrap),
        "stage_agreement": epoch_tables.stage_table(sample, bootstrap),
        "error_matrix": epoch_tables.error_matrix_table(sample, bootstrap),
        "durations": night_tables.duration_table(sample, limits),
        "limits_of_agreement": limits,
        "methods": contrasts.method_table(sample, "method", methods, bootstrap),
        "feature_counts": contrasts.method_table(sample, "features", counts, bootstrap),
        "devices": contrasts.device_table(sample),
        "covariates": contrasts.group_table(sample, nights, by, seed),
        "calibration": reliability,
        "calibration_scores": scores,
        "subjects": epoch_tables.subject_table(sample),
        "subject_error_matrices": epoch_tables.subject_matrix_table(sample),
        "night_measures": nights,
    }
    return {name: table for name, table in tables.items() if len(table)}


def exclusions_table(sample: Sample, missing: Sequence[tuple[str, str]]) -> pd.DataFrame:
    """Return the epochs left out of each recording, and the recordings that never got this far."""
    rows = [(recording, "", "", reason, None) for recording, reason in missing]
    table = pd.DataFrame(
        rows + [entry.row() for entry in sample.left_out], columns=EXCLUSION_COLUMNS
    )
    table["epochs"] = table["epochs"].astype("Int64")
    return table.groupby(list(EXCLUSION_COLUMNS[:-1]), as_index=False).sum(min_count=1)


def cautions(sample: Sample, left_out: pd.DataFrame) -> list[str]:
    """Return what a reader must know before trusting the headline figures."""
    notes = []
    if len(sample.subjects) == 1:
        notes.append("With one subject, every interval, SD and test is undefined.")
    if sample.classes < 4:
        notes.append(f"The labels tell only these classes apart: {', '.join(sample.labels)}.")
    if missing := set(left_out["recording"]) - {pair.night.recording for pair in sample.pairs}:
        notes.append(f"Recordings left out: {len(missing):,}. See tables/left_out.csv for why.")
    return notes
