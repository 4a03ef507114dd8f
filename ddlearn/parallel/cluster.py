"""Checking that a cluster can do the work."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ddlearn._version import build
from ddlearn.errors import ClusterError, InputError, StoreError
from ddlearn.parallel.config import setting
from ddlearn.parallel.progress import Monitor
from ddlearn.store import Store
from ddlearn.store.location import size_in_words

if TYPE_CHECKING:
    from distributed import Client

# How long to wait for a first worker, and for one to replace the last, unless the user says.
_FIRST_SECONDS, _REPLACEMENT_SECONDS = 10, 30
_WAIT_LONGER = "wait longer with --wait SECONDS, or Dask's setting ddlearn.worker-wait"
RUN_JUPYTER_THERE = (
    "Run Jupyter on the cluster: `jupyter lab --no-browser --ip 127.0.0.1 --port 8888` there, "
    "`ssh -N -L 8888:127.0.0.1:8888 USER@HOST` here, then open http://127.0.0.1:8888."
)


def client_in_use(client: Client | None) -> Client | None:
    """Return `client`, or else Dask's current one, or None."""
    if client is None and "distributed" not in sys.modules:
        return None
    from distributed import Client

    if client is None:
        try:
            return Client.current()
        except ValueError:
            return None
    if not isinstance(client, Client):
        raise InputError(f"client must be a dask.distributed.Client, not {type(client).__name__}.")
    return client


def count_threads(client: Client) -> int:
    """Return how many tasks the cluster can run at once."""
    if client.status == "running":
        with suppress(OSError, AttributeError):  # its scheduler is None while it reconnects
            return sum(client.nthreads().values())
    raise ClusterError(
        "The Dask client is closed or has lost its scheduler. Connect again and run the same "
        "command: finished work is kept."
    )


def wait_for_workers(client: Client, monitor: Monitor) -> None:
    """Wait for a first worker: for as long as one is on its way, else briefly."""
    if count_threads(client):
        return
    monitor.say("The cluster has no workers yet. Waiting for one.")
    demand = client.submit(int, key="wait-for-workers")  # an adaptive cluster grows only for work
    patience = _patience(_FIRST_SECONDS)
    for waited in _while_empty(client, monitor):
        if waited > patience and not getattr(client.cluster, "plan", None):
            raise ClusterError(
                f"The cluster at {client.scheduler.address} has no workers. Start some with "
                f"`dask worker {client.scheduler.address}`. If a queue is starting them, "
                f"{_WAIT_LONGER}."
            )
    demand.release()


def wait_for_replacement(client: Client, monitor: Monitor) -> None:
    """Wait a stated time for a worker, after the last one was lost."""
    patience = _patience(_REPLACEMENT_SECONDS)
    monitor.say(f"The cluster has lost all its workers. Waiting up to {patience:g} s for one.")
    for waited in _while_empty(client, monitor):
        if waited > patience:
            raise ClusterError(
                f"The cluster at {client.scheduler.address} lost all its workers, and none came "
                f"in {patience:g} s. Start some and run the same command again: finished work is "
                f"kept. If a queue replaces them, {_WAIT_LONGER}."
            )
    monitor.say("A worker has joined. Going on.")


class PauseWatch:
    """Ends a stage that waits on a worker which Dask has paused for memory, and never resumes."""

    def __init__(self, client: Client, monitor: Monitor) -> None:
        self._client, self._monitor = client, monitor
        self._since: float | None = None

    def reset(self) -> None:
        """Take note that work goes on."""
        self._since = None

    def check(self) -> None:
        """Say so if a worker holds the stage up, and raise once that has lasted."""
        workers = self._client.scheduler_info(n_workers=-1).get("workers", {})
        paused = {name: w for name, w in workers.items() if w["status"] == "paused"}
        tasks = {name: w["metrics"].get("task_counts", {}) for name, w in paused.items()}
        # A running task may yet free the memory, and a worker with none to run holds nothing up.
        idle = [name for name in paused if not tasks[name].get("executing")]
        stuck = idle if len(idle) == len(workers) else [n for n in idle if tasks[n].get("ready")]
        if not stuck:
            self.reset()
            return
        worker, patience = paused[stuck[0]], _patience(_REPLACEMENT_SECONDS)
        problem = (
            f"Dask has paused the worker {stuck[0]}, which uses "
            f"{size_in_words(worker['metrics']['memory'])} of the "
            f"{size_in_words(worker['memory_limit'] or 0)} of memory that it may."
        )
        if self._since is None:
            self._since = time.monotonic()
            self._monitor.say(f"{problem} Waiting up to {patience:g} s for it.")
        elif time.monotonic() - self._since > patience:
            raise ClusterError(
                f"{problem} Give each worker more, with fewer --workers or a higher "
                "`dask worker --memory-limit`, then run the same command again: finished work "
                "is kept."
            )


