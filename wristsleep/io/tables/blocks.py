"""The bytes of a file, which may be gzipped, a few megabytes at a time."""

from collections.abc import Iterator

from wristsleep.core import limits
from wristsleep.io.tables.sources import Source


def blocks(source: Source, size: int, skip: int = 0) -> Iterator[bytes]:
    """Yield the content after `skip` bytes in pieces of one size; the last may be short."""
    with source.unpacked() as file:
        file.read(skip)
        while block := file.read(size):
            limits.check_expansion(source, source.size, file.tell())
            yield block


def blocks_of_entries(source: Source, opening: bytes) -> Iterator[bytes]:
    """Yield the content in pieces that are cut only where an entry opens."""
    held = b""
    for block in blocks(source, 1 << 21):
        block = held + block
        cut = block.rfind(opening)
        # No entry of a real file is as long as a piece, so one that is can be cut anywhere.
        cut = cut if cut > 0 else len(block)
        yield block[:cut]
        held = block[cut:]
    yield held
