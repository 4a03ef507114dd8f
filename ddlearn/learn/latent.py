"""The driver's step of a latent support vector machine, on features that workers max-pooled."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_SHRINKAGE = 0.3
_LEAST_SPREAD = 0.02
_PENALTY = 2.0
# Each side's total weight is fixed, so it does not matter how rare the events are.
_POSITIVE_WEIGHT, _NEGATIVE_WEIGHT = 100, 300


@dataclass(frozen=True)
class Whitening:
    """A change of coordinates in which the background varies alike in every direction.

    The margin is measured in these coordinates, where a large pattern that is common counts for
    less than a small one that is rare.

    Attributes
    ----------
    mean : ndarray, shape (moments, features)
    matrix : ndarray, shape (features, features)
        One for all moments of a window.
    """

    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def fit(cls, steps: np.ndarray, windows: np.ndarray) -> Self:
        """Learn from background steps (n, features) and windows (n, moments, features)."""
        centred = steps - steps.mean(axis=0, dtype=float)
        covariance, count = centred.T @ centred / len(steps), steps.shape[1]
        spread = np.sqrt(np.diag(covariance)) + _LEAST_SPREAD
        shrunk = (1 - _SHRINKAGE) * covariance / np.outer(spread, spread) + _SHRINKAGE * np.eye(
            count
        )
        values, vectors = np.linalg.eigh(shrunk)
        matrix = vectors / np.sqrt(values * count) / spread[:, None]
        return cls(windows.mean(axis=0), matrix.astype(np.float32))

    def apply(self, windows: np.ndarray) -> np.ndarray:
        """Turn windows (n, moments, features) into rows (n, moments × features)."""
        whitened = (windows - self.mean).reshape(-1, len(self.matrix)) @ self.matrix
        return whitened.reshape(len(windows), -1)

    def unwhiten(self, direction: np.ndarray, bias: float = 0.0) -> tuple[np.ndarray, float]:
        """Return the weights (moments, features) and bias that score windows as they come."""
        weights = (direction.reshape(self.mean.shape) @ self.matrix.T).astype(np.float32)
        return weights, bias - float(np.vdot(weights, self.mean))


def separate(
    positives: np.ndarray, shares: np.ndarray, negatives: np.ndarray, whitening: Whitening
) -> tuple[np.ndarray, float]:
    """Find the largest margin between windows (n, moments, features) of events and of background.

    Parameters
    ----------
    positives, negatives : ndarray
    shares : ndarray, shape (n_positives,)
        How much each positive counts.
    whitening : Whitening

    Returns
    -------
    weights : ndarray, shape (moments, features)
    bias : float
    """
    from sklearn.svm import LinearSVC

    is_positive = np.arange(len(positives) + len(negatives)) < len(positives)
    counts = np.full(len(is_positive), _NEGATIVE_WEIGHT / len(negatives))
    counts[is_positive] = _POSITIVE_WEIGHT * shares / shares.sum()
    machine = LinearSVC(C=_PENALTY, dual=False, tol=1e-2, intercept_scaling=10)
    machine.fit(whitening.apply(np.concatenate([positives, negatives])), is_positive, counts)
    return whitening.unwhiten(machine.coef_[0], float(machine.intercept_[0]))
