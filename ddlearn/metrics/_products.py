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
        `many` is read once. A kilobyte of each row of `few` should fit in the level 2 cache.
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
                for row in range(_HEIGHT):
                    for k in range(p * _LINE, depth + _LINE, len(panels) * _LINE):
                        prefetch(many, (i + _HEIGHT + row, start + k))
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
    """Multiply the strip's rows by a panel's left and right halves."""
    l0 = l1 = l2 = l3 = l4 = l5 = r0 = r1 = r2 = r3 = r4 = r5 = constant(panels, 0)
    for k in range(depth):
        # Row by row, so that one register serves all six broadcasts.
        left, right = load(panels, (p, k, 0)), load(panels, (p, k, _LANES))
        l0, r0 = _term(strip, 0, k, left, l0), _term(strip, 0, k, right, r0)
        l1, r1 = _term(strip, 1, k, left, l1), _term(strip, 1, k, right, r1)
        l2, r2 = _term(strip, 2, k, left, l2), _term(strip, 2, k, right, r2)
        l3, r3 = _term(strip, 3, k, left, l3), _term(strip, 3, k, right, r3)
        l4, r4 = _term(strip, 4, k, left, l4), _term(strip, 4, k, right, r4)
        l5, r5 = _term(strip, 5, k, left, l5), _term(strip, 5, k, right, r5)
    return (l0, l1, l2, l3, l4, l5), (r0, r1, r2, r3, r4, r5)


@register_jitable
def _half_panel(strip: np.ndarray, panels: np.ndarray, p: int, depth: int) -> Any:
    l0 = l1 = l2 = l3 = l4 = l5 = constant(panels, 0)
    for k in range(depth):
        left = load(panels, (p, k, 0))
        l0, l1 = _term(strip, 0, k, left, l0), _term(strip, 1, k, left, l1)
        l2, l3 = _term(strip, 2, k, left, l2), _term(strip, 3, k, left, l3)
        l4, l5 = _term(strip, 4, k, left, l4), _term(strip, 5, k, left, l5)
    return l0, l1, l2, l3, l4, l5


@register_jitable
def _term(strip: np.ndarray, row: int, k: int, columns: Any, total: Any) -> Any:
    return multiply_add(broadcast(strip, (row * _DEPTH + k,)), columns, total)


@register_jitable
def _add_sums(products: np.ndarray, i: int, j: int, sums: Any, start: int) -> None:
    for row in range(_HEIGHT):
        at = (i + row, j)
        store(products, at, load(products, at) + sums[row] if start else sums[row])
