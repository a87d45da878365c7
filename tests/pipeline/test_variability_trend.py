import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from wristsleep.core.errors import WristsleepError
from wristsleep.pipeline.variability import trend

LME4 = Path(__file__).parents[1] / "fixtures/lme4"
MEANS = {"4 h": 3.0, "6 h": 2.0, "control": 0.3}


def restricted(seed=0, subjects=12, days=8, theta=0.7):
    random = np.random.default_rng(seed)
    table = pd.MultiIndex.from_product([range(subjects), range(1, days + 1)]).to_frame(
        index=False, name=["subject", "day"]
    )
    table["bed"] = np.resize(list(MEANS), subjects)[table["subject"]]
    slopes = table["bed"].map(MEANS) + random.normal(size=subjects)[table["subject"]]
    return table.assign(y=slopes * table["day"] ** theta + random.normal(size=len(table)))


def fitted(table, **options):
    return trend(table, **{"value": "y", "time": "day", **options})


@pytest.mark.parametrize("day", [0, 2])
def test_all_three_methods_match_r(data, day):
    references = json.loads((data / "reference/sleepstudy_icc.json").read_text())
    result = trend(
        data / "reference/sleepstudy.csv",
        value="Reaction",
        time="Days",
        baseline=day,
        inference="paper",
    )
    methods, slopes = result.methods.set_index("method"), result.slopes.set_index("subject")
    for method, entry in (("STS", "sts_grid"), ("REML", "reml_grid"), ("NMEM", "exact_ml")):
        known = references[f"power_day{day}_{entry}"]
        columns = ["theta", "mean", "sd", "min", "max"]
        assert list(methods.loc[method, columns]) == pytest.approx(
            [known[c] for c in columns], 1e-4
        )
        assert slopes[method].to_dict() == pytest.approx(known["B"], abs=1e-3)
    variances = [each["vcov"] for each in known["varcomp"]]
    assert result.minus2loglik == pytest.approx(known["minus2loglik"], abs=1e-5)
    assert [result.variance_between, result.variance_within] == pytest.approx(variances, rel=1e-4)
    assert result.parameters["se"][1] == pytest.approx(known["se"][0], rel=1e-4)


def test_values_that_are_already_changes_need_no_baseline(cli, data, tmp_path):
    table = data / "reference/sleepstudy_delta_day2.csv"
    run = cli("variability", "trend", table, "--value", "delta", "--time", "t", "-o", tmp_path)
    assert run.stdout.startswith("theta 0.801")
    assert json.loads((tmp_path / "fit.json").read_text())["theta"] == pytest.approx(0.801314, 1e-5)
    assert (tmp_path / "report.html").read_text().count("<svg") == 3


def test_with_conditions_and_missing_days_the_fit_maximises_the_normal_density(tmp_path):
    table = restricted().sample(70, random_state=0)
    same = table["subject"].to_numpy()[:, None] == table["subject"].to_numpy()

    def minus2loglik(x):
        z = table["day"].to_numpy() ** x[0]
        mean = z * table["bed"].map(dict(zip(("control", "4 h", "6 h"), x[1:4], strict=True)))
        covariance = x[4] * same * np.outer(z, z) + x[5] * np.eye(len(z))
        return -2 * stats.multivariate_normal.logpdf(table["y"], mean, covariance)

    result = fitted(table, condition="bed", output=tmp_path)
    estimates = result.parameters["estimate"].to_numpy()
    assert result.minus2loglik == pytest.approx(minus2loglik(estimates))
    assert optimize.approx_fprime(estimates, minus2loglik, 1e-7) == pytest.approx(0, abs=0.01)
    assert result.conditions_p < 0.05
    assert len(pd.read_csv(tmp_path / "methods.csv")) == 9


def test_in_balanced_data_two_stage_slopes_hold_the_residual_variance_too():
    sts, reml, _ = fitted(restricted()).methods.itertuples()
    weight = (np.arange(1, 9) ** (2 * sts.theta)).sum()
    assert (sts.theta, sts.mean) == pytest.approx((reml.theta, reml.mean))
    assert sts.sd**2 == pytest.approx(reml.variance_between + reml.variance_within / weight, 1e-5)


def test_a_baseline_time_or_column_gives_the_changes_and_counts_those_without_one():
    changes = restricted().assign(start=lambda t: 200 + 7 * t["subject"])
    raw = changes.assign(y=changes["y"] + changes["start"])
    first = raw[raw["day"] == 1].assign(day=0, y=lambda t: t["start"])
    stray = pd.DataFrame({"subject": [99, 99, 0], "day": [1, 2, -1], "y": 5.0})
    by_time = fitted(
        pd.concat([raw, first, stray]).eval("day = day + 3"), baseline=3, inference="paper"
    )
    assert by_time.theta == pytest.approx(fitted(changes).theta)
    assert by_time.left_out == {"before the baseline": 1, "subject has no baseline": 2}
    assert fitted(raw, baseline="start", inference="paper").theta == pytest.approx(by_time.theta)


