"""Give the bundled model its errors and intervals, and print the model card's tables of them.

    python scripts/bundled_intervals.py OUT

OUT is what `train_bundled_model.py --validate` wrote. The errors are those of OUT/subjects, where
no model had seen the subject. OUT/cohorts, where none had seen the cohort, only tests them.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from wristsleep.core.accuracy import INTERVAL_MEASURES, HeldOutErrors
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.stages import LABELS, PROBABILITY_COLUMNS
from wristsleep.core.validity import Validity
from wristsleep.io.results.model_file import BUNDLED, read_model, write_model
from wristsleep.validation.night_errors import HeldOutNight, held_out_errors, interval_checks

BOUNDS = {"in-bed": "recording", "detected": "detection"}
SHOWN = [name for name in INTERVAL_MEASURES if name != "efficiency_pct"]


def read_held_out(folder: Path) -> Iterator[HeldOutNight]:
    """Yield the sleep periods of every table."""

    def hypnogram(labels: pd.Series) -> Hypnogram:
        return Hypnogram(pd.Index(LABELS).get_indexer(labels).astype(np.int8))

    for file in sorted(folder.glob("*.csv.gz")):
        cohort, *_, bounds = file.name.removesuffix(".csv.gz").split(".")
        table = pd.read_csv(file, dtype={"recording": str, "subject": str}, low_memory=False)
        for _, rows in table.dropna(subset="stager").groupby(["recording", "period"]):
            first = rows.iloc[0]
            night = Night(
                first["recording"],
                first["subject"],
                hypnogram(rows["stage"]),
                reference=hypnogram(rows["reference"]),
                probabilities=rows[list(PROBABILITY_COLUMNS)].to_numpy(),
                bounds_source=BOUNDS[bounds],
                validity=Validity.from_cells(first["kind"], first["valid"], first["flags"]),
            )
            yield HeldOutNight(night, first["stager"].rpartition(":")[2], cohort)


def accuracy(errors: Mapping[str, HeldOutErrors]) -> pd.DataFrame:
    """Return each measure's correlation, slope, and error beside a constant's, by kind of input."""
    columns = {
        f"{kind} ({own.accuracy['tst_min'].subjects})": {
            name: f"{each.correlation:.2f}, {each.slope:.2f}, "
            f"{each.mean_error:.0f} ({each.constant_error:.0f})"
            for name, each in own.accuracy.items()
        }
        for kind, own in errors.items()
    }
    return pd.DataFrame(columns).loc[[*INTERVAL_MEASURES, "rem_latency_min"]]


def coverage(nights: Sequence[HeldOutNight], errors: Mapping[str, HeldOutErrors]) -> pd.Series:
    """Return the share of the intervals that hold PSG's value, by measure."""
    return interval_checks(nights, errors).groupby("measure")["held"].mean().reindex(SHOWN).dropna()


def coverage_row(
    cohort: str,
    nights: Sequence[HeldOutNight],
    foreign: Sequence[HeldOutNight],
    shipped: Mapping[str, HeldOutErrors],
) -> dict[str, str]:
    """Return a cohort's coverage, averaged over the measures, in ever harder tests."""
    own = [each for each in nights if each.cohort == cohort]
    without = held_out_errors([each for each in nights if each.cohort != cohort])
    by_bounds = (
        coverage([each for each in own if each.night.bounds_source == source], without).mean()
        for source in BOUNDS.values()
    )
    by_measure = coverage(own, without)
    unseen = coverage([each for each in foreign if each.cohort == cohort], without)
    return {
        "As shipped": f"{coverage(own, shipped).mean():.0%}",
        "Left out: in bed, detected": ", ".join(map("{:.0%}".format, by_bounds)),
        "Its worst measure": f"`{by_measure.idxmin()}` {by_measure.min():.0%}",
        "Left out of the stager too": f"{unseen.mean():.0%}",
    }


def widths(nights: Sequence[HeldOutNight], errors: Mapping[str, HeldOutErrors]) -> pd.DataFrame:
    """Return the median width in minutes, by kind of input."""
    checks = interval_checks([each for each in nights if each.is_main], errors)
    table = checks.pivot_table("width", "kind", "measure", aggfunc="median")[SHOWN]
    return table.map("{:.0f}".format, na_action="ignore")


def markdown(table: pd.DataFrame) -> str:
    """Return a table as Markdown."""
    rows = [["", *table.columns], ["---"] * (table.shape[1] + 1), *table.fillna("").itertuples()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def store_intervals(folder: Path) -> None:
    """Fit the errors, write them into the bundled model, and print how they do."""
    nights, foreign = (list(read_held_out(folder / name)) for name in ("subjects", "cohorts"))
    errors = held_out_errors(nights)
    write_model(replace(read_model(BUNDLED), errors=errors), BUNDLED)
    cohorts = sorted({each.cohort for each in nights})
    covered = {cohort: coverage_row(cohort, nights, foreign, errors) for cohort in cohorts}
    for title, table in {
        "Correlation, slope, mean error (a constant's), by input (people)": accuracy(errors),
        "Coverage": pd.DataFrame(covered).T,
        "Median width (min)": widths(nights, errors),
    }.items():
        print(f"\n{title}\n\n{markdown(table)}", flush=True)


if __name__ == "__main__":
    store_intervals(Path(sys.argv[1]))
