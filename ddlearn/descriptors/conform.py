"""Conforming a clip: one frame rate and no black bars, whatever camera or editor it came from."""

from functools import cache

import cv2
import numpy as np

from ddlearn.descriptors._scales import FRAME_RATE, SIDE, shrunk

Box = tuple[slice, slice]

_BLACK = 24  # grey levels: television's black is 16, and compression adds a little
_LEAST_KEPT = 0.25  # of each side
_FRAMES_SEEN = 8
_LONGEST_GAP = 0.26  # seconds: frames further apart are too unlike to blend
_SHORTEST = 0.3  # seconds: the four frames that a motion descriptor needs
_STEP = 1 / 25  # seconds
_MOMENTS_A_SECOND, _LEAST_MOMENTS = 5, 12
_SLACK = 1e-3  # seconds: containers round their times to this
_UNSEEN = 1e-3  # of a blend: so small a share cannot change a grey level


def conformed(frames: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    """Return uint8 frames (time, height, width) at 10 a second, without bars.

    A clip that is too short to hold motion at that rate keeps its own frames.
    """
    positions = np.arange(len(frames), dtype=float)
    if times is not None:
        elapsed = _elapsed(times, 1 / FRAME_RATE)
        if elapsed[-1] + _SLACK >= _SHORTEST:
            ticks = np.arange(int((elapsed[-1] + _SLACK) * FRAME_RATE) + 1) / FRAME_RATE
            positions = np.interp(ticks, elapsed, positions)
    return _pictures_at(frames, positions)


def moments(frames: np.ndarray, times: np.ndarray | None) -> np.ndarray:
    """Return five frames a second, each between the pictures 1/25 s before and after it.

    Flames and water change too fast to be seen at 10 frames a second. A clip gives at least 12
    moments if it has them, and one with no times is taken to have 25 frames a second.

    Returns
    -------
    ndarray of uint8, shape (moments, 3, height, width)
    """
    numbers = np.arange(len(frames))
    elapsed = numbers * _STEP if times is None else _elapsed(times, _STEP)
    inner = numbers[1:-1] if len(frames) > 2 else numbers[-1:]
    count = min(len(inner), max(_LEAST_MOMENTS, round(elapsed[-1] * _MOMENTS_A_SECOND)))
    middles = inner[(2 * np.arange(count) + 1) * len(inner) // (2 * count)]
    positions = np.interp(elapsed[middles, None] + [-_STEP, 0, _STEP], elapsed, numbers)
    pictures = _pictures_at(frames, positions.ravel())
    return pictures.reshape(count, 3, *pictures.shape[1:])


def _elapsed(times: np.ndarray, step: float) -> np.ndarray:
    """Return the seconds since the first frame. A gap too long to blend across counts as `step`."""
    gaps = np.maximum(np.diff(times, prepend=times[0]), 0)
    return np.where(gaps > _LONGEST_GAP, step, gaps).cumsum()


def _pictures_at(frames: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return what lies inside the bars at fractional frame numbers, at the working size.

    Two frames are blended. Picking one would make motion jerk, in a rhythm set by the frame rate.
    """
    # Shrinking comes first, so a store at full size gives what one at the working size gives.
    seen = shrunk(frames[:: -(-len(frames) // _FRAMES_SEEN)], SIDE)
    box = picture_box(seen)
    inside = cache(lambda number: shrunk(frames[number, None], SIDE)[0][box])
    whole, last = positions.astype(int), len(frames) - 1
    pictures = [
        cv2.addWeighted(inside(i), 1 - share, inside(min(i + 1, last)), share, 0)
        if _UNSEEN < share < 1 - _UNSEEN
        else inside(i + round(share))
        for i, share in zip(whole.tolist(), (positions - whole).tolist(), strict=True)
    ]
    factor = min(seen.shape[1:]) / min(pictures[0].shape)
    if min(frames.shape[1:]) >= SIDE and factor > 1.05:  # the bars took part of the working size
        pictures = [
            cv2.resize(one, None, None, factor, factor, cv2.INTER_CUBIC) for one in pictures
        ]
    return shrunk(np.array(pictures), SIDE)


def picture_box(frames: np.ndarray) -> Box:
    """Return the rows and columns of uint8 frames (time, height, width) that lie inside bars.

    Bars are black throughout, come in pairs of about one width, and end at a straight edge. So
    the dark ground around a flame is kept.
    """
    is_lit = frames[:: -(-len(frames) // _FRAMES_SEEN)].max(axis=0) > _BLACK
    rows, columns = is_lit.any(axis=1), is_lit.any(axis=0)
    return _between_bars(is_lit[:, columns]), _between_bars(is_lit[rows].T)


def _between_bars(is_lit: np.ndarray) -> slice:
    """Return the rows between a bar at the top and one at the bottom."""
    side, lit = len(is_lit), np.flatnonzero(is_lit.any(axis=1))
    if len(lit) < max(_LEAST_KEPT * side, 8):
        return slice(0, side)
    top, bottom = int(lit[0]), side - 1 - int(lit[-1])
    is_pair = min(top, bottom) > 0 and abs(top - bottom) <= 2 + side / 50
    # Resizing blends the outermost row of the picture with the bar, so that row goes too.
    is_straight = is_lit[[top + 1, -bottom - 2]].mean() > 0.5
    return slice(top + 1, side - bottom - 1) if is_pair and is_straight else slice(0, side)
