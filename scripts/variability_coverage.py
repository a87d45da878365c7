"""Measure how often the intervals of `variability` hold the truth.

Usage: python scripts/variability_coverage.py, with WRISTSLEEP_DATA set
"""

import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd

from wristsleep.pipeline import variability

STUDIES = 1000


def simulated(random: np.random.Generator) -> tuple[bool, bool]:
    """Return whether the intervals hold an ICC of 0.5 and a theta of 0.7, in one small study."""
    counts = random.integers(1, 9, 20)
    subject, day = (
        np.repeat(np.arange(20), counts),
        np.concatenate([np.arange(n) + 1 for n in counts]),
    )
    trait, noise = random.normal(size=20)[subject], random.normal(size=len(day))
    table = pd.DataFrame({"subject": subject, "day": day, "level": trait + noise})
    table["change"] = (2 + trait) * day**0.7 + noise
    icc = variability.icc(table, value="level").icc_interval
    theta = variability.trend(table, value="change", time="day").theta_interval
    return icc[0] <= 0.5 <= icc[1], theta[0] <= 0.7 <= theta[1]


def held_out_forecasts(changes: pd.DataFrame) -> pd.DataFrame:
    """Forecast each person's last day from a fit to the others, as their own days arrive."""
    rows = []
    for subject, own in changes.groupby("Subject"):
        fit = variability.trend(changes[changes["Subject"] != subject], value="delta", time="t")
        for known in range(len(own)):
            row = fit.forecast(own["t"][-1:], own["t"][:known], own["delta"][:known])
            rows.append(row.assign(observed=own["delta"].iloc[-1]))
    table = pd.concat(rows, ignore_index=True)
    table["width"] = table["upper"] - table["lower"]
    table["absolute_error"] = (table["observed"] - table["forecast"]).abs()
    table["covered"] = table["observed"].between(table["lower"], table["upper"])
    return table.groupby("known").agg({"absolute_error": "mean", "width": "mean", "covered": "sum"})


def main() -> None:
    logging.getLogger("wristsleep").setLevel(logging.ERROR)
    random = np.random.default_rng(0)
    icc, theta = np.mean([simulated(random) for _ in range(STUDIES)], axis=0)
    print(f"Coverage in {STUDIES} simulated studies: ICC {icc:.1%}, theta {theta:.1%}")
    changes = Path(os.environ["WRISTSLEEP_DATA"], "reference", "sleepstudy_delta_day2.csv")
    print(held_out_forecasts(pd.read_csv(changes)).round(0).to_string())


if __name__ == "__main__":
    main()
