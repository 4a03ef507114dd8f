"""Scores of one trial's predictions. Labels here are indices into the sorted classes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Score(NamedTuple):
    """The share of right answers, and its mean over the classes that were tested."""

    accuracy: float
    balanced_accuracy: float


class ThresholdScore(NamedTuple):
    """One class at one threshold. The counts are of answers, and None marks a share of nothing."""

    found: int
    missed: int
    false_alarms: int
    recall: float | None
    specificity: float | None
    precision: float | None


def score(truth: np.ndarray, predicted: np.ndarray) -> Score:
    """Score predictions of shape (n,)."""
    right, sizes = truth == predicted, np.bincount(truth)
    recalls = np.bincount(truth, right)[sizes > 0] / sizes[sizes > 0]
    return Score(float(right.mean()), float(recalls.mean()))


def score_threshold(actual: np.ndarray, claimed: np.ndarray) -> ThresholdScore:
    """Score where a class was claimed against where it was. Both are bool, of shape (n,)."""
    rejected, false_alarms, missed, found = np.bincount(2 * actual + claimed, minlength=4).tolist()
    pairs = (found, missed), (rejected, false_alarms), (found, false_alarms)
    shares = [right / (right + wrong) if right + wrong else None for right, wrong in pairs]
    return ThresholdScore(found, missed, false_alarms, *shares)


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
