import errno
import io
import re
import sys

import dask
import pytest

from ddlearn.parallel import progress
from ddlearn.parallel.progress import Monitor, Stage, logging_progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def count(monkeypatch):
    """Counts a stage to 3, on a clock that leaps, and returns what a stream then shows."""
    clock = iter(range(0, 10**6, 20))
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": clock.__next__}))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")

    def count(stream, total, **options):
        monkeypatch.setattr(sys, "stderr", stream)
        monitor = Monitor(**options)
        with Stage(monitor, "describe-[red]x", total, "items") as stage:
            stage.advance(1)
            monitor.say("A [bold]note[/bold].")
            stage.advance(2)
        return stream.getvalue(), monitor.status

    return count


def test_a_terminal_gets_a_bar_and_its_cursor_back(count):
    shown, _ = count(Terminal(), 4)
    assert re.search(r"━.*Describing \(describe-\[red\]x\): 3 of 4 items, .* left", shown)
    assert "A [bold]note[/bold].\n" in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")


@pytest.mark.parametrize(("stream", "in_background"), [(io.StringIO, False), (Terminal, True)])
def test_logs_and_background_jobs_get_plain_lines(count, stream, in_background):
    with logging_progress():
        shown, status = count(stream(), None, in_background=in_background)
    assert "\x1b" not in shown
    assert status in shown.splitlines()
    assert re.fullmatch(r"Describing \(describe-\[red\]x\): 3 items, [\d.]+/s", status)


def test_a_script_with_no_terminal_gets_only_notes_unless_it_asks(count):
    assert count(io.StringIO(), 4)[0] == "A [bold]note[/bold].\n"
    with dask.config.set({"ddlearn.progress": True}):
        assert "3 of 4 items" in count(io.StringIO(), 4)[0]


def test_a_log_that_cannot_be_written_stops_nothing(count):
    class Full(io.StringIO):
        def write(self, text):
            raise OSError(errno.ENOSPC, "No space left on device")

    assert "3 of 4" in count(Full(), 4)[1]


def test_progress_can_be_turned_off(count):
    with dask.config.set({"ddlearn.progress": False}):
        shown, status = count(Terminal(), 4)
    assert not shown
    assert "3 of 4" in status
