"""Notes and progress, shown in a terminal, a log or a notebook."""

import html
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

from ddlearn.errors import CancelledError
from ddlearn.parallel.config import setting

if TYPE_CHECKING:
    from rich.progress import Progress

# What a stage does, by the first word of its name on the dashboard.
_IN_WORDS = {
    "align": "Looking for copies",
    "check": "Checking earlier work",
    "compare": "Looking for copies",
    "cut": "Cutting clips",
    "decode": "Reading footage",
    "describe": "Describing",
    "distance": "Comparing",
    "nearest": "Finding similar items",
    "predict": "Predicting",
    "preview": "Making previews",
    "probe": "Trying a descriptor",
    "read": "Reading earlier work",
    "scan": "Scanning",
    "score": "Scoring",
    **dict.fromkeys(("grid", "load", "max", "pooled", "sample", "sum", "word"), "Training"),
}
_in_command = ContextVar("in_command", default=False)


@contextmanager
def logging_progress() -> Iterator[None]:
    """Show progress even with no terminal, as a command does for the log of a batch job."""
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)


class Monitor:
    """Shows what one call is doing, and carries the request to stop it."""

    def __init__(self, *, in_background: bool = False) -> None:
        self.stop_requested = threading.Event()
        self.status = ""
        self._outer: tuple[str, float | None] | None = None
        self._lines: list[str] = []
        self._bar: Progress | None = None
        self._display: Any = None
        self._shown_at = time.monotonic()
        self._in_notebook = _in_notebook()
        in_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._redraws = in_terminal and not in_background
        asked = setting("progress")
        self._shows_notes = asked is None or bool(asked)
        is_watched = in_terminal or self._in_notebook or _in_command.get()
        self._shows_progress = is_watched if asked is None else bool(asked)

    def check(self) -> None:
        """Raise if the call was cancelled."""
        if self.stop_requested.is_set():
            raise CancelledError("The job was cancelled. Start it again to go on from here.")

    def say(self, text: str) -> None:
        """Show a line that stays."""
        self._lines.append(text)
        self._stop_bar()
        self._show(text, "")
        if self._outer:
            self.clear()

    def announce(self, text: str) -> None:
        """Show a line that stays, if progress is shown."""
        if self._shows_progress:
            self.say(text)

    def update(self, text: str, fraction: float | None) -> None:
        """Show a line that the next one replaces, with the share that is done, if it is known."""
        if self._outer and self._outer[1] is not None:
            text, fraction = f"{self._outer[0]}; {text}", self._outer[1]
        self._replace(text, fraction, pause=0.2)

    def keep(self, line: tuple[str, float | None] | None) -> None:
        """Show a text and a share as `update` does, and keep them up while inner stages run."""
        self._outer = line
        self.clear()

    def clear(self) -> None:
        """Take the progress bar away, or go back to the one that is kept."""
        if self._outer:
            self._replace(*self._outer, pause=0)
            return
        self._stop_bar()
        if self._display is not None:
            self._show("", "")

    def _replace(self, text: str, fraction: float | None, *, pause: float) -> None:
        self.status = text
        pause = pause if self._redraws or self._in_notebook else 10
        if not self._shows_progress or time.monotonic() - self._shown_at < pause:
            return
        if self._redraws and not self._in_notebook:
            self._draw_bar(text, fraction)
        else:
            value = "" if fraction is None else f' value="{fraction:.3f}"'
            self._show(text, f"<progress{value}></progress> {html.escape(text)}")

    def _draw_bar(self, text: str, fraction: float | None) -> None:
        self._shown_at = time.monotonic()
        if self._bar is None:
            self._bar = _start_bar()
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
        # A new task each time, since Rich cannot take a total back.
        total = None if fraction is None else 1000
        self._bar.add_task(text, total=total, completed=int(1000 * (fraction or 0)))

    def _stop_bar(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _show(self, line: str, bar: str) -> None:
        """Print `line`, or in a notebook show the lines that stay, above the HTML `bar`."""
        self._shown_at = time.monotonic()
        if not self._shows_notes:
            return
        if not self._in_notebook:
            if sys.stderr is not None:
                with suppress(OSError):  # a log on a full disk is no reason to stop the work
                    print(line, file=sys.stderr, flush=True)
            return
        # Rich needs widgets in a notebook, and they do not follow a job back to its cell.
        from IPython.display import display

        page = "".join(f"<div>{html.escape(line)}</div>" for line in self._lines) + bar
        bundle = {
            "text/html": f'<div style="font-size: 0.85em; opacity: 0.75">{page}</div>',
            "text/plain": "\n".join(self._lines),
        }
        if self._display is None:
            self._display = display(bundle, raw=True, display_id=True)
        else:
            self._display.update(bundle, raw=True)


def _start_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    bar = Progress(
        BarColumn(20),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.start()
    return bar


# Set while a background job runs, so that every call inside it reports to the job.
job_monitor: ContextVar[Monitor | None] = ContextVar("job_monitor", default=None)


class Stage:
    """Counts finished work, and reports it with a rate and the time left.

    One that `is_outer` stays on show while other stages run inside it.
    """

    def __init__(
        self, monitor: Monitor, name: str, total: int | None, unit: str, *, is_outer: bool = False
    ) -> None:
        self._monitor, self._name, self._total, self._unit = monitor, _in_words(name), total, unit
        self._is_outer = is_outer
        self._done = 0
        self._started = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    def advance(self, amount: int) -> None:
        """Count `amount` more as done."""
        self._done += amount
        total = self._total and max(self._total, self._done)  # it may have been an estimate
        count = f"{self._done:,} of {total:,}" if total else f"{self._done:,}"
        text = f"{self._name}: working" if total == 1 else f"{self._name}: {count} {self._unit}"
        if self._done:
            rate = self._done / max(time.monotonic() - self._started, 1e-6)
            text += f", {rate:,.{int(rate < 100)}f}/s"
            if total:
                text += f", {timedelta(seconds=round((total - self._done) / rate))} left"
        if self._is_outer:
            self._monitor.keep((text, self._done / total if total and total > 1 else None))
        else:
            self._monitor.update(text, self._done / total if total else None)

    def finish(self) -> None:
        """Leave a line about a stage that took a while."""
        if self._is_outer:
            self._monitor.keep(None)
        seconds = time.monotonic() - self._started
        if seconds > 2 and self._done and self._unit != "tasks":
            self._monitor.announce(f"{self._name}: {self._done:,} {self._unit} in {seconds:,.0f} s")
        self._monitor.clear()


def _in_words(stage: str) -> str:
    verb, _, subject = stage.partition("-")
    if verb == "train":
        return "Training and testing" if subject else "Training"
    if verb not in _IN_WORDS:
        return stage[:1].upper() + stage[1:]
    return f"{_IN_WORDS[verb]} ({stage})" if subject else _IN_WORDS[verb]


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")
