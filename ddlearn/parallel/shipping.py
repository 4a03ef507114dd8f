"""How a task travels to a worker, and its result back."""

import concurrent.futures
import functools
import pickle
import sys
import uuid
from typing import Any

import cloudpickle
import cv2
from dask.utils import key_split
from distributed import KilledWorker
from threadpoolctl import threadpool_limits

from ddlearn._version import build
from ddlearn.descriptors.identity import library_of
from ddlearn.errors import ClusterError, DdlearnError
from ddlearn.parallel import cluster


def send_by_value(descriptor: Any) -> None:
    """Send the code of a descriptor from a user's own file along, since workers lack the file."""
    for kind in type(descriptor).__mro__:
        module = sys.modules.get(kind.__module__)
        if module is not None and library_of(kind.__module__) is None:
            cloudpickle.register_pickle_by_value(module)


class Opaque:
    """Keeps Dask from searching an item for keys and nested tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Task:
    """A stage's function, which only the workers unpickle, and whose arguments no log shows."""

    def __init__(self, function: Any) -> None:
        self.build = build()
        self.pickled = cloudpickle.dumps(function)

    def __call__(self, item: Opaque) -> Any:
        """Return the function's result, or an error that the user can cure."""
        try:
            cluster.check_build(self.build, build(), "a worker that joined late")
            return _load(self.pickled)(item.value)
        except DdlearnError as error:  # raised again on the driver, with no traceback in any log
            return error


@functools.lru_cache(maxsize=2)
def _load(pickled: bytes) -> Any:
    try:
        function = pickle.loads(pickled)
    except ImportError as error:
        raise ClusterError(f"A worker lacks a package: {error}. Install it there.") from None
    # Dask supplies the parallelism. This comes after the imports that unpickling brings.
    threadpool_limits(1)
    cv2.setNumThreads(1)
    return function


def task_keys(stage: str, count: int) -> list[str]:
    """Return new keys that the dashboard shows under the stage's name."""
    # It cuts a name at a word that could be a hash.
    name = stage if key_split(f"{stage}-0") == stage else stage.replace("-", "_")
    run = uuid.uuid4().hex[:12]
    return [f"{name}-0{run}-{index}" for index in range(count)]


def result_of(future: Any, stage: str) -> Any:
    """Return a task's result, or raise what went wrong in words that name the cure."""
    try:
        result = future.result()
    except KilledWorker:
        raise ClusterError(
            f"Several workers died on one task of {stage}, most likely for lack of memory. Give "
            "each worker more, then run the same command again: finished work is kept."
        ) from None
    except concurrent.futures.CancelledError:
        raise ClusterError(
            f"The cluster dropped {stage}: its scheduler was lost or restarted. Connect again and "
            "run the same command: finished work is kept."
        ) from None
    if isinstance(result, DdlearnError):
        raise result
    return result
