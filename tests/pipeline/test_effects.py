import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from wristsleep import UsageError, WristsleepError, effects, read_model, summarize
from wristsleep.core.accuracy import HeldOutErrors, MeasureAccuracy
from wristsleep.io.results.model_file import model_digest
from wristsleep.staging.intervals import stager_name

LME4 = Path(__file__).parents[1] / "fixtures/lme4"
UNTIDY = {"subject": 7, "arm": 3, "night": 2, "visit": 3, "tst_min": 400, "tst_min_psg": 400}
UNTIDY |= {"waso_min": 2}
LIMITS = ["estimate", "lower", "upper", "p"]


def parallel(sizes=(5, 12), seed=0):
    random = np.random.default_rng(seed)
    arm = np.repeat(["drug", "placebo"], sizes)
    tst = 400 + np.where(arm == "drug", 25, 0) + random.normal(0, np.where(arm == "drug", 40, 15))
    table = pd.DataFrame({"subject": [f"S{n}" for n in range(len(arm))], "arm": arm})
    return table.assign(tst_min=tst.round(1), waso_min=random.gamma(4, 10, len(arm)).round(1))


def crossover(people=10, seed=0):
    random = np.random.default_rng(seed)
    subject, night = np.repeat(range(people), 2), np.tile([1, 2], people)
    drug = (night + (subject < 3)) % 2
    tst = random.normal(400, 30, people)[subject] + 15 * drug + random.normal(0, 10, 2 * people)
    return pd.DataFrame({"subject": subject, "night": night, "drug": drug, "tst_min": tst})


def first(table, **options):
    return effects(table, **options).effects.iloc[0]


def of_test(test, estimate):
    return pytest.approx([estimate, *test.confidence_interval(), test.pvalue])


def test_parallel_groups_give_welchs_test_against_placebo():
    table = parallel()
    drug, placebo = (rows["tst_min"] for _, rows in table.groupby("arm"))
    result = effects(table, by="arm")
    row, test = result.effects.iloc[0], stats.ttest_ind(drug, placebo, equal_var=False)
    assert (result.design, row["contrast"]) == ("parallel groups", "drug - placebo")
    assert list(row[LIMITS]) == of_test(test, drug.mean() - placebo.mean())
    assert list(row[["control_mean", "arm_mean"]]) == pytest.approx([placebo.mean(), drug.mean()])
    assert first(table, by="arm", control="Drug")["estimate"] == pytest.approx(-row["estimate"])


def test_a_crossover_gives_the_paired_t_test():
    wide = crossover().pivot(index="subject", columns="drug", values="tst_min")
    result, test = effects(crossover(), by="drug"), stats.ttest_rel(wide[1], wide[0])
    assert (result.design, result.effects["contrast"][0]) == ("crossover", "drug=1 - drug=0")
    assert list(result.effects.loc[0, LIMITS]) == of_test(test, (wide[1] - wide[0]).mean())


def test_a_period_effect_is_not_taken_for_the_drugs_when_the_orders_are_unequal():
    later = crossover().eval("tst_min = tst_min + 50 * night")
    adjusted = first(crossover(), by="drug", period="night")["estimate"]
    assert first(later, by="drug", period="night")["estimate"] == pytest.approx(adjusted)
    assert abs(first(later, by="drug")["estimate"] - adjusted) > 15
    renamed = later.rename(columns={"night": "covariate_period"}).assign(period=1)
    assert first(renamed, by="drug", period="period")["estimate"] == pytest.approx(adjusted)


