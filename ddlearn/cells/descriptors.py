"""The cell descriptors.

Each gives statistics for one step, declares how those of several cells combine, and turns the
combined statistics into features. Statistics are bytes below 255, which marks a missing chunk.
"""

import functools
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from ddlearn.cells.grid import CELL, TICKS_A_STEP
from ddlearn.cells.tracking import DEPTH, PATCH, SCALES, Points

_FULL = 128  # the byte for a cell that changes fully throughout a step
_DIRECTIONS, _SPEEDS = 4, 8
_SLOWEST, _SPEED_RATIO = 0.35, 1.6
_FILTERS, _FILTER_UNIT, _PEAK_LEVELS = 16, 127, 24
_PATCH_NOISE = 1.5  # grey levels
_DEGREES, _COSINE_EPSILON = 5, 2500
_HUES, _GREY, _VIVID = 6, 4, 40  # the last two are distances from grey, in Cb and Cr


class Steps(NamedTuple):
    """What the front end saw in some steps.

    Attributes
    ----------
    shape : (steps, rows, columns)
    points : Points
        Those of every tick, in order, with `cell` counted through all the steps.
    grey : uint8 ndarray, shape (steps, height, width)
        One picture of each step.
    chroma : uint8 ndarray, shape (steps, 2, height / 2, width / 2)
        Its Cb and Cr.
    """

    shape: tuple[int, int, int]
    points: Points
    grey: np.ndarray
    chroma: np.ndarray


class CellDescriptor(Protocol):
    """Statistics for each step and cell.

    The `reducer` is "max", "mean", or "mean square" for shares that are stored as their roots.
    """

    name: str
    bins: int
    reducer: str

    def describe(self, steps: Steps) -> np.ndarray:
        """Return uint8 statistics, shape (steps, rows, columns, bins)."""

    def finish(self, pooled: np.ndarray) -> np.ndarray:
        """Turn reduced statistics (..., bins) into float32 features of about 0 to 1."""


class Flow:
    """How much moves right, down, left and up, at each of eight speeds."""

    name = "flow"
    bins = _DIRECTIONS * _SPEEDS
    reducer = "mean square"

    def describe(self, steps: Steps) -> np.ndarray:
        """Share each point's weight between the two nearest directions and speeds."""
        across, down = steps.points.velocity.T.astype(float)
        speed = np.log(np.maximum(np.hypot(across, down) / _SLOWEST, 1)) / np.log(_SPEED_RATIO)
        speeds, speed_shares = _two_nearest(np.minimum(speed, _SPEEDS - 1), _SPEEDS)
        turn = np.arctan2(down, across) / (2 * np.pi) * _DIRECTIONS
        directions, direction_shares = _two_nearest(turn, _DIRECTIONS)
        bins = (_SPEEDS * directions[:, None] + speeds).reshape(4, -1)
        shares = (direction_shares[:, None] * speed_shares).reshape(4, -1)
        return _histograms(steps, bins, shares, self.bins)

    def finish(self, pooled: np.ndarray) -> np.ndarray:
        """Return roots of the amounts (..., 24), with left and right merged."""
        right, down, left, up = np.split(pooled, _DIRECTIONS, axis=-1)
        return np.sqrt(np.concatenate([right + left, down, up], axis=-1)) / np.float32(_FULL)

    def heading(self, pooled: np.ndarray) -> np.ndarray:
        """Return what `finish` leaves out: how much more goes right than left, (..., 1)."""
        right, _, left, _ = np.split(pooled, _DIRECTIONS, axis=-1)
        totals = [np.sqrt(part.sum(axis=-1, keepdims=True)) for part in (right, left)]
        return (totals[0] - totals[1]) / np.float32(_FULL)


