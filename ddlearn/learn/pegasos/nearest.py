"""Compiled searches under a weighted sum of distances."""

import numpy as np

from ddlearn._jit import kernel


@kernel
def nearest_in_runs(
    table: np.ndarray, starts: np.ndarray, counts: np.ndarray, weights: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find the k least weighted sums in each run of rows. Of equal sums the first wins.

    Parameters
    ----------
    table : ndarray, shape (n_pairs, d)
    starts, counts : ndarray of int, shape (n_runs,)
    weights : ndarray, shape (d,)
    k : int

    Returns
    -------
    places, sums : ndarray, shape (n_runs, k)
        Least first, counted from the run's start. A short run is padded with infinite sums.
    """
    places = np.zeros((len(starts), k), np.int64)
    sums = np.full((len(starts), k), np.inf)
    for run in range(len(starts)):
        for place in range(counts[run]):
            total = 0.0
            for f in range(len(weights)):
                total += table[starts[run] + place, f] * weights[f]
            if total < sums[run, k - 1]:
                rank = k - 1
                while rank > 0 and total < sums[run, rank - 1]:
                    sums[run, rank] = sums[run, rank - 1]
                    places[run, rank] = places[run, rank - 1]
                    rank -= 1
                sums[run, rank] = total
                places[run, rank] = place
    return places, sums


def nearest(distances: np.ndarray, weights: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns and weighted sums, both (n, k), of each row's k nearest in (n, r, d)."""
    n, width, d = distances.shape
    starts, counts = np.arange(n) * width, np.full(n, width)
    return nearest_in_runs(distances.reshape(-1, d), starts, counts, weights, k)


def shortlist(
    distances: np.ndarray, eligible: np.ndarray, factors: np.ndarray, *, k: int, limit: int
) -> np.ndarray:
    """Mark the columns that can be among a row's k nearest under some weights w ≥ 0.

    A column cannot if k others are at least as near by every descriptor.

    Parameters
    ----------
    distances : ndarray, shape (n, r, d)
    eligible : ndarray of bool, shape (n, r)
    factors : ndarray, shape (d,)
        They normalise the distances. A descriptor whose factor is zero is ignored.
    k : int
    limit : int
        The most columns to keep in a row: the nearest under equal weights.

    Returns
    -------
    ndarray of bool, shape (n, r)
    """
    order = np.argsort(combine(distances, factors), axis=1)
    return _undominated(distances, eligible, order, np.flatnonzero(factors), k, limit)


def combine(distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sums (n, r) of distances (n, r, d), without a widened copy of them."""
    flat = distances.reshape(-1, distances.shape[2]) @ weights.astype(distances.dtype)
    return flat.reshape(distances.shape[:2])


@kernel
def _undominated(
    distances: np.ndarray,
    eligible: np.ndarray,
    order: np.ndarray,
    descriptors: np.ndarray,
    k: int,
    limit: int,
) -> np.ndarray:
    marked = np.zeros(eligible.shape, np.bool_)
    kept = np.empty(limit, np.int64)
    for row in range(len(order)):
        n_kept = 0
        for column in order[row]:  # whatever dominates a column comes before it
            if not eligible[row, column]:
                continue
            n_better = 0
            for rival in range(n_kept):
                better = True
                for f in descriptors:
                    better &= distances[row, kept[rival], f] <= distances[row, column, f]
                n_better += better
                if n_better == k:
                    break
            if n_better < k:
                marked[row, column] = True
                kept[n_kept] = column
                n_kept += 1
                if n_kept == limit:
                    break
    return marked
