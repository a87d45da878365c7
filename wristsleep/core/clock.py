"""How an input wrote its times, so that outputs can write them the same way."""

from dataclasses import dataclass
from typing import Literal

ClockKind = Literal["seconds", "unix", "local", "zoned"]


@dataclass(frozen=True)
class Clock:
    """The meaning of a `time_s` value, which is always elapsed seconds.

    - `seconds`: from an origin that the recording's files share.
    - `unix`: Unix time, written as a number.
    - `local`: dates and times without a zone, read as if they were UTC.
    - `zoned`: Unix time, written as ISO 8601 with the offset then in force.
    """

    kind: ClockKind = "seconds"
    utc_offsets: tuple[tuple[float, int], ...] = ()
    """For `zoned`: (from this Unix time, offset in s). The first also holds before its time."""
