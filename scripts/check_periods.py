"""Measure sleep period detection and screening on real recordings, for docs/evidence/periods.md.

WRISTSLEEP_DATA=DATA python scripts/check_periods.py [TABLE ...]
"""

import argparse
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle

import numpy as np
import pandas as pd
from benchmarks.harness import data

from wristsleep.core.arrays import Bools, Floats
from wristsleep.core.epoch_features import Columns, EpochFeatures
from wristsleep.core.hypnogram import EPOCH_S
from wristsleep.core.settings import Settings
from wristsleep.core.stages import Stage, is_asleep
from wristsleep.features.recording import recording_features
from wristsleep.io.study.reader import find_recordings
from wristsleep.pipeline.bounds import Bounds
from wristsleep.pipeline.reading import read_reduced
from wristsleep.signals.windows import moving_quantile
from wristsleep.staging.evidence import only_groups, signals_in, stageable, within
from wristsleep.staging.periods import find_periods
from wristsleep.staging.rest_cues import HOUR, MINUTE
from wristsleep.staging.screening import Period

SETTINGS = Settings()
INPUTS = {
    "heart and motion": ("heart", "breath", "motion"),
    "heart": ("heart", "breath"),
    "motion": ("motion",),
}
NAP_S = 3 * 3600


@cache
def recordings(path: str) -> list[EpochFeatures]:
    """Return the features of a study, or of one file."""
    sources = find_recordings(data() / path, SETTINGS.reading)
    results = (recording_features(read_reduced(each, SETTINGS), SETTINGS) for each in sources)
    return [result.features for (result,) in results if result.features]


def only(features: EpochFeatures, kind: str) -> EpochFeatures:
    """Return the features of one kind of input."""
    return replace(features, columns=only_groups(features.columns, INPUTS[kind]))


def periods(features: EpochFeatures) -> Sequence[Period]:
    """Return the judged periods. Which epochs get a stage matters here, and not which stage."""
    sleep = Bounds(SETTINGS.periods).sleep_periods(features)
    stages = np.full(len(features), Stage.UNSCORED, np.int8)
    for period in sleep.periods:
        own = within(sleep.columns, period.epochs)
        stages[period.epochs][stageable(own, "rate" in signals_in(own))] = Stage.SLEEP
    return sleep.with_gaps(stages)


def logged(name: str) -> dict[str, Floats]:
    """Return each recording's logged starts and ends, in seconds."""
    if name == "fortnight":
        rows = pd.read_excel(data() / "devices/actiwatch/fortnight-diary.ods", header=2)
        rows = rows[rows.TYPE != "NOWEAR"].rename(columns=str.lower).assign(recording=name)
    else:
        rows = pd.read_csv(data() / f"studies/{name}.csv")
    return {
        str(recording): own[["start", "end"]].astype("datetime64[s]").to_numpy().astype(float)
        for recording, own in rows.groupby("recording")
    }


@dataclass(frozen=True)
class Agreement:
    """One recording's periods against its log."""

    errors_min: Floats
    """Nights by start and end, unsigned; infinite for a night that was missed."""
    naps_found: Bools
    kappa: float
    """Of being in bed or not, over the epochs with heart data, if there are any."""
    longest_h: float


def agreement(features: EpochFeatures, log_s: Floats) -> Agreement:
    """Pair each logged sleep with the period that overlaps it most."""
    time_s = features.columns["time"]
    spans_s = time_s[0] + EPOCH_S * np.reshape(
        [(p.start, p.stop) for p in periods(features)], (-1, 2)
    )
    errors_min, naps = [], []
    for span_s in log_s:
        shared_s = np.minimum(spans_s[:, 1], span_s[1]) - np.maximum(spans_s[:, 0], span_s[0])
        best_s = (
            spans_s[shared_s.argmax()]
            if shared_s.max(initial=0) > 0
            else np.array([-np.inf, np.inf])
        )
        if np.ptp(span_s) >= NAP_S:
            errors_min.append(np.abs(best_s - span_s) / 60)
        else:
            naps.append(shared_s.max(initial=0) > max(np.ptp(span_s), np.ptp(best_s)) / 2)
    worn_s = time_s[features.columns["quality_heart"] > 0] + EPOCH_S / 2
    ours, theirs = (np.searchsorted(np.sort(each.ravel()), worn_s) % 2 for each in (spans_s, log_s))
    kappa = np.nan
    if len(worn_s):
        chance = ours.mean() * theirs.mean() + (1 - ours.mean()) * (1 - theirs.mean())
        kappa = (np.mean(ours == theirs) - chance) / (1 - chance)
    longest_h = np.diff(spans_s).max(initial=0) / 3600
    return Agreement(np.array(errors_min), np.array(naps, bool), kappa, longest_h)


