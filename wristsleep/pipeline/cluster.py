"""Send joblib's work to a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from typing import Any

from joblib import ParallelBackendBase, parallel_config

from wristsleep.core.errors import UsageError, WristsleepError

logger = logging.getLogger(__name__)

_LEAST_WIDTH = 16
"""Work is queued for this many workers at least, since those of a job array arrive one by one."""


class _Backend(ParallelBackendBase):
    """joblib's own Dask back end would wait for ever on a task that kills its workers, gives up
    on workers that are 10 s late, and does the work itself while there is only one."""

    supports_retrieve_callback = True

    def __init__(self, executor: Executor) -> None:
        super().__init__(nesting_level=0)
        self._executor = executor

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        future = self._executor.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()


@contextmanager
def cluster(address: str, jobs: int | None) -> Iterator[type[Exception]]:
    """Make joblib use the cluster; yield the error that a task raises when it kills its workers."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise UsageError(
            "--scheduler needs Dask, the `cluster` extra. Install it with: pip install distributed"
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Give the address that `dask scheduler` printed."
        ) from None
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            logger.info("Waiting for workers to join %s.", address)
        width = max(threads, jobs or 0, _LEAST_WIDTH)
        try:
            with parallel_config(_Backend(client.get_executor(pure=False)), n_jobs=width):
                yield KilledWorker
        except CancelledError:
            raise WristsleepError(
                f"The Dask scheduler at {address} was lost. Start it and run the command again."
            ) from None
