"""Text files, workbooks and Parquet files to grids of text cells."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ddlearn.errors import InputError
from ddlearn.sources.folders import is_item
from ddlearn.sources.names import composed, some
from ddlearn.tables import unguarded

Grid = list[tuple[int, list[str]]]  # line number and cells, without the empty lines

# A table holds too few accented letters to tell more code pages apart: given them all, detectors
# read niño as Baltic and água as Cyrillic.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_INVISIBLE = re.compile(r"[\x00\u200b\ufeff]|\x1b\[[\d;]*m")


def is_workbook(path: Path) -> bool:
    """Tell by its extension whether a table has sheets."""
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read_grids(path: Path, encoding: str | None, notes: list[str]) -> list[Grid]:
    """Return a workbook's sheets, or a text file split at each possible delimiter."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError("this kind of spreadsheet is not read; save it as .xlsx or CSV")
    if is_workbook(path):
        return list(_sheets(path))
    if path.suffix.lower() == ".parquet":
        return [_parquet(path)]
    text = _decoded(path.read_bytes(), encoding, notes)
    return [*(_split(text, delimiter) for delimiter in "\t;|,"), _split_at_spaces(text)]


def names_a_file(cell: str) -> bool:
    """Tell whether a cell ends in the extension of a video, an image or an array."""
    return is_item(Path(cell))


def _decoded(data: bytes, encoding: str | None, notes: list[str]) -> str:
    import chardet

    name = (
        encoding
        or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    )
    cure = "name its encoding with --encoding, or save it as 'CSV UTF-8' or as .xlsx"
    if name is None:
        raise InputError(f"does not look like text; {cure}")
    try:
        text = data.decode(name)
    except UnicodeError as error:
        raise InputError(f"is not {name} text throughout; {cure}") from error
    except LookupError as error:
        raise InputError(
            f"there is no encoding {name!r}; give --encoding a name such as utf-8 or cp1251"
        ) from error
    if not encoding and not name.lower().startswith("utf") and not text.isascii():
        words = dict.fromkeys(w for w in re.split(r'[ \t\r\n,;|"]', text) if not w.isascii())
        notes.append(
            f"not UTF-8, so guessed to be {name}, which gives {some(words, limit=3)}; if that is "
            "wrong, name the encoding with --encoding"
        )
    return text


def _split(text: str, delimiter: str) -> Grid:
    lines = io.StringIO(text.removeprefix("\ufeff"), newline=None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        return _filled((reader.line_num, map(unguarded, cells)) for cells in reader)
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}; check its quotes") from error


def _split_at_spaces(text: str) -> Grid:
    """Split lists such as ``day 1/a.mp4 fire``, in which a path runs up to its extension."""
    grid = []
    for line, content in enumerate(io.StringIO(text, newline=None), start=1):
        words = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', content)]
        if words[:1] == ["#"]:
            continue
        last = next((at for at, word in enumerate(words[:-1]) if names_a_file(word)), 0)
        grid.append((line, [" ".join(words[: last + 1]), *words[last + 1 :]]))
    return _filled(grid)


def _sheets(path: Path) -> Iterator[Grid]:
    import openpyxl

    try:
        workbook = openpyxl.load_workbook(path, data_only=True)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError("is damaged or is not a workbook; save it again as .xlsx") from error
    for sheet in workbook.worksheets:
        yield _filled((row[0].row, map(_shown, row)) for row in sheet.iter_rows())


def _shown(cell: Any) -> str:
    """Return a cell as the spreadsheet shows it: 7 in the format 000 is 007."""
    if cell.value is None:
        return ""
    if cell.data_type == "n" and re.fullmatch("0+", cell.number_format) and cell.value % 1 == 0:
        return f"{int(cell.value):0{len(cell.number_format)}d}"
    if isinstance(cell.value, datetime.time | datetime.timedelta) and "s" not in cell.number_format:
        # Whoever types 1:30 gets an hour and a half, shown and saved to CSV as 1:30.
        return re.sub(r"^(\d+:\d\d):00$", r"\1", str(cell.value))
    return str(cell.value)


def _parquet(path: Path) -> Grid:
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as file:
            table = pyarrow.parquet.ParquetFile(file).read()
    except pyarrow.ArrowException as error:
        raise InputError("is damaged or is not a Parquet file; write it again") from error
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    cells = [["" if value is None else str(value) for value in row] for row in rows]
    return _filled(enumerate([table.column_names, *cells], start=1))


def _filled(lines: Iterable[tuple[int, Iterable[str]]]) -> Grid:
    grid = [(line, [_tidy(cell) for cell in cells]) for line, cells in lines]
    return [(line, cells) for line, cells in grid if any(cells)]


def _tidy(cell: str) -> str:
    return composed(_INVISIBLE.sub("", cell).replace("\xa0", " ").strip())
