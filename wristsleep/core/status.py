"""What became of one device of one recording."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class RecordingStatus:
    """A row of `recordings.csv`, as `extract` and `stage` report it."""

    device: str = ""
    status: Literal["ok", "failed"] = "failed"
    message: str = ""
    epochs: int = 0
    coverage: float | None = None
    offset_s: float | None = None
    drift_ppm: float | None = None
    alignment_score: float | None = None
    periods: int | None = None
    bounds_source: str | None = None
    file: str = ""
    """The name of its result among the outcome's files."""
    detail: Mapping[str, Any] | None = field(default=None, repr=False)
    """Plain values that a report draws."""
