"""The files in folders and zip archives, listed without unpacking anything."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath

from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError
from wristsleep.io.tables.sources import UNREADABLE, Source

_LITTER = re.compile(
    r"(?i)\.|~\$|(__MACOSX|__pycache__|\$RECYCLE\.BIN|@eaDir|Thumbs\.db|desktop\.ini)$"
    r"|(truth|licen[cs]e|(.*[^a-z])?readme)(?![a-z])|.*(~|\.(bak|tmp))$"
)
_PAPERS = re.compile(r"(?i).*\.(md|pdf|docx?|html?|png|jpe?g|svg|py|r|m|sh|ipynb|toml|ya?ml)")
ZIP_MAGIC = b"PK\x03\x04"
_ENCRYPTED = 0x1
_DEEPEST = 2
"""A zip of E4 sessions or of .gt3x files holds zips. Nothing real goes deeper."""


@contextmanager
def opened(paths: Iterable[str | Path]) -> Iterator[list[Source]]:
    """Yield every file under these paths, each zip replaced by its members, litter aside."""
    with ExitStack() as stack:
        sources = []
        for path in map(Path, paths):
            for file in _files(path):
                sources += _Expansion(Source(file), stack).sources()
        yield sources


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("*") if not is_litter(file.relative_to(path).as_posix()))
    return sorted(file for file in files if file.is_file())


def is_litter(route: str) -> bool:
    """Tell whether a relative path is of litter or of a document. A folder's ends in a slash."""
    parts = (part for part in route.split("/") if part.strip("."))
    return bool(_PAPERS.fullmatch(route) or any(map(_LITTER.match, parts)))


class _Expansion:
    """One file on disk. The limits hold for the sum of all the archives within it."""

    def __init__(self, outer: Source, stack: ExitStack) -> None:
        self._outer, self._stack = outer, stack
        self._bytes = self._members = 0

    def sources(self) -> list[Source]:
        zipped = self._outer.read(len(ZIP_MAGIC)) == ZIP_MAGIC and not self._outer.is_workbook
        limits.check_size(self._outer, self._outer.size)
        return list(self._expand(self._outer, depth=1)) if zipped else [self._outer]

    def _expand(self, source: Source, depth: int) -> Iterator[Source]:
        archive = self._open(source)
        # In the order stored, since going backwards in a nested archive means inflating it again.
        members = sorted(archive.infolist(), key=lambda member: member.header_offset)
        self._check(members)
        for member in members:
            name = PurePosixPath(member.filename)
            if name.name == "" or member.is_dir() or is_litter(member.filename):
                continue
            inner = Source(source.path, archive, member.filename)
            if depth < _DEEPEST and name.suffix.lower() in (".zip", ".gt3x"):
                yield from self._expand(inner, depth + 1)
            else:
                yield inner

    def _open(self, source: Source) -> zipfile.ZipFile:
        try:
            file = source.archive.open(source.member) if source.archive else source.path.open("rb")
            self._stack.callback(file.close)
            return self._stack.enter_context(zipfile.ZipFile(file))
        except (*UNREADABLE, ValueError) as error:
            raise WristsleepError(
                f"{source}: this archive is damaged or cut short ({error}). Copy it again."
            ) from error

    def _check(self, members: list[zipfile.ZipInfo]) -> None:
        self._members += len(members)
        self._bytes += sum(member.file_size for member in members)
        if self._members > limits.MAX_ARCHIVE_MEMBERS:
            raise WristsleepError(
                f"{self._outer}: holds more than the limit of {limits.MAX_ARCHIVE_MEMBERS:,} "
                "files. Unpack the part that you need."
            )
        limits.check_expansion(self._outer, self._outer.size, self._bytes)
        if any(member.flag_bits & _ENCRYPTED for member in members):
            raise WristsleepError(f"{self._outer}: it needs a password. Unpack it first.")
        # zipfile puts no bound on what one block of bzip2 or LZMA expands to.
        if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise WristsleepError(f"{self._outer}: its compression is unusual. Unpack it first.")
