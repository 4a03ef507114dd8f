"""What is usual at each place of one camera's view, and how far a step is from it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ddlearn.cells.grid import Cells, Grid, sliced
from ddlearn.cells.pooling import Regions
from ddlearn.detection.elementary import DISTANCES, NAMES, elementary_vectors
from ddlearn.detection.scoring import FOREIGN, LOWEST, Scores, best_regions, masked
from ddlearn.errors import InputError

LABEL = "unusual"

_PLACE = 0.2  # of the frame's short side
_COST_OF_A_CELL = (0.02, 0.04, 0.006, 0.006)  # for each distance, of a word seen that far away
_STEADY = 3  # steps, of which most must be unusual: a clock's tick or a glitch is briefer
_LIGHT_JUMP = 1  # in the stored brightness of most cells
_LEAST_CONTRAST = 0.5  # in stored edge strengths
_VECTORS_AT_ONCE = 2048


class Dictionary(NamedTuple):
    """Words (words, k) of normal footage, and where each was seen: bool, (places, words)."""

    words: np.ndarray
    seen: np.ndarray


@dataclass(frozen=True)
class NormalScorer:
    """Scores each place by its distance to the nearest word that was seen at or near it.

    Attributes
    ----------
    grid : Grid
    dictionaries : sequence of Dictionary
        One for each of `DISTANCES`.
    views : ndarray, shape (views, features)
        What the camera's view looks like, in several lights.
    least_likeness : float
        A view that is less like all of those is another camera's.
    gains, offsets : ndarray, shape (4,)
        They put each distance on the scale of scores.
    """

    grid: Grid
    dictionaries: Sequence[Dictionary]
    views: np.ndarray
    least_likeness: float
    gains: np.ndarray
    offsets: np.ndarray

    labels: ClassVar = (LABEL,)
    causes: ClassVar = DISTANCES
    names: ClassVar = NAMES
    reach: ClassVar = _STEADY // 2 + 1

    def check(self, grid: Grid, name: str) -> None:
        """Raise unless the footage has the size of the camera's."""
        if grid != self.grid:
            raise InputError(
                f"{name}: it is {grid.width} × {grid.height} pixels, and the model knows what is "
                f"normal for one camera of {self.grid.width} × {self.grid.height}. Fit a model "
                "for each camera and size."
            )

    def score(self, cells: Cells, allowed: np.ndarray) -> Scores:
        """Score all steps but the `reach` at each end, within the allowed cells (rows, columns)."""
        cells = masked(cells, allowed)
        scaled = self.distances(cells) * self.gains + self.offsets
        best, boxes = best_regions(scaled.max(axis=2), places(self.grid), cells["flow"], allowed)
        at_best = scaled[np.arange(len(best)), best]
        likeness = self.likeness(cells["appearance"][self.reach : -self.reach])
        is_foreign = likeness < self.least_likeness
        values = np.where(is_foreign, LOWEST, np.maximum(at_best.max(axis=1), LOWEST))
        causes = np.where(is_foreign, FOREIGN, at_best.argmax(axis=1)).astype(np.uint8)
        return Scores(values[:, None].astype(np.float32), boxes[:, None], causes[:, None])

    def distances(self, cells: Cells) -> np.ndarray:
        """Return each distance at each place: (steps - 2 * reach, places, 4)."""
        moves, vectors = elementary_vectors(sliced(cells, slice(1, -1)), places(self.grid))
        distances = np.zeros((*moves.shape, len(vectors)), np.float32)
        where = np.nonzero(moves)[1]
        parts = zip(vectors, self.dictionaries, self._costs, strict=True)
        distances[moves] = np.column_stack([_nearest(x, d.words, c, where) for x, d, c in parts])
        distances[light_changes(cells["appearance"])] = 0
        return np.sort(sliding_window_view(distances, _STEADY, axis=0))[..., _STEADY // 2]

    def likeness(self, appearance: np.ndarray) -> np.ndarray:
        """Return how like a known view each step is, up to 1; NaN if it shows too little."""
        views = views_of(appearance)
        return np.where(views.any(axis=1), (views @ self.views.T).max(axis=1, initial=-1), np.nan)

    @functools.cached_property
    def _costs(self) -> list[np.ndarray]:
        """For each distance, (places, words): a word's squared length, and its cost for the way."""
        _, tops, lefts = places(self.grid).layouts[0]
        costs = []
        for (words, seen), price in zip(self.dictionaries, _COST_OF_A_CELL, strict=True):
            unseen = (~seen.T).astype(np.uint8).reshape(-1, len(tops), len(lefts))
            ways = [
                cv2.distanceTransform(one, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for one in unseen
            ]
            squares = np.square(price * np.minimum(np.reshape(ways, seen.T.shape), 100)).T
            costs.append(np.ascontiguousarray(squares + np.square(words).sum(axis=1), np.float32))
        return costs


@functools.lru_cache(maxsize=8)
def places(grid: Grid) -> Regions:
    """Return the regions that each have a normal of their own."""
    return Regions(grid.shape, (_PLACE,))


def light_changes(appearance: np.ndarray) -> np.ndarray:
    """Tell, for all steps but the first and last, if the whole picture grows lighter or darker."""
    luma = appearance[..., 0].reshape(len(appearance), -1).astype(np.int16)
    jumps = np.abs(np.median(np.diff(luma, axis=0), axis=1)) >= _LIGHT_JUMP
    return jumps[:-1] | jumps[1:]


def views_of(appearance: np.ndarray) -> np.ndarray:
    """Return where each step's edges lie, as unit vectors (steps, features); zero if blank."""
    edges = appearance[..., 3:].astype(np.float32)
    # Differences between neighbours leave out what many views share, such as a plain sky.
    detail = [np.diff(edges, axis=axis).reshape(len(edges), -1) for axis in (1, 2)]
    views = np.hstack(detail)
    lengths = np.linalg.norm(views, axis=1, keepdims=True)
    return views / np.where(lengths > _LEAST_CONTRAST * np.sqrt(views.shape[1]), lengths, np.inf)


def _nearest(
    vectors: np.ndarray, words: np.ndarray, costs: np.ndarray, where: np.ndarray
) -> np.ndarray:
    """Return each vector's distance to its nearest word, or to stillness, which is always usual."""
    squares = np.einsum("nk,nk->n", vectors, vectors)
    for start in range(0, len(vectors) if len(words) else 0, _VECTORS_AT_ONCE):
        some = slice(start, start + _VECTORS_AT_ONCE)
        gains = (-2 * vectors[some]) @ words.T
        gains += costs[where[some]]
        # A matrix product's rounding depends on its shape. Worked out row by row, a step has the
        # same score in a file as in a live feed.
        nearest = gains.argmin(axis=1)
        products = np.einsum("nk,nk->n", vectors[some], words[nearest])
        squares[some] += np.minimum(costs[where[some], nearest] - 2 * products, 0)
    return np.sqrt(np.maximum(squares, 0))
