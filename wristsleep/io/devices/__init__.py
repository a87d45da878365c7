"""The exports of wrist devices, recognised by content in files, folders and zip archives.

A new device is one module here and one row of `catalogue.DEVICES`.
"""

import codecs
import csv
import hashlib
import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from wristsleep.core.errors import WristsleepError, first_few
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices.catalogue import DEVICES
from wristsleep.io.devices.export import Device, Export
from wristsleep.io.devices.sleep_logs import SleepLog, nights_of, on_wall_clock
from wristsleep.io.tables.archives import opened
from wristsleep.io.tables.blocks import blocks
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import sniff
from wristsleep.io.wrist.assembly import ReducerFactory, assemble, chosen_days
from wristsleep.io.wrist.joining import join_wrists
from wristsleep.io.wrist.streams import NotInOrderError

__all__ = [
    "DEVICES",
    "device_in",
    "device_of",
    "is_sleep_log",
    "is_vendor_folder",
    "people_in",
    "read_device_files",
    "read_devices",
    "read_sleep_logs",
]

_HEAD_BYTES = 4096
_MALFORMED = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    struct.error,
    csv.Error,
)


def device_of(path: str | Path) -> str:
    """Return the name of the first device with a file in this file, folder or zip; else ""."""
    with opened([path]) as sources:
        devices = map(device_in, sources)
        return next((device.name for device in devices if device), "")


def device_in(source: Source) -> Device | None:
    """Return the device whose data one file, or one member of a zip, holds."""
    return _recognise(source, _head(source))


def read_device_files(
    paths: Iterable[str | Path], settings: ReadingSettings
) -> tuple[list[Wrist], list[Path]]:
    """Return the wrists in these files, folders and zips, and the files that hold no device's data.

    Acceleration from one device and a heart signal from another become one wrist.
    """
    with opened(paths) as sources:
        wrists, others = read_devices(sources, settings)
        used = {source.path for source in {*sources} - {*others}}
    unrecognised = dict.fromkeys(source.path for source in others if source.path not in used)
    return join_wrists(wrists, settings), list(unrecognised)


def read_devices(
    sources: Sequence[Source],
    settings: ReadingSettings,
    reducer: ReducerFactory | None = None,
    person: str = "",
) -> tuple[list[Wrist], list[Source]]:
    """Return a wrist for each device with signals, and the files that belong to none.

    Files that name several people are refused, unless one `person` of `people_in` is chosen.
    """
    by_device, others = _sorted_out(sources)
    wrists = []
    for device, own in by_device.items():
        name = str(own[0].path if len({source.path for source in own}) == 1 else own[0].path.parent)
        people = _people(device, own, settings)
        everyone = list(dict.fromkeys(chain.from_iterable(people.values())))
        if len(everyone) > 1 and not person:
            raise WristsleepError(
                f"{name}: holds the data of several people ({first_few(everyone, 4)}). "
                "Put each person's files in a folder of their own."
            )
        if not (own := [s for s in own if not person or person in people.get(s, [person])]):
            continue
        export = Export(tuple(own), tuple(others), settings, person)
        assembled = partial(assemble, settings=settings, reducer=reducer, one_file=device.one_file)
        try:
            wrist = assembled(name, _pieces(device, export))
        except NotInOrderError:
            by_start = replace(
                export, sources=tuple(sorted(own, key=partial(_start_s, device, export)))
            )
            if by_start == export:
                raise
            wrist = assembled(name, _pieces(device, by_start))
        if wrist.has_signal:
            with _understood(own[0], device):
                wrist = device.complete(wrist, export) if device.complete else wrist
            wrists.append(replace(wrist, formats=(device.name,)))
        elif settings.first_day or settings.last_day:
            raise WristsleepError(f"{name}: holds no samples on the chosen days. Choose others.")
        elif not device.read_sleep:
            raise WristsleepError(f"{name}: holds no samples. Export or copy it again.")
    return wrists, _unrelated(others, by_device)


def people_in(sources: Sequence[Source], settings: ReadingSettings) -> dict[Source, list[str]]:
    """Return the ids of the people in each file that names any."""
    return {
        source: people
        for device, own in _by_device(sources)[0].items()
        for source, people in _people(device, own, settings).items()
    }


def is_vendor_folder(name: str) -> bool:
    """Tell whether a folder has a name that some maker uses inside one person's export."""
    return any(re.fullmatch(device.folders, name) for device in DEVICES if device.folders)


def is_sleep_log(source: Source) -> bool:
    """Tell whether a file is of an export in which a tracker's own scoring is to be sought."""
    device = device_in(source)
    return bool(device and device.read_sleep)


