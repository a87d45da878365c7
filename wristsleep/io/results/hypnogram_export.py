"""Write a hypnogram for other programs: as EDF+ annotations, or as BIDS events."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from wristsleep.core.arrays import runs
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.stages import LABELS, Stage
from wristsleep.io.edf.writing import write_edf
from wristsleep.io.results.outputs import OutputFolder

_EDF_TEXTS = {
    Stage.WAKE: "Sleep stage W",
    Stage.LIGHT: "Sleep stage Light",
    Stage.DEEP: "Sleep stage N3",
    Stage.REM: "Sleep stage R",
    Stage.SLEEP: "Sleep",
    Stage.UNSCORED: "Sleep stage ?",
}
"""EDF+'s standard texts, except for Light and Sleep, which have none."""

_MEANINGS = {
    Stage.WAKE: "Awake, in or out of bed",
    Stage.LIGHT: "N1 or N2",
    Stage.DEEP: "N3",
    Stage.REM: "Rapid eye movement sleep",
    Stage.SLEEP: "Sleep of any stage",
    Stage.UNSCORED: "No data, or the device was off the wrist",
}


def write_edf_annotations(
    hypnogram: Hypnogram, output: OutputFolder, stem: str, _record: Mapping[str, Any]
) -> None:
    """Write `<stem>.edf` with an annotation per bout. Its start is local time, as EDF has it."""
    starts, ends = runs(hypnogram.stages)
    annotations = [
        (start * hypnogram.epoch_s, (end - start) * hypnogram.epoch_s, _EDF_TEXTS[stage])
        for start, end, stage in zip(starts, ends, hypnogram.stages[starts], strict=True)
    ]
    offset_s = hypnogram.clock.offset_at(hypnogram.start_s)
    write_edf(output.path(f"{stem}.edf"), hypnogram.start_s + offset_s, [], annotations)


def write_bids_events(
    hypnogram: Hypnogram, output: OutputFolder, stem: str, record: Mapping[str, Any]
) -> None:
    """Write `<stem>_events.tsv` with a row per epoch, and the JSON file that describes it."""
    # Plain seconds keep their origin, so that the events still fit the recording's other files.
    origin_s = hypnogram.start_s if hypnogram.clock.is_dated else 0.0
    onsets_s = (hypnogram.time_s - origin_s).round(4).tolist()
    rows = (
        f"{onset_s:.12g}\t{hypnogram.epoch_s:g}\t{LABELS[stage]}\n"
        for onset_s, stage in zip(onsets_s, hypnogram.stages.tolist(), strict=True)
    )
    output.text(f"{stem}_events.tsv", "onset\tduration\ttrial_type\n" + "".join(rows))
    (start,) = hypnogram.clock.format(np.array([origin_s])).tolist()
    sidecar = {
        "onset": {"Description": f"Start of the epoch, counted from {start}", "Units": "s"},
        "duration": {"Description": "Length of the epoch", "Units": "s"},
        "trial_type": {
            "Description": "Sleep stage, estimated by a model from wrist signals",
            "Levels": {stage.label: meaning for stage, meaning in _MEANINGS.items()},
        },
        "wristsleep": record,
    }
    output.json(f"{stem}_events.json", sidecar)


EXPORTS: dict[str, Callable[[Hypnogram, OutputFolder, str, Mapping[str, Any]], None]] = {
    "edf": write_edf_annotations,
    "bids": write_bids_events,
}
