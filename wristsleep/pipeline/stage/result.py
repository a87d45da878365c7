"""What `stage` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from wristsleep.batch.status import log_messages, status_table
from wristsleep.core.datetimes import with_datetimes
from wristsleep.core.errors import UsageError
from wristsleep.core.hypnogram import Hypnogram, Night
from wristsleep.core.model import Model
from wristsleep.core.settings import Settings
from wristsleep.core.status import RecordingStatus
from wristsleep.io.results.model_file import model_digest
from wristsleep.io.study.layout import RecordingSource
from wristsleep.measures.people import Wear, people_table
from wristsleep.measures.sleep import MEASURES
from wristsleep.pipeline.staged_tables import epoch_parts, epochs_table, night_rows, track_nights
from wristsleep.report.nights.text import staging_text, zone_caution
from wristsleep.staging.track import Track
from wristsleep.staging.vitals import VITALS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RECORDING_COLUMNS = (
    *("recording", "subject", "device", "status", "message"),
    *("epochs", "coverage", "periods", "bounds_source"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Staging:
    """The stages of some recordings. In its tables, dated times are datetimes.

    Attributes
    ----------
    epochs : DataFrame
        A row per 30 s, as in `epochs.csv`.
    nights : DataFrame
        A row per sleep period and device, as in `nights.csv`.
    people : DataFrame
        A row per subject, or subject and visit, as in `people.csv`.
    recordings : DataFrame
        A row per recording and device, with its status and any message.
    hypnograms : list of Hypnogram
        One for each row of `nights`.
    """

    recordings: pd.DataFrame
    tracks: Sequence[Track]
    settings: Settings
    model: Model
    failed: Sequence[RecordingSource]
    """The recordings of which no device was staged. Their people still get a row."""

    @cached_property
    def epochs(self) -> pd.DataFrame:
        """A row per 30 s. It is built when first asked for, since a large study has millions."""
        return with_datetimes(
            epochs_table(self.tracks, self.digest), self.settings.reading.timezone
        )

    @cached_property
    def nights(self) -> pd.DataFrame:
        """A row per sleep period and device."""
        return with_datetimes(self.night_rows, self.settings.reading.timezone)

    @cached_property
    def people(self) -> pd.DataFrame:
        """A row per subject, or subject and visit."""
        wears = [Wear(each.name, each.subject, covariates=each.covariates) for each in self.failed]
        for track in self.local_tracks:
            own, hypnogram = track.features, track.hypnogram(only_valid=True)
            wears.append(Wear(own.recording, own.subject, own.device, own.covariates, hypnogram))
        wears.sort(key=lambda wear: (wear.subject, wear.recording))
        return people_table(self.night_rows, wears, (*MEASURES, *VITALS), self.settings.people)

    @property
    def hypnograms(self) -> list[Hypnogram]:
        """The stages of each row of `nights`."""
        return [night.hypnogram for night in self.sleep_periods]

    @property
    def summary(self) -> str:
        """The sleep that was found, as the command prints it."""
        caution = zone_caution(self.tracks, self.settings.reading.timezone)
        return f"{staging_text(self.night_rows, self.people)}\n{caution}".rstrip()

    def plot(self, night: int | None = None) -> "Figure":
        """Draw a night's hypnogram over its heart rate and movement, or all days at a glance.

        Parameters
        ----------
        night : int, optional
            The position of a row of `nights`. By default a single night is drawn in detail, and
            several as a strip per day.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from wristsleep.report.nights.pages import staging_figure

        count = len(self.sleep_periods)
        if not self.tracks:
            raise UsageError("Nothing was staged, so there is nothing to draw. See `recordings`.")
        if night is not None and night not in range(-count, count):
            raise UsageError(f"There is no night {night}: `nights` has {count} rows, from 0.")
        night = 0 if count == 1 else night
        return staging_figure(self.local_tracks, self.night_rows, night, self.settings.people)

    @cached_property
    def sleep_periods(self) -> list[Night]:
        """Each row of `nights`, as the analyses take it."""
        return track_nights(self.tracks, self.digest)

    @cached_property
    def local_tracks(self) -> list[Track]:
        """The tracks on the clocks that their wearers lived by."""
        return [track.in_local_time(self.settings.reading.timezone) for track in self.tracks]

    @cached_property
    def night_rows(self) -> pd.DataFrame:
        """The rows of `nights.csv`, with times as the input wrote them."""
        return night_rows(self.tracks, self.settings, self.digest, self.model.errors)

    def epoch_parts(self) -> Iterator[pd.DataFrame]:
        """Yield the rows of `epochs.csv`, track by track, all with the same columns."""
        return epoch_parts(self.tracks, self.digest)

    @cached_property
    def digest(self) -> str:
        """The name of the model, by its content."""
        return model_digest(self.model)

    def __repr__(self) -> str:
        failed = int((self.recordings["status"] == "failed").sum())
        periods = len(self.sleep_periods)
        return f"<Staging: {len(self.tracks)} staged, {failed} failed; sleep periods: {periods}>"

    def _repr_html_(self) -> str:
        from wristsleep.report.nights.pages import staging_view

        return staging_view(self.night_rows, self.recordings)


def gathered(
    sources: Sequence[RecordingSource],
    statuses: Sequence[Sequence[RecordingStatus]],
    tracks: Sequence[Track],
    settings: Settings,
    model: Model,
) -> Staging:
    """Return the result of a run, and log its messages."""
    recordings = status_table(sources, statuses, _RECORDING_COLUMNS).astype({"periods": "Int64"})
    log_messages(recordings)
    staged = {track.features.recording for track in tracks}
    return Staging(
        recordings, tracks, settings, model, [s for s in sources if s.name not in staged]
    )
