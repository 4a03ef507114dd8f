"""Solve ``P = Aᵀ P B + G`` and take ``log |det P|``, for several pairs of systems at once.

A and B are upper triangular in 2 x 2 blocks. That shape is the same for every system, and nothing
here branches on a value, so each lane of a vector can hold another pair. A 2 x 2 block is a tuple
of four vectors, row by row.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from ddlearn._jit import kernel
from ddlearn.metrics._blocks import interleave
from ddlearn.metrics._simd import (
    LINE_BYTES,
    VECTOR_BYTES,
    aligned,
    broadcast,
    constant,
    copysign,
    gather,
    load,
    maximum,
    multiply_add,
    prefetch,
    sqrt,
    store,
)

_LANES = VECTOR_BYTES // 8
_TINY = 1e-100


@kernel
def fill_log_determinants(
    many: np.ndarray, few: np.ndarray, products: np.ndarray, order: int, logs: np.ndarray
) -> None:
    """Fill `logs` (n, m) with ``log |det P|``, which is hugely negative for a singular P.

    Parameters
    ----------
    many, few : ndarray of float64, shapes (n, size, size) and (m, size, size)
        Each A and each B, padded with zeros to an even size.
    products : ndarray of float32, at least of shape (n * order, m * order)
        Each pair's G, as a block.
    """
    size, step = many.shape[1], order * products.shape[1]
    transitions = aligned((size, size, _LANES), np.float64)
    matrix = aligned((size, size, _LANES), np.float64)
    carried = aligned((2, size, _LANES), np.float64)
    shares = aligned((size, _LANES), np.float64)
    for a in range(size):
        for b in range(size):
            store(matrix, (a, b, 0), constant(matrix, 0))
    for first in range(0, len(many), _LANES):
        interleave(many, first, transitions)
        for j in range(len(few)):
            for a in range(order):
                for lane in range(_LANES):  # the next G lies in too many rows to be foreseen
                    row, end = (first + lane) * order + a, (j + 2) * order
                    prefetch(products, (row, end - LINE_BYTES // 4))
                    prefetch(products, (row, end))
                for b in range(order):
                    at = (first * order + a, j * order + b)
                    store(matrix, (a, b, 0), gather(products, at, step, len(many) - first, matrix))
            _solve(transitions, few, j, matrix, carried)
            _triangulate(matrix, order, shares)
            for lane in range(min(_LANES, len(many) - first)):
                logs[first + lane, j] = _log_diagonal(matrix, order, lane) / 2


@register_jitable
def _add_outer(block: Any, x0: Any, x1: Any, y0: Any, y1: Any) -> Any:
    """Add the outer product of x and y to a block."""
    return (
        multiply_add(x0, y0, block[0]),
        multiply_add(x0, y1, block[1]),
        multiply_add(x1, y0, block[2]),
        multiply_add(x1, y1, block[3]),
    )


@register_jitable
def _add_product(block: Any, x: Any, y: Any) -> Any:
    """Add the matrix product of blocks x and y to a block."""
    return _add_outer(_add_outer(block, x[0], x[2], y[0], y[1]), x[1], x[3], y[2], y[3])


@register_jitable
def _read_block(matrix: np.ndarray, i: int, j: int) -> Any:
    return (
        load(matrix, (i, j, 0)),
        load(matrix, (i, j + 1, 0)),
        load(matrix, (i + 1, j, 0)),
        load(matrix, (i + 1, j + 1, 0)),
    )


@register_jitable
def _write_block(matrix: np.ndarray, i: int, j: int, block: Any) -> None:
    store(matrix, (i, j, 0), block[0])
    store(matrix, (i, j + 1, 0), block[1])
    store(matrix, (i + 1, j, 0), block[2])
    store(matrix, (i + 1, j + 1, 0), block[3])


@register_jitable
def _solve_block(a: Any, b: Any, r: Any, zero: Any, one: Any) -> Any:
    """Solve ``X = a X b + r``. By Cayley-Hamilton, ``X (I - t b + d b²) = r + (a - t I) r b``.

    Here t and d are the trace and determinant of a.
    """
    nothing = (zero, zero, zero, zero)
    t, d = a[0] + a[3], a[0] * a[3] - a[1] * a[2]
    m = _add_product((one, zero, zero, one), (d * b[0] - t, d * b[1], d * b[2], d * b[3] - t), b)
    scale = one / (m[0] * m[3] - m[1] * m[2])
    inverse = (m[3] * scale, zero - m[1] * scale, zero - m[2] * scale, m[0] * scale)
    right = _add_product(r, (zero - a[3], a[1], a[2], zero - a[0]), _add_product(nothing, r, b))
    return _add_product(nothing, right, inverse)


@register_jitable
def _solve(many: np.ndarray, few: np.ndarray, n: int, matrix: np.ndarray, carried: Any) -> None:
    """Replace G by P, block by block (Bartels-Stewart). `carried` holds two rows of ``Aᵀ P``."""
    zero, one = constant(matrix, 0), constant(matrix, 1)
    for i in range(0, len(matrix), 2):
        a00, a10, a01, a11 = _read_block(many, i, i)
        a = (a00, a01, a10, a11)
        for j in range(0, len(matrix), 2):
            above = (zero, zero, zero, zero)
            for k in range(i):
                x0, x1 = load(many, (k, i, 0)), load(many, (k, i + 1, 0))
                y0, y1 = load(matrix, (k, j, 0)), load(matrix, (k, j + 1, 0))
                above = _add_outer(above, x0, x1, y0, y1)
            known = _read_block(matrix, i, j)
            for k in range(j):
                x0, x1 = load(carried, (0, k, 0)), load(carried, (1, k, 0))
                y0, y1 = broadcast(few, (n, k, j)), broadcast(few, (n, k, j + 1))
                known = _add_outer(known, x0, x1, y0, y1)
            b = (
                broadcast(few, (n, j, j)),
                broadcast(few, (n, j, j + 1)),
                broadcast(few, (n, j + 1, j)),
                broadcast(few, (n, j + 1, j + 1)),
            )
            solved = _solve_block(a, b, _add_product(known, above, b), zero, one)
            _write_block(matrix, i, j, solved)
            _write_block(carried, 0, j, _add_product(above, a, solved))


@register_jitable
def _triangulate(matrix: np.ndarray, order: int, shares: np.ndarray) -> None:
    """Leave the squares of a triangular factor's diagonal on the diagonal.

    Householder reflections need no pivoting, which would differ from lane to lane. One pass over a
    row applies the last reflection, and finds the row's share of the next, which `shares` holds.
    Rows are taken three at a time; at the end the last one repeats.
    """
    zero, tiny = constant(matrix, 0), constant(matrix, _TINY)
    for r in range(order):
        store(shares, (r, 0), zero)
    for k in range(order):
        last, square, share = max(k - 1, 0), zero, load(shares, (k, 0))
        for c in range(k, order):
            value = multiply_add(load(matrix, (last, c, 0)), share, load(matrix, (k, c, 0)))
            store(matrix, (k, c, 0), value)
            square = multiply_add(value, value, square)
        square = maximum(square, tiny)
        pivot = load(matrix, (k, k, 0))
        norm = copysign(sqrt(square), pivot)
        store(matrix, (k, k, 0), pivot + norm)
        scale = constant(matrix, -1) / (norm * (pivot + norm))
        for r0 in range(k + 1, order, 3):
            r1, r2 = min(r0 + 1, order - 1), min(r0 + 2, order - 1)
            s0, s1, s2 = load(shares, (r0, 0)), load(shares, (r1, 0)), load(shares, (r2, 0))
            dot0 = dot1 = dot2 = zero
            for c in range(k, order):
                old, new = load(matrix, (last, c, 0)), load(matrix, (k, c, 0))
                x0 = multiply_add(old, s0, load(matrix, (r0, c, 0)))
                x1 = multiply_add(old, s1, load(matrix, (r1, c, 0)))
                x2 = multiply_add(old, s2, load(matrix, (r2, c, 0)))
                store(matrix, (r0, c, 0), x0)
                store(matrix, (r1, c, 0), x1)
                store(matrix, (r2, c, 0), x2)
                dot0 = multiply_add(new, x0, dot0)
                dot1 = multiply_add(new, x1, dot1)
                dot2 = multiply_add(new, x2, dot2)
            store(shares, (r0, 0), dot0 * scale)
            store(shares, (r1, 0), dot1 * scale)
            store(shares, (r2, 0), dot2 * scale)
        store(matrix, (k, k, 0), square)


@register_jitable
def _log_diagonal(matrix: np.ndarray, order: int, lane: int) -> float:
    """Sum the logarithms of one lane's diagonal, taking few logarithms."""
    total, product = 0.0, 1.0
    for k in range(order):
        product *= matrix[k, k, lane]
        if not _TINY < product < 1 / _TINY:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)
