"""Apply one function to many items: in this process, on all cores, or on a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.pipeline.machine import worker_count
from wristsleep.pipeline.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKER_DIED = (
    "A worker process died twice on this work, most likely for lack of memory. "
    "Run it again with more memory."
)


def run_batch(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    description: str = "",
    memory_bytes: float = 0,
) -> list[Result]:
    """Return `function(item)` for each item, in order. An exception ends the batch.

    `jobs` is the most workers to use (None: all cores), and `memory_bytes` what one of them needs.
    Workers have one thread each, and what they log is not shown: return messages with the result.
    """
    results = dict(
        iter_batch(
            function,
            list(items),
            jobs=jobs,
            scheduler=scheduler,
            description=description,
            memory_bytes=memory_bytes,
        )
    )
    return [results[index] for index in range(len(results))]


def iter_batch(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    description: str = "",
    memory_bytes: float = 0,
    if_fatal: Callable[[Item], Result] | None = None,
) -> Generator[tuple[int, Result], None, None]:
    """Like `run_batch`, but yield (position, result) as each is ready.

    `if_fatal` gives the result of an item that kills its worker even when it runs alone.
    """
    if jobs is not None and jobs < 1:
        raise UsageError(f"jobs must be at least 1, not {jobs}.")
    results: Generator[tuple[int, Result], None, None]
    if scheduler and items:
        from wristsleep.pipeline.cluster import cluster

        results = _on_workers(cluster(scheduler, jobs), function, items, if_fatal)
    elif (workers := worker_count(jobs, len(items), memory_bytes)) > 1:
        results = _on_workers(_pool(workers), function, items, if_fatal)
    else:
        results = (_call(function, index, item) for index, item in enumerate(items))
    with closing(results), progress(description, len(items)) as advance:
        for result in results:
            yield result
            advance()


def _call(function: Callable[[Item], Result], index: int, item: Item) -> tuple[int, Result]:
    from threadpoolctl import threadpool_limits

    # Sums round differently on several threads, and results must not depend on --jobs.
    with threadpool_limits(1):
        return index, function(item)


def _on_workers(
    backend: AbstractContextManager[type[Exception]],
    function: Callable[[Item], Result],
    items: Sequence[Item],
    if_fatal: Callable[[Item], Result] | None,
) -> Generator[tuple[int, Result], None, None]:
    waiting = dict(enumerate(items))
    with backend as death:
        while waiting:
            started: list[int] = []
            try:
                yield from _attempt(function, waiting, list(waiting), started)
            except death:
                # One death takes the whole pool down. Running alone shows which item caused it,
                # and gives each the memory of the whole machine.
                for index in [index for index in started if index in waiting]:
                    try:
                        yield from _attempt(function, waiting, [index], [])
                    except death:
                        if if_fatal is None:
                            raise WristsleepError(WORKER_DIED) from None
                        yield index, if_fatal(waiting.pop(index))


def _attempt(
    function: Callable[[Item], Result],
    waiting: dict[int, Item],
    indices: list[int],
    started: list[int],
) -> Iterator[tuple[int, Result]]:
    """Run some of the waiting items, noting which have started and removing those that end."""
    from joblib import Parallel, delayed

    def calls() -> Iterator[Any]:
        for index in indices:
            started.append(index)
            yield delayed(_call)(function, index, waiting[index])

    results = Parallel(return_as="generator_unordered", batch_size=1)(calls())
    try:
        for index, result in results:
            del waiting[index]
            yield index, result
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib remarks on cancelled work.
            results.close()


@contextmanager
def _pool(workers: int) -> Iterator[type[Exception]]:
    """Send joblib's work to local processes; yield the error that a worker's death raises."""
    from joblib import parallel_config
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    with parallel_config(
        "loky",
        n_jobs=workers,
        inner_max_num_threads=1,
        initializer=_follow_parent,
        initargs=(os.getpid(), Path.cwd()),
    ):
        yield TerminatedWorkerError


def _follow_parent(parent: int, folder: Path) -> None:
    """Make a worker read paths as its parent does, leave Ctrl-C to it, and end if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
