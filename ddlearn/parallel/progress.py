"""Notes and progress, shown in a terminal, a log or a notebook."""

import html
import sys
import threading
import time
from contextvars import ContextVar
from datetime import timedelta
from typing import Any

from ddlearn.errors import CancelledError
from ddlearn.parallel.config import setting

_BAR_WIDTH = 20


class Monitor:
    """Shows what one call is doing, and carries the request to stop it."""

    def __init__(self, *, in_background: bool = False) -> None:
        self.stop_requested = threading.Event()
        self.status = ""
        self._lines: list[str] = []
        self._fraction: float | None = None
        self._display: Any = None
        self._shown_at = time.monotonic()
        self._visible = setting("progress")
        self._in_notebook = _in_notebook()
        self._redraws = sys.stderr.isatty() and not in_background

    def check(self) -> None:
        """Raise if the call was cancelled."""
        if self.stop_requested.is_set():
            raise CancelledError("The job was cancelled. Start it again to go on from here.")

    def say(self, text: str) -> None:
        """Show a line that stays."""
        self._lines.append(text)
        self._fraction = None
        self._show(text, end="\n")

    def update(self, text: str, fraction: float) -> None:
        """Show a line that the next one replaces."""
        self.status, self._fraction = text, fraction
        pause = 0.2 if self._redraws or self._in_notebook else 10
        if time.monotonic() - self._shown_at < pause:
            return
        if self._redraws and not self._in_notebook:
            bar = "#" * round(fraction * _BAR_WIDTH)
            self._show(f"[{bar:{_BAR_WIDTH}}] {text}", end="")
        else:
            self._show(text, end="\n")

    def clear(self) -> None:
        """Take the progress bar away."""
        self._fraction = None
        if self._redraws or self._display is not None:
            self._show("", end="")

    def _show(self, text: str, *, end: str) -> None:
        self._shown_at = time.monotonic()
        if not self._visible:
            return
        if not self._in_notebook:
            erase = "\r\x1b[K" if self._redraws else ""
            print(erase + text, end=end, file=sys.stderr, flush=True)
            return
        from IPython.display import display

        page = "".join(f"<div>{html.escape(line)}</div>" for line in self._lines)
        if self._fraction is not None:
            page += f'<progress value="{self._fraction:.3f}"></progress> {html.escape(self.status)}'
        bundle = {
            "text/html": f'<div style="font-size: 0.85em; opacity: 0.75">{page}</div>',
            "text/plain": "\n".join(self._lines),
        }
        if self._display is None:
            self._display = display(bundle, raw=True, display_id=True)
        else:
            self._display.update(bundle, raw=True)


# Set while a background job runs, so that every call inside it reports to the job.
job_monitor: ContextVar[Monitor | None] = ContextVar("job_monitor", default=None)


class Stage:
    """Counts finished work, and reports it with a rate and the time left."""

    def __init__(self, monitor: Monitor, name: str, total: int, unit: str) -> None:
        self._monitor, self._name, self._total, self._unit = monitor, name, max(total, 1), unit
        self._done = 0
        self._started = time.monotonic()

    def advance(self, amount: int) -> None:
        """Count `amount` more as done."""
        self._done += amount
        text = f"{self._name}: {self._done:,} of {self._total:,} {self._unit}"
        if self._total == 1:
            text = f"{self._name}: working"
        if self._done:
            rate = self._done / max(time.monotonic() - self._started, 1e-6)
            left = timedelta(seconds=round((self._total - self._done) / rate))
            text += f", {rate:,.{int(rate < 100)}f}/s, {left} left"
        self._monitor.update(text, self._done / self._total)

    def finish(self) -> None:
        """Leave a line about a stage that took a while."""
        seconds = time.monotonic() - self._started
        if seconds > 2 and self._done and self._unit != "tasks":
            self._monitor.say(f"{self._name}: {self._done:,} {self._unit} in {seconds:,.0f} s")
        self._monitor.clear()


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")
