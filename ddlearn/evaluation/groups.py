"""One answer for each group whose items share a label, such as a patient or a site."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ddlearn.evaluation.heldout import ClassScore, HeldOut, PooledScores


class GroupPrediction(NamedTuple):
    """A group's class, the class of highest mean probability over its items, and that mean."""

    label: Any
    predicted: Any
    confidence: float
    items: int


class GroupLevel(NamedTuple):
    """The figures of a result, had each group been one item.

    Attributes
    ----------
    predictions : dict of group to GroupPrediction
    mixed : int
        How many tested groups have no prediction, since their items differ in label.
    pooled : PooledScores
    per_class : dict of label to ClassScore
    """

    predictions: dict[Any, GroupPrediction]
    mixed: int
    pooled: PooledScores
    per_class: dict[Any, ClassScore]

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes, with dictionaries in place of their named tuples."""
        return {
            "predictions": {group: found._asdict() for group, found in self.predictions.items()},
            "mixed": self.mixed,
            "pooled": self.pooled._asdict(),
            "per_class": {label: found._asdict() for label, found in self.per_class.items()},
        }


def score_groups(
    table: HeldOut, groups: Sequence[Any], labels: np.ndarray, classes: np.ndarray
) -> GroupLevel | None:
    """Answer for each group. ``groups`` and ``labels`` have a value for every item, tested or not.

    Returns None unless groups of a single label exist for two classes or more.
    """
    labels_of, rows_of = defaultdict(set), defaultdict(list)
    for group, label in zip(groups, labels.tolist(), strict=True):
        labels_of[group].add(label)
    for row, item in enumerate(table.items.tolist()):
        if groups[item] is not None:
            rows_of[groups[item]].append(row)
    names = sorted((group for group in rows_of if len(labels_of[group]) == 1), key=str)
    truth = table.truth[[rows_of[group][0] for group in names]]
    if len(set(truth)) < 2:
        return None

    # Without probabilities, each answer is a vote.
    votes = (
        np.eye(len(classes))[table.predicted]
        if table.probabilities is None
        else table.probabilities
    )
    means = np.array([votes[rows_of[group]].mean(axis=0) for group in names])
    each, answers = np.arange(len(names)), means.argmax(axis=1)
    merged = HeldOut(each, 0 * each, each, truth, answers, means, len(classes), table.training)
    known = classes.tolist()
    predictions = {
        group: GroupPrediction(
            known[label], known[answer], float(mean[answer]), len(set(table.items[rows_of[group]]))
        )
        for group, label, answer, mean in zip(names, truth, answers, means, strict=True)
    }
    per_class = dict(zip(known, merged.per_class, strict=True))
    return GroupLevel(predictions, len(rows_of) - len(names), merged.pooled, per_class)
