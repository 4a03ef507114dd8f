"""Bringing a table's times to seconds within each file, which takes a look at the files."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import accumulate, chain, islice, pairwise

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.entry import naming
from ddlearn.sources.labels.exports.marks import Playlist
from ddlearn.sources.labels.file_index import FileIndex
from ddlearn.sources.labels.rows import Table
from ddlearn.sources.names import some
from ddlearn.sources.preparation import Preparation
from ddlearn.sources.reader import Reader, Reading

_SLIVER = 0.1  # seconds; so little of an event in the next file may hold no frame
_LEEWAY = 0.5  # seconds by which programs may differ on the length of a file


def on_own_clocks(table: Table, index: FileIndex) -> tuple[Table, np.ndarray]:
    """Return the table in seconds from the start of each file, and `FileIndex.ids_for` it."""

    @cache
    def length_of(file: str) -> float | None:
        found = index.find(file)
        return _duration(index.readers[found[0]]) if len(found) == 1 else None

    if table.playlists.astype(bool).any():
        table = _cut_at_files(table, length_of)
    ids = index.ids_for(table)
    return _in_seconds(table, ids, index) if table.unit == "frames" else table, ids


def times_apply(table: Table, ids: np.ndarray, index: FileIndex) -> bool:
    """Tell whether the times lie within the files, rather than saying where each was cut from.

    Times that do neither are refused unless their unit is stated, since they are likely to be
    frame numbers or milliseconds.
    """
    starts = np.nan_to_num(table.starts)
    latest = np.fmax(starts, table.ends)
    timed = {id_: _duration(index.readers[id_]) for id_ in set(ids[latest > 0].tolist()) if id_}
    lengths = np.where(latest > 0, np.array(list(map(timed.get, ids.tolist())), float), np.nan)
    is_beyond = latest > 1.5 * lengths + 1  # people round the end up, and headers are inexact
    if not is_beyond.any():
        return True
    shares = ((table.ends - starts) / lengths)[~np.isnan(lengths)]
    stretches = set(zip(ids[ids != ""], starts[ids != ""], latest[ids != ""], strict=True))
    has_one_each = len(stretches) == len(set(ids) - {""})
    if has_one_each and ((shares > 0.8) & (shares < 1.25)).mean() > 0.5:
        return False
    if table.unit:
        return True  # each bad stretch is reported when it is read, where it can be skipped
    row = is_beyond.argmax()
    raise InputError(
        f"{table.path}: line {table.lines[row]} reaches {latest[row]:g} s, but {ids[row]} lasts "
        f"{lengths[row]:.4g} s. If the times are frame numbers or milliseconds, give --time-unit, "
        "or put their unit in the headings, as in start_ms and end_ms"
    )


def _duration(reader: Reader | None) -> float | None:
    with suppress(InputError, OSError):  # a bad file is reported when it is read
        return reader.duration() or None if reader else None
    return None


def _cut_at_files(table: Table, length_of: Callable[[str], float | None]) -> Table:
    """Give each row of a playlist to the file, or the files, in which it falls."""
    pieces, crossing = [], []
    fields = (table.files, table.starts, table.ends, table.playlists)
    for row, (file, start, end, playlist) in enumerate(
        zip(*(f.tolist() for f in fields), strict=True)
    ):
        try:
            own = (
                _pieces(file, start, end, playlist, length_of) if playlist else [(file, start, end)]
            )
        except InputError as error:
            raise InputError(
                f"{table.path}: line {table.lines[row]}: {error}. Export it from BORIS 8 or later; "
                "or, if each file's times start at 0, give --start-column and --end-column"
            ) from error
        pieces += [(row, *piece) for piece in own]
        crossing += [table.lines[row]] * (len(own) > 1)
    table.note("lines that run on into the next file, and are cut in two there", crossing)
    rows, files, starts, ends = zip(*pieces, strict=True)
    table = replace(table.take(np.array(rows)), files=np.array(files, object))
    return replace(table, starts=np.array(starts).round(6), ends=np.array(ends).round(6))


def _pieces(
    file: str,
    start: float,
    end: float,
    playlist: Playlist,
    length_of: Callable[[str], float | None],
) -> list[tuple[str, float, float]]:
    files = playlist.files
    lengths = playlist.lengths or [length_of(name) or math.nan for name in files]
    if abs(sum(lengths) - playlist.total) > _LEEWAY * len(files) + 0.01 * playlist.total:
        raise InputError(
            f"its observation lasts {playlist.total:g} s, but the files that the table names for "
            f"it ({some(files)}) last {sum(lengths):.6g} s"
        )
    if len(files) == 1:
        return [(file, start, end)]
    edges = [0, *accumulate(lengths[:-1]), math.inf]
    if math.isnan(edges[-2]):
        raise InputError(f"one clock runs over {some(files)}, and not all are here to be measured")
    if not playlist.lengths and file in files[1:] and start < edges[files.index(file)] - _LEEWAY:
        raise InputError(f"on one clock over {some(files)}, {start:g} s does not fall in {file}")
    pieces = [
        (name, max(start, first) - first, min(end, last) - first)
        for name, (first, last) in zip(files, pairwise(edges), strict=True)
    ]
    longest = max(until - since for _, since, until in pieces)
    return [piece for piece in pieces if piece[2] - piece[1] >= min(_SLIVER, longest)]


def _in_seconds(table: Table, ids: np.ndarray, index: FileIndex) -> Table:
    frames = np.stack([table.starts, table.ends], axis=1)
    times, rows_of = frames.copy(), defaultdict(list)
    for row in np.flatnonzero((np.nan_to_num(frames) > 0).any(axis=1) & (ids != "")).tolist():
        rows_of[ids[row]].append(row)
    for id_, rows in rows_of.items():
        with naming(f"{table.path}: line {table.lines[rows[0]]} counts the frames of {id_}"):
            if (reader := index.readers[id_]) is None:
                raise InputError("its file is not at hand; give the times in seconds")
            times[rows] = _frame_times(reader, frames[rows]).round(6)
    return replace(table, starts=times[:, 0], ends=times[:, 1], unit="seconds")


def _frame_times(reader: Reader, frames: np.ndarray) -> np.ndarray:
    """Return when frames begin. Unless the header vouches for an even rate, they are decoded."""
    reading = Reading(Preparation())
    pictures = reader.pictures(reading)
    first = next(pictures, None)
    if first is None or first.time is None or not reading.rate:
        raise InputError("it has no frame times, so it cannot be cut; give it no start or end")
    count = 0 if reading.promised else int(np.nanmax(frames))
    times = np.array([picture.time for picture in chain([first], islice(pictures, count))], float)
    beyond = np.maximum(frames - (len(times) - 1), 0)
    return np.interp(frames - beyond, np.arange(len(times)), times) + beyond / reading.rate
