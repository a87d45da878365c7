"""The text of a file, which may be gzipped, in blocks of whole lines."""

import gzip
import io
import json
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import IO, cast

from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError
from wristsleep.io.tables.sources import Source

_BLOCK = 2**20
_HEAD = 2**14


@contextmanager
def unpacked(source: Source) -> Iterator[IO[bytes]]:
    """Open a file's bytes, through gzip if it is gzipped."""
    packed = source.read(2) == b"\x1f\x8b"
    limits.check_size(source, source.size)
    with source.open() as file:
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file


def text_blocks(
    source: Source, encoding: str = "", size: int = _BLOCK
) -> Generator[str, None, None]:
    """Yield the text with Unix line ends. A byte-order mark outranks `encoding`."""
    with unpacked(source) as file:
        marked = json.detect_encoding(file.read(4))
        file.seek(0)
        encoding = encoding if encoding and marked == "utf-8" else marked
        with io.TextIOWrapper(file, encoding) as text:
            try:
                while block := text.read(size):
                    block += text.readline(limits.MAX_LINE_CHARACTERS)
                    limits.check_expansion(source, source.size, file.tell())
                    _check_lines(source, block)
                    yield block
            except UnicodeError:
                raise WristsleepError(
                    f"{source}: is not text in the encoding {encoding.removesuffix('-sig')}. Save "
                    "it as UTF-8 (in Excel, as CSV UTF-8), or name its encoding, as in "
                    "--encoding cp1252."
                ) from None


def head(source: Source, encoding: str = "", size: int = _HEAD) -> str:
    """Return the first lines."""
    with closing(text_blocks(source, encoding, size)) as blocks:
        return next(blocks, "")


def whole_text(source: Source, encoding: str = "") -> str:
    """Return all of a file that describes one night, such as a hypnogram."""
    blocks, length = [], 0
    for block in text_blocks(source, encoding):
        blocks.append(block)
        length += len(block)
        limits.check_size(source, length, limits.MAX_HYPNOGRAM_BYTES)
    return "".join(blocks)


def _check_lines(source: Source, block: str) -> None:
    if len(block) - block.rfind("\n") > limits.MAX_LINE_CHARACTERS:
        raise WristsleepError(
            f"{source}: has a line over the limit of {limits.MAX_LINE_CHARACTERS:,} characters, "
            "so it is not a table. Check that it is the right file."
        )
