"""What every kind of file or array offers to an entry."""

import hashlib
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.preparation import Preparation

Size = tuple[int, int]
Drawn = tuple[np.ndarray, np.ndarray | None]  # uint8 grey, and RGB if it was asked for

_SAMPLES = 64
_SAMPLE_BYTES = 2**16


class Picture(NamedTuple):
    """A decoded frame. Converting it waits for `draw`, so a frame that is passed over is cheap."""

    draw: Callable[[Size], Drawn]
    size: Size  # as displayed
    time: float | None = None  # in seconds, as a player shows it
    duration: float = 0.0  # matters only for the last; the others last until the next
    in_colour: Callable[[Size], np.ndarray] | None = None  # RGB, or grey if the source has no more
    quick_planes: Callable[[Size], list[np.ndarray]] | None = None  # where the decoder has planes

    def planes(self, size: Size) -> list[np.ndarray]:
        """Return Y at a size, and Cb and Cr at half of it: uint8, over the full range."""
        if self.quick_planes:
            return self.quick_planes(size)
        grey, half = self.draw(size)[0], (size[0] // 2, size[1] // 2)
        shown = self.in_colour(half) if self.in_colour else None
        if shown is None or shown.ndim == 2:
            return [grey, *np.full((2, *half), 128, np.uint8)]
        _, red, blue = cv2.split(cv2.cvtColor(shown, cv2.COLOR_RGB2YCrCb))
        return [grey, blue, red]


@dataclass
class Reading:
    """One pass over an item: what is asked of its reader, and what the reader finds out."""

    preparation: Preparation
    start: float = 0.0  # pictures before this time are not needed
    threads: int = 1
    notes: list[str] = field(default_factory=list)
    rate: float | None = None
    promised: int = 0  # the number of frames, where the header gives one that can be trusted
    incidents: list[tuple[float, str]] = field(default_factory=list)  # see report
    is_clip: bool = False  # a clip's times are evened out by counting its frames; see Clock
    origin: float | None = None  # see Entry.timed
    # Given the times at which a picture comes and goes. If it says no, a reader may leave it out.
    is_needed: Callable[[float, float], bool] | None = None

    def note(self, text: str) -> None:
        """Say, once, what was dropped, rescaled or guessed."""
        if text not in self.notes:
            self.notes.append(text)

    def report(self, time: float, text: str) -> None:
        """Note something that happens in mid-file, and list each time of it from `start` on."""
        self.note(text)
        if time >= self.start:
            self.incidents.append((time, text))


class Reader(ABC):
    """One item's frames. Errors give the cause and the cure; the entry adds the item's name."""

    path: Path | None
    is_image = False
    white: float | None = None  # the float that stands for white; see share_white_level

    @abstractmethod
    def pictures(self, reading: Reading) -> Iterator[Picture]:
        """Yield the frames in order, one at a time."""

    @abstractmethod
    def size(self) -> Size:
        """Return the height and width as displayed, reading as little as possible."""

    def fingerprint(self) -> str:
        """Return a digest of the content, without decoding it."""
        assert self.path is not None
        return digest(file_sample(self.path))

    def stamp(self) -> str | None:
        """Return a digest of when the files were written, if `fingerprint` could miss an edit."""
        return None if self.path is None else stamp_of([self.path])

    def duration(self) -> float | None:
        """Return the seconds that the header states, which may be wrong; None if it has none."""
        return None

    def may_be_deep(self) -> bool:
        """Tell, without opening anything, whether pixels could have more than 8 bits."""
        return True

    def may_hold_floats(self) -> bool:
        """Tell, without opening anything, whether pixels could be floats of unknown range."""
        return False

    @abstractmethod
    def deep_samples(self, channel: int | None) -> Iterator[np.ndarray]:
        """Yield some frames as they are stored, if their pixels have more than 8 bits."""


def spread(count: int, most: int) -> list[int]:
    """Return up to ``most`` evenly spaced positions below ``count``, with the first and last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def check_not_a_feed(path: Path) -> None:
    """Refuse a pipe or a device, which can be read only once and may never answer."""
    mode = path.stat().st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise InputError(
            "is a pipe or a device, not a file; save the video first, or follow a live feed with "
            "`ddlearn watch`"
        )


def check_file(path: Path) -> None:
    """Raise OSError for a file that cannot be opened, and InputError for an empty one or a pipe."""
    check_not_a_feed(path)
    with path.open("rb") as file:
        if not file.read(1):
            raise InputError("the file is empty; replace or remove it")


def digest(pieces: Iterable[bytes | memoryview]) -> str:
    """Hash a sequence of buffers."""
    running = hashlib.sha256()
    for piece in pieces:
        running.update(piece)
    return running.hexdigest()[:32]


def stamp_of(paths: Iterable[Path], *, samples: int = _SAMPLES) -> str | None:
    """Digest files' times of change; None if `file_sample` reads them whole, or cannot."""
    try:
        stats = [path.stat() for path in paths]
    except OSError:  # reading the item says why
        return None
    if all(stat.st_size <= samples * _SAMPLE_BYTES for stat in stats):
        return None
    return digest(f"{stat.st_mtime_ns} {stat.st_ctime_ns} ".encode() for stat in stats)[:16]


def file_sample(path: Path, *, samples: int = _SAMPLES) -> Iterator[bytes]:
    """Yield a file's size, then all of it if small, else evenly spaced pieces."""
    check_not_a_feed(path)
    size = path.stat().st_size
    yield str(size).encode()
    with path.open("rb") as file:
        if size <= samples * _SAMPLE_BYTES:
            yield file.read()
            return
        for offset in np.linspace(0, size - _SAMPLE_BYTES, samples, dtype=np.int64):
            file.seek(offset)
            yield file.read(_SAMPLE_BYTES)
