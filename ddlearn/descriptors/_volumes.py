"""A clip at several scales, in fixed point, so that flat areas stay flat on every processor."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np

from ddlearn._jit import kernel
from ddlearn.errors import InputError

GREY_LEVEL = 64
"""One grey level in a volume's units."""


def as_volume(frames: np.ndarray) -> np.ndarray:
    """Return uint8 frames (time, height, width) as int16, in units of 1 / `GREY_LEVEL`."""
    return np.multiply(frames, GREY_LEVEL, dtype=np.int16, order="C")


def pyramid(frames: np.ndarray, n_scales: int) -> Iterator[np.ndarray]:
    """Yield the clip as it is, then smoothed, then again and again halved in space and smoothed."""
    volume = as_volume(frames)
    for scale in range(n_scales):
        if scale > 1:
            volume = halve(volume)
        if scale > 0:
            volume = smooth(volume, True)
        yield volume


def halve(volume: np.ndarray) -> np.ndarray:
    """Keep every other row and column."""
    return np.ascontiguousarray(volume[:, ::2, ::2])


@kernel
def smooth(volume: np.ndarray, in_time: bool) -> np.ndarray:
    """Filter by (1, 2, 1) / 4 along rows, columns and, if asked, time, repeating the edges."""
    time, height, width = volume.shape
    smoothed = np.empty_like(volume)
    plane, line = np.empty((height, width), np.int32), np.empty(width + 2, np.int32)
    for t in range(time):
        before, after = max(t - in_time, 0), min(t + in_time, time - 1)
        for y in range(height):
            for x in range(width):
                plane[y, x] = volume[before, y, x] + 2 * volume[t, y, x] + volume[after, y, x]
        for y in range(height):
            above, below = max(y - 1, 0), min(y + 1, height - 1)
            for x in range(width):
                line[x + 1] = plane[above, x] + 2 * plane[y, x] + plane[below, x]
            line[0], line[-1] = line[1], line[-2]
            for x in range(width):
                smoothed[t, y, x] = (line[x] + 2 * line[x + 1] + line[x + 2] + 32) >> 6
    return smoothed


def check_count(descriptor: object, field: str, most: int) -> None:
    """Refuse a field of a frozen descriptor unless it is a whole number from 1 to `most`."""
    value = getattr(descriptor, field)
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise InputError(
            f"{type(descriptor).__name__}'s {field} must be a whole number from 1 to {most}, "
            f"not {value!r}."
        )
    object.__setattr__(descriptor, field, int(value))
