import json

import numpy as np
import pandas as pd
import pytest

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.dynamics.fragmentation.simulation import PRESETS
from wristsleep.pipeline.fragmentation import fit, simulate

NIGHTS, BLOCKS = "hypnograms/sleep-edf-temazepam.csv.gz", "reference/st_blocks.csv"
MICE, MOUSE_BLOCKS = "hypnograms/mice-4s.csv.gz", "reference/mouse_blocks.csv"
OBSERVED, DRUG = {"misclassification": "none"}, {"covariates": ["drug"]}
WHOLE = {"placebo": True, "effect_compartment": "u", "random_effects": True}


@pytest.fixture(scope="module")
def rats():
    return simulate(preset="lengthening", subjects=4)


@pytest.mark.parametrize(
    ("entry", "table", "options"),
    [
        ("msm_epochs", NIGHTS, {**OBSERVED, "block_minutes": 0.5}),
        ("msm_epochs_drug", NIGHTS, {**OBSERVED, **DRUG, "block_minutes": 0.5}),
        ("msm_blocks_drug", BLOCKS, {**OBSERVED, **DRUG}),
        ("msm_mouse", MICE, OBSERVED),
        ("msm_mouse", MOUSE_BLOCKS, OBSERVED),
        ("hmm_blocks", BLOCKS, {}),
        ("hmm_blocks_drug", BLOCKS, DRUG),
        (
            "hmm_blocks_drug_placebo",
            BLOCKS,
            {**DRUG, "placebo": True, "fix": {"placebo_half_life_min": 20}},
        ),
    ],
)
def test_estimates_and_errors_match_msm(data, entry, table, options):
    known = json.loads((data / "reference/markov.json").read_text())[entry]
    result = fit(data / table, inference="paper", **options)
    estimate, se = (result.parameters.set_index("name")[each] for each in ("estimate", "se"))
    assert (result.converged, result.blocks) == (True, known["n"])
    assert result.minus2loglik == pytest.approx(known["minus2loglik"], abs=1e-4)
    for rate, name in (("u", "u_wake_to_sleep"), ("v", "v_sleep_to_wake")):
        assert estimate[rate] == pytest.approx(known[name], rel=1e-3)
        assert se[rate] / estimate[rate] == pytest.approx(known[f"se_log_{rate}"], rel=2e-3)
        for term, ours in (("drug", f"drug:{rate}"), ("plac", f"placebo_{rate}")):
            if term in known:
                theirs = known[term][f"log_{rate}"], known[term][f"se_log_{rate}"]
                assert (estimate[ours], se[ours]) == pytest.approx(theirs, rel=2e-3, abs=1e-4)
    if "p0" in estimate:
        theirs = known["P0_obs_wake_given_sleep"], known["P1_obs_wake_given_wake"]
        assert (estimate["p0"], estimate["p1"]) == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize(
    ("entry", "table", "start", "values"),
    [
        ("hmm_blocks_fixedpars", BLOCKS, "wake", {"u": 0.05, "v": 0.01, "p0": 0.02, "p1": 0.9}),
        (
            "hmm_mouse_fixedpars",
            MOUSE_BLOCKS,
            "even",
            {"u": 0.047, "v": 0.035, "p0": 0.02, "p1": 0.99},
        ),
    ],
)
def test_the_likelihood_at_given_values_matches_msm(data, entry, table, start, values):
    known = json.loads((data / "reference/markov.json").read_text())[entry]["minus2loglik"]
    assert fit(data / table, start=start, fix=values).minus2loglik == pytest.approx(known)


def test_the_plain_command_on_temazepam_matches_msm_and_writes_its_results(cli, data, tmp_path):
    run = cli("fragmentation", "fit", data / NIGHTS, "--covariates", "drug", "-o", tmp_path)
    stored = json.loads((tmp_path / "fit.json").read_text())
    assert run.stdout.startswith("drug 1: no clear change")
    assert "-2 log L 1230.09" in run.stdout
    assert (round(stored["minus2loglik"], 2), stored["converged"]) == (1230.09, True)
    assert list(pd.read_csv(tmp_path / "parameters.csv"))[:3] == ["name", "estimate", "se"]
    assert len(pd.read_csv(tmp_path / "states.csv")) == 4134
    assert "estimated by a model" not in (tmp_path / "report.html").read_text()


def test_mice_do_not_all_start_awake_and_their_p1_is_reported_as_a_boundary(data, caplog):
    result = fit(data / MOUSE_BLOCKS)
    rows = result.parameters.set_index("name")
    assert result.boundary == ["p1"]
    assert (rows["estimate"]["p1"], np.isnan(rows["se"]["p1"])) == (1, True)
    assert rows["estimate"]["start_awake"] == pytest.approx(6 / 18, abs=0.03)


