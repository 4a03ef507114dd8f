"""CSV, TSV and plain lists as sheets of text."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from ddlearn.errors import InputError
from ddlearn.limits import MAX_TABLE_BYTES, check_table_size
from ddlearn.sources.labels.grids import (
    HEAD_LINES,
    Line,
    Sheet,
    TextGrid,
    grid_of,
    is_tidy,
    names_a_file,
)
from ddlearn.sources.names import some
from ddlearn.tables import unguarded

_LONGEST_LINE = MAX_TABLE_BYTES // 8
_LEAST_FOR_ARROW = 2**19  # bytes: less is split sooner than Arrow and pandas are imported
_MOST_AT_ONCE = 2_500_000  # cells; line by line is slower, but needs half the memory
# A table holds too few accented letters to tell more code pages apart: given them all, detectors
# read niño as Baltic and água as Cyrillic.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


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
    if len(data) > _LONGEST_LINE and max(map(len, io.BytesIO(data))) > _LONGEST_LINE:
        raise InputError(f"has a line that passes the limit of {_LONGEST_LINE // 2**20} MiB")
    # Label Studio puts all of a video's events in one cell.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    sheets = [Sheet(partial(_split, data, d), partial(_split_at_once, data, d)) for d in "\t;|,"]
    return [*sheets, Sheet(partial(_split_at_spaces, data))]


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


def _split_at_once(data: bytes, delimiter: str) -> TextGrid | None:
    """Do as `_split` through Arrow, if below its first lines the table is long and regular."""
    if len(data) < _LEAST_FOR_ARROW:
        return None
    first = list(islice(_split(data, delimiter), HEAD_LINES + 1))
    if len(first) <= HEAD_LINES or not _is_plain(data, delimiter):
        return None
    import pyarrow
    from pyarrow import compute
    from pyarrow import csv as arrow_csv

    above, width = first[-2][0], len(first[-1][1])
    lines = np.arange(above, data.count(b"\n") + (data[-1:] != b"\n")) + 1
    top = grid_of(first[:-1])
    shape = len(top.lines) + len(lines), max(width, top.cells.shape[1])
    if not width or shape[0] * shape[1] > _MOST_AT_ONCE:
        return None
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pyarrow.BufferReader(data),
            arrow_csv.ReadOptions(use_threads=False, skip_rows=above, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
        )
    except pyarrow.ArrowInvalid:
        return None
    if len(table) != len(lines):
        return None  # a value has several lines, so the rows' line numbers are not known
    cells = np.empty(shape, object, order="F")
    cells[: len(top.lines)] = cells[:, width:] = ""
    cells[: len(top.lines), : top.cells.shape[1]] = top.cells
    for at, column in enumerate(table.columns):
        coded = column.combine_chunks().dictionary_encode()  # so that a repeated value is held once
        values = compute.utf8_trim_whitespace(coded.dictionary).to_numpy(zero_copy_only=False)
        cells[len(top.lines) :, at] = values[coded.indices.to_numpy()]
    widths = np.append(top.widths, np.full(len(lines), width))
    return TextGrid(np.append(top.lines, lines), widths, cells).filled()


def _is_plain(data: bytes, delimiter: str) -> bool:
    """Tell that no cell needs more than trimming. Arrow ignores a quote that follows a space."""
    marks = [f'{before} "'.encode() for before in (delimiter, "\n", " ")] if b'"' in data else []
    is_guarded = b"'" in data and re.search(rb"'[\s'=+@\x80-\xff-]", data)
    return not is_guarded and not any(mark in data for mark in marks) and is_tidy(data.decode())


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
