"""Findings as rows: for JSON, for an event table, and for a table of scores."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from ddlearn.display import plain_list
from ddlearn.events.findings import Event, Findings
from ddlearn.events.zones import Box
from ddlearn.tables import write_table

if TYPE_CHECKING:
    import pandas as pd

SCORE_COLUMNS = ("file", "time", "label", "score", "x", "y")
_BASICS = ("label", "start", "end", "confidence")
_EXTRAS = ("unknown", "distance")

Row = dict[str, Any]


def event_record(event: Event) -> Row:
    """Return an event as JSON values: the box in whole pixels, and only the extras that it has."""
    values = dict(zip(event._fields, plain_list(event), strict=True))
    values["box"] = None if event.box is None else Box(*event.box).rounded()
    return {key: x for key, x in values.items() if x is not None or key not in _EXTRAS}


def event_records(findings: Iterable[Findings]) -> list[Row]:
    """Return what ``scan --json`` prints: each event, with its file."""
    return [{"file": one.file} | event_record(event) for one in findings for event in one.events]


def events_frame(findings: Sequence[Findings], *, extras: Sequence[str] = ()) -> "pd.DataFrame":
    """Return what a model's `events` does: a row for each event.

    `extras` names the optional fields of `Event` that the model fills in. ``attrs["seconds"]``
    holds each file's length, and ``attrs["skipped"]`` each bad file's problem.
    """
    import pandas as pd

    rows = map(_flattened, event_records(findings))
    # The file comes late so that the columns of release 0.2 keep their positions.
    frame = pd.DataFrame(rows, columns=[*_BASICS, *extras, "file", *Box._fields])
    frame.attrs["seconds"] = {one.file: float(one.seconds) for one in findings if not one.problem}
    frame.attrs["skipped"] = {one.file: one.problem for one in findings if one.problem}
    return frame


def write_events(
    findings: Iterable[Findings], path: str | PathLike[str], *, extras: Sequence[str] = ()
) -> None:
    """Write an event table. A file with no event gets a row with only its name."""
    rows = [
        row
        for one in findings
        if not one.problem
        for row in [*map(_flattened, event_records([one]))] or [{"file": one.file}]
    ]
    extras = [name for name in _EXTRAS if name in extras or any(name in row for row in rows)]
    write_table(rows, path, columns=["file", *_BASICS, *Box._fields, *extras])


def score_rows(findings: Findings) -> Iterator[Row]:
    """Yield a row of `SCORE_COLUMNS` for each step and label."""
    if findings.scores is None:
        return
    times, labels, *per_label = findings.scores
    labels = plain_list(labels)
    for time, *step in zip(times.tolist(), *per_label, strict=True):
        for label, score, x, y in zip(labels, *(values.tolist() for values in step), strict=True):
            row = findings.file, round(time, 6), label, score, round(x, 1), round(y, 1)
            yield dict(zip(SCORE_COLUMNS, row, strict=True))


def _flattened(record: Row) -> Row:
    """Give each number of a record's box a column."""
    return record | dict(zip(Box._fields, record["box"] or [None] * 4, strict=True))
