"""Dense HOG + LBP, the joint learner's descriptor for images."""

import functools
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from ddlearn._jit import kernel
from ddlearn.errors import InputError

STRIDE = 8
PATCH = 16
ORIENTATIONS = 18
PATTERNS = 59
FEATURES = 4 * ORIENTATIONS + PATTERNS
# Added to a patch's gradient mass, per pixel, so that the noise of a flat patch stays small.
GRADIENT_FLOOR = 1.0
# A pixel's neighbours as (down, right), clockwise from the top left. Bit i belongs to the i-th.
NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))


@dataclass(frozen=True, kw_only=True)
class HOGLBP:
    """Histograms of oriented gradients and local binary patterns, every 8 pixels.

    A patch gives 2 × 2 cells of 18 signed orientations and 59 uniform patterns. Both histograms
    are normalised, square-rooted and rounded to bytes. Of a clip, the middle frame is described.

    Parameters
    ----------
    size : int
        A patch's side in pixels, a multiple of 16. Larger patches see a smoothed image.
    """

    size: int = PATCH

    version: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if not isinstance(self.size, int) or self.size < PATCH or self.size % PATCH:
            raise InputError(f"A patch's size must be a multiple of {PATCH}, not {self.size!r}.")

    @property
    def name(self) -> str:
        """``hog_lbp``, followed by the size unless that is 16."""
        return "hog_lbp" if self.size == PATCH else f"hog_lbp_{self.size}"

    def check(self, shape: tuple[int, ...]) -> None:
        """Refuse frames that hold no whole patch."""
        if min(shape[1:]) < PATCH:
            raise InputError(
                f"{self.name} needs frames of at least {PATCH} × {PATCH} pixels, not "
                f"{shape[1]} × {shape[2]}. Ingest them at a larger size."
            )

    def describe(self, frames: np.ndarray) -> np.ndarray:
        """Describe the patches of an image.

        Parameters
        ----------
        frames : ndarray of uint8, shape (time, height, width)

        Returns
        -------
        ndarray of uint8, shape (1, height // 8 - 1, width // 8 - 1, 131)
        """
        self.check(frames.shape)
        image = np.ascontiguousarray(frames[len(frames) // 2])
        return _describe(image, self.size // PATCH)[None]

    def mirror_order(self) -> np.ndarray:
        """The order of features that turns a patch's descriptor into its mirror image's."""
        turned = (ORIENTATIONS // 2 - np.arange(ORIENTATIONS)) % ORIENTATIONS
        gradients = [cell * ORIENTATIONS + turned for cell in (1, 0, 3, 2)]
        bits = [NEIGHBOURS.index((down, -right)) for down, right in NEIGHBOURS]
        codes = np.arange(256)
        mirrored = sum((codes >> bit & 1) << other for bit, other in enumerate(bits))
        patterns = np.empty(PATTERNS, int)
        patterns[_pattern_bins()] = _pattern_bins()[mirrored]
        return np.concatenate([*gradients, 4 * ORIENTATIONS + patterns])


@functools.cache
def _pattern_bins() -> np.ndarray:
    """Each code's bin: the 58 with at most two changes round the circle, then all others."""
    codes = np.arange(256, dtype=np.uint8)
    uniform = np.bitwise_count(codes ^ (codes << 1 | codes >> 7)) <= 2
    return np.where(uniform, np.cumsum(uniform) - 1, PATTERNS - 1).astype(np.uint8)


@functools.cache
def _orientations() -> np.ndarray:
    """The orientation, in bins, of every possible gradient of a byte image."""
    down, right = np.mgrid[-255:256, -255:256]
    return (np.arctan2(down, right) / (2 * np.pi) % 1 * ORIENTATIONS).astype(np.float32)


def _describe(image: np.ndarray, radius: int) -> np.ndarray:
    """Describe patches of 16 * radius pixels, comparing pixels that lie `radius` apart."""
    if radius > 1:
        image = cv2.GaussianBlur(image, (0, 0), radius / 2)
    rows, columns = (side // STRIDE for side in image.shape)
    top, left = (side % STRIDE // 2 for side in image.shape)
    padded = np.pad(image, radius, mode="edge")

    def shifted(down: int, right: int) -> np.ndarray:
        y, x = top + radius * (1 + down), left + radius * (1 + right)
        return padded[y : y + rows * STRIDE, x : x + columns * STRIDE]

    codes = np.zeros((rows * STRIDE, columns * STRIDE), np.uint8)
    for bit, offset in enumerate(NEIGHBOURS):
        codes += (shifted(*offset) >= shifted(0, 0)).view(np.uint8) * np.uint8(1 << bit)
    down = shifted(1, 0).astype(np.int16) - shifted(-1, 0)
    right = shifted(0, 1).astype(np.int16) - shifted(0, -1)
    tiles = _tile_histograms(down, right, codes, _orientations(), _pattern_bins())
    if radius > 1:
        # A cell is radius × radius tiles; the outermost tiles repeat beyond the image.
        tiles = np.pad(tiles, [(radius - 1,) * 2] * 2 + [(0, 0)], mode="edge")
        tiles = np.sum([tiles[i : i + rows + radius - 1] for i in range(radius)], axis=0)
        tiles = np.sum([tiles[:, i : i + columns + radius - 1] for i in range(radius)], axis=0)
    return _join_cells(tiles, radius)


@kernel
def _tile_histograms(
    down: np.ndarray, right: np.ndarray, codes: np.ndarray, angles: np.ndarray, bins: np.ndarray
) -> np.ndarray:
    height, width = codes.shape
    tiles = np.zeros((height // STRIDE, width // STRIDE, ORIENTATIONS + PATTERNS), np.float32)
    for y in range(height):
        row = tiles[y // STRIDE]
        for x in range(width):
            dy, dx, column = down[y, x], right[y, x], x // STRIDE
            magnitude = np.sqrt(np.float32(dy * dy + dx * dx))
            angle = angles[dy + 255, dx + 255]
            lower = int(angle)
            share = (angle - np.float32(lower)) * magnitude
            row[column, lower] += magnitude - share
            row[column, lower + 1 if lower + 1 < ORIENTATIONS else 0] += share
            row[column, ORIENTATIONS + bins[codes[y, x]]] += np.float32(1)
    return tiles


@kernel(fastmath=True)
def _join_cells(cells: np.ndarray, radius: int) -> np.ndarray:
    grid = np.empty((cells.shape[0] - radius, cells.shape[1] - radius, FEATURES), np.uint8)
    pixels = (PATCH * radius) ** 2
    patch = np.empty(FEATURES, np.float32)
    gradients, patterns = patch[: 4 * ORIENTATIONS], patch[4 * ORIENTATIONS :]
    for y in range(grid.shape[0]):
        for x in range(grid.shape[1]):
            patterns[:] = 0
            for corner in range(4):
                cell = cells[y + corner // 2 * radius, x + corner % 2 * radius]
                for i in range(ORIENTATIONS):
                    gradients[corner * ORIENTATIONS + i] = cell[i]
                for i in range(PATTERNS):
                    patterns[i] += cell[ORIENTATIONS + i]
            gradients *= np.float32(1 / (gradients.sum() + GRADIENT_FLOOR * pixels))
            patterns *= np.float32(1 / pixels)
            for i in range(FEATURES):
                grid[y, x, i] = np.uint8(np.sqrt(patch[i]) * np.float32(255) + np.float32(0.5))
    return grid