def _patience(default: float) -> float:
    seconds = setting("worker-wait")
    return default if seconds is None else seconds


def _while_empty(client: Client, monitor: Monitor) -> Iterator[float]:
    """Yield the seconds waited so far, until there is a worker."""
    started = time.monotonic()
    while not count_threads(client):
        monitor.check()
        yield (waited := time.monotonic() - started)
        monitor.update(f"Waiting for a worker, {waited:.0f} s so far", None)
        time.sleep(0.2)
    monitor.clear()


def check_scheduler(client: Client) -> None:
    """Raise unless the scheduler runs the same Python and ddlearn as this process.

    Only a function's name is sent, since another Python's bytecode would crash the scheduler.
    """
    count_threads(client)
    try:
        theirs = client.run_on_scheduler(build)
    except ImportError:
        theirs = "no ddlearn"
    check_build(build(), theirs, "the scheduler")


def check_workers(client: Client) -> None:
    """Raise unless every worker runs the same Python and ddlearn as this process."""
    for worker, theirs in client.run(build, on_error="return").items():
        if not isinstance(theirs, OSError):  # a worker that has just died is no reason to stop
            found = "no ddlearn" if isinstance(theirs, ImportError) else theirs
            check_build(build(), found, f"the worker {worker}")


def check_build(ours: str, theirs: str, where: str) -> None:
    """Raise unless two builds are the same."""
    if ours != theirs:
        raise ClusterError(
            f"This process has {ours}, but {where} has {theirs}. Install the same Python and "
            "ddlearn here, on the scheduler and on every worker, and restart them."
        )


def check_store(client: Client, store: Store, key: str) -> None:
    """Raise unless every worker sees `store`, with `key` in it."""
    for worker, problem in _ask(client, _problem_with, store, key).items():
        if problem is None:
            continue
        cure = (
            "Put the store where both see it: on a shared disk under the same path, or at a URL "
            f"such as s3://bucket/name.zarr. Or: {RUN_JUPYTER_THERE}"
            if store.location.is_local
            else "Give the workers the same endpoint and credentials, in storage_options or in "
            "their environment."
        )
        raise ClusterError(f"The worker {worker} {problem}. {cure}")


def workers_see(client: Client, paths: list[str]) -> bool:
    """Return whether every worker has these files or folders."""
    answers = _ask(client, _all_exist, paths)
    return bool(answers) and all(answers.values())


def _ask(client: Client, question: Any, *args: Any) -> dict[str, Any]:
    answers = client.run(question, *args, on_error="return")
    # A worker that has just died is no reason to stop.
    for worker, answer in answers.items():
        if isinstance(answer, Exception) and not isinstance(answer, OSError):
            raise ClusterError(f"The worker {worker} cannot do this work: {answer}")
    return {worker: a for worker, a in answers.items() if not isinstance(a, OSError)}


def _all_exist(paths: list[str]) -> bool:
    return all(Path(path).exists() for path in paths)


def _problem_with(store: Store, key: str) -> str | None:
    try:
        found = Store.find(store.location)
        if found is None:
            return f"cannot see the store {store}"
        if found.id != store.id or store.location.read(key) is None:
            return f"sees another store at {store}"
    except StoreError as error:
        return f"cannot read the store ({error})"
    return None
