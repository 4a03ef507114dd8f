"""Scores of one trial's predictions. Labels here are indices into the sorted classes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Score(NamedTuple):
    """The share of right answers, and its mean over the classes that were tested."""

    accuracy: float
    balanced_accuracy: float


def score(truth: np.ndarray, predicted: np.ndarray) -> Score:
    """Score predictions of shape (n,)."""
    right, sizes = truth == predicted, np.bincount(truth)
    recalls = np.bincount(truth, right)[sizes > 0] / sizes[sizes > 0]
    return Score(float(right.mean()), float(recalls.mean()))


def vote_accuracy(truth: np.ndarray, predicted: np.ndarray, videos: Sequence[Any]) -> float:
    """Return the share of videos whose clips vote for the right class. A tie is wrong.

    A video whose clips differ in class counts once for each class.
    """
    ballots: dict[tuple[Any, int], Counter[int]] = defaultdict(Counter)
    for video, label, answer in zip(videos, truth.tolist(), predicted.tolist(), strict=True):
        ballots[video, label][answer] += 1
    won = [
        all(votes[label] > n for answer, n in votes.items() if answer != label)
        for (_, label), votes in ballots.items()
    ]
    return float(np.mean(won))


def rarest(labels: np.ndarray) -> Any:
    """Return the class with the fewest items, or the last such in sorted order."""
    classes, counts = np.unique(labels, return_counts=True)
    return classes.tolist()[::-1][counts[::-1].argmin()]


def mean_and_deviation(values: Sequence[float]) -> tuple[float, float | None]:
    """Return the mean over trials, and the sample standard deviation if there are several."""
    return float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else None
