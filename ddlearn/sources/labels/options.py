"""What the user may say about how to read a table."""

from typing import NamedTuple


class Columns(NamedTuple):
    """How to read a table of labels or events. A column is a heading, or a number from 1."""

    group_column: str | int | None = None
    label_column: str | int | None = None
    file_column: str | int | None = None
    encoding: str | None = None
    start_column: str | int | None = None
    end_column: str | int | None = None
    time_unit: str | None = None
