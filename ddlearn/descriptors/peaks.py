"""The strongest movements: filters on frame differences, max-pooled over the frame."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ddlearn.descriptors._scales import FRAME_RATE, octaves
from ddlearn.descriptors._steady import stretches
from ddlearn.descriptors._vectors import Conformable

_SCALES = 3
_FILTERS = 64
_DEPTH, _WIDTH = 3, 5
_PATCHES = 80  # for each moment and scale
_NOISE = 1.5  # grey levels


@dataclass(frozen=True)
class Peaks(Conformable):
    """How well the best patch of the frame matches each of 64 moving patterns, at three scales.

    A patch is 5 × 5 pixels of three successive frame differences, scaled to unit length. The
    patterns are space-time Gabor filters, each with its mirror image. Max-pooling, as in the joint
    learner, makes the answer independent of where the event is, and of how much else is in view.
    Over time it keeps both the mean and the maximum, which a brief event is enough to set.

    Parameters
    ----------
    conform : bool
        Whether black bars are cut off, and frames blended to reach 10 a second, as in ``best``.
    """

    name: ClassVar[str] = "peaks"
    version: ClassVar[int] = 1
    wants_fps: ClassVar[float] = FRAME_RATE

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """Turn uint8 frames (time, height, width) into matches (2, 3 scales, 64), from 0 to 1."""
        parts = [
            [_best_matches(np.diff(volume, axis=0)) for volume in octaves(part.coarse, _SCALES)]
            for part in stretches(frames, _DEPTH + 1, shared=self.conform)
        ]
        matches = np.concatenate(parts, axis=1).reshape(_SCALES, -1, 2, _FILTERS)
        # The mean is the steadier of the two, so the maximum counts for half.
        return np.array([matches.mean(axis=1), matches.max(axis=1) / 2]).mean(axis=2)


def _best_matches(changes: np.ndarray) -> np.ndarray:
    """Return each filter's greatest absolute response at each moment, (moments, filters)."""
    patches = _liveliest_patches(changes)
    squares = np.einsum("ptk,ptk->pt", patches, patches) + patches.shape[2] * _NOISE**2
    patches /= np.sqrt(squares)[..., None]
    responses = patches.reshape(-1, patches.shape[2]) @ _filters()
    return np.abs(responses, out=responses).reshape(*patches.shape[:2], -1).max(axis=0)


def _liveliest_patches(changes: np.ndarray) -> np.ndarray:
    """Return the patches that change most at each moment, (patches, moments, values)."""
    moments, reach = len(changes) - _DEPTH + 1, _WIDTH // 2
    height, width = changes.shape[1:]
    padded = np.zeros((len(changes), height + 2 * reach, width + 2 * reach), np.float32)
    padded[:, reach:-reach, reach:-reach] = changes
    squares = np.square(padded)
    energy = np.add.reduce([squares[lag : lag + moments] for lag in range(_DEPTH)])
    # The padding keeps the frames apart, so one call filters them all.
    energy = cv2.blur(energy.reshape(-1, energy.shape[2]), (_WIDTH, _WIDTH)).reshape(energy.shape)
    step = 2 if height * width > 4 * _PATCHES else 1
    energy = energy[:, reach:-reach:step, reach:-reach:step]
    count = min(_PATCHES, energy[0].size)
    order = np.argpartition(-energy.reshape(moments, -1), count - 1, axis=1)[:, :count]
    rows, columns = np.divmod(order.T, energy.shape[2])
    windows = sliding_window_view(padded, (_DEPTH, _WIDTH, _WIDTH))
    return windows[np.arange(moments), step * rows, step * columns].reshape(*rows.shape, -1)


@functools.cache
def _filters() -> np.ndarray:
    """Return unit Gabor filters, then their mirror images, as columns (values, 2 * filters)."""
    # Multiples of irrational numbers spread evenly, and depend on no random generator.
    spread = np.arange(1, _FILTERS + 1) * np.sqrt([[2], [3], [5], [7]]) % 1
    fineness, direction, rhythm, phase = spread[..., None, None, None]
    t, y, x = np.indices((_DEPTH, _WIDTH, _WIDTH)) - np.reshape(
        [_DEPTH // 2, _WIDTH // 2, _WIDTH // 2], (3, 1, 1, 1)
    )
    along = x * np.cos(np.pi * direction) + y * np.sin(np.pi * direction)
    wave = np.cos((0.3 + 1.3 * fineness) * along + 5 * (rhythm - 0.5) * t + np.pi * phase)
    bank = wave * np.exp(-(x**2 + y**2) / (2 * (_WIDTH / 3) ** 2))
    bank = np.concatenate([bank, bank[..., ::-1]]).reshape(2 * _FILTERS, -1)
    return (bank / np.linalg.norm(bank, axis=1, keepdims=True)).T.astype(np.float32, order="C")
