"""The least earth mover's distance (EMD) between two sequences of histograms."""

import numpy as np
from numpy.typing import ArrayLike

from ddlearn._jit import kernel
from ddlearn.errors import InputError
from ddlearn.metrics._blocks import as_histograms, interleave, mirror, require_mass
from ddlearn.metrics._simd import (
    VECTOR_BYTES,
    aligned,
    broadcast,
    constant,
    excess,
    load,
    minimum,
    store,
)
from ddlearn.metrics._transport import as_ground, least_transport

_AXES = ("clips", "frames", "bins")


def least_emd(
    query: ArrayLike, reference: ArrayLike, *, ground: str | ArrayLike = "unit"
) -> np.ndarray:
    """Compute the least earth mover's distance over all pairs of frames.

    Parameters
    ----------
    query : array_like, shape (n, frames, bins)
    reference : array_like, shape (m, other_frames, bins)
        One histogram per frame, which is scaled to sum to 1. Integer counts with one total are
        the fastest.
    ground : {"unit", "line"} or array_like of shape (bins, bins)
        The cost of moving mass from the query's bin i to the reference's bin j: 1 if they
        differ, ``|i - j|``, or ``ground[i, j]``. A matrix needs a solver and is far slower.

    Returns
    -------
    ndarray, shape (n, m)

    Examples
    --------
    >>> least_emd([[[4, 0, 0]]], [[[0, 0, 4], [2, 0, 2]]], ground="line")
    array([[1.]])
    """
    same = query is reference
    a = as_histograms(query, _AXES)
    b = a if same else as_histograms(reference, _AXES)
    if a.shape[2] != b.shape[2]:
        raise InputError(f"Histograms of {a.shape[2]} and {b.shape[2]} bins cannot be compared.")
    if not isinstance(ground, str):
        costs = as_ground(ground, a.shape[2])
        return least_transport(_shares(a), _shares(b), costs, same=same)
    if ground not in ("unit", "line"):
        raise InputError(f"ground must be 'unit', 'line' or a matrix, not {ground!r}.")
    if len(a) > len(b):  # the references fill the lanes, so they should be the many
        return least_emd(b, a, ground=ground).T

    total = _common_total(a, b)
    dtype: np.dtype
    if total is None:
        a, b, total = _shares(a), _shares(b), 1
        dtype = np.dtype(np.float64)
    else:
        farthest = total * (a.shape[2] if ground == "line" else 1)
        dtype = np.promote_types(np.min_scalar_type(farthest), np.uint16)
    a, b = a.astype(dtype, copy=False), b.astype(dtype, copy=False)
    if ground == "line":
        a, b = _mass_either_side(a), _mass_either_side(b)
    least = np.zeros((len(a), len(b)), dtype)
    ceiling = np.inf if dtype.kind == "f" else 256**dtype.itemsize - 1
    _fill_least_excess(a, b, same, ceiling, least)
    return (mirror(least) if same else least) / total


def _common_total(a: np.ndarray, b: np.ndarray) -> int | None:
    """Find the total of every histogram, if they are all counts and it is the same."""
    if a.dtype.kind not in "iu" or b.dtype.kind not in "iu":
        return None
    totals = np.concatenate([block.sum(axis=2, dtype=np.int64).ravel() for block in (a, b)])
    require_mass(totals)
    return int(totals[0]) if totals.size and (totals == totals[0]).all() else None


def _shares(block: np.ndarray) -> np.ndarray:
    totals = block.sum(axis=2, keepdims=True, dtype=np.float64)
    require_mass(totals)
    return block / totals


def _mass_either_side(block: np.ndarray) -> np.ndarray:
    """Embed histograms on a line: what crosses a gap is the excess on one side or the other."""
    below = np.cumsum(block, axis=2, dtype=block.dtype)
    return np.concatenate([below[..., :-1], below[..., -1:] - below[..., :-1]], axis=2)


@kernel
def _fill_least_excess(
    query: np.ndarray, reference: np.ndarray, upper_only: bool, ceiling: float, least: np.ndarray
) -> None:
    """Find the least ``Σ max(a - b, 0)`` over pairs of frames, which is the EMD at unit cost.

    Each lane holds one reference. Two query frames meet four reference frames at a time, so that
    eight sums stay in registers; at the ends the last frame repeats, which changes no minimum.
    """
    lanes = VECTOR_BYTES // reference.itemsize
    n_frames, n_bins = reference.shape[1:]
    panel = aligned((n_frames, n_bins, lanes), reference.dtype)
    found = np.empty(lanes, reference.dtype)
    for first in range(0, len(reference), lanes):
        interleave(reference, first, panel)
        stop = min(first + lanes, len(reference))
        for i in range(stop if upper_only else len(query)):
            best = constant(panel, ceiling)
            for t0 in range(0, n_frames, 4):
                last = n_frames - 1
                t1, t2, t3 = min(t0 + 1, last), min(t0 + 2, last), min(t0 + 3, last)
                for s0 in range(0, query.shape[1], 2):
                    s1 = min(s0 + 1, query.shape[1] - 1)
                    x0 = x1 = x2 = x3 = y0 = y1 = y2 = y3 = constant(panel, 0)
                    for k in range(n_bins):
                        x, y = broadcast(query, (i, s0, k)), broadcast(query, (i, s1, k))
                        b = load(panel, (t0, k, 0))
                        x0, y0 = x0 + excess(x, b), y0 + excess(y, b)
                        b = load(panel, (t1, k, 0))
                        x1, y1 = x1 + excess(x, b), y1 + excess(y, b)
                        b = load(panel, (t2, k, 0))
                        x2, y2 = x2 + excess(x, b), y2 + excess(y, b)
                        b = load(panel, (t3, k, 0))
                        x3, y3 = x3 + excess(x, b), y3 + excess(y, b)
                    best = minimum(best, minimum(minimum(x0, x1), minimum(x2, x3)))
                    best = minimum(best, minimum(minimum(y0, y1), minimum(y2, y3)))
            store(found, (0,), best)
            for j in range(first, stop):
                least[i, j] = found[j - first]
