"""Which device stands for a recording that several saw. A second wrist is never a second night."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Literal

import numpy as np

from wristsleep.core.arrays import Bools

Rule = Literal["most_data", "first_by_name"]


def choose_device(amounts: Mapping[str, float], rule: Rule = "most_data") -> str:
    """Return one device, given how much data each has. Ties go to the first by name.

    Analyses take the device with most data. A validation takes the first by name, as Beattie 2017
    took the left wrist: choosing by coverage would flatter the tracker.
    """
    return min(amounts, key=lambda name: (-amounts[name] if rule == "most_data" else 0, name))


def of_chosen_device(
    recordings: Iterable[Hashable], devices: Iterable[str], amounts: Iterable[float]
) -> Bools:
    """Mark the rows of the device that has most data in each recording.

    Whole devices are chosen, since two wrists need not number the same sleep periods alike.
    """
    rows = list(zip(recordings, devices, amounts, strict=True))
    totals: dict[Hashable, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for recording, device, amount in rows:
        totals[recording][device] += amount
    chosen = {recording: choose_device(own) for recording, own in totals.items()}
    return np.array([device == chosen[recording] for recording, device, _ in rows], bool)
