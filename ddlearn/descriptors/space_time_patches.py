"""Local histograms of appearance and motion, the joint learner's descriptor for clips."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from ddlearn._jit import kernel
from ddlearn.errors import InputError

ORIENTATIONS = 8
SPEEDS = 5  # bins at 1/4, 1/2, 1, 2 and 4 pixels a frame
CHANGES = 6  # bins at 1, 2, 4, ... 32 grey levels a frame
LAGS = (1, 3)
FEATURES = ORIENTATIONS * (1 + SPEEDS) + CHANGES * len(LAGS)
# Added to a patch's gradient mass, per pixel, so that the noise of a flat patch stays small.
GRADIENT_FLOOR = 1.0


@dataclass(frozen=True, kw_only=True)
class SpaceTimePatches:
    """Histograms over boxes of pixels and frames, on a grid of the same size for every clip.

    A patch gives 8 gradient orientations; the normal flow, by 8 directions and 5 speeds; and the
    size of the change of brightness over 1 and 3 frames, in 6 bins each. All are square-rooted
    and rounded to bytes. Patches overlap by half along each axis.

    Parameters
    ----------
    steps : int
        How many patches lie along the clip, whatever its length.
    across : int
        How many patches lie along each side of the frame, whatever its size.
    """

    steps: int = 5
    across: int = 11

    name: ClassVar[str] = "space_time_patches"
    version: ClassVar[int] = 1

    def __post_init__(self) -> None:
        for name, value in (("steps", self.steps), ("across", self.across)):
            if not isinstance(value, int) or value < 1:
                raise InputError(f"{name} must be a whole number of 1 or more, not {value!r}.")

    def check(self, shape: tuple[int, ...]) -> None:
        """Refuse clips that are too short or too small for the grid."""
        if shape[0] < 2:
            raise InputError(
                f"{self.name} needs clips of 2 frames or more. For images use hog_lbp."
            )
        if min(shape[1:]) <= self.across:
            raise InputError(
                f"{self.name} needs frames of more than {self.across} pixels a side, not "
                f"{shape[1]} × {shape[2]}. Ingest them at a larger size, or lower `across`."
            )

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """Describe the patches of a clip.

        Parameters
        ----------
        frames : ndarray of uint8, shape (time, height, width)

        Returns
        -------
        ndarray of uint8, shape (steps, across, across, 60)
        """
        self.check(frames.shape)
        rows, columns = (np.arange(side) * (self.across + 1) // side for side in frames.shape[1:])
        # Each span of time holds at least one pair of frames, so spans of a short clip repeat.
        edges = np.arange(self.steps + 2) * (len(frames) - 1) // (self.steps + 1)
        cells = np.zeros((self.steps + 1, self.across + 1, self.across + 1, FEATURES + 1))
        for step, span in enumerate(cells):
            for time in range(edges[step], max(edges[step + 1], edges[step] + 1)):
                later = frames[np.minimum(time + np.array(LAGS), len(frames) - 1)]
                changes = np.abs(later.astype(np.int16) - frames[time])
                _count(*_derivatives(frames[time], frames[time + 1]), changes, rows, columns, span)
        cells = cells[1:] + cells[:-1]
        cells = cells[:, 1:] + cells[:, :-1]
        patches = cells[:, :, 1:] + cells[:, :, :-1]
        patches, pixels = patches[..., :-1], patches[..., -1:]
        weighted = ORIENTATIONS * (1 + SPEEDS)
        mass = patches[..., :ORIENTATIONS].sum(axis=-1, keepdims=True)
        patches[..., :weighted] /= mass + GRADIENT_FLOOR * pixels
        patches[..., weighted:] /= pixels
        return np.rint(255 * np.sqrt(patches)).astype(np.uint8)


def _derivatives(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """The gradient's size and angle, in turns, midway between two frames, and the change."""
    before, after = (cv2.GaussianBlur(f.astype(np.float32), (5, 5), 0.8) for f in (first, second))
    down, right = np.gradient((before + after) / 2)
    return np.hypot(down, right), np.arctan2(down, right) / (2 * np.pi) % 1, after - before


@kernel
def _count(
    magnitude: np.ndarray,
    angle: np.ndarray,
    change: np.ndarray,
    changes: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    cells: np.ndarray,
) -> None:
    for y in range(len(rows)):
        for x in range(len(columns)):
            cell, size = cells[rows[y], columns[x]], magnitude[y, x]
            cell[FEATURES] += 1
            for lag in range(len(LAGS)):
                level = min(np.log2(max(changes[lag, y, x], 1)), CHANGES - 1)
                _share(cell, ORIENTATIONS * (1 + SPEEDS) + lag * CHANGES, level, 1.0)
            if size == 0:
                continue
            speed = min(np.log2(max(4 * abs(change[y, x]) / size, 1)), SPEEDS - 1)
            position = angle[y, x] * ORIENTATIONS
            lower = int(position)
            for side in range(2):
                weight = size * (position - lower if side else 1 - position + lower)
                orientation = (lower + side) % ORIENTATIONS
                cell[orientation] += weight
                # An edge that brightens a pixel moves against its gradient. Still edges count 0.
                direction = (orientation + ORIENTATIONS // 2 * (change[y, x] > 0)) % ORIENTATIONS
                moving = min(4 * abs(change[y, x]) / size, 1)
                _share(cell, ORIENTATIONS + direction * SPEEDS, speed, weight * moving)


@kernel
def _share(histogram: np.ndarray, first: int, position: float, weight: float) -> None:
    """Split a vote between the two bins round `position`, counted from the bin `first`."""
    lower = int(position)
    histogram[first + lower] += weight * (1 - position + lower)
    if position > lower:
        histogram[first + lower + 1] += weight * (position - lower)
