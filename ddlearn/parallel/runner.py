"""Runs stages of independent tasks, on a cluster or on local threads."""

import concurrent.futures
import queue
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self, TypeVar

import cv2
from dask.system import CPU_COUNT
from distributed import Client
from threadpoolctl import threadpool_limits

from ddlearn.errors import StoreError
from ddlearn.parallel import cluster
from ddlearn.parallel.progress import Monitor, Stage, job_monitor
from ddlearn.parallel.shipping import Opaque, Task, result_of, task_keys
from ddlearn.store import Lease, Store
from ddlearn.store.location import ROOT_KEY

T = TypeVar("T")

# Past this, the scheduler spends longer on the graph than a user should wait for work to start.
MOST_TASKS = 20_000


class Runner:
    """Where one call does its work. Use it in a ``with`` block.

    Parameters
    ----------
    client : distributed.Client, optional
        By default Dask's current client. Without one, all local cores work.
    """

    _latest_place = ""

    def __init__(self, client: Client | None = None) -> None:
        self.client = cluster.client_in_use(client)
        self.monitor = job_monitor.get() or Monitor()
        self._exits = ExitStack()
        self._leases: dict[str, Lease] = {}
        self._reached: set[tuple[str, str]] = set()
        self._started = False
        # Dask forgets a task when its future goes, and the dashboard's totals would shrink.
        self._shown: list[Any] = []
        self._unsaid = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._shown.clear()
        self._exits.close()

    @property
    def threads(self) -> int:
        """How many tasks can run at once."""
        return CPU_COUNT if self.client is None else max(cluster.count_threads(self.client), 1)

    def say(self, text: str) -> None:
        """Tell the user something."""
        self.monitor.say(text)

    def start(self) -> None:
        """Say where the work runs, and check that it can."""
        if self._started:
            return
        if self.client is None:
            place = f"Running on {CPU_COUNT} local cores."
        else:
            cluster.wait_for_workers(self.client, self.monitor)
            cluster.check_builds(self.client)
            place = (
                f"Running on {self.threads} threads of the cluster at "
                f"{self.client.scheduler.address}. Dashboard: {self.client.dashboard_link}"
            )
        # A call that finds all its work done does not repeat what the last one said.
        self._started, self._unsaid = True, place
        if place != Runner._latest_place:
            self._say_place()

    def _say_place(self) -> None:
        if self._unsaid:
            self.say(self._unsaid)
            Runner._latest_place, self._unsaid = self._unsaid, ""

    def reach(self, store: Store) -> None:
        """Check that `store` is still there, and that the workers see it."""
        if (store.location.url, store.id) in self._reached:
            return
        if Store.open(store.location).id != store.id:
            raise StoreError(f"{store} was replaced after it was opened. Open it again.")
        self.start()
        if self.client is not None:
            cluster.check_store(self.client, store, ROOT_KEY)
        self._reached.add((store.location.url, store.id))

    def hold(self, store: Store) -> Lease:
        """Take the right to write to `store`, until the call ends."""
        if store.location.url not in self._leases:
            self.reach(store)
            self._say_place()
            lease = self._exits.enter_context(Lease(store.location))
            if self.client is not None:  # only the very same store, not a copy, has the lease
                cluster.check_store(self.client, store, lease.key)
            self._leases[store.location.url] = lease
        return self._leases[store.location.url]

    def sees(self, paths: Sequence[str | None]) -> bool:
        """Return whether there are workers that can read these files; None stands for memory."""
        if self.client is None or None in paths:
            return False
        self.start()
        sample = list(paths[:: max(len(paths) // 200, 1)]) + list(paths[-1:])
        return cluster.workers_see(self.client, [str(path) for path in sample])

    def batches(self, items: Sequence[T], size: int) -> list[Any]:
        """Cut `items` into runs of about `size`: shorter to use every thread, longer if many."""
        size = max(min(size, len(items) // (2 * self.threads)), -(-len(items) // MOST_TASKS), 1)
        return [items[start : start + size] for start in range(0, len(items), size)]

    def map(
        self, stage: str, function: Callable[[Any], T], items: Iterable[Any], **options: Any
    ) -> Iterator[T]:
        """Yield ``function(item)`` for each item, in order. Options are as for `as_completed`."""
        early: dict[int, T] = {}
        wanted = 0
        for index, result in self.as_completed(stage, function, items, **options):
            early[index] = result
            while wanted in early:
                yield early.pop(wanted)
                wanted += 1

    def as_completed(
        self,
        stage: str,
        function: Callable[[Any], T],
        items: Iterable[Any],
        *,
        sizes: Sequence[int] | None = None,
        unit: str = "tasks",
        on_driver: bool = False,
    ) -> Iterator[tuple[int, T]]:
        """Run one task per item, and yield (position, result) as each ends.

        Parameters
        ----------
        stage : str
            The tasks' name, in the progress line and on the dashboard.
        function, items
        sizes, unit
            How much work each item stands for, and what it is counted in.
        on_driver : bool
            Use local threads even if there is a cluster.
        """
        items = list(items)
        if not items:
            return
        self.monitor.check()
        sizes = sizes or [1] * len(items)
        progress = Stage(self.monitor, stage, sum(sizes), unit)
        submit = self._on_threads if self.client is None or on_driver else self._on_workers
        ended: queue.SimpleQueue[int] = queue.SimpleQueue()
        with ExitStack() as exits:
            exits.callback(progress.finish)
            futures = exits.enter_context(submit(stage, function, items))
            for index, future in futures.items():
                future.add_done_callback(lambda _, index=index: ended.put(index))
            while futures:
                self.monitor.check()
                try:
                    index = ended.get(timeout=0.5)
                except queue.Empty:
                    progress.advance(0)
                    continue
                result = result_of(futures.pop(index), stage)
                progress.advance(sizes[index])
                yield index, result

    @contextmanager
    def _on_threads(self, stage: str, function: Any, items: list[Any]) -> Iterator[dict[int, Any]]:
        opencv_threads = cv2.getNumThreads()
        pool = concurrent.futures.ThreadPoolExecutor(CPU_COUNT, thread_name_prefix=stage)
        with threadpool_limits(1):
            cv2.setNumThreads(1)
            try:
                yield {index: pool.submit(function, item) for index, item in enumerate(items)}
            finally:
                pool.shutdown(cancel_futures=True)
                cv2.setNumThreads(opencv_threads)

    @contextmanager
    def _on_workers(self, stage: str, function: Any, items: list[Any]) -> Iterator[dict[int, Any]]:
        self.start()
        client: Any = self.client
        keys = task_keys(stage, len(items))
        task = Task(function)
        futures = dict(enumerate(client.map(task, [Opaque(item) for item in items], key=keys)))
        self._shown += futures.values()
        try:
            yield futures
        finally:
            if futures and client.status == "running":
                with suppress(OSError):
                    client.cancel(list(futures.values()))
