"""What lies where, and which way it goes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ddlearn.descriptors._derivatives import NOISE, Derivatives, sampled
from ddlearn.descriptors._vectors import Conformable, octave, roots, sector
from ddlearn.descriptors.traits import View

_GRID, _SPEEDS, _SCALES = 3, 4, 2
_BINS = _GRID**2 * 8 * _SPEEDS


@dataclass(frozen=True)
class Layout(Conformable):
    """The direction and speed of edges in each cell of a 3 × 3 grid, at two scales.

    A moving edge points the way that it goes (its normal flow), and a still one towards its
    brighter side. Of the descriptors of ``best``, this alone tells left from right, and one part
    of the frame from another.

    Parameters
    ----------
    conform : bool
        Whether black bars are cut off, and change is measured over 1/25 s at five moments a
        second, as in ``best``. Otherwise it looks at 12 moments, at the clip's own rate.
    """

    name: ClassVar[str] = "layout"
    version: ClassVar[int] = 1
    _conformed_view: ClassVar[View] = "moments"

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """Turn uint8 frames (time, height, width) into roots of shares (2 scales, 9 * 8 * 4)."""
        noise = NOISE if self.conform else 0
        counts = np.zeros((_SCALES, _BINS))
        for scales in sampled(frames, conform=self.conform):
            counts += [_count(derivatives, noise) for derivatives in scales[:_SCALES]]
        return roots(counts)


def _count(derivatives: Derivatives, noise: float) -> np.ndarray:
    time, down, across = derivatives.first
    direction = sector(down, across) ^ 4 * (time > noise)
    # Half a grey level keeps flat areas from looking fast.
    speed = np.maximum(np.abs(time) - noise, 0) / (np.sqrt(down**2 + across**2) + 0.5)
    rows, columns = (np.arange(side) * _GRID // side for side in time.shape[1:])
    cells = _GRID * rows[:, None] + columns
    codes = (8 * cells + direction) * _SPEEDS + octave(np.sqrt(speed), 0.35, _SPEEDS)
    return np.bincount(codes.ravel(), minlength=_BINS)
