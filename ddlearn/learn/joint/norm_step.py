"""The paper's Θ step (Eq. 21): the true class keeps its latent patches; rivals pool afresh."""

import contextlib
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from ddlearn.learn.joint.hinge import smooth_hinge
from ddlearn.learn.joint.pooling import Pooled, Pooler, add_patches
from ddlearn.learn.joint.shards import Shard, Shards

FIRST_STEP = 0.1  # the length of the first trial step, as a share of the dictionary's norm


@dataclass(frozen=True)
class LatentBound:
    """A convex upper bound on the smoothed energy, tight where the latent step was taken."""

    pooled_shards: Shards  # with the latent step's `Pooled` attached
    labels: np.ndarray
    regions: np.ndarray
    basis: np.ndarray
    weights: np.ndarray  # (classes, regions, words)
    penalty: float  # C₁ / K
    cost: float  # C₂ / N
    smoothing: float

    def __call__(self, words: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective at `words`, of shape (words, features + 1), and its gradient."""
        dictionary = (words @ self.basis).astype(np.float32)
        arguments = dictionary, self.weights, self.regions, self.labels, self.smoothing
        losses, gradients = zip(
            *self.pooled_shards.map("word-gradient", _loss, *arguments), strict=True
        )
        gradient = np.sum(gradients, axis=0, dtype=np.float64) @ self.basis.T
        value = self.penalty / 2 * np.square(words).sum() + self.cost * sum(losses)
        return value, self.penalty * words + self.cost * gradient


def _loss(
    shard: Shard,
    held: Pooled,
    dictionary: np.ndarray,
    weights: np.ndarray,
    regions: np.ndarray,
    labels: np.ndarray,
    smoothing: float,
) -> tuple[float, np.ndarray]:
    pooler = Pooler(dictionary, regions, shard.grids.shape[1:])
    by_class = weights.reshape(len(weights), -1)
    total, gradient = 0.0, np.zeros_like(dictionary)
    for grid, latent, label in zip(shard.grids, held.latent, labels[shard.positions], strict=True):
        fresh = pooler(grid)
        scores = by_class @ fresh.responses.ravel()
        scores[label] = pooler.held_score(latent, weights[label])
        loss, slope = smooth_hinge(scores, label, smoothing)
        total += loss
        rivals = np.flatnonzero(slope > 0)
        if rivals.size:
            pull = (slope[rivals].astype(np.float32) @ by_class[rivals]).reshape(latent.shape)
            amounts = np.concatenate([pull, np.float32(slope[label]) * weights[label]])
            add_patches(gradient, pooler.patches, np.concatenate([fresh.latent, latent]), amounts)
    return total, gradient


class _OutOfPassesError(Exception):
    """SciPy checks its own limit on evaluations only between line searches."""


def solve_words(problem: LatentBound, words: np.ndarray, *, passes: int) -> np.ndarray:
    """Descend by L-BFGS for at most `passes` evaluations, and return the best words seen."""
    unit = FIRST_STEP * np.linalg.norm(words)  # L-BFGS's first step has length 1
    best_value, best_words, used = np.inf, words, 0

    def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best_value, best_words, used
        if used == passes:
            raise _OutOfPassesError
        used += 1
        trial = words + unit * step.reshape(words.shape)
        value, gradient = problem(trial)
        if value < best_value:
            best_value, best_words = value, trial
        return value, unit * gradient.ravel()

    with contextlib.suppress(_OutOfPassesError):
        options = {"ftol": 0, "gtol": 0}
        minimize(objective, np.zeros(words.size), jac=True, method="L-BFGS-B", options=options)
    return best_words
