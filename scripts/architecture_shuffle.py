"""Count false treatment effects when each person's two nights are labelled at random.

    python scripts/architecture_shuffle.py sleep-edf-temazepam.csv.gz [--shuffles 50]

The table must be a crossover with a column `drug` of 0 and 1. A sound test rejects 5% of the time.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from wristsleep.batch.runner import run_batch
from wristsleep.dynamics.architecture.comparison import Totals, nested_tests
from wristsleep.dynamics.architecture.fitting import fit_model
from wristsleep.dynamics.architecture.results import MarkovFit
from wristsleep.dynamics.architecture.specification import Specification
from wristsleep.dynamics.estimation import Z_95
from wristsleep.pipeline import architecture


def rejections(seed: int, base: MarkovFit) -> dict[str, float]:
    """Return the share of one shuffle's tests that each method rejects."""
    study = base.study
    swapped = np.random.default_rng(seed).integers(2, size=len(study.subject_names))
    nights = [
        replace(night, covariates={"drug": float(night.covariates["drug"] != swap)})
        for night, swap in zip(study.nights, swapped[study.subjects], strict=True)
    ]
    fit = fit_model(replace(study, nights=nights), Specification(covariates=["drug"]))
    effects = fit.parameters.dropna(subset="robust_se")
    sizes, tests = effects["estimate"].abs(), nested_tests(Totals.of(fit), Totals.of(base))
    return {
        "each effect, by se": (sizes > Z_95 * effects["se"]).mean(),
        "each effect, by robust_se": (sizes > Z_95 * effects["robust_se"]).mean(),
        "all effects, by p": float(tests["p"].iloc[-1] < 0.05),
        "all effects, by robust_p": float(tests["robust_p"].iloc[-1] < 0.05),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("epochs")
    parser.add_argument("--shuffles", type=int, default=50)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    test = partial(rejections, base=architecture.fit(arguments.epochs))
    found = run_batch(test, range(arguments.shuffles), jobs=arguments.jobs)
    for method, share in pd.DataFrame(found).mean().items():
        print(f"{method}: {share:.1%}")


if __name__ == "__main__":
    main()
