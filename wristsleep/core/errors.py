"""The errors that a user is meant to read."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class WristsleepError(Exception):
    """Input that cannot be used. The message names the file, the cause and the fix."""


class UsageError(WristsleepError):
    """A wrong option or setting, as opposed to wrong data."""


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the input's name before the complaints of code that sees only its data."""
    try:
        yield
    except UsageError:
        raise
    except WristsleepError as error:
        raise WristsleepError(f"{source}: {error}") from None


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists them all."""
    names = list(known)
    nearest = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."


def first_few(names: Sequence[str], most: int) -> str:
    """Return up to `most` names for a message, and a count of the rest."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 night" or "1,200 epochs"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def printable(text: str) -> str:
    """Keep the control characters of a name or a damaged file away from the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def explain(error: Exception) -> str:
    """Return what to tell the user about an exception that failed one recording."""
    if isinstance(error, WristsleepError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check that the file is there and can be read."
    if isinstance(error, MemoryError):
        return "There was not enough memory. Run it again with more, or with fewer --jobs."
    return (
        f"Unexpected {type(error).__name__}: {error}. "
        "Check the files with `wristsleep inspect`; if they are sound, please report this."
    )
