"""Finding and reading a table's start and end times."""

import re
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.labels.columns import TableLayout, plain, words
from ddlearn.sources.labels.seconds import MISSING, SCALES, column_seconds, decimal_marks
from ddlearn.sources.names import some

TIME_UNITS = ("s", "ms", "min", "mm.ss", "hh:mm", "frames", "frames-from-1")

_EDGES = {
    "start": "start(?:ing)?|begin(?:n|ning)?|onset|first|from|in|t0|tmin|d[eé]but|anfang|inicio",
    "end": "end|ending|stop|finish|offset|last|until|to|out|t1|tmax|fin|ende",
    "duration": "duration|dur|length",
}
_CLEAR_EDGES = {"start", "begin", "onset", "end", "stop", "offset"}
_TIME_WORDS = {"time", "times", "timestamp", "timecode", "frame", "sec", "seconds", "t"}
_FILLER = "(?:clip|segment|seg|video|timestamp|timecode|time|ts|offset|point|pos|at|in|t)*?"
_FRAMES = "frames?(?:no|num|number|id|idx|index)?|idx|index"
_UNIT = "|".join([*SCALES, _FRAMES, "h*m+ss?[fsm]*", "h+mm", "mins?secs?"])
_HEADING = re.compile(
    f"{_FILLER}(?P<before>{_UNIT})?(?:{'|'.join(f'(?P<{e}>{p})' for e, p in _EDGES.items())})"
    f"{_FILLER}(?P<after>{_UNIT})?"
)
_DOTTED = re.compile(r"(?<![a-z:])(h+\.)?(m+|mins?)[.,](s+|secs?)(?![a-z])", re.IGNORECASE)
_DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}(?!\d)|\d{8}T\d|"
    r"\d\d?[-. ]+(?!day|sec|min)[A-Za-z]{3,}[-., ]+\d{2}"
)
_CLOCK_OR_RANGE = re.compile(r"\d+:\d\d[\d:.,]*|\d[\d:.,]* ?s? ?(-|–|to|-->) ?\d+[:.,][\d:.,]+ ?s?")
_NUMBER = re.compile(r"-?[.,]?\d")
_SAMPLE = 50
_NAME_THEM = "give --start-column and --end-column, and --time-unit if they are not in seconds"


class TimeColumn(NamedTuple):
    """A column's position, and its unit, which is empty if nothing states one."""

    at: int
    unit: str


class Times(NamedTuple):
    """The times of each row, and the positions of the columns that gave them.

    Attributes
    ----------
    starts, ends : float ndarray of shape (rows,)
        NaN where there is none. Frames count from 0, and the end is not included.
    unit : {"seconds", "frames", ""}
        Empty where seconds are only assumed.
    used : list of int
    has_decimal_commas : bool
    """

    starts: np.ndarray
    ends: np.ndarray
    unit: str
    used: list[int]
    has_decimal_commas: bool = False


def read_times(layout: TableLayout, time_unit: str | None, notes: list[str]) -> Times:
    """Read the column "start" with "end" or "duration", and note any times that are left."""
    columns, alternatives = _time_columns(layout, time_unit)
    if unused := _unused_times(layout, alternatives, has_times=bool(columns)):
        notes.append(f"no times are taken from {some(unused)}; to mark stretches, {_NAME_THEM}")
    lines = layout.body.lines
    if not columns:
        return Times(np.full(len(lines), np.nan), np.full(len(lines), np.nan), "seconds", [])
    texts = layout.body.cells.T[[at for at, _ in columns.values()]].ravel().tolist()
    marks = decimal_marks(texts)
    starts, ends = (
        column_seconds(layout.column(at), u, marks, lines) for at, u in columns.values()
    )
    is_blank = (starts == -1) & (ends == -1)
    starts[is_blank] = ends[is_blank] = np.nan
    for times, (at, _) in zip((starts, ends), columns.values(), strict=True):
        for row in np.flatnonzero((times < 0) | np.isinf(starts)):
            raise InputError(f"line {lines[row]}: {layout.column(at)[row]!r} is not a time")
    if time_unit == "frames-from-1":
        for line in lines[starts == 0]:
            raise InputError(f"line {line} starts at frame 0; give --time-unit frames")
        starts -= 1
    if "duration" in columns:
        for line in lines[np.isnan(starts) & np.isfinite(ends)]:
            raise InputError(f"line {line} has no start time; write 0 for the start of the video")
        ends = (starts + ends).round(6)
    ends[np.isinf(ends)] = np.nan
    units = [unit for _, unit in columns.values()]
    are_alike = "".join(texts).count(":") in (0, 2 * len(texts))
    if not are_alike and "hh:mm" not in units and any(text.count(":") == 1 for text in texts):
        _refuse_stretched_minutes(texts, lines)
        if not all(units):
            notes.append("times with one colon are read as minutes:seconds")
    unit = "frames" if "frames" in units else "seconds" if all(units) else ""
    return Times(starts, ends, unit, [at for at, _ in columns.values()], marks == {","})


