"""The starting dictionary, from a sample of the training descriptors."""

import warnings

import numpy as np

from ddlearn.errors import InputError
from ddlearn.learn.joint.shards import Shard, Shards, in_order

PER_ITEM = 75
_PER_WORD = 200  # the most descriptors to cluster, per word
_SVM_EXAMPLES = 200
_KMEANS_ITERATIONS = 12


def sample_descriptors(shards: Shards, n_items: int, n_words: int, seed: int) -> np.ndarray:
    """Draw 75 descriptors from each item, or fewer where that would exceed 200 per word."""
    per_item = min(PER_ITEM, -(-_PER_WORD * n_words // n_items))
    sample = in_order(shards.map("sample-patches", _sample, per_item, seed))
    sample = sample.reshape(-1, sample.shape[-1]).astype(np.float32)
    if len(sample) < n_words:
        raise InputError(
            f"n_words is {n_words}, but the training items give only {len(sample)} patches to "
            "start from. Lower n_words, or train on more items."
        )
    return sample


def _sample(shard: Shard, per_item: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    patches = shard.grids.reshape(len(shard.grids), -1, shard.grids.shape[-1])
    count = patches.shape[1]
    drawn = [
        item[np.random.default_rng([seed, position]).permutation(count)[:per_item]]
        for item, position in zip(patches, shard.positions, strict=True)
    ]
    return shard.positions, np.stack(drawn)


def learning_basis(sample: np.ndarray, whitening: float | None) -> np.ndarray:
    """The affine map from stored descriptors to those that the words are learned on.

    The mapped descriptors have a mean squared length of 1. Words are linear, so the map folds
    into the dictionary, as ``words @ basis``, and no stored descriptor is ever transformed.

    Parameters
    ----------
    sample : ndarray, shape (descriptors, features)
    whitening : float or None
        The share of the mean variance to add to each variance before whitening. None only scales.

    Returns
    -------
    ndarray, shape (features + 1, features + 1)
    """
    n_features = sample.shape[1]
    mean = sample.mean(axis=0, dtype=np.float64)
    centred = sample - mean
    covariance = centred.T @ centred / len(sample)
    if not covariance.trace() > 0:
        raise InputError("Every training patch looks the same. Check that the items are not blank.")
    basis = np.eye(n_features + 1)
    if whitening is None:
        basis[:-1] /= np.sqrt(covariance.trace() + mean @ mean)
        return basis
    variances, axes = np.linalg.eigh(covariance)
    gains = 1 / np.sqrt(variances + whitening * variances.mean())
    gains /= np.sqrt(variances @ gains**2)
    basis[:-1, :-1] = (axes * gains) @ axes.T
    basis[:-1, -1] = -basis[:-1, :-1] @ mean
    # Give the bias the spread of one feature, so that neither dominates a gradient step.
    basis[-1] /= np.sqrt(n_features)
    return basis


def starting_words(
    sample: np.ndarray, basis: np.ndarray, n_words: int, start: str, seed: int
) -> np.ndarray:
    """Cluster the sample, and make a word of each cluster.

    Parameters
    ----------
    sample : ndarray, shape (descriptors, features)
    basis : ndarray, shape (features + 1, features + 1)
    n_words : int
    start : {"svm", "centroids"}
        A linear SVM per cluster against the others, or the centroid's direction.
    seed : int

    Returns
    -------
    ndarray, shape (words, features + 1)
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    mapped = sample @ basis[:-1, :-1].T.astype(np.float32) + basis[:-1, -1].astype(np.float32)
    if start == "centroids":
        mapped = _unit(mapped)
    with warnings.catch_warnings():
        # Repeated patches can leave fewer clusters than words; the spare words are harmless.
        warnings.simplefilter("ignore", ConvergenceWarning)
        clusters = KMeans(
            n_words, init="random", n_init=1, max_iter=_KMEANS_ITERATIONS, random_state=seed
        ).fit(mapped)
    if start == "centroids":
        return np.pad(_unit(clusters.cluster_centers_), [(0, 0), (0, 1)]).astype(np.float64)
    rng = np.random.default_rng(seed)
    words = np.array([_svm(mapped, clusters.labels_ == k, rng) for k in range(n_words)])
    words[:, -1] /= basis[-1, -1]
    return words


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def _svm(descriptors: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    from sklearn.svm import LinearSVC

    if inside.all() or not inside.any():
        return np.zeros(descriptors.shape[1] + 1)
    sides = [rng.permutation(np.flatnonzero(side))[:_SVM_EXAMPLES] for side in (inside, ~inside)]
    chosen = np.concatenate(sides)
    svm = LinearSVC(dual=False, tol=1e-2).fit(descriptors[chosen], inside[chosen])
    return np.append(svm.coef_, svm.intercept_)
