"""Bytes to text, here and nowhere else: a file, which may be gzipped, in blocks of whole lines."""

import codecs
import io
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Literal

import webencodings

from wristsleep.core import limits
from wristsleep.core.errors import WristsleepError
from wristsleep.io.tables.blocks import blocks
from wristsleep.io.tables.sources import HEAD_BYTES, Source

Errors = Literal["strict", "replace"]
"""Whether a byte that the encoding lacks is refused, or becomes U+FFFD."""

_BLOCK_BYTES = 2**20


def text_blocks(
    source: Source, encoding: str = "", errors: Errors = "strict"
) -> Generator[str, None, None]:
    """Yield the text with Unix line ends. The first block comes from the file's cached head."""
    pending = ""
    for text, last in _decoded(source, encoding or "utf-8", errors):
        pending += text
        cut = len(pending) if last else pending.rfind("\n") + 1
        if len(pending) - cut > limits.MAX_LINE_CHARACTERS:
            raise WristsleepError(
                f"{source}: has a line over the limit of {limits.MAX_LINE_CHARACTERS:,} "
                "characters, so it is not a table. Check that it is the right file."
            )
        if cut:
            yield pending[:cut]
            pending = pending[cut:]


def head(source: Source, encoding: str = "", errors: Errors = "strict") -> str:
    """Return the first lines."""
    with closing(text_blocks(source, encoding, errors)) as texts:
        return next(texts, "")


def sniff(source: Source, encoding: str = "") -> str:
    """Return the start of any file as text, to recognise its format by. A line may be cut."""
    return next(_decoded(source, encoding or "utf-8", "replace"))[0]


def whole_text(source: Source, encoding: str = "", errors: Errors = "strict") -> str:
    """Return all of a file that describes one night, such as a hypnogram."""
    texts, length = [], 0
    for text, _ in _decoded(source, encoding or "utf-8", errors):
        texts.append(text)
        length += len(text)
        limits.check_size(source, length, limits.MAX_HYPNOGRAM_BYTES)
    return "".join(texts)


def _decoded(source: Source, encoding: str, errors: Errors) -> Iterator[tuple[str, bool]]:
    """Yield pieces of text, and whether each is the last. A byte-order mark outranks `encoding`."""
    named = webencodings.Encoding(encoding, codecs.lookup(encoding))
    decoder = io.IncrementalNewlineDecoder(webencodings.IncrementalDecoder(named, errors), True)
    whole = len(source.head) < HEAD_BYTES
    try:
        text = decoder.decode(source.head, whole)
        if errors == "strict" and "\0" in text[:2]:
            raise UnicodeError
        yield text, whole
        if not whole:
            for block in blocks(source, _BLOCK_BYTES, skip=HEAD_BYTES):
                yield decoder.decode(block), False
            yield decoder.decode(b"", True), True
    except UnicodeError:
        raise WristsleepError(
            f"{source}: is not text in the encoding {encoding}. Save it as UTF-8 (in Excel, as "
            "CSV UTF-8), or name its encoding, as in --encoding cp1252 or --encoding utf-16-le."
        ) from None
