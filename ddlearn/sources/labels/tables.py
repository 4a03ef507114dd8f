"""A table of labels or events, from a file or a DataFrame, to checked columns."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.entry import naming
from ddlearn.sources.labels.columns import TableLayout, find_layout, unclear, words
from ddlearn.sources.labels.dataframes import frame_sheet, parquet_sheet
from ddlearn.sources.labels.exports import READERS, label_studio
from ddlearn.sources.labels.exports.marks import Export
from ddlearn.sources.labels.grids import Sheet, mapped, names_a_file
from ddlearn.sources.labels.options import Columns
from ddlearn.sources.labels.rows import Table
from ddlearn.sources.labels.texts import read_text, text_sheets
from ddlearn.sources.labels.times import TIME_UNITS, read_times
from ddlearn.sources.labels.workbooks import NOT_CALCULATED, workbook_sheets
from ddlearn.sources.names import composed, loosely, some

if TYPE_CHECKING:
    import pandas as pd

    TableSource: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_NOT_READ = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "kind of spreadsheet; save it as .xlsx or CSV"),
    ".eaf": "file of ELAN's; export it as tab-delimited text",
    ".boris": "project of BORIS; export its aggregated events as CSV",
}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation", ""), ""),
}
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # full-width ASCII
_FAILED_FORMULAS = {NOT_CALCULATED, "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"}
_SHARED_ORIGIN = re.compile(
    "(patient|subject|subj|participant|person|actor|signer|animal|mouse|donor|camera|cam|device|"
    "scanner|site|hospital|cent(er|re)|location|scene|source|session|study|batch|group)s?(id)?"
)


def read_table(
    source: TableSource, *, need_label: bool = True, moments: bool = False, **options: Any
) -> Table:
    """Read a table. Every value but the times stays text, so ``NA`` and ``007`` survive.

    Without ``need_label``, labels may be blank, and groups will do instead of them. With
    ``moments``, a row may end when it starts. The options are any of `Columns`.
    """
    columns = Columns(**options)
    if columns.time_unit not in (None, *TIME_UNITS):
        raise InputError(
            f"--time-unit must be one of {some(TIME_UNITS)}, not {columns.time_unit!r}"
        )
    is_file = isinstance(source, str | os.PathLike)
    path = Path(source).expanduser() if is_file else Path("the DataFrame")
    notes: list[str] = []
    with naming(path):
        sheets, is_text = _sheets(path, columns, notes) if is_file else (_frame(source), False)
        table = _from_export(path, sheets, is_text, columns, notes)
        if table is None:
            layout = find_layout(sheets, columns.named(), is_text=is_text, need_label=need_label)
            table = _from_layout(path, layout, columns, notes, need_label)
        elif need_label:
            table = table.take(table.labels != "")
        if not len(table.lines):
            raise InputError("; ".join(["holds no labelled stretch or file", *notes]))
        _check(table, moments)
    for note in dict.fromkeys(notes):
        table.note(note)
    return table


def _frame(source: Any) -> list[Sheet]:
    if not hasattr(source, "columns") or not hasattr(source, "iloc"):
        raise InputError(
            f"give a table's path or a pandas DataFrame, not a {type(source).__name__}"
        )
    return [frame_sheet(source)]


def _sheets(path: Path, columns: Columns, notes: list[str]) -> tuple[list[Sheet], bool]:
    """Return a file's sheets, and whether they are one text split in several ways."""
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise InputError(f"ddlearn does not read this {_NOT_READ[suffix]}")
    if suffix in (".xlsx", ".xlsm"):
        return workbook_sheets(path), False
    if suffix == ".parquet":
        return [parquet_sheet(path)], False
    text = read_text(path, columns.encoding, notes)
    if suffix == ".json":
        return [label_studio.json_sheet(text)], False
    return text_sheets(text), True


def _from_export(
    path: Path, sheets: list[Sheet], is_text: bool, columns: Columns, notes: list[str]
) -> Table | None:
    """Read the table as the export of an annotation tool, if it is one."""
    sheets = sheets[:-1] if is_text else sheets  # no tool splits at spaces
    for reader in READERS:
        found = [(sheet, header) for sheet in sheets if (header := reader.recognise(sheet.head))]
        if not found:
            continue
        if columns.named().keys() & {"start", "end"}:
            notes.append(
                f"this looks like an export of {reader.NAME}, whose own rules for times are "
                "followed only without --start-column and --end-column"
            )
            return None
        if columns.time_unit:
            notes.append(f"--time-unit is not used, since {reader.NAME} has its own")
        table = None
        for sheet, header in found[: 1 if is_text else None]:
            own = _from_marks(path, reader.read(sheet, header, columns, notes), columns, notes)
            table = own if table is None else table.joined(own)
        return table
    return None


def _from_marks(path: Path, export: Export, columns: Columns, notes: list[str]) -> Table:
    marks = export.marks
    is_kept = marks.labels.astype(bool)  # one with no label matters only if its file has no other
    marked = set(marks.files[is_kept].tolist())
    is_kept[~is_kept] = [file not in marked for file in marks.files[~is_kept]]
    rows, files, labels, starts, ends, playlists = (column[is_kept] for column in marks)
    layout = export.layout._replace(body=export.layout.body.take(rows))
    files, labels = (
        mapped(cells, lambda text: composed(text.strip())) for cells in (files, labels)
    )
    if len(rows) and not any(files):
        files[:] = f"{composed(path.stem)}.eaf"
        notes.append("names no video, so it is taken to mark the one of its own name")
    groups, splits, others = _shared_columns(layout, export.used, columns, notes)
    times = starts.round(6), ends.round(6), playlists
    return Table(
        path, layout.body.lines, files, labels, groups, splits, *times, others, export.unit, []
    )


