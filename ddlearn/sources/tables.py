"""Label tables: CSV, TSV and xlsx files to rows of text."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ddlearn.errors import InputError
from ddlearn.sources.entry import naming
from ddlearn.sources.names import composed, some

# Each column's own name, then the others that it is known by.
_HEADINGS = {
    "file": ("file", "filename", "filepath", "path", "video", "image", "clip", "files"),
    "label": ("label", "class", "category", "classname", "labels"),
    "group": ("group", "groups"),
    "split": ("split", "subset"),
}
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation", ""), ""),
}
_HEADER_SEARCH_ROWS = 50

Grid = list[tuple[int, list[str]]]  # line number and cells


class Row(NamedTuple):
    """One line of a table. ``group`` and ``split`` are empty where it gives none."""

    line: int
    file: str
    label: str
    group: str
    split: str


def read_table(path: Path) -> list[Row]:
    """Read the rows below the header. Every value stays text, so ``NA`` and ``007`` survive."""
    with naming(path):
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise InputError("this kind of spreadsheet is not read; save it as .xlsx or CSV")
        is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
        grids = list(_sheets(path) if is_workbook else _text_grids(path))
        tables = [table for grid in grids if (table := _from_header(grid))]
        if not tables:
            first = next((cells for grid in grids for _, cells in grid), ["nothing"])
            raise InputError(
                f"no line names the columns 'file' and 'label' (the first holds {some(first)}); "
                "add that header, with 'group' and 'split' if wanted"
            )
        if is_workbook and len(tables) > 1:
            raise InputError("several sheets have 'file' and 'label' columns; keep only one")
        rows = list(_rows(tables[0]))
        if not rows:
            raise InputError("has a header but no rows; add one row per file")
        for column in ("label", "group"):
            _check_spelling(rows, column)
    return rows


def _text_grids(path: Path) -> Iterator[Grid]:
    """Yield the text split at each possible delimiter: only the right one reveals a header."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("is not UTF-8 text; save it as 'CSV UTF-8' or as .xlsx") from error
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            grid = [(reader.line_num, [_tidy(cell) for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise InputError(f"line {reader.line_num}: {error}; check its quotes") from error
        yield [(line, cells) for line, cells in grid if any(cells)]


def _sheets(path: Path) -> Iterator[Grid]:
    import openpyxl

    try:
        workbook = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError("is damaged or is not a workbook; save it again as .xlsx") from error
    for sheet in workbook.worksheets:
        grid = [(row[0].row, [_shown(cell) for cell in row]) for row in sheet.iter_rows()]
        yield [(line, cells) for line, cells in grid if any(cells)]


def _shown(cell: Any) -> str:
    """Return a cell as the spreadsheet shows it: 7 in the format 000 is 007."""
    if cell.value is None:
        return ""
    if cell.data_type == "n" and re.fullmatch("0+", cell.number_format) and cell.value % 1 == 0:
        return f"{int(cell.value):0{len(cell.number_format)}d}"
    return _tidy(str(cell.value))


def _tidy(cell: str) -> str:
    return composed(re.sub("[\u200b\ufeff]", "", cell).replace("\xa0", " ").strip())


def _from_header(grid: Grid) -> Grid:
    """Drop the title lines above the header; return nothing if there is no header."""
    for position, (_, cells) in enumerate(grid[:_HEADER_SEARCH_ROWS]):
        if {"file", "label"} <= _columns(cells).keys():
            return grid[position:]
    return []


def _columns(header: list[str]) -> dict[str, list[int]]:
    headings = [re.sub(r"[\W_]", "", cell).casefold() for cell in header]
    columns = {}
    for column, spellings in _HEADINGS.items():
        if spelling := next((known for known in spellings if known in headings), None):
            columns[column] = [at for at, heading in enumerate(headings) if heading == spelling]
    return columns


def _rows(table: Grid) -> Iterator[Row]:
    (header_line, header), *body = table
    columns = _columns(header)
    if twice := [column for column, places in columns.items() if len(places) > 1]:
        raise InputError(f"line {header_line} has two {twice[0]!r} columns; keep only one")
    for line, cells in body:
        if cells == header:
            continue  # left by joining two tables
        if any(cells[len(header) :]):
            raise InputError(
                f"line {line} has more cells than the header; put quotes around any value that "
                "holds the delimiter"
            )
        cells += [""] * len(header)
        values = {name: cells[columns[name][0]] if name in columns else "" for name in _HEADINGS}
        if any("\n" in value for value in values.values()):
            raise InputError(f"line {line} ends a value of several lines; check the quotes above")
        if not values["file"] or not values["label"]:
            raise InputError(
                f"line {line} ({some(filter(None, cells))}) has no "
                f"{'label' if values['file'] else 'file'}; fill it in or remove the line"
            )
        if values["split"].casefold() not in _SPLITS:
            raise InputError(
                f"line {line} has the split {values['split']!r}; write train, test or val"
            )
        yield Row(line, **values | {"split": _SPLITS[values["split"].casefold()]})


def _check_spelling(rows: list[Row], column: str) -> None:
    """Refuse ``Fire`` beside ``fire``: one class or two, only the user knows."""
    first: dict[str, Row] = {}
    for row in rows:
        value = getattr(row, column)
        earlier = first.setdefault(" ".join(value.casefold().split()), row)
        if getattr(earlier, column) != value:
            raise InputError(
                f"the {column}s {getattr(earlier, column)!r} (line {earlier.line}) and {value!r} "
                f"(line {row.line}) differ only in letter case or spacing; spell them one way"
            )
