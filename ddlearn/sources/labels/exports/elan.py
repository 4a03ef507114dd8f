"""ELAN: tab-delimited text or CSV, with a column for each tier or a row for each annotation."""

import re
from bisect import bisect
from functools import partial

from ddlearn.errors import InputError
from ddlearn.sources.labels.columns import TableLayout, layout_below, layout_from, with_places
from ddlearn.sources.labels.exports.marks import Annotation, Export, ExportColumns, export_seconds
from ddlearn.sources.labels.grids import Line, Sheet, mapped, names_a_file
from ddlearn.sources.labels.options import Columns
from ddlearn.sources.names import some

NAME = "ELAN"

# Headings are translated, so the units are known by their shapes.
_TIME_HEADING = re.compile(
    r"(?P<name>.+) - (?:(?P<clock>\w\w:\w\w:\w\w[.,]\w+)|(?P<s>(?:ss|сс)\.\w+)|"
    r"(?P<ms>mse[cgk]|мсек)|(?P<timecode>PAL|NTSC).*)",
    re.IGNORECASE,
)
_DURATION = re.compile("dur|dauer|duur|längd|varaktighet|длит|продолж|长|長|持续", re.IGNORECASE)
_VALUES = {
    "clock": re.compile(r"\d\d?:\d\d:\d\d[.,]\d{3}"),
    "s": re.compile(r"\d+[.,]\d+"),
    "ms": re.compile(r"\d+"),
    "timecode": re.compile(r"\d\d:\d\d:\d\d[:;]\d\d"),
}
_MEDIA = re.compile(r"#(?P<url>\w+:/.+?) -- offset: (?P<offset>-?\d+)")
_ANNOTATION_ID = re.compile(r" ?\[a\d+\]$")


def recognise(head: list[Line]) -> Line | None:
    """Find the header or, as the default export has none, the first row."""
    rows = [line for line in head if not _MEDIA.match(line[1][0])]
    for line in rows:
        if sum(" - " in cell and bool(_TIME_HEADING.fullmatch(cell)) for cell in line[1]) > 1:
            return line
    has_media = len(rows) < len(head)
    return rows[0] if rows and all(_is_row(cells, has_media) for _, cells in rows[:5]) else None


def read(sheet: Sheet, header: Line, columns: Columns, notes: list[str]) -> Export:
    """Return the annotations of one tier or, if each has its own row, those of all."""
    has_header = any(map(_TIME_HEADING.fullmatch, header[1]))
    layout = layout_below(sheet, header) if has_header else layout_from(sheet, header[0])
    is_media = [bool(_MEDIA.match(cell)) for cell in layout.column(0).tolist()]
    rows = [row for row, skipped in enumerate(is_media) if not skipped]
    if not rows:
        raise InputError("has a header but no rows; export a tier that has annotations")
    named, tiers = columns.named(), layout.column(0)
    if not has_header and named.get("label") in set(tiers[rows]):  # each row names its tier
        tier = named.pop("label")
        rows = [row for row in rows if tiers[row] == tier]
    layout = with_places(layout, named)
    first = layout.body.cells[rows[0]].tolist()
    sources = [at for at, cell in enumerate(first) if cell.endswith(".eaf") or names_a_file(cell)]
    if has_header:
        units = [(m := _TIME_HEADING.fullmatch(cell)) and m.lastgroup for cell in layout.header]
    else:
        value_at = min(sources, default=layout.body.widths[rows].max()) - 1
        units = [_unit_of(cell) if 0 < at < value_at else None for at, cell in enumerate(first)]
        layout.places.setdefault("label", value_at)
    timed = [at for at, unit in enumerate(units) if unit]
    label_at = _tier(layout, [*timed, *sources])
    file_at = layout.places.get("file", sources[0] if sources else None)
    start_at, end_at, scale, is_duration = _pair(layout, units, notes)
    media_lines, media = _media(sheet)
    values = mapped(layout.column(label_at), partial(_ANNOTATION_ID.sub, ""))
    with_values = set(tiers[values.astype(bool)])
    marks, empty = [], []
    for row in rows:
        line, cells = layout.body.lines[row], layout.body.cells[row]
        file = media[bisect(media_lines, line)] if file_at is None else cells[file_at]
        if file.endswith(".eaf") and "file" not in columns.named():
            file = media[bisect(media_lines, line)] or file
        label = values[row]
        if not label and not has_header:
            if tiers[row] in with_values:
                empty.append(line)
            else:  # a tier whose annotations have no values is a class
                label = tiers[row]
        start, end = (export_seconds(cells[at], line) * scale for at in (start_at, end_at))
        end += start * is_duration
        marks.append(Annotation(row, file, label, start, end) if label else Annotation(row, file))
    if empty:
        notes.append(f"annotations with no value are left out, on the lines {some(empty)}")
    if not has_header and label_at and len(read_tiers := dict.fromkeys(tiers[rows])) > 1:
        notes.append(f"all tiers are read ({some(read_tiers)}); choose one with --label-column")
    return Export(layout, ExportColumns.of(marks), [label_at, *timed, *sources, file_at])