def _from_layout(
    path: Path, layout: TableLayout, columns: Columns, notes: list[str], need_label: bool
) -> Table:
    lines, cells, places = layout.body.lines, layout.body.cells, layout.places
    unknown_header = unclear(cells[0].tolist(), columns.named())
    if need_label and "label" not in places:
        raise InputError(unknown_header)
    files, labels = layout.column(places["file"]), layout.column(places.get("label"))
    for row in np.flatnonzero(~labels.astype(bool)) if need_label else ():
        raise InputError(
            f"line {lines[row]} ({some(filter(None, cells[row]))}) has no label; fill it in or "
            "remove the line"
        )
    starts, ends, unit, used, has_commas = read_times(layout, columns.time_unit, notes)
    used += [places[role] for role in ("file", "label") if role in places]
    groups, splits, others = _shared_columns(layout, used, columns, notes)
    groups_name = _name(layout, places.get("group", 0))
    if "label" not in places and (unused := [name for name in others if name != groups_name]):
        notes.append(
            f"no labels are read; if one of {some(unused)} holds them, give --label-column NAME"
        )
    times = starts, ends, np.empty(len(lines), object)
    table = Table(path, lines, files, labels, groups, splits, *times, others, unit, [], has_commas)
    if layout.header_line is None and not names_a_file(files[0]):
        return replace(table, if_header=f"line {lines[0]} names no item, and {unknown_header}")
    return table


def _shared_columns(
    layout: TableLayout, used: Iterable[int | None], columns: Columns, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Return the groups, the splits, and the columns that are kept as text."""
    group_at, split_at = layout.places.get("group"), layout.places.get("split")
    used = [*used, split_at, group_at if columns.group_column is None else None]
    others: dict[str, np.ndarray] = {}
    for at, heading in enumerate(layout.header):
        if heading and at not in used and any(layout.column(at)):
            name = _name(layout, at)
            others[f"{name} (column {at + 1})" if name in others else name] = layout.column(at)
    if group_at is None:
        notes += _advice_on_groups(others)
    splits = layout.column(split_at)
    if split_at is not None:
        for split in dict.fromkeys(splits.tolist()):
            if split.casefold() not in _SPLITS:
                line = layout.body.lines[splits == split][0]
                raise InputError(f"line {line} has the split {split!r}; write train, test or val")
        splits = mapped(splits, lambda split: _SPLITS[split.casefold()])
    return layout.column(group_at), splits, others


def _name(layout: TableLayout, at: int) -> str:
    return layout.header[at] if layout.header_line else f"column {at + 1}"


def _advice_on_groups(others: Iterable[str]) -> Iterator[str]:
    for name in others:
        if any(map(_SHARED_ORIGIN.fullmatch, words(name))):
            yield (
                f"the column {name!r} is not used for groups, so items that share it can lie on "
                f"both sides of a split; to prevent that, give --group-column {shlex.quote(name)}"
            )


def _check(table: Table, moments: bool) -> None:
    lines = table.lines
    for role, cells in (("file", table.files), ("label", table.labels), ("group", table.groups)):
        values = cells.tolist() if role == "file" else list(dict.fromkeys(cells.tolist()))
        if "\n" in (whole := "".join(values)):
            line = next(n for n, cell in zip(lines, cells, strict=True) if "\n" in cell)
            raise InputError(f"line {line} ends a value of several lines; check the quotes above")
        for failure in sorted(_FAILED_FORMULAS.intersection(values)) if "#" in whole else ():
            raise InputError(
                f"line {lines[cells == failure][0]} has a formula with no result ({failure}) for "
                f"its {role}; open the table in a spreadsheet, correct it if need be, and save it"
            )
        if role != "file":
            _check_spelling(role, values, cells, lines)
        elif not all(values):
            raise InputError(f"line {lines[cells == ''][0]} has no file; fill it in or remove it")
    unit = "frames" if table.unit == "frames" else "s"
    starts = np.nan_to_num(table.starts)
    is_empty = (table.ends <= starts) & ~(moments & (table.ends == table.starts))
    for row in np.flatnonzero(is_empty | (starts < 0) | np.isinf(table.ends)):
        raise InputError(
            f"line {lines[row]} starts at {starts[row]:g} {unit} and ends at {table.ends[row]:g} "
            f"{unit}; " + ("start at 0 or later" if starts[row] < 0 else "put the end later")
        )


def _check_spelling(role: str, values: Iterable[str], cells: np.ndarray, lines: np.ndarray) -> None:
    """Refuse ``Fire`` beside ``fire``: one class or two, only the user knows."""
    first: dict[str, str] = {}
    for value in values:
        if (earlier := first.setdefault(loosely(value.translate(_NARROW)), value)) != value:
            raise InputError(
                f"the {role}s {earlier!r} (line {lines[cells == earlier][0]}) and {value!r} (line "
                f"{lines[cells == value][0]}) differ only in letter case, width or spacing; "
                "spell them one way"
            )
