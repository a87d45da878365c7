"""Known nights, altered in several ordinary ways at once, read true or are refused with a cause."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from wristsleep.core.errors import WristsleepError
from wristsleep.core.stages import Stage
from wristsleep.io.nights.reader import read_nights

STAGES = np.array([Stage.WAKE, Stage.N1, Stage.N2, Stage.DEEP, Stage.REM])
LABELS = (
    ["W", "N1", "N2", "N3", "REM"],
    ["wake", "Stage 1", "Stage 2", "Stage 3", "rem"],
    ["Sleep stage W", "Sleep stage 1", "Sleep stage 2", "Sleep stage 4", "Sleep stage R"],
)
CLEAR_TIMES = (
    *("seconds", "unix", "unix_ms", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S+09:00", "%H:%M:%S"),
    *("%I:%M:%S %p", "%d.%m.%Y %H:%M:%S", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%S", "one date"),
)
UNCLEAR_TIMES = {
    "%I:%M:%S": "12-hour",
    "%Y-%m-%d %I:%M:%S": "12-hour",
    "%H%M%S": "digits of a clock",
    "epochs": "epoch numbers",
    "minutes": "epoch numbers|unit|minutes",
}
MIXED = "scored both|several people or nights|separates several"
"""What is said of rows that cannot be one night."""
PEOPLE = ("id", "patient", "USUBJID", "name", "night", "file", "wer", "recording", "subject")
EXTRAS = ("hr", "count", "note", "position", "duration", "length", "offset", "value", "label", "n")
LENGTHS = {"duration": 1, "durationInMs": 1e3, "Dauer (min)": 1 / 60, "len": 1 / 30, "dur": 1e3}


@dataclass
class Case:
    """A table, the nights in it, and the causes for which it may be refused."""

    table: pd.DataFrame
    nights: list[list[int]]
    causes: list[str]
    story: list[str]


def night(random):
    """Return about 7 h of bouts, as positions in `STAGES`."""
    codes = np.cumsum(random.integers(1, 5, 70)) % 5
    return np.repeat(codes, random.geometric(1 / 12, len(codes)))[:960]


def written(start, epochs, form):
    moments = start + pd.to_timedelta(30 * epochs, "s")
    unix_s = moments.as_unit("s").asi8
    numbers = {"seconds": 30 * epochs, "unix": unix_s, "unix_ms": 1000 * unix_s}
    numbers |= {"epochs": epochs + 1, "minutes": epochs / 2}
    form = f"{start:%Y-%m-%d} %H:%M:%S" if form == "one date" else form
    return numbers[form] if form in numbers else moments.strftime(form)


def extra(random, rows):
    return [
        np.arange(rows),
        np.full(rows, random.integers(1, 90)),
        random.normal(60, 5, rows).round(1),
        random.choice(["left", "right", "up, out"], rows // 50 + 1).repeat(50)[:rows],
    ][random.integers(4)]


def altered(seed):
    random = np.random.default_rng(seed)

    def pick(choices):
        return list(choices)[random.integers(len(choices))]

    form = pick(CLEAR_TIMES if random.random() < 0.8 else UNCLEAR_TIMES)
    length = pick(LENGTHS) if random.random() < 0.3 else None
    people, who, labels = pick([1, 1, 2, 3]), pick(PEOPLE), np.array(pick(LABELS))
    days_apart, fault = pick([0, 1, 9]), pick([None] * 6 + ["step back", "unnamed"])
    case = Case(
        None, [], [UNCLEAR_TIMES[form]] if form in UNCLEAR_TIMES else [], [form, length, fault]
    )
    parts = []
    for person in range(people):
        codes = night(random)
        start = pd.Timestamp("2024-05-14 22:00") + pd.Timedelta(days=days_apart * person)
        start += pd.Timedelta(seconds=int(random.integers(3600)))
        epochs = np.flatnonzero(np.diff(codes, prepend=-1)) if length else np.arange(len(codes))
        shown = epochs - 120 * (epochs > 400) if fault == "step back" else epochs
        part = pd.DataFrame({"time": written(start, shown, form), "stage": labels[codes[epochs]]})
        if length:
            part[length] = (30 * np.diff(epochs, append=len(codes)) * LENGTHS[length]).round(3)
        if people > 1 and not (fault == "unnamed" and days_apart == 0):
            part[who] = f"k{person}"
        parts.append(part)
        case.nights.append(STAGES[codes].tolist())
    if fault == "step back" or (fault and people > 1):
        case.causes.append(MIXED)
    table = pd.concat(parts, ignore_index=True)
    for name in random.choice(EXTRAS, random.integers(4), replace=False):
        table[name] = table[name] if name in table else extra(random, len(table))
    order = pick(["as written"] * 3 + ["reversed", "repeated"])
    repeated = pd.concat([table[:30], table[20:]])
    table = {"reversed": table[::-1], "repeated": repeated}.get(order, table)
    case.table = table[random.permutation(table.columns)]
    case.story += [order, people, days_apart, list(case.table.columns)]
    return case


@pytest.mark.parametrize("seed", range(100))
def test_an_altered_table_gives_the_true_nights_or_names_the_cause(tmp_path, seed):
    case, path = altered(seed), tmp_path / "scoring.csv"
    separator, decimal = [",.", ";,", "\t."][seed % 3]
    case.table.to_csv(path, sep=separator, decimal=decimal, index=False)
    refusal = ""
    try:
        nights = [night.hypnogram.stages.tolist() for night in read_nights(path)]
    except WristsleepError as error:
        refusal = str(error)
    if refusal:
        causes = (re.search(rf"scoring\.csv.*({cause})", refusal) for cause in case.causes)
        assert any(causes), (case.story, refusal)
    else:
        assert sorted(nights) == sorted(case.nights), case.story