@pytest.mark.parametrize(
    ("model", "options", "design"),
    [
        ("arm", {"by": "arm"}, "parallel groups"),
        ("drug", {"by": "drug"}, "crossover"),
        (
            "drug + factor(night) + age",
            {"by": "drug", "period": "night", "covariates": "age"},
            "crossover",
        ),
        ("dose", {"by": "dose"}, "crossover"),
    ],
)
def test_repeated_nights_match_lmertest_and_clubsandwich(model, options, design):
    known = json.loads((LME4 / "fits.json").read_text())[model]
    result = effects(LME4 / "nights.csv", **options, inference="robust")
    plain = effects(LME4 / "nights.csv", **options, inference="model").effects
    rows = slice(1, 1 + len(plain))
    assert result.design == f"{design}, several nights a person"
    for name in ("estimate", "se", "df", "p"):
        assert list(plain[name]) == pytest.approx(known[name][rows], rel=1e-4)
    assert list(result.effects["estimate"]) == list(plain["estimate"])
    assert list(result.effects["se"]) == pytest.approx(known["robust_se"][rows], rel=1e-4)
    if design == "crossover":
        assert list(result.effects["df"]) == pytest.approx(known["robust_df"][rows], rel=1e-4)


@pytest.mark.parametrize(("response_sd", "usual_errors"), [(0, "model"), (30, "robust")])
def test_a_replicated_crossover_gets_lmertests_errors_unless_people_respond_differently(
    response_sd, usual_errors
):
    random, subject, drug = np.random.default_rng(0), np.repeat(range(20), 6), np.tile([0, 1], 60)
    usual, response = (random.normal(20, sd, (24, 20))[:, subject] for sd in (30, response_sd))
    values = usual + response * drug + random.normal(0, 15, (24, 120))
    table = pd.DataFrame(values.T).add_prefix("y").assign(subject=subject, drug=drug)
    rows = effects(table, by="drug", measures=list(table)[:24]).effects
    assert (rows["errors"] == usual_errors).mean() > 0.6
    for row in rows.drop_duplicates("errors").itertuples():
        wide = table.pivot_table(row.measure, "subject", "drug")
        anova = smf.ols(f"{row.measure} ~ drug + C(subject)", table).fit()  # As it is balanced.
        paired = stats.ttest_rel(wide[1], wide[0]).confidence_interval()
        known = anova.conf_int().loc["drug"] if row.errors == "model" else paired
        assert [row.lower, row.upper] == pytest.approx(list(known), rel=1e-4)


