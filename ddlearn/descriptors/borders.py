"""Finding the picture inside the black bars of a letterboxed clip."""

import numpy as np

_BLACK = 24  # grey levels: television's black is 16, and compression adds a little
_LEAST_KEPT = 0.25  # of each side
_FRAMES_SEEN = 8


def picture_box(frames: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns of uint8 frames (time, height, width) that lie inside bars.

    Bars are black throughout, come in pairs of about one width, and end at a straight edge. So
    the dark ground around a flame is kept.
    """
    is_lit = frames[:: -(-len(frames) // _FRAMES_SEEN)].max(axis=0) > _BLACK
    rows, columns = is_lit.any(axis=1), is_lit.any(axis=0)
    return _inside(is_lit[:, columns]), _inside(is_lit[rows].T)


def _inside(is_lit: np.ndarray) -> slice:
    """Return the rows between a bar at the top and one at the bottom."""
    side, lit = len(is_lit), np.flatnonzero(is_lit.any(axis=1))
    if len(lit) < max(_LEAST_KEPT * side, 8):
        return slice(0, side)
    top, bottom = int(lit[0]), side - 1 - int(lit[-1])
    is_pair = min(top, bottom) > 0 and abs(top - bottom) <= 2 + side / 50
    # Resizing blends the outermost row of the picture with the bar, so that row goes too.
    is_straight = is_lit[[top + 1, -bottom - 2]].mean() > 0.5
    return slice(top + 1, side - bottom - 1) if is_pair and is_straight else slice(0, side)
