"""Judging descriptor weights on groups that the classifier has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ddlearn.learn.calibration import Calibration
from ddlearn.learn.linear.discriminant import from_products


@dataclass(frozen=True, eq=False)
class Candidate:
    """Weights, the shrinkage that suits them, and how they did on held-out items.

    Attributes
    ----------
    weights : ndarray, shape (n_descriptors,)
        They sum to 1.
    shrinkage, temperature : float
    scores : ndarray, shape (n_held_out, n_classes)
        Divided by the temperature.
    losses : ndarray, shape (n_held_out,)
        Brier scores, weighted so that every class counts alike.
    """

    weights: np.ndarray
    shrinkage: float
    temperature: float
    scores: np.ndarray
    losses: np.ndarray

    @property
    def probabilities(self) -> np.ndarray:
        """The softmax of the scores."""
        return Calibration().probabilities(self.scores)


@dataclass(frozen=True, eq=False)
class Validation:
    """Cross-validation on a sample of the training items.

    Attributes
    ----------
    products : ndarray, shape (n_descriptors, n, n)
        The inner products of each descriptor's scaled features.
    codes, units, folds : ndarray of int, shape (n,)
    shrinkages : sequence of float
        Those to try. The first stands where nothing can be validated.
    """

    products: np.ndarray
    codes: np.ndarray
    units: np.ndarray
    folds: np.ndarray
    shrinkages: Sequence[float]

    @cached_property
    def n_classes(self) -> int:
        """The number of columns of scores."""
        return int(self.codes.max()) + 1

    @cached_property
    def learnable(self) -> np.ndarray:
        """For each item, which classes have an item outside its fold: (n, n_classes)."""
        counts = np.zeros((self.folds.max() + 1, self.n_classes), int)
        np.add.at(counts, (self.folds, self.codes), 1)
        return (counts.sum(axis=0) > counts)[self.folds]

    @cached_property
    def held_out(self) -> np.ndarray:
        """The items whose own class, and some other, can be learned from the other folds."""
        own = self.learnable[np.arange(len(self.codes)), self.codes]
        return np.flatnonzero(own & (self.learnable.sum(axis=1) > 1))

    @cached_property
    def truth(self) -> np.ndarray:
        """The classes of the held-out items."""
        return self.codes[self.held_out]

    def validate(self, weights: np.ndarray) -> Candidate:
        """Try `weights` with every shrinkage, and keep the one of least loss."""
        weights = weights / weights.sum()
        by_shrinkage = self._scores(np.tensordot(weights, self.products, 1))
        candidates = []
        for shrinkage, scores in zip(self.shrinkages, by_shrinkage, strict=True):
            temperature = temperature_for(scores, self.truth, len(self.codes) / shrinkage)
            losses = self.losses(Calibration(temperature).probabilities(scores))
            candidates.append(
                Candidate(weights, shrinkage, temperature, scores / temperature, losses)
            )
        return min(candidates, key=lambda candidate: candidate.losses.sum())

    def losses(self, probabilities: np.ndarray) -> np.ndarray:
        """Score the held-out items' probabilities (n_held_out, n_classes)."""
        errors = probabilities - (self.truth[:, None] == np.arange(self.n_classes))
        return np.square(errors).sum(axis=1) * balancing(self.truth)

    def guessing(self) -> np.ndarray:
        """Return the losses of calling every class equally likely."""
        possible = self.learnable[self.held_out]
        return self.losses(possible / possible.sum(axis=1, keepdims=True))

    def is_lower(self, losses: np.ndarray, others: np.ndarray, standard_errors: float) -> bool:
        """Tell whether `losses` are clearly below `others`. Items of one unit err together."""
        gains = others - losses
        if gains.sum() <= 0:
            return False
        deviations = np.bincount(self.units[self.held_out], gains - gains.mean())
        return bool(gains.sum() > standard_errors * np.linalg.norm(deviations))

    def _scores(self, products: np.ndarray) -> np.ndarray:
        scores = np.empty((len(self.shrinkages), len(self.held_out), self.n_classes))
        folds = self.folds[self.held_out]
        for fold in np.unique(folds):
            known = np.flatnonzero(self.folds != fold)
            columns = products[:, known]
            unseen = columns[self.held_out[folds == fold]]
            fitted = from_products(
                columns[known], self.codes[known], self.n_classes, self.shrinkages
            )
            scores[:, folds == fold] = [classifier.scores(unseen) for classifier in fitted]
        return scores


def balancing(codes: np.ndarray) -> np.ndarray:
    """Return a weight for each item, such that every class has the same total."""
    return 1 / np.bincount(codes)[codes]


def temperature_for(scores: np.ndarray, codes: np.ndarray, otherwise: float) -> float:
    """Calibrate held-out scores as if the classes were equally common, if there are any."""
    if not len(codes):
        return otherwise
    return Calibration.match_accuracy(scores, codes, weights=balancing(codes)).temperature
