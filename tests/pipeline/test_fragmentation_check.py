import json

import pandas as pd
import pytest

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.pipeline.fragmentation import check, fit, simulate

PK = {"ka": 3, "cl": 1.5, "v": 5}


@pytest.fixture(scope="module")
def rats():
    table = simulate(preset="fragmenting", seed=3, values={"emax_u": 1.2, "emax_v": 1.8})
    return table.assign(sex=table["subject"].map(lambda name: "FM"[int(name[-1]) % 2]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fit")


@pytest.fixture(scope="module")
def model(rats, folder):
    terms = {"drug_effect": "emax", "pk": PK, "placebo": True, "random_effects": True}
    return fit(rats, folder, covariates=["sex"], report=False, **terms)


def test_the_right_model_passes_the_checks_that_one_without_the_drug_fails(rats, model):
    right, wrong = check(model, rats), check(fit(rats), rats)
    inside = "lower <= observed <= upper"
    assert right.minus2loglik == pytest.approx(model.minus2loglik)
    assert right.residual_sd == pytest.approx(1, abs=0.15)
    assert right.share_within_band > 0.93
    assert right.auc > wrong.auc > wrong.persistence_auc
    assert right.transitions_per_hour.eval(inside).all()
    assert not wrong.transitions_per_hour.eval(inside).all()


def test_figure_6_is_the_difference_of_the_drug_effects_and_zero_under_placebo(rats, model):
    values, course = model.fitted.estimates.values, model.typical_course.set_index("group")
    plasma = rats.query("recording == 'rat1-d30'")["concentration"].to_numpy()
    u, v = (values[f"emax_{rate}"] * plasma / (plasma + values[f"ec50_{rate}"]) for rate in "uv")
    assert course["log_ratio"]["dose 30"].to_numpy() == pytest.approx(u - v, abs=1e-5)
    assert not course["log_ratio"]["dose 0"].any()


def test_a_stored_fit_and_any_number_of_jobs_give_the_same_results(rats, model, folder):
    pd.testing.assert_frame_equal(simulate(folder, seed=1), simulate(model, seed=1))
    stored, fresh = (
        check(each, rats, replicates=9, jobs=n) for each, n in ((folder, 2), (model, 1))
    )
    pd.testing.assert_frame_equal(stored.wake_frequency, fresh.wake_frequency)


def test_check_draws_figures_2_to_7_and_cautions_on_predicted_stages(
    cli, rats, model, folder, tmp_path
):
    rats.assign(p_wake=0.5, p_light=0.5, p_deep=0, p_rem=0).to_csv(tmp_path / "in.csv", index=False)
    run = cli("fragmentation", "check", folder, tmp_path / "in.csv", "-o", tmp_path / "out")
    report = (tmp_path / "out/report.html").read_text()
    assert run.exit_code == 0
    assert all(f"Figure {number}." in report for number in range(2, 8))
    assert report.count("<svg") == 6
    assert "estimated by a model" in report
    assert 0.5 < json.loads((tmp_path / "out/check.json").read_text())["auc"] < 1


def test_a_fit_can_be_simulated_for_other_subjects_doses_and_lengths(cli, model, folder, tmp_path):
    design = ("--subjects", 11, "--doses", "0,5", "--hours", 2, "--set", "p0=0,p1=1")
    cli("fragmentation", "simulate", folder, "-o", tmp_path / "new.csv", *design)
    table = pd.read_csv(tmp_path / "new.csv")
    assert (len(table), table["subject"].nunique(), set(table["dose"])) == (11 * 2 * 24, 11, {0, 5})
    assert set(table["sex"]) == {"F", "M"}
    assert (table["stage"] == table["hidden_state"]).all()


@pytest.mark.parametrize("key", ["dose", "recording"])
def test_a_table_of_concentrations_is_stored_with_the_fit(rats, tmp_path, key):
    measured = rats[[key, "time", "concentration"]]
    result = fit(rats, tmp_path, drug_effect="linear", concentrations=measured, report=False)
    again = simulate(tmp_path, subjects=16)["concentration"].to_numpy()
    assert result.minus2loglik == pytest.approx(fit(rats, drug_effect="linear").minus2loglik)
    assert again == pytest.approx([*rats["concentration"]] * 2)


def test_the_printed_misclassification_is_simulated_at_its_average_rates(data):
    table = data / "reference/mouse_blocks.csv"
    printed = fit(table, misclassification="printed")
    observed = (pd.read_csv(table)["wake_min"] > 2.5).mean()
    assert (simulate(printed, subjects=60)["stage"] == "Wake").mean() == pytest.approx(
        observed, abs=0.04
    )
    assert check(printed, table, replicates=5).minus2loglik == pytest.approx(printed.minus2loglik)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a fit or --preset"),
        ({"preset": "lengthening", "values": {"emax": 1}}, "no parameter 'emax'"),
        ({"preset": "lengthening", "doses": [-1]}, "0 or more"),
        ({"preset": "lengthening", "hours": 0}, "from one block"),
        ({"preset": "lengthening", "subjects": 10**9}, "over the limit"),
    ],
)
def test_impossible_simulations_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        simulate(**options)


def test_a_study_with_an_unknown_category_or_a_damaged_fit_is_refused(
    rats, model, folder, tmp_path
):
    with pytest.raises(WristsleepError, match="knows only F, M"):
        check(model, rats.assign(sex="X"))
    (tmp_path / "fit.json").write_text(
        (folder / "fit.json").read_text().replace('"emax_u":', '"x":')
    )
    with pytest.raises(WristsleepError, match="is damaged"):
        simulate(tmp_path)
