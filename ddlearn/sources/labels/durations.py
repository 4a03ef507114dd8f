"""Holding a table's times against the lengths of the videos that they refer to."""

from collections.abc import Sequence
from contextlib import suppress

from ddlearn.errors import InputError
from ddlearn.sources.entry import Entry
from ddlearn.sources.labels.tables import Row, Table


def times_apply(videos: Sequence[tuple[Entry, list[Row]]], table: Table) -> bool:
    """Tell whether the times lie within the files, rather than saying where each was cut from.

    Times that do neither are refused unless their unit is stated, since they are likely to be
    frame numbers or milliseconds.
    """
    spans = [
        (entry, row.line, row.segment, duration)
        for entry, rows in videos
        if any(row.segment for row in rows) and (duration := _duration(entry))
        for row in rows
        if row.segment
    ]
    beyond = [
        (entry, line, end or start, duration)
        for entry, line, (start, end), duration in spans
        if (end or start) > 1.5 * duration + 1  # people round the end up, and headers are inexact
    ]
    if not beyond:
        return True
    as_long = [
        end and 0.8 < (end - start) / duration < 1.25 for *_, (start, end), duration in spans
    ]
    if all(len(rows) == 1 for _, rows in videos) and 2 * sum(map(bool, as_long)) > len(spans):
        return False
    if table.has_time_unit:
        return True  # each bad stretch is reported when it is read, where it can be skipped
    entry, line, time, duration = beyond[0]
    raise InputError(
        f"{table.path}: line {line} reaches {time:g} s, but {entry.id} lasts {duration:.4g} s. "
        "If the times are frame numbers, turn them into seconds; otherwise put their unit in "
        "the headings, as in start_ms and end_ms, or start_s and end_s"
    )


def _duration(entry: Entry) -> float | None:
    with suppress(InputError, OSError):  # a bad file is reported when it is read
        return entry.reader.duration()
    return None
