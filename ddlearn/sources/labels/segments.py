"""Start and end times in a label table, and the ids of the clips that they mark."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from ddlearn.errors import InputError
from ddlearn.sources.entry import naming
from ddlearn.sources.labels.columns import Layout, plain, words
from ddlearn.sources.names import some

Segment = tuple[float, float | None]  # seconds; an end of None is the end of the video

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
}
_EDGES = {
    "start": "start(?:ing)?|begin(?:n|ning)?|onset|first|from|in|t0|tmin|d[eé]but|anfang|inicio",
    "end": "end|ending|stop|finish|offset|last|until|to|out|t1|tmax|fin|ende",
    "duration": "duration|dur|length",
}
_CLEAR_EDGES = {"start", "begin", "onset", "end", "stop", "offset"}
_FILLER = "(?:clip|segment|seg|video|timestamp|timecode|time|ts|offset|point|pos|at|in|t)*?"
_FRAMES = "frames?(?:no|num|number|id|idx|index)?|idx|index"
_UNIT = "|".join([*_UNITS, _FRAMES, "h*m+ss?[fsm]*", "h+mm"])
_HEADING = re.compile(
    f"{_FILLER}(?P<before>{_UNIT})?(?:{'|'.join(f'(?P<{e}>{p})' for e, p in _EDGES.items())})"
    f"{_FILLER}(?P<after>{_UNIT})?"
)
_CLOCK = re.compile(r"(?:(\d+) days?,? )?(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_AMOUNT = re.compile(r"([\d.,]*\d\.?(?:e[-+]?\d\d?)?) ?([a-z]*) ?")
_RANGE = re.compile(r"\d+:[\d:.,]+ ?(-|–|to|-->) ?\d+:[\d:.,]+")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}\b")
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_PART = re.compile(r"@(t\d+y\d+x\d+|[\d.]+s-([\d.]+s|end))$")


class TimeColumn(NamedTuple):
    """A column's position, and the unit in its heading, which may be empty."""

    at: int
    unit: str


def segment_id(video: str, segment: Segment | None) -> str:
    """Name a stretch by its video and times, such as ``day1/a.mp4@12s-18.5s``."""
    if segment is None:
        return video
    start, end = (
        "end" if time is None else f"{time:f}".rstrip("0").rstrip(".") + "s" for time in segment
    )
    return f"{video}@{start}-{end}"


def lineage(id_: str) -> list[str]:
    """Return an id, then those of the stretch and the video that it was cut from."""
    whole = _PART.sub("", id_)
    return [id_] if whole == id_ else [id_, *lineage(whole)]


def time_columns(
    layout: Layout, notes: list[str], unit: str | None = None
) -> dict[str, TimeColumn]:
    """Find the column "start", with "end" or "duration"; return nothing if there is no pair."""
    found: dict[str, list[TimeColumn]] = {edge: [] for edge in _EDGES}
    headings = {at: h for at, h in enumerate(layout.header) if at not in layout.places.values()}
    for at, heading in headings.items():
        if (match := _time_heading(heading)) and _holds_times(layout, at):
            edge = next(edge for edge in _EDGES if match[edge])
            found[edge].append(TimeColumn(at, match["after"] or match["before"] or ""))
    found |= {edge: [TimeColumn(at, "")] for edge, at in layout.places.items() if edge in _EDGES}
    if unit is not None:
        if unit not in _UNITS:
            raise InputError(f"--time-unit must be s, ms or min, not {unit!r}")
        found = {edge: [it._replace(unit=unit) for it in found[edge]] for edge in found}
    if not found["start"] or not (found["end"] or found["duration"]):
        first = layout.body[0][1]
        unused = [
            repr(heading)
            for at, heading in headings.items()
            if _CLEAR_EDGES.intersection(words(heading)) or _RANGE.fullmatch(first[at])
        ]
        if unused:
            notes.append(
                f"no times are taken from {some(unused)}; to label stretches of videos, give "
                "two columns, 'start' and 'end', in seconds from the start of the file"
            )
        return {}
    edges = ("start", "end" if found["end"] else "duration")
    return {edge: _best(found[edge], layout.header) for edge in edges}


