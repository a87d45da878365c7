"""How many workers this machine, or this job's share of it, can hold."""

import contextlib
import math
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from wristsleep.core.threads import free_cores

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_BASE_BYTES = 300e6
_MEMORY_PER_BYTE = {".csv": 1.5, ".tsv": 1.5, ".txt": 1.5, ".json": 1.5, ".xml": 1.5, ".edf": 1.0}
"""A raw text log was measured at 0.9; of a PSG, only the ECG is held."""
_PACKED = 8.0
"""The same, for compressed and binary files."""
_MOST_HELD_BYTES = 500e6
"""Raw wrist signals are reduced as they are read, so large files cost no more than this."""
_MOST_THREADS = 4
"""Beyond this, the threads of one recording only wait for its reader."""


def memory_needed(recordings: Iterable[Iterable[Path]]) -> float:
    """Estimate a worker's peak memory in bytes, from the files of the largest recording."""

    def held_bytes(file: Path) -> float:
        try:
            return file.stat().st_size * _MEMORY_PER_BYTE.get(file.suffix.lower(), _PACKED)
        except OSError:  # Reading it will say what is wrong.
            return 0

    largest = max((sum(map(held_bytes, files)) for files in recordings), default=0)
    return _BASE_BYTES + min(largest, _MOST_HELD_BYTES)


@contextlib.contextmanager
def working_alone(jobs: int | None) -> Iterator[None]:
    """Offer the cores, up to `jobs`, to work that has no other beside it."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    token = free_cores.set(min(jobs or cores, cores, _MOST_THREADS))
    try:
        yield
    finally:
        free_cores.reset(token)


def worker_count(jobs: int | None, items: int, memory_bytes: float = 0) -> int:
    """Return at most `jobs`: no more than the items, the cores, or what fits in memory."""
    if jobs == 1 or items < 2:
        return 1
    from joblib import cpu_count  # It heeds CPU affinity and container quotas.

    fit = available_bytes() / memory_bytes if memory_bytes else math.inf
    return max(1, int(min(jobs or math.inf, items, cpu_count(), fit)))


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Hold numerical libraries to one thread, whether they are loaded already or meanwhile.

    More would oversubscribe the cores, and would make the rounding of sums depend on --jobs.
    """
    from threadpoolctl import threadpool_limits

    before = {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ}
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    try:
        with threadpool_limits(1):
            yield
    finally:
        for name in _THREAD_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(before)


def available_bytes() -> float:
    """Return the free memory, or less where a container or a SLURM job sets a limit."""
    import psutil

    limits = [float(psutil.virtual_memory().available)]
    for file in _limit_files():
        with contextlib.suppress(OSError, ValueError):  # Absent, or the word "max".
            limits.append(float(file.read_text()))
    return min(limits)


def _limit_files() -> list[Path]:
    """List where Linux may keep a limit on this process, in either version of cgroups."""
    files = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            if not controllers:
                files.append(_CGROUPS / level / "memory.max")
            elif controllers == "memory":
                files.append(_CGROUPS / "memory" / level / "memory.limit_in_bytes")
    return files
