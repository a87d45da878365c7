"""Give the bundled model its errors and intervals, and print the model card's tables of them.

    python scripts/bundled_intervals.py HELD_OUT

HELD_OUT holds epoch tables named <cohort>.<label>.<in-bed|detected>.csv.gz, which
train_bundled_model.py writes from models that had not seen their subjects.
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
    return pd.DataFrame(columns).loc[[*INTERVAL_MEASURES, "rem_latency_min", "awakenings"]]


def coverage(nights: Sequence[HeldOutNight], left_out: bool) -> pd.DataFrame:
    """Return the share of each cohort's nights whose intervals hold PSG's value."""
    rows, shipped = {}, held_out_errors(nights)
    for cohort in sorted({each.cohort for each in nights}):
        others = [each for each in nights if each.cohort != cohort]
        errors = held_out_errors(others) if left_out else shipped
        own = [each for each in nights if each.cohort == cohort]
        checks = {
            name: interval_checks([e for e in own if e.night.bounds_source == source], errors)
            for name, source in BOUNDS.items()
        }
        checks = pd.concat(checks, names=["bounds"]).query("measure in @SHOWN")
        shares = [checks["held"].groupby(level="bounds").mean()[list(BOUNDS)]]
        shares.append(checks.groupby("measure")["held"].mean().reindex(SHOWN))
        rows[cohort] = pd.concat(shares).map("{:.0%}".format, na_action="ignore")
    return pd.DataFrame(rows).T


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
    nights = list(read_held_out(folder))
    errors = held_out_errors(nights)
    write_model(replace(read_model(BUNDLED), errors=errors), BUNDLED)
    for title, table in {
        "Correlation, slope, mean error (a constant's), by input (people)": accuracy(errors),
        "Coverage, with each cohort left out of the fit": coverage(nights, left_out=True),
        "Coverage, as shipped": coverage(nights, left_out=False),
        "Median width (min)": widths(nights, errors),
    }.items():
        print(f"\n{title}\n\n{markdown(table)}", flush=True)


if __name__ == "__main__":
    store_intervals(Path(sys.argv[1]))
