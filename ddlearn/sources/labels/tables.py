"""Label tables: a file of labels, groups and times to checked rows."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ddlearn.errors import InputError
from ddlearn.sources.entry import naming
from ddlearn.sources.labels.columns import Layout, find_layout, unclear, words
from ddlearn.sources.labels.grids import is_workbook, names_a_file, read_grids
from ddlearn.sources.labels.segments import Segment, read_segments, time_columns
from ddlearn.sources.names import composed, loosely, some

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation", ""), ""),
}
_SHARED_ORIGIN = re.compile(
    "(patient|subject|subj|participant|person|actor|signer|animal|mouse|donor|camera|cam|device|"
    "scanner|site|hospital|cent(er|re)|location|scene|source|session|study|batch|group)s?(id)?"
)


class Row(NamedTuple):
    """One line of a table. ``label``, ``group`` and ``split`` are empty where it gives none."""

    line: int
    file: str
    label: str
    group: str
    split: str
    segment: Segment | None
    metadata: dict[str, str]


class Table(NamedTuple):
    """A table's rows, with what was guessed in reading them.

    Attributes
    ----------
    path : Path
    rows : list of Row
    notes : list of str
    has_time_unit : bool
        Whether the headings of the times state a unit.
    if_header : str or None
        Where the first row may be a header that we do not know, what to say if it names no item.
    """

    path: Path
    rows: list[Row]
    notes: list[str]
    has_time_unit: bool
    if_header: str | None


def read_table(
    path: Path,
    *,
    file_column: str | int | None = None,
    label_column: str | int | None = None,
    group_column: str | int | None = None,
    start_column: str | int | None = None,
    end_column: str | int | None = None,
    time_unit: str | None = None,
    encoding: str | None = None,
    need_label: bool = True,
) -> Table:
    """Read a table. Every value but the times stays text, so ``NA`` and ``007`` survive.

    Without ``need_label``, labels may be blank, and groups will do instead of them.
    """
    given = {"file": file_column, "label": label_column, "group": group_column}
    given |= {"start": start_column, "end": end_column}
    named = {role: composed(str(name).strip()) for role, name in given.items() if name is not None}
    notes: list[str] = []
    with naming(path):
        grids = read_grids(path, encoding, notes)
        layout = find_layout(grids, named, are_sheets=is_workbook(path), need_label=need_label)
        if not layout.body:
            raise InputError("has a header but no rows; add one row per file")
        first = layout.body[0][1]
        if need_label and "label" not in layout.places:
            raise InputError(unclear(first, named))
        layout = _squared(layout)
        times = time_columns(layout, notes, time_unit)
        used = [at for role, at in layout.places.items() if role != "group" or role not in named]
        others = _other_columns(layout, [*used, *(column.at for column in times.values())])
        rows = list(_rows(layout, read_segments(layout, times, notes), others, need_label))
        for column in ("label", "group"):
            _check_spelling(rows, column)
    may_be_header = layout.header_line is None and not names_a_file(rows[0].file)
    if_header = f"line {rows[0].line} names no item, and {unclear(first, named)}"
    return Table(
        path,
        rows,
        [f"{path.name}: {note}" for note in [*notes, *_advice(layout, others)]],
        has_time_unit=all(column.unit for column in times.values()),
        if_header=if_header if may_be_header else None,
    )


def _squared(layout: Layout) -> Layout:
    """Give every line as many cells as the header."""
    width = len(layout.header)
    for line, cells in layout.body:
        if any(cells[width:]):
            raise InputError(
                f"line {line} has more cells than the header; put quotes around any value that "
                "holds the delimiter"
            )
    return layout._replace(body=[(at, (cells + [""] * width)[:width]) for at, cells in layout.body])


def _other_columns(layout: Layout, used: list[int]) -> dict[str, int]:
    others: dict[str, int] = {}
    for at, heading in enumerate(layout.header):
        name = heading if layout.header_line else f"column {heading}"
        if heading and at not in used and any(cells[at] for _, cells in layout.body):
            others[f"{name} (column {at + 1})" if name in others else name] = at
    return others


def _rows(
    layout: Layout, segments: list[Segment | None], others: dict[str, int], need_label: bool
) -> Iterator[Row]:
    for (line, cells), segment in zip(layout.body, segments, strict=True):
        file, label, group, split = values = [
            cells[layout.places[role]] if role in layout.places else ""
            for role in ("file", "label", "group", "split")
        ]
        if any("\n" in value for value in values):
            raise InputError(f"line {line} ends a value of several lines; check the quotes above")
        if not file or (need_label and not label):
            raise InputError(
                f"line {line} ({some(filter(None, cells))}) has no "
                f"{'label' if file else 'file'}; fill it in or remove the line"
            )
        if split.casefold() not in _SPLITS:
            raise InputError(f"line {line} has the split {split!r}; write train, test or val")
        metadata = {name: cells[at] for name, at in others.items()}
        yield Row(line, file, label, group, _SPLITS[split.casefold()], segment, metadata)


def _advice(layout: Layout, others: dict[str, int]) -> Iterator[str]:
    """Name the columns that the user may have expected us to use."""
    unused = [name for name, at in others.items() if at not in layout.places.values()]
    if unused and "label" not in layout.places:
        yield f"no labels are read; if one of {some(unused)} holds them, give --label-column NAME"
    if "group" in layout.places:
        return
    for name in unused:
        if any(map(_SHARED_ORIGIN.fullmatch, words(name))):
            yield (
                f"the column {name!r} is not used for groups, so items that share it can lie on "
                f"both sides of a split; to prevent that, give --group-column {shlex.quote(name)}"
            )


def _check_spelling(rows: list[Row], column: str) -> None:
    """Refuse ``Fire`` beside ``fire``: one class or two, only the user knows."""
    first: dict[str, Row] = {}
    for row in rows:
        value = getattr(row, column)
        earlier = first.setdefault(loosely(value), row)
        if getattr(earlier, column) != value:
            raise InputError(
                f"the {column}s {getattr(earlier, column)!r} (line {earlier.line}) and {value!r} "
                f"(line {row.line}) differ only in letter case or spacing; spell them one way"
            )
