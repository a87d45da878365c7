"""Sleep measures per night, for `summarize` and for every `nights.csv`."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, Unpack, runtime_checkable

import pandas as pd

from wristsleep.core.datetimes import with_datetimes
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.limits import DAY_S
from wristsleep.core.settings import Settings
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.nights.reader import read_nights
from wristsleep.io.results.outputs import output_file, provenance, write_csv
from wristsleep.measures.nights import cut, scored_nights
from wristsleep.measures.sleep import MEASURES
from wristsleep.measures.table import nights_table
from wristsleep.pipeline.arguments import ReadingOptions, public, settings_with
from wristsleep.pipeline.hypnograms import StageSequence, nights_in_memory, one_night

logger = logging.getLogger(__name__)


@runtime_checkable
class StagedNights(Protocol):
    """What `stage` returns. Naming its class would load all of staging to summarise a table."""

    @property
    def sleep_periods(self) -> list[Night]:
        """Each sleep period of each recording and device."""


@public
def summarize(
    epochs: Path | str | pd.DataFrame | StagedNights | Hypnogram | StageSequence,
    output: Path | str | None = None,
    settings: Settings | None = None,
    **options: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Compute the sleep measures of each sleep period and device.

    Parameters
    ----------
    epochs : path, DataFrame, Staging, Hypnogram or sequence
        An epoch table, a hypnogram file or a folder of them; what `stage` returned; or one night's
        stages, each of `epoch_s` (30 s) unless they are a Series with an index of times. Integer
        stages need `stage_scheme`.
    output : path, optional
        The CSV file to write.
    settings : Settings, optional
        What differs from the defaults.
    **options
        `config`, `quiet` and the reading options.

    Returns
    -------
    DataFrame
        The rows of `nights.csv`. Dated times are datetimes.

    Examples
    --------
    >>> wristsleep.summarize(["W", "N1", "N2", "W", "REM"])[["tst_min", "waso_min"]]
       tst_min  waso_min
    0      1.5       0.5
    """
    settings = settings_with(settings, options)
    reading = settings.reading
    nights = list(_separated(_nights(epochs, reading)))
    if long := [night.recording for night in nights if _lasts_days(night)]:
        logger.warning(
            "Periods of over a day, all of which counts as time in bed: %d, such as %s. "
            "To divide them, number the sleep periods in a column 'period'.",
            len(long),
            long[0],
        )
    table = nights_table(nights, settings)
    if output is not None:
        record = provenance(reading=reading)
        with output_file(output, "summarize", inputs=[epochs], record=record) as draft:
            write_csv(draft, table)
    return with_datetimes(table, reading.timezone)


@public
def sleep_measures(
    stages: Hypnogram | StageSequence, **options: Unpack[ReadingOptions]
) -> dict[str, float]:
    """Compute the sleep measures of one night, all of which counts as time in bed.

    Parameters
    ----------
    stages : Hypnogram or sequence
        One of `Staging.hypnograms`, or stages as `summarize` takes them.
    **options
        `epoch_s` and `stage_scheme`, for a sequence.

    Returns
    -------
    dict of str to float
        The measures of `nights.csv`; NaN where the night cannot support one.

    Examples
    --------
    >>> wristsleep.sleep_measures(["Wake", "Light", "Deep", "REM"], epoch_s=60)["tst_min"]
    3.0
    """
    settings = settings_with(None, options)
    table = nights_table([one_night(stages, settings.reading)], settings)
    return {name: float(table[name].astype(float).item()) for name in MEASURES}


def _nights(
    epochs: Path | str | pd.DataFrame | StagedNights | Hypnogram | StageSequence,
    reading: ReadingSettings,
) -> list[Night]:
    if isinstance(epochs, StagedNights):
        return epochs.sleep_periods
    if isinstance(epochs, str | Path):
        return read_nights(epochs, reading)
    return nights_in_memory(epochs, reading)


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
