"""Settings for beat detection and clock alignment."""

from dataclasses import dataclass
from typing import Literal

from wristsleep.core.errors import UsageError


@dataclass(frozen=True)
class SignalSettings:
    """How raw signals become beats and movement, and how two clocks are aligned."""

    detector: Literal["wristsleep", "neurokit2"] = "wristsleep"
    """Whose algorithms find the beats in PPG and ECG."""
    heavy_motion_g: float = 0.1
    """No pulse is reported in a second when acceleration varies by more than this (its SD)."""
    off_wrist_min: float = 90.0
    """With no heart signal, a sensor that lies motionless for this long is off the wrist."""
    max_drift_ppm: float = 10_000.0
    """The greatest difference in speed between the wrist and PSG clocks that is searched."""

    def __post_init__(self) -> None:
        if self.detector not in ("wristsleep", "neurokit2"):
            raise UsageError("'signals.detector' must be 'wristsleep' or 'neurokit2'.")
        for name in ("heavy_motion_g", "off_wrist_min"):
            if not getattr(self, name) > 0:
                raise UsageError(f"'signals.{name}' must be above 0.")
        if not 0 <= self.max_drift_ppm <= 20_000:
            raise UsageError("'signals.max_drift_ppm' must be from 0 to 20000.")
