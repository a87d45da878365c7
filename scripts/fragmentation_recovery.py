"""Refit simulated crossovers of 8 rats and 4 doses, and print how well the truth is recovered.

Usage: python scripts/fragmentation_recovery.py [STUDIES]
"""

import logging
import sys

import pandas as pd

from wristsleep.dynamics.fragmentation.simulation import PRESETS
from wristsleep.pipeline import fragmentation


def refit(preset: str, seed: int) -> pd.DataFrame:
    result = fragmentation.fit(
        fragmentation.simulate(preset=preset, seed=seed),
        start="wake",
        placebo=True,
        drug_effect="emax",
        effect_compartment="u",
        random_effects=True,
    )
    verdict = result.treatment_effects["verdict"].iloc[-1]
    return result.parameters.assign(verdict=verdict, converged=result.converged, seed=seed)


def main(studies: int = 100) -> None:
    logging.getLogger("wristsleep").setLevel(logging.ERROR)
    for preset, truth in PRESETS.items():
        fits = pd.concat(refit(preset, seed) for seed in range(studies))
        fits["truth"] = fits["name"].map(truth.values)
        covers = fits["truth"].between(fits["lower"], fits["upper"])
        fits["covered"] = covers.astype(float).where(fits["status"] == "estimated")
        table = fits.groupby("name", sort=False).agg(
            truth=("truth", "first"),
            median=("estimate", "median"),
            with_interval=("covered", "count"),
            coverage=("covered", "mean"),
        )
        once = fits.loc[[0]]
        print(f"{preset}: seeds that did not converge: {list(once['seed'][~once['converged']])}")
        print("Verdicts at the highest dose:", once["verdict"].value_counts().to_dict())
        print(table.to_string(float_format="{:.3g}".format), end="\n\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
