"""Files on disk and members of zip archives, behind one interface."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from wristsleep.core.errors import WristsleepError

UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError)
"""What reading a missing file or a damaged archive raises."""


@dataclass(frozen=True)
class Source:
    """A file, or the `member` of the open `archive` at `path`. Nothing is ever unpacked to disk."""

    path: Path
    archive: zipfile.ZipFile | None = None
    member: str = ""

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

    def read(self, size: int = -1) -> bytes:
        """Return the first `size` bytes, or all of them."""
        with self.open() as file:
            return file.read(size)
