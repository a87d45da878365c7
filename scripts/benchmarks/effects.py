"""`effects` beside R's lmerTest (r-cran-lmertest), each from the same file and as a process."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.harness import Row, data, process, scratch, wristsleep

from wristsleep import summarize

R_JOB = Path(__file__).with_name("_effects.R")
MEASURES = [
    *("tst_min", "efficiency_pct", "sol_min", "lps_min", "waso_min"),
    *("light_min", "deep_min", "rem_min", "rem_latency_min", "awakenings"),
]
NIGHTS = 20_000


def run() -> Iterator[Row]:
    real = summarize(data() / "hypnograms/bidsleep.csv.gz").dropna(subset=MEASURES)
    for design, nights_each in (("parallel groups", 10), ("crossover", 2)):
        with scratch() as folder:
            table, ours, theirs = folder / "nights.csv", folder / "ours", folder / "theirs.csv"
            _trial(real, design, nights_each).to_csv(table, index=False)
            options = ("--by", "arm", "--measures", ",".join(MEASURES), "--no-report")
            took = wristsleep("effects", table, *options, "-o", ours, repeats=2)
            peer = process("Rscript", R_JOB, table, theirs, *MEASURES)
            rows = pd.read_csv(ours / "effects.csv").merge(pd.read_csv(theirs))
        if not (abs(rows["estimate"] - rows["Estimate"]) < 1e-3 * rows["se"]).all():
            raise RuntimeError(f"The estimates differ from lmerTest's:\n{rows}")
        size = f"{NIGHTS:,} nights of {NIGHTS // nights_each:,} people, {len(MEASURES)} measures"
        yield Row(f"`effects`, {design}", size, took.cpu_s, peer.cpu_s, "lmerTest", 2, unit="CPU s")


def _trial(real: pd.DataFrame, design: str, nights_each: int) -> pd.DataFrame:
    """Give each made-up person nights drawn from those of one real person."""
    random, own = np.random.default_rng(0), list(real.groupby("subject").indices.values())
    people = random.integers(len(own), size=NIGHTS // nights_each)
    table = real.iloc[np.concatenate([random.choice(own[at], nights_each) for at in people])]
    night = np.arange(NIGHTS)
    subject = night // nights_each
    arm = night % 2 if design == "crossover" else subject % 2
    return table.assign(recording=night, subject=subject, arm=arm)
