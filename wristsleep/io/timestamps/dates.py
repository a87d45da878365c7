"""Dates as people write them. Day and month are never guessed."""

import datetime
import re
from collections.abc import Sequence

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.limits import DAY_S
from wristsleep.io.tables.cells import CellError

_ORDERS = ("ymd", "dmy", "mdy")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_UNIX_DAY = datetime.date(1970, 1, 1).toordinal()
_PARTS = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[\s,]+)?"
    r"(\d{1,4}|[a-z]{3,9})[\s./-]+(\d{1,2}|[a-z]{3,9})[\s.,/-]+(\d{1,4})\.?"
    r"|(\d{4})(\d\d)(\d\d)",
    re.ASCII,
)


def date_order(texts: Sequence[str], order: str = "auto") -> str:
    """Return the order that was named, or else the only reading that fits all of these dates."""
    if order != "auto":
        return order
    readings = {order: [_day(text, order) for text in texts] for order in _ORDERS}
    possible = {order: days for order, days in readings.items() if None not in days}
    if not possible:
        return min(readings, key=lambda order: readings[order].count(None))
    for text, *days in zip(texts, *possible.values(), strict=True):
        if len(set(days)) > 1:
            raise CellError(
                text,
                "is an ambiguous date: the order of day and month is not known. "
                f"Give --date-order {' or '.join(possible)}",
            )
    return next(iter(possible))


def midnights_s(texts: Sequence[str], order: str = "auto") -> Floats:
    """Return the start of each date in seconds since 1970. Raise `CellError` for a wrong one."""
    chosen = date_order(texts, order)
    days = [_day(text, chosen) for text in texts]
    if None in days:
        named = "" if order == "auto" else f" in the order {order}"
        raise CellError(
            texts[days.index(None)],
            f"is not a date or time{named}. Write times as 2024-01-31 23:30:00, or as seconds",
        )
    return np.array([DAY_S * day for day in days if day is not None])


def _day(text: str, order: str) -> int | None:
    match = _PARTS.fullmatch(text.strip().lower())
    if not match:
        return None
    parts = [part for part in match.groups() if part]
    # A year in four digits or a month's name settles the order, whichever was named.
    if parts[0].isalpha():
        order = "mdy"
    elif len(parts[0]) == 4:
        order = "ymd"
    elif parts[1].isalpha():
        order = "dmy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4):
        return None
    try:
        century = 0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000
        number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        return datetime.date(century + int(year), number, int(day)).toordinal() - _UNIX_DAY
    except ValueError:
        return None
