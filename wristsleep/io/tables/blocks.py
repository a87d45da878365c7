"""The bytes of a file, which may be gzipped, a few megabytes at a time."""

import os
from collections.abc import Iterator

from wristsleep.core import limits
from wristsleep.io.tables.sources import Source


def blocks(source: Source, size: int, skip: int = 0) -> Iterator[bytes]:
    """Yield the content after `skip` bytes in pieces of one size; the last may be short."""
    with source.unpacked() as file:
        file.read(skip)
        size_bytes, declared = source.size, None
        while block := file.read(size):
            if (expanded := file.tell()) > limits.EXPANSION_ALLOWANCE_BYTES:
                declared = _declared_bytes(source) if declared is None else declared
                limits.check_expansion(source, size_bytes, max(expanded, declared))
            yield block


def _declared_bytes(source: Source) -> int:
    """Return the length in a gzip's last bytes (RFC 1952), to refuse it before it is inflated."""
    if source.archive or not source.is_gzipped:
        return 0
    with source.open() as file:
        file.seek(-4, os.SEEK_END)
        return int.from_bytes(file.read(4), "little")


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
