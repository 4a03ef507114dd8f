"""Event tables: what happens when, and where, in long recordings."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.entry import Entry
from ddlearn.sources.labels.clocks import on_own_clocks
from ddlearn.sources.labels.columns import plain
from ddlearn.sources.labels.file_index import FileIndex
from ddlearn.sources.labels.options import Columns
from ddlearn.sources.labels.rows import Table, optional
from ddlearn.sources.labels.seconds import MISSING, decimal_marks, number
from ddlearn.sources.labels.tables import read_table
from ddlearn.sources.names import some

if TYPE_CHECKING:
    from ddlearn.sources.labels.tables import TableSource

Box = tuple[float, float, float, float]

_BOX_HEADINGS = (("x", "y", "width", "height"), ("x", "y", "w", "h"))
_WHOLE_DECIMAL = re.compile(r"-?\d+\.0")
_LIKE_A_BOX = re.compile("(b?box)?([xy]([012]|min|max)?|left|top)|bbox")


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
    table: TableSource, entries: Sequence[Entry], columns: Columns
) -> tuple[list[EventRow], list[str]]:
    """Read an event table, and match each row to a recording.

    Parameters
    ----------
    table : path or pandas.DataFrame
    entries : sequence of Entry
        The recordings. They are opened only if the table counts frames, or runs one clock over
        files whose lengths it does not give.
    columns : Columns

    Returns
    -------
    rows : list of EventRow
    notes : list of str
    """
    read = read_table(table, need_label=False, moments=True, **columns._asdict())
    index = FileIndex({entry.id: entry.reader for entry in entries})
    read, ids = on_own_clocks(read, index)
    if read.if_header and not ids[0]:
        raise InputError(f"{read.path}: {read.if_header}")
    if (is_lost := ~ids.astype(bool)).any():
        lost = dict.fromkeys(read.files[is_lost].tolist())
        others = f" (nor do {some(list(lost)[1:], limit=3)})" if len(lost) > 1 else ""
        raise InputError(
            f"{read.path}: line {read.lines[is_lost][0]}: {next(iter(lost))!r} names no recording"
            f"{others}. There are {some(index.readers, limit=3)}; correct or remove the line"
        )
    boxes = _boxes(read)
    labels = _labels(read, has_box=np.fromiter(map(bool, boxes), bool, len(boxes)))
    is_open = np.isnan(read.starts) != np.isnan(read.ends)
    read.note("lines with one time, read from the start or to the end", read.lines[is_open])
    is_moment = read.starts == read.ends
    read.note("lines that mark a moment, read as the second around it", read.lines[is_moment])
    starts, ends = np.maximum(read.starts - is_moment / 2, 0), read.ends + is_moment / 2
    if read.splits.any():
        read.note("the column of splits is not used for events")
    where = f"{read.path.name}, line "
    wheres = [f"{where}{line}" for line in read.lines.tolist()]
    times, groups = (optional(starts), optional(ends)), optional(read.groups)
    fields = zip(ids.tolist(), optional(labels), *times, boxes, groups, wheres, strict=True)
    return list(map(EventRow._make, fields)), read.notes


def _labels(table: Table, has_box: np.ndarray) -> np.ndarray:
    """Return the labels, with "" where a row says that nothing happens."""
    labels, lines = table.labels.copy(), table.lines
    is_timed = ~(np.isnan(table.starts) & np.isnan(table.ends))
    for line in lines[(is_timed | has_box) & (labels == "")]:
        raise InputError(
            f"{table.path}: line {line} marks an event but has no label; fill it in, or give "
            "--label-column"
        )
    for row in np.flatnonzero(~is_timed & ~has_box):
        if labels[row].casefold() in MISSING:  # R writes such a row as a.mp4,NA,NA,NA
            labels[row] = ""
    # pandas turns a column of whole numbers into decimals as soon as one row is blank.
    if "" in (names := set(labels.tolist())) and all(map(_WHOLE_DECIMAL.fullmatch, names - {""})):
        labels[:] = [label.removesuffix(".0") for label in labels]
    table.note(
        "lines with a label and no times mark all of their recording (to say that nothing "
        "happens, leave the label blank)",
        lines[~is_timed & (labels != "")],
    )
    return labels


def _boxes(table: Table) -> list[Box | None]:
    columns = {plain(name): cells for name, cells in table.others.items()}
    if headings := next((four for four in _BOX_HEADINGS if columns.keys() >= set(four)), None):
        values: Iterable[Sequence[str]] = zip(
            *(columns[name].tolist() for name in headings), strict=True
        )
    elif "box" in columns:
        values = (re.split(r" *[,;] *| +", cell.strip("[]() ")) for cell in columns["box"])
    else:
        table.note(
            "a box needs x, y, width and height, so these columns are not used",
            [name for name in table.others if _LIKE_A_BOX.fullmatch(plain(name))],
        )
        return [None] * len(table.lines)
    rows = list(values)
    # The times may show what the boxes do not: that 1.200 is 1200.
    marks = decimal_marks([*chain.from_iterable(rows), "0,5" * table.has_decimal_commas])
    read = cache(partial(number, marks=marks))
    boxes: list[Box | None] = []
    for line, texts in zip(table.lines.tolist(), rows, strict=True):
        try:
            boxes.append(_box(texts, read))
        except (InputError, ValueError) as error:
            raise InputError(
                f"{table.path}: line {line} has the box ({some(texts)}); write x, y, width and "
                "height as plain numbers of pixels, with a width and height above 0"
            ) from error
    return boxes


def _box(texts: Sequence[str], read: Callable[[str], float]) -> Box | None:
    if MISSING.issuperset(map(str.casefold, texts)):
        return None
    x, y, width, height = map(read, texts)
    if not (width > 0 and height > 0 and abs(x + y + width + height) < np.inf):
        raise ValueError
    return x, y, width, height
