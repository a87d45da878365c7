"""Files on disk and members of zip archives, behind one interface."""

import functools
import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, cast

from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError

UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError)
"""What reading a missing file or a damaged archive raises."""
HEAD_BYTES = 2**15
_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Source:
    """A file, or the `member` of the open `archive` at `path`. Nothing is ever unpacked to disk."""

    path: Path
    archive: zipfile.ZipFile | None = None
    member: str = ""
    _identity: object = field(default_factory=object, init=False, compare=False, repr=False)

    @classmethod
    def of(cls, file: "str | Path | Source") -> "Source":
        """Return a path as a source, and a source as it is."""
        return file if isinstance(file, Source) else cls(Path(file))

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def name(self) -> str:
        """The file's own name, without folders."""
        return PurePosixPath(self.member).name if self.member else self.path.name

    @property
    def size(self) -> int:
        """The length in bytes. zipfile never returns more than a member declares."""
        if self.archive:
            return self.archive.getinfo(self.member).file_size
        return self.path.stat().st_size

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open for reading. A failure to read, there or later, becomes a message."""
        try:
            with self.archive.open(self.member) if self.archive else self.path.open("rb") as file:
                yield file
        except UNREADABLE as error:
            raise WristsleepError(
                f"{self}: cannot be read ({error}). Check the path, or copy the file again."
            ) from error

    @property
    def head(self) -> bytes:
        """The first `HEAD_BYTES` of the content, after gunzipping. Read once, for all who look."""
        return _heads(self, self._identity)[1]

    @property
    def is_gzipped(self) -> bool:
        """Whether the content is packed, whatever the file is called."""
        return self.read(2) == _GZIP

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        """Open the content, through gzip if it is gzipped."""
        with self.open() as file:
            limits.check_size(self, self.size)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self.is_gzipped else file

    def read(self, size: int = -1) -> bytes:
        """Return the first `size` bytes as they are stored, or all of them."""
        if 0 <= size <= HEAD_BYTES:
            return _heads(self, self._identity)[0][:size]
        with self.open() as file:
            return file.read(size)


@functools.lru_cache(maxsize=256)
def _heads(source: Source, _identity: object) -> tuple[bytes, bytes]:
    """Return the head as stored, and unpacked.

    An export may hold 200,000 files, so only the latest heads are kept. They are keyed by the
    object, so that a file which has changed is read afresh by whoever opens it anew.
    """
    with source.open() as file:
        stored = file.read(HEAD_BYTES)
        if not stored.startswith(_GZIP):
            return stored, stored
        file.seek(0)
        return stored, gzip.GzipFile(fileobj=file).read(HEAD_BYTES)
