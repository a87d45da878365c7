"""Refit studies simulated from Table II, and report bias and the coverage of the 95% intervals.

    python scripts/architecture_recovery.py [--studies 100] [--table FILE.csv]

Each fit starts from the usual starting values. What Table II marks as fixed is fixed here too.
"""

import argparse

import pandas as pd

from wristsleep.batch.runner import run_batch
from wristsleep.core.hypnogram import Night
from wristsleep.dynamics.architecture import simulate_hypnograms
from wristsleep.dynamics.architecture.fitting import fit_model
from wristsleep.dynamics.architecture.layout import coefficient_names
from wristsleep.dynamics.architecture.preset import BIZZOTTO_2011
from wristsleep.dynamics.architecture.specification import Specification
from wristsleep.dynamics.architecture.study import Study

SUBJECTS = 116
IDENTIFIABLE = 0.9
"""A parameter is identifiable if at least this share of the studies give it an interval."""
KINDS = {
    ".night_": "Logits at night points",
    ".stage_": "Stage-time effects",
    ".variance": "Variances",
    ".covariance": "Covariances",
    ".BP": "Break points",
}


def table_two() -> tuple[dict[str, float], dict[str, float]]:
    """Return the estimated and the fixed values of Table II, by parameter name."""
    free, fixed = {}, {}
    for sub in BIZZOTTO_2011.submodels:
        for name, value in zip(coefficient_names(sub), sub.coefficients, strict=True):
            (fixed if name in sub.fixed else free)[name] = value
        free[f"{sub.name}.BPB"] = sub.night_knots[1]
        fixed[f"{sub.name}.BPC"] = sub.onset_to or sub.night_knots[2]
        if sub.stage_knots:
            free[f"{sub.name}.BPsb"], fixed[f"{sub.name}.BPsc"] = sub.stage_knots[1:]
        for i, first in enumerate(sub.targets):
            for j, second in enumerate(sub.targets):
                kind = ".variance" if i == j else f"&{second}.covariance"
                if i <= j and sub.omega[i, j]:
                    free[sub.transition(first) + kind] = sub.omega[i, j]
    return free, fixed


def recover(seed: int) -> pd.DataFrame:
    """Return one simulated study's estimates beside the truth."""
    free, fixed = table_two()
    hypnograms = simulate_hypnograms(SUBJECTS, seed)
    study = Study.of([Night(str(i), str(i), night) for i, night in enumerate(hypnograms)])
    fit = fit_model(study, Specification(fix=fixed))
    table = pd.Series(free, name="truth").to_frame().join(fit.parameters.set_index("name"))
    return table.rename_axis("name").reset_index().assign(converged=fit.converged)


def by_parameter(studies: pd.DataFrame) -> pd.DataFrame:
    """Return each parameter's share of ordinary estimates, and their bias and coverage."""
    ordinary = studies[studies["status"] == "estimated"]
    ordinary = ordinary.assign(covered=ordinary.eval("lower <= truth <= upper"))
    table = ordinary.groupby("name", sort=False).agg(
        truth=("truth", "first"),
        median=("estimate", "median"),
        sd=("estimate", "std"),
        se=("se", "median"),
        coverage=("covered", "mean"),
        ordinary=("covered", "size"),
    )
    table["ordinary"] /= studies["name"].value_counts().max()
    return table.assign(bias_in_sd=(table["median"] - table["truth"]) / table["sd"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--seed", type=int, default=1000, help="of the first study")
    parser.add_argument("--table", help="write a row per parameter here")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.studies)
    found = run_batch(recover, seeds, jobs=arguments.jobs)
    table = by_parameter(pd.concat(found))
    if arguments.table:
        table.to_csv(arguments.table)
    sound = table[table["ordinary"] >= IDENTIFIABLE]
    print(f"{sum(study['converged'].all() for study in found)} of {len(found)} fits converged.")
    print("Not identifiable:", ", ".join(sorted(table_two()[0].keys() - set(sound.index))))
    print("| Parameters | Number | Mean coverage | Lowest | Largest bias (SD) |")
    print("|---|--:|--:|--:|--:|")
    for part, kind in {**KINDS, "": "All"}.items():
        rows = sound[sound.index.str.contains(part, regex=False)]
        coverage, bias = rows["coverage"], rows["bias_in_sd"].abs().max()
        print(
            f"| {kind} | {len(rows)} | {coverage.mean():.1%} | {coverage.min():.0%} | {bias:.2f} |"
        )


if __name__ == "__main__":
    main()
