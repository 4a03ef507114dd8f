"""A float32 matrix product whose entries do not depend on the matrices' other rows.

BLAS sums in an order that changes with the shapes, and a determinant magnifies the difference.
Here every entry is summed in one order, so a distance is the same in any tile.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from ddlearn._jit import kernel
from ddlearn.metrics._simd import (
    LINE_BYTES,
    VECTOR_BYTES,
    aligned,
    broadcast,
    constant,
    gather,
    load,
    multiply_add,
    prefetch,
    store,
)

_LANES, _LINE = VECTOR_BYTES // 4, LINE_BYTES // 4
_HEIGHT, _WIDTH = 6, 2 * _LANES  # twelve sums, which leaves four of AVX2's registers for operands
_DEPTH = 256  # terms per partial sum. Changing it changes the rounding.


@kernel
def row_products(many: np.ndarray, few: np.ndarray) -> np.ndarray:
    """Compute ``many @ few.T``, as the top left corner of a slightly larger array.

    Parameters
    ----------
    many, few : contiguous ndarray of float32, shapes (n, length) and (m, length)
        `many` is read once. `few` should be at most some 400 rows, to stay in the cache.
    """
    height, width = len(many) + -len(many) % _HEIGHT, len(few) + -len(few) % _LANES
    products = aligned((height, width), np.float32)
    panels = aligned((-(-width // _WIDTH), _DEPTH, _WIDTH), np.float32)
    strip = aligned((_HEIGHT * _DEPTH,), np.float32)
    length, last = many.shape[1], len(many) - 1
    for start in range(0, length, _DEPTH):
        depth = min(_DEPTH, length - start)
        for j in range(0, width, _LANES):
            for k in range(depth):
                column = gather(few, (j, start + k), length, len(few) - j, panels)
                store(panels, (j // _WIDTH, k, j % _WIDTH), column)
        for i in range(0, height, _HEIGHT):
            for row in range(_HEIGHT):
                source, target = many[min(i + row, last), start:], strip[row * _DEPTH :]
                for k in range(depth):
                    target[k] = source[k]
            for p in range(len(panels)):
                # Each panel's turn fetches a share of the next strip, and its own running totals.
                for row in range(p, _HEIGHT, len(panels)):
                    for k in range(0, depth + _LINE, _LINE):
                        prefetch(many, (i + _HEIGHT + row, start + k))
                for row in range(_HEIGHT):
                    for j in range(0, _WIDTH, _LINE):
                        prefetch(products, (i + row, p * _WIDTH + j))
                if (p + 1) * _WIDTH <= width:
                    left, right = _whole_panel(strip, panels, p, depth)
                    _add_sums(products, i, p * _WIDTH + _LANES, right, start)
                else:
                    left = _half_panel(strip, panels, p, depth)
                _add_sums(products, i, p * _WIDTH, left, start)
    return products


@register_jitable
def _whole_panel(strip: np.ndarray, panels: np.ndarray, p: int, depth: int) -> tuple[Any, Any]:
    left = right = _zeros(panels)
    for k in range(depth):
        left, right = (
            _accumulate(strip, k, load(panels, (p, k, 0)), left),
            _accumulate(strip, k, load(panels, (p, k, _LANES)), right),
        )
    return left, right


@register_jitable
def _half_panel(strip: np.ndarray, panels: np.ndarray, p: int, depth: int) -> Any:
    sums = _zeros(panels)
    for k in range(depth):
        sums = _accumulate(strip, k, load(panels, (p, k, 0)), sums)
    return sums


@register_jitable
def _zeros(like: np.ndarray) -> Any:
    zero = constant(like, 0)
    return zero, zero, zero, zero, zero, zero


@register_jitable
def _accumulate(strip: np.ndarray, k: int, column: Any, sums: Any) -> Any:
    return (
        multiply_add(broadcast(strip, (k,)), column, sums[0]),
        multiply_add(broadcast(strip, (k + _DEPTH,)), column, sums[1]),
        multiply_add(broadcast(strip, (k + 2 * _DEPTH,)), column, sums[2]),
        multiply_add(broadcast(strip, (k + 3 * _DEPTH,)), column, sums[3]),
        multiply_add(broadcast(strip, (k + 4 * _DEPTH,)), column, sums[4]),
        multiply_add(broadcast(strip, (k + 5 * _DEPTH,)), column, sums[5]),
    )


@register_jitable
def _add_sums(products: np.ndarray, i: int, j: int, sums: Any, start: int) -> None:
    for row in range(_HEIGHT):
        at = (i + row, j)
        store(products, at, load(products, at) + sums[row] if start else sums[row])
