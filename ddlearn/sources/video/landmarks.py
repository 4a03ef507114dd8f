"""The key frames of files that have no index, remembered so that each is searched only once.

Timestamps in such a file may start afresh at any point, so a search by halves could land in the
wrong part. Only reading through it tells the time of a key frame.
"""

import bisect
import functools
import os
import threading
from pathlib import Path
from typing import NamedTuple

_REMEMBERED_FILES = 16
_SPACING = 1.0  # seconds; in some streams every frame is a key frame


class Landmark(NamedTuple):
    """A key frame."""

    time: float  # seconds since the first frame
    position: int  # in bytes
    origin: float  # the timestamp that is time 0, in this part of the file


class Landmarks:
    """Those found so far in one file, in order. Threads may share them."""

    def __init__(self) -> None:
        self._found: list[Landmark] = []
        self._lock = threading.Lock()

    @property
    def last(self) -> Landmark | None:
        """The furthest that the file has been searched."""
        return self._found[-1] if self._found else None

    def add(self, landmark: Landmark, *, spacing: float = _SPACING) -> None:
        """Keep a key frame, if it lies ``spacing`` seconds or more beyond the last."""
        with self._lock:
            last = self.last
            if not last or (
                landmark.position > last.position and landmark.time >= last.time + spacing
            ):
                self._found.append(landmark)

    def before(self, time: float) -> Landmark | None:
        """Return the last that is no later than ``time``."""
        count = bisect.bisect_right(self._found, time, key=lambda landmark: landmark.time)
        return self._found[count - 1] if count else None


def landmarks_of(path: Path) -> Landmarks:
    """Return what this process knows of a file. A file that has changed is unknown."""
    status = path.stat()
    return _landmarks(os.fspath(path), status.st_ino, status.st_size, status.st_mtime_ns)


@functools.lru_cache(_REMEMBERED_FILES)
def _landmarks(*identity: object) -> Landmarks:
    return Landmarks()
