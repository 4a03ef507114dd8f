"""Text files, workbooks, Parquet files and DataFrames to grids of text cells."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ddlearn.errors import InputError
from ddlearn.limits import MAX_TABLE_BYTES, check_table_size
from ddlearn.sources.folders import is_item
from ddlearn.sources.names import composed, some
from ddlearn.tables import unguarded

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow

Line = tuple[int, list[str]]  # its number, and its cells

_HEAD_LINES = 200
_BATCH_LINES = 256
_LONGEST_LINE = MAX_TABLE_BYTES // 8
# A table holds too few accented letters to tell more code pages apart: given them all, detectors
# read niño as Baltic and água as Cyrillic.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_INVISIBLE = re.compile(r"[\x00\u200b\ufeff]|\x1b\[[\d;]*m")


class Grid(NamedTuple):
    """The lines of a table that are not empty.

    Attributes
    ----------
    lines : int ndarray of shape (rows,)
        Their numbers in the file.
    widths : int ndarray of shape (rows,)
        How many cells each has. Short lines are padded with "".
    cells : ndarray of str objects, of shape (rows, columns)
    """

    lines: np.ndarray
    widths: np.ndarray
    cells: np.ndarray

    def take(self, rows: np.ndarray) -> Grid:
        """Return some of the rows, by mask or position."""
        return Grid(self.lines[rows], self.widths[rows], self.cells[rows])


@dataclass
class Sheet:
    """A workbook's sheet, or one way to split a text. Only the one that is chosen is read whole."""

    lines: Callable[[], Iterable[Line]]

    @cached_property
    def head(self) -> list[Line]:
        """The first lines that are not empty."""
        filled = (line for line in self.lines() if any(line[1]))
        lines, widths, cells = (part.tolist() for part in _grid(islice(filled, _HEAD_LINES)))
        return [(n, row[:width]) for n, width, row in zip(lines, widths, cells, strict=True)]

    @cached_property
    def grid(self) -> Grid:
        """All of the lines that are not empty."""
        return _grid(self.lines())


def names_a_file(cell: str) -> bool:
    """Tell whether a cell ends in the extension of a video, an image or an array."""
    stem, _, extension = cell.rpartition(".")
    return bool(stem) and _is_known(extension)


def read_text(path: Path, encoding: str | None, notes: list[str]) -> str:
    r"""Return a file's text, with ``\n`` at the ends of lines."""
    import chardet

    with path.open("rb") as file:
        data = file.read(MAX_TABLE_BYTES + 1)
    check_table_size(size=len(data))
    name = (
        encoding
        or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"]
    )
    cure = "name its encoding with --encoding, or save it as 'CSV UTF-8' or as .xlsx"
    if name is None:
        raise InputError(f"does not look like text; {cure}")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), name).read().removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(f"is not {name} text throughout; {cure}") from error
    except LookupError as error:
        raise InputError(
            f"there is no encoding {name!r}; give --encoding a name such as utf-8 or cp1251"
        ) from error
    if not encoding and not name.lower().startswith("utf") and not text.isascii():
        words = dict.fromkeys(
            w[0] for w in re.finditer(r'[^ \t\n,;|"]+', text) if not w[0].isascii()
        )
        notes.append(
            f"not UTF-8, so guessed to be {name}, which gives {some(words, limit=3)}; if that is "
            "wrong, name the encoding with --encoding"
        )
    return text


def text_sheets(text: str) -> list[Sheet]:
    """Return a text as split at each possible delimiter, and last at spaces."""
    check_table_size(rows=text.count("\n"))
    data = text.encode()  # a StringIO would hold four bytes for each character
    if max(map(len, io.BytesIO(data)), default=0) > _LONGEST_LINE:
        raise InputError(f"has a line that passes the limit of {_LONGEST_LINE // 2**20} MiB")
    # Label Studio puts all of a video's events in one cell.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    splitters = [
        *(partial(_split, data, mark) for mark in "\t;|,"),
        partial(_split_at_spaces, data),
    ]
    return [Sheet(splitter) for splitter in splitters]


