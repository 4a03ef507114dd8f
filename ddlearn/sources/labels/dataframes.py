"""Parquet files and DataFrames as sheets of text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ddlearn.errors import InputError
from ddlearn.limits import check_table_size
from ddlearn.sources.labels.grids import Line, Sheet

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow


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
