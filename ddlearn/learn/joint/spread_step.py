"""The Θ gradient when the penalty is the spread of the pooled responses, not ``|Θ|²``.

Under ``|Θ|²`` the cheapest way to widen the margin is to make the responses vary more, which fits
the training items and nothing else. Charging for their variance leaves only the ratio of margin to
spread to gain, as in the radius-margin bound.
"""

import numpy as np

from ddlearn.learn.joint.pooling import Pooled, add_patches
from ddlearn.learn.joint.shards import Shard, Shards


def spread(responses: np.ndarray) -> float:
    """The mean squared distance of responses, shape (items, features), from their mean."""
    return float(responses.var(axis=0).sum(dtype=np.float64))


def spread_gradient(
    pooled_shards: Shards,
    responses: np.ndarray,
    weights: np.ndarray,
    slopes: np.ndarray,
    *,
    penalty: float,
    cost: float,
) -> np.ndarray:
    """The gradient of ``penalty / 2 * spread + cost * sum(loss)`` at the pooled dictionary.

    Parameters
    ----------
    pooled_shards : Shards
        With the latent step's `Pooled` attached.
    responses : ndarray, shape (items, regions * words)
    weights : ndarray, shape (classes, regions * words)
    slopes : ndarray, shape (items, classes)
        The gradient of each item's loss with respect to its class scores.
    penalty, cost : float

    Returns
    -------
    ndarray, shape (words, features + 1)
    """
    pulls = (cost * slopes).astype(np.float32)
    arguments = weights, pulls, responses.mean(axis=0), float(penalty) / len(responses)
    return np.array(pooled_shards.map("word-gradient", _gradient, *arguments), float).sum(axis=0)


def _gradient(
    shard: Shard,
    pooled: Pooled,
    weights: np.ndarray,
    pulls: np.ndarray,
    mean: np.ndarray,
    rate: float,
) -> np.ndarray:
    shape, n_features = pooled.responses.shape, shard.grids.shape[-1]
    deviations = pooled.responses.reshape(shape[0], -1) - mean
    amounts = (pulls[shard.positions] @ weights + rate * deviations).reshape(shape)
    gradient = np.zeros((shape[2], n_features + 1), np.float32)
    for grid, latent, amount in zip(shard.grids, pooled.latent, amounts, strict=True):
        add_patches(gradient, grid.reshape(-1, n_features).astype(np.float32), latent, amount)
    return gradient
