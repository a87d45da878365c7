"""Sleep measures per night, for `summarize` and for every `nights.csv`."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from wristsleep.core.hypnogram import Night
from wristsleep.core.limits import DAY_S
from wristsleep.core.settings import Settings
from wristsleep.io.nights.reader import read_nights
from wristsleep.io.results.outputs import output_file, provenance, write_csv
from wristsleep.measures.nights import cut, scored_nights
from wristsleep.measures.table import nights_table, with_datetimes

logger = logging.getLogger(__name__)


def summarize(
    epochs: Path | str | pd.DataFrame,
    output: Path | str | None = None,
    settings: Settings | None = None,
) -> pd.DataFrame:
    """Return the sleep measures of each sleep period and device, and write them as CSV.

    `epochs` is an epoch table, a hypnogram file or a folder of them.
    """
    reading = (settings or Settings()).reading
    nights = list(_separated(read_nights(epochs, reading)))
    if long := [night.recording for night in nights if _lasts_days(night)]:
        logger.warning(
            "Periods of over a day, all of which counts as time in bed: %d, such as %s. "
            "To divide them, number the sleep periods in a column 'period'.",
            len(long),
            long[0],
        )
    table = nights_table(nights)
    if output is not None:
        record = provenance(reading=reading)
        with output_file(output, "summarize", inputs=[epochs], record=record) as draft:
            write_csv(draft, table)
    return with_datetimes(table, reading.timezone)


def _separated(nights: Sequence[Night]) -> Iterator[Night]:
    """Divide the undivided hypnograms of several nights at the unscored days between them."""
    periods = Counter((night.recording, night.device) for night in nights)
    for night in nights:
        scored_whole = periods[night.recording, night.device] == 1 and night.probabilities is None
        spans = scored_nights(night.hypnogram) if scored_whole and _lasts_days(night) else []
        if len(spans) < 2:
            yield night
            continue
        for number, span in enumerate(spans, 1):
            yield replace(
                night, hypnogram=cut(night.hypnogram, span), period=number, reference=None
            )


def _lasts_days(night: Night) -> bool:
    return night.hypnogram.end_s - night.hypnogram.start_s > DAY_S
