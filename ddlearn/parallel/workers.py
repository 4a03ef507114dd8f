"""Running a stage on the workers of a cluster."""

import concurrent.futures
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import dask
from dask.utils import key_split
from distributed import Client, KilledWorker

from ddlearn.errors import ClusterError, DdlearnError
from ddlearn.parallel import cluster
from ddlearn.parallel.progress import Monitor
from ddlearn.parallel.shipping import Opaque, Task, forget

# A function larger than this waits on the scheduler, rather than travel with every task.
_INLINE_BYTES = 64 << 10
_WATCH_SECONDS, _QUIET_SECONDS = 1.0, 3.0
_submitting = threading.Lock()


class Tasks:
    """The tasks of one stage. Waiting for them never outlasts the workers."""

    def __init__(self, client: Client, monitor: Monitor, stage: str) -> None:
        self.threads = max(cluster.count_threads(client), 1)
        self._client, self._monitor, self._stage = client, monitor, stage
        self._pending: dict[str, Any] = {}
        self._watched_at = self._result_at = time.monotonic()
        self._pauses = cluster.PauseWatch(client, monitor)
        self._fetcher = concurrent.futures.ThreadPoolExecutor(1, thread_name_prefix=stage)

    def start(self, function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
        """Start ``function(*job)`` for each job, and return the futures."""
        futures = start_tasks(self._client, self._stage, function, jobs)
        self._pending.update((future.key, future) for future in futures)
        return futures

    def watch(self) -> None:
        """Count the workers now and then. If they are lost or paused, wait a while, then raise."""
        if time.monotonic() - self._watched_at > _WATCH_SECONDS:
            if not (threads := cluster.count_threads(self._client)):
                cluster.wait_for_replacement(self._client, self._monitor)
            if time.monotonic() - self._result_at > _QUIET_SECONDS:
                self._pauses.check()
            self.threads, self._watched_at = max(threads, 1), time.monotonic()

    def result(self, future: Any) -> Any:
        """Return a task's result, or raise what went wrong in words that name the cure."""
        fetching = self._fetch(future.result)
        self._pending.pop(future.key, None)
        try:
            result = fetching.result()
        except KilledWorker:
            raise ClusterError(
                f"Several workers died on one task of {self._stage}, most likely for lack of "
                "memory. Give each worker more, then run the same command again: finished work "
                "is kept."
            ) from None
        except concurrent.futures.CancelledError:
            raise ClusterError(
                f"The cluster dropped {self._stage}: its scheduler was lost or restarted. Connect "
                "again and run the same command: finished work is kept."
            ) from None
        return _unless_error(result)

    def results(self, futures: Sequence[Any]) -> Iterator[Any]:
        """Yield the results of tasks that have ended. One request fetches them all."""
        fetching = self._fetch(partial(self._client.gather, list(futures)))
        if fetching.exception() is not None:  # find which task it was, after those before it
            yield from map(self.result, futures)
            return
        for future, result in zip(futures, fetching.result(), strict=True):
            self._pending.pop(future.key, None)
            yield _unless_error(result)

    def _fetch(self, call: Callable[[], Any]) -> "concurrent.futures.Future[Any]":
        # Even an ended task can block, if its worker is lost before the result is fetched.
        fetching = self._fetcher.submit(call)
        while not concurrent.futures.wait([fetching], timeout=0.5).done:
            self._monitor.check()
            self.watch()
        self._result_at = time.monotonic()
        self._pauses.reset()
        return fetching

    def close(self) -> None:
        """Cancel the tasks whose results were not taken."""
        if self._pending and self._client.status == "running":
            with suppress(OSError):
                self._client.cancel(list(self._pending.values()))
        self._pending.clear()
        self._fetcher.shutdown(wait=False)


class WorkerPool(Tasks):
    """Runs one function on many items. However large it is, each worker receives it once."""

    def __init__(
        self, client: Client, monitor: Monitor, stage: str, function: Callable[[Any], Any]
    ) -> None:
        super().__init__(client, monitor, stage)
        self._task = Task(function)
        self._anchor = None
        if len(self._task.pickled) > _INLINE_BYTES:
            # As a dependency it would draw every task to one worker, and be lost with it. The
            # scheduler keeps a task's metadata until the task is released, or our client is gone.
            (self._anchor,) = start_tasks(client, "send-function", int, [(0,)])
            client.set_metadata([self._anchor.key], self._task.leave_at(self._anchor.key))

    def submit(self, items: Sequence[Any]) -> list[Any]:
        """Start a task for each item."""
        return self.start(self._task, [(Opaque(item),) for item in items])

    def close(self) -> None:
        """Cancel the tasks whose results were not taken, and free the function."""
        super().close()
        if self._anchor is not None and self._client.status == "running":
            with suppress(OSError):
                self._client.run(forget, self._anchor.key, on_error="ignore")
        self._anchor = None


def _unless_error(result: Any) -> Any:
    if isinstance(result, DdlearnError):
        raise result
    return result


def start_tasks(
    client: Client, stage: str, function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]
) -> list[Any]:
    """Start ``function(*job)`` for each job, under keys that the dashboard shows as `stage`."""
    # It cuts a name at a word that could be a hash.
    name = stage if key_split(f"{stage}-0") == stage else stage.replace("-", "_")
    run = uuid.uuid4().hex[:12]
    keys = [f"{name}-0{run}-{index}" for index in range(len(jobs))]
    # Clips in memory have to travel, so Dask's advice to load them on the workers is noise.
    with _submitting, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        return client.map(function, *zip(*jobs, strict=True), key=keys)
