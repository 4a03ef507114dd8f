"""A clip in stretches of a few seconds, with the camera's panning and shaking taken out."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from ddlearn.descriptors._scales import SIDE, Latest, shrunk

_STRETCH = 32
_LONGEST_SPAN = 4
_WINDOW = 13
_LEAST_CHANGED = 0.15  # of the pixels: a moving camera changes more
_LEAST_SHIFT = 0.05  # pixels
_AGREEMENT = 0.3  # of the shift
_MOST_CROPPED = 1 / 8  # of each side

_latest = Latest()


class Stretch(NamedTuple):
    """The same uint8 frames (time, height, width), at a short side of at most 112 and 56."""

    fine: np.ndarray
    coarse: np.ndarray


def stretches(frames: np.ndarray, span: int, *, shared: bool = False) -> Iterator[Stretch]:
    """Yield steadied parts of a clip, which between them hold each run of `span` frames once.

    A clip that is shorter than `span` repeats its last frame. With `shared`, every span is cut
    from the same parts, so a long clip is steadied only once.
    """
    if len(frames) < span:
        frames = frames[np.minimum(np.arange(span), len(frames) - 1)]
    known = _latest.made_of(frames)
    for start in range(0, len(frames) - span + 1, _STRETCH):
        stop = min(start + _STRETCH + (_LONGEST_SPAN if shared else span) - 1, len(frames))
        if (start, stop) not in known:
            known[start, stop] = _steadied(shrunk(frames[start:stop].copy(), SIDE))
        yield Stretch(*(volume[: _STRETCH + span - 1] for volume in known[start, stop]))


def _steadied(fine: np.ndarray) -> Stretch:
    shape, coarse = fine.shape, shrunk(fine, SIDE // 2)
    path = camera_path(coarse) * (fine.shape[1] / coarse.shape[1])
    if not path.any():
        return Stretch(fine, coarse)
    path -= (path.max(axis=0) + path.min(axis=0)) / 2
    # The margins that some frames lack are cut off, up to a point.
    size = np.array(shape[:0:-1])
    margins = np.minimum(np.rint(path.max(axis=0)), size * _MOST_CROPPED).astype(int)
    width, height = (size - 2 * margins).tolist()
    moves = [np.column_stack([np.eye(2), -margins - offset]) for offset in path]
    steady = [
        cv2.warpAffine(frame, move, (width, height), borderMode=cv2.BORDER_REPLICATE)
        for frame, move in zip(fine, moves, strict=True)
    ]
    fine = np.array(steady)
    return Stretch(fine, shrunk(fine, round(min(height, width) * coarse.shape[1] / shape[1])))


def camera_path(frames: np.ndarray) -> np.ndarray:
    """Return how far the picture has slid since the first frame, (time, 2): across, then down.

    A lattice of points is tracked, and a step counts only if most of them agree on it.
    """
    height, width = frames.shape[1:]
    steps = np.zeros((len(frames), 2))
    if min(height, width) < 2 * _WINDOW:
        return steps
    reach = _WINDOW // 2
    lattice = np.meshgrid(
        np.linspace(reach, width - reach, 5), np.linspace(reach, height - reach, 3)
    )
    points = np.stack(lattice, axis=-1, dtype=np.float32).reshape(-1, 1, 2)
    for index, (before, after) in enumerate(pairwise(frames), start=1):
        if np.count_nonzero(cv2.absdiff(before, after) > 1) < _LEAST_CHANGED * before.size:
            continue
        ends, found, _ = cv2.calcOpticalFlowPyrLK(
            before,
            after,
            points,
            points.copy(),
            winSize=(_WINDOW, _WINDOW),
            maxLevel=1,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.01),
        )
        shifts = (ends - points)[found > 0]
        if len(shifts) >= 4:
            shift = np.sort(shifts, axis=0)[len(shifts) // 2]
            size, misses = np.hypot(*shift), np.hypot(*(shifts - shift).T)
            if size > _LEAST_SHIFT and 2 * (misses < _AGREEMENT * size).sum() > len(shifts):
                steps[index] = shift
    return steps.cumsum(axis=0)
