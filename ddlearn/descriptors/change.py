"""The local shape of whatever changes, however little of the frame that is."""

from dataclasses import dataclass
from typing import ClassVar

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
    steps = np.abs(volume[1:] - volume[:-1])
    change = steps[:-1] + steps[1:]
    change[:, [0, -1]] = change[:, :, [0, -1]] = 0
    places = np.flatnonzero(change > _NOISE)
    every = len(places) // (_VOXELS_A_FRAME * time) + 1
    places = places[::every]
    weights = every * np.minimum(change.take(places) - _NOISE, _FULL_VOTE)
    places = places + height * width
    strides = np.array([[height * width], [width], [1]])
    neighbours = volume.take(places - strides), volume.take(places + strides)
    return count_shapes(Derivatives.of(volume.take(places), *neighbours), weights)
