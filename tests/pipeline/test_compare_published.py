"""Menghini 2021's worked example, which its authors analysed with their own R functions."""

import json
import re

import pandas as pd
import pytest

from wristsleep.pipeline.compare import compare

MEASURES = {
    "TST": "tst_min",
    "SE": "efficiency_pct",
    "SOL": "sol_min",
    "WASO": "waso_min",
    **{stage: f"{stage.lower()}_min" for stage in ("Light", "Deep", "REM")},
    **{f"{stage}Perc": f"{stage.lower()}_pct" for stage in ("Light", "Deep", "REM")},
}
AS_FRACTIONS = {"kappa": "kappa", "pabak": "pabak", "pindex": "prevalence_index"}


@pytest.fixture(scope="module")
def tables(data):
    return compare(data / "hypnograms/tracker-vs-psg.csv").tables


@pytest.fixture(scope="module")
def published(data):
    return json.loads((data / "reference/tracker_vs_psg_published.json").read_text("utf-8"))


def entries(section):
    found = [(name, value) for name, value in section.items() if not name.startswith("_")]
    assert found
    return found


def stage_statistics(tables, published, part):
    """Yield each published value, our row on the published scale, and the rounding allowed."""
    rows = tables["stage_agreement"].assign(stage=lambda table: table["stage"].str.upper())
    rows = rows.set_index(["classes", "stage", "statistic"]).sort_index()
    for classes, section in ((4, "group_ebe_staging"), (2, "group_ebe_sleep_wake")):
        for stage, statistics in entries(published[section][part]):
            for name, value in statistics.items():
                scale = 1 if name in AS_FRACTIONS else 100
                row = scale * rows.loc[classes, stage, AS_FRACTIONS.get(name, name)]
                # The published predictive values come from already rounded sensitivities.
                yield value, row, 0.05 if name in ("ppv", "npv") else 0.0075


def test_the_pooled_error_matrix_matches(tables, published):
    rows = entries(published["error_matrices"]["_condition_staging"]["absolute_sum"])[:4]
    expected = [list(row.values())[:4] for _, row in rows]
    assert tables["confusion"].iloc[:, 1:].to_numpy().tolist() == expected


def test_the_mean_of_the_subjects_error_matrices_matches(tables, published):
    rows = entries(published["error_matrices"]["_condition_staging"]["proportional_avg"])
    cells = [re.findall(r"\d\.\d+", cell) for _, row in rows for cell in row.values()]
    expected = pd.DataFrame(cells).astype(float).to_numpy()
    found = tables["error_matrix"][["mean", "sd", "menghini_low", "menghini_high"]].to_numpy()
    assert found[:, :2] == pytest.approx(expected[:, :2], abs=0.0075)
    assert found[:, 2:] == pytest.approx(expected[:, 2:], abs=0.03)


def test_pooled_statistics_match_for_each_stage(tables, published):
    for value, row, rounding in stage_statistics(tables, published, "advanced_sum"):
        assert row["pooled"] == pytest.approx(value, abs=rounding), row.name


def test_statistics_averaged_over_subjects_match_for_each_stage(tables, published):
    for value, row, rounding in stage_statistics(tables, published, "advanced_avg"):
        assert [row["mean"], row["sd"]] == pytest.approx([value["mean"], value["sd"]], abs=rounding)
        basic = [row["menghini_low"], row["menghini_high"]]
        noise = 0.06 * value["sd"] + rounding
        assert basic == pytest.approx([value["CI_low"], value["CI_high"]], abs=noise), row.name


def test_each_subjects_agreement_matches(tables, published):
    subjects = tables["subjects"].set_index("subject")
    for subject, stages in entries(published["per_subject"]):
        for stage, statistics in stages.items():
            found = {
                name: 100 * subjects[f"{stage.lower()}_{name}"][subject] for name in statistics
            }
            assert found == pytest.approx(statistics, abs=0.0051), (subject, stage)


def test_each_subjects_sleep_measures_match(tables, published):
    nights = tables["night_measures"].set_index("subject")
    for subject, expected in entries(published["per_subject_sleep_measures"]):
        found = {
            f"{theirs}_{their_side}": nights[f"{ours}_{side}"][subject]
            for theirs, ours in MEASURES.items()
            for their_side, side in (("ref", "reference"), ("device", "estimate"))
        }
        assert found | {"TIB": nights["tib_min"][subject]} == pytest.approx(expected, abs=0.0051)


def test_bias_and_limits_are_those_of_the_published_differences(tables, published):
    differences = pd.DataFrame(dict(entries(published["per_subject_discrepancies_staging"]))).T
    limits = tables["limits_of_agreement"].set_index("measure")
    for theirs, ours in MEASURES.items():
        mean, sd = differences[f"{theirs}_diff"].agg(["mean", "std"])
        expected = [mean, mean - 1.96 * sd, mean + 1.96 * sd]
        assert list(limits.loc[ours, ["bias", "lower", "upper"]]) == pytest.approx(
            expected, abs=0.01
        )
