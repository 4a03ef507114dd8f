"""Training pairs from a full matrix of distances."""

from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from ddlearn.learn.pegasos.constraints import ListedSets, NearestSets, Sets, SpanSets
from ddlearn.learn.pegasos.nearest import shortlist

SHORTLIST = 64
"""Candidates kept for each anchor beyond the k wanted, where keeping all would be too slow."""

_ROWS = 256


class Pairs(Protocol):
    """What training needs of the distances. `codes` holds each anchor's class."""

    codes: np.ndarray
    scales: np.ndarray

    def classmates(self) -> Sets:
        """The anchor's class, less its own unit."""

    def nearest_classmates(self, k: np.ndarray, active: np.ndarray) -> Sets:
        """The nearest of those; `k` has one entry per class."""

    def others(self) -> Sets:
        """The other classes."""


def units_of(codes: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Number the units (n,) within which items are too alike to vouch for each other.

    A unit is a group. Without groups, or in a class that has only one, it is a single item.
    """
    alone = np.arange(len(codes))
    if groups is None:
        return alone
    n_groups = np.bincount(np.unique(np.stack([codes, groups]), axis=1)[0])
    return np.where(n_groups[codes] > 1, groups, groups.max() + 1 + alone)


def normaliser(tables: Iterable[np.ndarray]) -> np.ndarray:
    """Return μ + 3σ (d,) over tables of shape (n_pairs, d), or 1 where every distance is 0."""
    count, total, squares = 0, np.zeros(1), np.zeros(1)
    for table in tables:
        values = table.astype(np.float64)
        count += len(values)
        total = total + np.ones(len(values)) @ values
        squares = squares + np.einsum("pf,pf->f", values, values)
    mean = total / count
    scales = mean + 3 * np.sqrt(np.maximum(squares / count - mean**2, 0))
    return np.where(scales > 0, scales, 1.0)


def matrix_normaliser(distances: np.ndarray) -> np.ndarray:
    """Return μ + 3σ (d,) of distances (n, n, d), without the diagonal."""
    n, _, d = distances.shape
    flat = distances.reshape(-1, d)
    return normaliser(flat[i * (n + 1) + 1 : (i + 1) * (n + 1)] for i in range(n - 1))


class MatrixPairs:
    """Every pair of the training items. Each item is an anchor."""

    def __init__(self, distances: np.ndarray, codes: np.ndarray, units: np.ndarray) -> None:
        self.distances, self.codes, self.units = distances, codes, units
        self.scales = matrix_normaliser(distances)
        keys = codes * (units.max() + 1) + units
        self._order = np.argsort(keys, kind="stable")
        self._class_span = _spans(codes[self._order], codes)
        self._unit_span = _spans(keys[self._order], keys)

    def classmates(self) -> Sets:  # noqa: D102
        return SpanSets(self.distances, self._order, self._class_span, self._unit_span)

    def others(self) -> Sets:  # noqa: D102
        n = len(self.codes)
        everything = np.zeros(n, int), np.full(n, n)
        return SpanSets(self.distances, self._order, everything, self._class_span)

    def nearest_classmates(self, k: np.ndarray, active: np.ndarray) -> Sets:  # noqa: D102
        codes, units = self.codes, self.units
        return self._nearest(
            lambda rows: (codes[rows, None] == codes) & (units[rows, None] != units),
            k[codes],
            active,
            limit=len(codes),
        )

    def impostors(self, k: int, active: np.ndarray) -> Sets:
        """The k nearest items of the other classes."""
        codes = self.codes
        return self._nearest(
            lambda rows: codes[rows, None] != codes,
            np.full(len(codes), k),
            active,
            limit=k + SHORTLIST,
        )

    def _nearest(
        self, eligible: Callable[[slice], np.ndarray], k: np.ndarray, active: np.ndarray, limit: int
    ) -> Sets:
        parts = []
        for start in range(0, len(k), _ROWS):
            rows = slice(start, start + _ROWS)
            mask = eligible(rows)
            columns = np.flatnonzero(mask.any(axis=0))
            block, mask = self.distances[rows].take(columns, axis=1), mask.take(columns, axis=1)
            kept = shortlist(block, mask, active / self.scales, k=int(k[rows].max()), limit=limit)
            parts.append(ListedSets.where(block, kept))
        return NearestSets(ListedSets.join(parts), k)


def _spans(ordered: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.searchsorted(ordered, keys), np.searchsorted(ordered, keys, side="right")
