"""BORIS: aggregated events, and tabular ones with START and STOP on separate rows."""

import math
import re
from collections.abc import Iterator
from functools import cache, partial

from ddlearn.errors import InputError
from ddlearn.sources.labels.columns import TableLayout, layout_below, plain, with_places
from ddlearn.sources.labels.exports.marks import Annotation, Export, Playlist, export_seconds
from ddlearn.sources.labels.grids import Line, Sheet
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
    stated_offset = dict(keys).get("time offset (s)", "")
    lines, labels, files = layout.body.lines, layout.column(label_at), layout.column(file_at)
    offsets = layout.column(layout.place("Time offset (s)"))
    spans = list(_pairs(layout) if layout.place("Start (s)") is None else _spans(layout))
    playlists = _playlists(layout, tuple(v for key, v in keys if key == "player #1"), spans)
    marks, points, is_shifted = [], [], False
    for row, start, end in spans:
        file, playlist = files[row], playlists[row]
        if file == "Not found" or _PLAYER.match(file):
            file = playlist.files[0]
        if file in ("", "NA") or math.isnan(start + end):
            raise InputError(
                f"line {lines[row]} has no media file or no times; from BORIS, only observations "
                "of videos are read, with every state stopped"
            )
        if start == end:
            points.append(f"{labels[row]} (line {lines[row]})")
            marks.append(Annotation(row, file))
            continue
        # BORIS adds an observation's offset to the player's time.
        offset = export_seconds(offsets[row] or stated_offset or "0", lines[row], may_lack=True)
        if offset and not math.isnan(offset):
            start, end, is_shifted = start - offset, end - offset, True
        is_plain = len(playlist.files) == 1 and math.isnan(playlist.total)
        marks.append(Annotation(row, file, labels[row], start, end, None if is_plain else playlist))
    if points:
        notes.append(f"point events have no length, so they are left out: {some(points)}")
    if is_shifted:
        notes.append("each observation's time offset is taken off its times")
    sources = layout.column(layout.place("Source")).tolist() + [key for key, _ in keys]
    if any("player #2" in text for text in set(sources)):
        notes.append("only the files of the first player are labelled")
    return Export(layout, marks, [label_at, file_at, *map(layout.place, _SPENT)])


def _above(sheet: Sheet, header: Line) -> list[Line]:
    return [(line, cells) for line, cells in sheet.head if line < header[0] and len(cells) > 1]


def _times(layout: TableLayout, heading: str) -> list[float]:
    cells = layout.column(layout.place(heading))
    read = partial(export_seconds, may_lack=True)
    return list(map(read, cells.tolist(), layout.body.lines.tolist()))


def _spans(layout: TableLayout) -> Iterator[tuple[int, float, float]]:
    kinds = layout.column(layout.place("Behavior type"))
    times = zip(_times(layout, "Start (s)"), _times(layout, "Stop (s)"), strict=True)
    for row, (start, end) in enumerate(times):
        yield row, start, start if kinds[row].upper() == "POINT" else end


def _pairs(layout: TableLayout) -> Iterator[tuple[int, float, float]]:
    """Pair each START with the next STOP of the same subject, behaviour and modifiers."""
    same = re.compile(r"observationid|subject|behavior|modifiers?\d*")
    names = [at for at, heading in enumerate(layout.header) if same.fullmatch(plain(heading))]
    kinds = layout.column(layout.place("Behavior type", "Status"))
    times, lines = _times(layout, "Time"), layout.body.lines
    running: dict[tuple[str, ...], int] = {}
    for row, key in enumerate(map(tuple, layout.body.cells[:, names].tolist())):
        kind = kinds[row].upper()
        if kind == "POINT":
            yield row, times[row], times[row]
        elif kind == "START" and key not in running:
            running[key] = row
        elif kind == "STOP" and key in running:
            first = running.pop(key)
            yield first, times[first], times[row]
        else:
            raise _unpaired(lines[running.get(key, row)])
    for row in running.values():
        raise _unpaired(lines[row])


def _unpaired(line: int) -> InputError:
    return InputError(
        f"line {line} is not one of a pair of START and STOP; mend the unpaired state in BORIS, "
        "and export again"
    )


def _playlists(
    layout: TableLayout, listed: tuple[str, ...], spans: list[tuple[int, float, float]]
) -> list[Playlist]:
    """Return for each row the files of its observation's first player."""
    headings = (["Source"], ["Media duration (s)"], ["Total length"], ["Observation id"], _MEDIA)
    sources, lengths, totals, ids, media = (layout.column(layout.place(*h)) for h in headings)
    # Old aggregated exports list no files, so their order has to come from the events.
    seen: dict[str, dict[str, None]] = {}
    for row, _, _ in sorted(spans, key=lambda span: span[1]):
        seen.setdefault(ids[row], {})[media[row]] = None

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

    return list(map(playlist, sources, lengths, totals, ids, media))


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(float(n.replace(",", ".")) for n in re.findall(r"\d+(?:[.,]\d+)?", text))