def read_segments(
    layout: Layout, columns: dict[str, TimeColumn], notes: list[str]
) -> list[Segment | None]:
    """Return the stretch that each line marks; None where its times are blank."""
    if not columns:
        return [None] * len(layout.body)
    texts = [cells[at] for _, cells in layout.body for at, _ in columns.values()]
    marks = _decimal_marks(texts)
    segments: list[Segment | None] = []
    for line, cells in layout.body:
        with naming(f"line {line}"):
            times = {
                edge: _seconds(cells[at], unit, marks)
                for edge, (at, unit) in columns.items()
                if cells[at] and (edge == "start" or cells[at].casefold() not in ("end", "inf"))
            }
        if times and "start" not in times:
            raise InputError(f"line {line} has no start time; write 0 for the start of the video")
        start, end, duration = times.get("start", 0.0), times.get("end"), times.get("duration")
        if duration is not None:
            end = round(start + duration, 6)
        if end is not None and end <= start:
            raise InputError(
                f"line {line} starts at {start:g} s and ends at {end:g} s; put the end later"
            )
        segments.append(None if start == 0 and end is None else (start, end))
    lines = (line for line, _ in layout.body)
    if endless := [n for n, it in zip(lines, segments, strict=True) if not it or it[1] is None]:
        notes.append(f"lines with no end time, read to the end of the video: {some(endless)}")
    if not all(unit for _, unit in columns.values()) and any(t.count(":") == 1 for t in texts):
        notes.append("times with one colon are read as minutes:seconds")
    return segments


def _time_heading(heading: str) -> re.Match[str] | None:
    """Read a heading such as ``timeStart``, ``End (ms)`` or ``fight_start``."""
    parts = words(heading)
    spellings = [plain(heading)]
    for at, word in enumerate(parts):
        if word in _CLEAR_EDGES:
            units = [part for part in parts[:at] if re.fullmatch(_UNIT, part)]
            spellings.append("".join(units + parts[at:]))
    return next(filter(None, map(_HEADING.fullmatch, spellings)), None)


def _holds_times(layout: Layout, at: int) -> bool:
    """Tell times within a video from dates, and from the words of columns such as "from"."""
    texts = [cells[at] for _, cells in layout.body]
    return any(re.match(r"-?[.,]?\d", text) and not _DATE.match(text) for text in texts) or (
        not any(texts)
    )


def _best(columns: list[TimeColumn], header: list[str]) -> TimeColumn:
    timed = [column for column in columns if not re.fullmatch(_FRAMES, column.unit)]
    if not timed:
        raise InputError(
            f"the column {header[columns[0].at]!r} counts frames, which may start at 0 or 1 and "
            "come at any rate; give 'start' and 'end' in seconds, or rename the column to read "
            "whole videos"
        )
    if len(timed) > 1:
        first, second = (header[column.at] for column in timed[:2])
        raise InputError(f"the columns {first!r} and {second!r} give the same time; keep only one")
    return timed[0]


def _decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return the marks that some time shows beyond doubt to be decimal."""
    numbers = (number for text in texts for number in re.findall(r"[\d:.,]+", text))
    return {
        marks[-1]
        for number in numbers
        if (marks := re.findall("[.,]", number))
        and marks.count(marks[-1]) == 1
        and not _COULD_BE_THOUSANDS.fullmatch(number)
    }


def _seconds(cell: str, unit: str, marks: set[str]) -> float:
    text = re.sub(r"(?<=\d)['’ ](?=\d{3}\b)", "", unicodedata.normalize("NFKC", cell).casefold())
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float(p.replace(",", ".")) for p in clock.groups("0"))
        in_hours = clock[2] is None and re.fullmatch("h+mm", unit)
        total = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
        return round(total * (60 if in_hours else 1), 6)
    amounts = _AMOUNT.findall(text)
    scales = _UNITS | {"h": 3600.0, "m": 60.0, "": _UNITS.get(unit, 1.0)}
    units = [own for _, own in amounts]
    is_sum = all(units) or len(units) == 1
    if _AMOUNT.sub("", text) or not is_sum or not set(units) <= scales.keys():
        raise InputError(f"{cell!r} is not a time; write seconds, mm:ss or hh:mm:ss.f")
    return round(sum(_number(amount, marks) * scales[own] for amount, own in amounts), 6)


def _number(text: str, marks: set[str]) -> float:
    own = _decimal_marks([text])
    if _COULD_BE_THOUSANDS.fullmatch(text):
        own = marks or {"."} & set(text)
        if len(own) != 1:
            raise InputError(
                f"the time {text!r} could be {float(text.replace(',', '.')):g} or "
                f"{re.sub('[.,]', '', text)}; write the one that is meant"
            )
    thousands = "".join({".", ","} - own)
    digits = re.sub(rf"(?<=\d)[{thousands}](?=\d{{3}}\b)", "", text)
    try:
        return float(digits.replace(",", "."))
    except ValueError as error:
        raise InputError(f"{text!r} is not a time; write seconds, mm:ss or hh:mm:ss.f") from error