@pytest.mark.parametrize(
    "arms",
    [
        ["sham", "active"],
        ["pre", "post"],
        ["Wait-list", "CBT-I"],
        ["Placebo (n=9)", "Drug (n=9)"],
        ["5 mg", "10 mg", "20 mg"],
    ],
)
def test_the_control_is_the_untreated_arm_or_the_lowest_dose(arms):
    table = parallel((9, 9)).assign(arm=arms * (18 // len(arms)))
    contrasts = effects(table, by="arm", measures="tst_min").effects["contrast"]
    assert list(contrasts) == [f"{arm} - {arms[0]}" for arm in arms[1:]]


def test_a_measure_that_was_asked_for_is_compared_or_said_not_to_be():
    table = parallel().assign(rem_min=np.nan, sol_min=0, isi=parallel(seed=1)["waso_min"])
    (caution,) = effects(table, by="arm", measures=["tst_min", "rem_min", "sol_min"]).cautions
    assert "No difference is given for rem_min, sol_min" in caution
    result = effects(table, by="arm", primary="isi")
    assert list(result.effects["measure"]) == ["isi", "tst_min", "waso_min"]
    assert not result.cautions


def test_a_group_of_people_that_is_called_pre_is_no_baseline():
    table = crossover().assign(menopause=lambda t: np.where(t["subject"] < 7, "pre", "post"))
    assert effects(table, by="drug").nights == 20


def test_temazepam_lengthens_sleep_and_shortens_wake(cli, data, tmp_path):
    epochs = data / "hypnograms/sleep-edf-temazepam.csv.gz"
    run = cli("effects", epochs, "--by", "drug", "-o", tmp_path, "--no-report")
    table = pd.read_csv(tmp_path / "effects.csv", index_col="measure")[LIMITS[:3]].round(1)
    assert run.stdout.startswith("Design: crossover; 22 subjects, 44 nights.")
    assert list(table.loc["tst_min"]) == [16.3, 2.5, 30.2]
    assert list(table.loc["waso_min"]) == [-11.6, -20.7, -2.4]


@pytest.mark.parametrize(
    ("values", "options", "contrasts"),
    [
        ([0, 5, 20], {}, ["per unit of x"]),
        ([0, 5, 20], {"dose": False}, ["x=5 - x=0", "x=20 - x=0"]),
        ([0, 5, 20], {"control": 20}, ["x=0 - x=20", "x=5 - x=20"]),
        ([1, 2, 3], {}, ["x=2 - x=1", "x=3 - x=1"]),
        ([1, 2, 3], {"dose": True}, ["per unit of x"]),
        (["5", "10", "placebo"], {}, ["5 - placebo", "10 - placebo"]),
    ],
)
def test_numbers_are_doses_unless_they_only_number_the_arms(values, options, contrasts):
    table = parallel((6, 12)).assign(x=values * 6)
    assert list(effects(table, by="x", measures="tst_min", **options).effects.contrast) == contrasts


def test_p_is_adjusted_by_holm_and_the_primary_measure_apart_from_the_others():
    table = parallel().assign(rem_min=parallel(seed=1)["tst_min"] / 4, tib_min=480)
    rows = effects(table, by="arm").effects
    assert list(rows["measure"]) == ["tst_min", "waso_min", "rem_min"]
    assert list(rows["p_adjusted"]) == pytest.approx(multipletests(rows["p"], method="holm")[1])
    rows = effects(table, by="arm", primary="rem_min").effects
    others = multipletests(rows["p"][1:], method="holm")[1]
    assert list(rows["primary"]) == list(rows["measure"] == "rem_min") == [True, False, False]
    assert list(rows["p_adjusted"]) == pytest.approx([rows["p"][0], *others])


@pytest.mark.parametrize(
    ("before", "after", "baseline"),
    [
        ({"visit": "Baseline"}, {"visit": "week 4"}, None),
        ({"arm": "baseline"}, {}, None),
        ({"baseline": True}, {"baseline": False}, None),
        ({"visit": 0, "arm": None}, {"visit": 4}, "visit=0"),
        ({"visit": "lead"}, {"visit": "week 4"}, "lead"),
        ({"visit": "Pre"}, {"visit": "Post"}, None),
        ({"visit": [*["BL 1"] * 9, *["run-in"] * 8]}, {"visit": "week 4"}, None),
        ({"night": [*[1] * 9, *[2] * 8]}, {"night": 3}, "night=1,2"),
    ],
)
def test_baseline_nights_give_the_analysis_of_covariance(before, after, baseline):
    table, nights = parallel(), [parallel(seed=seed) for seed in (1, 2)]
    start = (nights[0]["tst_min"] + nights[1]["tst_min"]) / 2
    table["tst_min"] += start - 400
    ancova = smf.ols("tst_min ~ I(1 * (arm == 'drug')) + start", table.assign(start=start))
    known = ancova.fit(cov_type="HC2")
    newcomer = table[:1].assign(subject="new", **after)
    rows = pd.concat([*(each.assign(**before) for each in nights), table.assign(**after), newcomer])
    result = effects(rows, by="arm", baseline=baseline)
    assert list(result.effects.loc[0, ["estimate", "se"]]) == pytest.approx(
        [known.params.iloc[1], known.bse.iloc[1]]
    )
    assert (result.design, result.nights) == ("parallel groups", 17)
    assert result.left_out == {"subject has no baseline night": 1}
    as_column = first(table.assign(start=start), by="arm", baseline="start")
    assert as_column["estimate"] == pytest.approx(known.params.iloc[1])


def test_visits_are_compared_with_their_baseline():
    visits = [parallel(seed=n).assign(visit=v) for n, v in enumerate(("1 mo", "3 mo", "baseline"))]
    rows = effects(pd.concat(visits), by="visit", measures="tst_min").effects
    assert list(rows["contrast"]) == ["1 mo - baseline", "3 mo - baseline"]


def test_arms_are_compared_at_the_baseline_if_the_table_holds_nothing_else():
    alone = first(parallel().assign(visit="baseline"), by="arm")
    assert alone["estimate"] == first(parallel(), by="arm")["estimate"]


def test_each_period_of_a_crossover_may_have_its_own_baseline():
    drift = np.random.default_rng(5).normal(0, 80, 40)
    after = crossover(20).assign(phase="treatment")
    before = crossover(20).assign(phase="baseline", tst_min=400 + drift)
    row = first(pd.concat([before, after.eval("tst_min = tst_min + @drift")]), by="drug")
    plain = first(after, by="drug")
    assert list(row[LIMITS[:3]]) == pytest.approx(list(plain[LIMITS[:3]]), abs=3)


@settings(max_examples=15)
@given(st.integers(0, 1439), st.sampled_from(["%H:%M:%S", "%I:%M %p", "%Y-%m-%dT%H:%M+01:00"]))
def test_a_clock_time_gives_the_same_effect_wherever_midnight_falls(shift, form):
    table = crossover().assign(tst_min=lambda t: t["tst_min"].round())
    table.loc[table["subject"] < 3, "tst_min"] += 660  # Night workers.
    onset = pd.Timestamp("2024-01-01") + pd.to_timedelta(table["tst_min"] + shift, "min")
    rows = effects(table.assign(onset=onset.dt.strftime(form)), by="drug").effects
    assert list(rows.loc[1, LIMITS]) == pytest.approx(list(rows.loc[0, LIMITS]))
    assert list(rows["conclusion"]) == ["higher", "later"]


def test_second_wrists_naps_invalid_nights_and_totals_are_left_out_and_counted():
    good = crossover().assign(device="left", kind="main", valid=True, flags="")
    good = good.assign(recording=good["subject"], subject="P " + good["subject"].astype(str))
    extra = [
        good[:4].assign(device="right", tst_min=1.0),
        good[4:7].assign(kind="nap", tst_min=40.0),
        good[7:9].assign(valid=False, flags="cut_short;gaps", tst_min=90.0),
        pd.DataFrame({"subject": ["Mean"], "tst_min": 400.0}),
    ]
    respelt = good.replace({"subject": {"P 9": "p9"}})[19:]
    table = pd.concat([good[:19], respelt, *extra])
    table.loc[table["device"] == "right", "valid"] = False
    result = effects(table, by="drug")
    assert list(result.effects.loc[0, LIMITS]) == pytest.approx(
        list(first(good, by="drug")[LIMITS])
    )
    assert result.left_out == {
        "second device of a recording": 4,
        "nap": 3,
        "not valid (cut_short)": 2,
        "a row of totals": 1,
    }


def test_a_measure_that_one_arm_lacks_has_no_contrast_there():
    table = parallel((6, 12)).assign(arm=["control", "a", "b"] * 6)
    table.loc[table["arm"] == "b", "waso_min"] = np.nan
    rows = effects(table, by="arm").effects.query("measure == 'waso_min'")
    alone = first(table.dropna(), by="arm", measures="waso_min")
    assert list(rows.iloc[0][LIMITS]) == pytest.approx(list(alone[LIMITS]))
    assert (rows["estimate"].isna().iloc[1], rows["conclusion"].iloc[1]) == (
        True,
        "too little data",
    )


def epochs_of(people=12):
    """Half of the people are awake for longer. Predictions miss half of all wake."""
    random, parts = np.random.default_rng(0), []
    for n in range(people):
        awake = 2 * random.integers(20, 40) + 60 * (n % 2)
        stage, reference = (
            np.repeat(["Light", "Wake", "Light"], [100, wake, 700 - wake])
            for wake in (awake // 2, awake)
        )
        part = {"recording": f"r{n}", "time": 30 * np.arange(800), "stage": stage, "arm": n % 2}
        parts.append(pd.DataFrame(part | {"reference": reference}))
    return pd.concat(parts).assign(p_wake=0.0, p_light=1.0, p_deep=0.0, p_rem=0.0)


def test_an_epoch_table_gives_what_its_table_of_nights_gives_and_its_reference_is_psg():
    epochs = epochs_of()
    by_psg = first(epochs, by="arm", measures="waso_min")
    predicted = first(epochs.drop(columns="reference"), by="arm", measures="waso_min")
    assert (by_psg["source"], predicted["source"]) == ("scored", "predicted")
    assert by_psg["estimate"] == pytest.approx(2 * predicted["estimate"])
    epochs.loc[epochs["recording"].isin(["r0", "r1", "r2", "r3"]), "reference"] = None
    direct, by_table = (effects(each, by="arm").effects for each in (epochs, summarize(epochs)))
    pd.testing.assert_frame_equal(direct, by_table)
    assert direct.set_index("measure").loc["waso_min", "psg_subjects"] == 8


def test_psg_on_some_nights_corrects_a_shrunken_effect_with_less_error_than_psg_alone():
    table = parallel((300, 300)).drop(columns="waso_min")
    drug, noise = table["arm"] == "drug", np.random.default_rng(1).normal(0, 8, 600)
    psg, has = table["tst_min"], table.index % 3 == 0
    predicted = psg - 20 * drug + noise
    row = first(table.assign(tst_min=predicted, tst_min_psg=psg.where(has)), by="arm")

    def difference(values):
        return values[drug].mean() - values[~drug].mean()

    rectifier = difference(psg[has].reindex(psg.index) - row["weight"] * predicted)
    assert row["estimate"] == pytest.approx(row["weight"] * difference(predicted) + rectifier)
    assert row["weight"] == pytest.approx(912 / (912 + 64), abs=0.06)  # Signal over all variance.
    assert row["lower"] < difference(psg) < row["upper"]
    assert row["predicted_estimate"] < row["lower"]
    assert row["upper"] - row["lower"] < 0.7 * (row["psg_upper"] - row["psg_lower"])


def test_psg_in_one_arm_only_corrects_nothing_and_says_so():
    table = parallel().assign(stages_source="model")
    table["tst_min_reference"] = table["tst_min"].where(table["arm"] == "drug")
    result = effects(table, by="arm")
    assert list(result.effects["source"]) == ["predicted", "predicted"]
    assert "too few to correct tst_min" in result.cautions[1]


def test_a_measure_that_the_model_does_not_follow_is_never_said_not_to_change(cli, tmp_path):
    table = parallel((9, 9)).assign(arm=["a", "b"] * 9, stages_source="model", stager="0f:rate")
    table.to_csv(tmp_path / "nights.csv", index=False)
    held_out = {
        "tst_min": {"slope": 0.8, "correlation": 0.9, "subjects": 40},
        "waso_min": {"slope": 0.1, "correlation": 0.2, "subjects": 40},
    }
    (tmp_path / "run.json").write_text(json.dumps({"stagers": {"0f:rate": held_out}}))
    run = cli("effects", tmp_path, "--by", "arm", "-o", tmp_path / "out")
    rows = pd.read_csv(tmp_path / "out/effects.csv")
    assert list(rows["share_kept"]) == [0.8, 0.1]
    assert list(rows["conclusion"]) == ["no clear difference", "these stages cannot tell"]
    for text in (run.stdout, run.stderr, (tmp_path / "out/report.html").read_text()):
        assert "these stages cannot tell" in text
    assert set(effects(table, by="arm").effects["conclusion"]) == {"these stages cannot tell"}


def test_only_measures_of_predicted_stages_are_said_to_be_shrunken_whatever_their_header():
    table = parallel((9, 9)).assign(arm=["a", "b"] * 9, stages_source="model")
    table = table.rename(columns={"tst_min": "TST", "waso_min": "hr_mean_bpm"})
    result = effects(table, by="arm", measures=["TST", "hr_mean_bpm"])
    assert list(result.effects["conclusion"]) == ["these stages cannot tell", "no clear difference"]
    assert "not corrected" in result._repr_html_()
    corrected = table.assign(TST_psg=table["TST"][:8])
    assert "not corrected" not in effects(corrected, by="arm", primary="TST")._repr_html_()


def test_the_share_kept_comes_from_the_model_and_the_kind_of_input_that_staged_each_night():
    errors = {
        kind: HeldOutErrors({"tst_min": MeasureAccuracy(40, slope, 0.8, 0, 20, 40)})
        for kind, slope in (("rate", 0.3), ("rate+motion", 0.9))
    }
    model = replace(read_model(), errors=errors)
    stagers = [stager_name(model_digest(model), kind) for kind in ("rate", *["rate+motion"] * 2)]
    rows = effects(parallel((9, 9)).assign(stager=stagers * 6), by="arm", model=model).effects
    assert list(rows["share_kept"]) == pytest.approx([0.7, np.nan], nan_ok=True)
    apart = effects(
        parallel((9, 9)).assign(stager=np.repeat(stagers[:2], 9)), by="arm", model=model
    )
    assert "different kinds of signal" in apart.cautions[-1]


def test_the_report_has_both_figures_and_keeps_names_as_text(tmp_path):
    table = crossover().assign(drug=lambda t: t["drug"].map({0: "placebo", 1: "<b>$x$"}))
    result = effects(table, tmp_path, by="drug")
    page = (tmp_path / "report.html").read_text()
    assert (page.count("<svg"), "<b>$x$" in page) == (2, False)
    assert json.loads((tmp_path / "effects.json").read_text())["design"] == "crossover"
    assert result.plot().axes[0].get_yticklabels()[0].get_text() == "tst_min"
    assert "&lt;b&gt;$x$ - placebo" in result._repr_html_()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (parallel(), {"by": "arn"}, "Did you mean 'arm'"),
        (parallel(), {"primary": "tst_mn"}, "Did you mean 'tst_min'"),
        (parallel(), {"control": "plcebo"}, "Did you mean 'placebo'"),
        (parallel(), {"baseline": "visit=1"}, "no night is marked 'visit=1'"),
        (parallel(), {"covariates": "arm"}, "named twice"),
        (parallel().drop(columns="subject"), {}, "with --subject"),
        (parallel()[["subject", "arm"]], {}, "with --measures"),
    ],
)
def test_a_wrong_option_is_named(table, options, message):
    with pytest.raises(UsageError, match=message):
        effects(table, **{"by": "arm", **options})


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (parallel((1, 9)), {}, "two or more subjects in each arm"),
        (parallel().assign(arm="drug"), {}, "only one value"),
        (parallel().assign(tst_min=1, waso_min=2), {}, "a measure that varies"),
        (parallel((2, 2)).assign(arm=["0", "5", "10", "1O"]), {}, "'1O' is not a number"),
        (parallel((2, 2)).assign(arm=["Drug", "drug", "a", "a"]), {}, "differ only in spelling"),
        (parallel().eval("site = arm"), {"covariates": "site"}, "cannot be identified"),
        (parallel().assign(note=["baseline", *[""] * 16]), {}, "most subjects have none"),
        (parallel().assign(waso_min=[-999, *range(16)]), {}, "a code for a missing value"),
        (parallel().assign(onset="late"), {}, "'late' in 'onset' is not a time of day"),
    ],
)
def test_data_that_cannot_give_an_effect_get_a_message_that_says_why(table, options, message):
    with pytest.raises(WristsleepError, match=message):
        effects(table, by="arm", **options)


@pytest.mark.parametrize("seed", range(4))
def test_any_small_untidy_trial_gives_ordered_limits_or_a_message(seed):
    fitted = 0
    for random in np.random.default_rng(seed).spawn(10):
        rows = random.integers(4, 25)
        table = pd.DataFrame(
            {name: random.integers(top, size=rows) for name, top in UNTIDY.items()}, dtype=float
        )
        table = table.mask(random.random(table.shape) < 0.1)
        options = {"period": "night", "baseline": "visit=0", "dose": True, "inference": "model"}
        try:
            result = effects(
                table, by="arm", **{k: v for k, v in options.items() if random.random() < 0.3}
            )
        except WristsleepError as error:
            assert "table" in str(error)  # noqa: PT017
            continue
        tested, fitted = result.effects.dropna(subset="p"), fitted + 1
        assert tested.eval("lower < estimate < upper and 0 <= p <= p_adjusted <= 1").all()
    assert fitted
