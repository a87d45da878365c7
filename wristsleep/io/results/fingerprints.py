"""Tell whether input files, or wristsleep itself, have changed since a result was made."""

import hashlib
import os
import time
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import TypedDict

from wristsleep.io.results.ledger import digest

_CLOCK_TICK_S = 2.0
"""The coarsest step of file times; a second change within it would leave them as they were."""


class Fingerprint(TypedDict):
    """A file's content, and the sizes and times that save reading it again."""

    content: str
    status: list[int]


def fingerprints(
    files: Iterable[Path], known: Mapping[str, Fingerprint] | None = None
) -> dict[str, Fingerprint]:
    """Fingerprint files under their relative names, so that a study can be moved or copied."""
    paths = [file.absolute() for file in files]
    if not paths:
        return {}
    root = os.path.commonpath([path.parent for path in paths])
    named = {path.relative_to(root).as_posix(): path for path in paths}
    return {name: _fingerprint(path, (known or {}).get(name)) for name, path in named.items()}


def _fingerprint(path: Path, known: Fingerprint | None) -> Fingerprint:
    try:
        found = path.stat()
        # Tools can put the modification time back, but not the status-change time.
        status = [found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino]
        if known and known["status"] == status:
            return known
        if time.time() - found.st_ctime > _CLOCK_TICK_S:
            return {"content": _settled_digest(path, tuple(status)), "status": status}
        return {"content": digest(path), "status": []}
    except OSError:
        return {"content": "unreadable", "status": []}


@lru_cache(maxsize=64)
def _settled_digest(path: Path, _status: tuple[int, ...]) -> str:
    """A table or a zip that many recordings share is hashed once."""
    return digest(path)


@cache
def code_fingerprint() -> str:
    """Fingerprint the installed package: between releases, code changes and its version stays."""
    package = Path(__file__).parents[2]
    sources = sorted(package.rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