@pytest.mark.parametrize(
    ("preset", "verdict"), [("lengthening", "lengthens bouts"), ("fragmenting", "fragments")]
)
def test_a_crossover_of_8_rats_and_4_doses_recovers_the_drug_and_tells_its_kind(preset, verdict):
    result = fit(simulate(preset=preset), drug_effect="emax", **WHOLE)
    rows = result.parameters.set_index("name")
    assert (result.converged, result.subjects, result.recordings) == (True, 8, 32)
    for name in ("u", "v", "emax_u", "emax_v", "ec50_u", "ec50_v"):
        estimate, se, truth = rows["estimate"][name], rows["se"][name], PRESETS[preset].values[name]
        errors = (
            (estimate - truth) / se if "emax" in name else np.log(estimate / truth) * estimate / se
        )
        assert abs(errors) < 3.5, name
    assert result.treatment_effects["verdict"].iloc[-1] == verdict


def test_decoding_undoes_most_misclassification_of_long_bouts():
    table = simulate(preset="lengthening", values={"u": 0.02, "v": 0.01})
    decoded, truth = fit(table).states["state"], table["hidden_state"]
    assert (decoded != truth).mean() < 0.5 * (table["stage"] != truth).mean()


def test_random_effects_recover_the_simulated_variances():
    values = {"variance_u": 0.5, "variance_v": 0.2, "emax_u": 0, "emax_v": 0}
    table = simulate(preset="lengthening", subjects=100, doses=[0], hours=24, values=values)
    rows = fit(table[table["time"] > 7200], random_effects=True).parameters.set_index("name")
    for name, truth in (("variance_u", 0.5), ("variance_v", 0.2), ("u", 0.06), ("p1", 0.95)):
        assert abs(rows["estimate"][name] - truth) < 3 * rows["se"][name] < 0.8 * truth


def test_bic_prefers_the_saturating_effect_that_was_simulated():
    values = {"emax_u": -2.5, "ec50_u": 0.2, "variance_u": 0, "variance_v": 0}
    table = simulate(preset="lengthening", subjects=8, values=values)
    result = fit(table, drug_effect="all", fix={"ec50_v": 0.5})
    bic = result.comparison.set_index("drug_effect")["bic"]
    assert result.drug_effect in ("emax", "printed")
    assert result.bic == bic.min() < bic["linear"] < bic["none"]


def test_a_covariate_far_from_zero_gives_the_same_effect_as_one_near_it(rats):
    near, far = (fit(rats.assign(x=rats["dose"] + offset), covariates=["x"]) for offset in (0, 1e6))
    assert far.minus2loglik == pytest.approx(near.minus2loglik)
    assert list(far.parameters["se"][-2:]) == pytest.approx(list(near.parameters["se"][-2:]), 1e-3)


def test_a_treatment_without_transitions_gets_no_ordinary_estimate_or_verdict(rats):
    table = rats.assign(drug=(rats["dose"] == 30) * 1)
    table.loc[table["drug"] == 1, "stage"] = "Wake"
    result = fit(table, covariates=["drug"], **OBSERVED)
    assert "estimated" not in set(result.parameters["status"][-2:])
    assert list(result.treatment_effects["verdict"]) == ["not identified"]


def test_a_comparison_names_the_forms_that_a_single_dose_cannot_identify(rats):
    result = fit(rats.query("dose in (0, 30)"), drug_effect=["linear", "emax"])
    assert list(result.comparison["remark"]) == ["lowest BIC", "a single dose cannot identify it"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.drop(columns="stage").assign(wake_min=0), {}, "no transitions"),
        (lambda t: t.assign(stage="W"), {}, "no transitions"),
        (lambda t: t.query("dose in (0, 10)"), {"drug_effect": "emax"}, "A single dose cannot"),
        (lambda t: t.query("dose == 0"), {"drug_effect": "linear"}, "no recording has any drug"),
        (lambda t: t.query("subject == 'rat1'"), {"random_effects": True}, "from one subject"),
        (lambda t: t.assign(sex="F"), {"covariates": ["sex"]}, "only one value"),
        (lambda t: t.eval("mg = 2 * dose"), {"covariates": ["dose", "mg"]}, "'mg' cannot be"),
        (lambda t: t, {"block_minutes": 1000}, "shorter than one block"),
        (lambda t: t.query("time > 7000"), {"fix": {"p1": 1}, "start": "wake"}, "start asleep"),
    ],
)
def test_data_that_cannot_identify_the_model_get_a_message_that_says_so(
    rats, change, options, message
):
    with pytest.raises(WristsleepError, match=message):
        fit(change(rats), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoff_minutes": 5}, "must lie within the block"),
        ({"block_minutes": float("nan")}, "cannot last"),
        ({"drug_effect": "emx"}, "Did you mean 'emax'"),
        ({"effect_compartment": "u"}, "add --drug-effect"),
        ({"pk": {"ka": 1, "cl": 1, "v": 1}}, "add --drug-effect"),
        ({"drug_effect": "emax", "pk": {"ka": 1, "cl": 1}}, "ka, cl and v"),
        ({"drug_effect": "emax", "pk": {"ka": 1, "cl": 1, "v": 1, "q": 1}}, "both q and v2"),
        ({"fix": {"emax_u": 1}}, "no parameter 'emax_u'"),
        ({"fix": {"u": 0}}, "'u' cannot be 0"),
        ({"covariates": ["doze"]}, "Did you mean 'dose'"),
    ],
)
def test_wrong_options_are_usage_errors(rats, options, message):
    with pytest.raises(UsageError, match=message):
        fit(rats, **options)