def _refuse_stretched_minutes(texts: list[str], lines: np.ndarray) -> None:
    """Excel takes 23:50 and 24:10 for hours, and shows the second as 24:10:00."""
    long = {at: text for at, text in enumerate(texts) if text.count(":") == 2}
    if long and all(re.fullmatch(r"(2[4-9]|[3-9]\d|\d{3}):\d\d:00", t) for t in long.values()):
        at, text = next(iter(long.items()))
        raise InputError(
            f"line {lines[at % len(lines)]}: {text!r} may be {text[:-3]}, to which a spreadsheet "
            f"added :00; write all times as hh:mm:ss, or in seconds"
        )


def _time_columns(
    layout: TableLayout, time_unit: str | None
) -> tuple[dict[str, TimeColumn], set[int]]:
    """Return the pair to read, if any, and the positions of all that hold the same times."""
    found: dict[str, list[TimeColumn]] = {edge: [] for edge in _EDGES}
    for at, heading in enumerate(layout.header):
        edge, unit = _edge_and_unit(heading)
        if edge and at not in layout.places.values() and _holds_times(layout, at):
            found[edge].append(TimeColumn(at, unit))
    for edge in ("start", "end"):
        if (named := layout.places.get(edge)) is not None:
            found[edge] = [TimeColumn(named, _edge_and_unit(layout.header[named])[1])]
    edges = ("start", "end" if found["end"] else "duration")
    if not all(found[edge] for edge in edges):
        if time_unit or layout.places.keys() & {"start", "end"}:
            raise InputError("has no pair of times to read; give --start-column and --end-column")
        return {}, set()
    columns = {edge: _best(found[edge], layout.header, time_unit) for edge in edges}
    return columns, {column.at for same in found.values() for column in same}


def _edge_and_unit(heading: str) -> tuple[str | None, str]:
    """Read a heading such as ``timeStart``, ``End (ms)`` or ``fight_start``."""
    parts = words(heading[:100])
    spellings = [plain(heading[:100])]
    for at, word in enumerate(parts):
        if word in _CLEAR_EDGES:
            units = [part for part in parts[:at] if re.fullmatch(_UNIT, part)]
            spellings.append("".join(units + parts[at:]))
    match = next(filter(None, map(_HEADING.fullmatch, spellings)), None)
    if match:
        unit = match["after"] or match["before"] or ""
    else:  # a column that the user named
        unit = next((part for part in reversed(parts) if re.fullmatch(_UNIT, part)), "")
    if dotted := _DOTTED.search(heading):
        unit = "hh.mm.ss" if dotted[1] else "mm.ss"
    elif re.fullmatch(_FRAMES, unit):
        unit = "frames"
    elif unit and unit not in SCALES:
        unit = "hh:mm" if re.fullmatch("h+mm", unit) else "mm:ss"
    return match and next(edge for edge in _EDGES if match[edge]), unit


def _sample(layout: TableLayout, at: int) -> list[str]:
    """Return the first cells of a column that hold a value."""
    cells = layout.column(at)
    values = (text for text in cells if text and text.casefold() not in MISSING and text != "-1")
    return [text for text, _ in zip(values, range(_SAMPLE), strict=False)]


def _holds_times(layout: TableLayout, at: int) -> bool:
    """Tell times within a video from dates, and from the words of columns such as "from"."""
    texts = _sample(layout, at)
    if _edge_and_unit(layout.header[at])[1] == "hh.mm.ss":
        return True
    return not texts or any(_NUMBER.match(text) and not _DATE.match(text) for text in texts)


def _best(columns: list[TimeColumn], header: list[str], time_unit: str | None) -> TimeColumn:
    in_frames = time_unit in ("frames", "frames-from-1")
    fitting = [column for column in columns if (column.unit == "frames") == in_frames]
    if not fitting and not time_unit:
        raise InputError(
            f"the column {header[columns[0].at]!r} counts frames; give --time-unit frames if they "
            "count from 0 and the end is not included, or frames-from-1 if from 1 and it is"
        )
    first, *others = fitting or columns
    if others:
        raise InputError(
            f"the columns {header[first.at]!r} and {header[others[0].at]!r} give the same time; "
            "choose with --start-column and --end-column"
        )
    return first._replace(unit="frames" if in_frames else time_unit or first.unit)


def _unused_times(layout: TableLayout, used: Container[int], *, has_times: bool) -> list[str]:
    """Name the columns whose heading or values suggest times."""
    unused = []
    for at, heading in enumerate(layout.header):
        if at in used or at in layout.places.values() or not (texts := _sample(layout, at)):
            continue
        are_numbers = all(map(_NUMBER.match, texts))
        if layout.header_line is None:
            is_likely = all(re.fullmatch(r"[\d.,:]+", text) for text in texts)
        elif has_times:
            is_likely = are_numbers and _edge_and_unit(heading)[0] in ("start", "end")
        else:
            is_likely = (
                bool(_CLEAR_EDGES.intersection(words(heading)))
                or (are_numbers and _edge_and_unit(heading)[0] in ("start", "end"))
                or (are_numbers and bool(_TIME_WORDS.intersection(words(heading))))
                or all(map(_CLOCK_OR_RANGE.fullmatch, texts))
            )
        if is_likely:
            unused.append(repr(heading) if layout.header_line else f"column {heading}")
    return unused
