"""Classifiers on a learned distance. Each is a few arrays, so that a model file needs no pickle.

``combination`` holds weights on raw distances: (d,) if shared, (n_classes, d) if not.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from ddlearn.learn.pegasos.nearest import combine, nearest

_CONFIDENCE_NEIGHBORS = 10
_NEIGHBOR_SHARPNESS = 8  # a neighbour 10% farther than the nearest counts about half
_SVM_SHARPNESS = 3.0
_SVM_COST = 10.0


@dataclass(frozen=True)
class Neighbors:
    """A vote of the k nearest training items; a tie goes to the nearer class."""

    codes: np.ndarray
    combination: np.ndarray
    k: int

    @property
    def needed(self) -> int:
        """How many neighbours the vote and its confidence look at."""
        return min(max(self.k, _CONFIDENCE_NEIGHBORS), len(self.codes))

    def proba(self, distances: np.ndarray) -> np.ndarray:
        """Return confidences (n, n_classes) from distances (n, n_train, d)."""
        if self.combination.ndim == 1:
            return self.vote(*nearest(distances, self.combination, self.needed))
        combined = np.einsum("qrf,rf->qr", distances, self.combination[self.codes], order="C")
        return self.vote(*nearest(combined[..., None], np.ones(1), self.needed))

    def vote(self, indices: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Return confidences (n, n_classes) from neighbours (n, needed), nearest first."""
        rows, codes = np.arange(len(indices))[:, None], self.codes[indices]
        ratios = np.divide(
            distances[:, :1], distances, out=np.ones(distances.shape), where=distances > 0
        )
        support, closest = np.zeros((2, len(indices), self.codes.max() + 1))
        np.add.at(support, (rows, codes), ratios**_NEIGHBOR_SHARPNESS)
        np.maximum.at(closest, (rows, codes), ratios)
        # Many farther neighbours can cast doubt on the nearest one, but never overrule it.
        support = np.minimum(support, support[rows, codes[:, :1]] * closest)
        scores = support / support.sum(axis=1, keepdims=True)
        if self.k > 1:
            np.add.at(scores, (rows, codes[:, : self.k]), 2)  # support never outweighs a vote
        return scores / scores.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Logistic:
    """The paper's classifiers: one per class, on the distances to that class's items."""

    codes: np.ndarray
    combination: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def fit(cls, distances: np.ndarray, codes: np.ndarray, combination: np.ndarray) -> Self:
        """Train on distances (n, n, d)."""
        n_classes = codes.max() + 1
        combination = np.broadcast_to(combination, (n_classes, distances.shape[2])).copy()
        coefficients, intercepts = np.empty(len(codes)), np.empty(n_classes)
        for code in range(n_classes):
            members = np.flatnonzero(codes == code)
            features = distances[:, members] @ combination[code]
            if len(members) > 1:  # no new item lies at distance 0: use the nearest classmate's
                own = members, np.arange(len(members))
                features[own] = np.inf
                features[own] = features[members].min(axis=1)
            center, spread = features.mean(axis=0), features.std() or 1.0
            model = LogisticRegression(max_iter=1000).fit(
                (features - center) / spread, codes == code
            )
            coefficients[members] = model.coef_[0] / spread
            intercepts[code] = model.intercept_[0] - center @ coefficients[members]
        return cls(codes, combination, coefficients, intercepts)

    def proba(self, distances: np.ndarray) -> np.ndarray:
        """Return confidences (n, n_classes) from distances (n, n_train, d)."""
        factors = self.combination[self.codes] * self.coefficients[:, None]
        terms = np.einsum("qrf,rf->qr", distances, factors)
        membership = self.codes[:, None] == np.arange(len(self.intercepts))
        return softmax(log_expit(terms @ membership + self.intercepts), axis=1)


@dataclass(frozen=True)
class Svm:
    """One-against-one SVMs on exp(−D / mean D). A class scores its worst margin over a rival.

    ``duals[i, c]`` is item i's coefficient in favour of its own class against class c.
    """

    codes: np.ndarray
    combination: np.ndarray
    duals: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def fit(cls, distances: np.ndarray, codes: np.ndarray, combination: np.ndarray) -> Self:
        """Train on distances (n, n, d)."""
        combined = combine(distances, combination)
        width = combined.mean(dtype=np.float64) or 1.0
        gram = np.add(combined, combined.T, dtype=np.float64)
        gram /= -2 * width
        model = SVC(C=_SVM_COST, kernel="precomputed").fit(np.exp(gram, out=gram), codes)

        n_classes = codes.max() + 1
        support, slots = model.support_[:, None], np.arange(n_classes - 1)
        duals = np.zeros((len(codes), n_classes))
        duals[support, slots + (slots >= codes[support])] = np.abs(model.dual_coef_.T)
        intercepts = np.zeros((n_classes, n_classes))
        sign = -1 if n_classes == 2 else 1  # scikit-learn turns a two-class problem around
        intercepts[np.triu_indices(n_classes, 1)] = sign * model.intercept_
        return cls(codes, combination / width, duals, intercepts - intercepts.T)

    def margins(self, distances: np.ndarray) -> np.ndarray:
        """Return each class's margin over each other (n, n_classes, n_classes)."""
        gram = np.exp(-combine(distances, self.combination))
        members = (self.codes == code for code in range(len(self.intercepts)))
        pull = np.stack([gram[:, own] @ self.duals[own] for own in members], axis=1)
        return pull - pull.transpose(0, 2, 1) + self.intercepts

    def proba(self, distances: np.ndarray) -> np.ndarray:
        """Return confidences (n, n_classes) from distances (n, n_train, d)."""
        rivals = ~np.eye(len(self.intercepts), dtype=bool)
        worst = [
            self.margins(part).min(axis=2, where=rivals, initial=np.inf)
            for part in np.array_split(distances, len(distances) // 256 + 1)
        ]
        return softmax(_SVM_SHARPNESS * np.concatenate(worst), axis=1)


Classifier = Neighbors | Logistic | Svm
CLASSIFIERS: dict[str, type[Classifier]] = {"knn": Neighbors, "logistic": Logistic, "svm": Svm}
