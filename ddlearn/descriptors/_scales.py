"""Frames of any size and number, brought to a few scales and to a bounded amount of work."""

import threading
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

SIDE = 112
"""The short side, at most, at which frames are described."""

FRAME_RATE = 10
"""Frames a second at which motion is described. Few cameras record fewer distinct frames."""

_LONGEST_SIDE = 4  # in short sides


class Latest(threading.local):
    """What a thread made of the frames that it saw last. A clip's descriptors ask in turn."""

    def __init__(self) -> None:
        self._frames = np.empty(0, np.uint8)
        self._made: dict[Any, Any] = {}

    def made_of(self, frames: np.ndarray) -> dict[Any, Any]:
        """Return the results that are kept for these frames, to read or to add to."""
        if not np.array_equal(frames, self._frames):
            self._frames, self._made = frames.copy(), {}
        return self._made


def shrunk(frames: np.ndarray, side: int) -> np.ndarray:
    """Shrink uint8 frames (time, height, width) to a short side of at most `side`."""
    height, width = frames.shape[1:]
    factor = min(side / min(height, width), _LONGEST_SIDE * side / max(height, width))
    if factor >= 1:
        return np.ascontiguousarray(frames)
    size = max(round(width * factor), 1), max(round(height * factor), 1)
    return np.array([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames])


def octaves(frames: np.ndarray, n_scales: int) -> Iterator[np.ndarray]:
    """Yield the frames as float32, then again and again smoothed and halved."""
    volume = frames.astype(np.float32, copy=False)
    for scale in range(n_scales):
        if scale:
            time, height, width = volume.shape
            finer, volume = volume, np.empty((time, -(-height // 2), -(-width // 2)), np.float32)
            for frame, halved in zip(finer, volume, strict=True):
                cv2.pyrDown(frame, halved)
        yield volume


def triples(frames: np.ndarray, most: int) -> np.ndarray:
    """Return up to `most` evenly spread runs of three frames, shrunken, one after the other."""
    runs = max(len(frames) - 2, 1)
    count = min(runs, most)
    starts = (2 * np.arange(count) + 1) * runs // (2 * count)
    return shrunk(frames[np.minimum(starts[:, None] + np.arange(3), len(frames) - 1).ravel()], SIDE)
