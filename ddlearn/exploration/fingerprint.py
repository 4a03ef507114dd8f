"""A description of what happens where and when in a clip, which its copies share.

The descriptors that classify are built to ignore the camera, the place and the moment. Telling a
copy from the next clip of the same camera needs just those.
"""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import cv2
import numpy as np

from ddlearn.descriptors.blocks import Fields
from ddlearn.ingestion.faults import is_blank

_SIDE = 32
_OUTLINE_SIDE = 8
_STEPS = 24
_DIMENSIONS = 128
# Either clip may lack this share of the other, at one end or at both together.
_MOST_TRIMMED = 0.3

# In grey levels, between cells of the small picture.
_FROZEN_CHANGE = 4
# In grey levels, between whole frames. A live camera on a still scene has noise.
_FROZEN_NOISE = 0.1
FAULTS = (None, "blank", "frozen")


@dataclass(frozen=True)
class Fingerprint:
    """Describes a clip by three fields, none of which minds its size, brightness or frame rate.

    ``outline`` (128,) says roughly what the scene looks like and where it moves, which is enough
    to find candidates. ``changes`` (24, 128) holds the fine detail of each change between 25
    moments, spread over the clip; for an image or a frozen clip, it holds that of the picture.
    ``fault`` (1,) is a position in `FAULTS`.
    """

    name: ClassVar[str] = "fingerprint"
    version: ClassVar[int] = 1
    any_size: ClassVar[bool] = True

    def describe(self, frames: np.ndarray) -> Fields:
        """Describe uint8 frames of shape (time, height, width)."""
        small = np.stack([_shrunk(frame.astype(np.float32), _SIDE) for frame in frames])
        picture, fault = small.mean(axis=0), _fault_of(frames, small)
        if fault or len(frames) == 1:
            changes, activity = np.tile(picture.ravel(), (_STEPS, 1)), np.zeros_like(picture)
        else:
            changes = _differences(len(frames)) @ small.reshape(len(frames), -1)
            activity = small.std(axis=0)
        # The scene counts double: it is the part that trimming and re-encoding change least.
        outline = [2 * _pattern(picture), _pattern(activity**0.5)]
        return {
            "outline": np.concatenate(outline).astype(np.float16),
            "changes": _detail(changes * (fault != "blank")),
            "fault": np.array([FAULTS.index(fault)], np.uint8),
        }

    def to_features(self, descriptions: Fields) -> np.ndarray:
        """Return the outlines, shape (n, 128)."""
        return descriptions["outline"].astype(np.float32)


def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the correlation of pairs of ``changes``, at their best alignment in time.

    Parameters
    ----------
    first, second : ndarray, shape (n, steps, dimensions)

    Returns
    -------
    ndarray, shape (n,)
        1 for a copy, and near 0 for clips in which different things happen.
    """
    first, second = first.astype(np.float32), second.astype(np.float32)
    cross, own, overlap = _alignments()
    products = (second @ first.mT).reshape(len(first), -1) @ cross
    first_energy = (first @ first.mT).reshape(len(first), -1) @ own
    second_energy = np.square(second).sum(axis=2) @ overlap
    return (products / np.sqrt(np.maximum(first_energy * second_energy, 1))).max(axis=1)


@cache
def _alignments() -> tuple[np.ndarray, ...]:
    """Return three matrices with a column for each way of trimming, in half steps.

    An alignment resamples the first clip at the second's steps. That is linear, so its
    correlation is a weighted sum of the products of steps, and all are tried in one product.
    """
    steps = np.arange(_STEPS)
    shifts = np.arange(-_STEPS // 2, _STEPS // 2 + 1) / 2
    columns = []
    for start in shifts:
        for end in shifts:
            at = steps + np.linspace(start, end, _STEPS)
            inside = (at >= 0) & (at <= _STEPS - 1)
            if min(inside.mean(), np.ptp(at[inside]) / (_STEPS - 1)) >= 1 - _MOST_TRIMMED:
                resample = (1 - abs(at[:, None] - steps)).clip(0) * inside[:, None]
                columns.append((resample.ravel(), (resample.T @ resample).ravel(), inside))
    return tuple(np.array(part, np.float32).T for part in zip(*columns, strict=True))


def _fault_of(frames: np.ndarray, small: np.ndarray) -> str | None:
    if is_blank(small):
        return "blank"
    if len(frames) > 1 and np.ptp(small, axis=0).max() < _FROZEN_CHANGE:
        noise = [cv2.absdiff(*frames[t : t + 2]).mean() for t in range(len(frames) - 1)]
        if np.median(noise) < _FROZEN_NOISE:
            return "frozen"
    return None


def _shrunk(picture: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)


def _pattern(picture: np.ndarray) -> np.ndarray:
    """Return a coarse copy, less its mean and of length at most 1."""
    cells = _shrunk(picture, _OUTLINE_SIDE).ravel()
    cells -= cells.mean()
    return cells / max(np.linalg.norm(cells), 0.01)


def _differences(length: int) -> np.ndarray:
    """Return weights (steps, length) for the change from each moment to the next.

    Moments are blurred in time, so that a copy's moments, which fall between these, can be
    interpolated from them.
    """
    spacing = length / (_STEPS + 1)
    moments = (np.arange(_STEPS + 1) + 0.5) * spacing - 0.5
    weights = np.exp(-0.5 * ((np.arange(length) - moments[:, None]) / (0.7 * max(spacing, 1))) ** 2)
    return np.diff(weights / weights.sum(axis=1, keepdims=True), axis=0).astype(np.float32)


def _detail(changes: np.ndarray) -> np.ndarray:
    """Project each step, and cap it at the median length, so that a cut or flash is one vote."""
    steps = changes @ _detail_projection()
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    steps /= np.maximum(lengths, max(np.median(lengths), 0.01 * lengths.max(), 1e-3))
    return (127 * steps / max(abs(steps).max(), 1e-3)).round().astype(np.int8)


@cache
def _detail_projection() -> np.ndarray:
    """Return random patterns less their blur, which see edges but not light or rough position."""
    # RandomState's stream is frozen, so fingerprints that were stored earlier stay comparable.
    patterns = np.random.RandomState(0).standard_normal((_DIMENSIONS, _SIDE, _SIDE))
    fine = [p - cv2.GaussianBlur(p, (0, 0), 1, borderType=cv2.BORDER_REFLECT) for p in patterns]
    return np.reshape(fine, (_DIMENSIONS, -1)).T.astype(np.float32)
