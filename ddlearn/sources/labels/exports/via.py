"""The VGG Image Annotator: its CSV of temporal segments."""

from ddlearn.errors import InputError
from ddlearn.sources.labels.columns import layout_below, with_places
from ddlearn.sources.labels.exports.marks import (
    Annotation,
    Export,
    ExportColumns,
    export_seconds,
    parsed_json,
)
from ddlearn.sources.labels.grids import Line, Sheet
from ddlearn.sources.labels.options import Columns
from ddlearn.sources.names import some

NAME = "VIA"

_HEADINGS = ("file_list", "temporal_segment_start", "temporal_segment_end", "metadata")


def recognise(head: list[Line]) -> Line | None:
    """Find the header, which stands in a comment."""
    return next((line for line in head if {"file_list", "metadata"} <= set(line[1])), None)


def read(sheet: Sheet, header: Line, columns: Columns, notes: list[str]) -> Export:
    """Return the segments. ``--label-column`` names an attribute, where there are several."""
    if not set(_HEADINGS) <= set(header[1]):
        raise InputError(
            "comes from the VGG Image Annotator (VIA), of which only the CSV of temporal segments "
            "is read; export that"
        )
    named = columns.named()
    attribute = named.pop("label", None)
    layout = with_places(layout_below(sheet, header), named)
    used = [layout.place(heading) for heading in _HEADINGS]
    marks = []
    cells = zip(layout.body.lines.tolist(), *map(layout.column, used), strict=True)
    for row, (line, listed, start, end, metadata) in enumerate(cells):
        files, values = parsed_json(listed, line), parsed_json(metadata, line)
        if not (isinstance(files, list) and len(files) == 1 and isinstance(values, dict)):
            raise InputError(f"line {line} is not a VIA segment of one file")
        times = export_seconds(start, line), export_seconds(end, line)
        if attribute is None and len(values) != 1:
            raise InputError(
                f"line {line} has the attributes {some(map(repr, values)) or 'none'}; name the one "
                "that holds the labels with --label-column"
            )
        label = values.get(attribute) if attribute else next(iter(values.values()))
        marks.append(
            Annotation(row, str(files[0]), *(() if label is None else (str(label), *times)))
        )
    return Export(layout, ExportColumns.of(marks), used)
