"""Calibrating the joint learner's scores without learning its dictionary again."""

from collections.abc import Sequence

import numpy as np

from ddlearn.learn.calibration import Calibration
from ddlearn.learn.joint.top import fit_svm
from ddlearn.learn.linear.folds import deal, units_of

_FOLDS = 4


def held_out_temperature(
    blocks: Sequence[np.ndarray],
    labels: np.ndarray,
    groups: np.ndarray | None,
    *,
    cost: float,
    seed: int,
) -> float | None:
    """Cross-validate the top layer by group, and return the temperature that suits its scores.

    Parameters
    ----------
    blocks : sequence of ndarray, each of shape (items, features)
        Responses to the first words. The learned words have seen every label, so even held-out
        items would look easy to them.
    labels : ndarray of int, shape (items,)
    groups : ndarray, shape (items,), or None
    cost : float
        As in `fit_svm`.
    seed : int

    Returns
    -------
    float, or None if no class has two items
    """
    if np.bincount(labels).max() < 2:
        return None
    folds = deal(labels, units_of(labels, groups), _FOLDS, np.random.default_rng(seed))
    scores = np.full((len(labels), labels.max() + 1), np.nan)
    for fold in np.unique(folds):
        unseen = folds == fold
        classes, codes = np.unique(labels[~unseen], return_inverse=True)
        if len(classes) > 1:
            weights, intercepts = fit_svm([block[~unseen] for block in blocks], codes, cost=cost)
            features = np.hstack([block[unseen] for block in blocks])
            scores[np.ix_(unseen, classes)] = features @ weights.T + intercepts
    return Calibration.match_accuracy(scores, labels).temperature
