"""What the reader of an annotation tool's export returns."""

import json
import math
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.entry import naming
from ddlearn.sources.labels.columns import TableLayout
from ddlearn.sources.labels.seconds import seconds


class Playlist(NamedTuple):
    """Files over which one clock runs, with each one's seconds or else those of all."""

    files: tuple[str, ...]
    lengths: tuple[float, ...] | None = None
    total: float = math.nan


class Annotation(NamedTuple):
    """One annotation, from a row of the layout's body. With no label, its file has none."""

    row: int
    file: str
    label: str = ""
    start: float = math.nan
    end: float = math.nan


class ExportColumns(NamedTuple):
    """Annotations as columns of shape (annotations,), each with its `Playlist` or None."""

    rows: np.ndarray
    files: np.ndarray
    labels: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    playlists: np.ndarray

    @classmethod
    def of(cls, marks: Sequence[Annotation]) -> Self:
        """Lay out annotations that were read one by one."""
        kinds = enumerate((int, object, object, float, float))
        return cls._make(
            [np.fromiter(map(itemgetter(at), marks), kind) for at, kind in kinds]
            + [np.empty(len(marks), object)]
        )


class Export(NamedTuple):
    """An export's annotations, and the columns that they use up. See `Times` for the unit."""

    layout: TableLayout
    marks: ExportColumns
    used: list[int | None]
    unit: str = "seconds"


def export_seconds(cell: str, line: int, *, may_lack: bool = False) -> float:
    """Read a time that a program wrote, with no marks between thousands. NaN stands for none."""
    try:
        time = float(cell.replace(",", "."))
    except ValueError:
        with naming(f"line {line}"):
            time = seconds(cell, "", {"."})
    if math.isinf(time) or (math.isnan(time) and not may_lack):
        raise InputError(f"line {line}: {cell!r} is not a time; export the table again")
    return time


def parsed_json(text: str, line: int) -> Any:
    """Read the JSON in a cell."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"line {line} holds damaged JSON; export the table again") from error
