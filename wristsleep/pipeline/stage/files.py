"""What `stage` writes: its tables, exported hypnograms and the report."""

from collections.abc import Mapping, Sequence

from wristsleep.io.results.hypnogram_export import EXPORTS
from wristsleep.io.results.outputs import OutputFolder
from wristsleep.pipeline.stage.result import Staging
from wristsleep.staging.intervals import stagers
from wristsleep.staging.track import Track

TABLES = ("epochs.csv", "nights.csv", "people.csv", "recordings.csv", "run.json")


def write_tables(result: Staging, folder: OutputFolder, record: Mapping[str, object]) -> None:
    """Write `TABLES`, with times as the input wrote them."""
    folder.csv("epochs.csv", result.epoch_parts())
    folder.csv("nights.csv", result.night_rows)
    folder.csv("people.csv", result.people)
    folder.csv("recordings.csv", result.recordings)
    folder.json("run.json", {**record, "stagers": stagers(result.model.errors, result.digest)})


def write_exports(
    tracks: Sequence[Track],
    folder: OutputFolder,
    exports: Sequence[str],
    record: Mapping[str, object],
) -> None:
    """Write each track's hypnogram in each of the formats."""
    for track in tracks:
        features = track.features
        # A folder per device, so that no recording's name can clash with another's device.
        stem = "/".join(filter(None, ("hypnograms", features.device, features.recording)))
        for name in exports:
            EXPORTS[name](track.hypnogram(), folder, stem, record)


def write_staging_report(result: Staging, folder: OutputFolder, model_name: str) -> None:
    """Write `report.html`."""
    from wristsleep.report.nights.pages import nights_page
    from wristsleep.report.page import write_report

    page = nights_page(
        result.local_tracks,
        result.night_rows,
        result.people,
        result.recordings,
        result.settings,
        model_name,
    )
    write_report(page, folder)
