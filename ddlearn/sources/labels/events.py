"""Event tables: what happens when, and where, in long recordings."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ddlearn.errors import InputError
from ddlearn.sources.entry import Entry, naming
from ddlearn.sources.labels.matching import _Index
from ddlearn.sources.labels.options import Columns
from ddlearn.sources.labels.tables import Row, read_table
from ddlearn.sources.names import some
from ddlearn.tables import write_table

if TYPE_CHECKING:
    import pandas as pd

Box = tuple[float, float, float, float]


class EventRow(NamedTuple):
    """One row of an event table.

    Attributes
    ----------
    file : str
        The id of the recording.
    label : str or None
        None where the row says that nothing happens in the recording.
    start, end : float or None
        Seconds; None for the recording's own start or end.
    box : (x, y, width, height) or None
        In displayed pixels.
    group : str or None
    where : str
        Such as "events.csv, line 7", for messages.
    """

    file: str
    label: str | None
    start: float | None
    end: float | None
    box: Box | None
    group: str | None
    where: str


def read_events(
    table: str | os.PathLike[str] | pd.DataFrame, entries: Sequence[Entry], columns: Columns
) -> tuple[list[EventRow], list[str]]:
    """Return the rows of an event table, each matched to one of the recordings, and notes."""
    if not isinstance(table, str | os.PathLike):
        with tempfile.TemporaryDirectory() as folder:
            write_table(table, path := Path(folder, "table.csv"))
            return read_events(path, entries, columns)
    read = read_table(Path(table).expanduser(), need_label=False, **columns._asdict())
    index = _Index([entry.id for entry in entries])
    events = []
    for row in read.rows:
        with naming(where := f"{read.path.name}, line {row.line}"):
            found = index.find(row.file)
            if len(found) != 1:
                raise InputError(
                    f"{row.file!r} could be any of {some(found)}; write its path"
                    if found
                    else f"{row.file!r} names no recording; correct or remove the line"
                )
            if row.segment and not row.label:
                raise InputError("has times but no label; fill it in")
            start, end = row.segment or (None, None)
            label, group = row.label or None, row.group or None
            events.append(EventRow(found[0], label, start, end, _box(row), group, where))
    return events, [note for note in read.notes if "no end time" not in note]


def _box(row: Row) -> Box | None:
    texts = row.metadata.get("box", "").strip("[]()").replace(",", " ").split() or [
        row.metadata.get(name, "") for name in ("x", "y", "width", "height")
    ]
    if not any(texts):
        return None
    try:
        x, y, width, height = map(float, texts)
    except ValueError as error:
        raise InputError("a box needs four numbers: x, y, width and height") from error
    if not (width > 0 and height > 0 and math.isfinite(x + y + width + height)):
        raise InputError("a box needs a width and a height above 0")
    return x, y, width, height
