"""Long calls that do not block the notebook."""

import contextvars
import html
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from ddlearn.errors import CancelledError
from ddlearn.parallel.progress import Monitor, job_monitor

T = TypeVar("T")


class Job(Generic[T]):
    """A call that runs in the background. `submit` makes one."""

    def __init__(self, name: str, call: Callable[[], T]) -> None:
        self._name = name
        self._monitor = Monitor(in_background=True)
        self._future: Future[T] = Future()
        self._monitor.say(f"Started {name} in the background.")  # ties the display to this cell
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._run, call), daemon=True).start()

    @property
    def status(self) -> str:
        """One of "running", "finished", "cancelled" and "failed"."""
        if not self._future.done():
            return "running"
        error = self._future.exception()
        if error is None:
            return "finished"
        return "cancelled" if isinstance(error, CancelledError) else "failed"

    @property
    def progress(self) -> str:
        """The latest stage, with its count, rate and time left."""
        return self._monitor.status

    def done(self) -> bool:
        """Return whether the job has ended, in any way."""
        return self._future.done()

    def result(self, timeout: float | None = None) -> T:
        """Wait for the job, and return its result or raise its error.

        Parameters
        ----------
        timeout : float, optional
            Seconds after which to raise `TimeoutError`. The job goes on.
        """
        return self._future.result(timeout)

    def cancel(self) -> None:
        """Stop the job, and wait until it has stopped. The store keeps what was finished."""
        self._monitor.stop_requested.set()
        self._future.exception()

    def __repr__(self) -> str:
        detail = {"running": self.progress, "failed": self.done() and self._future.exception()}
        return f"Job {self._name}: {self.status}. {detail.get(self.status, '')}".strip()

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self))}</p>"

    def _run(self, call: Callable[[], T]) -> None:
        job_monitor.set(self._monitor)
        try:
            self._future.set_result(call())
        except BaseException as error:
            self._future.set_exception(error)
        self._monitor.say(repr(self))


def submit(function: Callable[..., T], /, *args: Any, **options: Any) -> Job[T]:
    """Start a ddlearn call in the background, and return at once.

    Parameters
    ----------
    function : callable
        Such as `distances`, `evaluate`, or a function of your own that calls several.
    *args, **options
        Its arguments.

    Returns
    -------
    Job
        The job runs in a thread of this process, so it ends when the process does.

    Examples
    --------
    >>> job = ddlearn.submit(ddlearn.evaluate, clips, splits="halves")  # doctest: +SKIP
    >>> job.result()  # doctest: +SKIP
    """
    return Job(getattr(function, "__name__", "job"), lambda: function(*args, **options))
