"""Turning class scores into probabilities that are right about as often as they claim."""

from __future__ import annotations

from collections.abc import Mapping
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
        scores = np.asarray(scores, dtype=np.float64)
        scored = np.isfinite(scores)
        true = np.arange(scores.shape[1]) == np.asarray(codes)[:, None]
        usable = (scored & true).any(axis=1) & (scored & ~true).any(axis=1)
        if not usable.any():
            return cls()
        scores, scored, true = scores[usable], scored[usable], true[usable]
        weights = None if weights is None else np.asarray(weights)[usable]

        scores = np.where(scored, scores, -np.inf)
        scores -= scores.max(axis=1, keepdims=True)
        gaps = np.where(scored, scores, 0)
        if (spread := -gaps.min(axis=1).mean()) == 0:
            return cls()
        epsilon = 1 / (len(scores) + 2)
        targets = np.where(true, 1 - epsilon, epsilon * scored / (scored.sum(axis=1)[:, None] - 1))

        # The loss is convex in 1 / temperature, so the sign of its slope steers a bisection.
        low, high = spread / _RANGE, spread * _RANGE
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high)
            slopes = ((cls(middle).probabilities(scores) - targets) * gaps).sum(axis=1)
            low, high = (middle, high) if np.average(slopes, weights=weights) > 0 else (low, middle)
        return cls(float(middle))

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
