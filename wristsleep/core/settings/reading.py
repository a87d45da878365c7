"""Settings for reading input files."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal
from zoneinfo import ZoneInfo

from wristsleep.core.errors import UsageError, suggestion
from wristsleep.core.limits import MAX_EPOCH_S, MAX_RATE_HZ, MIN_EPOCH_S

COLUMN_ROLES = (
    *("time", "date", "x", "y", "z", "counts", "ppg", "interval", "bpm"),
    *("recording", "subject", "device", "period", "stage", "reference", "duration"),
    *("start", "end"),
)
UNIT_ROLES = ("time", "interval", "acceleration")


@dataclass(frozen=True)
class ReadingSettings:
    """What files do not say about themselves. Empty, 0 and "auto" leave it to the file."""

    timezone: str = ""
    """The zone of times that are written without one, such as "Europe/Paris"."""
    date_order: Literal["auto", "dmy", "mdy", "ymd"] = "auto"
    """The order of day, month and year in dates such as 01/02/2024."""
    encoding: str = ""
    """The encoding of text files that are neither UTF-8 nor UTF-16, such as "cp1252"."""
    ecg_channel: str = ""
    """The label of the PSG's ECG channel."""
    stage_scheme: Literal["auto", "aasm", "rk", "four", "two"] = "auto"
    """What stages written as integers mean. 0 is wake in all. aasm: 1 to 3 are N1 to N3, 4 is REM.
    rk: 1 to 4 are stages 1 to 4, 5 is REM. four: light, deep, REM. two: 1 is sleep."""
    stage_labels: dict[str, str] = field(default_factory=dict)
    """Further labels and the stages that they mean, such as { "SP" = "REM" }."""
    epoch_s: float = 0.0
    """The epoch length of hypnograms that have no times. Otherwise 30 s is taken."""
    sample_rate_hz: float = 0.0
    """The sampling rate of raw signals in tables that have no time column."""
    columns: dict[str, str] = field(default_factory=dict)
    """The columns with unusual names, such as { ppg = "LED1" }."""
    units: dict[str, str] = field(default_factory=dict)
    """The units of time, interval and acceleration, such as { acceleration = "1/64 g" }."""
    first_day: str = ""
    """Read a device's export only from the start of this day, such as "2024-03-01"."""
    last_day: str = ""
    """Read a device's export only to the end of this day."""

    def __post_init__(self) -> None:
        _check_names("columns", self.columns, COLUMN_ROLES)
        _check_names("units", self.units, UNIT_ROLES)
        _check_days(self.first_day, self.last_day)
        if self.epoch_s and not MIN_EPOCH_S <= self.epoch_s <= MAX_EPOCH_S:
            raise UsageError(f"'reading.epoch_s' must be {MIN_EPOCH_S:g} to {MAX_EPOCH_S:g} s.")
        if not 0 <= self.sample_rate_hz <= MAX_RATE_HZ:
            raise UsageError(f"'reading.sample_rate_hz' must be 0 to {MAX_RATE_HZ:g} Hz.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise UsageError(f"there is no encoding '{self.encoding}'. Try cp1252.") from None
        try:
            if self.timezone:
                ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise UsageError(
                f"there is no time zone '{self.timezone}'. "
                "Give a name such as Europe/Paris, America/New_York or UTC."
            ) from None


def _check_names(setting: str, given: dict[str, str], known: tuple[str, ...]) -> None:
    if unknown := given.keys() - set(known):
        name = min(unknown)
        raise UsageError(f"'reading.{setting}' has no entry '{name}'. {suggestion(name, known)}")


def _check_days(first_day: str, last_day: str) -> None:
    try:
        days = [date.fromisoformat(day) for day in (first_day, last_day) if day]
    except ValueError:
        raise UsageError("write the first and last day as year-month-day: 2024-03-01.") from None
    if days != sorted(days):
        raise UsageError(f"the first day, {first_day}, comes after the last, {last_day}.")
