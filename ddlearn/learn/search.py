"""Exact nearest neighbours under a weighted sum of distances, with costly ones skipped."""

from collections.abc import Callable, Sequence

import numpy as np

# How many more than k references to finish early, for a first bound on the k-th distance.
_SPARE_CANDIDATES = 8
_ROWS_AT_ONCE = 1024


def squares_by_block(known: np.ndarray, query: np.ndarray, widths: Sequence[int]) -> np.ndarray:
    """Return squared distances (n, n_blocks) from one row to n, in each block of columns."""
    starts = np.cumsum([0, *widths[:-1]])
    parts = np.split(known, range(_ROWS_AT_ONCE, len(known), _ROWS_AT_ONCE))
    return np.vstack([np.add.reduceat(np.square(part - query), starts, axis=1) for part in parts])


def nearest_by_terms(terms: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Do as `exact_nearest`, given every weighted distance, shape (n_references, n_descriptors)."""
    nearest = np.argsort(terms.sum(axis=1), kind="stable")[:k]
    return nearest, terms[nearest]


def exact_nearest(
    measure: Callable[[int, np.ndarray], np.ndarray],
    weights: np.ndarray,
    costs: Sequence[float],
    k: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Find one query's `k` nearest references.

    No weight or distance is negative, so the sum over the cheap descriptors is a lower bound. A
    reference whose bound passes the k-th best full sum so far is never measured further.

    Parameters
    ----------
    measure : callable
        ``measure(descriptor, references)`` returns the distances to those references, by index.
    weights : ndarray, shape (n_references, n_descriptors)
    costs : sequence of float, shape (n_descriptors,)
    k : int

    Returns
    -------
    indices : ndarray, shape (k,)
        Nearest first. Ties go to the lower index.
    terms : ndarray, shape (k, n_descriptors)
        Each descriptor's weighted distance.
    """
    terms = np.zeros(weights.shape)
    unknown = weights > 0

    def fill(descriptor: int, references: np.ndarray) -> None:
        references = np.sort(references[unknown[references, descriptor]])
        if len(references):
            distances = measure(descriptor, references)
            terms[references, descriptor] = weights[references, descriptor] * distances
            unknown[references, descriptor] = False

    order = [int(index) for index in np.argsort(costs, kind="stable")]
    alive = np.arange(len(weights))
    for step, descriptor in enumerate(order):
        fill(descriptor, alive)
        if len(alive) > k + _SPARE_CANDIDATES:
            likely = alive[np.argsort(terms[alive].sum(axis=1))[: k + _SPARE_CANDIDATES]]
            for later in order[step + 1 :]:
                fill(later, likely)
            limit = np.sort(terms[likely].sum(axis=1))[k - 1]
            alive = alive[terms[alive].sum(axis=1) <= limit]
    nearest, kept = nearest_by_terms(terms[alive], k)
    return alive[nearest], kept
