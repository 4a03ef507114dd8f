"""What it is about the trials' training sets that bears on the figures' intervals."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ddlearn.evaluation.sampling import Pair

# With this few items of a class to learn from, even a skilled method depends on which they are.
_FEW = 8


class TrainingSets(NamedTuple):
    """How training and testing relate over all trials.

    Attributes
    ----------
    reuse : float
        The share of the tested items that some other trial trained on.
    fewest : float
        How many items of the rarest class a trial trains on, on average.
    lean : float
        How far trials train on less of just the classes that they test, from 0 to 1. It is minus
        the correlation between a test item's class and that class's share in training. Holding
        out one group at a time gives 1 where each group has a single class.
    """

    reuse: float
    fewest: float
    lean: float

    @classmethod
    def of(cls, pairs: Sequence[Pair], codes: np.ndarray) -> Self:
        """Measure the splits of items whose classes are ``codes``, numbered from 0."""
        trains, tests = zip(*pairs, strict=True)
        trained, tested = (
            np.array([np.bincount(codes[side], minlength=codes.max() + 1) for side in sides])
            for sides in (trains, tests)
        )
        reuse = np.isin(np.unique(np.concatenate(tests)), np.concatenate(trains)).mean()
        return cls(float(reuse), float(trained.mean(axis=0).min()), _lean(trained, tested))

    def inflation(self, skill: float) -> float:
        """Return how much more a figure varies than if its answers were independent, from 1 to 2.

        Where items take turns to train and be tested, a chance likeness between two of them
        counts twice, once each way. That doubles the variance of a method with no ``skill``, and
        matters less as its skill nears 1. How much less was set by `benchmarks.coverage`.
        """
        return 1 + self.reuse * max(1 - max(skill, 0) ** 2, _FEW / max(self.fewest, _FEW))


def _lean(trained: np.ndarray, tested: np.ndarray) -> float:
    """Both arrays count items, and have shape (n_trials, n_classes)."""
    sizes, totals = tested.sum(axis=1), tested.sum(axis=0)
    shares = trained / trained.sum(axis=1, keepdims=True)
    shares -= np.average(shares, axis=0, weights=sizes)
    spread = np.sum(sizes @ shares**2) * (totals @ (1 - totals / totals.sum()))
    return max(float(-np.sum(tested * shares) / np.sqrt(spread)), 0.0) if spread > 1e-12 else 0.0
