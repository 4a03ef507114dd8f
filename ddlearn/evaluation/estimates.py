"""Means over held-out answers, and how far other data of the same kind could move them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ddlearn.evaluation.intervals import Interval, bounded_interval, unshrunk
from ddlearn.evaluation.training_sets import TrainingSets


class Estimate(NamedTuple):
    """A figure, with its error shared out. A unit is a group or a lone item.

    Attributes
    ----------
    value : float
    unit_errors : ndarray, shape (n_units,)
    trial_errors : ndarray, shape (n_trials,)
        The squares of either sum to the variance that they show.
    unit_weights : ndarray, shape (n_units,)
        Each unit's share of the figure.
    step : float
        How far one more unit could move the figure.
    """

    value: float
    unit_errors: np.ndarray
    trial_errors: np.ndarray
    unit_weights: np.ndarray
    step: float


@dataclass(frozen=True, eq=False)
class Design:
    """How the rows of a table of answers depend on each other.

    Attributes
    ----------
    units, trials : ndarray of int, shape (n_rows,)
        Numbered from 0. An item keeps its unit in every trial, so repeats add no certainty.
    training : TrainingSets
    skill : float
        Balanced accuracy on a scale where chance is 0 and no mistake is 1.
    """

    units: np.ndarray
    trials: np.ndarray
    training: TrainingSets
    skill: float

    def mean(self, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> Estimate:
        """Average ``values``, which belong to ``rows``."""
        mean = float(values.mean())
        errors = (values - mean) / len(values)
        by_unit, weights = _shared_out(errors, self.units[rows], self._n_units)
        by_trial, _ = _shared_out(errors, self.trials[rows], self._n_trials)
        return Estimate(mean, by_unit, by_trial, weights, float(weights @ weights))

    def variance(self, estimate: Estimate) -> float:
        """Return how much the figure would vary with other test items and other training items.

        Where items do not take turns at both, the luck of the training sets shows in the spread
        between trials.
        """
        between_units = np.sum(estimate.unit_errors**2) * self.training.inflation(self.skill)
        between_trials = np.sum(estimate.trial_errors**2) * self._few_trials
        return float(between_units + (1 - self.training.reuse**2) * between_trials)

    def interval(self, estimate: Estimate) -> Interval:
        """Return the 95% interval of a figure between 0 and 1."""
        return bounded_interval(estimate.value, self.variance(estimate), estimate.step)

    @cached_property
    def _n_units(self) -> int:
        return int(self.units.max()) + 1

    @cached_property
    def _n_trials(self) -> int:
        return int(self.trials.max()) + 1

    @cached_property
    def _few_trials(self) -> float:
        """Student's allowance for a variance that is estimated from few trials."""
        from scipy.special import ndtri, stdtrit

        return float(stdtrit(max(self._n_trials - 1, 1), 0.975) / ndtri(0.975)) ** 2


def average(parts: Iterable[Estimate]) -> Estimate:
    """Return the plain mean of several figures, such as the recalls of the classes."""
    count, steps, lone = 0, [], []
    value = unit_errors = trial_errors = weights = np.zeros(1)
    for part in parts:
        count += 1
        value, weights = value + part.value, weights + part.unit_weights
        unit_errors, trial_errors = unit_errors + part.unit_errors, trial_errors + part.trial_errors
        steps.append(part.step)
        if part.unit_weights.max() == 1:
            lone.append((part.unit_weights.argmax(), part.value))
    mean, weights = value.item() / count, weights / count
    # A class that was tested on one unit shows no spread of its own, so the other classes stand in.
    for unit, own in lone:
        unit_errors[unit] += own - mean
    # One item of the rarest class moves the mean further than a typical item does.
    step = max(max(steps) / count, float(weights @ weights))
    return Estimate(mean, unit_errors / count, trial_errors / count, weights, step)


def _shared_out(errors: np.ndarray, owners: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    weights = np.bincount(owners, minlength=n) / len(owners)
    return unshrunk(np.bincount(owners, errors, minlength=n), weights), weights
