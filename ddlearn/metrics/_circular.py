"""The least earth mover's distance between sequences of orientation histograms."""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike

from ddlearn._jit import kernel
from ddlearn.errors import InputError
from ddlearn.metrics._blocks import as_histograms, interleave, mirror
from ddlearn.metrics._simd import (
    VECTOR_BYTES,
    aligned,
    any_at_most,
    broadcast,
    constant,
    load,
    maximum,
    minimum,
    store,
)

BINS = 8
_AXES = ("clips", "frames", "cells", "bins")
_LANES = VECTOR_BYTES // 4
_UNITS = 2**28  # the mass of a frame; none moves over 4 bins, so a distance fits in 31 bits
_ROUGH_CEILING = 32_000  # the greatest distance in 16 bits
_BLOCK = 64  # frames on each side whose rough distances are held at once


def least_circular_emd(
    query: ArrayLike, reference: ArrayLike, *, weights: ArrayLike | None = None
) -> np.ndarray:
    """Compute the least, over all pairs of frames, of a weighted sum of circular EMDs.

    A frame has one histogram per cell. Its eight bins lie on a circle, one step apart.

    Parameters
    ----------
    query : array_like, shape (n, frames, cells, 8)
    reference : array_like, shape (m, other_frames, cells, 8)
        Each histogram is scaled to sum to 1. An empty one counts as uniform.
    weights : array_like, shape (cells,), optional
        The weight of each cell, by default 1.

    Returns
    -------
    ndarray, shape (n, m)

    Examples
    --------
    >>> first, last = np.eye(8)[[0, 7]].reshape(2, 1, 1, 1, 8)
    >>> least_circular_emd(first, last).round(3).tolist()
    [[1.0]]
    """
    same = query is reference
    a = as_histograms(query, _AXES)
    b = a if same else as_histograms(reference, _AXES)
    cells = a.shape[2]
    if not a.shape[2:] == b.shape[2:] == (cells, BINS):
        raise InputError(
            f"Frames need the same cells of {BINS} bins each, not {a.shape[2:]} and {b.shape[2:]}."
        )
    shares = np.ones(cells) if weights is None else np.asarray(weights, np.float64)
    if shares.shape != (cells,) or shares.min() < 0 or not 0 < shares.sum() < np.inf:
        raise InputError(f"weights must be {cells} numbers, none negative and not all zero.")
    if len(a) > len(b):  # the references fill the lanes, so they should be the many
        return least_circular_emd(b, a, weights=weights).T

    scale = _UNITS / shares.sum()
    a = _cumulate(a, shares * scale)
    b = a if same else _cumulate(b, shares * scale)
    least = np.zeros((len(a), len(b)), np.int32)
    rough = _roughen(a)
    _fill_least(a, b, rough, rough if same else _roughen(b), same, least)
    return (mirror(least) if same else least) / scale


