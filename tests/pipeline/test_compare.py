import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.stages import PROBABILITY_COLUMNS
from wristsleep.io.results.outputs import OutputFolder
from wristsleep.pipeline.compare import compare
from wristsleep.pipeline.validation import Extras, file_names, write_validation

STAGES = np.array(["Wake", "Light", "Deep", "REM"])
EPOCHS = 200


def study(nights=6, seed=0, right=0.6):
    """Return nights whose estimate copies the reference in a share of epochs, and else guesses."""
    rng = np.random.default_rng(seed)
    reference = rng.choice(STAGES, nights * EPOCHS // 5).repeat(5)
    guess = rng.choice(STAGES, len(reference))
    return pd.DataFrame(
        {
            "recording": np.repeat([f"n{night}" for night in range(nights)], EPOCHS),
            "time": np.tile(30 * np.arange(EPOCHS), nights),
            "stage": np.where(rng.random(len(reference)) < right, reference, guess),
            "reference": reference,
        }
    )


def two_sets(table):
    truth = table.drop(columns="stage").rename(columns={"reference": "stage"})
    return table.drop(columns="reference"), truth


def dated(table, start, suffix=""):
    stamps = pd.Timestamp(start) + pd.to_timedelta(table["time"], "s")
    return table.assign(time=stamps.dt.strftime("%Y-%m-%dT%H:%M:%S") + suffix)


def reasons(result):
    return result.tables["left_out"].groupby("reason")["epochs"].sum()


def run(cli, table, folder, *options):
    table.to_csv(folder / "epochs.csv", index=False)
    return cli("compare", folder / "epochs.csv", "-o", folder / "out", *options)


def test_the_command_prints_and_stores_the_headline_figures(cli, tmp_path):
    table = study()
    done = run(cli, table, tmp_path, "--no-report")
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    counts = pd.crosstab(table["reference"], table["stage"]).loc[STAGES, STAGES].to_numpy()
    kappas = [cohen_kappa_score(n["reference"], n["stage"]) for _, n in table.groupby("recording")]
    pooled = cohen_kappa_score(table["reference"], table["stage"])
    assert (metrics["labels"], metrics["confusion"]) == (list(STAGES), counts.tolist())
    assert [metrics[f"kappa_{name}"] for name in ("pooled", "mean", "sd")] == pytest.approx(
        [pooled, np.mean(kappas), np.std(kappas, ddof=1)]
    )
    assert metrics["accuracy"] == pytest.approx((table["reference"] == table["stage"]).mean())
    assert metrics["bias_min"]["REM"] == pytest.approx((counts[:, 3].sum() - counts[3].sum()) / 12)
    assert {"format_version", "wristsleep_version", "settings"} <= metrics.keys()
    assert re.search(r"Deep +{} +{} +{} +{} ".format(*counts[2]), done.stdout)
    assert f"{pooled:.3f}" in done.stdout
    assert (tmp_path / "out/tables/subject_error_matrices.csv").exists()
    assert not (tmp_path / "out/report.html").exists()


def test_the_order_of_rows_changes_no_result():
    table = study()
    first, second = compare(table), compare(table.sample(frac=1, random_state=0))
    for name, frame in first.tables.items():
        pd.testing.assert_frame_equal(frame, second.tables[name])


def test_a_second_wrist_is_no_second_night_and_is_compared_with_the_first():
    left = study()
    right = left.assign(stage=left["stage"].where(left.index % 3 > 0, "Light"))
    both = pd.concat([right.assign(device="right"), left.assign(device="left")])
    result = compare(both)
    for name in ("agreement", "limits_of_agreement"):
        pd.testing.assert_frame_equal(result.tables[name], compare(left).tables[name])
    assert compare(both, device="right").metrics["accuracy"] == compare(right).metrics["accuracy"]
    kappas = [compare(side).tables["subjects"]["kappa"] for side in (right, left)]
    (row,) = result.tables["devices"].to_dict("records")
    assert row["p"] == pytest.approx(stats.ttest_rel(*kappas).pvalue)
    assert row["kappa_between"] == pytest.approx(cohen_kappa_score(left["stage"], right["stage"]))
    with pytest.raises(UsageError, match="Did you mean 'right'"):
        compare(both, device="rigth")


def test_the_other_wrist_stands_in_on_a_night_when_the_first_gave_nothing():
    table = study()
    left = table.assign(stage=table["stage"].where(table["recording"] != "n0", "Unscored"))
    result = compare(pd.concat([left.assign(device="left"), table.assign(device="right")]))
    assert list(result.tables["night_measures"]["device"]) == ["right", *["left"] * 5]


def test_repeating_each_subjects_night_adds_no_certainty():
    once = study().assign(subject=lambda table: table["recording"])
    thrice = pd.concat(once.assign(recording=once["recording"] + copy) for copy in "abc")
    single, repeated = compare(once), compare(thrice)
    assert (repeated.metrics["subjects"], repeated.metrics["nights"]) == (6, 18)
    assert repeated.metrics["kappa_pooled_ci"] == pytest.approx(single.metrics["kappa_pooled_ci"])
    assert list(repeated.tables["durations"]["p"]) == pytest.approx(
        list(single.tables["durations"]["p"])
    )


def test_the_nights_of_one_long_recording_are_measured_apart():
    table = study(3)
    joined = table.assign(recording="week", time=table["time"] + table.index // EPOCHS * 86_400)
    result = compare(joined)
    nights = result.tables["night_measures"]
    assert (list(nights["period"]), list(nights["tib_min"])) == ([1, 2, 3], [100] * 3)
    assert result.tables["left_out"].empty


def test_scored_epochs_outside_the_detected_sleep_periods_still_count():
    table = study()
    place = table["time"] // 30
    period = pd.Series(np.where(place < 100, 1, 2)).where((place % 100).between(20, 89))
    result = compare(table.assign(period=period))
    pd.testing.assert_frame_equal(result.tables["durations"], compare(table).tables["durations"])
    assert result.metrics["epochs"] == len(table)


def test_every_epoch_is_either_compared_or_accounted_for():
    table = study()
    table.loc[10:29, "stage"] = "Unscored"
    table.loc[20:49, "reference"] = "?"
    table.loc[table["recording"] == "n1", "stage"] = "Unscored"
    table.loc[table["recording"] == "n2", "reference"] = "?"
    table.loc[table["recording"] == "n3", "stage"] = "Sleep"
    result = compare(table)
    assert result.metrics["epochs"] + reasons(result).sum() == len(table)
    assert sorted(reasons(result)) == [30, 200, 200, 210]
    assert result.metrics["declined_share"] == pytest.approx(210 / (210 + 560))
    assert "Recordings left out: 3" in result.summary


def test_declined_epochs_bias_no_duration():
    table = study(right=1)
    table.loc[table["time"].between(600, 3000), "stage"] = "Unscored"
    result = compare(table)
    assert set(result.metrics["bias_min"].values()) == {0}
    asleep = table.query("stage != 'Unscored' and recording == 'n0'")["stage"] != "Wake"
    efficiency = result.tables["night_measures"]["efficiency_pct_reference"][0]
    assert efficiency == pytest.approx(100 * asleep.mean())


def test_a_tracker_with_fewer_classes_is_compared_in_those():
    table = study()
    result = compare(table.assign(stage=table["stage"].where(table["stage"] == "Wake", "Sleep")))
    assert result.metrics["labels"] == ["Wake", "Sleep"]
    assert (
        result.metrics["kappa_pooled"] == compare(table).metrics["by_classes"]["2"]["kappa_pooled"]
    )
    assert "rem_min" not in set(result.tables["limits_of_agreement"]["measure"])


def test_the_time_only_baseline_learns_from_other_subjects_alone():
    alike = study().assign(reference=lambda table: STAGES[table["time"] // 600 % 4])
    assert compare(alike).metrics["baseline_kappa"] == 1
    pair = alike.head(2 * EPOCHS)
    unlike = pair.assign(reference=STAGES[(pair["time"] // 600 + pair.index // EPOCHS) % 4])
    assert compare(unlike).tables["methods"]["accuracy"].iloc[-1] == 0


def test_calibration_tells_honest_probabilities_from_overconfident_ones():
    table = study(30)

    def scores(confidence):
        stated = np.where(table[["stage"]].to_numpy() == STAGES, confidence, (1 - confidence) / 3)
        columns = dict(zip(PROBABILITY_COLUMNS, stated.T, strict=True))
        return compare(table.assign(**columns)).metrics["calibration"]

    honest = {"ece": 0, "brier": 0.48, "log_loss": stats.entropy([0.7, 0.1, 0.1, 0.1])}
    assert scores(0.7) == pytest.approx(honest, abs=0.02)
    assert scores(0.97)["ece"] == pytest.approx(0.27, abs=0.02)


def test_results_by_a_covariate_are_those_of_its_groups_alone():
    table = study().assign(age=lambda t: 20 + t.index // EPOCHS * 10)
    table["sex"] = np.where(table["age"] % 20, "F", "M")
    groups = compare(table).tables["covariates"].set_index("group")
    assert list(groups.index) == ["20 to 30", "40 to 50", "60 to 70", "F", "M"]
    women = compare(table[table["sex"] == "F"]).metrics
    assert groups["kappa"]["F"] == women["kappa_pooled"]
    assert groups["deep_bias_min"]["F"] == pytest.approx(women["bias_min"]["Deep"])
    assert set(compare(table, by=["sex"]).tables["covariates"]["covariate"]) == {"sex"}
    with pytest.raises(UsageError, match="Did you mean 'age'"):
        compare(table, by=["agee"])


def test_two_folders_of_hypnograms_give_the_result_of_one_table(cli, tmp_path):
    table = study()
    for side, frame in zip(("tracker", "psg"), two_sets(table), strict=True):
        (tmp_path / side).mkdir()
        for name, night in frame.groupby("recording"):
            night[["time", "stage"]].to_csv(tmp_path / side / f"{name}.csv", index=False)
    sides = tmp_path / "tracker", "--reference", tmp_path / "psg"
    done = cli("compare", *sides, "-o", tmp_path / "out", "--no-report")
    assert done.stdout.strip() == compare(table).summary


def test_two_sets_are_joined_by_time_and_what_has_no_partner_is_listed():
    tracker, truth = two_sets(study(right=1))
    tracker = tracker.query("time >= 300 and recording != 'n0'").eval("time = time + 10")
    result = compare(tracker, reference=truth.query("time < 5400 and recording != 'n1'"))
    assert (result.metrics["accuracy"], result.metrics["epochs"]) == (1, 4 * 170)
    assert sorted(reasons(result)) == [4 * 10, 4 * 20, 180, 190]


def test_times_without_a_zone_are_read_in_the_zone_of_the_other_side():
    tracker, truth = two_sets(study(right=1))
    local = dated(truth, "2024-06-01 23:00")
    zoned = dated(tracker, "2024-06-01 23:00", "+01:00")
    for sides in ((zoned, local), (local, zoned)):
        metrics = compare(sides[0], reference=sides[1]).metrics
        assert (metrics["accuracy"], metrics["epochs"]) == (1, len(truth))
    with pytest.raises(WristsleepError, match="--timezone"):
        compare(dated(tracker, "2024-06-01 22:00", "Z"), reference=local)


def test_times_of_day_are_dated_by_the_other_side_across_midnight():
    tracker, truth = (dated(side, "2024-06-01 23:50") for side in two_sets(study(1, right=1)))
    late = tracker[40:].assign(time=tracker["time"].str[11:])
    for sides in ((late, truth), (truth, late), (late, truth.assign(time=truth["time"].str[11:]))):
        metrics = compare(sides[0], reference=sides[1]).metrics
        assert (metrics["accuracy"], metrics["epochs"]) == (1, 160)
    with pytest.raises(WristsleepError, match=r"times of day.*plain seconds"):
        compare(late, reference=two_sets(study(1))[1])


def test_sides_that_do_not_overlap_in_time_are_a_clear_error():
    tracker, truth = two_sets(study())
    with pytest.raises(WristsleepError, match=r"do not overlap in time.*90000 s to 96000 s"):
        compare(tracker.assign(time=tracker["time"] + 90_000), reference=truth)
    tracker.loc[tracker["recording"] == "n2", "time"] += 90_000
    assert compare(tracker, reference=truth).failed == ["n2"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (study().drop(columns="reference"), "--reference"),
        (study().assign(stage="Unscored"), "no epoch has both"),
    ],
)
def test_a_table_with_nothing_to_compare_is_refused(cli, tmp_path, table, message):
    done = run(cli, table, tmp_path)
    assert done.exit_code == 1
    assert re.search(f"epochs.csv: .*{message}", done.stderr)


@pytest.mark.parametrize(
    ("table", "undefined"),
    [
        (study(1), lambda metrics: metrics["kappa_sd"]),
        (study(2).replace("Deep", "Light"), lambda metrics: metrics["stage_agreement"]["Deep"]),
        (study(1).assign(stage="Wake", reference="Wake"), lambda metrics: metrics["kappa_pooled"]),
    ],
    ids=["one subject", "a stage that never occurs", "a night without sleep"],
)
def test_scant_data_give_a_report_that_says_what_is_undefined(cli, tmp_path, table, undefined):
    done = run(cli, table, tmp_path)
    html = (tmp_path / "out/report.html").read_text("utf-8")
    assert done.exit_code == 0
    assert undefined(json.loads((tmp_path / "out/metrics.json").read_text())) is None
    assert '">undefined</td>' in html
    assert not re.search(r"\b(nan|None|inf)\b", html + done.stdout)


def test_the_full_report_is_self_contained_and_keeps_names_as_text(tmp_path):
    table = study().replace({"n0": "<b>x</b>", "n1": "=1+1"})
    table["site"] = np.where(table.index < 3 * EPOCHS, "<i>$a$", "@b")
    table[list(PROBABILITY_COLUMNS)] = 0.25
    worse = table.assign(stage=table["stage"].where(table.index % 2 == 0, "Wake"))
    coarse = worse.replace(["Light", "Deep", "REM"], "Sleep")
    sample, other = compare(table).sample, compare(worse).sample
    extras = Extras(
        variants={"motion only": compare(coarse).sample, "qda": other},
        by_feature_count={54: sample, 5: other},
        selected={"heart_rmssd": 0.5, "motion_counts": 1.0},
        left_out=[("lost", "its <file> was empty")],
        notes=["Synthetic data."],
        record={"classifier": "lda"},
    )
    with OutputFolder(tmp_path, "evaluate") as folder:
        result = write_validation(sample, folder, extras)
    assert {f"tables/{name}.csv" for name in result.tables} <= set(file_names(report=False))
    html = (tmp_path / "report.html").read_text("utf-8")
    assert not re.search(r"<b>|<i>|<file>|<script|https?:|src=|href=\"[^#]", html)
    for text in ("&lt;b&gt;x&lt;/b&gt;", "&lt;i&gt;$a$</text>", "Synthetic data.", "heart_rmssd"):
        assert text in html
    assert "\n'=1+1," in (tmp_path / "tables/subjects.csv").read_text()
    named = set(re.findall(r"(?:tables|figures)/\w+\.\w+", html))
    assert named == {path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("[tf]*/*")}
    for figure in tmp_path.glob("figures/*.svg"):
        assert ElementTree.parse(figure).getroot().tag.endswith("svg")
    qda = result.tables["methods"].set_index("method").loc["qda"]
    assert qda["kappa"] == pytest.approx(cohen_kappa_score(worse["reference"], worse["stage"]))
    assert qda["difference"] == pytest.approx(qda["kappa"] - result.metrics["kappa_pooled"])
    assert qda["difference_high"] < 0
    assert list(result.tables["feature_counts"]["features"]) == [5, 54]
    assert result.metrics["classifier"] == "lda"


def test_probabilities_may_be_per_cent_and_other_scores_are_not_calibrated():
    def metrics(*stated):
        table = study(2).assign(**dict(zip(PROBABILITY_COLUMNS, stated, strict=True)))
        return compare(table).metrics

    shares = metrics(0.1, 0.6, 0.2, 0.1)["calibration"]
    assert metrics(10, 60, 20, 10)["calibration"] == pytest.approx(shares)
    assert "calibration" not in metrics(-2, 3, 1, -1)


def test_a_chosen_device_is_compared_in_the_classes_that_it_has():
    band = study(3).assign(device="band")
    watch = band.assign(device="watch")
    band["stage"] = band["stage"].where(band["stage"] == "Wake", "Sleep")
    both = pd.concat([band, watch])
    assert compare(both, device="band").metrics["labels"] == ["Wake", "Sleep"]
    assert "(watch; one device" in compare(both).summary
