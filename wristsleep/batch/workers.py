"""The places where joblib can send work: local processes, or a Dask cluster."""

import asyncio
import logging
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from joblib import Parallel, ParallelBackendBase
from joblib.externals.loky import process_executor

from wristsleep.batch.cluster import connected, expected_workers
from wristsleep.core.errors import WristsleepError

logger = logging.getLogger(__name__)

_STREAMED: dict[str, Any] = {"return_as": "generator_unordered", "batch_size": 1}
_LEAST_WIDTH = 16
"""Work is queued for this many workers at least, since a cluster's may arrive one by one."""


class WorkerDiedError(Exception):
    """A worker was killed or crashed, and the work in progress is lost."""


@contextmanager
def processes(count: int) -> Iterator[Parallel]:
    """Yield a runner with that many local workers."""
    start: dict[str, Any] = {"initializer": _follow_parent, "initargs": (os.getpid(), Path.cwd())}
    try:
        if _may_fork():
            context = multiprocessing.get_context("fork")
            pool = process_executor.ProcessPoolExecutor(count, context=context, **start)
            try:
                yield Parallel(count, _Submitting(pool.submit), **_STREAMED)
            finally:
                pool.shutdown(kill_workers=True)
        else:
            yield Parallel(count, "loky", **_STREAMED, **start)
    except process_executor.TerminatedWorkerError as error:
        raise WorkerDiedError from error


@contextmanager
def cluster(address: str, jobs: int | None) -> Iterator[Parallel]:
    """Yield a runner that uses the Dask scheduler at that address."""
    with connected(address) as client:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        threads = sum(client.nthreads().values())
        if not threads:
            logger.info("Waiting for workers to join.")
        # joblib's own Dask back end would wait for ever on a task that kills its workers, give up
        # on workers that are 10 s late, and do the work itself while there is only one.
        backend = _Submitting(partial(_submit_to_cluster, client))
        try:
            width = max(threads, jobs or 0, expected_workers(address), _LEAST_WIDTH)
            yield Parallel(width, backend, **_STREAMED)
        except KilledWorker as error:
            raise WorkerDiedError from error
        except (CancelledError, CommClosedError):
            raise WristsleepError(
                f"The Dask scheduler at {address} was lost. Start it and run the command again."
            ) from None


def _submit_to_cluster(client: Any, work: Callable[[], Any]) -> Future[Any]:
    """Dask's own executor only logs an error in fetching a result, and then waits for ever."""

    async def fetch(task: Any) -> Any:
        return await task

    task = client.submit(work, pure=False)
    return asyncio.run_coroutine_threadsafe(fetch(task), client.loop.asyncio_loop)


class _Submitting(ParallelBackendBase):  # type: ignore[misc]  # joblib has no types.
    """A joblib back end for any function that starts work and returns its future."""

    supports_retrieve_callback = True

    def __init__(self, submit: Callable[[Callable[[], Any]], Future[Any]]) -> None:
        super().__init__(nesting_level=0)
        self._submit = submit

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        try:
            future = self._submit(func)
        except Exception as error:  # joblib submits from a thread whose errors nobody would see.
            future = Future()
            future.set_exception(error)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        return out.result()


def _may_fork() -> bool:
    """A forked worker starts at once, where a new one spends longer on imports than on a night.

    Forking is safe only where it is known what the process has started: in wristsleep's own
    command, without other threads, and before JAX has made its own.
    """
    program = Path(sys.argv[0])
    own_command = program.name == "wristsleep" or program.match("wristsleep/__main__.py")
    quiet = threading.active_count() == 1 and "jax" not in sys.modules
    return sys.platform == "linux" and own_command and quiet


def _follow_parent(parent: int, folder: Path) -> None:
    """Make a worker read paths as its parent does, leave Ctrl-C to it, and end if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    # loky would take a long recording after a short one for a leak, and restart with a warning.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
