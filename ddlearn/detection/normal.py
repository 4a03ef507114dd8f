"""What is usual at each place of one camera's view, and how far a step is from it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ddlearn.cells.grid import Cells, Grid
from ddlearn.cells.pooling import Regions
from ddlearn.detection.elementary import DISTANCES, NAMES, REACH, elementary_vectors
from ddlearn.detection.scoring import FOREIGN, LOWEST, Scores, best_regions, masked
from ddlearn.errors import InputError

LABEL = "unusual"

_PLACE = 0.2  # of the frame's short side
# Far below the thresholds, motion decides the order: it is the most telling there.
_SLOPES = np.array([6, 12, 12, 12], np.float32)
_DISTRUST = 3
_STILL = 0.02  # the length below which a vector counts as zero
_LEAST_DETAIL = 0.25  # of the neighbouring cells must differ
_VECTORS_AT_ONCE = 256  # their distances then stay in the cache


class Dictionary(NamedTuple):
    """Words (words, k) of normal footage, and where each was seen: bool, (places, words).

    Stillness is a word like any other, so it is unusual where the water always moves.
    """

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
    lights : ndarray, shape (lights, 3)
        The picture's overall brightness and tint, at times of training.
    least_likeness : float
        A view that is less like all of `views` is another camera's.
    gains : ndarray, shape (places, 4)
        At least 1. A distance counts for more where little ever happens.
    thresholds : ndarray, shape (4,)
        The distances at which an alarm is raised.
    """

    grid: Grid
    dictionaries: Sequence[Dictionary]
    views: np.ndarray
    lights: np.ndarray
    least_likeness: float
    gains: np.ndarray
    thresholds: np.ndarray

    labels: ClassVar = (LABEL,)
    causes: ClassVar = tuple(distance.name for distance in DISTANCES)
    names: ClassVar = NAMES
    reach: ClassVar = REACH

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
        scaled = self.scaled(self.distances(cells, allowed))
        best, boxes = best_regions(scaled.max(axis=2), places(self.grid), cells["flow"], allowed)
        at_best = scaled[np.arange(len(best)), best]
        is_foreign = self.likeness(cells["appearance"]) < self.least_likeness
        around = sliding_window_view(is_foreign, 2 * REACH + 1)
        values = np.where(around.any(axis=1), LOWEST, np.maximum(at_best.max(axis=1), LOWEST))
        causes = np.where(around[:, REACH], FOREIGN, at_best.argmax(axis=1)).astype(np.uint8)
        return Scores(values[:, None].astype(np.float32), boxes[:, None], causes[:, None])

    def distances(self, cells: Cells, allowed: np.ndarray) -> np.ndarray:
        """Return each distance at each place: (steps - 2 * reach, places, 4)."""
        regions, columns = places(self.grid), []
        is_cut = (regions.members & ~allowed).any(axis=(1, 2))
        for distance, (vectors, counts), (words, _), costs in zip(
            DISTANCES,
            elementary_vectors(cells, regions),
            self.dictionaries,
            self._costs,
            strict=True,
        ):
            squares = np.einsum("spk,spk->sp", vectors, vectors)
            # Where zones or a frozen picture have taken motion away, its lack is no event.
            may_be_still = (
                is_cut | ~counts[:, None] | (costs[:, ~words.any(axis=1)] == 0).any(axis=1)
            )
            is_looked_up = (squares > _STILL**2) | ~may_be_still
            gains = np.zeros_like(squares)
            gains[is_looked_up] = _gains(
                vectors[is_looked_up], words, costs, is_looked_up.nonzero()[1]
            )
            gains[may_be_still] = np.minimum(gains[may_be_still], 0)
            nearest = np.sqrt(np.maximum(squares + gains, 0))
            runs = sliding_window_view(nearest, distance.steady, axis=0)
            columns.append(np.sort(runs)[..., distance.steady // 2])
        distances = np.stack(columns, axis=-1) * self.gains
        # In a light that training never saw, everything looks new, and only motion can be trusted.
        gaps = np.linalg.norm(lights_of(cells["appearance"][1:-1])[:, None] - self.lights, axis=2)
        worst = sliding_window_view(gaps.min(axis=1), 2 * REACH - 1).max(axis=1)
        distances[..., 1:] /= 1 + _DISTRUST * worst[:, None, None]
        return distances

    def scaled(self, distances: np.ndarray) -> np.ndarray:
        """Turn distances (..., 4) into scores, which are 0 at the thresholds."""
        return (distances / self.thresholds - 1) * _SLOPES

    def likeness(self, appearance: np.ndarray) -> np.ndarray:
        """Return how like a known view each step is, up to 1; NaN if it shows too little."""
        views = views_of(appearance)
        return np.where(views.any(axis=1), (views @ self.views.T).max(axis=1, initial=-1), np.nan)

    @functools.cached_property
    def _costs(self) -> list[np.ndarray]:
        """For each distance, (places, words): a word's squared length, and its cost for the way."""
        _, tops, lefts = places(self.grid).layouts[0]
        costs = []
        for (words, seen), distance in zip(self.dictionaries, DISTANCES, strict=True):
            unseen = (~seen.T).astype(np.uint8).reshape(-1, len(tops), len(lefts))
            ways = [
                cv2.distanceTransform(one, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for one in unseen
            ]
            squares = np.square(
                distance.cost_of_a_cell * np.minimum(np.reshape(ways, seen.T.shape), 100)
            ).T
            costs.append(np.ascontiguousarray(squares + np.square(words).sum(axis=1), np.float32))
        return costs


@functools.lru_cache(maxsize=8)
def places(grid: Grid) -> Regions:
    """Return the regions that each have a normal of their own."""
    return Regions(grid.shape, (_PLACE,))


def lights_of(appearance: np.ndarray) -> np.ndarray:
    """Return each step's typical brightness, as a logarithm, and its tint: shape (steps, 3)."""
    values = np.sort(appearance[..., :3].reshape(len(appearance), -1, 3), axis=1)
    quarter = values.shape[1] // 4  # the middle half is steady against what passes by
    luma, blue, red = values[:, quarter:-quarter].mean(axis=1, dtype=np.float32).T
    return np.column_stack([np.log(luma + 2), blue / 16, red / 16])


def views_of(appearance: np.ndarray) -> np.ndarray:
    """Return where each step's edges lie, as unit vectors (steps, features); zero if blank."""
    edges = appearance[..., 3:].astype(np.float32)
    # Differences between neighbours leave out what many views share, such as a plain sky.
    detail = [np.diff(edges, axis=axis).reshape(len(edges), -1) for axis in (1, 2)]
    views = np.sign(np.hstack(detail))  # so that no one thing in view can outweigh the rest
    lengths = np.linalg.norm(views, axis=1, keepdims=True)
    return views / np.where(lengths > np.sqrt(_LEAST_DETAIL * views.shape[1]), lengths, np.inf)


def _gains(
    vectors: np.ndarray, words: np.ndarray, costs: np.ndarray, where: np.ndarray
) -> np.ndarray:
    """Return each vector's squared distance to its nearest word, less its own squared length."""
    nearest, doubled = np.empty(len(vectors), np.intp), np.ascontiguousarray(-2 * words.T)
    for start in range(0, len(vectors), _VECTORS_AT_ONCE):
        some = slice(start, start + _VECTORS_AT_ONCE)
        to_words = vectors[some] @ doubled
        to_words += costs[where[some]]
        nearest[some] = to_words.argmin(axis=1)
    # A matrix product's rounding depends on its shape. Worked out row by row, a step has the same
    # score in a file as in a live feed.
    return costs[where, nearest] - 2 * np.einsum("nk,nk->n", vectors, words[nearest])
