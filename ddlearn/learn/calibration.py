"""Turning class scores into probabilities that are right about as often as they claim."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ddlearn.checks import positive_number

# Temperatures are sought within this factor of the scores' spread. The upper end leaves scores
# that tell nothing almost equally likely, yet in their order.
_RANGE = 1e3
_BISECTIONS = 30


@dataclass(frozen=True)
class Calibration:
    """A softmax with a fitted temperature (Guo et al. 2017). It never reorders the classes."""

    temperature: float = 1.0

    @classmethod
    def fit(
        cls, scores: np.ndarray, codes: np.ndarray, *, weights: np.ndarray | None = None
    ) -> Calibration:
        """Find the temperature of least cross-entropy.

        As in Platt's scaling, n items give the true class a target of (n + 1) / (n + 2) rather
        than 1, so a few right answers do not make the model certain.

        Parameters
        ----------
        scores : ndarray, shape (n, n_classes)
            From models that saw neither the item nor its group. NaN or -inf marks a class that
            such a model lacked; items of that class are left out.
        codes : ndarray of int, shape (n,)
            The column of each item's true class.
        weights : ndarray, shape (n,), optional

        Returns
        -------
        Calibration
        """
        if (held := _HeldOut.of(scores, codes, weights)) is None:
            return cls()
        scored = np.isfinite(held.scores)
        gaps, epsilon = np.where(scored, held.scores, 0), 1 / (len(scored) + 2)
        others = scored.sum(axis=1)[:, None] - 1
        targets = np.where(held.true, 1 - epsilon, epsilon * scored / others)
        # The loss is convex in 1 / temperature, so the sign of its slope steers a bisection.
        return cls(held.bisect(lambda found: ((found - targets) * gaps).sum(axis=1)))

    @classmethod
    def match_accuracy(
        cls, scores: np.ndarray, codes: np.ndarray, *, weights: np.ndarray | None = None
    ) -> Calibration:
        """Find the temperature at which the mean confidence is the share of right answers.

        With few labels, `fit` lets one bad miss lower the confidence of every answer. Here a miss
        counts once. The share is (right + 1) / (n + 2), so a few right answers prove little.
        The parameters are those of `fit`.
        """
        if (held := _HeldOut.of(scores, codes, weights)) is None:
            return cls()
        n, is_first = len(held.scores), held.scores == 0
        right = (is_first & held.true).sum(axis=1) / is_first.sum(axis=1)
        accuracy = (n * np.average(right, weights=held.weights) + 1) / (n + 2)
        return cls(held.bisect(lambda found: found.max(axis=1) - accuracy))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Map scores of shape (n, n_classes) to rows that sum to 1. A score of -inf gives 0."""
        scores = np.asarray(scores, dtype=np.float64)
        odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / self.temperature)
        return odds / odds.sum(axis=1, keepdims=True)

    def get_state(self) -> dict[str, Any]:
        """Return plain values, from which `from_state` makes the same calibration."""
        return {"temperature": self.temperature}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Calibration:
        """Undo `get_state`."""
        return cls(positive_number("temperature", state["temperature"]))


@dataclass(frozen=True)
class _HeldOut:
    """The items that tell anything, with their scores less each one's highest."""

    scores: np.ndarray
    true: np.ndarray
    weights: np.ndarray | None
    spread: float

    @classmethod
    def of(
        cls, scores: np.ndarray, codes: np.ndarray, weights: np.ndarray | None
    ) -> _HeldOut | None:
        scores = np.asarray(scores, dtype=np.float64)
        scored = np.isfinite(scores)
        true = np.arange(scores.shape[1]) == np.asarray(codes)[:, None]
        usable = (scored & true).any(axis=1) & (scored & ~true).any(axis=1)
        if not usable.any():
            return None
        scores = np.where(scored, scores, -np.inf)[usable]
        scores -= scores.max(axis=1, keepdims=True)
        spread = -np.where(scored[usable], scores, 0).min(axis=1).mean()
        weights = None if weights is None else np.asarray(weights)[usable]
        return cls(scores, true[usable], weights, spread) if spread else None

    def bisect(self, excess: Callable[[np.ndarray], np.ndarray]) -> float:
        """Return the temperature at which the probabilities' mean `excess` of confidence is 0."""
        low, high = self.spread / _RANGE, self.spread * _RANGE
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high)
            found = excess(Calibration(middle).probabilities(self.scores))
            is_too_sure = np.average(found, weights=self.weights) > 0
            low, high = (middle, high) if is_too_sure else (low, middle)
        return float(middle)
