"""The answers of all trials as one table, and the figures that come from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ddlearn.evaluation.estimates import Design, Estimate, average
from ddlearn.evaluation.intervals import Interval
from ddlearn.evaluation.scores import score
from ddlearn.evaluation.training_sets import TrainingSets

_CONFIDENCE_BINS = 10
_MARKED_LEAN = 0.2


class PooledScores(NamedTuple):
    """Figures over all held-out answers, with 95% intervals. ``interval`` is the accuracy's."""

    accuracy: float
    interval: Interval
    balanced_accuracy: float
    balanced_interval: Interval
    auc: float | None
    auc_interval: Interval | None
    calibration_error: float | None


class ClassScore(NamedTuple):
    """One class against the rest, with 95% intervals. None marks a share of nothing."""

    items: int
    recall: float | None
    recall_interval: Interval | None
    specificity: float | None
    specificity_interval: Interval | None
    precision: float | None
    precision_interval: Interval | None
    auc: float | None
    auc_interval: Interval | None


class Reliability(NamedTuple):
    """The answers in each tenth of confidence that has any: arrays of shape (n_bins,)."""

    confidence: np.ndarray
    accuracy: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A row for each test item of each trial. Classes are indices into the sorted classes.

    Attributes
    ----------
    items, trials, units, truth, predicted : ndarray of int, shape (n_rows,)
        ``units`` numbers what goes wrong together: groups, or items that have none.
    probabilities : ndarray, shape (n_rows, n_classes), or None
    n_classes : int
    training : TrainingSets
    """

    items: np.ndarray
    trials: np.ndarray
    units: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None
    n_classes: int
    training: TrainingSets

    @property
    def right(self) -> np.ndarray:
        """Whether each answer is right."""
        return self.truth == self.predicted

    @property
    def confidence(self) -> np.ndarray | None:
        """The probability given to each answer."""
        if self.probabilities is None:
            return None
        return self.probabilities[np.arange(len(self.items)), self.predicted]

    @cached_property
    def members(self) -> dict[int, np.ndarray]:
        """The rows of each class that was tested."""
        order = np.argsort(self.truth, kind="stable")
        tested, starts = np.unique(self.truth[order], return_index=True)
        return dict(zip(tested.tolist(), np.split(order, starts[1:]), strict=True))

    @cached_property
    def skill(self) -> float:
        """Balanced accuracy on a scale where chance is 0 and no mistake is 1."""
        chance = 1 / max(len(self.members), 2)
        return (score(self.truth, self.predicted).balanced_accuracy - chance) / (1 - chance)

    @property
    def handicap(self) -> float:
        """How much of a score below chance the lean of the splits can account for."""
        chance = 1 / max(len(self.members), 2)
        return min(max(-self.skill, 0) * (1 - chance), self.training.lean)

    @property
    def is_handicapped(self) -> bool:
        """Whether the splits lean markedly, and accuracy or the AUC is below chance."""
        if self.training.lean < _MARKED_LEAN:
            return False
        return self.skill < 0 or (self.pooled.auc is not None and self.pooled.auc < 0.5)

    @cached_property
    def design(self) -> Design:
        """What every interval has to allow for."""
        return Design(self.units, self.trials, self.training, self.skill)

    @cached_property
    def pooled(self) -> PooledScores:
        """The figures over all rows. The AUC is the mean over classes, each against the rest."""
        right, error = self.right, None
        recalls = (self.design.mean(right[rows], rows) for rows in self.members.values())
        auc, auc_interval = self._aucs.get(None) or (None, None)
        if (bins := self.reliability()) is not None:
            error = float(np.average(abs(bins.confidence - bins.accuracy), weights=bins.counts))
        accuracy, accuracy_interval = self._figure(self.design.mean(right))
        balanced, balanced_interval = self._figure(average(recalls))
        return PooledScores(
            accuracy,
            accuracy_interval,
            balanced,
            balanced_interval,
            auc,
            auc_interval,
            error,
        )

    @cached_property
    def per_class(self) -> list[ClassScore]:
        """Each class's figures, in order."""
        return [self._class_score(code) for code in range(self.n_classes)]

    def reliability(self) -> Reliability | None:
        """Bin the answers by their confidence. None without probabilities."""
        if (confidence := self.confidence) is None:
            return None
        edges = np.linspace(0, 1, _CONFIDENCE_BINS + 1)[1:-1]
        bins = np.unique(np.searchsorted(edges, confidence), return_inverse=True)[1]
        counts = np.bincount(bins)
        claimed, right = np.bincount(bins, confidence), np.bincount(bins, self.right)
        return Reliability(claimed / counts, right / counts, counts)

    def roc_curves(self) -> dict[int, tuple[np.ndarray, np.ndarray, float]]:
        """Return each class's false and true positive rates, and the area under them."""
        from sklearn.metrics import auc, roc_curve

        curves = {}
        if self.probabilities is not None and self._ranks:
            for code in self.members:
                alarms, recalls, _ = roc_curve(self.truth == code, self.probabilities[:, code])
                curves[code] = (alarms, recalls, float(auc(alarms, recalls)))
        return curves

    @property
    def _ranks(self) -> bool:
        return self.probabilities is not None and len(self.members) > 1

    @cached_property
    def _aucs(self) -> dict[int | None, tuple[float, Interval]]:
        """Each tested class's AUC and its interval, and under None their mean."""
        found: dict[int | None, tuple[float, Interval]] = {}

        # One at a time, since all classes' errors together are as large as the probabilities.
        def areas() -> Iterator[Estimate]:
            for code in self.members:
                found[code] = self._auc(area := self._area(code))
                yield area

        if self._ranks:
            mean = self._auc(average(areas()))
            # Of two classes, the second is the positive one, as in scikit-learn.
            found[None] = found[1] if self.n_classes == 2 else mean
        return found

    def _class_score(self, code: int) -> ClassScore:
        actual, claimed = self.truth == code, self.predicted == code
        return ClassScore(
            len(np.unique(self.items[actual])),
            *self._share(claimed, among=actual),
            *self._share(~claimed, among=~actual),
            *self._share(actual, among=claimed),
            *self._aucs.get(code, (None, None)),
        )

    def _figure(self, estimate: Estimate, handicap: float | None = None) -> tuple[float, Interval]:
        low, high = self.design.interval(estimate)
        high += self.handicap if handicap is None else handicap
        return estimate.value, (low, min(high, 1.0))

    def _auc(self, area: Estimate) -> tuple[float, Interval]:
        return self._figure(area, min(max(0.5 - area.value, 0), self.training.lean))

    def _share(self, hit: np.ndarray, *, among: np.ndarray) -> tuple[float | None, Interval | None]:
        return self._figure(self.design.mean(hit[among], among)) if among.any() else (None, None)

    def _area(self, code: int) -> Estimate:
        """Find one class's AUC against the rest.

        A row's placement is the share of the other side that it is ranked rightly against. The
        AUC is the mean placement of either side, and errs by the sum of the two means' errors
        (DeLong et al. 1988).
        """
        assert self.probabilities is not None
        positive, scores = self.truth == code, np.ascontiguousarray(self.probabilities[:, code])
        own, rest = scores[positive], scores[~positive]
        one = self.design.mean(_share_below(own, rest), positive)
        other = self.design.mean(1 - _share_below(rest, own), ~positive)
        return Estimate(
            one.value,
            one.unit_errors + other.unit_errors,
            one.trial_errors + other.trial_errors,
            (one.unit_weights + other.unit_weights) / 2,
            max(one.step, other.step),
        )


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the share of ``others`` below each value, where a tie counts half."""
    others = np.sort(others)
    return (others.searchsorted(values) + others.searchsorted(values, "right")) / (2 * len(others))
