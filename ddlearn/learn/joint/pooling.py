"""Max-pooling of word responses over regions (Eqs. 4 and 13), and its transpose.

A dictionary has shape (words, features + 1): each row is a linear classifier, its bias last.
"""

from typing import NamedTuple

import numpy as np

from ddlearn._jit import kernel
from ddlearn.learn.joint.regions import patch_bounds

NULL = -1  # the latent index of the null descriptor, whose response is 0


class Pooled(NamedTuple):
    """The best response of each word in each region, and the patch that gave it."""

    responses: np.ndarray  # float32, (..., regions, words)
    latent: np.ndarray  # int32, the same shape: an index into the flattened grid, or NULL


class Pooler:
    """Pools grids of one shape, one at a time, so that the responses stay in the cache.

    Parameters
    ----------
    dictionary : ndarray, shape (words, features + 1)
    regions : ndarray of int, shape (regions, 3, 2)
    shape : tuple
        A grid's (steps, rows, columns, features).
    """

    def __init__(self, dictionary: np.ndarray, regions: np.ndarray, shape: tuple[int, ...]) -> None:
        self._words = np.ascontiguousarray(dictionary[:, :-1].T, np.float32)
        self._bias = np.ascontiguousarray(dictionary[:, -1], np.float32)
        self._cell_of, self._members = _cells(patch_bounds(regions, shape[:3]), shape[:3])
        self.patches = np.empty((len(self._cell_of), shape[3]), np.float32)
        self._scores = np.empty((len(self._cell_of), len(dictionary)), np.float32)

    def __call__(self, grid: np.ndarray) -> Pooled:
        """Pool one grid. Its descriptors stay in `patches` until the next call."""
        self.patches[:] = grid.reshape(self.patches.shape)
        np.matmul(self.patches, self._words, out=self._scores)
        return Pooled(*_pool(self._scores, self._bias, self._cell_of, self._members))

    def held_score(self, latent: np.ndarray, weights: np.ndarray) -> float:
        """A class's score for the last grid, with the latent patches given (Eq. 14)."""
        return _held_score(self._scores, self._bias, latent, weights)


def max_pool(grids: np.ndarray, dictionary: np.ndarray, regions: np.ndarray) -> Pooled:
    """Pool each word's responses over each region of each grid.

    Parameters
    ----------
    grids : ndarray, shape (items, steps, rows, columns, features)
    dictionary : ndarray, shape (words, features + 1)
    regions : ndarray of int, shape (regions, 3, 2)

    Returns
    -------
    Pooled
        Both arrays have shape (items, regions, words).
    """
    shape = (len(grids), len(regions), len(dictionary))
    pooled = Pooled(np.empty(shape, np.float32), np.empty(shape, np.int32))
    pooler = Pooler(dictionary, regions, grids.shape[1:])
    for item, grid in enumerate(grids):
        pooled.responses[item], pooled.latent[item] = pooler(grid)
    return pooled


def _cells(bounds: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Cut the grid along every region's edges: each patch's cell, and each region's cells."""
    cell_of, members = np.zeros(1, int), np.ones((len(bounds), 1), bool)
    for axis, size in enumerate(shape):
        starts = np.setdiff1d(np.append(bounds[:, axis], 0), size)
        along = np.searchsorted(starts, np.arange(size), side="right") - 1
        inside = (bounds[:, axis, :1] <= starts) & (starts < bounds[:, axis, 1:])
        cell_of = (cell_of[:, None] * len(starts) + along).ravel()
        members = (members[:, :, None] & inside[:, None]).reshape(len(bounds), -1)
    return cell_of, members


@kernel
def _pool(
    scores: np.ndarray, bias: np.ndarray, cell_of: np.ndarray, members: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n_regions, n_cells = members.shape
    n_words = len(bias)
    cell_best = np.zeros((n_cells, n_words), np.float32)
    cell_latent = np.full((n_cells, n_words), NULL, np.int32)
    for patch in range(len(scores)):
        cell = cell_of[patch]
        for word in range(n_words):
            score, held = scores[patch, word] + bias[word], cell_best[cell, word]
            # Masks, not a branch: LLVM would emit masked stores, which are slow on AMD.
            wins = -np.int32(score > held)
            cell_latent[cell, word] ^= (cell_latent[cell, word] ^ np.int32(patch)) & wins
            cell_best[cell, word] = max(score, held)
    best = np.zeros((n_regions, n_words), np.float32)
    latent = np.full((n_regions, n_words), NULL, np.int32)
    for region in range(n_regions):
        for cell in range(n_cells):
            if members[region, cell]:
                for word in range(n_words):
                    score, held = cell_best[cell, word], best[region, word]
                    wins = -np.int32(score > held)
                    latent[region, word] ^= (latent[region, word] ^ cell_latent[cell, word]) & wins
                    best[region, word] = max(score, held)
    return best, latent


@kernel
def _held_score(
    scores: np.ndarray, bias: np.ndarray, latent: np.ndarray, weights: np.ndarray
) -> float:
    total = 0.0
    for region in range(latent.shape[0]):
        for word in range(latent.shape[1]):
            patch = latent[region, word]
            if patch != NULL:
                total += weights[region, word] * (scores[patch, word] + bias[word])
    return total


@kernel(fastmath=True)
def add_patches(
    gradient: np.ndarray, patches: np.ndarray, latent: np.ndarray, amounts: np.ndarray
) -> None:
    """Add ``amounts[region, word]`` times each latent patch to its word's row of `gradient`."""
    n_regions, n_words = latent.shape
    n_features = patches.shape[1]
    # Overlapping regions often share a patch: total its amounts first, and add it once.
    totals = np.zeros(len(patches) + 1, np.float32)
    distinct = np.empty(n_regions, np.int32)
    seen_by = np.full(len(patches) + 1, -1, np.int32)
    for word in range(n_words):
        count = 0
        for region in range(n_regions):
            slot = latent[region, word] + 1
            totals[slot] += amounts[region, word]
            distinct[count] = slot
            count += seen_by[slot] != word
            seen_by[slot] = word
        for i in range(count):
            slot = distinct[i]
            amount, totals[slot] = totals[slot], 0
            if slot != NULL + 1 and amount != 0:
                for feature in range(n_features):
                    gradient[word, feature] += amount * patches[slot - 1, feature]
                gradient[word, n_features] += amount