def parquet_sheet(path: Path) -> Sheet:
    """Return a Parquet file as lines, its headings being line 1."""
    import pyarrow
    from pyarrow import parquet

    try:
        with path.open("rb") as file:
            stated = parquet.read_metadata(file)
            size = sum(stated.row_group(n).total_byte_size for n in range(stated.num_row_groups))
            rows = stated.num_rows
            check_table_size(rows=rows, cells=rows * stated.num_columns, size=size)
            # As dictionaries, values that repeat are held once, as they are in the file.
            table = parquet.ParquetFile(file, read_dictionary=stated.schema.names).read()
    except pyarrow.ArrowException as error:
        raise InputError("is damaged or is not a Parquet file; write it again") from error
    columns = [
        [text for chunk in column.chunks for text in _arrow_texts(chunk)]
        for column in table.columns
    ]
    return _sheet_of(table.column_names, columns)


def frame_sheet(frame: pd.DataFrame) -> Sheet:
    """Return a DataFrame as lines, its headings being line 1. A named index is a column."""
    check_table_size(rows=len(frame), cells=frame.size)
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    columns = [column.astype(object).where(column.notna(), "") for _, column in frame.items()]
    texts = [list(map(_text, column.tolist())) for column in columns]
    return _sheet_of([str(name) for name in frame.columns], texts)


@lru_cache(1024)
def _is_known(extension: str) -> bool:
    return is_item(Path(f"name.{extension}"))


def _split(data: bytes, delimiter: str) -> Iterator[Line]:
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    may_be_guarded = b"'" in data
    try:
        for cells in reader:
            if may_be_guarded:
                cells = [unguarded(cell) if cell[:1] == "'" else cell for cell in cells]
            yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}; check its quotes") from error


def _split_at_spaces(data: bytes) -> Iterator[Line]:
    """Split lists such as ``day 1/a.mp4 fire``, in which a path runs up to its extension."""
    for line, content in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8"), start=1):
        words = content.split()
        if '"' in content:
            words = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', content)]
        if len(words) > 2 and words[0] != "#":
            last = next((at for at, word in enumerate(words[:-1]) if names_a_file(word)), 0)
            words[: last + 1] = [" ".join(words[: last + 1])]
        if words[:1] != ["#"]:
            yield line, words


def _sheet_of(header: list[str], columns: Sequence[list[str]]) -> Sheet:
    def lines() -> Iterator[Line]:
        yield 1, header
        yield from enumerate(map(list, zip(*columns, strict=True)), start=2)

    return Sheet(lines)


def _arrow_texts(values: pyarrow.Array) -> list[str]:
    if not hasattr(values, "dictionary"):
        return list(map(_text, values.to_pylist()))
    texts = [*_arrow_texts(values.dictionary), ""]
    return [texts[-1 if at is None else at] for at in values.indices.to_pylist()]


def _text(value: object) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return ",".join(map(_text, value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None or value != value else str(value)  # NaN differs from itself


def _grid(lines: Iterable[Line]) -> Grid:
    # One flat list: a list for each line would keep the garbage collector busy.
    numbers, widths, flat = [], [], []
    for number, cells in lines:
        if any(cells):
            numbers.append(number)
            widths.append(len(cells))
            flat += cells
            if len(cells) > _BATCH_LINES or not len(numbers) % _BATCH_LINES:
                check_table_size(cells=len(flat))
    shape = len(widths), max(widths, default=0)
    check_table_size(cells=shape[0] * shape[1], size=sum(map(len, flat)))
    grid = Grid(np.array(numbers, int), np.array(widths, int), np.empty(shape, object))
    grid.cells.fill("")
    grid.cells[np.arange(shape[1]) < grid.widths[:, None]] = _tidied(flat)
    is_filled = grid.cells.astype(bool).any(axis=1)
    return grid if is_filled.all() else grid.take(is_filled)


def _tidied(cells: list[str]) -> np.ndarray:
    """Take off spaces and invisible marks, and spell accents one way. Most steps are not needed."""
    whole = "\n".join(cells)
    tidy: Iterable[str] = cells
    if any(mark in whole for mark in "\x00\u200b\ufeff\x1b\xa0"):
        tidy = (_INVISIBLE.sub("", cell).replace("\xa0", " ") for cell in tidy)
    if composed(whole) != whole:
        tidy = map(composed, tidy)
    return np.fromiter(map(str.strip, tidy), object, len(cells))
