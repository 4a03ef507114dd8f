"""95% intervals for shares and rates whose observations come in groups.

Clips of one camera, or alarms in one recording, go wrong together, so an interval has to follow
the spread between groups. A few groups can agree by luck, though, and then that spread is no
guide. So each interval also allows for a group that is unlike those seen.
"""

import numpy as np
from numpy.typing import ArrayLike

Interval = tuple[float, float]

_TAIL = 0.025
# How much of the unseen group lies on the side of the end that is sought. For lone items, 1/2
# gives Jeffreys' interval, which can cover as little as 87%, and 1 gives Clopper and Pearson's.
_ADVERSE = 0.7
# How much a rate may differ between groups, as its variance over its squared mean. Before the
# counts are seen, any standard deviation up to 2.5 times the mean is as likely.
_DISPERSIONS = np.linspace(0.05, 2.55, 26) ** 2


def share_interval(successes: ArrayLike, totals: ArrayLike) -> Interval:
    """Return the 95% interval of ``sum(successes) / sum(totals)``.

    Parameters
    ----------
    successes, totals : array-like, shape (n_groups,)
        Counts or durations. Groups whose total is 0 are ignored.

    Returns
    -------
    (float, float)
        (0, 1) if there is nothing to count.

    Examples
    --------
    >>> low, high = share_interval([1] * 46 + [0] * 2, [1] * 48)
    >>> round(low, 2), round(high, 2)
    (0.87, 0.99)
    """
    successes, totals = _nonempty(successes, totals)
    if not len(totals):
        return 0.0, 1.0
    share, weights = successes.sum() / totals.sum(), totals / totals.sum()
    errors = unshrunk(weights * (successes / totals - share), weights)
    return bounded_interval(share, errors @ errors, weights @ weights)


def rate_interval(counts: ArrayLike, exposures: ArrayLike) -> Interval:
    """Return the 95% interval of ``sum(counts) / sum(exposures)``.

    Each group is taken to have a rate of its own, so the total is negative binomial. The interval
    averages over how much the rates may differ. With many groups that agree, it nears the exact
    Poisson interval. One group cannot show how they differ, and gives a very high upper end.

    Parameters
    ----------
    counts, exposures : array-like, shape (n_groups,)
        Such as false alarms, and hours. Groups with no exposure are ignored.

    Returns
    -------
    (float, float)
        In counts per unit of exposure. (0, inf) if there is no exposure.

    Examples
    --------
    >>> low, high = rate_interval([0] * 48, [0.5] * 48)
    >>> low, round(high, 2)
    (0.0, 0.17)
    """
    from scipy.optimize import brentq
    from scipy.special import fdtr

    counts, exposures = _nonempty(counts, exposures)
    if not len(exposures):
        return 0.0, np.inf
    total, weights = counts.sum(), exposures / exposures.sum()
    plausibility = _plausibility(counts, weights)
    shapes = np.maximum(1 / (_DISPERSIONS * (weights @ weights)), 0.5)

    def end(count: float, tail: float) -> float:
        """Given the dispersion, the expected total is ``count`` times an F variable."""
        log_ratio = brentq(
            lambda x: fdtr(2 * count, 2 * shapes, np.exp(x)) @ plausibility - tail, -30, 30
        )
        return float(count * np.exp(log_ratio) / exposures.sum())

    return end(total, _TAIL) if total else 0.0, end(total + 1, 1 - _TAIL)


def _plausibility(counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the probability of each of `_DISPERSIONS`, given how the counts are spread."""
    from scipy.special import gammaln, softmax

    shape, expected = 1 / _DISPERSIONS[:, None], max(counts.sum(), 1e-9) * weights
    terms = gammaln(counts + shape) - gammaln(shape) + shape * np.log(shape)
    terms -= (counts + shape) * np.log(shape + expected)
    # Cox and Reid's adjustment, for having taken the mean from the same counts.
    information = np.sum(expected * shape / (expected + shape), axis=1)
    return softmax(terms.sum(axis=1) - np.log(information) / 2)


def unshrunk(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Scale each group's part in a mean's error, so that their squares sum to its variance.

    A group with much of the weight pulls the mean towards itself, and so hides its own error.
    """
    return errors / np.sqrt(np.maximum(1 - weights, 1e-9))


def bounded_interval(estimate: float, variance: float, weight: float) -> Interval:
    """Return the 95% interval of a figure that lies between 0 and 1.

    Each end is a quantile of the beta distribution with the mean and variance that a Bayesian
    bootstrap would give, had it one more group, split between all wrong and all right.

    Parameters
    ----------
    estimate, variance : float
    weight : float
        How far one typical group could move the figure: 1 / n for n equal groups.
    """
    estimate = min(max(float(estimate), 0.0), 1.0)
    low = _lower_end(estimate, variance, weight)
    return min(low, estimate), max(1 - _lower_end(1 - estimate, variance, weight), estimate)


def _lower_end(estimate: float, variance: float, weight: float) -> float:
    from scipy.special import betaincinv

    groups, widest = 1 / weight, estimate * (1 - estimate)
    if groups * variance > widest > 0:
        groups = widest / variance
    mean = (groups * estimate + 1 - _ADVERSE) / (groups + 1)
    square = (groups * (groups * variance + estimate**2) + 1 - _ADVERSE) / (groups + 1)
    size = mean * (1 - mean) * (groups + 2) / (square - mean**2) - 1
    return float(betaincinv(mean * size, (1 - mean) * size, _TAIL))


def _nonempty(values: ArrayLike, sizes: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    values, sizes = np.asarray(values, dtype=float), np.asarray(sizes, dtype=float)
    return values[sizes > 0], sizes[sizes > 0]
