"""Running a stage on the cores of this machine."""

import functools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_holders = 0
_restore: dict[str, Callable[[], Any]] = {}


class ThreadPool:
    """Runs one function on many items, with a thread per core."""

    def __init__(self, stage: str, function: Callable[[Any], Any]) -> None:
        self.threads = count_cores()
        self._function = function
        _keep_freed_memory()
        self._executor = ThreadPoolExecutor(self.threads, thread_name_prefix=stage)
        self._exits = ExitStack()
        self._exits.enter_context(serial_libraries())

    def submit(self, items: Sequence[Any]) -> list[Future[Any]]:
        """Start a task for each item."""
        return [self._executor.submit(self._function, item) for item in items]

    def watch(self) -> None:
        """Do nothing: threads are never lost."""

    def result(self, future: Future[Any]) -> Any:
        """Return the result of a task that has ended."""
        return future.result()

    def results(self, futures: Sequence[Future[Any]]) -> Iterator[Any]:
        """Yield the results of tasks that have ended."""
        return map(self.result, futures)

    def close(self) -> None:
        """Drop the tasks that have not started, and wait for the others."""
        with self._exits:
            self._executor.shutdown(cancel_futures=True)


@functools.cache
def _keep_freed_memory() -> None:
    """Spare each task the page faults of taking back the memory that the last one freed.

    Once glibc has freed a block this large, it keeps up to twice as much in hand.
    """
    np.empty(30 << 20, np.uint8)


@functools.cache
def count_cores() -> int:
    """Return how many cores this process may use, under its affinity and its container's quota."""
    from joblib import cpu_count

    return cpu_count()


@contextmanager
def serial_libraries() -> Iterator[None]:
    """Keep BLAS, OpenMP and OpenCV on one thread, since the tasks supply the parallelism.

    The limits are the whole process's, so the last of several overlapping calls lifts them.
    """
    global _holders
    with _lock:
        for name, undo in limit_libraries().items():
            _restore.setdefault(name, undo)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            while _restore and not _holders:
                _restore.popitem()[1]()


def limit_libraries() -> dict[str, Callable[[], Any]]:
    """Put each loaded library on one thread, and return the calls that undo that."""
    import cv2

    libraries = {"opencv": (cv2.setNumThreads, cv2.getNumThreads())}
    for library in _libraries(len(sys.modules)):
        libraries[library.filepath] = (library.set_num_threads, library.num_threads)
    for set_threads, _ in libraries.values():
        set_threads(1)
    return {name: functools.partial(call, count) for name, (call, count) in libraries.items()}


@functools.lru_cache(maxsize=1)
def _libraries(n_modules: int) -> list[Any]:
    """Find the loaded libraries. That is slow, so it is done again only after an import."""
    return ThreadpoolController().lib_controllers
