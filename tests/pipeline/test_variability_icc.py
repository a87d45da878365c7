import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wristsleep.core.errors import WristsleepError
from wristsleep.dynamics.variability.icc import nights_needed
from wristsleep.pipeline.variability import icc

LME4 = Path(__file__).parents[1] / "fixtures/lme4"


def people(seed=0, subjects=12, nights=4, sd=2.0):
    random = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), nights)
    value = 50 + sd * random.normal(size=subjects)[subject] + random.normal(size=len(subject))
    night = np.tile(np.arange(1, nights + 1), subjects)
    return pd.DataFrame({"subject": subject, "night": night, "y": value})


def assert_like_lme4(result, reference):
    variances = [each["vcov"] for each in reference["varcomp"]]
    fixed = result.parameters[3:]
    errors = reference["se"] if isinstance(reference["se"], list) else [*reference["se"].values()]
    assert result.icc == pytest.approx(reference["icc"], abs=1e-5)
    assert result.minus2loglik == pytest.approx(reference["minus2loglik"], abs=1e-6)
    assert [result.variance_between, result.variance_within] == pytest.approx(variances, rel=1e-4)
    assert sorted(fixed["estimate"]) == pytest.approx(sorted(reference["fixef"].values()), rel=1e-4)
    assert sorted(fixed["se"]) == pytest.approx(sorted(errors), rel=1e-4)


@pytest.mark.parametrize("measure", ["TST", "tSWS", "tREM"])
@pytest.mark.parametrize(
    ("entry", "study", "options"),
    [
        ("icc_sc_{}", "SC", {}),
        ("icc_sc_{}_adjusted", "SC", {"order": "night", "covariates": ["age", "sex"]}),
        ("crossover_st_{}", "ST", {"order": "night", "covariates": ["drug"]}),
    ],
)
def test_variance_components_match_lme4_on_real_nights(data, measure, entry, study, options):
    reference = json.loads((data / "reference/markov.json").read_text())[entry.format(measure)]
    table = pd.read_csv(data / "reference/edfx_endpoints.csv")
    assert_like_lme4(
        icc(table[table["study"] == study], value=measure, inference="paper", **options), reference
    )


@pytest.mark.parametrize(
    ("entry", "covariates"), [("icc_unadjusted", []), ("icc_adjusted_days", ["Days"])]
)
def test_variance_components_match_lme4_on_vigilance(data, entry, covariates):
    reference = json.loads((data / "reference/sleepstudy_icc.json").read_text())[entry]
    result = icc(
        data / "reference/sleepstudy.csv",
        value="Reaction",
        covariates=covariates,
        inference="paper",
    )
    assert_like_lme4(result, reference)


@pytest.mark.parametrize(("row", "order"), [(0, None), (2, "judge")])
def test_the_f_test_and_interval_match_shrout_and_fleiss(data, row, order):
    entry = json.loads((data / "reference/sleepstudy_icc.json").read_text())["shrout_fleiss"]
    known = entry["table"][row]
    result = icc(
        data / "reference/shrout_fleiss.csv", value="rating", subject="target", order=order
    )
    assert (result.icc, result.f, result.f_p) == pytest.approx(
        [known[k] for k in ("ICC", "F", "p")]
    )
    assert result.f_df == (known["df1"], known["df2"])
    limits = max(known["lower bound"], 0), known["upper bound"]
    assert result.icc_interval == pytest.approx(limits)


def test_the_wald_test_is_one_sided_and_uses_the_textbook_error_of_a_balanced_design():
    table = people()
    groups = table.groupby("subject")["y"]
    between, within = 4 * groups.mean().var(), groups.var().mean()
    z = (between - within) / np.sqrt(2 * between**2 / 11 + 2 * within**2 / 36)
    result = icc(table, value="y")
    assert (result.wald_z, result.wald_p) == pytest.approx((z, stats.norm.sf(z)), rel=1e-4)


