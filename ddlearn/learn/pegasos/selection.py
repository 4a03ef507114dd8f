"""Choosing λ and the classifier by cross-validation inside the training set."""

from collections.abc import Sequence

import numpy as np

from ddlearn.learn.pegasos.pairs import MatrixPairs
from ddlearn.learn.pegasos.training import Trainer

REGULARIZATIONS = (0.05, 0.005, 0.5)
"""The values of λ that "auto" tries, the paper's first."""

_FOLDS = 3
_SVM_CLASS_SIZE = 10


def classifiers_to_try(codes: np.ndarray) -> list[str]:
    """Return kNN and the SVM, the likelier winner first: a margin needs several items a side."""
    class_size = np.median(np.bincount(codes))
    if class_size < _FOLDS:  # the folds would train on single items
        return ["knn"]
    return ["svm", "knn"] if class_size >= _SVM_CLASS_SIZE else ["knn", "svm"]


def deal_folds(codes: np.ndarray, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each item a fold (n,), keeping units whole and spreading each class's units evenly."""
    fold_of_unit = np.full(units.max() + 1, -1)
    n_dealt = 0
    for code in np.unique(codes):
        own = np.unique(units[codes == code])
        fresh = rng.permutation(own[fold_of_unit[own] < 0])
        fold_of_unit[fresh] = (n_dealt + np.arange(len(fresh))) % _FOLDS
        n_dealt += len(fresh)
    return fold_of_unit[units]


def select(
    trainer: Trainer,
    pairs: MatrixPairs,
    active: np.ndarray,
    regularizations: Sequence[float],
    classifiers: Sequence[str],
    rng: np.random.Generator,
) -> tuple[float, str]:
    """Choose λ and a classifier. The first of each stands unless others are clearly better.

    A few clips per class cannot tell close candidates apart, so a challenger must win more
    held-out items than it loses by over one standard error.
    """
    candidates = [(value, kind) for value in regularizations for kind in classifiers]
    if len(candidates) == 1:
        return candidates[0]
    correct = np.zeros((len(candidates), len(pairs.codes)), int)
    folds = deal_folds(pairs.codes, pairs.units, rng)
    for fold in np.unique(folds):
        # A class that lies wholly in this fold stays in training, untested.
        held = (folds == fold) & np.isin(pairs.codes, pairs.codes[folds != fold])
        train, test = np.flatnonzero(~held), np.flatnonzero(held)
        inner = MatrixPairs(_part(pairs, train, train), pairs.codes[train], pairs.units[train])
        if len(test) == 0 or not _can_learn(inner, trainer.per_class):
            continue
        queries, sets = _part(pairs, test, train), trainer.sets(inner, active)
        for value in regularizations:
            weights, _ = trainer.weights(inner, sets, active, value, rng)
            for kind in classifiers:
                predicted = trainer.classifier(kind, inner, weights).proba(queries).argmax(axis=1)
                correct[candidates.index((value, kind)), test] = predicted == pairs.codes[test]
    changes = correct - correct[0]
    clear_gains = changes.sum(axis=1) - np.sqrt(np.abs(changes).sum(axis=1))
    return candidates[int(clear_gains.argmax())]


def _part(pairs: MatrixPairs, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return pairs.distances.take(rows, axis=0).take(columns, axis=1)


def _can_learn(pairs: MatrixPairs, every_class: bool) -> bool:
    has_classmate = pairs.classmates().sizes(1 / pairs.scales) > 0
    return bool(has_classmate.all() if every_class else has_classmate.any())
