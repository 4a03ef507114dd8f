"""Telling footage that is unlike a training set, on which a classifier's answer means little.

Each descriptor gives the distance to the nearest training item. Its logarithm is set against
those of the training items, each measured to the nearest item of another group, as a clip from a
new camera would be. The mean over descriptors is the item's novelty.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from ddlearn.checks import share
from ddlearn.errors import InputError

_MOST_REFERENCES = 512
# Squared distances below this share of a descriptor's variance are rounding error.
_LEAST_DISTANCE = 1e-4
# A few items can agree closely by chance, which must not make every other one novel.
_LEAST_SPREAD = 0.1
# In spreads. A perfect match by one descriptor, as of two still scenes, must not hush the others.
_MOST_REASSURING = -2.0


@dataclass(frozen=True, eq=False)
class NoveltyModel:
    """A sample of a training set, and how strange its own items look from other groups.

    Attributes
    ----------
    references : ndarray of float32, shape (n_references, n_features)
        At most 512 training items, less their ``mean``.
    mean : ndarray of float32, shape (n_features,)
    widths : ndarray of int, shape (n_descriptors,)
    floors, centres, spreads : ndarray, shape (n_descriptors,)
        The least squared distance that counts, and the usual value and spread of its logarithm.
    usual : ndarray, shape (n_items,)
        Evenly spaced quantiles of the training items' novelty.
    false_alarms : float
        The share of items from new groups of the same kind that should be flagged.
    """

    references: np.ndarray = field(repr=False)
    mean: np.ndarray = field(repr=False)
    widths: np.ndarray
    floors: np.ndarray = field(repr=False)
    centres: np.ndarray = field(repr=False)
    spreads: np.ndarray = field(repr=False)
    usual: np.ndarray = field(repr=False)
    false_alarms: float

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        widths: Sequence[int],
        groups: Any = None,
        *,
        noise: Sequence[float] | float = 0.0,
        false_alarms: float = 0.05,
        seed: int = 0,
    ) -> NoveltyModel:
        """Learn what is usual.

        Parameters
        ----------
        features : ndarray, shape (n, n_features)
            Of at least two items.
        widths : sequence of int
            How many of the features each descriptor has, in order.
        groups : sequence, shape (n,), optional
            An item whose group is None stands alone, as all do if there is only one group.
        noise : sequence of float, optional
            For each descriptor, the squared distance up to which items count as the same.
        false_alarms : float
        seed : int
            Chooses the items to keep, if there are too many.

        Returns
        -------
        NoveltyModel
        """
        if len(features) < 2:
            raise InputError("Telling what footage is usual takes at least two items.")
        units = _units(groups, len(features))
        kept = _spread_over(units, np.random.default_rng(seed))
        mean = np.asarray(np.mean(features, axis=0, dtype=np.float64), dtype=np.float32)
        centred = np.asarray(features, dtype=np.float32) - mean
        variances = np.array([block.var(axis=0).sum() for block in _blocks(centred, widths)])
        floors = np.maximum(_LEAST_DISTANCE * variances.astype(float), noise).clip(min=1e-12)

        barred = units[:, None] == units[kept]
        logs = np.log(np.maximum(_nearest(centred, centred[kept], widths, barred), floors))
        centres, high = np.quantile([_evened(one, units) for one in logs.T], [0.5, 0.84], axis=1)
        spreads = np.maximum(high - centres, _LEAST_SPREAD)
        usual = _evened(_combined(logs, centres, spreads), units)
        rate = share("false_alarms", false_alarms)
        return cls(centred[kept], mean, np.array(widths), floors, centres, spreads, usual, rate)

    @property
    def threshold(self) -> float:
        """The novelty above which an item is unknown."""
        if self.false_alarms == 0:
            return np.inf
        # A new item exceeds the k-th largest of n like it with probability k / (n + 1).
        rank = self.false_alarms * (len(self.usual) + 1)
        if rank >= 1:
            return float(np.quantile(self.usual, 1 - self.false_alarms, method="weibull"))
        # There are too few items for so low a rate, so go on along an exponential tail.
        return float(self.usual[-1] - max(self.usual.std(), 1) * np.log(rank))

    def with_false_alarms(self, false_alarms: float) -> NoveltyModel:
        """Return a copy with another rate of false alarms. A rate of 0 flags nothing."""
        return replace(self, false_alarms=share("false_alarms", false_alarms))

    def novelty(self, features: np.ndarray) -> np.ndarray:
        """Map features (n, n_features) to (n,): about 0 for a usual item, and more for others.

        A descriptor whose features are NaN counts as usual.
        """
        centred = np.asarray(features, dtype=np.float32) - self.mean
        distances = np.maximum(_nearest(centred, self.references, self.widths), self.floors)
        return _combined(np.log(distances), self.centres, self.spreads)

    def unknown(self, features: np.ndarray) -> np.ndarray:
        """Flag the rows of features (n, n_features) that are unlike the training set: (n,)."""
        return self.novelty(features) > self.threshold

    def get_state(self) -> dict[str, Any]:
        """Return plain arrays and numbers, from which `from_state` makes the same object."""
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> NoveltyModel:
        """Undo `get_state`. Arrays that disagree in shape are refused."""
        found = cls(**state).with_false_alarms(state["false_alarms"])
        per_descriptor = (found.widths, found.floors, found.centres, found.spreads)
        if not (
            {array.shape for array in per_descriptor} == {(found.widths.size,)}
            and found.references.shape[1:] == found.mean.shape == (found.widths.sum(),)
            and found.usual.ndim == 1
            and min(found.references.size, found.usual.size) > 0
        ):
            raise InputError("The arrays that tell unknown footage disagree in shape.")
        return found


def _units(groups: Any, n: int) -> np.ndarray:
    """Number the groups, and the items that stand alone."""
    if groups is None or len(set(groups)) == 1:
        return np.arange(n)
    names = [f"item {i}" if group is None else f"group {group}" for i, group in enumerate(groups)]
    return np.unique(names, return_inverse=True)[1]


def _spread_over(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Choose the items to keep from each group in turn, so that no small group is lost."""
    order = rng.permutation(len(units))
    taken: Counter[int] = Counter()
    turns = []
    for unit in units[order].tolist():
        turns.append(taken[unit])
        taken[unit] += 1
    return np.sort(order[np.argsort(turns, kind="stable")[:_MOST_REFERENCES]])


