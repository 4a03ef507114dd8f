"""What the whole frame is made of: the shape and the strength of its detail in space and time."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ddlearn.descriptors._derivatives import (
    N_SHAPES,
    NOISE,
    SCALES,
    Derivatives,
    count_shapes,
    sampled,
)
from ddlearn.descriptors._vectors import Conformable, octave, roots
from ddlearn.descriptors.traits import View

_OCTAVES = 5


@dataclass(frozen=True)
class Texture(Conformable):
    """Histograms of the signs of six derivatives, and of the sizes of three, at three scales.

    These are the codes of `Jet` and `Energy`, on a lattice of voxels. Each counts alike, moving or
    not, so it also describes still images.

    Parameters
    ----------
    conform : bool
        Whether black bars are cut off, and change is measured over 1/25 s at five moments a
        second, as in ``best``. Otherwise it looks at 12 moments, at the clip's own rate.
    """

    name: ClassVar[str] = "texture"
    version: ClassVar[int] = 1
    _conformed_view: ClassVar[View] = "moments"

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """Turn uint8 frames (time, height, width) into roots of shares (3 scales, bins)."""
        noise = NOISE if self.conform else 0
        shapes, sizes = np.zeros((SCALES, N_SHAPES)), np.zeros((SCALES, _OCTAVES**3))
        for scales in sampled(frames, conform=self.conform):
            shapes += [count_shapes(derivatives, noise=noise) for derivatives in scales]
            sizes += [_count_sizes(derivatives) for derivatives in scales]
        return np.hstack([roots(shapes), roots(sizes)])


def _count_sizes(derivatives: Derivatives) -> np.ndarray:
    time, down, across = octave(np.abs(derivatives.first) + 0.5, 2, _OCTAVES)
    codes = (time * _OCTAVES + down) * _OCTAVES + across
    return np.bincount(codes.ravel(), minlength=_OCTAVES**3)
