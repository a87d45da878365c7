"""The exports of wrist devices, recognised by content in files, folders and zip archives.

A new device is one module here and one row of `DEVICES`.
"""

import codecs
import hashlib
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.recording import Wrist
from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices import (
    actilife,
    apple_health,
    axivity,
    e4,
    embraceplus,
    fitbit,
    geneactiv,
    gt3x,
    polar,
    wearable_edf,
)
from wristsleep.io.devices.export import Device, Export
from wristsleep.io.tables.archives import opened
from wristsleep.io.tables.blocks import blocks
from wristsleep.io.tables.sources import Source
from wristsleep.io.tables.text import sniff
from wristsleep.io.wrist.assembly import ReducerFactory, assemble, chosen_days
from wristsleep.io.wrist.joining import join_wrists

DEVICES = (
    Device("Axivity", axivity.recognises, axivity.read),
    Device("GENEActiv", geneactiv.recognises, geneactiv.read),
    Device("ActiGraph gt3x", gt3x.recognises, gt3x.read, gt3x.COMPANIONS),
    Device("ActiLife CSV", actilife.recognises, actilife.read),
    Device("Empatica E4", e4.recognises, e4.read, e4.COMPANIONS),
    Device("EmbracePlus", embraceplus.recognises, embraceplus.read, embraceplus.COMPANIONS),
    Device("Polar Sensor Logger", polar.recognises, polar.read, polar.COMPANIONS),
    Device(
        "Fitbit Takeout",
        fitbit.in_takeout,
        fitbit.read_takeout,
        fitbit.COMPANIONS,
        fitbit.read_sleep,
    ),
    Device("Fitbit Web API", fitbit.from_web_api, fitbit.read_web_api, "", fitbit.read_sleep),
    Device(
        "Apple Health",
        apple_health.recognises,
        apple_health.read,
        apple_health.COMPANIONS,
        apple_health.read_sleep,
    ),
    Device("Wearable EDF", wearable_edf.recognises, wearable_edf.read),
)

_HEAD_BYTES = 4096
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, struct.error)


def device_of(path: str | Path) -> str:
    """Return the name of the first device with a file in this file, folder or zip; else ""."""
    with opened([path]) as sources:
        devices = (_recognise(source, _head(source)) for source in sources)
        return next((device.name for device in devices if device), "")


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
    sources: Sequence[Source], settings: ReadingSettings, reducer: ReducerFactory | None = None
) -> tuple[list[Wrist], list[Source]]:
    """Return a wrist for each device with signals, and the files that belong to none."""
    by_device, others = _sorted_out(sources)
    wrists = []
    for device, own in by_device.items():
        name = str(own[0].path if len({source.path for source in own}) == 1 else own[0].path.parent)
        pieces = _parts(device, Export(tuple(own), tuple(others), settings))
        wrist = assemble(name, pieces, settings, reducer)
        if wrist.has_signal:
            wrists.append(replace(wrist, formats=(device.name,)))
        elif settings.first_day or settings.last_day:
            raise WristsleepError(f"{name}: holds no samples on the chosen days. Choose others.")
        elif not device.read_sleep:
            raise WristsleepError(f"{name}: holds no samples. Export or copy it again.")
    companions = "|".join(device.companions for device in by_device if device.companions)
    return wrists, [s for s in others if not (companions and re.search(companions, _route(s)))]


def read_sleep_logs(paths: Iterable[str | Path], settings: ReadingSettings) -> list[Hypnogram]:
    """Return the nights that a Fitbit or Apple Health scored, in order of time."""
    nights = {}
    with opened(paths) as sources:
        for device, own in _sorted_out(sources)[0].items():
            for source in own:
                with _understood(source, device):
                    logged = device.read_sleep(source) if device.read_sleep else []
                for night in logged:
                    from_s, to_s = chosen_days(settings, night.clock)
                    if from_s <= night.start_s < to_s and len(night):
                        # Takeout's monthly files repeat the night between them.
                        nights[night.start_s] = night
    return [nights[start_s] for start_s in sorted(nights)]


def _sorted_out(sources: Sequence[Source]) -> tuple[dict[Device, list[Source]], list[Source]]:
    """Group the files by device. Of copies, such as a zip and its unpacked files, one is kept."""
    by_device: dict[Device, list[Source]] = {}
    others = []
    alike: dict[tuple[int, bytes], Source] = {}
    for source in sources:
        head = _head(source)
        if not (device := _recognise(source, head)):
            others.append(source)
            continue
        first = alike.setdefault((source.size, head), source)
        if first is source or _digest(first) != _digest(source):
            by_device.setdefault(device, []).append(source)
    return by_device, others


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


def _parts(device: Device, export: Export) -> Iterator[tuple[Source, Wrist]]:
    for source in export.sources:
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
