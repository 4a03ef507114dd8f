"""What the kernels for symmetric distances share."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from ddlearn.errors import InputError


def as_histograms(block: Any, axes: tuple[str, ...]) -> np.ndarray:
    """Return a block of histograms as a contiguous array, or say what is wrong with it."""
    block = np.ascontiguousarray(block)
    if block.ndim != len(axes) or 0 in block.shape[1:]:
        raise InputError(f"Histograms must have shape ({', '.join(axes)}), not {block.shape}.")
    if block.dtype.kind != "u" and not 0 <= block.min(initial=0) <= block.max(initial=0) < np.inf:
        raise InputError("A histogram has a negative, infinite or NaN bin. Give counts or shares.")
    return block


def require_mass(totals: np.ndarray) -> None:
    """Refuse empty histograms."""
    if not totals.all():
        raise InputError("An empty histogram has no earth mover's distance. Make it uniform.")


def mirror(distances: np.ndarray) -> np.ndarray:
    """Complete a square matrix from its upper triangle."""
    return np.where(np.tri(len(distances), k=-1, dtype=bool), distances.T, distances)


@register_jitable
def interleave(block: np.ndarray, first: int, panel: np.ndarray) -> None:
    """Copy items of `block` (n, a, b), from `first` on, into the lanes of `panel` (a, b, lanes).

    Lanes past the end repeat the last item.
    """
    for lane in range(panel.shape[2]):
        item = min(first + lane, len(block) - 1)
        for a in range(block.shape[1]):
            for b in range(block.shape[2]):
                panel[a, b, lane] = block[item, a, b]
