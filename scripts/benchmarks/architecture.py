"""`architecture`: its special cases beside R's lme4, and the whole model on growing studies."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Row, best_time, data, process, scratch, wristsleep

from wristsleep.core.settings import Settings
from wristsleep.dynamics.architecture.fitting import fit_model
from wristsleep.dynamics.architecture.specification import Specification
from wristsleep.dynamics.architecture.study import Study
from wristsleep.io.nights.reader import read_nights
from wristsleep.pipeline import architecture

_TWO_STAGES = "--stages 2 --no-night-time --no-stage-time --from"
_CONSTANT = {"stages": 2, "night_time": False, "stage_time": False}
_KNOTS = {"N2.BPB": 676, "N2.BPsb": 5.62, "N2.BPsc": 143}
CASES: dict[str, tuple[dict[str, Any], str]] = {
    "sleep_to_wake": (_CONSTANT | {"origins": "Sleep"}, f"{_TWO_STAGES} Sleep"),
    "wake_to_sleep": (_CONSTANT | {"origins": "Wake"}, f"{_TWO_STAGES} Wake"),
    "leave_st2": (
        {"targets": False, "origins": "N2", "fix": _KNOTS},
        "--no-targets --from N2 " + " ".join(f"--fix {k}={v}" for k, v in _KNOTS.items()),
    ),
}
"""Each as a specification and as options."""


def run() -> Iterator[Row]:
    with scratch() as folder:
        if shutil.which("Rscript"):
            yield from _beside_lme4(folder)
        yield from _whole_model(folder)


def _beside_lme4(folder: Path) -> Iterator[Row]:
    table, result = data() / "hypnograms" / "sleep-edf-temazepam.csv.gz", folder / "lme4.txt"
    nights = read_nights(table, Settings().reading)
    script = Path(__file__).with_name("_architecture.R"), data() / "reference" / "st_epochs.csv"

    def fit(specification: Specification) -> float:
        return fit_model(Study.of(nights, specification.stages), specification).minus2loglik

    for case, (features, options) in CASES.items():
        whole = process("Rscript", *script, case, 1, result)
        process("Rscript", *script, case, 2, result)
        seconds, theirs = map(float, result.read_text().split())
        ours = partial(fit, Specification(covariates="drug", **features))
        if abs(ours() - theirs) > 0.01:
            raise RuntimeError(f"{case}: -2 log L is {ours()} here and {theirs} in lme4.")
        job = f"architecture fit, {case.replace('_', ' ')}"
        yield Row(f"{job} (in memory)", "44 nights", best_time(ours), seconds, "lme4", target=3)
        words = "architecture", "fit", table, "--covariates", "drug", *options.split()
        usage = wristsleep(*words, repeats=2)
        yield Row(f"{job} (process)", "44 nights", usage.wall_s, whole.wall_s, "lme4")


def _whole_model(folder: Path) -> Iterator[Row]:
    seconds = {}
    for nights in (116, 1000):
        table = architecture.simulate(nights=nights, seed=nights)
        seconds[nights] = best_time(partial(architecture.fit, table, jobs=1), repeats=1)
        yield Row("architecture fit (API, one core)", f"{nights:,} nights", seconds[nights])
    growth = (seconds[1000] / 1000) / (seconds[116] / 116)
    yield Row(
        "architecture fit, time per night", "1,000 over 116 nights", growth, limit=1.2, unit="x"
    )

    simulate = "architecture", "simulate", "--preset", "bizzotto2011", "-o"
    usage = wristsleep(*simulate, folder / "large.csv", "--nights", 1000)
    yield Row("architecture simulate", "1,000 nights", usage.wall_s)
    wristsleep(*simulate, study := folder / "study.csv")
    usage = wristsleep("architecture", "fit", study, "-o", folder / "fit")
    yield Row("architecture fit, with report", "116 nights", usage.wall_s, limit=10)
    usage = wristsleep("architecture", "check", folder / "fit", study, "-o", folder / "check")
    yield Row("architecture check, 100 refits", "116 nights", usage.wall_s)