def logs() -> Iterator[str]:
    """Against logs and diaries: median errors, in which a missed night counts as the largest."""
    yield "Data | Nights found | Start, min | End, min | Naps found | Kappa | Longest, h"
    fitbit, mmash = logged("fitbit-sleep-logs"), logged("mmash-in-bed")
    (actiwatch,) = recordings("devices/actiwatch/fortnight.AWD")
    rows = {
        f"Fitbit, {each.recording}": [agreement(each, fitbit[each.recording])]
        for each in recordings("studies/fitbit")
    }
    rows["Actiwatch"] = [agreement(actiwatch, logged("fortnight")["fortnight"])]
    for kind in INPUTS:
        rows[f"mmash, {kind}"] = [
            agreement(only(each, kind), mmash[each.recording])
            for each in recordings("studies/mmash")
        ]
    for name, results in rows.items():
        errors_min = np.concatenate([each.errors_min for each in results])
        naps = np.concatenate([each.naps_found for each in results])
        start_min, end_min = np.median(errors_min, axis=0)
        yield " | ".join(
            [
                f"{name} | {np.isfinite(errors_min[:, 0]).sum()} of {len(errors_min)}",
                f"{start_min:.1f} | {end_min:.1f}",
                f"{naps.sum()} of {len(naps)}" if len(naps) else "",
                f"{results[0].kappa:.2f}" if name.startswith("Fitbit") else "",
                f"{max(each.longest_h for each in results):.1f}",
            ]
        )


def wearers() -> Iterator[str]:
    """The Fitbit exports, altered: kappa, and the median errors of start and end in minutes."""
    fitbit, people = logged("fitbit-sleep-logs"), recordings("studies/fitbit")
    yield " | ".join(["Alteration", *(each.recording.capitalize() for each in people)])
    cells: dict[str, list[str]] = {}
    for features in people:
        log_s = fitbit[features.recording]
        for name, columns in _altered(features.columns, log_s).items():
            result = agreement(replace(features, columns=features.columns | columns), log_s)
            start_min, end_min = np.median(result.errors_min, axis=0)
            cells.setdefault(name, []).append(f"{result.kappa:.2f}, {start_min:.0f}, {end_min:.0f}")
    yield from (" | ".join([name, *row]) for name, row in cells.items())


def _altered(columns: Columns, log_s: Floats) -> dict[str, Columns]:
    rate, counts = "heart_rate_mean_30s", "motion_counts_30s"
    bpm, steps, random = columns[rate], columns[counts], np.random.default_rng(0)
    in_bed = np.searchsorted(np.sort(log_s.ravel()), columns["time"]) % 2 == 1
    contrast_bpm = moving_quantile(bpm, HOUR + 1, 0.25) - np.nanmedian(bpm[in_bed])

    def chosen(share: float, minutes: int) -> Bools:
        return np.repeat(random.random(len(bpm)) < share, minutes * MINUTE)[: len(bpm)]

    return {
        "20 bpm faster": {rate: bpm + 20},
        "Half the contrast of day and night": {rate: bpm - contrast_bpm / 2},
        "Steps every 100 min in bed": {counts: np.where(in_bed & chosen(0.01, 1), 8, steps)},
        "More steps by day": {counts: np.where(~in_bed & chosen(0.15, 1), 20, steps)},
        "A third of the walks": {counts: steps * chosen(1 / 3, 10)},
        "No steps": only_groups(columns, INPUTS["heart"]),
    }


def nights() -> Iterator[str]:
    """PSG nights. Those with 5 h of data are also judged without their hypnograms."""
    yield "Study | Nights | With a period | All sleep in one | Valid | Flags | Valid, unscored"
    for name in ("sleep-accel", "slpdb", "cgmh", "motin", "ichi14"):
        study, flags = recordings(f"studies/{name}"), Counter[str]()
        found, kept, valid, whole = 0, 0, 0, []
        for features in study:
            columns, own = features.columns, periods(features)
            seen = columns["quality_heart"] + columns["quality_motion"] > 0
            asleep = is_asleep(columns["reference"]) & seen
            found += bool(own)
            kept += any(asleep[each.epochs].sum() == asleep.sum() for each in own)
            valid += any(not each.validity.exclusion for each in own)
            flags.update(flag for each in own for flag in each.validity.flags)
            if seen.sum() >= 5 * HOUR:
                blind = columns | {"reference": np.full(len(features), Stage.UNSCORED)}
                unscored = periods(replace(features, columns=blind))
                whole.append(any(not each.validity.exclusion for each in unscored))
        shown = ", ".join(f"{flag} {count}" for flag, count in flags.items())
        cells = (name, len(study), found, kept, valid, shown, f"{sum(whole)} of {len(whole)}")
        yield " | ".join(map(str, cells))


