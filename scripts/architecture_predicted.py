"""Fit sleep architecture to predicted and to PSG stages of the same nights, and compare them.

    python scripts/architecture_predicted.py OUT/sleep-accel.csv

The table is from `train_bundled_model.py --validate OUT`, or is the epochs.csv of `wristsleep
evaluate`, so each night is staged by a model that never saw its subject.
Both fits use four stages, and only the epochs that both hypnograms score.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from wristsleep.core.hypnogram import Night
from wristsleep.core.settings import Settings
from wristsleep.core.stages import Stage
from wristsleep.dynamics.architecture.endpoints import median_endpoints
from wristsleep.dynamics.architecture.fitting import fit_model
from wristsleep.dynamics.architecture.profiles import ProfileGrid, profile_grids, typical_table
from wristsleep.dynamics.architecture.results import MarkovFit
from wristsleep.dynamics.architecture.specification import Specification
from wristsleep.dynamics.architecture.study import Study
from wristsleep.io.nights.reader import one_device, read_nights

ENDPOINTS = ("TST", "WASO", "nAW", "nLight", "nSWS", "nREM", "meanLight", "meanSWS", "meanREM")


def paired(nights: list[Night]) -> dict[str, list[Night]]:
    """Return the nights twice, by their two hypnograms, with the same epochs unscored."""
    found: dict[str, list[Night]] = {"PSG": [], "Predicted": []}
    for night in nights:
        if night.reference is not None:
            both = night.reference, night.hypnogram
            gaps = (both[0].stages == Stage.UNSCORED) | (both[1].stages == Stage.UNSCORED)
            for group, hypnogram in zip(found.values(), both, strict=True):
                stages = np.where(gaps, np.int8(Stage.UNSCORED), hypnogram.stages)
                group.append(replace(night, hypnogram=replace(hypnogram, stages=stages)))
    return found


def described(fit: MarkovFit, grids: dict[str, ProfileGrid]) -> pd.DataFrame:
    """Return each transition's count, and the night's median of its typical probability."""
    typical = typical_table(fit.model, grids).groupby(["from", "to"])["probability"].median()
    rows = {
        part.sub.transition(target): (count, 100 * typical.get((part.sub.name, target), 0.0))
        for part in fit.parts
        for target, count in part.exits.items()
        if target in fit.model.labels
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=["count", "typical %"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("epochs", help="an epoch table with the columns stage and reference")
    nights = paired(one_device(read_nights(parser.parse_args().epochs, Settings().reading)))
    fits = {name: fit_model(Study.of(group, 4), Specification()) for name, group in nights.items()}
    for name, fit in fits.items():
        changes = sum(part.exits["Any"] for part in fit.parts) / len(fit.study.nights)
        print(f"{name}: {len(fit.study.nights)} nights, {changes:.1f} changes of stage a night,")
        print(f"  converged: {fit.converged}", *fit.model_warnings(), sep="\n  ")
    grids = profile_grids(fits["PSG"].model, fits["PSG"].study)  # The same stage times for both.
    table = pd.concat({name: described(fit, grids) for name, fit in fits.items()}, axis="columns")
    print(
        "\n| Transition | Count, PSG | Count, predicted | Typical %, PSG | Typical %, predicted |"
    )
    print("|---|--:|--:|--:|--:|")
    for name, row in table[table.iloc[:, ::2].max(axis="columns") >= 20].iterrows():
        print("| {0} | {1:.0f} | {3:.0f} | {2:.2f} | {4:.2f} |".format(name, *row))
    medians = [median_endpoints(fit.study) for fit in fits.values()]
    print("\n| Median |", " | ".join(ENDPOINTS), "|\n|---|" + "--:|" * len(ENDPOINTS))
    for name, found in zip(fits, medians, strict=True):
        print(f"| {name} |", " | ".join(f"{found[key]:.1f}" for key in ENDPOINTS), "|")


if __name__ == "__main__":
    main()
