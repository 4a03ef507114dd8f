"""BORIS: aggregated events, and tabular ones with START and STOP on separate rows."""

import math
import re
from contextlib import suppress
from functools import cache, partial

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.labels.columns import TableLayout, layout_below, plain, with_places
from ddlearn.sources.labels.exports.marks import Export, ExportColumns, Playlist, export_seconds
from ddlearn.sources.labels.grids import Line, Sheet, mapped
from ddlearn.sources.labels.options import Columns
from ddlearn.sources.names import some

NAME = "BORIS"

_MEDIA = ("Media file name", "Media file path", "Media file")
_SPENT = (
    *("Source", "Time", "Start (s)", "Stop (s)", "Duration (s)", "Behavior type", "Status"),
    "Observation duration by subject by observation",
)
_PLAYER = re.compile(r"\|?\s*player #\d+:\s*", re.IGNORECASE)


def recognise(head: list[Line]) -> Line | None:
    """Find the header, which older versions put below a list of keys and values."""
    for line in head:
        if "behavior" in map(str.casefold, line[1]):
            names = set(map(plain, line[1]))
            has_status = "time" in names and names & {"behaviortype", "status"}
            if names & set(map(plain, _MEDIA)) and (has_status or names >= {"starts", "stops"}):
                return line
    return None


def read(sheet: Sheet, header: Line, columns: Columns, notes: list[str]) -> Export:
    """Return the states. Points have no length, so they are left out."""
    layout = with_places(layout_below(sheet, header), named := columns.named())
    label_at = layout.places["label"] if "label" in named else layout.place("label", "Behavior")
    file_at = layout.places["file"] if "file" in named else layout.place("file", *_MEDIA)
    keys = [(cells[0].casefold(), cells[1]) for _, cells in _above(sheet, header)]
    rows, starts, ends = _pairs(layout) if layout.place("Start (s)") is None else _spans(layout)
    lines, labels = layout.body.lines[rows], layout.column(label_at)[rows]
    listed = tuple(value for key, value in keys if key == "player #1")
    playlists = _playlists(layout, listed, rows[np.argsort(starts, kind="stable")])[rows]
    files = layout.column(file_at)[rows]
    is_unnamed = mapped(files, lambda file: file == "Not found" or _PLAYER.match(file)).astype(bool)
    files[is_unnamed] = [playlist.files[0] for playlist in playlists[is_unnamed]]
    for line in lines[(files == "") | (files == "NA") | np.isnan(starts + ends)]:
        raise InputError(
            f"line {line} has no media file or no times; from BORIS, only observations of videos "
            "are read, with every state stopped"
        )
    if (is_point := starts == ends).any():
        points = [f"{labels[at]} (line {lines[at]})" for at in np.flatnonzero(is_point)]
        notes.append(
            f"point events have no length, so they are left out: {some(points)}. In a recording, "
            "they count as unmarked time"
        )
    labels[is_point], starts[is_point], ends[is_point] = "", np.nan, np.nan
    # BORIS adds an observation's offset to the player's time.
    cells = layout.column(layout.place("Time offset (s)"))[rows]
    cells[cells == ""] = dict(keys).get("time offset (s)") or "0"
    offsets = np.nan_to_num(_seconds(cells, lines))
    if offsets[~is_point].any():
        notes.append("each observation's time offset is taken off its times")
    is_plain = np.array([len(one.files) == 1 and math.isnan(one.total) for one in playlists], bool)
    playlists[is_plain | is_point] = None
    marks = ExportColumns(rows, files, labels, starts - offsets, ends - offsets, playlists)
    sources = layout.column(layout.place("Source")).tolist() + [key for key, _ in keys]
    if any("player #2" in text for text in set(sources)):
        notes.append("only the files of the first player are labelled")
    return Export(layout, marks, [label_at, file_at, *map(layout.place, _SPENT)])


def _above(sheet: Sheet, header: Line) -> list[Line]:
    return [(line, cells) for line, cells in sheet.head if line < header[0] and len(cells) > 1]


def _seconds(cells: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Do as `export_seconds` for a column: at once, if it holds only plain numbers."""
    with suppress(ValueError):
        if np.isfinite(times := cells.astype(float)).all():
            return times
    return np.fromiter(map(partial(export_seconds, may_lack=True), cells, lines), float)


def _times(layout: TableLayout, heading: str) -> np.ndarray:
    return _seconds(layout.column(layout.place(heading)), layout.body.lines)


def _spans(layout: TableLayout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each event's row, start and end."""
    is_point = mapped(layout.column(layout.place("Behavior type")), str.upper) == "POINT"
    starts, ends = _times(layout, "Start (s)"), _times(layout, "Stop (s)")
    return np.arange(len(starts)), starts, np.where(is_point, starts, ends)


def _pairs(layout: TableLayout) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair each START with the next STOP of the same subject, behaviour and modifiers."""
    same = re.compile(r"observationid|subject|behavior|modifiers?\d*")
    names = [at for at, heading in enumerate(layout.header) if same.fullmatch(plain(heading))]
    kinds = layout.column(layout.place("Behavior type", "Status"))
    times, lines = _times(layout, "Time"), layout.body.lines
    running: dict[tuple[str, ...], int] = {}
    pairs = []
    for row, key in enumerate(map(tuple, layout.body.cells[:, names].tolist())):
        kind = kinds[row].upper()
        if kind == "POINT":
            pairs.append((row, row))
        elif kind == "START" and key not in running:
            running[key] = row
        elif kind == "STOP" and key in running:
            pairs.append((running.pop(key), row))
        else:
            raise _unpaired(lines[running.get(key, row)])
    for row in running.values():
        raise _unpaired(lines[row])
    firsts, lasts = np.array(pairs, int).reshape(-1, 2).T
    return firsts, times[firsts], times[lasts]


def _unpaired(line: int) -> InputError:
    return InputError(
        f"line {line} is not one of a pair of START and STOP; mend the unpaired state in BORIS, "
        "and export again"
    )


def _playlists(layout: TableLayout, listed: tuple[str, ...], by_time: np.ndarray) -> np.ndarray:
    """Return each row's `Playlist` of the first player, given the events' rows in order of time."""
    headings = (["Source"], ["Media duration (s)"], ["Total length"], ["Observation id"], _MEDIA)
    sources, lengths, totals, ids, media = (layout.column(layout.place(*h)) for h in headings)
    # Old aggregated exports list no files, so their order has to come from the events.
    seen: dict[str, dict[str, None]] = {}
    for id_, file in dict.fromkeys(zip(ids[by_time], media[by_time], strict=True)):
        seen.setdefault(id_, {})[file] = None

    @cache
    def playlist(source: str, own: str, total: str, id_: str, file: str) -> Playlist:
        if _PLAYER.match(source) or _PLAYER.match(source := file):
            text = _PLAYER.split(source)[1].strip("; ")
            files = (file,) if text == file else tuple(map(str.strip, re.split("[;|]", text)))
            stated = _numbers(own)[: len(files)]
            return Playlist(files, stated if len(stated) == len(files) else None)
        if file in listed:
            return Playlist(listed)
        files = tuple(seen[id_]) if file in seen.get(id_, ()) and id_ else (file,)
        return Playlist(files, total=sum(_numbers(total or own.partition("|")[0])) or math.nan)

    return np.fromiter(map(playlist, sources, lengths, totals, ids, media), object)


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(float(n.replace(",", ".")) for n in re.findall(r"\d+(?:[.,]\d+)?", text))
