"""What an evaluation recorded, and the figures that follow from it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ddlearn.display import as_json, name_some
from ddlearn.errors import InputError
from ddlearn.evaluation.groups import GroupLevel, score_groups
from ddlearn.evaluation.heldout import ClassScore, HeldOut, PooledScores
from ddlearn.evaluation.scores import Score, ThresholdScore, rarest, score_threshold
from ddlearn.evaluation.training_sets import TrainingSets
from ddlearn.evaluation.trial import Trial
from ddlearn.evaluation.wording import Wording

if TYPE_CHECKING:
    import pandas as pd

_THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)


class GroupScore(NamedTuple):
    """How many of a group's items were tested, and the share of right answers on them."""

    items: int
    accuracy: float


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """The numbers of a `Result`, which documents the attributes and adds the ways to show them."""

    method: str
    settings: dict[str, Any]
    descriptors: list[str]
    ids: np.ndarray
    labels: np.ndarray
    classes: np.ndarray
    videos: list[Any] | None
    splits: str
    trials: list[Trial]
    seconds: float
    notes: list[str]
    item_groups: list[Any] | None = None
    grouped_by: str | None = None
    wording: Wording = Wording("Result")  # noqa: RUF009 (a tuple)
    source: str | None = None
    date: str | None = None

    @property
    def accuracy(self) -> float:
        """The share of test items labelled rightly, from 0 to 1, as a mean over trials."""
        return float(np.mean([trial.accuracy for trial in self.trials]))

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the tested classes' accuracies, as a mean over trials."""
        return float(np.mean([trial.balanced_accuracy for trial in self.trials]))

    @property
    def video_accuracy(self) -> float | None:
        """The share of videos whose clips vote rightly. None unless clips were cut from videos."""
        found = [trial.video_accuracy for trial in self.trials if trial.video_accuracy is not None]
        return float(np.mean(found)) if found else None

    @property
    def accuracy_by_video(self) -> dict[Any, float]:
        """The share of each tested video's clips labelled rightly, over all trials."""
        return {video: found.accuracy for video, found in self._by(self.videos).items()}

    @property
    def baselines(self) -> dict[str, Score]:
        """Each baseline's accuracy and balanced accuracy, as means over trials."""
        return {
            name: Score(*np.mean([t.baselines[name] for t in self.trials], axis=0).tolist())
            for name in self.trials[0].baselines
        }

    @property
    def weights(self) -> np.ndarray | None:
        """The mean learned weights: shape (n_descriptors,), or (n_classes, n_descriptors)."""
        found = [trial.weights for trial in self.trials if trial.weights is not None]
        if not found:
            return None
        return np.ma.masked_invalid(np.broadcast_arrays(*found)).mean(axis=0).filled(np.nan)

    @property
    def confusion(self) -> np.ndarray:
        """Counts over all trials, of shape (true class, predicted class)."""
        table, n = self.held_out, len(self.classes)
        return np.bincount(table.truth * n + table.predicted, minlength=n * n).reshape(n, n)

    @property
    def pooled(self) -> PooledScores:
        """Accuracy, balanced accuracy, AUC and calibration error over all held-out answers."""
        return self.held_out.pooled

    @property
    def pooled_baselines(self) -> dict[str, Score]:
        """Each baseline's accuracy and balanced accuracy over all held-out answers."""
        sizes = np.bincount(self.held_out.truth, minlength=len(self.classes))
        scores = {}
        for name in self.trials[0].baseline_hits:
            hits = np.sum([trial.baseline_hits[name] for trial in self.trials], axis=0)
            recalls = hits[sizes > 0] / sizes[sizes > 0]
            scores[name] = Score(float(hits.sum() / sizes.sum()), float(recalls.mean()))
        return scores

    @property
    def per_class(self) -> dict[Any, ClassScore]:
        """Each class's recall, specificity, precision and AUC over all held-out answers."""
        return dict(zip(self.classes.tolist(), self.held_out.per_class, strict=True))

    @property
    def groups(self) -> int | None:
        """How many groups the items lie in. None if they have none."""
        return None if self.item_groups is None else len(set(self.item_groups) - {None})

    @property
    def per_group(self) -> dict[Any, GroupScore]:
        """Each tested group's size and accuracy, over all trials."""
        return self._by(self.item_groups)

    @cached_property
    def group_level(self) -> GroupLevel | None:
        """One answer for each group whose items share a label, and the figures over those groups.

        None without such groups in at least two classes.
        """
        if self.item_groups is None:
            return None
        return score_groups(self.held_out, self.item_groups, self.labels, self.classes)

    def thresholds(self, label: Any = None) -> dict[float, ThresholdScore]:
        """Score a class as if it were the answer whenever its probability reached a threshold.

        Parameters
        ----------
        label : optional
            By default the class with the fewest items, or the last such in sorted order.

        Returns
        -------
        dict of float to ThresholdScore
            For thresholds from 0.02 to 0.98. Empty if the method gives no probabilities.
        """
        table, known = self.held_out, self.classes.tolist()
        label = rarest(self.labels) if label is None else label
        if label not in known:
            raise InputError(f"{label!r} is not one of the classes, which are {name_some(known)}.")
        if table.probabilities is None:
            return {}
        code = known.index(label)
        actual, chances = table.truth == code, table.probabilities[:, code]
        return {least: score_threshold(actual, chances >= least) for least in _THRESHOLDS}

    @property
    def predictions(self) -> pd.DataFrame:
        """A row for each test item of each trial.

        The columns are ``id``, ``trial`` (an index into `trials`), ``group``, ``label``,
        ``predicted``, and each class's probability as ``p_<label>``.
        """
        import pandas as pd

        table = self.held_out
        columns = {
            "id": self.ids[table.items].tolist(),
            "trial": table.trials,
            "group": [self.item_groups[i] if self.item_groups else None for i in table.items],
            "label": self.classes[table.truth],
            "predicted": self.classes[table.predicted],
        }
        if table.probabilities is not None:
            names = [f"p_{label}" for label in self.classes]
            columns |= dict(zip(names, table.probabilities.T, strict=True))
        return pd.DataFrame(columns)

    @cached_property
    def held_out(self) -> HeldOut:
        """The `predictions` as arrays, from which the pooled figures are computed."""
        items = np.concatenate([trial.test for trial in self.trials])
        known = [trial.probabilities for trial in self.trials if trial.probabilities is not None]
        codes = np.searchsorted(self.classes, self.labels)
        return HeldOut(
            items=items,
            trials=np.repeat(np.arange(len(self.trials)), [len(t.test) for t in self.trials]),
            units=self._units(items),
            truth=codes[items],
            predicted=np.searchsorted(
                self.classes, np.concatenate([trial.predicted for trial in self.trials])
            ),
            probabilities=np.concatenate(known) if len(known) == len(self.trials) else None,
            n_classes=len(self.classes),
            training=TrainingSets.of([(t.train, t.test) for t in self.trials], codes),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the figures and settings as JSON values."""
        thresholds = self.thresholds() if len(self.classes) == 2 else {}
        return as_json(
            {
                "accuracy": self.accuracy,
                "balanced_accuracy": self.balanced_accuracy,
                "pooled": self.pooled._asdict(),
                "pooled_baselines": {k: v._asdict() for k, v in self.pooled_baselines.items()},
                "per_class": {label: found._asdict() for label, found in self.per_class.items()},
                "groups": self.groups,
                "per_group": {group: found._asdict() for group, found in self.per_group.items()},
                "group_level": self.group_level and self.group_level.to_dict(),
                "thresholds": [
                    {"label": rarest(self.labels), "threshold": least, **found._asdict()}
                    for least, found in thresholds.items()
                ],
                "video_accuracy": self.video_accuracy,
                "baselines": {name: found._asdict() for name, found in self.baselines.items()},
                "method": self.method,
                "settings": self.settings,
                "descriptors": self.descriptors,
                "weights": self.weights,
                "splits": self.splits,
                "items": len(self.ids),
                "classes": self.classes,
                "confusion": self.confusion,
                "accuracy_by_video": self.accuracy_by_video,
                "trials": [trial.to_dict() for trial in self.trials],
                "seconds": self.seconds,
                "notes": self.notes,
            }
        )

    def _units(self, items: np.ndarray) -> np.ndarray:
        """Number each item's group, or else its video, or else itself, in order of name."""
        tested, rows = np.unique(items, return_inverse=True)
        names = [
            f"group {self.item_groups[i]}"
            if self.item_groups and self.item_groups[i] is not None
            else f"item {self.videos[i] if self.videos else self.ids[i]}"
            for i in tested.tolist()
        ]
        return np.unique(names, return_inverse=True)[1][rows]

    def _by(self, owners: list[Any] | None) -> dict[Any, GroupScore]:
        """Score the items of each owner, such as a group or a video."""
        if owners is None:
            return {}
        table = self.held_out
        tested, right = np.bincount(table.items), np.bincount(table.items, table.right)
        members = defaultdict(list)
        for item in np.flatnonzero(tested).tolist():
            members[owners[item]].append(item)
        return {
            owner: GroupScore(len(items), float(right[items].sum() / tested[items].sum()))
            for owner, items in sorted(members.items(), key=lambda pair: str(pair[0]))
            if owner is not None
        }