def days() -> Iterator[str]:
    """mmash's daytime, to an hour before bed, cut into recordings of 1, 3, 6 and 10 h."""
    yield "Input | Recordings | With any period | With one that is given stages | With a valid one"
    in_bed = logged("mmash-in-bed")
    pieces = [
        replace(features, columns=within(features.columns, slice(first, first + hours * HOUR)))
        for features in recordings("studies/mmash")
        for bed in [np.searchsorted(features.columns["time"], in_bed[features.recording][0, 0])]
        for hours in (1, 3, 6, 10)
        for first in range(0, bed - (hours + 1) * HOUR, hours * HOUR)
    ]
    for kind in INPUTS:
        results = [[each.validity for each in periods(only(piece, kind))] for piece in pieces]
        staged = sum(any("undetermined" not in each.flags for each in own) for own in results)
        valid = sum(any(each.valid for each in own) for own in results)
        yield f"{kind} | {len(pieces)} | {sum(map(bool, results))} | {staged} | {valid}"


def joined() -> Iterator[str]:
    """sleep-accel's nights joined to mmash's days: bed found, and waking time taken for bed."""
    yield " | ".join(["Recording", *map(str.capitalize, INPUTS)])
    plans = {
        "A night between 3 h and 1 h up": [("day", 0, 3), ("night", 0, 7), ("day", 3, 4)],
        "A night split by 2 h up": [("night", 0, 3), ("day", 0, 2), ("night", 3, 7)],
        "A 1 h nap in 7 h": [("day", 0, 3), ("night", 0.5, 1.5), ("day", 3, 6)],
        "Three days": [("day", 0, 8), ("night", 0, 7), ("day", 0, 9)] * 3,
    }
    for name, plan in plans.items():
        in_bed = np.concatenate(
            [np.full(round((to - at) * HOUR), part == "night") for part, at, to in plan]
        )
        shares: dict[str, list[tuple[float, float]]] = {kind: [] for kind in INPUTS}
        for parts in _nights_and_days():
            columns = {
                column: np.concatenate(
                    [
                        parts[part][column][round(at * HOUR) : round(to * HOUR)]
                        for part, at, to in plan
                    ]
                )
                for column in parts["night"]
            }
            for kind in INPUTS:
                own, found = only_groups(columns, INPUTS[kind]), np.zeros(len(in_bed), bool)
                for period in find_periods(own, SETTINGS.periods):
                    found[period] = True
                seen = own["quality_heart"] + own["quality_motion"] > 0
                shares[kind].append((found[seen & in_bed].mean(), found[seen & ~in_bed].mean()))
        cells = ("{:.0%}, {:.0%}".format(*np.mean(each, axis=0)) for each in shares.values())
        yield " | ".join([name, *cells])


def _nights_and_days() -> Iterator[dict[str, Columns]]:
    """Make each day as much faster than the night beside it as it was than its own."""
    in_bed, rate = logged("mmash-in-bed"), "heart_rate_mean_30s"
    long = (
        each.columns
        for each in recordings("studies/sleep-accel")
        if np.count_nonzero(each.columns["quality_heart"]) >= 7 * HOUR
    )
    for night, person in zip(long, cycle(recordings("studies/mmash"))):
        day = person.columns
        own_night = slice(*np.searchsorted(day["time"], in_bed[person.recording][0]))
        scale = np.nanmedian(night[rate]) / np.nanmedian(day[rate][own_night])
        yield {"night": night, "day": day | {rate: scale * day[rate]}}


def main() -> None:
    """Print the chosen tables, or all of them."""
    checks = {check.__name__: check for check in (logs, wearers, nights, days, joined)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", choices=[[], *checks])
    logging.disable(logging.WARNING)
    for name in parser.parse_args().checks or checks:
        print(f"\n{checks[name].__doc__}\n")
        for number, line in enumerate(checks[name]()):
            rule = "\n" + "|---" * (line.count("|") + 1) + "|" if number == 0 else ""
            print(f"| {line} |{rule}", flush=True)


if __name__ == "__main__":
    main()
