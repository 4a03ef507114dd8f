"""The ways in for a feed's bytes: a URL, a pipe, or a file that is still being written."""

import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from threading import Event
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from ddlearn.errors import InputError
from ddlearn.sources.feeds import urls
from ddlearn.sources.video.file import ANY_TAGS, FOLLOW_IDS, NO_PROTOCOL

POLL = 0.1  # seconds between looks at whatever is being waited for
SILENCE = 15.0  # seconds, after which a server counts as gone

# By default FFmpeg may hold back the first five seconds, to look for more streams.
_QUICK_START = {"analyzeduration": "500000"}


class Inlet(ABC):
    """Opens a source, and knows how that kind of source ends.

    Attributes
    ----------
    is_live : bool
        Whether the footage goes on without us, so that falling behind means skipping.
    comes_back : bool
        Whether more may follow once what was opened has ended.
    """

    is_live = False
    comes_back = False

    @abstractmethod
    def open(self, closed: Event) -> AbstractContextManager[InputContainer]:
        """Open the source. It may block, but should give up once `closed` is set."""


class Url(Inlet):
    """A camera or a server. What states its own length is a recording, and ends."""

    def __init__(self, url: str) -> None:
        self._url, self._options = urls.checked(url)

    def open(self, closed: Event) -> InputContainer:
        """Connect."""
        container = self._connect({})
        if container.format.name == "mpjpeg":  # it has no timestamps, and states no rate
            container.close()
            container = self._connect({"use_wallclock_as_timestamps": "1"})
        has_parts = container.format.name in ("dash", "hls", "rtsp")
        length = container.duration if has_parts else container.size
        self.is_live = self.comes_back = (length or 0) <= 0
        return container

    def _connect(self, options: dict[str, str]) -> InputContainer:
        return _container(self._url, self._options | options, timeout=SILENCE)


class Pipe(Inlet):
    """A named pipe or, with no path, the standard input. Its writer waits for us."""

    def __init__(self, path: Path | None) -> None:
        if path is None and (sys.stdin is None or os.isatty(0)):
            raise InputError("nothing is piped in; give a URL or a file, or pipe a video in")
        self._path = path

    @contextmanager
    def open(self, closed: Event) -> Iterator[InputContainer]:
        """Wait for a writer."""
        # A buffer would wait until it is full.
        with (
            open(self._path or 0, "rb", buffering=0, closefd=bool(self._path)) as file,
            _container(file, NO_PROTOCOL) as container,
        ):
            yield container


class GrowingFile(Inlet):
    """A file that is followed until it has not grown for `wait` seconds."""

    def __init__(self, path: Path, wait: float) -> None:
        self._path, self._wait = path, wait

    @contextmanager
    def open(self, closed: Event) -> Iterator[InputContainer]:
        """Open whatever file now has the name."""
        self.is_live = self.comes_back = False
        with self._path.open("rb", buffering=0) as file:
            self._file: BinaryIO = file
            self._closed, status = closed, os.fstat(file.fileno())
            self._first_size = status.st_size
            self._grew_at = time.monotonic() - max(time.time() - status.st_mtime, 0)
            with _container(self, NO_PROTOCOL) as container:
                yield container

    def read(self, size: int) -> bytes:
        """Give FFmpeg the next bytes when there are any, and none at the end."""
        while not (data := self._file.read(size)):
            self.comes_back = self._is_replaced()
            if self.comes_back or time.monotonic() - self._grew_at > self._wait:
                return b""
            if self._closed.wait(POLL):
                return b""
        if self._file.tell() > self._first_size:
            self.is_live, self._grew_at = True, time.monotonic()
        return data

    def _is_replaced(self) -> bool:
        try:
            named = self._path.stat()
        except FileNotFoundError:  # its successor may be yet to come
            return False
        is_same = os.path.samestat(named, os.fstat(self._file.fileno()))
        return not is_same or named.st_size < self._file.tell()


def _container(source: Any, options: dict[str, str], **settings: Any) -> InputContainer:
    options = options | FOLLOW_IDS | _QUICK_START
    return av.open(source, "r", container_options=options, **ANY_TAGS, **settings)
