"""A table once it is read: its columns, and its rows one by one."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ddlearn.sources.labels.segments import Segment
from ddlearn.sources.names import some


class Row(NamedTuple):
    """One line of a table. ``label``, ``group`` and ``split`` are empty where it gives none."""

    line: int
    file: str
    label: str
    group: str
    split: str
    segment: Segment | None
    metadata: dict[str, str]


@dataclass(frozen=True)
class Table:
    """A table's columns, each of shape (rows,), with what was noticed in reading them.

    Attributes
    ----------
    path : Path
    lines : int ndarray
    files, labels, groups, splits : ndarray of str objects
        Empty where the table gives none.
    starts, ends, unit, has_decimal_commas
        As in `Times`.
    playlists : ndarray of Playlist or None
        Where a row's times run on over several files.
    others : dict of str to ndarray
        The remaining columns, by heading.
    notes : list of str
    if_header : str or None
        Where the first row may be a header that we do not know, what to say if it names no item.
    """

    path: Path
    lines: np.ndarray
    files: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    splits: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    playlists: np.ndarray
    others: dict[str, np.ndarray]
    unit: str
    notes: list[str]
    has_decimal_commas: bool = False
    if_header: str | None = None

    def take(self, rows: np.ndarray | slice) -> Table:
        """Return some of the rows, by mask, position or slice."""
        columns: dict[str, Any] = {name: cells[rows] for name, cells in self._columns().items()}
        return replace(self, **columns, others={k: v[rows] for k, v in self.others.items()})

    def joined(self, below: Table) -> Table:
        """Return these rows, then those of another sheet."""
        columns: dict[str, Any] = {
            name: np.concatenate([cells, getattr(below, name)])
            for name, cells in self._columns().items()
        }
        others = {
            name: np.concatenate([t.others.get(name, _blank(len(t.lines))) for t in (self, below)])
            for name in self.others | below.others
        }
        return replace(self, **columns, others=others)

    def rows(self) -> list[Row]:
        """Return the rows one by one. A row from 0 with no end has no segment."""
        starts, ends = np.nan_to_num(self.starts).tolist(), optional(self.ends)
        segments = [it if it[0] or it[1] else None for it in zip(starts, ends, strict=True)]
        metadata: list[dict[str, str]] = [{} for _ in segments]
        for name, cells in self.others.items():
            for own, cell in zip(metadata, cells.tolist(), strict=True):
                own[name] = cell
        texts = (self.lines, self.files, self.labels, self.groups, self.splits)
        fields = zip(*(column.tolist() for column in texts), segments, metadata, strict=True)
        return list(map(Row._make, fields))

    def note(self, text: str, examples: Collection[object] | None = None) -> None:
        """Add a note, with some examples; none if there are no examples."""
        if examples is None:
            self.notes.append(f"{self.path.name}: {text}")
        elif len(examples):
            self.note(f"{text}: {some(examples)}")

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


def optional(values: np.ndarray) -> list[Any]:
    """Return a column as a list, with None for each NaN or empty text."""
    is_given = values.astype(bool) if values.dtype == object else ~np.isnan(values)
    return (values if is_given.all() else np.where(is_given, values, np.array(None))).tolist()


def _blank(count: int) -> np.ndarray:
    return np.full(count, "", object)
