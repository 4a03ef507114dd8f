"""Stills: a few frames of a clip in colour, at the size that networks take, held as JPEG.

A clip's stills are a tuple with one entry for each frame: the latest still at that frame. So any
stretch of frames has its stills, however short it is.
"""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

Stills = tuple[bytes, ...]

SIDE = 224
"""A still's short side, at most."""

SECONDS_APART = 0.7

_FRAMES_APART = 16  # where frames have no times
_SLACK = 1e-3  # seconds: containers round their times to this
_QUALITY = 90


def period_of(index: int, elapsed: float | None) -> int:
    """Number the period in which a frame lies. The first frame of each becomes a still."""
    return index // _FRAMES_APART if elapsed is None else int((elapsed + _SLACK) / SECONDS_APART)


def positions(length: int, times: np.ndarray | None) -> np.ndarray:
    """Return which of a clip's frames become stills."""
    elapsed = [None] * length if times is None else (times - times[0]).tolist()
    periods = [period_of(*frame) for frame in enumerate(elapsed)]
    return np.flatnonzero(np.diff(periods, prepend=-1))


def encode(pixels: np.ndarray) -> bytes:
    """Compress a uint8 picture: grey (height, width) or RGB (height, width, 3)."""
    ordered = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()


def decode(still: bytes) -> np.ndarray:
    """Return a still as uint8 RGB (height, width, 3)."""
    rgb = cv2.imdecode(np.frombuffer(still, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert rgb is not None
    return rgb


def same_part(picture: np.ndarray, box: Sequence[slice], size: Sequence[int]) -> np.ndarray:
    """Cut from a picture the part that rows and columns `box` pick from a frame of `size`."""
    parts = []
    for part, side, own in zip(box, size, picture.shape, strict=False):
        start, stop, _ = part.indices(side)
        first = start * own // side
        parts.append(slice(first, max(stop * own // side, first + 1)))
    return picture[tuple(parts)]


def cropped(stills: Stills, box: Sequence[slice], size: Sequence[int]) -> Stills:
    """Apply `same_part` to each still."""
    parts = {still: encode(same_part(decode(still), box, size)) for still in set(stills)}
    return tuple(parts[still] for still in stills)


def pack(stills: Stills) -> np.ndarray:
    """Return one row of bytes. Before each still stand its frames and bytes, as uint32."""
    pieces = []
    for still, run in itertools.groupby(stills):
        pieces += [np.array([len(list(run)), len(still)], "<u4").tobytes(), still]
    return np.frombuffer(b"".join(pieces), np.uint8)


def unpack(row: np.ndarray) -> Stills:
    """Undo `pack`."""
    stills: list[bytes] = []
    while len(row):
        frames, size = row[:8].view("<u4").tolist()
        stills += [row[8 : 8 + size].tobytes()] * frames
        row = row[8 + size :]
    return tuple(stills)
