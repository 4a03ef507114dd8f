"""Pooling regions: boxes whose edges lie on a coarse lattice over time and space.

A region is a row ``(start, stop)`` for each of time, height and width, in twelfths of the item.
So the same regions fit grids of any size, and each lattice cell is pooled only once.
"""

import numpy as np

LATTICE = 12
_CANDIDATES = 20


def random_regions(count: int, rng: np.random.Generator, *, in_time: bool = False) -> np.ndarray:
    """Draw regions of low overlap, with sides of 25 to 100% of the item's.

    The first is the whole item. Each later one is, of 20 drawn, the one whose largest
    intersection over union with those before it is least.

    Parameters
    ----------
    count : int
    rng : Generator
    in_time : bool
        Whether a region may cover only the first or second half of a clip.

    Returns
    -------
    ndarray of int, shape (count, 3, 2)
    """
    regions = np.tile([0, LATTICE], (count, 3, 1))
    for position in range(1, count):
        sides = rng.integers(LATTICE // 4, LATTICE + 1, (_CANDIDATES, 3))
        starts = rng.integers(0, LATTICE - sides + 1)
        halved = rng.random(_CANDIDATES) < (0.5 if in_time else 0)
        sides[:, 0] = np.where(halved, LATTICE // 2, LATTICE)
        starts[:, 0] = halved * rng.integers(0, 2, _CANDIDATES) * (LATTICE // 2)
        drawn = np.stack([starts, starts + sides], axis=-1)
        regions[position] = drawn[overlap(drawn, regions[:position]).max(axis=1).argmin()]
    return regions


def pyramid_regions() -> np.ndarray:
    """The 21 regions of a three-level spatial pyramid, shape (21, 3, 2)."""
    return np.array(
        [
            [(0, LATTICE), (top, top + side), (left, left + side)]
            for side in (LATTICE, LATTICE // 2, LATTICE // 4)
            for top in range(0, LATTICE, side)
            for left in range(0, LATTICE, side)
        ]
    )


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union for each pair of regions, shape (len(first), len(second))."""
    a, b = first[:, None], second[None]
    sides = np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0])
    shared = sides.clip(0).prod(axis=-1)
    return shared / (np.diff(a).prod(axis=(-2, -1)) + np.diff(b).prod(axis=(-2, -1)) - shared)


def patch_bounds(regions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Turn regions into index ranges on a grid of (steps, rows, columns). None is empty."""
    sizes = np.array(shape)[:, None]
    bounds = (regions * sizes + LATTICE // 2) // LATTICE
    bounds[..., 0] = np.minimum(bounds[..., 0], sizes[:, 0] - 1)
    bounds[..., 1] = np.maximum(bounds[..., 1], bounds[..., 0] + 1)
    return bounds
