"""An xlsx workbook's visible sheets, with each cell as the spreadsheet shows it."""

from __future__ import annotations

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ddlearn.errors import InputError
from ddlearn.limits import MAX_TABLE_BYTES, MAX_TABLE_ROWS, check_table_size
from ddlearn.sources.labels.grids import Line, Sheet

if TYPE_CHECKING:
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet.worksheet import Worksheet

NOT_CALCULATED = "#NOT CALCULATED"

# openpyxl streams sheets and shared strings. Every other part becomes a tree of objects, many
# times its size.
_STREAMED = re.compile(r"worksheets/[^/]+\.xml$|sharedStrings\.xml$|calcChain|pivotCache|drawings/")
_TREE_GROWTH = 16
# While it streams, it tells none of these.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]+(\d+)"')
_ROW = re.compile(rb'<row r="(\d+)"')
_FORMULA = re.compile(
    rb' r="([A-Z]{1,3})(\d+)"([^<>]*)>\s*'  # a cell, and its attributes
    rb"<(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>)?\s*(?:<(?:\w+:)?v>([^<]*))?"  # its formula and value
)


def workbook_sheets(path: Path) -> list[Sheet]:
    """Return the sheets that are not hidden."""
    from openpyxl.reader.excel import ExcelReader

    check_table_size(size=path.stat().st_size)
    file = io.BytesIO(path.read_bytes())
    with _reading():
        parts = [
            p for p in zipfile.ZipFile(file).infolist() if p.filename.endswith(("xml", "rels"))
        ]
        weights = [1 if _STREAMED.search(part.filename) else _TREE_GROWTH for part in parts]
        check_table_size(size=sum(p.file_size * w for p, w in zip(parts, weights, strict=True)))
        reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
        reader.read()
        # Programs that cannot calculate store 0 for each formula, and ask for it to be done.
        settings = reader.archive.read(reader.parser.workbook_part_name)
        doubts_zeros = b'fullCalcOnLoad="1"' in settings
        sources = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
        sheets = []
        for sheet in reader.wb.worksheets:
            if sheet.sheet_state == "visible":
                with reader.archive.open(sources[sheet.title]) as part:
                    xml = part.read(MAX_TABLE_BYTES)
                check_table_size(rows=xml.count(b"<row"), cells=xml.count(b"</c>"))
                special = _special_cells(xml, doubts_zeros)
                sheets.append(Sheet(partial(_lines, sheet, _last_row(xml), *special)))
        return sheets


@contextmanager
def _reading() -> Iterator[None]:
    damage = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, TypeError)
    try:
        yield
    except InputError:
        raise
    except (*damage, ValueError, OSError, RuntimeError) as error:
        raise InputError("is damaged or is not a workbook; save it again as .xlsx") from error


def _special_cells(
    xml: bytes, doubts_zeros: bool
) -> tuple[dict[int, list[tuple[int, int]]], dict[int, list[int]]]:
    """Return, by row, merged cells as (column, last row), and the columns of uncalculated ones."""
    from openpyxl.utils import column_index_from_string

    merged: dict[int, list[tuple[int, int]]] = {}
    for letters, row, last in _MERGED.findall(xml):
        at = column_index_from_string(letters.decode()) - 1
        merged.setdefault(int(row), []).append((at, int(last)))
    uncalculated: dict[int, list[int]] = {}
    for letters, row, attributes, value in _FORMULA.findall(xml):
        if (not value and b't="str"' not in attributes) or (value == b"0" and doubts_zeros):
            at = column_index_from_string(letters.decode()) - 1
            uncalculated.setdefault(int(row), []).append(at)
    return merged, uncalculated


def _last_row(xml: bytes) -> int:
    """Return the last row with a value. A million more may hold nothing but a format."""
    last_value = max(xml.rfind(end) for end in (b"</v>", b"</is>", b"</f>", b"<f "))
    row = _ROW.match(xml, xml.rfind(b"<row", 0, last_value)) if last_value > 0 else None
    return min(int(row[1]), MAX_TABLE_ROWS) if row else MAX_TABLE_ROWS


def _lines(
    sheet: Worksheet,
    last_row: int,
    merged: dict[int, list[tuple[int, int]]],
    uncalculated: dict[int, list[int]],
) -> Iterator[Line]:
    """Yield the rows. A merged cell's text stands in each of its rows."""
    sheet.reset_dimensions()  # they cover every cell that ever had a format
    spanning: dict[int, tuple[int, str]] = {}
    count = 0
    with _reading():
        for number, row in enumerate(sheet.iter_rows(max_row=last_row), start=1):
            if not row:
                continue
            check_table_size(cells=(count := count + len(row)))
            cells = ["" if cell.value is None else _shown(cell) for cell in row]
            for at in uncalculated.get(number, ()):
                cells[at] = NOT_CALCULATED
            if any(cells):
                spanning = {at: span for at, span in spanning.items() if span[0] >= number}
                for at, last in merged.get(number, ()):
                    spanning[at] = last, cells[at] if at < len(cells) else ""
                for at, (_, text) in spanning.items():
                    cells += [""] * (at + 1 - len(cells))
                    cells[at] = text
                while not cells[-1]:
                    cells.pop()
                yield number, cells


def _shown(cell: ReadOnlyCell) -> str:
    """Return a cell's text: 7 in the format 000 is 007."""
    value = cell.value
    if isinstance(value, str | bool):
        return str(value)
    shape = _plain_format(cell.number_format)
    if isinstance(value, int | float):
        zeros = re.fullmatch(r"(0+)(?:\.(00))?", shape)
        if zeros and round(value, decimals := len(zeros[2] or "")) == value:
            return f"{value:0{len(shape)}.{decimals}f}"
        return str(value)
    if isinstance(value, datetime.datetime) and value.year == 1900 and not re.search("[dy]", shape):
        value -= datetime.datetime(1899, 12, 31)  # a time of over 24 hours
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if not isinstance(value, datetime.timedelta) or value.days < 0:
        return str(value)
    minutes, rest = divmod(value, datetime.timedelta(minutes=1))
    clock = f"{minutes // 60}:{minutes % 60:02}"
    # Whoever types 1:30 gets an hour and a half, shown and saved to CSV as 1:30.
    return clock + str(rest).removeprefix("0:00") if rest or "s" in shape else clock


@lru_cache(256)
def _plain_format(number_format: str) -> str:
    """Leave out a format's locale, colour and quoted text."""
    return re.sub(r'\[(?![hms]+\])[^]]*\]|"[^"]*"|\\.|;.*', "", number_format.lower())