def _is_row(cells: list[str], has_media: bool) -> bool:
    """Tell whether cells hold a tier, perhaps its participant, times, and a value."""
    units = list(map(_unit_of, cells))
    if units[0] or any(map(names_a_file, cells)) or not any(units.count(u) > 1 for u in _VALUES):
        return False
    is_marked = has_media or cells[-1].endswith(".eaf") or not cells[1]
    return is_marked or (units[1] == "clock" and not units[-1]) or units[2:4] == ["clock", "s"]


def _unit_of(cell: str) -> str | None:
    return next((unit for unit, shape in _VALUES.items() if shape.fullmatch(cell)), None)


def _pair(
    layout: TableLayout, units: list[str | None], notes: list[str]
) -> tuple[int, int, float, bool]:
    """Return two columns, the seconds in their unit, and whether the second is a duration."""
    for unit in ("clock", "s", "ms"):
        if len(places := [at for at, own in enumerate(units) if own == unit]) > 1:
            first, second = (layout.header[at] for at in places[:2])
            is_duration = bool(_DURATION.search(second))
            if len(places) == 2 and first.casefold().startswith("end"):
                break
            if len(places) == 2 and not is_duration and not second.casefold().startswith("end"):
                notes.append(f"the columns {first!r} and {second!r} are taken for start and end")
            return places[0], places[1], 1e-3 if unit == "ms" else 1.0, is_duration
    raise InputError(
        "comes from ELAN, but lacks begin and end times in hh:mm:ss.ms, ss.msec or msec; export "
        "it again with them"
    )


def _tier(layout: TableLayout, used: list[int]) -> int:
    if (at := layout.places.get("label", layout.place("Annotation"))) is not None:
        return at
    taken = [*used, *layout.places.values()]
    tiers = [at for at in range(len(layout.header)) if at not in taken and any(layout.column(at))]
    if len(tiers) != 1:
        raise InputError(
            f"comes from ELAN, with the tiers {some(repr(layout.header[at]) for at in tiers)}; "
            "name the one that holds the labels with --label-column"
            if tiers
            else "comes from ELAN, but holds no annotations; export a tier that has some"
        )
    return tiers[0]


def _media(sheet: Sheet) -> tuple[list[int], list[str]]:
    """Return the lines that name a video, and "" followed by those videos. The first counts."""
    lines, videos, previous = [], [""], False
    for line, cell in zip(sheet.grid.lines.tolist(), sheet.grid.cells[:, 0].tolist(), strict=True):
        match = _MEDIA.match(cell)
        if match and not previous and names_a_file(match["url"]):
            if int(match["offset"]):
                raise InputError(
                    f"line {line} gives the video an offset, which ELAN may or may not have added "
                    "to the times; export with the offset added, and without the media's lines"
                )
            lines.append(line)
            videos.append(match["url"])
            previous = True
        previous = previous and bool(match)
    return lines, videos
