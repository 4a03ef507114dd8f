"""The pooled responses of many items (Eq. 5), and of their mirror images."""

import numpy as np

from ddlearn.learn.joint.pooling import max_pool
from ddlearn.learn.joint.shards import Shard, Shards, in_order


def pooled_responses(
    shards: Shards, dictionary: np.ndarray, regions: np.ndarray, mirror: np.ndarray | None = None
) -> np.ndarray:
    """Pool every item, averaging over it and its mirror image if `mirror` is given.

    Returns
    -------
    ndarray of float32, shape (items, regions * words)
    """
    return in_order(shards.map("max-pool", pool_views, dictionary, regions, mirror))


def views(
    grids: np.ndarray, dictionary: np.ndarray, mirror: np.ndarray | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The (grids, dictionary) pairs to average over. Mirroring the words spares the patches."""
    if mirror is None:
        return [(grids, dictionary)]
    mirrored = dictionary[:, np.append(np.argsort(mirror), -1)]
    return [(grids, dictionary), (grids[..., ::-1, :], mirrored)]


def pool_views(
    shard: Shard, dictionary: np.ndarray, regions: np.ndarray, mirror: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """One shard's positions, and its part of `pooled_responses`."""
    pooled = [max_pool(*view, regions).responses for view in views(shard.grids, dictionary, mirror)]
    return shard.positions, np.mean(pooled, axis=0).reshape(len(shard.positions), -1)