def read_sleep_logs(
    paths: Iterable[str | Path], settings: ReadingSettings
) -> dict[str, list[Hypnogram]]:
    """Return the nights that a tracker scored, in order of time, by person; "" if none is named."""
    logs: dict[str, list[SleepLog]] = defaultdict(list)
    with opened(paths) as sources:
        for device, own in _sorted_out(sources)[0].items():
            for source in own if device.read_sleep else ():
                for person in _people(device, [source], settings).get(source, [""]):
                    export = Export(tuple(own), (), settings, person)
                    with _understood(source, device):
                        logs[person] += (
                            device.read_sleep(source, export) if device.read_sleep else []
                        )
    nights = {}
    for person, own_logs in logs.items():
        # Takeout's two layouts repeat nights, one in local time and the other in UTC.
        if any(log.clock.kind == "local" for log in own_logs):
            own_logs = list(map(on_wall_clock, own_logs))
        days_s = {clock: chosen_days(settings, clock) for clock in {log.clock for log in own_logs}}
        nights[person] = nights_of(own_logs, days_s)
    return {person: own for person, own in nights.items() if own}


def _people(
    device: Device, sources: Sequence[Source], settings: ReadingSettings
) -> dict[Source, list[str]]:
    named = {}
    for source in sources:
        with _understood(source, device):
            if device.people and (people := device.people(source, settings)):
                named[source] = people
    return named


def _unrelated(others: list[Source], by_device: dict[Device, list[Source]]) -> list[Source]:
    """Leave out the exports' other files: those of known names, and their other folders."""
    patterns = [device.companions for device in by_device if device.companions]
    for device, own in by_device.items():
        inner = re.compile(f"(.*)/(?:{device.folders})/") if device.folders else None
        tops = {top[1] for source in own if inner and (top := inner.match(_route(source)))}
        patterns += [
            rf"^{re.escape(top)}/[^/]+/(?!.*(?i:hypnogram|psg|_garmin-device-acc))" for top in tops
        ]
    if by_device:
        patterns.append(r"(?i:readme[^/]*$)")
    return [s for s in others if not any(re.search(pattern, _route(s)) for pattern in patterns)]


def _by_device(sources: Sequence[Source]) -> tuple[dict[Device, list[Source]], list[Source]]:
    by_device: dict[Device, list[Source]] = {}
    others = []
    for source in sources:
        if device := device_in(source):
            by_device.setdefault(device, []).append(source)
        else:
            others.append(source)
    return by_device, others


def _sorted_out(sources: Sequence[Source]) -> tuple[dict[Device, list[Source]], list[Source]]:
    """Group the files by device. Of copies, such as a zip and its unpacked files, one is kept."""
    by_device, others = _by_device(sources)
    return {device: list(_without_copies(own)) for device, own in by_device.items()}, others


def _without_copies(sources: list[Source]) -> Iterator[Source]:
    sizes = Counter(source.size for source in sources)
    alike: dict[tuple[int, bytes], Source] = {}
    for source in sources:
        first = source
        if sizes[source.size] > 1:
            first = alike.setdefault((source.size, source.head[:_HEAD_BYTES]), source)
        if first is source or _digest(first) != _digest(source):
            yield source


def _digest(source: Source) -> bytes:
    digest = hashlib.sha256()
    for block in blocks(source, 1 << 20):
        digest.update(block)
    return digest.digest()


def _head(source: Source) -> bytes:
    """Return text as UTF-8 if it has a byte-order mark, and any other file as it is."""
    marked = source.head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return (sniff(source).encode() if marked else source.head)[:_HEAD_BYTES]


def _recognise(source: Source, head: bytes) -> Device | None:
    return next((device for device in DEVICES if device.recognises(source, head)), None)


def _route(source: Source) -> str:
    return "/".join(filter(None, ["/" + source.path.as_posix(), source.member]))


def _start_s(device: Device, export: Export, source: Source) -> float:
    """Files are read in the order of their names, unless that proves not to be that of time."""
    with _understood(source, device):
        signals = (s for piece in device.read(source, export) for s in piece.signals.values())
        return next((float(signal.time_s[0]) for signal in signals if len(signal.time_s)), np.inf)


def _pieces(device: Device, export: Export) -> Iterator[tuple[Source, Wrist]]:
    for source in device.choose(list(export.sources)):
        with _understood(source, device):
            for part in device.read(source, export):
                yield source, part


@contextmanager
def _understood(source: Source, device: Device) -> Iterator[None]:
    """Blame the file for whatever cannot be parsed. The error is not shown: it may quote a name."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (*_MALFORMED, RecursionError) as error:
        raise WristsleepError(
            f"{source}: begins like a file of {device.name}, but is damaged or cut short. "
            "Export or copy it again."
        ) from error
