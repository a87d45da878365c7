"""What BIDS keeps outside a table of events: the meaning of its codes, and whose it is."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from wristsleep.core.errors import WristsleepError
from wristsleep.core.stages import Stage
from wristsleep.io.hypnograms import labels
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import whole_text

_TABLE = re.compile(r"\.tsv(\.gz)?$")
_LEVELS_ABOVE = 3
"""From `sub-01/ses-1/eeg/` to the data set's root."""


def subject_of(name: str) -> str | None:
    """Return `sub-01` for a file named `sub-01_ses-2_events.tsv`."""
    match = re.match(r"sub-[A-Za-z0-9]+(?=_.*events\.tsv)", name)
    return match[0] if match else None


def legend(source: Source, header: str) -> dict[int, Stage]:
    """Return the `Levels` that the nearest sidecar to describe a column gives it."""
    for sidecar in _sidecars(source):
        try:
            levels: dict[str, Any] = json.loads(whole_text(sidecar))[header]["Levels"]
            names = {
                int(n): v if isinstance(v, str) else v["Description"] for n, v in levels.items()
            }
            stages = {number: labels.named_stage(name) for number, name in names.items()}
        except KeyError:
            continue
        except (ValueError, TypeError, AttributeError, WristsleepError):
            return {}  # The scheme will be asked for.
        known = {number: stage for number, stage in stages.items() if stage is not None}
        return known if len(known) == len(stages) else {}
    return {}


def _sidecars(source: Source) -> Iterator[Source]:
    """Yield the JSON files that apply by the inheritance principle, nearest first.

    One applies if it is in the table's folder or above, has its suffix, and names no other entity.
    """
    if not _TABLE.search(source.name):
        return
    *entities, suffix = _TABLE.sub("", source.name).split("_")
    for files in _folders(source):
        named = {file: file.name.removesuffix(".json").split("_") for file in files}
        for file in sorted(named, key=lambda file: -len(named[file])):
            if named[file][-1] == suffix and set(named[file][:-1]) <= set(entities):
                yield file
        if any(file.name == "dataset_description.json" for file in files):
            return


def _folders(source: Source) -> Iterator[list[Source]]:
    """Yield the JSON files of the table's folder, and of each folder above it in its data set."""
    route = PurePosixPath(source.member) if source.archive else source.path.absolute()
    subjects = [at for at, folder in enumerate(route.parents) if folder.name.startswith("sub-")]
    above = subjects[0] + 1 if subjects and subjects[0] < _LEVELS_ABOVE else 0
    for folder in list(route.parents)[: above + 1]:
        if source.archive:
            members = (name for name in source.archive.namelist() if name.endswith(".json"))
            own = (name for name in members if PurePosixPath(name).parent == folder)
            yield [Source(source.path, source.archive, name) for name in own]
        else:
            yield [Source(file) for file in Path(folder).glob("*.json")]
