"""Cut a stream of samples into fixed windows of time, and work on them in threads.

The windows lie on multiples of their length, so no result depends on how the stream arrived.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

import numpy as np

from wristsleep.core.arrays import Floats
from wristsleep.signals.sampling import BLOCK_S, MARGIN_S, SampleBlock

Result = TypeVar("Result")


class WindowCutter:
    """Holds samples only until the window that they are in, with its margins, is complete."""

    def __init__(self, length_s: int = BLOCK_S) -> None:
        self._length_s = length_s
        self._pieces: list[tuple[Floats, Floats]] = []
        self._done = 0
        """How many of the samples held are there only as the next window's margin."""
        self._complete_s = -np.inf

    def add(self, time_s: Floats, value: Floats) -> Iterator[SampleBlock]:
        """Take the next samples, and yield the windows that they complete."""
        if len(time_s):
            self._pieces.append((time_s, value))
            if time_s[-1] >= self._complete_s:
                yield from self._windows(last=False)

    def finish(self) -> Iterator[SampleBlock]:
        """Yield the remaining windows."""
        if self._pieces:
            yield from self._windows(last=True)

    def _windows(self, last: bool) -> Iterator[SampleBlock]:
        time_s, value = (
            np.concatenate(parts) if parts[1:] else parts[0]
            for parts in zip(*self._pieces, strict=True)
        )
        first = self._done
        while first < len(time_s):
            from_s = float(np.floor(time_s[first] / self._length_s) * self._length_s)
            to_s = from_s + self._length_s
            low, high, end = np.searchsorted(time_s, [from_s - MARGIN_S, to_s + MARGIN_S, to_s])
            if high == len(time_s) and not last:
                self._pieces = [(time_s[low:], value[low:])]
                self._done, self._complete_s = first - low, to_s + MARGIN_S
                return
            yield SampleBlock(time_s[low:high], value[low:high], from_s, to_s)
            first = max(end, first + 1)
        self._pieces, self._done = [], 0


class OrderedWork(Generic[Result]):
    """Runs work in threads, since numpy lets go of the interpreter. Results keep their order."""

    def __init__(self, threads: int = 1, most_waiting: int = 0) -> None:
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None
        self._most_waiting = most_waiting or 2 * threads
        self._waiting: deque[Future[Result]] = deque()
        self._results: list[Result] = []

    def submit(self, work: Callable[[], Result]) -> None:
        """Start some work. This waits while much is unfinished, which bounds the memory."""
        if self._pool is None:
            self._results.append(work())
            return
        self._waiting.append(self._pool.submit(work))
        if len(self._waiting) > self._most_waiting:
            self._results.append(self._waiting.popleft().result())

    def results(self) -> list[Result]:
        """Wait for the results of all the work since the last call, and hand them over."""
        results = self._results + [future.result() for future in self._waiting]
        self._results, self._waiting = [], deque()
        return results

    def finish(self) -> list[Result]:
        """Return the last results, and end the threads."""
        if self._pool:
            self._pool.shutdown()
        return self.results()
