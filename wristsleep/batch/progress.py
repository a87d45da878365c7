"""Show how far long work has come, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)

_LOG_EVERY_S = 10.0


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each item: a bar on a terminal, and lines in a log file."""
    if total < 2 or not description or not logger.isEnabledFor(logging.INFO):
        yield lambda: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        # Without a thread to refresh it, workers can still be forked.
        bar = Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False)
        with bar:
            task = bar.add_task(description, total=total)
            yield lambda: bar.update(task, advance=1, refresh=True)
    else:
        yield _log_lines(description, total)


def _log_lines(description: str, total: int) -> Callable[[], None]:
    done, last_s = 0, time.monotonic()

    def advance() -> None:
        nonlocal done, last_s
        done += 1
        if time.monotonic() - last_s >= _LOG_EVERY_S:
            logger.info("%s: %d of %d", description, done, total)
            last_s = time.monotonic()

    return advance
