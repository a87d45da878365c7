"""Each reader on a night and on ten times that, and beside other readers where there are any."""

import sys
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import actfast
import edfio
import numpy as np
from benchmarks.harness import Row, scratch

from wristsleep.core.settings.reading import ReadingSettings
from wristsleep.io.devices import read_device_files
from wristsleep.io.edf.psg import read_psg
from wristsleep.io.edf.writing import Channel, write_edf

sys.path.append(str(Path(__file__).parents[2]))
from tests.io.devices.exports import START_S, WRITERS

MOST_GROWTH = 15
"""Ten times the data may take this much longer: linear, with room for the processor's caches."""


def run() -> Iterator[Row]:
    for name, write in WRITERS.items():
        yield from _growth(name, write, _read_device, PEERS.get(name))
    # This reader costs less per hour on one night than on ten, so longer sizes are compared too.
    yield from _growth("Wearable EDF", WRITERS["Wearable EDF"], _read_device, None, hours=24)
    yield from _growth("PSG", _write_psg, _read_psg, ("edfio", _by_edfio))


def _growth(
    name: str,
    write: Callable[[Path, int], Path],
    read: Callable[[Path], object],
    peer: tuple[str, Callable[[Path], object]] | None,
    hours: int = 8,
) -> Iterator[Row]:
    with scratch() as folder:
        path = write(folder, hours * 3600)
        night_s = _cpu_s(read, path, 3)
        peer_s = _cpu_s(peer[1], path, 3) if peer else None
    yield Row(f"Read {name}", f"{hours} h, CPU time", night_s, peer_s, peer[0] if peer else "")
    with scratch() as folder:
        longer_s = _cpu_s(read, write(folder, 10 * hours * 3600), 2)
    sizes = f"{10 * hours} h over {hours} h"
    yield Row(f"Read {name}, growth", sizes, longer_s / night_s, limit=MOST_GROWTH, unit="×")


def _cpu_s(read: Callable[[Path], object], path: Path, repeats: int) -> float:
    """Use CPU time, since the shortest jobs are lost in the noise of the wall clock."""
    return min(timeit.repeat(lambda: read(path), timer=time.process_time, number=1, repeat=repeats))


def _read_device(path: Path) -> object:
    return read_device_files([path], ReadingSettings())


def _read_psg(path: Path) -> object:
    return read_psg(path, ReadingSettings())


def _write_psg(folder: Path, seconds: int) -> Path:
    wave = np.tile(np.sin(np.arange(128, dtype=np.float32)) ** 9, seconds)
    labels = ("EEG C4-M1", "EOG", "EMG", "ECG")
    write_edf(folder / "psg.edf", START_S, [Channel(label, 128, wave) for label in labels])
    return folder / "psg.edf"


def _by_edfio(path: Path) -> object:
    return edfio.read_edf(path).get_signal("ECG").data


def _by_iterparse(path: Path) -> object:
    with ZipFile(path) as archive, archive.open("apple_health_export/export.xml") as file:
        found = []
        for _, element in ElementTree.iterparse(file):
            if element.get("type") == "HKQuantityTypeIdentifierHeartRate":
                found.append((element.get("startDate"), element.get("value")))
            element.clear()
    return found


PEERS = {
    "Axivity": ("actfast", actfast.read),
    "GENEActiv": ("actfast", actfast.read),
    "Apple Health": ("ElementTree.iterparse", _by_iterparse),
}
