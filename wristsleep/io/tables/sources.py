"""Files on disk and members of zip archives, behind one interface."""

import functools
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, cast

from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError

UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError)
"""What reading a missing file or a damaged archive raises."""
HEAD_BYTES = 2**15
_GZIP = b"\x1f\x8b"
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Source:
    """A file, or the `member` of the open `archive` at `path`. Nothing is ever unpacked to disk."""

    path: Path
    archive: zipfile.ZipFile | None = None
    member: str = ""
    sheet: str = ""
    """Of a workbook, the sheet that is its content. By default it is the first."""
    _identity: object = field(default_factory=object, compare=False, repr=False)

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

    @property
    def version(self) -> tuple[object, ...]:
        """What stays equal from one opening to the next, for as long as the content does."""
        found = self.path.stat()
        inner = self.archive.filename if self.archive else ""
        status = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        return self.path, inner, self.member, self.sheet, status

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
        """The first `HEAD_BYTES` of the content, as `unpacked` gives it. They are read once."""
        if self.is_workbook:
            return self._sheet()[:HEAD_BYTES]
        return _heads(self, self._identity)[1]

    @property
    def is_gzipped(self) -> bool:
        """Whether the content is packed, whatever the file is called."""
        return self.read(2) == _GZIP

    @property
    def is_workbook(self) -> bool:
        """Whether it is a spreadsheet's own format. Some programs call plain text `.xls`."""
        return self.name.lower().endswith(WORKBOOK_SUFFIXES) and self.read(4) in _WORKBOOK_MAGIC

    def sheets(self) -> list["Source"]:
        """Return each sheet of a workbook that is not empty."""
        return [replace(self, sheet=title) for title in self._sheets()]

    def _sheets(self) -> dict[str, bytes]:
        return _sheets(replace(self, sheet=""), self._identity)

    def _sheet(self) -> bytes:
        sheets = self._sheets()
        return sheets[self.sheet] if self.sheet else next(iter(sheets.values()), b"")

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        """Open the content: through gzip if it is gzipped, and a workbook's sheet as CSV."""
        if self.is_workbook:
            yield io.BytesIO(self._sheet())
            return
        with self.open() as file:
            limits.check_size(self, self.size)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self.is_gzipped else file

    def read(self, size: int = -1) -> bytes:
        """Return the first `size` bytes as they are stored, or all of them."""
        if 0 <= size <= HEAD_BYTES:
            return _heads(self, self._identity)[0][:size]
        with self.open() as file:
            return file.read(size)


@functools.lru_cache(maxsize=4)
def _sheets(source: Source, _identity: object) -> dict[str, bytes]:
    from wristsleep.io.tables.workbooks import sheets_as_csv

    limits.check_size(source, source.size, limits.MAX_WORKBOOK_BYTES)
    return sheets_as_csv(source, source.read())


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
