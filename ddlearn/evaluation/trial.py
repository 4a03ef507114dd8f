"""One trial: what a method returns, and its scores."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ddlearn.display import as_json, name_some, plain_list
from ddlearn.errors import InputError
from ddlearn.evaluation.scores import Score, score, vote_accuracy


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a method returns for one trial.

    Attributes
    ----------
    predicted : ndarray, shape (n_test,)
    baselines : dict of str to ndarray of shape (n_test,)
        What simpler classifiers predicted.
    weights : ndarray, shape (n_descriptors,) or (n_training_classes, n_descriptors), optional
    objective : ndarray, shape (n_iterations,), optional
    chosen : dict
        The settings that the method chose inside the training set.
    probabilities : ndarray, shape (n_test, n_training_classes), optional
        Columns follow the training set's sorted classes.
    """

    predicted: np.ndarray
    baselines: dict[str, np.ndarray] = field(default_factory=dict)
    weights: np.ndarray | None = None
    objective: np.ndarray | None = None
    chosen: dict[str, Any] = field(default_factory=dict)
    probabilities: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    """One split, and how the method did on it.

    Attributes
    ----------
    train, test : ndarray of int
        Indices into the result's ``ids`` and ``labels``.
    predicted : ndarray, shape (n_test,)
    accuracy, balanced_accuracy : float
    video_accuracy : float or None
        The share of test videos whose clips vote for the right class.
    baselines : dict of str to Score
    weights, objective, chosen
        As in `Outcome`. Per-class weights have a row for every class, NaN if it was not trained.
    probabilities : ndarray, shape (n_test, n_classes), or None
        A class that was not trained has probability 0.
    baseline_hits : dict of str to ndarray of shape (n_classes,)
        How many test items of each class each baseline had right.
    """

    train: np.ndarray
    test: np.ndarray
    predicted: np.ndarray
    accuracy: float
    balanced_accuracy: float
    video_accuracy: float | None
    baselines: dict[str, Score]
    weights: np.ndarray | None
    objective: np.ndarray | None
    chosen: dict[str, Any]
    probabilities: np.ndarray | None = None
    baseline_hits: dict[str, np.ndarray] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Return the sizes, scores and weights as JSON values."""
        return as_json(
            {
                "n_train": len(self.train),
                "n_test": len(self.test),
                "accuracy": self.accuracy,
                "balanced_accuracy": self.balanced_accuracy,
                "video_accuracy": self.video_accuracy,
                "baselines": {name: found._asdict() for name, found in self.baselines.items()},
                "weights": self.weights,
                "chosen": self.chosen,
            }
        )


def score_trial(
    outcome: Outcome,
    pair: tuple[np.ndarray, np.ndarray],
    classes: np.ndarray,
    codes: np.ndarray,
    videos: list[Any] | None,
) -> Trial:
    """Score an outcome. ``codes`` holds each item's index into the sorted ``classes``."""
    train, test = pair
    truth = codes[test]
    trained = np.unique(codes[train])
    answers = trained[_positions(outcome.predicted, classes[trained])]
    baselines = {
        name: trained[_positions(predicted, classes[trained])]
        for name, predicted in outcome.baselines.items()
    }
    commonest = np.bincount(codes[train]).argmax()
    baselines["majority class"] = np.full_like(truth, commonest)
    weights = outcome.weights
    if weights is not None and weights.ndim == 2:
        weights = np.full((len(classes), weights.shape[1]), np.nan)
        weights[trained] = outcome.weights
    probabilities = None
    if outcome.probabilities is not None:
        probabilities = np.zeros((len(test), len(classes)))
        probabilities[:, trained] = outcome.probabilities
    by_video = None if videos is None else vote_accuracy(truth, answers, [videos[i] for i in test])
    return Trial(
        train,
        test,
        classes[answers],
        *score(truth, answers),
        video_accuracy=by_video,
        baselines={name: score(truth, guesses) for name, guesses in baselines.items()},
        weights=weights,
        objective=outcome.objective,
        chosen=dict(outcome.chosen),
        probabilities=probabilities,
        baseline_hits={
            name: np.bincount(truth[guesses == truth], minlength=len(classes))
            for name, guesses in baselines.items()
        },
    )


def _positions(answers: Any, trained: np.ndarray) -> np.ndarray:
    """Find each answer among the trained classes, exactly: a near miss must not pass for one."""
    position = {label: index for index, label in enumerate(trained.tolist())}
    answers = plain_list(answers)
    if strays := sorted(set(answers) - position.keys(), key=str):
        raise InputError(f"The method answered {name_some(strays)}, but trained on no such class.")
    return np.array([position[answer] for answer in answers], dtype=np.intp)
