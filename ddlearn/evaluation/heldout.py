"""The answers of all trials as one table, and the figures that come from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ddlearn.evaluation.intervals import Interval, Resampling
from ddlearn.evaluation.scores import score

_CONFIDENCE_BINS = 10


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


class _Area(NamedTuple):
    auc: float
    draws: np.ndarray
    interval: Interval


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A row for each test item of each trial. Classes are indices into the sorted classes.

    Attributes
    ----------
    items, trials, units, truth, predicted : ndarray of int, shape (n_rows,)
        ``units`` numbers what the intervals resample: groups, or items that have none.
    probabilities : ndarray, shape (n_rows, n_classes), or None
    n_classes : int
    """

    items: np.ndarray
    trials: np.ndarray
    units: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None
    n_classes: int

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

    @property
    def balancing(self) -> np.ndarray:
        """Each row's share, if every tested class is to count the same."""
        return 1 / np.bincount(self.truth)[self.truth]

    @cached_property
    def resampling(self) -> Resampling:
        """The draws behind every interval."""
        return Resampling(self.units)

    @cached_property
    def pooled(self) -> PooledScores:
        """The figures over all rows. The AUC is the mean over classes, each against the rest."""
        accuracy, balanced = score(self.truth, self.predicted)
        auc = auc_interval = error = None
        if areas := list(self._areas.values()):
            # Of two classes, the second is the positive one, as in scikit-learn.
            areas = areas[1:] if self.n_classes == 2 else areas
            auc = float(np.mean([area.auc for area in areas]))
            draws = np.mean([area.draws for area in areas], axis=0)
            auc_interval = self.resampling.around(auc, draws, self.balancing)
        if (bins := self.reliability()) is not None:
            error = float(np.average(abs(bins.confidence - bins.accuracy), weights=bins.counts))
        return PooledScores(
            accuracy,
            self.resampling.interval(self.right),
            balanced,
            self.resampling.interval(self.right, self.balancing),
            auc,
            auc_interval,
            error,
        )

    @cached_property
    def per_class(self) -> list[ClassScore]:
        """Each class's figures, in order."""
        from sklearn.metrics import multilabel_confusion_matrix

        codes = np.arange(self.n_classes)
        counts = multilabel_confusion_matrix(self.truth, self.predicted, labels=codes).tolist()
        scores = []
        for code, ((rejected, false_alarms), (missed, found)) in enumerate(counts):
            actual, claimed = self.truth == code, self.predicted == code
            area = self._areas.get(code)
            scores.append(
                ClassScore(
                    len(np.unique(self.items[actual])),
                    *self._share(found, missed, claimed, among=actual),
                    *self._share(rejected, false_alarms, ~claimed, among=~actual),
                    *self._share(found, false_alarms, actual, among=claimed),
                    *((None, None) if area is None else (area.auc, area.interval)),
                )
            )
        return scores

    def reliability(self) -> Reliability | None:
        """Bin the answers by their confidence. None without probabilities."""
        from sklearn.calibration import calibration_curve

        if (confidence := self.confidence) is None:
            return None
        confidence = confidence.clip(0, 1)
        accuracy, claimed = calibration_curve(
            self.right, confidence, n_bins=_CONFIDENCE_BINS, strategy="uniform"
        )
        edges = np.linspace(0, 1, _CONFIDENCE_BINS + 1)[1:-1]
        counts = np.bincount(np.searchsorted(edges, confidence))
        return Reliability(claimed, accuracy, counts[counts > 0])

    def roc_curves(self) -> dict[int, tuple[np.ndarray, np.ndarray, float]]:
        """Return each class's false and true positive rates, and the area under them."""
        from sklearn.metrics import roc_curve

        if self.probabilities is None:
            return {}
        curves = {}
        for code, area in self._areas.items():
            false_alarms, recalls, _ = roc_curve(self.truth == code, self.probabilities[:, code])
            curves[code] = (false_alarms, recalls, area.auc)
        return curves

    def _share(
        self, hits: int, misses: int, hit: np.ndarray, *, among: np.ndarray
    ) -> tuple[float | None, Interval | None]:
        if hits + misses == 0:
            return None, None
        return hits / (hits + misses), self.resampling.interval(hit, among)

    @cached_property
    def _areas(self) -> dict[int, _Area]:
        tested = np.unique(self.truth).tolist()
        if self.probabilities is None or len(tested) < 2:
            return {}
        return {
            code: self._area(self.truth == code, self.probabilities[:, code]) for code in tested
        }

    def _area(self, positive: np.ndarray, scores: np.ndarray) -> _Area:
        """Find an AUC, and resample it without sorting again for each draw.

        A row's placement is the share of the other side that it is ranked rightly against. The
        AUC is the mean placement of either side, and errs by the sum of the two means' errors
        (DeLong et al. 1988).
        """
        from sklearn.metrics import roc_auc_score

        auc = float(roc_auc_score(positive, scores))
        placements = np.empty(len(scores))
        placements[positive] = _share_below(scores[positive], scores[~positive])
        placements[~positive] = 1 - _share_below(scores[~positive], scores[positive])
        one, other = (self.resampling.means(placements, side) for side in (positive, ~positive))
        draws = one + other - auc
        shares = np.where(positive, 1 / positive.sum(), 1 / (~positive).sum())
        return _Area(auc, draws, self.resampling.around(auc, draws, shares))


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the share of ``others`` below each value, where a tie counts half."""
    others = np.sort(others)
    return (others.searchsorted(values) + others.searchsorted(values, "right")) / (2 * len(others))
