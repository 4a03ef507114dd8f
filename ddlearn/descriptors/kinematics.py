"""How things move against the background: statistics of dense optical flow."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from ddlearn.descriptors._scales import FRAME_RATE, shrunk
from ddlearn.descriptors._steady import stretches
from ddlearn.descriptors._vectors import Conformable, octave, roots, sector

_PIXELS = 2500  # flow is the dearest step
_LEAST_SIDE = 24  # OpenCV's flow needs room for its patches
_NOISE, _FULL_VOTE = 2, 15  # grey levels
_VOXELS_A_FRAME = 600
_BINS = 192


@dataclass(frozen=True)
class Kinematics(Conformable):
    """Histograms of how optical flow turns from one frame to the next, and varies across space.

    A pixel counts as much as it changes. The spatial half is a motion boundary histogram (Dalal,
    Triggs and Schmid, 2006). Left and right are measured from each pixel's own heading, so the
    direction of travel does not matter.

    Parameters
    ----------
    conform : bool
        Whether black bars are cut off, and frames blended to reach 10 a second, as in ``best``.
    """

    name: ClassVar[str] = "kinematics"
    version: ClassVar[int] = 1
    wants_fps: ClassVar[float] = FRAME_RATE

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """Turn uint8 frames (time, height, width) into roots of shares (2, 192)."""
        votes = np.sum(
            [_votes(part.coarse) for part in stretches(frames, 3, shared=self.conform)], axis=0
        )
        return roots(votes, epsilon=4 * _FULL_VOTE)


def _votes(frames: np.ndarray) -> np.ndarray:
    factor = min((_PIXELS / frames[0].size) ** 0.5, 1)
    frames = shrunk(frames, max(int(min(frames.shape[1:]) * factor), 1))
    if min(frames.shape[1:]) < _LEAST_SIDE:
        lacking = [(0, max(_LEAST_SIDE - side, 0)) for side in frames.shape[1:]]
        frames = np.pad(frames, [(0, 0), *lacking], "edge")
    change = np.maximum(frames[1:-1], frames[:-2]) - np.minimum(frames[1:-1], frames[:-2])
    change[:, [0, -1]] = change[:, :, [0, -1]] = 0
    places = np.flatnonzero(change > _NOISE)
    if not len(places):
        return np.zeros((2, _BINS))
    every = len(places) // (_VOXELS_A_FRAME * len(change)) + 1
    places = places[::every]
    weights = every * np.minimum(change.take(places) - np.float32(_NOISE), _FULL_VOTE)

    _, height, width = change.shape
    t, y, x = np.unravel_index(places, change.shape)
    needed = np.bincount(np.concatenate([t, t + 1]), minlength=len(frames) - 1) > 0
    vectors = _flow(frames, needed).view(np.complex64).ravel()  # across + i down
    now = vectors[places]
    y_next = np.clip(np.rint(y + now.imag), 0, height - 1).astype(np.intp)
    x_next = np.clip(np.rint(x + now.real), 0, width - 1).astype(np.intp)
    then = vectors[((t + 1) * height + y_next) * width + x_next]
    down, across = (vectors[places + k] - vectors[places - k] for k in (width, 1))
    return _histograms(now, then, down, across, weights)


def _flow(frames: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """Return the `needed` frames' flow to the next, (time - 1, height, width, 2): across, down."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    flow = np.zeros((len(needed), *frames.shape[1:], 2), np.float32)
    for t in np.flatnonzero(needed):
        flow[t] = search.calc(frames[t], frames[t + 1], None)  # type: ignore[call-overload]
    return flow


def _histograms(
    now: np.ndarray, then: np.ndarray, down: np.ndarray, across: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Count pixels by their flow `now`, a frame later, and its differences in space."""
    forward = np.where(now.real < 0, np.float32(-1), np.float32(1))
    tilt = np.arctan2(np.abs(now.real), now.imag) / np.float32(np.pi + 1e-6)  # 0 is down, 1 is up
    heading = 6 * octave(np.abs(now), 0.25, 4) + (6 * tilt).astype(np.int32)
    turns = np.bincount(8 * heading + sector(then.imag, forward * then.real), weights, _BINS)
    boundaries = [
        np.bincount(
            24 * octave(np.hypot(dy, dx), 0.1, 4)
            + 8 * (3 * tilt).astype(np.int32)
            + sector(dy, dx),
            weights,
            _BINS // 2,
        )
        for dy, dx in [(forward * down.real, across.real), (down.imag, forward * across.imag)]
    ]
    return np.array([turns, np.concatenate(boundaries)])
