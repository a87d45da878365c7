"""Run `fragmentation` and `variability` on predicted and on PSG stages of the same nights.

    python scripts/fragmentation_predicted.py OUT/sleep-accel.csv

The table is from `train_bundled_model.py --validate OUT`, or is the epochs.csv of `wristsleep
evaluate`, so each night is staged by a model that never saw its subject.
Both sides use four stages, and only the epochs that both hypnograms score.
"""

import argparse
import logging

import pandas as pd

from wristsleep.pipeline import fragmentation, variability
from wristsleep.pipeline.summarize import summarize

MEASURES = ("wake_min", "deep_min", "rem_min", "awakenings", "transitions")


def paired(epochs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the nights twice, by their two hypnograms."""
    scored = epochs[epochs[["stage", "reference"]].isin(["Unscored", None]).sum(axis=1) == 0]
    keys = scored[["recording", "subject", "device", "period", "time"]]
    reference = scored["reference"].replace({"N1": "Light", "N2": "Light"})
    return {"PSG": keys.assign(stage=reference), "Predicted": keys.assign(stage=scored["stage"])}


def print_rates(tables: dict[str, pd.DataFrame]) -> None:
    print("| Blocks | Stages | u, per hour | v, per hour | p0 | p1 |\n|---|---|---|---|--:|--:|")
    for block_min, blocks, errors in ((5, "5 min", "constant"), (0.5, "30 s, as observed", "none")):
        for name, table in tables.items():
            fit = fragmentation.fit(table, block_minutes=block_min, misclassification=errors)
            rows = fit.parameters.set_index("name")
            rates = 60 * rows.loc[["u", "v"], ["estimate", "lower", "upper"]].to_numpy()
            cells = ["{:.2f} ({:.2f} to {:.2f})".format(*rate) for rate in rates]
            cells += [f"{rows['estimate'][p]:.3f}" if p in rows.index else "" for p in ("p0", "p1")]
            print(f"| {blocks} | {name} | {' | '.join(cells)} |")


def per_hour(epochs: pd.DataFrame) -> pd.DataFrame:
    """Measure per scored hour, or the shared length of a night would pass for agreement."""
    nights = summarize(epochs)
    hours = (nights["tst_min"] + nights["wake_min"]) / 60
    return nights.assign(**{measure: nights[measure] / hours for measure in MEASURES})


def alternate_hours(table: pd.DataFrame) -> pd.DataFrame:
    """Measure a night's odd and even hours apart, as two occasions; one night gives no others."""
    by_night = table.groupby(["recording", "device", "period"], dropna=False)
    hour = (table["time"] - by_night["time"].transform("min")) // 3600
    halves = table.assign(period=2 * table["period"] + hour % 2, half=hour % 2)
    halves["time"] -= 3600 * (hour - hour // 2)
    return per_hour(halves)


def print_iccs(tables: dict[str, pd.DataFrame]) -> None:
    nights = {name: per_hour(table) for name, table in tables.items()}
    halves = {name: alternate_hours(table) for name, table in tables.items()}
    both = pd.concat(nights, names=["source"]).reset_index("source")
    print(
        "| Per hour | SD, PSG | SD, predicted | ICC of halves, PSG | ICC of halves, predicted |",
        end="",
    )
    print(" ICC of the two sources |\n|---|--:|--:|---|---|---|")
    for measure in MEASURES:
        fits = [variability.icc(each, value=measure, order="half") for each in halves.values()]
        fits.append(variability.icc(both, value=measure, order="source"))
        cells = [f"{each[measure].std():.1f}" for each in nights.values()]
        cells += ["{:.2f} ({:.2f} to {:.2f})".format(fit.icc, *fit.icc_interval) for fit in fits]
        print(f"| `{measure}` | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("epochs", help="epochs.csv of `evaluate`, with times in seconds")
    tables = paired(pd.read_csv(parser.parse_args().epochs).dropna(subset="period"))
    logging.getLogger("wristsleep").setLevel(logging.ERROR)
    print(f"{tables['PSG']['recording'].nunique()} recordings\n")
    print_rates(tables)
    print()
    print_iccs(tables)


if __name__ == "__main__":
    main()
