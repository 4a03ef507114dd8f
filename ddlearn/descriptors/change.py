"""The local shape of whatever changes, however little of the frame that is."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from ddlearn.descriptors._derivatives import (
    N_SHAPES,
    SCALES,
    Derivatives,
    count_shapes,
    with_interior,
)
from ddlearn.descriptors._scales import FRAME_RATE, octaves
from ddlearn.descriptors._steady import stretches
from ddlearn.descriptors._vectors import Conformable, roots

_NOISE, _FULL_VOTE = 4, 30  # grey levels
_VOXELS_A_FRAME = 1500


@dataclass(frozen=True)
class Change(Conformable):
    """A histogram of the signs of six derivatives, in which a voxel counts as much as it changes.

    The codes are those of `Jet`, at three scales. Still background has no vote, so a person who
    fills a hundredth of the frame fills the histogram. Mirroring the clip, or swapping dark and
    light, changes nothing.

    Parameters
    ----------
    conform : bool
        Whether black bars are cut off, and frames blended to reach 10 a second, as in ``best``.
    """

    name: ClassVar[str] = "change"
    version: ClassVar[int] = 1
    wants_fps: ClassVar[float] = FRAME_RATE

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """Turn uint8 frames (time, height, width) into roots of shares (3 scales, shapes)."""
        votes = np.zeros((SCALES, N_SHAPES))
        for part in stretches(frames, 3, shared=self.conform):
            votes += [_votes(with_interior(volume)) for volume in octaves(part.fine, SCALES)]
        return roots(votes, epsilon=2 * _FULL_VOTE)


def _votes(volume: np.ndarray) -> np.ndarray:
    time, height, width = volume.shape
    rows = volume.reshape(time, -1)
    steps = cv2.absdiff(rows[1:], rows[:-1]).reshape(-1, height, width)
    change = steps[:-1] + steps[1:]
    change[:, [0, -1]] = change[:, :, [0, -1]] = 0
    places = np.flatnonzero(change > _NOISE)
    every = len(places) // (_VOXELS_A_FRAME * time) + 1
    places = places[::every].copy()
    weights = every * np.minimum(change.take(places) - _NOISE, _FULL_VOTE)

    def beside(offset: int) -> np.ndarray:
        return rows.ravel()[height * width + offset :].take(places, mode="clip")

    neighbours = [(beside(-stride), beside(stride)) for stride in (height * width, width, 1)]
    return count_shapes(Derivatives.of(beside(0), neighbours), weights)
