"""`fragmentation` beside R's msm, and `variability` beside lme4 (r-cran-msm, r-cran-lme4)."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from benchmarks.harness import Row, best_time, data, process, scratch, wristsleep

from wristsleep.pipeline import fragmentation, variability

R_JOBS = Path(__file__).with_name("_fragmentation.R")
HIDDEN_FITS: dict[str, dict[str, Any]] = {
    "plain": {},
    "drug": {"covariates": ["drug"]},
    "placebo": {"covariates": ["drug"], "placebo": True, "fix": {"placebo_half_life_min": 20}},
}


def run() -> Iterator[Row]:
    yield from _beside_r()
    yield from _commands()
    yield from _growth()


def _beside_r() -> Iterator[Row]:
    """Each side starts from a table in memory, and ends with standard errors."""
    reference = data() / "reference"
    blocks, scores = (
        pd.read_csv(reference / f"{name}.csv") for name in ("st_blocks", "sleepstudy")
    )
    for job, options in HIDDEN_FITS.items():
        fit = partial(fragmentation.fit, blocks, **options)
        yield _row(f"Hidden Markov fit ({job}), API", "44 nights", fit, job, "msm", 10)
    icc = partial(variability.icc, scores, value="Reaction")
    yield _row("ICC, API", "180 values", icc, "icc", "lme4", 2)
    trend = partial(variability.trend, scores, value="Reaction", time="Days", baseline=2)
    yield _row("Trend, API", "126 changes", trend, "trend", "lme4", 2)


def _row(name: str, size: str, ours: Callable[[], Any], job: str, peer: str, target: float) -> Row:
    with scratch() as folder:
        process("Rscript", R_JOBS, data() / "reference", job, folder / "result")
        seconds, minus2loglik = map(float, (folder / "result").read_text().split())
    if ours().minus2loglik > minus2loglik + 0.01:
        raise RuntimeError(f"{name}: R reached a better -2 log L, {minus2loglik}.")
    return Row(name, size, best_time(ours, 5), seconds, peer, target)


def _commands() -> Iterator[Row]:
    reference = data() / "reference"
    scores = (reference / "sleepstudy.csv", "--value", "Reaction")
    for job, peer, size, words in (
        (
            "drug",
            "msm",
            "44 nights",
            ("fragmentation", "fit", reference / "st_blocks.csv", "--covariates", "drug"),
        ),
        ("icc", "lme4", "180 values", ("variability", "icc", *scores)),
        (
            "trend",
            "lme4",
            "126 changes",
            ("variability", "trend", *scores, "--time", "Days", "--baseline", 2),
        ),
    ):
        ours = wristsleep(*words, repeats=3).wall_s
        theirs = process("Rscript", R_JOBS, reference, job, repeats=2).wall_s
        yield Row(
            f"`{words[0]} {words[1]}`, whole process", size, ours, theirs, f"Rscript, {peer}", 2
        )
    with scratch() as folder:
        rats, fit = folder / "rats.csv", folder / "fit"
        fragmentation.simulate(None, rats, preset="lengthening")
        terms = (
            "--placebo",
            "--drug-effect",
            "all",
            "--effect-compartment",
            "u",
            "--random-effects",
        )
        took = wristsleep("fragmentation", "fit", rats, "-o", fit, *terms)
        yield Row(
            "`fragmentation fit`, five whole models and the report", "8 rats, 4 doses", took.wall_s
        )
        took = wristsleep("fragmentation", "check", fit, rats, "-o", folder / "check")
        yield Row("`fragmentation check`, 100 replicates", "8 rats, 4 doses", took.wall_s)


def _growth() -> Iterator[Row]:
    """Time per recording or per value, which stays level or falls if the work is linear."""
    model = fragmentation.fit(data() / "reference/st_blocks.csv", covariates=["drug"])
    for subjects in (50, 500, 2000):
        table = fragmentation.simulate(model, subjects=subjects)
        seconds = best_time(partial(fragmentation.fit, table, covariates=["drug"]), 2)
        size = f"{2 * subjects:,} nights"
        yield Row("Hidden Markov fit (drug), per night", size, 500 * seconds / subjects, unit="ms")
    random, subject = np.random.default_rng(0), np.repeat(np.arange(10_000), 14)
    days = np.tile(np.arange(1, 15), 10_000)
    values = random.normal(2, 1, 10_000)[subject] * days**0.8 + random.normal(size=len(days))
    table = pd.DataFrame({"subject": subject, "day": days, "y": values})
    size = "10,000 people, 14 days"
    yield Row("ICC, API", size, best_time(partial(variability.icc, table, value="y", order="day")))
    yield Row(
        "Trend, API", size, best_time(partial(variability.trend, table, value="y", time="day"))
    )
