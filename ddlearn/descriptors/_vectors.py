"""What descriptors have in common whose description is one vector."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from ddlearn.descriptors.identity import added_later
from ddlearn.descriptors.traits import View


class VectorDescriptor:
    """A description is its own feature vector, and distances are Euclidean."""

    symmetric: ClassVar[bool] = True
    any_size: ClassVar[bool] = True
    cost: ClassVar[float] = 0.1

    def distance(self, query: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Compare blocks of n and of m descriptions, giving (n, m)."""
        from ddlearn.metrics import euclidean  # features alone need no Numba

        return euclidean(query, reference)

    def to_features(self, descriptions: np.ndarray) -> np.ndarray:
        """Turn a block of n descriptions into vectors (n, n_features)."""
        return descriptions.reshape(len(descriptions), -1).astype(np.float32)


@dataclass(frozen=True)
class Conformable(VectorDescriptor):
    """A descriptor that can ask for conformed frames, as it does in ``best``."""

    conform: bool = added_later(False)

    _conformed_view: ClassVar[View] = "conformed"

    @property
    def _view(self) -> View:
        return self._conformed_view if self.conform else "frames"


def roots(counts: np.ndarray, epsilon: float = 1e-9) -> np.ndarray:
    """Return the square roots of each row's shares, whose Euclidean distance is Hellinger's.

    `epsilon` is added to the total, so that a histogram of next to nothing is next to zero.
    """
    return np.sqrt(counts / (counts.sum(axis=-1, keepdims=True) + epsilon)).astype(np.float32)


def octave(sizes: np.ndarray, least: float, n_bins: int) -> np.ndarray:
    """Number the bins that end at `least`, twice that, four times that, and so on, as uint8."""
    ratios, bins = sizes / np.float32(least), np.zeros(sizes.shape, np.uint8)
    for power in range(n_bins - 1):
        bins += (ratios >= 2**power).view(np.uint8)
    return bins


def sector(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Number the nearest of 8 compass points: 0 is right, 2 is down."""
    degrees = cv2.phase(across.reshape(1, -1), down.reshape(1, -1), angleInDegrees=True)
    return (degrees.reshape(down.shape) / 45 + 0.5).astype(np.int32) & 7
