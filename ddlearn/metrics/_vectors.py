"""Distances between vectors and between histograms, bin by bin.

Each pair is summed directly in float64. Expanding the square into a matrix product would lose
small distances, and make a pair's value depend on its block.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from ddlearn._jit import kernel
from ddlearn.errors import InputError

_SQUARED, _ABSOLUTE, _CHI_SQUARE = range(3)
_CACHED_VALUES = 16_384


def euclidean(query: ArrayLike, reference: ArrayLike) -> np.ndarray:
    """Compute ``sqrt(Σ (a - b)²)`` for every pair.

    Parameters
    ----------
    query : array_like, shape (n, ...)
    reference : array_like, shape (m, ...)
        All axes after the first are flattened.

    Returns
    -------
    ndarray, shape (n, m)

    Examples
    --------
    >>> euclidean([[0, 0]], [[3, 4], [0, 0]])
    array([[5., 0.]])
    """
    return np.sqrt(_sums(*_as_rows(query, reference), _SQUARED))


def manhattan(query: ArrayLike, reference: ArrayLike) -> np.ndarray:
    """Compute ``Σ |a - b|`` for every pair.

    Parameters
    ----------
    query : array_like, shape (n, ...)
    reference : array_like, shape (m, ...)
        All axes after the first are flattened.

    Returns
    -------
    ndarray, shape (n, m)

    Examples
    --------
    >>> manhattan([[0, 0]], [[3, 4], [0, 0]]).tolist()
    [[7.0, 0.0]]
    """
    return _sums(*_as_rows(query, reference), _ABSOLUTE)


def hellinger(query: ArrayLike, reference: ArrayLike) -> np.ndarray:
    """Compute ``sqrt(½ Σ (√a - √b)²)`` for every pair of histograms.

    Parameters
    ----------
    query : array_like, shape (n, ...)
    reference : array_like, shape (m, ...)
        Not negative. Each item is flattened and scaled to sum to 1; an empty one stays zero.

    Returns
    -------
    ndarray, shape (n, m)
        From 0 to 1.

    Examples
    --------
    >>> hellinger([[1, 0]], [[2, 0], [0, 1]]).round(3).tolist()
    [[0.0, 1.0]]
    """
    a, b = (np.sqrt(_as_shares(rows)) for rows in _as_rows(query, reference))
    return np.sqrt(_sums(a, b, _SQUARED) / 2)


def chi_square(query: ArrayLike, reference: ArrayLike) -> np.ndarray:
    """Compute ``½ Σ (a - b)² / (a + b)`` for every pair of histograms.

    Parameters
    ----------
    query : array_like, shape (n, ...)
    reference : array_like, shape (m, ...)
        Not negative. Each item is flattened and scaled to sum to 1; an empty one stays zero.

    Returns
    -------
    ndarray, shape (n, m)
        From 0 to 1.

    Examples
    --------
    >>> chi_square([[1, 0]], [[2, 0], [0, 1]]).round(3).tolist()
    [[0.0, 1.0]]
    """
    a, b = (_as_shares(rows) for rows in _as_rows(query, reference))
    return _sums(a, b, _CHI_SQUARE) / 2


def _as_rows(query: ArrayLike, reference: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    a, b = (np.ascontiguousarray(block, np.float64) for block in (query, reference))
    if a.shape[1:] != b.shape[1:]:
        raise InputError(
            f"Descriptions of shapes {a.shape[1:]} and {b.shape[1:]} cannot be compared. "
            "Describe every clip by an array of one shape."
        )
    length = math.prod(a.shape[1:])
    return a.reshape(len(a), length), b.reshape(len(b), length)


def _as_shares(rows: np.ndarray) -> np.ndarray:
    if rows.min(initial=0) < 0:
        raise InputError(
            "A histogram has a negative bin. Compare signed values by euclidean or manhattan."
        )
    totals = rows.sum(axis=1, keepdims=True)
    return rows / np.where(totals == 0, 1, totals)


def _sums(query: np.ndarray, reference: np.ndarray, term: int) -> np.ndarray:
    sums = np.empty((len(query), len(reference)))
    _fill_sums(query, reference, term, max(1, _CACHED_VALUES // max(1, query.shape[1])), sums)
    return sums


@kernel(fastmath={"reassoc", "contract"})
def _fill_sums(
    query: np.ndarray, reference: np.ndarray, term: int, step: int, sums: np.ndarray
) -> None:
    """Sum one kind of term over every pair, keeping `step` references in the cache."""
    length = query.shape[1]
    for first in range(0, len(reference), step):
        for i in range(len(query)):
            for j in range(first, min(first + step, len(reference))):
                total = 0.0
                if term == _SQUARED:
                    for k in range(length):
                        gap = query[i, k] - reference[j, k]
                        total += gap * gap
                elif term == _ABSOLUTE:
                    for k in range(length):
                        total += abs(query[i, k] - reference[j, k])
                else:
                    for k in range(length):
                        gap, both = query[i, k] - reference[j, k], query[i, k] + reference[j, k]
                        total += gap * gap / (both if both > 0 else 1.0)
                sums[i, j] = total
