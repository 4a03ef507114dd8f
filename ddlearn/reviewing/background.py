"""One thread for the page's long work, so that the most urgent job has all the cores."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ddlearn.errors import CancelledError, DdlearnError
from ddlearn.parallel import Runner
from ddlearn.parallel.progress import Monitor, job_monitor

if TYPE_CHECKING:
    from distributed import Client

Work = Callable[[Runner], Iterator[float | None]]
"""A job. It yields the share that is done wherever a more urgent job may take over."""


class PageMonitor(Monitor):
    """Keeps progress for the page, and leaves the terminal or notebook alone."""

    share: float | None = None

    def say(self, text: str) -> None:
        """Show nothing."""

    def update(self, text: str, fraction: float | None) -> None:
        """Keep the text."""
        self.status = text

    def keep(self, line: tuple[str, float | None] | None) -> None:
        """Show nothing."""


class _Job(NamedTuple):
    steps: Iterator[float | None]
    monitor: PageMonitor


class Background:
    """Runs at most one job of each kind. `kinds` lists them, the most urgent first.

    Attributes
    ----------
    problems : dict of str to str
        Why the last job of a kind failed.
    """

    def __init__(self, kinds: Sequence[str], client: Client | None) -> None:
        self.problems: dict[str, str] = {}
        self._kinds, self._client = kinds, client
        self._jobs: dict[str, _Job] = {}
        self._changed = threading.Condition()
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def start(self, kind: str, work: Work) -> None:
        """Start a job, in the place of any other of its kind."""
        with self._changed:
            if kind in self._jobs:
                self._jobs[kind].monitor.stop_requested.set()
            self.problems.pop(kind, None)
            self._jobs[kind] = _Job(self._steps(work), PageMonitor())
            self._changed.notify_all()

    def progress(self) -> dict[str, dict[str, object]]:
        """Return each unfinished job's latest stage, and its share that is done if it is known."""
        with self._changed:
            monitors = {kind: job.monitor for kind, job in self._jobs.items()}
        return {kind: {"stage": m.status, "share": m.share} for kind, m in monitors.items()}

    def wait(self, *kinds: str) -> None:
        """Block until no job of these kinds is left; by default, of any."""
        with self._changed:
            self._changed.wait_for(lambda: self._jobs.keys().isdisjoint(kinds or self._kinds))

    def close(self) -> None:
        """Cancel all jobs, and wait for the running one to stop."""
        with self._changed:
            self._is_closed = True
            for job in self._jobs.values():
                job.monitor.stop_requested.set()
            self._changed.notify_all()
        self._thread.join()

    def _steps(self, work: Work) -> Iterator[float | None]:
        with Runner(self._client) as runner:
            yield from work(runner)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._is_closed)
                if self._is_closed:
                    return
                kind = min(self._jobs, key=self._kinds.index)
                job = self._jobs[kind]
            job_monitor.set(job.monitor)
            try:
                job.monitor.share = next(job.steps)
            except (StopIteration, CancelledError):
                self._end(kind, job, None)
            except DdlearnError as error:
                self._end(kind, job, str(error))
            except Exception as error:  # the thread must live on, for the other jobs
                traceback.print_exc()
                self._end(kind, job, f"Something went wrong ({error!r}). The terminal says more.")

    def _end(self, kind: str, job: _Job, problem: str | None) -> None:
        with self._changed:
            if self._jobs[kind] is job:
                del self._jobs[kind]
                self.problems |= {kind: problem} if problem else {}
            self._changed.notify_all()
