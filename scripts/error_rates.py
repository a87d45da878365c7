"""Measure how often each test rejects, and each interval misses, when the truth is known.

    python scripts/error_rates.py [WORD ...] [--scale 1] [--seed 0] [--jobs N]

It runs the cases whose names hold every WORD, from the modules in scripts/rates. Real hypnograms
get labels that are pure noise; they come from WRISTSLEEP_DATA, and are passed over without it.
A sound test has a rate of 5%, but for the rows on power. After ± stands one standard error.
"""

import argparse
import importlib
import logging
import os
import sys
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def all_cases() -> list:
    """Return the `CASES` of every module."""
    sys.path.insert(0, str(ROOT))
    paths = sorted((ROOT / "scripts" / "rates").glob("*.py"))
    modules = [importlib.import_module(f"scripts.rates.{path.stem}") for path in paths]
    return [case for module in modules for case in getattr(module, "CASES", ())]


def measure(number: int, scale: float, seed: int) -> str:
    """Return the rows of one case."""
    case = all_cases()[number]
    from scripts.rates.harness import rates

    logging.getLogger("wristsleep").setLevel(logging.ERROR)
    table = rates(case, max(round(scale * case.replicates), 2), seed)
    return "\n".join(
        f"| {case.name} | {outcome} | {100 * rate:.1f} ± {100 * error:.1f} | {studies} |"
        for outcome, rate, error, studies in table.itertuples()
    )


def main() -> None:
    from wristsleep.batch.runner import iter_batch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of studies")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    chosen = [
        number
        for number, case in enumerate(all_cases())
        if all(word in case.name for word in arguments.words)
        and (os.environ.get("WRISTSLEEP_DATA") or not case.real)
    ]
    print("| Case | Outcome | Rate (%) | Studies |\n|---|---|--:|--:|")
    run = partial(measure, scale=arguments.scale, seed=arguments.seed)
    for _, rows in iter_batch(run, chosen, jobs=arguments.jobs):
        print(rows, flush=True)


if __name__ == "__main__":
    main()
