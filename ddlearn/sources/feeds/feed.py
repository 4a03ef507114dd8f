"""A feed as a series of stretches, between which footage was lost or skipped."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from threading import Event

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.discover import open_entry
from ddlearn.sources.entry import naming
from ddlearn.sources.feeds import urls
from ddlearn.sources.feeds.connection import MOST_LAG, NO_VIDEO, Connection
from ddlearn.sources.feeds.inlets import POLL, GrowingFile, Inlet, Pipe, Url
from ddlearn.sources.feeds.stretch import FeedStretch
from ddlearn.sources.video.file import VideoFile
from ddlearn.sources.video.streams import UNREADABLE

Source = str | os.PathLike[str] | Iterable[np.ndarray]

_FILE_WAIT = 10.0  # seconds
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0  # seconds between attempts to connect
_MP4_HEADER = 2**16  # bytes
_FORMATS = (
    "An ordinary MP4 can be read only as a finished file; write MPEG-TS, Matroska or fragmented MP4"
)


class Feed:
    """Follows a source across drops and skips. `ddlearn.watch` describes the arguments.

    Attributes
    ----------
    name : str
        What to call it, with no password.
    """

    def __init__(
        self,
        source: Source,
        *,
        fps: float | None,
        wait: float | None,
        stop: Event,
        say: Callable[[str], None],
    ) -> None:
        self._fps, self._wait, self.stop, self._say = fps, wait, stop, say
        self.name = _name_of(source)
        self._source: Inlet | FeedStretch | Iterator[np.ndarray]
        with naming(self.name):
            if isinstance(source, str | os.PathLike):
                self._source = self._located(os.fspath(source))
            elif hasattr(source, "shape"):
                self._source = FeedStretch.of_entry(open_entry(source))
            elif isinstance(source, Iterable):
                self._source = iter(source)
            else:
                raise InputError(f"give a URL, a path or frames, not a {type(source).__name__}")
        self._reached = 0.0  # the feed's time at the end of the last stretch
        self._heard_at: float | None = None  # when that was, by time.monotonic

    def say(self, text: str) -> None:
        """Tell the user something about this feed."""
        self._say(f"{self.name}: {text}")

    def stretches(self) -> Iterator[FeedStretch]:
        """Yield each stretch. Read it to its end before asking for the next."""
        source = self._source
        with naming(self.name):
            if isinstance(source, Inlet):
                yield from self._followed(source)
            elif (
                stretch := source
                if isinstance(source, FeedStretch)
                else FeedStretch.of_frames(source)
            ):
                yield self._adopted(stretch)

    def _located(self, source: str) -> Inlet | FeedStretch:
        if urls.is_url(source):
            return Url(source)
        if source == "-":
            return Pipe(None)
        if not (path := Path(source).expanduser()).exists():
            raise InputError("there is no such file, and a URL begins with rtsp:// or http://")
        if not (path.is_file() or path.is_dir()):
            return Pipe(path)
        entry, wait = open_entry(path), _FILE_WAIT if self._wait is None else self._wait
        is_recent = time.time() - path.stat().st_mtime < wait
        if isinstance(entry.reader, VideoFile) and is_recent and not _has_one_index(path):
            return GrowingFile(path, wait)
        return FeedStretch.of_entry(entry)

    def _followed(self, inlet: Inlet) -> Iterator[FeedStretch]:
        began_at, pause, last_problem = time.monotonic(), _FIRST_PAUSE, None
        while True:
            heard_before = self._heard_at
            with closing(Connection(inlet, self.stop)) as connection:
                yield from self._stretches_of(connection)
            problem, has_played = connection.problem, self._heard_at != heard_before
            if self.stop.is_set():
                return
            is_cut_off = isinstance(inlet, Url) and problem not in (None, NO_VIDEO)
            if self._heard_at is None:
                if not (isinstance(inlet, Url) and time.monotonic() - began_at < (self._wait or 0)):
                    cure = f". {_FORMATS}" * (problem == NO_VIDEO)
                    raise InputError(f"cannot be watched: {problem}{cure}")
            elif not (inlet.comes_back or is_cut_off):
                if problem:
                    raise InputError(f"broke off at {self._reached:.1f} s: {problem}")
                return
            elif has_played:
                why = f" ({problem})" if problem else ""
                self.say(f"The feed stopped at {self._reached:.1f} s{why}. Reconnecting.")
                began_at, pause = time.monotonic(), _FIRST_PAUSE
            elif time.monotonic() - began_at >= (math.inf if self._wait is None else self._wait):
                self.say(f"The feed did not come back within {self._wait:g} s.")
                return
            elif problem and problem != last_problem:
                self.say(f"No feed yet: {problem}.")
            self._sleep(pause)
            pause, last_problem = min(2 * pause, _LONGEST_PAUSE), problem

    def _stretches_of(self, connection: Connection) -> Iterator[FeedStretch]:
        """Yield one stretch, and another after each skip."""
        opened, is_reconnected = connection.opened(), self._heard_at is not None
        connected_at = time.monotonic()
        while opened and not connection.has_ended:
            try:
                is_first = self._heard_at is None
                stretch = FeedStretch.of_packets(opened, connection.packets(), is_first=is_first)
            except InputError as error:
                connection.problem = connection.problem or str(error).replace(UNREADABLE, NO_VIDEO)
                return
            if is_reconnected and self._heard_at is not None:
                self._lose(connected_at - self._heard_at, "The feed is back. Lost about")
                is_reconnected = False
            yield self._adopted(stretch)
            self._reached += stretch.reached
            if not connection.has_ended and (skipped := connection.catch_up()):
                self._lose(skipped, f"Fell over {MOST_LAG:g} s behind the feed. Skipped")
            self._heard_at = connection.heard_at

    def _adopted(self, stretch: FeedStretch) -> FeedStretch:
        stretch.start, stretch.stop, stretch.fps = self._reached, self.stop, self._fps
        stretch.rate = self._fps or stretch.rate
        return stretch

    def _lose(self, seconds: float, opening: str) -> None:
        start, self._reached = self._reached, round(self._reached + seconds, 3)
        self.say(f"{opening} {seconds:.1f} s, from {start:.1f} s to {self._reached:.1f} s.")

    def _sleep(self, seconds: float) -> None:
        # Waiting on the event would hold its lock, which a signal's handler needs to set it.
        until = time.monotonic() + seconds
        while time.monotonic() < until and not self.stop.is_set():
            time.sleep(POLL)


def _name_of(source: Source) -> str:
    if not isinstance(source, str | os.PathLike):
        return "frames"
    text = os.fspath(source)
    # What names no file may be a mistyped URL.
    is_file = not urls.is_url(text) and os.path.exists(Path(text).expanduser())  # noqa: PTH110
    return text if is_file else urls.redacted(text)


def _has_one_index(path: Path) -> bool:
    """Tell an ordinary MP4, which is complete or unreadable, from one that grows by fragments."""
    with path.open("rb") as file:
        header = file.read(_MP4_HEADER)
    return header[4:8] == b"ftyp" and b"mvex" not in header and b"mdat" in header