@given(st.integers(0, 99), st.floats(-1e6, 1e6), st.sampled_from([1e-3, 1, 1e6]))
def test_the_icc_ignores_units_offsets_and_the_order_of_rows(seed, offset, unit):
    table = people(seed).sample(40, random_state=seed)
    changed = table.assign(y=table["y"] * unit + offset)[::-1]
    assert icc(changed, value="y").icc == pytest.approx(icc(table, value="y").icc, abs=1e-5)


def test_a_variance_at_zero_is_reported_as_a_boundary(cli, tmp_path):
    table = people()
    table["y"] -= 0.99 * table.groupby("subject")["y"].transform("mean")
    table.to_csv(tmp_path / "in.csv", index=False)
    run = cli("variability", "icc", tmp_path / "in.csv", "--value", "y", "-o", tmp_path / "out")
    stored = json.loads((tmp_path / "out/fit.json").read_text())
    assert (run.exit_code, stored["icc"], stored["nights_needed"]) == (0, 0, None)
    assert stored["boundary"] == ["icc", "variance_between"]
    assert "On a boundary" in run.stderr
    assert "On a boundary" in (tmp_path / "out/report.html").read_text()


def test_nights_needed_is_the_first_count_that_reaches_the_reliability():
    assert [nights_needed(each, 0.8) for each in (0.9, 0.8, 0.5, 0.49, 0.2)] == [1, 1, 4, 5, 16]


def test_a_second_wrist_is_not_a_second_night_and_undefined_values_are_counted():
    left = people().assign(recording=lambda t: t["subject"], device="left")
    left.loc[[3, 17], "y"] = np.nan
    right = left.assign(device="right", y=left["y"] + 0.01)
    right.loc[right["subject"] > 0, "y"] = np.nan
    result = icc(pd.concat([right, left]), value="y")
    assert result.icc == icc(left.dropna(), value="y").icc
    assert result.left_out == {"second device of a recording": 48, "undefined y": 2}


def test_a_nap_is_not_a_night_unless_asked_for_but_a_short_night_alone_is():
    nights = people().assign(recording=range(48), tib_min=[100, *[450] * 47])
    table = pd.concat([nights, nights[5:8].assign(tib_min=60, y=5)])
    result = icc(table, value="y")
    assert (result.icc, result.left_out) == (icc(people(), value="y").icc, {"nap": 3})
    assert icc(table, value="y", naps=True).observations == 51


def test_placebo_is_the_reference_level():
    table = people().assign(drug=["active", "placebo"] * 24)
    table["y"] += 10 * (table["drug"] == "active")
    effects = icc(table, value="y", covariates=["drug"]).parameters.set_index("name")["estimate"]
    assert effects["drug=active"] == pytest.approx(10, abs=1)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (people(nights=1), {}, "no subject has a second value"),
        (people(nights=1), {"order": "night"}, "cannot be identified"),
        (people(subjects=1), {}, "only one subject"),
        (people().assign(y=lambda t: t["subject"] / 3), {}, "do not vary within any subject"),
        (people().assign(y=0.1), {}, "do not vary within any subject"),
        (people().assign(y=np.nan), {}, "no row is left"),
        (people().assign(y="fast"), {}, "'fast' is not a number"),
        (people().assign(y=np.inf), {}, "no measurement can be"),
        (people().assign(age=30), {"covariates": ["age"]}, "only one value"),
        (people().assign(age=[*range(47), "3O"]), {"covariates": ["age"]}, "'3O' is not a number"),
        (
            people().eval("day = 2 * night"),
            {"order": "night", "covariates": ["day"]},
            "'day' cannot",
        ),
        (people(subjects=2).eval("arm = subject"), {"covariates": ["arm"]}, "between subjects"),
        (people(), {"covariates": ["nigth"]}, "Did you mean 'night'"),
        (
            people().assign(arm=["Drug", *["drug", "none"] * 23, "none"]),
            {"order": "arm"},
            "spelling",
        ),
        (people(), {"covariates": ["Y"]}, "named twice"),
    ],
)
def test_data_that_cannot_give_an_icc_get_a_message_that_says_why(table, options, message):
    with pytest.raises(WristsleepError, match=message):
        icc(table, value="y", **options)


