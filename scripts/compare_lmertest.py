"""Compare the default results of `effects` with those of R's lmerTest (r-cran-lmertest).

    python scripts/compare_lmertest.py

The valid nights of bidsleep, from WRISTSLEEP_DATA, get labels that are pure noise.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import wristsleep

ROOT = Path(__file__).resolve().parents[1]
MEASURES = ["tst_min", "waso_min", "sol_min", "deep_min", "rem_min", "efficiency_pct"]
LABELLINGS = 8


def compared(nights: pd.DataFrame) -> pd.DataFrame:
    """Return how each measure's result by `arm` differs from lmerTest's."""
    with tempfile.TemporaryDirectory() as folder:
        table, result = Path(folder, "nights.csv"), Path(folder, "lmertest.csv")
        nights.to_csv(table, index=False)
        job = ROOT / "scripts/benchmarks/_effects.R"
        subprocess.run(["Rscript", job, table, result, *MEASURES], check=True, capture_output=True)
        theirs = pd.read_csv(result)
    ours = wristsleep.effects(nights, by="arm", measures=MEASURES).effects
    return ours[["errors"]].assign(
        estimate_difference=ours["estimate"] - theirs["Estimate"],
        width_ratio=(ours["upper"] - ours["lower"]) / (theirs["upper"] - theirs["lower"]),
        p_difference=ours["p"] - theirs["Pr...t.."],
    )


def main() -> None:
    sys.path.insert(0, str(ROOT))
    from scripts.rates.effects import real_nights
    from scripts.rates.harness import DESIGNS, random_labels

    nights, random = real_nights("bidsleep"), np.random.default_rng(0)
    rows = pd.concat(
        compared(nights.assign(arm=random_labels(nights["subject"], design, random))).assign(
            design=design
        )
        for design in DESIGNS * LABELLINGS
    )
    groups = rows.groupby(["design", "errors"])
    print(groups.agg(["min", "max"]).round(3).to_string(), groups.size().to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
