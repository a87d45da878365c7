"""Apply one function to many items: in this process, on all cores, or on a Dask cluster."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from functools import partial
from typing import Any, TypedDict, TypeVar, Unpack

from wristsleep.batch.machine import one_thread, worker_count, working_alone
from wristsleep.batch.progress import progress
from wristsleep.core.errors import UsageError, WristsleepError

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKER_DIED = (
    "A worker process died twice on this work, most likely for lack of memory. "
    "Run it again with more memory."
)


class BatchOptions(TypedDict, total=False):
    """Where a batch runs, and how it shows its progress."""

    jobs: int | None
    """The most workers to use; None for all cores."""
    scheduler: str | None
    description: str
    memory_bytes: float
    """What one worker needs."""


def run_batch(
    function: Callable[[Item], Result], items: Iterable[Item], **batch: Unpack[BatchOptions]
) -> list[Result]:
    """Return `function(item)` for each item, in order. An exception ends the batch.

    Workers have one thread each, and what they log is not shown: return messages with the result.
    """
    results = dict(iter_batch(function, list(items), **batch))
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
    if scheduler:
        from wristsleep.batch.cluster import check_scheduler

        check_scheduler(scheduler)
    workers = 1 if scheduler else worker_count(jobs, len(items), memory_bytes)
    if workers > 1 or (scheduler and items):
        from wristsleep.batch.workers import cluster, processes

        place = partial(cluster, scheduler, jobs) if scheduler else partial(processes, workers)
        results = _on_workers(place, function, items, if_fatal)
    else:
        results = (_call(function, index, item, jobs) for index, item in enumerate(items))
    with closing(results), progress(description, len(items)) as advance:
        for result in results:
            yield result
            advance()


def _call(
    function: Callable[[Item], Result], index: int, item: Item, jobs: int | None = 1
) -> tuple[int, Result]:
    with one_thread(), working_alone(jobs):
        return index, function(item)


def _on_workers(
    place: Callable[[], AbstractContextManager[Any]],
    function: Callable[[Item], Result],
    items: Sequence[Item],
    if_fatal: Callable[[Item], Result] | None,
) -> Generator[tuple[int, Result], None, None]:
    from wristsleep.batch.workers import WorkerDiedError

    waiting = dict(enumerate(items))
    while waiting:
        started: list[int] = []
        with suppress(WorkerDiedError):
            yield from _attempt(place, function, waiting, list(waiting), started)
        # One death takes all the work in progress with it. Running alone shows which item caused
        # it, and gives each the memory of the whole machine.
        for index in [index for index in started if index in waiting]:
            try:
                yield from _attempt(place, function, waiting, [index], [])
            except WorkerDiedError:
                if if_fatal is None:
                    raise WristsleepError(WORKER_DIED) from None
                yield index, if_fatal(waiting.pop(index))


def _attempt(
    place: Callable[[], AbstractContextManager[Any]],
    function: Callable[[Item], Result],
    waiting: dict[int, Item],
    indices: list[int],
    started: list[int],
) -> Iterator[tuple[int, Result]]:
    """Run some of the waiting items, noting which have started and removing those that end."""
    from joblib import delayed

    def calls() -> Iterator[Any]:
        for index in indices:
            started.append(index)
            yield delayed(_call)(function, index, waiting[index])

    with place() as parallel:
        results = parallel(calls())
        try:
            for index, result in results:
                del waiting[index]
                yield index, result
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib remarks on cancelled work.
                results.close()