def _cumulate(block: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Turn each frame into seven running sums per cell, then the total of all these."""
    if block.dtype != np.float32:
        block = block.astype(np.float64, copy=False)
    sums = np.empty((*block.shape[:2], len(masses) * (BINS - 1) + 1), np.int32)
    _fill_running_sums(block, masses, sums)
    return sums


@kernel
def _fill_running_sums(block: np.ndarray, masses: np.ndarray, sums: np.ndarray) -> None:
    for i in range(block.shape[0]):
        for t in range(block.shape[1]):
            overall = 0
            for cell in range(len(masses)):
                total = 0.0
                for k in range(BINS):
                    total += block[i, t, cell, k]
                scale = masses[cell] / (total if total > 0 else BINS)
                running = 0.0
                for k in range(BINS - 1):
                    running += block[i, t, cell, k] if total > 0 else 1.0
                    units = int(running * scale + 0.5)
                    sums[i, t, cell * (BINS - 1) + k] = units
                    overall += units
            sums[i, t, -1] = overall


@kernel
def _roughen(sums: np.ndarray) -> np.ndarray:
    """Round running sums to 16 bits. That moves a distance by at most one unit for each sum."""
    total = sums.shape[2] - 1
    scale = max(_ROUGH_CEILING - total, 0) / (4 * _UNITS)
    rough = np.empty(sums.shape, np.int16)
    for i in range(sums.shape[0]):
        for t in range(sums.shape[1]):
            overall = 0
            for k in range(total):
                units = int(sums[i, t, k] * scale + 0.5)
                rough[i, t, k] = units
                overall += units
            rough[i, t, total] = overall
    return rough


@register_jitable
def _sort_four(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    a, b = minimum(a, b), maximum(a, b)
    c, d = minimum(c, d), maximum(c, d)
    a, c = minimum(a, c), maximum(a, c)
    b, d = minimum(b, d), maximum(b, d)
    return a, minimum(b, c), maximum(b, c), d


@register_jitable
def _frame_distances(query: np.ndarray, i: int, s: int, panel: np.ndarray, t: int) -> Any:
    """Sum the circular EMDs from frame s of query i to frame t of the reference in each lane.

    With d the differences of the running sums, a cell's EMD is ``Σ |d - median(d)|``. That is
    twice the sum of the four largest, less ``Σ d``, which is known from each frame's total.
    """
    total = query.shape[2] - 1
    largest = zero = constant(panel, 0)
    for k in range(0, total, BINS - 1):
        a0, a1, a2, a3 = _sort_four(
            broadcast(query, (i, s, k)) - load(panel, (t, k, 0)),
            broadcast(query, (i, s, k + 1)) - load(panel, (t, k + 1, 0)),
            broadcast(query, (i, s, k + 2)) - load(panel, (t, k + 2, 0)),
            broadcast(query, (i, s, k + 3)) - load(panel, (t, k + 3, 0)),
        )
        b0, b1, b2, b3 = _sort_four(
            broadcast(query, (i, s, k + 4)) - load(panel, (t, k + 4, 0)),
            broadcast(query, (i, s, k + 5)) - load(panel, (t, k + 5, 0)),
            broadcast(query, (i, s, k + 6)) - load(panel, (t, k + 6, 0)),
            zero,
        )
        largest += maximum(a0, b3) + maximum(a1, b2)
        largest += maximum(a2, b1) + maximum(a3, b0)
    return largest + largest - (broadcast(query, (i, s, total)) - load(panel, (t, total, 0)))


@kernel
def _fill_least(
    query: np.ndarray,
    reference: np.ndarray,
    rough_query: np.ndarray,
    rough_reference: np.ndarray,
    upper_only: bool,
    least: np.ndarray,
) -> None:
    """Find the least sum of circular EMDs, with one reference in each lane.

    All pairs of frames are compared in 16 bits, which is twice as fast. The few that come within
    rounding of the least are compared again in 32, so the result is that of 32 bits.
    """
    _, n_frames, width = reference.shape
    rough_panel = aligned((n_frames, width, 2 * _LANES), np.int16)
    low = aligned((n_frames, width, _LANES), np.int32)
    high = aligned((n_frames, width, _LANES), np.int32)
    held = aligned((_BLOCK * _BLOCK, 2 * _LANES), np.int16)
    found = np.empty(2 * _LANES, np.int32)
    margin = constant(held, min(2 * width, _ROUGH_CEILING))
    for first in range(0, len(reference), 2 * _LANES):
        interleave(rough_reference, first, rough_panel)
        interleave(reference, first, low)
        interleave(reference, first + _LANES, high)
        stop = min(first + 2 * _LANES, len(reference))
        for i in range(stop if upper_only else len(query)):
            rough_best = constant(held, 2**15 - 1)
            best_low = best_high = constant(found, 2**31 - 1)
            for t0 in range(0, n_frames, _BLOCK):
                for s0 in range(0, query.shape[1], _BLOCK):
                    t1, s1 = min(t0 + _BLOCK, n_frames), min(s0 + _BLOCK, query.shape[1])
                    at = 0
                    for t in range(t0, t1):
                        for s in range(s0, s1):
                            rough = _frame_distances(rough_query, i, s, rough_panel, t)
                            rough_best = minimum(rough_best, rough)
                            store(held, (at, 0), rough)
                            at += 1
                    at = 0
                    for t in range(t0, t1):
                        for s in range(s0, s1):
                            if any_at_most(load(held, (at, 0)) - rough_best, margin):
                                best_low = minimum(best_low, _frame_distances(query, i, s, low, t))
                                best_high = minimum(
                                    best_high, _frame_distances(query, i, s, high, t)
                                )
                            at += 1
            store(found, (0,), best_low)
            store(found, (_LANES,), best_high)
            for j in range(first, stop):
                least[i, j] = found[j - first]
