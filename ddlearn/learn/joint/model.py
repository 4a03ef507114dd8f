"""Finished dictionaries with their top layer: scoring, and explaining a score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ddlearn.errors import InputError
from ddlearn.learn.inputs import dense_array
from ddlearn.learn.joint.learner import Progress
from ddlearn.learn.joint.pooling import NULL, max_pool
from ddlearn.learn.joint.responses import pool_views, pooled_responses, views
from ddlearn.learn.joint.settings import Settings
from ddlearn.learn.joint.shards import Shard, Shards, in_order
from ddlearn.learn.joint.top import fit_svm

SHARPNESS = 5.0  # of the softmax over scores, whose margin is 1


@dataclass(frozen=True)
class Dictionary:
    """The words for one kind of descriptor, and their part of each class's score."""

    words: np.ndarray  # (words, features + 1), for stored descriptors
    first_words: np.ndarray  # the same, before learning
    regions: np.ndarray  # (regions, 3, 2)
    mirror: np.ndarray | None  # the order of a mirrored patch's features
    weights: np.ndarray  # (classes, regions, words)
    intercepts: np.ndarray  # (classes,)
    mean_responses: np.ndarray  # (regions, words), over the training items
    word_use: np.ndarray  # (classes, words): what a word adds to a class's lead on its own items
    energy: np.ndarray  # by round

    def scores(self, shards: Shards) -> np.ndarray:
        """Return the dictionary's part of the class scores, shape (items, classes)."""
        arguments = self.words, self.regions, self.mirror, self.weights
        return in_order(shards.map("max-pool", _scores, *arguments)) + self.intercepts

    def evidence(self, grid: np.ndarray, label: int) -> np.ndarray:
        """Credit each latent patch with what it adds to a class's lead over the mean class.

        Responses count from their training mean.

        Parameters
        ----------
        grid : ndarray, shape (steps, rows, columns, features)
        label : int

        Returns
        -------
        ndarray, shape (steps, rows, columns)
        """
        lead = self.weights[label] - self.weights.mean(axis=0)
        maps = []
        for mirrored, view in enumerate(views(grid[None], self.words, self.mirror)):
            responses, latent = (part[0] for part in max_pool(*view, self.regions))
            credit, found = lead * (responses - self.mean_responses), latent != NULL
            totals = np.bincount(latent[found], credit[found], grid[..., 0].size)
            maps.append(totals.reshape(grid.shape[:3])[..., :: -1 if mirrored else 1])
        return np.mean(maps, axis=0)


def finish(
    learned: Sequence[Progress],
    shards: Sequence[Shards],
    mirrors: Sequence[np.ndarray | None],
    labels: np.ndarray,
    settings: Settings,
) -> list[Dictionary]:
    """Put one top layer on the dictionaries. The sequences have one entry per descriptor."""
    words = [progress.words @ progress.basis for progress in learned]
    blocks = [
        pooled_responses(part, dictionary, progress.regions, mirror)
        for part, dictionary, progress, mirror in zip(shards, words, learned, mirrors, strict=True)
    ]
    if settings.top == "svm":
        joined, intercepts = fit_svm(blocks, labels, cost=settings.top_loss_weight)
        weights = np.split(joined, np.cumsum([block.shape[1] for block in blocks])[:-1], axis=1)
    else:
        weights = [progress.weights / len(learned) for progress in learned]
        intercepts = np.zeros(labels.max() + 1)
    dictionaries = []
    for i, progress in enumerate(learned):
        shape = (len(intercepts), len(progress.regions), settings.n_words)
        mean = blocks[i].mean(axis=0)
        excess = np.array([blocks[i][labels == c].mean(axis=0) for c in range(shape[0])]) - mean
        use = (weights[i] - weights[i].mean(axis=0)) * excess
        dictionaries.append(
            Dictionary(
                words=words[i],
                first_words=progress.first_words @ progress.basis,
                regions=progress.regions,
                mirror=mirrors[i],
                weights=weights[i].reshape(shape),
                intercepts=intercepts / len(learned),
                mean_responses=mean.reshape(shape[1:]),
                word_use=use.reshape(shape).sum(axis=1),
                energy=progress.energy,
            )
        )
    return dictionaries


def probabilities(scores: np.ndarray, temperature: float | None = None) -> np.ndarray:
    """A softmax of class scores. Without a fitted `temperature` it only ranks the answers."""
    return softmax((1 / temperature if temperature else SHARPNESS) * scores.astype(float), axis=1)


def as_grids(grids: np.ndarray, source: str, n_features: int | None = None) -> np.ndarray:
    """Check descriptor grids, and return them as (items, steps, rows, columns, features)."""
    grids = dense_array(grids, source)
    if grids.ndim not in (4, 5) or not grids.size or grids.dtype.kind not in "biuf":
        raise InputError(
            f"{source} must give, for each item, real numbers of shape (rows, columns, features) "
            f"or (steps, rows, columns, features), not {grids.dtype} of shape {grids.shape[1:]}. "
            "Reshape your data to one of these."
        )
    if n_features not in (None, grids.shape[-1]):
        raise InputError(f"{source} has {grids.shape[-1]} features, but training had {n_features}.")
    if grids.dtype.kind == "f" and not all(np.isfinite(grid).all() for grid in grids):
        raise InputError(f"{source} holds NaN or infinity. Descriptors must be finite.")
    return grids if grids.ndim == 5 else grids[:, None]


def _scores(
    shard: Shard,
    words: np.ndarray,
    regions: np.ndarray,
    mirror: np.ndarray | None,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    positions, responses = pool_views(shard, words, regions, mirror)
    return positions, responses @ weights.reshape(len(weights), -1).T
