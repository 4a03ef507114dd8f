"""The cluster that a command asks for: a scheduler's address, or new local workers."""

from __future__ import annotations

import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from ddlearn.errors import ClusterError, InputError

if TYPE_CHECKING:
    from distributed import Client, LocalCluster

_CONNECT_SECONDS = 5
# Dask's own setting has glibc return each array to the system, and fault the next one in anew.
_ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": 256 << 20, "MALLOC_MMAP_THRESHOLD_": 32 << 20}


@contextmanager
def connect(
    scheduler: str | None, workers: int | None, *, wait: float | None = None
) -> Iterator[Client | None]:
    """Yield a client of `scheduler`, or of a new local cluster of `workers`, or None.

    Calls inside the block wait `wait` seconds whenever the cluster has no worker.
    """
    if scheduler is not None and workers is not None:
        raise InputError("Give --scheduler or --workers, not both.")
    if scheduler is None and workers is None:
        yield None
        return
    import dask
    from distributed import Client

    with ExitStack() as exits:
        exits.enter_context(dask.config.set({} if wait is None else {"ddlearn.worker-wait": wait}))
        # Dask logs a lost connection with its traceback, and the stage then says it in words.
        for handler in logging.getLogger("distributed").handlers:
            handler.addFilter(_has_no_traceback)
            exits.callback(handler.removeFilter, _has_no_traceback)
        if workers is not None:
            variables = "distributed.nanny.pre-spawn-environ"  # the environment overrides these
            exits.enter_context(
                dask.config.set({variables: dask.config.get(variables) | _ALLOCATOR})
            )
            with _ctrl_c_held_back():
                client = exits.enter_context(Client(exits.enter_context(_local_cluster(workers))))
        else:
            try:
                client = exits.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS))
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise ClusterError(
                    f"Cannot reach a scheduler at {scheduler} ({error}). Check the address, such "
                    "as tcp://HOST:8786, that `dask scheduler` runs there, and any SSH tunnel."
                ) from None
        yield client


def _local_cluster(workers: int) -> LocalCluster:
    from distributed import LocalCluster

    # Dask runs any code that it is sent, so every port stays on loopback.
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    )


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Put off Ctrl-C until the block ends. Threads and processes started in it never get one.

    A terminal sends Ctrl-C to the workers too, and each would print a traceback.
    """
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it unblocks the signal
    pressed = []
    handler = signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if pressed:
        signal.raise_signal(signal.SIGINT)