def test_forecasts_cover_95_percent_and_sharpen_as_data_arrive():
    table = restricted(subjects=900)
    rows = fitted(table[table["day"] < 8], condition="bed").forecasts.query("time == 8")
    truth = table[table["day"] == 8].set_index("subject")["y"][rows["subject"].astype(int)]
    covered = (rows["lower"] < truth.to_numpy()) & (truth.to_numpy() < rows["upper"])
    widths = (rows["upper"] - rows["lower"]).groupby(rows["known"]).mean()
    assert list(covered.groupby(rows["known"]).mean()) == pytest.approx([0.95] * 8, abs=0.025)
    assert widths.is_monotonic_decreasing
    assert widths[0] > 3 * widths[7]


def test_running_forecasts_use_only_earlier_values_and_include_a_subject_with_only_a_baseline():
    table = pd.concat([restricted(), pd.DataFrame({"subject": [99], "day": 0, "y": 0.0})])
    result = fitted(table, forecast=[12])
    own, rows = table[table["subject"] == 5], result.forecasts.query("subject == '5'")
    by_hand = result.forecast([4, 12], own["day"][:3], own["y"][:3])
    columns = ["time", "forecast", "lower", "upper"]
    assert rows[rows["known"] == 3][columns].to_numpy() == pytest.approx(
        by_hand[columns].to_numpy()
    )
    assert rows["observed"].dropna().tolist() == own["y"].tolist()
    newcomer = result.forecasts.query("subject == '99'")[columns]
    assert newcomer.to_numpy() == pytest.approx(result.forecast([12])[columns].to_numpy())


def test_a_theta_beyond_the_papers_range_is_reported_as_a_boundary(tmp_path):
    result = fitted(restricted(theta=3.4), output=tmp_path)
    assert (result.theta, result.boundary) == (3, ["theta"])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (restricted(days=1), {}, "two or more times"),
        (restricted(subjects=1), {}, "only one subject"),
        (restricted(subjects=3), {"condition": "bed"}, "one subject in each condition"),
        (restricted().eval("y = subject * day"), {}, "exactly on the curves"),
        (restricted().assign(y=0), {}, "exactly on the curves"),
        (restricted().eval("y = y + 250").eval("day = day - 1"), {}, "Give --baseline 0"),
        (restricted(), {"baseline": 0}, "No subject has a value at time 0"),
        (restricted(), {"baseline": 8}, "no values after time 8"),
        (restricted(), {"forecast": [0]}, "only times after the baseline"),
    ],
)
def test_data_that_cannot_give_a_trend_get_a_message_that_says_why(table, options, message):
    with pytest.raises(WristsleepError, match=message):
        fitted(table, **options)


@pytest.mark.parametrize("name", ["slopes.csv", "report.html"])
def test_a_clash_in_the_output_is_found_before_the_table_is_read(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(WristsleepError, match=name):
        fitted(restricted(days=1), output=tmp_path)


def test_a_result_draws_itself_and_has_a_notebook_view():
    result = fitted(restricted(), condition="bed")
    assert len(result.plot().axes) == 3
    assert "mean_slope:control" in result._repr_html_()


@pytest.mark.parametrize("inference", ["paper", "robust"])
def test_the_fit_matches_nlme_on_simulated_scores(inference):
    known = json.loads((LME4 / "fits.json").read_text())[inference]
    result = fitted(
        LME4 / "scores.csv", value="lapses", condition="bed", baseline=0, inference=inference
    )
    expected = [*known["theta"], *known["means"], *known["variances"]]
    assert list(result.parameters["estimate"]) == pytest.approx(expected, rel=1e-4)
    assert [result.minus2loglik] == pytest.approx(known["minus2loglik"], abs=1e-5)


def measured(subjects, sd, seed=0):
    """Scores from day 0 to day 7, each with an error of its own."""
    random = np.random.default_rng(seed)
    subject, day = np.repeat(range(subjects), 8), np.tile(range(8), subjects)
    level, slope = random.normal([[50], [2]], [[9], [sd]], (2, subjects))[:, subject]
    y = level + slope * day**0.7 + random.normal(size=len(day))
    return pd.DataFrame({"subject": subject, "day": day, "y": y, "start": y[8 * subject]})


def test_the_error_of_a_shared_baseline_is_not_taken_for_differences_between_people():
    table = measured(60, sd=0)
    paper = fitted(table, baseline=0, inference="paper")
    assert paper.differences_p < 0.001
    changes = table.eval("y = y - start")
    for result in (fitted(table, baseline=0), fitted(table, baseline="start"), fitted(changes)):
        assert result.differences_p > 0.01
        assert not result.parameters["lower"][2] > 0  # Of the variance of the slopes.
        pd.testing.assert_frame_equal(result.methods[:3], paper.methods)
    assert fitted(measured(60, sd=0.5), baseline=0).differences_p < 0.001


def test_forecasts_from_a_measured_baseline_cover_95_percent():
    table = measured(900, sd=0.5)
    rows = fitted(table[table["day"] < 7], baseline=0).forecasts.query("time == 7")
    truth = table.query("day == 7").eval("y - start").to_numpy()[rows["subject"].astype(int)]
    covered = (rows["lower"] < truth) & (truth < rows["upper"])
    assert list(covered.groupby(rows["known"]).mean()) == pytest.approx([0.95] * 7, abs=0.025)