class Peaks:
    """The best match to each of 16 moving patterns or its mirror image, at three scales."""

    name = "peaks"
    bins = SCALES * _FILTERS
    reducer = "max"

    def describe(self, steps: Steps) -> np.ndarray:
        """Take the cosine between each point's patches and the patterns, and keep the largest."""
        best = np.zeros((np.prod(steps.shape), self.bins), np.uint8)
        if len(cell := steps.points.cell):
            order = np.argsort(cell)
            # Whole numbers this small add up exactly, so no order of summing changes a result.
            patches = steps.points.changes[order].reshape(-1, DEPTH * PATCH**2).astype(np.float32)
            responses = np.abs(patches @ gabor_filters())
            squares = np.einsum("pk,pk->p", patches, patches) + patches.shape[1] * _PATCH_NOISE**2
            matches = np.maximum(responses[:, :_FILTERS], responses[:, _FILTERS:])
            matches *= (_PEAK_LEVELS / _FILTER_UNIT / np.sqrt(squares))[:, None]
            cells, firsts = np.unique(cell[order], return_index=True)
            levels = matches.astype(np.uint8).reshape(len(cell), self.bins)
            best[cells] = np.maximum.reduceat(levels, firsts)
        return best.reshape(*steps.shape, self.bins)

    def finish(self, pooled: np.ndarray) -> np.ndarray:
        """Return the matches (..., 48)."""
        return pooled * np.float32(1 / _PEAK_LEVELS)


class Coherence:
    """How orderly the change is, which tells limbs and flames from a car or a shaking camera.

    Four histograms of five bins. The first is of how much change is left once a point's motion is
    undone. The others, one for each scale, are of the cosine between its last two changes.
    """

    name = "coherence"
    bins = (1 + SCALES) * _DEGREES
    reducer = "mean square"

    def describe(self, steps: Steps) -> np.ndarray:
        """Share each point's weight between the two nearest bins of each histogram."""
        changes = steps.points.changes.reshape(-1, SCALES, DEPTH, PATCH**2)
        earlier, later = (changes[:, :, lag].astype(np.float32) for lag in (-2, -1))
        left = (steps.points.residual + 0.5) / (np.abs(later[:, 0]).mean(axis=1) + 0.5)
        squares = np.vecdot(earlier, earlier) * np.vecdot(later, later)
        cosines = np.vecdot(earlier, later) / np.sqrt(squares + _COSINE_EPSILON)
        positions = np.vstack([4 + 1.5 * np.log2(left, dtype=float), 2 + 2 * cosines.T])
        bins, shares = _two_nearest(np.clip(positions, 0, _DEGREES - 1), _DEGREES)
        bins += _DEGREES * np.arange(1 + SCALES)[:, None]
        return _histograms(steps, np.concatenate(bins), np.concatenate(shares), self.bins)

    def finish(self, pooled: np.ndarray) -> np.ndarray:
        """Return roots of the amounts (..., 20)."""
        return np.sqrt(pooled) / np.float32(_FULL)


class Colour:
    """How much of what changes has each of six hues, and how much is dark or bright."""

    name = "colour"
    bins = _HUES + 2
    reducer = "mean square"

    def describe(self, steps: Steps) -> np.ndarray:
        """Give each point's weight to its hue as far as it is vivid, and else to its brightness."""
        luma, blue, red = steps.points.colour.T - np.array([[0.0], [128], [128]])
        vivid = np.clip((np.hypot(blue, red) - _GREY) / _VIVID, 0, 1)
        hues, hue_shares = _two_nearest(np.arctan2(red, blue) / (2 * np.pi) * _HUES, _HUES)
        greys, grey_shares = _two_nearest(luma / 255, 2)
        bins = np.concatenate([hues, _HUES + greys])
        shares = np.concatenate([hue_shares * vivid, grey_shares * (1 - vivid)])
        return _histograms(steps, bins, shares, self.bins)

    def finish(self, pooled: np.ndarray) -> np.ndarray:
        """Return roots of the amounts (..., 8)."""
        return np.sqrt(pooled) / np.float32(_FULL)


