"""Label Studio: a row for each annotation, and a column for each control."""

import json
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from ddlearn.errors import InputError
from ddlearn.limits import check_table_size
from ddlearn.sources.labels.columns import TableLayout, layout_below, with_places
from ddlearn.sources.labels.exports.marks import Annotation, Export, ExportColumns, parsed_json
from ddlearn.sources.labels.grids import Line, Sheet, names_a_file
from ddlearn.sources.labels.options import Columns
from ddlearn.sources.names import some

NAME = "Label Studio"

_OWN = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement")
_WHOLE = (math.nan, math.nan)
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError)


def recognise(head: list[Line]) -> Line | None:
    """Find the header by Label Studio's own columns, or by regions in the row below."""
    for line, (_, below) in pairwise(head[:10]):
        is_timed = any(c[:2] == "[{" and '"start"' in c and 'labels"' in c for c in below)
        if {"annotation_id", "annotator", "lead_time"} <= set(line[1]):
            return line
        if is_timed and not any(map(_is_media, line[1])):
            return line
    return None


def read(sheet: Sheet, header: Line, columns: Columns, notes: list[str]) -> Export:
    """Return one control's choices, or its regions in seconds or in frames."""
    layout = with_places(layout_below(sheet, header), named := columns.named())
    own = [layout.place(name) for name in _OWN]
    firsts = {at: next(filter(None, layout.column(at)), "") for at in range(len(layout.header))}
    media = [at for at, cell in firsts.items() if _is_media(cell)]
    file_at = layout.places["file"] if "file" in layout.places else _only(layout, media, "file")
    regions = [at for at, cell in firsts.items() if cell.startswith("[{")]
    taken = [*own, *media, *(at for role, at in layout.places.items() if role != "label")]
    rest = [at for at, cell in firsts.items() if cell and at not in taken]
    label_at = (
        layout.places["label"] if "label" in named else _control(sheet, layout, regions, rest)
    )
    others = [repr(layout.header[at]) for at in rest if at != label_at]
    if others and "label" not in named and label_at not in regions and not sheet.answers:
        notes.append(
            f"the labels are read from {layout.header[label_at]!r}; if the answers are in "
            f"{some(others)}, give --label-column"
        )
    files, cells, lines = layout.column(file_at), layout.column(label_at), layout.body.lines
    ids_at = layout.place("annotation_id")
    marks, units = [], set()
    for row, cell in enumerate(cells.tolist()):
        if ids_at is not None and not cell and not layout.column(ids_at)[row]:
            continue  # a task that nobody has looked at
        try:
            found = list(_labels(cell, lines[row]))
        except InputError:
            raise
        except _MALFORMED as error:
            raise InputError(
                f"line {lines[row]}: of Label Studio's controls, only choices, labelled stretches "
                "and timeline labels are read; name one of those with --label-column"
            ) from error
        marks += [Annotation(row, files[row], label, *span) for label, _, span in found]
        marks += [] if found else [Annotation(row, files[row])]
        units |= {unit for _, unit, _ in found if unit}
    if len(units) > 1:
        raise InputError(f"the column {layout.header[label_at]!r} mixes seconds and frames")
    if "frames" in units:
        notes.append(
            "Label Studio's frames are taken for those of the files, which holds only if the "
            "project's frameRate was the videos' own"
        )
    if len(set(files)) < len(files):
        notes.append("some files were annotated more than once, and every annotation is read")
    return Export(layout, ExportColumns.of(marks), [file_at, label_at, *regions], *units)


def _control(sheet: Sheet, layout: TableLayout, regions: list[int], rest: list[int]) -> int:
    """Find the answers. A heading such as "label" may be of data that was imported with a task."""
    answers = [at for at in rest if layout.header[at] in (sheet.answers or ("choice", "choices"))]
    titled = [layout.places["label"]] if "label" in layout.places else []
    if sheet.answers:
        titled = [at for at in titled if at in answers]
    single = next((places for places in (regions, answers, titled) if len(places) == 1), None)
    return _only(layout, single or regions or answers or rest, "label")


def json_sheet(text: str) -> Sheet:
    """Lay out the export JSON or JSON-MIN as the export CSV is. Each annotation is a line."""
    check_table_size(cells=2 * text.count(","))  # as objects, JSON's values weigh more than cells
    tasks = parsed_json(text, 1)
    try:
        answers: set[str] = set()
        records = [record for task in tasks for record in _records(task, answers)]
        if not any("annotation_id" in record for record in records):
            raise LookupError
    except _MALFORMED as error:
        raise InputError("is JSON, but holds no annotations of Label Studio; give a CSV") from error
    header = list(dict.fromkeys([*_OWN, *(key for record in records for key in record)]))
    check_table_size(cells=len(header) * len(records))
    rows = [[_cell(record.get(key)) for key in header] for record in records]
    return Sheet(lambda: enumerate([header, *rows], start=1), answers=answers)


def _records(task: dict[str, Any], answers: set[str]) -> Iterator[dict[str, Any]]:
    """Yield a task's annotations, and add the names of their controls to `answers`."""
    if "annotations" not in task:
        yield dict(task.items())
    for annotation in task.get("annotations", ()):
        controls: dict[str, Any] = {}
        for result in annotation["result"]:
            if "from_name" in result:  # relations between regions have none
                controls.setdefault(result["from_name"], []).append(result["value"])
        for name, values in controls.items():
            if len(values) == 1 and list(values[0]) == ["choices"]:
                controls[name] = values[0]
        if not annotation.get("was_cancelled"):
            answers.update(controls)
            yield task["data"] | controls | {"annotation_id": annotation.get("id", 0)}


def _cell(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _is_media(cell: str) -> bool:
    return names_a_file(cell) or names_a_file(cell.partition("?")[0])


def _only(layout: TableLayout, places: list[int], role: str) -> int:
    if len(places) != 1:
        among = some(repr(layout.header[at]) for at in places or range(len(layout.header)))
        raise InputError(
            f"comes from Label Studio, and the {role} column could be any of {among}; name it "
            f"with --{role}-column"
        )
    return places[0]


def _labels(cell: str, line: int) -> Iterator[tuple[str, str, tuple[float, float]]]:
    """Yield each label in a cell, with the unit of its start and end, and those two."""
    if not cell.startswith(("[{", '["', "[]", '{"')):
        yield from [(cell, "", _WHOLE)] if cell else []
        return
    values = parsed_json(cell, line)
    for value in values if isinstance(values, list) else [values]:
        if isinstance(value, str):
            yield value, "", _WHOLE
        elif "ranges" in value:
            for span in value["ranges"]:  # counted from 1, with the end included
                frames = float(span["start"]) - 1, float(span["end"])
                yield from ((str(label), "frames", frames) for label in value["timelinelabels"])
        elif "start" in value:
            times = float(value["start"]), float(value["end"])
            labels = value["labels"] if "labels" in value else value["choices"]
            yield from ((str(label), "seconds", times) for label in labels)
        else:
            yield from ((str(label), "", _WHOLE) for label in value["choices"])
