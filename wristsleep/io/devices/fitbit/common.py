"""What Fitbit's formats share: the names of stages, steps as motion, and a wall clock."""

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.recording import HeartRate, Motion, Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.core.stages import Stage
from wristsleep.io.tables.sources import Source
from wristsleep.io.timestamps import zones
from wristsleep.io.wrist.assembly import chosen_days
from wristsleep.io.wrist.joining import STEPS_NOTE

UTC = Clock("zoned")
LEVELS = {
    "wake": Stage.WAKE,
    "light": Stage.LIGHT,
    "deep": Stage.DEEP,
    "rem": Stage.REM,
    "asleep": Stage.SLEEP,
    # Fitbit's own minutesAwake includes the restless minutes of a classic log.
    "restless": Stage.WAKE,
    "awake": Stage.WAKE,
    "unknown": Stage.UNSCORED,
}


def heart_piece(clock: Clock, time_s: Floats, bpm: Floats) -> Wrist:
    """Return heart rates as a piece of a wrist."""
    return Wrist(clock=clock, heart_rate=HeartRate(time_s, bpm))


def steps_piece(clock: Clock, time_s: Floats, steps: Floats, minutes: int = 1) -> Wrist:
    """Return steps as a piece of a wrist."""
    motion = Motion(time_s, 60.0 * minutes, steps, steps=True)
    return Wrist(clock=clock, motion=motion, notes=(STEPS_NOTE,))


def from_wall_clock(
    source: Source, settings: ReadingSettings, local_s: Floats, values: Floats
) -> tuple[Clock, Floats, Floats]:
    """Return the clock, the times and the values of the rows on the chosen days.

    Unlike a logger, a Fitbit always follows daylight saving, although its tables may list a
    repeated hour only once, and fill a skipped hour with zeros.
    """
    from_s, to_s = chosen_days(settings, Clock("local"))
    chosen = (local_s >= from_s) & (local_s < to_s)
    local_s, values = local_s[chosen], values[chosen]
    time_s, clock = zones.read_local(local_s, settings.timezone, source)
    time_s = np.where(time_s + clock.offset_at(time_s) == local_s, time_s, clock.to_unix(local_s))
    real = time_s + clock.offset_at(time_s) == local_s
    return clock, time_s[real], values[real]
