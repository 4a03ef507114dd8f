"""A float32 matrix product whose entries do not depend on the matrices' other rows.

BLAS sums in an order that changes with the shapes, and a determinant magnifies the difference.
Here every entry is summed in one order, so a distance is the same in any tile.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from ddlearn._jit import kernel
from ddlearn.metrics._simd import VECTOR_BYTES, broadcast, constant, load, multiply_add, store

_LANES = VECTOR_BYTES // 4
_HEIGHT, _WIDTH = 6, 2 * _LANES  # twelve sums, which leaves four of AVX2's registers for operands
_DEPTH = 256  # terms per partial sum. Changing it changes the rounding.


def row_products(many: np.ndarray, few: np.ndarray) -> np.ndarray:
    """Compute ``many @ few.T``, as the top left corner of a slightly larger array.

    Parameters
    ----------
    many, few : contiguous ndarray of float32, shapes (n, length) and (m, length)
        `many` is read in place. `few` is rearranged, and should be at most some 400 rows, to stay
        in the cache.
    """
    shape = (len(many) + -len(many) % _HEIGHT, len(few) + -len(few) % _WIDTH)
    products = np.zeros(shape, np.float32)
    _add_products(many, few, products)
    return products


@register_jitable
def _accumulate(a: Any, left: Any, right: Any, sums: Any) -> tuple[Any, Any]:
    return multiply_add(a, left, sums[0]), multiply_add(a, right, sums[1])


@kernel
def _add_products(many: np.ndarray, few: np.ndarray, products: np.ndarray) -> None:
    panels = np.empty((products.shape[1] // _WIDTH, _DEPTH, _WIDTH), np.float32)
    zero, last = constant(panels, 0), len(many) - 1
    for start in range(0, many.shape[1], _DEPTH):
        depth = min(_DEPTH, many.shape[1] - start)
        for j in range(products.shape[1]):
            values = few[min(j, len(few) - 1), start:]
            for k in range(depth):
                panels[j // _WIDTH, k, j % _WIDTH] = values[k]
        for i0 in range(0, len(many), _HEIGHT):
            i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
            i4, i5 = min(i0 + 4, last), min(i0 + 5, last)
            for p in range(len(panels)):
                s0 = s1 = s2 = s3 = s4 = s5 = (zero, zero)
                for k in range(depth):
                    left, right = load(panels, (p, k, 0)), load(panels, (p, k, _LANES))
                    s0 = _accumulate(broadcast(many, (i0, start + k)), left, right, s0)
                    s1 = _accumulate(broadcast(many, (i1, start + k)), left, right, s1)
                    s2 = _accumulate(broadcast(many, (i2, start + k)), left, right, s2)
                    s3 = _accumulate(broadcast(many, (i3, start + k)), left, right, s3)
                    s4 = _accumulate(broadcast(many, (i4, start + k)), left, right, s4)
                    s5 = _accumulate(broadcast(many, (i5, start + k)), left, right, s5)
                sums = (s0, s1, s2, s3, s4, s5)
                for row in range(_HEIGHT):
                    for half in range(2):
                        at = (i0 + row, p * _WIDTH + half * _LANES)
                        store(products, at, load(products, at) + sums[row][half])
