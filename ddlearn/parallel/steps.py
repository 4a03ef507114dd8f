"""Progress of work that the driver does itself, such as training."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ddlearn.parallel.progress import Stage
from ddlearn.parallel.runner import Runner

if TYPE_CHECKING:
    from distributed import Client, Future


@contextmanager
def driver_steps(runner: Runner, stage: str, total: int, unit: str) -> Iterator[Callable[[], None]]:
    """Show `total` steps in the terminal and on the dashboard. Yields what to call after each."""
    shown = None if runner.client is None else _DashboardBar(runner.client, stage, total)

    def step() -> None:
        progress.advance(1)
        if shown:
            shown.advance()

    try:
        with Stage(runner.monitor, stage, total, unit, is_outer=True) as progress:
            progress.advance(0)
            yield step
    finally:
        if shown:
            shown.close()


class _DashboardBar:
    """The dashboard counts only tasks, so each step gets one that stands in for it.

    A step to come is a task that cannot start, and so takes no thread. When the step ends, that
    task is dropped for one that does nothing.
    """

    def __init__(self, client: "Client", stage: str, total: int) -> None:
        self._client, self._prefix = client, f"{stage}-0{uuid.uuid4().hex[:12]}"
        # Only one asks for what no worker has, since an adaptive cluster grows for each that does.
        last = client.submit(int, key=f"{self._prefix}-0", resources={"ddlearn-driver": 1})
        keys = [f"{self._prefix}-{step}" for step in range(1, total)]
        self._to_come: list[Future] = [last, *client.map(bool, [last] * len(keys), key=keys)]
        self._done: list[Future] = []

    def advance(self) -> None:
        self._to_come.pop().release()
        self._done.append(self._client.submit(int, key=f"{self._prefix}-{len(self._done)}-done"))

    def close(self) -> None:
        for future in (*self._to_come, *self._done):
            future.release()