class Appearance:
    """What a cell shows, moving or not: its Y, Cb and Cr, and its edges in four orientations."""

    name = "appearance"
    bins = 7
    reducer = "mean"

    def describe(self, steps: Steps) -> np.ndarray:
        """Round coarsely, so that a still cell keeps its values and takes little room on disk."""
        count, rows, columns = steps.shape
        half = cv2.resize(
            steps.grey.reshape(-1, CELL * columns),
            None,
            fx=0.5,
            fy=0.5,
            interpolation=cv2.INTER_AREA,
        )
        # Edges are measured inside blocks of 2 × 2, so none crosses from one picture to the next.
        a, b, c, d = (np.ascontiguousarray(half[y::2, x::2]) for y in (0, 1) for x in (0, 1))
        pairs = [(a, b), (a, d), (a, c), (b, c)]
        size = (columns, count * rows)
        edges = cv2.merge([cv2.absdiff(*pair) for pair in pairs]).astype(np.float32)
        edges = np.sqrt(4 * cv2.resize(edges, size, interpolation=cv2.INTER_AREA))
        planes = (steps.chroma[:, index].reshape(half.shape) for index in (0, 1))
        means = [cv2.resize(p, size, interpolation=cv2.INTER_AREA) // 4 for p in (half, *planes)]
        return np.dstack([*means, edges.astype(np.uint8)]).reshape(*steps.shape, self.bins)

    def finish(self, pooled: np.ndarray) -> np.ndarray:
        """Return Y from 0 to 1, Cb and Cr around 0, and the edges' strengths (..., 7)."""
        grey = np.array([0, 32, 32, 0, 0, 0, 0], np.float32)
        return (pooled - grey) / np.array([64, 16, 16, 16, 16, 16, 16], np.float32)


FLOW, PEAKS, COHERENCE, COLOUR, APPEARANCE = Flow(), Peaks(), Coherence(), Colour(), Appearance()
DESCRIPTORS: dict[str, CellDescriptor] = {
    one.name: one for one in (FLOW, PEAKS, COHERENCE, COLOUR, APPEARANCE)
}


def activity(flow: np.ndarray) -> np.ndarray:
    """Return how much each cell changes, from 0 to 1, given the statistics (..., 32) of `Flow`."""
    return np.einsum("...k,...k", flow, flow, dtype=np.float32) / np.float32(_FULL**2)


@functools.cache
def gabor_filters() -> np.ndarray:
    """Return space-time Gabor filters, then their mirror images, as columns (75, 32)."""
    # Multiples of irrational numbers spread evenly, and depend on no random generator.
    spread = np.arange(1, _FILTERS + 1) * np.sqrt([[2], [3], [5], [7]]) % 1
    fineness, direction, rhythm, phase = spread[..., None, None, None]
    t, y, x = np.mgrid[-1:2, -2:3, -2:3]
    along = x * np.cos(np.pi * direction) + y * np.sin(np.pi * direction)
    wave = np.cos((0.3 + 1.3 * fineness) * along + 5 * (rhythm - 0.5) * t + np.pi * phase)
    bank = wave * np.exp(-(x**2 + y**2) / (2 * (PATCH / 3) ** 2))
    bank = np.concatenate([bank, bank[..., ::-1]]).reshape(2 * _FILTERS, -1)
    bank *= _FILTER_UNIT / np.linalg.norm(bank, axis=1, keepdims=True)
    return np.rint(bank).T.astype(np.float32, order="C")


def _two_nearest(positions: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the bins on both sides of each position, on a circle, and their shares: (2, ...)."""
    lower = np.floor(positions)
    bins = np.array([lower, lower + 1], np.intp) % count
    return bins, np.array([1 - (positions - lower), positions - lower])


def _histograms(steps: Steps, bins: np.ndarray, shares: np.ndarray, count: int) -> np.ndarray:
    """Add up shares (k, n) of the points' weights in bins (k, n), and return the sums' roots."""
    cells, place = np.unique(steps.points.cell, return_inverse=True)
    weights = shares * steps.points.weight / TICKS_A_STEP
    sums = np.bincount((place * count + bins).T.ravel(), weights.T.ravel(), len(cells) * count)
    roots = np.zeros((np.prod(steps.shape), count), np.uint8)
    roots[cells] = np.minimum(np.rint(_FULL * np.sqrt(sums)), 254).reshape(-1, count)
    return roots.reshape(*steps.shape, count)
