"""Dividing a stream of frames at its cuts, as where a recorder pauses or changes camera.

To a descriptor, a cut looks like violent motion everywhere, so a window should not span one.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

import cv2
import numpy as np

from ddlearn.sources import Frame

# A cut changes the picture by this many grey levels, and this many times what is usual nearby.
_LEAST_CHANGE = 4.0
_LEAST_RATIO = 2.5
_NEARBY = 12
_THUMBNAIL_SIDE = 48

# Whether a frame is a cut depends on this many frames before it.
LEAD_IN = _NEARBY + 1


def shots(
    frames: Iterable[Frame], shortest: int, *, lead_in: int = 0, age: int = 0
) -> Iterator[tuple[int, Iterator[Frame]]]:
    """Yield the index of each shot's first frame, and its frames. Use each up before the next.

    A cut is passed over if it would leave a shot of fewer than ``shortest`` frames. A flash is no
    cut, since the picture comes back. One spoilt frame between two shots is left out.

    To begin in mid-video, give ``lead_in`` frames before frame 0, which are only looked at, and
    the ``age`` in frames of the shot that is under way. That shot's index is then ``-age``.
    """
    for first, shot in groupby(_marked(frames, shortest, lead_in, age), key=lambda pair: pair[0]):
        yield first, (frame for _, frame in shot)


def _marked(
    frames: Iterable[Frame], shortest: int, lead_in: int, age: int
) -> Iterator[tuple[int, Frame]]:
    """Pair each frame with the index at which its shot starts."""
    pictures: dict[int, np.ndarray] = {}
    steps: dict[int, float] = {}
    waiting: deque[Frame] = deque()
    ahead, first = max(shortest, _NEARBY) + 1, -age
    for newest, frame in enumerate(chain(frames, [None] * ahead), start=-lead_in):
        if frame is not None:
            stride = max(min(frame.grey.shape) // _THUMBNAIL_SIDE, 1)
            pictures[newest] = frame.grey[::stride, ::stride].copy()
            steps[newest] = _change(pictures.get(newest - 1, pictures[newest]), pictures[newest])
            if newest >= 0:
                waiting.append(frame)
        if (index := newest - ahead) < 0:
            continue
        if index - first >= shortest and _is_cut(index, pictures, steps):
            start = index + _is_cut(index + 1, pictures, steps)
            first = start if start + shortest - 1 in pictures else first
        due = waiting.popleft()
        if index >= first:
            yield first, due
        for held in (pictures, steps):
            held.pop(index - _NEARBY, None)


def _is_cut(index: int, pictures: dict[int, np.ndarray], steps: dict[int, float]) -> bool:
    """Say whether neither of the two frames before ``index`` resembles either from there on."""
    if steps.get(index, 0) < _LEAST_CHANGE:
        return False
    nearby = [steps[i] for i in range(index - _NEARBY, index + _NEARBY) if i in steps]
    # The two largest steps may be the cut's own. A median would be 0 where frames are repeated.
    usual = sorted(nearby)[-3:][0]
    before = [pictures[i] for i in (index - 2, index - 1) if i in pictures]
    after = [pictures[i] for i in (index, index + 1) if i in pictures]
    least = min(_change(one, other) for one in before for other in after)
    return least >= max(_LEAST_CHANGE, _LEAST_RATIO * usual)


def _change(one: np.ndarray, other: np.ndarray) -> float:
    return cv2.norm(one, other, cv2.NORM_L1) / one.size
