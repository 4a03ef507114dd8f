"""Recordings with their marked events, checked against their lengths and frames."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ddlearn.cells.grid import STEP_SECONDS
from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.events import Box
from ddlearn.recordings.stored import IndexedRecording
from ddlearn.sources import Entry
from ddlearn.sources.folders import file_reader
from ddlearn.sources.labels.events import EventRow, read_events
from ddlearn.sources.labels.options import Columns

WATCHED = "(watched)"
"""In a table, the label of rows that say which stretches of a recording were looked at."""

_END_LEEWAY = 1.0  # seconds: people round an event's end up
_BOX_LEEWAY = 0.02  # of the frame


class Mark(NamedTuple):
    """An event that somebody marked, in seconds and displayed pixels."""

    label: str
    start: float
    end: float
    box: Box | None = None


@dataclass(frozen=True)
class Marked:
    """A recording and what is known to happen in it.

    Attributes
    ----------
    recording : IndexedRecording
    marks : sequence of Mark
    group : str, optional
        Recordings of one group are never on both sides of a split.
    watched : sequence of (start, end), optional
        The seconds in which all that is not marked is background. By default all of them.
    """

    recording: IndexedRecording
    marks: Sequence[Mark] = ()
    group: str | None = None
    watched: Sequence[tuple[float, float]] | None = None

    def is_watched(self) -> np.ndarray:
        """Tell which steps (steps,) somebody has looked at."""
        if self.watched is None:
            return np.ones(self.recording.steps, bool)
        return self._within(self.watched)

    def is_marked(self, label: str | None = None, *, margin: float = 0.0) -> np.ndarray:
        """Tell which steps (steps,) lie within `margin` seconds of a label's marks, or of any."""
        marks = (mark for mark in self.marks if label in (None, mark.label))
        return self._within([(mark.start - margin, mark.end + margin) for mark in marks])

    def background(self, label: str | None = None, *, margin: float = 0.0) -> np.ndarray:
        """Tell which steps (steps,) were watched and are not marked."""
        return self.is_watched() & ~self.is_marked(label, margin=margin)

    def _within(self, stretches: Sequence[tuple[float, float]]) -> np.ndarray:
        middles = (np.arange(self.recording.steps) + 0.5) * STEP_SECONDS
        flags = np.zeros(len(middles), bool)
        for stretch in stretches:
            flags[slice(*np.searchsorted(middles, stretch))] = True
        return flags


def read_marks(
    table: Any, recordings: Sequence[IndexedRecording], columns: Columns, *, keep_all: bool = False
) -> tuple[list[Marked], list[str]]:
    """Return the recordings that a table names (or all) with their marks, and notes."""
    entries = [Entry(r.id, file_reader(Path(r.path or r.id))) for r in recordings]
    rows, notes = read_events(table, entries, columns)
    by_file: dict[str, list[EventRow]] = defaultdict(list)
    for row in rows:
        by_file[row.file].append(row)
    if not keep_all and (unnamed := [r.id for r in recordings if r.id not in by_file]):
        notes.append(
            f"Left out {len(unnamed):,} recordings that the table does not name: "
            f"{name_some(unnamed)}. A row with only a file's name says that nothing happens in it."
        )
    named = [r for r in recordings if keep_all or r.id in by_file]
    return [_marked(recording, by_file[recording.id], notes) for recording in named], notes


def _marked(recording: IndexedRecording, rows: list[EventRow], notes: list[str]) -> Marked:
    groups = {row.group: row.where for row in rows if row.group}
    if len(groups) > 1:
        raise InputError(
            f"{list(groups.values())[1]}: {recording.id} is in the groups "
            f"{name_some(list(groups))}; give each recording one group"
        )
    marks = (_mark(recording, row, notes) for row in rows if row.label is not None)
    in_order = sorted(dict.fromkeys(marks), key=lambda mark: mark.start)
    events = [mark for mark in in_order if mark.label != WATCHED]
    watched = [(mark.start, mark.end) for mark in in_order if mark.label == WATCHED]
    return Marked(recording, events, next(iter(groups), None), watched or None)


def _mark(recording: IndexedRecording, row: EventRow, notes: list[str]) -> Mark:
    length, start = recording.seconds, row.start or 0.0
    end = length if row.end is None else row.end
    if start >= length:
        raise InputError(
            f"{row.where}: the event starts at {start:g} s, but {recording.id} ends at "
            f"{length:g} s; correct the time, or give its unit with --time-unit"
        )
    if end > length + _END_LEEWAY:
        notes.append(
            f"{row.where}: the event ends at {end:g} s, after {recording.id} does; "
            f"it was cut at {length:g} s."
        )
    return Mark(str(row.label), start, min(end, length), _box(recording, row, notes))


def _box(recording: IndexedRecording, row: EventRow, notes: list[str]) -> Box | None:
    if row.box is None:
        return None
    frame = np.array([recording.grid.width, recording.grid.height])
    corner, size = np.reshape(row.box, (2, 2))
    near, far = np.clip([corner, corner + size], 0, frame)
    about = f"the box {Box(*row.box)} and the frame of {frame[0]} × {frame[1]} pixels"
    if (far - near < 1).any() or (size <= 1).all():
        raise InputError(
            f"{row.where}: {about} hardly overlap; give x, y, width and height in the file's pixels"
        )
    if (size - (far - near) > _BOX_LEEWAY * frame).any():
        notes.append(f"{row.where}: {about} overlap only in part; the rest was cut off.")
    return Box(*near.tolist(), *(far - near).tolist())
