"""The sleep periods of a recording, each with its kind and quality flags."""

from dataclasses import dataclass, field

from wristsleep.core.epoch_features import Columns
from wristsleep.core.validity import Validity


@dataclass(frozen=True)
class Period:
    """One time in bed: the epochs from `start` up to `stop`."""

    start: int
    stop: int
    bounds_source: str
    validity: Validity = field(default_factory=Validity)

    @property
    def epochs(self) -> slice:
        """The period's rows of the recording's columns."""
        return slice(self.start, self.stop)


@dataclass(frozen=True, eq=False)
class SleepPeriods:
    """A recording's periods, in order, and what to stage them from."""

    periods: tuple[Period, ...]
    columns: Columns
    """The recording's columns, less any signal that cannot show stages."""
    notes: tuple[str, ...] = ()