def _evened(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return n evenly spaced quantiles of n values, where a group counts by the root of its size.

    Its items partly repeat each other, and one large odd group must not set the threshold.
    """
    order = np.argsort(values)
    weights = np.bincount(units)[units[order]] ** -0.5
    weights /= weights.mean()
    return np.interp(np.arange(len(values)) + 0.5, weights.cumsum() - weights / 2, values[order])


def _blocks(features: np.ndarray, widths: Any) -> list[np.ndarray]:
    return np.split(features, np.cumsum(widths)[:-1], axis=1)


def _nearest(
    items: np.ndarray, references: np.ndarray, widths: Any, barred: Any = False
) -> np.ndarray:
    """Return squared distances to the nearest reference not barred: (n, n_descriptors)."""
    found = []
    for ours, theirs in zip(_blocks(items, widths), _blocks(references, widths), strict=True):
        partial = np.einsum("ij,ij->i", theirs, theirs) - 2 * (ours @ theirs.T)
        least = np.where(barred, np.inf, partial).min(axis=1)
        found.append(np.einsum("ij,ij->i", ours, ours) + least)
    return np.column_stack(found).astype(float)


def _combined(logs: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    scores = np.where(np.isnan(logs), 0, (logs - centres) / spreads)
    return np.maximum(scores, _MOST_REASSURING).mean(axis=1)
