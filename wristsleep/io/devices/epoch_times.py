"""The times of an actigraph's epochs, from the stamps that its software writes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from wristsleep.core.arrays import Floats
from wristsleep.core.errors import WristsleepError
from wristsleep.core.limits import DAY_S
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.tables.cells import named_cells
from wristsleep.io.tables.sources import Source
from wristsleep.io.timestamps.times import TimeColumn

_MINUTE_S, _HOUR_S = 60.0, 3600.0
_LAGS = (60, 12, 4, 1)
"""The epoch length is measured across one of these numbers of rows, as stamps may lack seconds."""


def epoch_times(
    source: Source, stamps: pa.Array, settings: ReadingSettings, number: Floats | None = None
) -> tuple[Floats, float]:
    """Return each epoch's start in local time, and the epoch length.

    `number` counts the epochs, where the file does. An actigraph's clock runs straight through a
    change of daylight saving, so the hour that software adds or takes away is undone.
    """
    stamp_s = _stamps_s(source, stamps, settings)
    number = np.arange(float(len(stamp_s))) if number is None else number - number[:1]
    lag = next((lag for lag in _LAGS if lag <= len(stamp_s) / 4), 1)
    bin_s = 0.0
    if len(stamp_s) > 1:
        steps_s = (stamp_s[lag:] - stamp_s[:-lag]) / (number[lag:] - number[:-lag])
        bin_s = float(np.round(np.nanmedian(steps_s)))
    if not 1 <= bin_s <= _HOUR_S:
        raise WristsleepError(
            f"{source}: its rows are not epochs of 1 s to 1 h in order of time. Export it again."
        )
    slip_s = stamp_s - number * bin_s
    start_s = slip_s[: _LAGS[0]][np.abs(slip_s[: _LAGS[0]] - slip_s[0]) < _MINUTE_S].max()
    late_s = start_s - slip_s
    # Rows that were deleted, or a clock that was set, show in the stamps alone.
    changed = (np.abs(late_s) > _MINUTE_S) & _clocks_may_change(stamp_s, late_s)
    late_s = np.where(changed & (np.abs(np.abs(late_s) - _HOUR_S) < _MINUTE_S), 0, late_s)
    if ((late_s >= 0) & (late_s < _MINUTE_S)).all():
        return start_s + number * bin_s, bin_s
    steps_s = np.diff(stamp_s)
    if steps_s.min() <= 0:
        raise WristsleepError(
            f"{source}: its times do not advance at epoch {int(steps_s.argmin()) + 2:,}. "
            "Export it again, and do not save it from a spreadsheet."
        )
    return stamp_s, float(np.median(steps_s))


def _clocks_may_change(stamp_s: Floats, late_s: Floats) -> bool:
    """Tell whether the stamps first slip in the small hours of a Sunday."""
    before_s = stamp_s[max(int((np.abs(late_s) > _MINUTE_S).argmax()) - 1, 0)]
    since_sunday_s = (before_s - 3 * DAY_S + _HOUR_S) % (7 * DAY_S)
    return bool(since_sunday_s < 5 * _HOUR_S)


def _stamps_s(source: Source, stamps: pa.Array, settings: ReadingSettings) -> Floats:
    """Dates that could be either way round are settled if only one order makes them consecutive."""

    def parsed(order: ReadingSettings) -> Floats:
        column = TimeColumn(replace(order, timezone="", units={}), source)
        with named_cells(source):
            column.add(stamps)
            time_s, clock = column.finish(log=False)
        if not clock.is_dated:
            raise WristsleepError(f"{source}: its epochs have no dates. Export it with them.")
        return time_s + clock.offset_at(time_s)

    try:
        return parsed(settings)
    except WristsleepError as error:
        if settings.date_order != "auto" or "ambiguous" not in str(error):
            raise
        readings = [parsed(replace(settings, date_order=order)) for order in ("dmy", "mdy")]
        consecutive = [s for s in readings if np.abs(np.diff(s)).max(initial=0) < DAY_S]
        if len(consecutive) != 1:
            raise
        return consecutive[0]
