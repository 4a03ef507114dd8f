"""First and second derivatives in time and space, and the code of their signs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ddlearn.descriptors._scales import Latest, octaves, triples
from ddlearn.descriptors.conform import moments

SCALES = 3

_MOMENTS = 12
_VOXELS = 30_000
_MOMENTS_AT_ONCE = 32
_VOXELS_A_MOMENT = 2400
_BLUR = 0.8  # pixels: finer detail tells how a clip was resized and compressed

NOISE = 1
"""In grey levels: what a conformed descriptor takes for no difference."""

_latest = Latest()


class Derivatives(NamedTuple):
    """Differences at some voxels, each of shape (3, ...): along time, rows and columns."""

    first: np.ndarray
    second: np.ndarray

    @classmethod
    def of(
        cls, centre: np.ndarray, neighbours: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> "Derivatives":
        """Take central differences, given the voxels before and after along each axis."""
        first, second = np.empty((2, 3, *centre.shape), np.float32)
        for axis, (before, after) in enumerate(neighbours):
            np.subtract(after, before, out=first[axis])
            np.add(after, before, out=second[axis])
        second -= 2 * centre
        return cls(first, second)


def sampled(frames: np.ndarray, *, conform: bool) -> Iterator[tuple[Derivatives, ...]]:
    """Yield, for each scale, derivatives (3, moments, rows, columns) on an even lattice.

    They are those of 12 moments or, with `conform`, of all that `moments` gives, some at a time.
    `frames` may be those moments already.
    """
    if not conform:
        parts = [triples(frames, _MOMENTS)]
    else:
        chosen = frames if frames.ndim == 4 else moments(frames, None)
        starts = range(0, len(chosen), _MOMENTS_AT_ONCE)
        parts = [chosen[at : at + _MOMENTS_AT_ONCE].reshape(-1, *chosen.shape[2:]) for at in starts]
    for runs in parts:
        known = _latest.made_of(runs)
        if conform not in known:
            known[conform] = _on_lattice(runs.astype(np.float32, order="C"), conform)
        yield known[conform]


def _on_lattice(runs: np.ndarray, conform: bool) -> tuple[Derivatives, ...]:
    if conform:
        for frame in runs:
            cv2.GaussianBlur(frame, (3, 3), _BLUR, dst=frame)
    scales = []
    for volume in octaves(runs, SCALES):
        volume = with_interior(volume)
        excess = volume[0].size / _VOXELS_A_MOMENT if conform else volume.size / 3 / _VOXELS
        step = int(np.ceil(np.sqrt(excess)))
        past, now, future = volume[0::3], volume[1::3], volume[2::3]
        low, middle, high = slice(0, -2, step), slice(1, -1, step), slice(2, None, step)
        neighbours = [
            (past[:, middle, middle], future[:, middle, middle]),
            (now[:, low, middle], now[:, high, middle]),
            (now[:, middle, low], now[:, middle, high]),
        ]
        scales.append(Derivatives.of(now[:, middle, middle], neighbours))
    return tuple(scales)


def with_interior(volume: np.ndarray) -> np.ndarray:
    """Repeat the edge of frames that are too small to have a pixel off their border."""
    lacking = [(0, max(3 - side, 0)) for side in volume.shape]
    return volume if min(volume.shape) >= 3 else np.pad(volume, lacking, "edge")


def _shape_of_code() -> np.ndarray:
    """Give one number to codes that differ only by a mirror, or by swapping dark and light."""
    codes = np.arange(3**6).reshape((3,) * 6)
    mirrored = np.flip(codes, 2)
    least = np.min([codes, mirrored, np.flip(codes), np.flip(mirrored)], axis=0)
    return np.unique(least.ravel(), return_inverse=True)[1]


_SHAPE_OF_CODE = _shape_of_code()
N_SHAPES = int(_SHAPE_OF_CODE.max()) + 1


def count_shapes(
    derivatives: Derivatives, weights: np.ndarray | None = None, *, noise: float = 0
) -> np.ndarray:
    """Count voxels by whether each derivative is clearly negative, clearly positive or neither.

    "Clearly" is a quarter of the first derivatives' summed size, so contrast does not matter,
    plus `noise`.
    """
    clear = np.abs(derivatives.first).sum(axis=0) / 4 + noise
    halves = []
    for responses in derivatives:  # three digits fit in a byte, which is quicker to add
        time, down, across = (responses > clear).view(np.uint8) + (responses >= -clear).view(
            np.uint8
        )
        halves.append(9 * time + 3 * down + across)
    codes = np.uint16(27) * halves[0] + halves[1]
    return np.bincount(_SHAPE_OF_CODE, np.bincount(codes.ravel(), weights, 3**6))
