"""What every kind of file or array offers to an entry."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ddlearn.errors import InputError

_SAMPLES = 64
_SAMPLE_BYTES = 2**16


class Reader(ABC):
    """One item's frames. Errors give the cause and the cure; the entry adds the item's name."""

    path: Path | None
    is_image = False

    @abstractmethod
    def frames(self) -> Iterator[np.ndarray]:
        """Yield uint8 frames of shape (height, width), one at a time."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Return a digest of the content, without decoding it."""

    @abstractmethod
    def promised_length(self) -> int:
        """Return the number of frames that the header states, which may be wrong."""

    def length(self) -> int:
        """Return the true number of frames."""
        return self.promised_length()

    def frame_rate(self) -> float | None:
        """Return frames per second, where the format has them."""
        return None


def check_file(path: Path) -> None:
    """Raise OSError for a file that cannot be opened, and InputError for an empty one."""
    with path.open("rb") as file:
        if not file.read(1):
            raise InputError("the file is empty; replace or remove it")


def digest(pieces: Iterable[bytes | memoryview]) -> str:
    """Hash a sequence of buffers."""
    running = hashlib.sha256()
    for piece in pieces:
        running.update(piece)
    return running.hexdigest()[:32]


def file_sample(path: Path, *, samples: int = _SAMPLES) -> Iterator[bytes]:
    """Yield a file's size, then all of it if small, else evenly spaced pieces."""
    size = path.stat().st_size
    yield str(size).encode()
    with path.open("rb") as file:
        if size <= samples * _SAMPLE_BYTES:
            yield file.read()
            return
        for offset in np.linspace(0, size - _SAMPLE_BYTES, samples, dtype=np.int64):
            file.seek(offset)
            yield file.read(_SAMPLE_BYTES)
