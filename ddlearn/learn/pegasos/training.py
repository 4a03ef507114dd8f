"""From checked settings and training pairs to weights and a classifier."""

from dataclasses import dataclass

import numpy as np

from ddlearn.learn.pegasos.classifiers import Classifier, Logistic, Neighbors, Svm
from ddlearn.learn.pegasos.constraints import Rule, RuleSets, Sets, sampler
from ddlearn.learn.pegasos.pairs import MatrixPairs, Pairs
from ddlearn.learn.pegasos.solver import descend


@dataclass(frozen=True)
class Trainer:
    """The settings of `DLPegasos` that are never chosen from data, for the given `classes`."""

    classes: np.ndarray
    n_constraints: int
    n_iterations: int
    n_representatives: np.ndarray
    n_impostors: int
    representative: str | Rule
    comparative: str | Rule
    per_class: bool
    n_neighbors: int

    def representatives(self, pairs: Pairs, active: np.ndarray) -> Sets:
        """The built-in representative sets."""
        if self.representative == "all":
            return pairs.classmates()
        return pairs.nearest_classmates(self.n_representatives, active)

    def sets(self, pairs: MatrixPairs, active: np.ndarray) -> tuple[Sets, Sets]:
        """The representative and the comparative sets."""
        labels = self.classes[pairs.codes]
        near: Sets
        if callable(self.representative):
            near = RuleSets(self.representative, pairs.distances, labels)
        else:
            near = self.representatives(pairs, active)
        if callable(self.comparative):
            return near, RuleSets(self.comparative, pairs.distances, labels)
        if self.comparative == "impostors":
            return near, pairs.impostors(self.n_impostors, active)
        return near, pairs.others()

    def weights(
        self,
        pairs: Pairs,
        sets: tuple[Sets, Sets],
        active: np.ndarray,
        regularization: float,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights, (d,) or (n_classes, d), and the mean objective (T,)."""

        def learn(anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            sample = sampler(
                *sets, anchors, pairs.scales, n_constraints=self.n_constraints, rng=rng
            )
            return descend(
                sample, active, regularization=regularization, n_iterations=self.n_iterations
            )

        everyone = np.arange(len(pairs.codes))
        if not self.per_class:
            return learn(everyone)
        members = (everyone[pairs.codes == code] for code in range(len(self.classes)))
        # A class of one item has no constraint of its own, and takes the shared weights.
        weights, objectives = zip(
            *(learn(own if len(own) > 1 else everyone) for own in members), strict=True
        )
        return np.stack(weights), np.mean(objectives, axis=0)

    def classifier(self, kind: str, pairs: MatrixPairs, weights: np.ndarray) -> Classifier:
        """Train the named classifier on the learned distance."""
        if kind == "svm":
            return Svm.fit(pairs.distances, pairs.codes, weights / pairs.scales)
        if kind == "logistic":
            return Logistic.fit(pairs.distances, pairs.codes, weights / pairs.scales)
        if self.per_class:  # or the class with the smallest weights would be nearest to all
            weights = weights / weights.sum(axis=1, keepdims=True)
        return Neighbors(pairs.codes, weights / pairs.scales, self.n_neighbors)