def test_summarize_feeds_icc_unedited(cli, data, tmp_path):
    cli("summarize", data / "hypnograms/sleep-edf-healthy.csv.gz", "-o", tmp_path / "nights.csv")
    run = cli("variability", "icc", tmp_path / "nights.csv", "--value", "deep_min")
    assert run.stdout.startswith("ICC 0.794")  # lme4's, in markov.json.


def test_only_reports_on_predicted_stages_carry_the_caution(tmp_path):
    for source, cautioned in (("model", True), ("scored", False)):
        icc(people().assign(stages_source=source), tmp_path, value="y")
        assert ("estimated by a model" in (tmp_path / "report.html").read_text()) == cautioned


@pytest.mark.parametrize(
    ("model", "options"),
    [("1", {}), ("factor(night) + age", {"order": "night", "covariates": "age"})],
)
def test_variance_components_match_lme4_on_simulated_nights(model, options):
    known = json.loads((LME4 / "fits.json").read_text())[model]
    result = icc(LME4 / "nights.csv", value="tst_min", **options)
    variances = [result.variance_between, result.variance_within]
    assert [result.minus2loglik] == pytest.approx(known["minus2loglik"], abs=1e-5)
    assert variances == pytest.approx(known["variances"], rel=1e-4)
    assert list(result.parameters["estimate"][3:]) == pytest.approx(known["estimate"], rel=1e-4)
    assert list(result.parameters["se"][3:]) == pytest.approx(known["robust_se"], rel=1e-4)
    plain = icc(LME4 / "nights.csv", value="tst_min", inference="paper", **options).parameters[3:]
    for rows, kind in ((result.parameters[3:], "robust_"), (plain, "")):
        margins = stats.t.ppf(0.975, known[f"{kind}df"]) * known[f"{kind}se"]
        assert list(rows["upper"] - rows["estimate"]) == pytest.approx(margins, rel=1e-4)


def test_nights_that_are_not_valid_and_a_row_of_totals_are_left_out_and_counted():
    good = people().assign(kind="main", valid=True, flags="")
    naps, broken = good[:3].assign(kind="nap"), good[:2].assign(valid=False, flags="gaps", y=0)
    total = pd.DataFrame({"subject": ["Total"], "y": good["y"].sum()})
    table = pd.concat([good, naps, broken, total])
    result = icc(table, value="y")
    assert result.icc == icc(good, value="y").icc
    assert result.left_out == {"nap": 3, "not valid (gaps)": 2, "a row of totals": 1}
    assert icc(table, value="y", naps=True).observations == 51
    assert icc(table.drop(columns="flags"), value="y").icc == result.icc
    assert icc(table[["subject", "kind", "y"]], value="y").left_out["nap"] == 3


def test_a_subject_in_two_spellings_is_one_person_but_single_letters_are_refused():
    table = people().assign(subject=lambda t: "S " + t["subject"].astype(str))
    table.loc[0, "subject"] = "s0"
    assert icc(table, value="y").icc == pytest.approx(icc(people(), value="y").icc)
    with pytest.raises(WristsleepError, match="differ only in spelling"):
        icc(people().assign(subject=list("aAb") * 16), value="y")


def test_stages_with_no_validation_cannot_tell_whether_people_differ(cli, tmp_path):
    people().eval("rem_min = y").assign(stages_source="model").to_csv(tmp_path / "nights.csv")
    run = cli(
        "variability", "icc", tmp_path / "nights.csv", "--value", "rem_min", "-o", tmp_path / "o"
    )
    for text in (run.stdout, (tmp_path / "o/report.html").read_text()):
        assert "these stages cannot tell" in text
