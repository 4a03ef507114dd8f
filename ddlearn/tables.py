"""Writing tables as CSV or Parquet. Text stays text, and no file is left half written."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ddlearn._atomic import atomic_path
from ddlearn.errors import InputError

# Text that already starts with apostrophes gets one more, so that the guard can be undone.
_FORMULA = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n])")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    """Undo `guarded`."""
    return text[1:] if guarded(text[1:]) == text else text


def check_output_path(path: str | PathLike[str]) -> Path:
    """Return the path of a file to write, or say why it cannot be one, before the work is done."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Make it first.")
    return target


def check_table_path(path: str | PathLike[str]) -> Path:
    """Do as `check_output_path`, and refuse any name but ``.csv`` or ``.parquet``."""
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"Cannot write a table to {path}. End its name in .csv or .parquet.")
    return check_output_path(path)


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a new path to write to, which takes the place of ``path`` if the block ends well."""
    target = check_output_path(path).resolve()
    try:
        with atomic_path(target) as partial:
            yield partial
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_table(
    table: Any, path: str | PathLike[str], *, columns: Sequence[str] | None = None
) -> None:
    """Write a table as CSV in UTF-8, or as Parquet.

    In CSV, a cell or heading that a spreadsheet would run gets a leading apostrophe, and a
    missing value is an empty cell.

    Parameters
    ----------
    table : pandas.DataFrame, or iterable of dict
        A frame's index is not written. Dicts go to CSV one at a time, without pandas.
    path : path-like
        Ends in ``.csv`` or ``.parquet``.
    columns : sequence of str, optional
        The keys to take from each dict: by default, those of the first. With them, a table of
        no rows still has its headings.
    """
    write = _write_csv if check_table_path(path).suffix.lower() == ".csv" else _write_parquet
    with replacing(path) as partial:
        write(table, columns, partial)


def _write_csv(table: Any, columns: Sequence[str] | None, path: Path) -> None:
    # A file name that is not valid Unicode is spelled out, so that the table stays UTF-8.
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        csv.writer(file).writerows(map(_cell, row) for row in _rows(table, columns))


def _write_parquet(table: Any, columns: Sequence[str] | None, path: Path) -> None:
    import pandas as pd

    if not isinstance(table, pd.DataFrame):
        headings, *rows = _rows(table, columns)
        table = pd.DataFrame(rows, columns=list(headings))
    # A column has one type, so where numbers and text mix, all become text.
    mixed = [name for name in table if pd.api.types.infer_dtype(table[name]).startswith("mixed")]
    try:
        table.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"Parquet cannot hold this table: {error}. Write it as .csv.") from error


def _rows(table: Any, columns: Sequence[str] | None) -> Iterator[Iterable[Any]]:
    """Yield the headings, then each row's values."""
    if hasattr(table, "itertuples"):
        yield table.columns
        for values, missing in zip(
            table.itertuples(index=False, name=None), table.isna().to_numpy(), strict=True
        ):
            yield [None if gap else value for value, gap in zip(values, missing, strict=True)]
        return
    records: Iterator[Mapping[str, Any]] = iter(table)
    first = next(records, None)
    yield (names := list(columns or first or ()))
    for record in chain([] if first is None else [first], records):
        yield [record.get(name) for name in names]


def _cell(value: object) -> object:
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value)
    return value if value is None or isinstance(value, int | np.integer) else guarded(str(value))
