"""Runs stages of independent tasks, on a cluster or on local threads."""

import itertools
import queue
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ddlearn.errors import DdlearnError, StoreError
from ddlearn.parallel import cluster
from ddlearn.parallel.progress import Monitor, Stage, job_monitor
from ddlearn.parallel.threads import ThreadPool, count_cores
from ddlearn.store import Lease, Store
from ddlearn.store.location import ROOT_KEY

if TYPE_CHECKING:
    from distributed import Client

    from ddlearn.parallel.workers import WorkerPool

T = TypeVar("T")

# A stage of more tasks is submitted in parts, or the scheduler would be slow to start on it.
_MOST_IN_FLIGHT, _IN_FLIGHT_PER_THREAD = 4096, 8
# A task costs the scheduler some milliseconds, so it keeps this many threads busy with short ones.
_THREADS_FED = 200


class Runner:
    """Where one call does its work. Use it in a ``with`` block.

    Parameters
    ----------
    client : distributed.Client, optional
        By default Dask's current client. Without one, all local cores work.
    """

    _latest_place = ""

    def __init__(self, client: "Client | None" = None) -> None:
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

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._shown.clear()
        self._exits.close()
        self.monitor.clear()
        is_unexplained = isinstance(error, Exception) and not isinstance(error, DdlearnError)
        if is_unexplained and self.client is not None:
            cluster.count_threads(self.client)  # Dask fails in many ways without its scheduler

    @property
    def threads(self) -> int:
        """How many tasks can run at once."""
        return count_cores() if self.client is None else max(cluster.count_threads(self.client), 1)

    def say(self, text: str) -> None:
        """Tell the user something."""
        self.monitor.say(text)

    def announce(self, text: str) -> None:
        """Say what work comes next, only where progress is shown."""
        self.monitor.announce(text)

    def start(self) -> None:
        """Say where the work runs, and check that it can."""
        if self._started:
            return
        if self.client is None:
            place = f"Running on {count_cores()} local core{'s' * (count_cores() > 1)}."
        else:
            cluster.check_scheduler(self.client)
            cluster.wait_for_workers(self.client, self.monitor)
            cluster.check_workers(self.client)
            place = (
                f"Running on {self.threads} thread{'s' * (self.threads > 1)} of the cluster at "
                f"{self.client.scheduler.address}. Dashboard: {self.client.dashboard_link}"
            )
        # A call that finds all its work done does not repeat what the last one said.
        self._started, self._unsaid = True, place
        if place != Runner._latest_place:
            self._say_place()

    def _say_place(self) -> None:
        if self._unsaid:
            (self.announce if self.client is None else self.say)(self._unsaid)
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
        """Cut `items` into runs of about `size`, which should be about a second's work.

        They are shorter if that uses every thread, and longer on a very large cluster.
        """
        threads = self.threads
        size = max(min(max(size, 1) * -(-threads // _THREADS_FED), len(items) // (2 * threads)), 1)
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
        ended: queue.SimpleQueue[int] = queue.SimpleQueue()
        with progress, closing(self._pool(stage, function, on_driver)) as pool:
            most = max(_MOST_IN_FLIGHT, _IN_FLIGHT_PER_THREAD * pool.threads)
            futures: dict[int, Any] = {}
            submitted = 0
            while futures or submitted < len(items):
                if submitted < len(items) and len(futures) <= most // 2:
                    for future in pool.submit(items[submitted : submitted + most - len(futures)]):
                        futures[submitted] = future
                        future.add_done_callback(partial(_report, ended, submitted))
                        submitted += 1
                    if len(items) <= most and not isinstance(pool, ThreadPool):
                        self._shown += futures.values()
                ready = [self._next(ended, pool, progress)]
                ready += [ended.get() for _ in range(min(ended.qsize(), pool.threads - 1))]
                results = pool.results([futures.pop(index) for index in ready])
                for index, result in zip(ready, results, strict=True):
                    progress.advance(sizes[index])
                    yield index, result

    def stream(
        self,
        stage: str,
        function: Callable[[Any], T],
        items: Iterable[Any],
        *,
        unit: str = "tasks",
        total: int | None = None,
        size: Callable[[Any], int] | None = None,
        ahead: int | None = None,
        on_driver: bool = False,
    ) -> Iterator[T]:
        """Yield ``function(item)`` in order, taking items only as they are needed.

        Memory does not grow with the input, which may be endless.

        Parameters
        ----------
        stage, function, unit, on_driver
            As for `as_completed`.
        items : iterable
            It is read in the calling thread. If it raises, the results of the items before
            are yielded first.
        total : int, optional
            The units in all, if known, for the time left.
        size : callable, optional
            Gives the units of an item. By default each is one.
        ahead : int, optional
            The most items that are taken and not yet yielded. By default two for each thread.
        """
        self.monitor.check()
        progress = Stage(self.monitor, stage, total, unit)
        source, failure = iter(items), None
        ended: queue.SimpleQueue[int] = queue.SimpleQueue()
        flying: deque[tuple[Any, int]] = deque()
        with progress, closing(self._pool(stage, function, on_driver)) as pool:
            while True:
                room = max((ahead or 2 * pool.threads) - len(flying), 0)
                try:
                    for item in itertools.islice(source, room):
                        flying.append((pool.submit([item])[0], size(item) if size else 1))
                except Exception as error:
                    source, failure = iter(()), error
                if not flying:
                    break
                flying[0][0].add_done_callback(partial(_report, ended, 0))
                self._next(ended, pool, progress)
                progress.advance(flying[0][1])
                yield pool.result(flying.popleft()[0])
        if failure is not None:
            raise failure

    def _pool(self, stage: str, function: Any, on_driver: bool) -> "ThreadPool | WorkerPool":
        if self.client is None or on_driver:
            return ThreadPool(stage, function)
        from ddlearn.parallel.workers import WorkerPool

        self.start()
        return WorkerPool(self.client, self.monitor, stage, function)

    def _next(
        self, ended: "queue.SimpleQueue[int]", pool: "ThreadPool | WorkerPool", progress: Stage
    ) -> int:
        """Wait for a task to end, and meanwhile stay responsive."""
        while True:
            self.monitor.check()
            for lease in self._leases.values():
                lease.check()
            pool.watch()
            try:
                return ended.get(timeout=0.5)
            except queue.Empty:
                progress.advance(0)


def _report(ended: "queue.SimpleQueue[int]", index: int, _: Any) -> None:
    ended.put(index)
