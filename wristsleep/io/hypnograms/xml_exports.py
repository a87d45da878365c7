"""The XML of Compumedics Profusion, of the NSRR, which is made from it, and of RemLogic."""

from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from wristsleep.core import limits
from wristsleep.core.arrays import Floats
from wristsleep.core.clock import Clock
from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import EPOCH_S, Hypnogram
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.hypnograms import labels
from wristsleep.io.hypnograms.events import from_events
from wristsleep.io.hypnograms.grid import from_labels, lay_out
from wristsleep.io.tables.cells import CellError, to_numbers
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import whole_text
from wristsleep.io.timestamps.times import parse_times

_LEGEND = labels.scheme_legend("rk")


def read_profusion(source: Source, settings: ReadingSettings) -> Hypnogram | None:
    """Read one `SleepStage` for each epoch from the recording's start."""
    root = _parse(source)
    written = [stage.text or "" for stage in root.iter("SleepStage")]
    if not written:
        return None
    (epoch_s,) = _numbers([root.findtext("EpochLength") or str(EPOCH_S)])
    limits.check_epoch(source, epoch_s)
    limits.check_duration(source, epoch_s * len(written))
    return Hypnogram(from_labels(pa.array(written), settings, _LEGEND), 0.0, float(epoch_s))


def read_nsrr(source: Source, settings: ReadingSettings) -> Hypnogram | None:
    """Read the `ScoredEvent` elements of the type `Stages`, such as `Stage 2 sleep|2`."""
    events = [
        event
        for event in _parse(source).iter("ScoredEvent")
        if event.findtext("EventType", "").strip().startswith("Stages")
    ]
    if not events:
        return None
    concepts = [event.findtext("EventConcept", "").rpartition("|")[2] for event in events]
    stages = from_labels(pa.array(concepts), settings, _LEGEND)
    start_s, duration_s = (
        _numbers([event.findtext(name, "") for event in events]) for name in ("Start", "Duration")
    )
    return lay_out(source, start_s, stages, Clock(), duration_s).hypnogram(stages)


def read_remlogic(source: Source, settings: ReadingSettings) -> Hypnogram | None:
    """Read the `Event` elements, each of a `Type` such as `SLEEP-S2`, with its local times."""
    events = _parse(source).findall(".//{*}Events/{*}Event")
    if not events:
        return None
    kinds, starts, stops = (
        [event.findtext(f"{{*}}{name}", "") for event in events]
        for name in ("Type", "StartTime", "StopTime")
    )
    start_s, clock = parse_times(pa.array(starts), settings, source)
    stops = [stop or start for start, stop in zip(starts, stops, strict=True)]
    duration_s = parse_times(pa.array(stops), settings, source)[0] - start_s
    return from_events(source, start_s, duration_s, pa.array(kinds), clock, settings)


def _parse(source: Source) -> ElementTree.Element:
    # Only ASCII matters here, and Profusion writes scorers' notes in Windows code pages.
    text = whole_text(source, errors="replace")
    if "<!ENTITY" in text:
        raise WristsleepError(f"{source}: defines XML entities, as no export does. Remove them.")
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise WristsleepError(
            f"{source}: its XML is damaged or cut short ({error}). Export or copy it again."
        ) from None


def _numbers(texts: list[str]) -> Floats:
    numbers = to_numbers(pa.array(texts))
    if not (finite := np.isfinite(numbers)).all():
        raise CellError(
            texts[finite.argmin()], "stands where seconds should. Export the file again"
        )
    return numbers
