"""Finding a label table's header, and which of its columns holds what."""

import re
from collections import Counter
from collections.abc import Container, Mapping
from typing import NamedTuple

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.labels.grids import Line, Sheet, TextGrid, names_a_file
from ddlearn.sources.names import some

# The first of a column's usual headings wins. The rarer ones count only when just one is there.
_USUAL = {
    "file": ("file", "filename", "filepath", "path", "video", "image", "clip", "files"),
    "label": ("label", "class", "category", "classname", "labels"),
    "group": ("group", "groups"),
    "split": ("split", "subset"),
}
_RARER = {
    "file": (
        "(video|vid|clip|image|img|movie|recording|file|youtube|yt|media|item)s?"
        "(id|name|file|filename|path|filepath)?|fname|(rel|relative|full)path",
        "id|name",
    ),
    "label": (
        "((action|activity|event|class|true|video|clip)?(label|class|category)|action|activity|"
        "event|behaviou?r|gesture|diagnosis|annotation|target|groundtruth|tag)(name|type)?|classes",
        "(label|class|category|action|activity|event)(id|idx|index)",
    ),
}
_HEADER_SEARCH_ROWS = 50


class TableLayout(NamedTuple):
    """A table's headings, the lines below them, and the position of each known column.

    ``header_line`` is None where there is no header; the headings are then "1", "2" and so on.
    """

    header: list[str]
    header_line: int | None
    body: TextGrid
    places: dict[str, int]

    def column(self, at: int | None) -> np.ndarray:
        """Return the cells at a position; for None, blanks."""
        return np.full(len(self.body.lines), "", object) if at is None else self.body.cells[:, at]

    def place(self, *headings: str) -> int | None:
        """Return the position of the first of these headings that the table has."""
        return next((at for name in headings for at in _positions(self.header, name)), None)


def find_layout(
    sheets: list[Sheet], named: Mapping[str, str], *, is_text: bool, need_label: bool
) -> TableLayout:
    """Pick the sheet that is the table, and find its columns.

    Parameters
    ----------
    sheets : list of Sheet
    named : mapping
        As `Columns.named` gives it.
    is_text : bool
        Whether the sheets are one text, split in several ways.
    need_label : bool
        False if a column of groups will do instead.
    """
    if not any(sheet.head for sheet in sheets):
        raise InputError("is empty; write the header 'file,label', then one row per file")
    likeliest = max((s for s in sheets if s.head), key=lambda sheet: _regular_lines(sheet.head))
    # Spaces also split titles and values, so they are the delimiter only where none does better.
    if is_text and likeliest is not sheets[-1]:
        sheets = sheets[:-1]
    for rarer in (False, True):
        found = [(s, it) for s in sheets if (it := _headed(s.head, named, rarer, need_label))]
        if len(found) > 1 and not is_text:
            raise InputError("several sheets have 'file' and 'label' columns; keep only one")
        if found:
            sheet, (header, places) = found[0]
            return layout_below(sheet, header)._replace(places=places)
    first = _below_titles(likeliest.head)[0]
    if not is_text and sum(_regular_lines(sheet.head) > 0 for sheet in sheets) > 1:
        raise InputError(unclear(first[1], named))
    return _headless(likeliest, first, named)


def layout_below(sheet: Sheet, header: Line) -> TableLayout:
    """Return the lines below a header, without its repeats, each as wide as it is."""
    line, headings = header
    body, width = _from_line(sheet.grid, line + 1), len(headings)
    at = next(at for at, heading in enumerate(headings) if heading)
    alike = np.flatnonzero(body.cells[:, at] == headings[at])
    if repeats := [row for row in alike if body.cells[row, :width].tolist() == headings]:
        body = body.take(np.delete(np.arange(len(body.lines)), repeats))
    if not len(body.lines):
        raise InputError("has a header but no rows; add one row per file")
    for number in body.lines[body.cells[:, width:].astype(bool).any(axis=1)]:
        raise InputError(
            f"line {number} has more cells than the header; put quotes around any value that "
            "holds the delimiter"
        )
    return TableLayout(headings, line, body._replace(cells=body.cells[:, :width]), {})


def layout_from(sheet: Sheet, line: int) -> TableLayout:
    """Return the lines from one on, under the headings "1", "2" and so on."""
    body = _from_line(sheet.grid, line)
    header = [str(at + 1) for at in range(body.widths.max())]
    return TableLayout(header, None, body._replace(cells=body.cells[:, : len(header)]), {})


def with_places(layout: TableLayout, named: Mapping[str, str]) -> TableLayout:
    """Find the columns that the user named, and those with a usual heading."""
    found = _candidates(layout.header, [], named, rarer=False)
    if not all(found[role] for role in named):
        raise InputError(unclear(layout.header, named))
    return layout._replace(places={role: at[0] for role, at in found.items() if at})


def unclear(first: list[str], named: Mapping[str, str]) -> str:
    """Say which columns there are, and how to name those that matter."""
    columns = some(f"{at} {cell!r}" for at, cell in enumerate(first, start=1) if cell)
    for role, name in named.items():
        if not _positions(first, name):
            return f"has no column {name!r} for --{role}-column; its columns are {columns}"
    return (
        f"no line names the columns 'file' and 'label'; the columns are {columns}. Name them with "
        "--file-column and --label-column (and --group-column): by heading, or by number if there "
        "is no header"
    )


def plain(heading: str) -> str:
    """Spell a heading without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", heading).casefold()


def words(heading: str) -> list[str]:
    """Split a heading such as ``PatientID2`` or ``start (s)`` into words in lower case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", heading).casefold().split()


def _headed(
    head: list[Line], named: Mapping[str, str], rarer: bool, need_label: bool
) -> tuple[Line, dict[str, int]] | None:
    for position, (line, header) in enumerate(head[:_HEADER_SEARCH_ROWS]):
        if rarer and any(map(names_a_file, header)):
            break  # the rows have begun, and a label such as "action" is no heading
        if _width(header) < 2:
            continue
        body = [(at, cells) for at, cells in head[position + 1 :] if cells != header]
        found = _candidates(header, body, named, rarer)
        if not any(found[role] and not named.get(role, "").isdecimal() for role in found):
            continue
        has_values = found["label"] or (rarer and not need_label and found["group"])
        if not (found["file"] and has_values and all(found[role] for role in named)):
            continue
        for role, places in found.items():
            if len({plain(header[at]) for at in places}) > 1:
                raise InputError(
                    f"line {line}: the {role} column could be any of "
                    f"{some(repr(header[at]) for at in places)}; name it with --{role}-column"
                )
            if len(places) > 1:
                raise InputError(f"line {line} has two {role!r} columns; keep only one")
        return (line, header), {role: at[0] for role, at in found.items() if at}
    return None


def _candidates(
    header: list[str], body: list[Line], named: Mapping[str, str], rarer: bool
) -> dict[str, list[int]]:
    found = {role: _positions(header, name) for role, name in named.items()}
    taken = [at for role, places in found.items() if role != "group" for at in places]
    headings = {at: plain(cell) for at, cell in enumerate(header) if cell and at not in taken}

    def matching(patterns: tuple[str, ...], among: Container[int] = headings) -> list[int]:
        fits = ([at for at, h in headings.items() if re.fullmatch(p, h)] for p in patterns)
        return next(filter(None, ([at for at in fit if at in among] for fit in fits)), [])

    found = {role: matching(usual) for role, usual in _USUAL.items()} | found
    if rarer and "label" not in named:
        found["label"] = found["label"] or matching(_RARER["label"])
    if rarer and "file" not in named and not found["file"]:
        taken = found["group"] + found["label"]
        files = [at for at in _file_columns(body) if at < len(header) and at not in taken]
        found["file"] = matching(_RARER["file"], files or headings) or files
    return found


def _positions(header: list[str], name: str) -> list[int]:
    exact = [at for at, cell in enumerate(header) if cell == name]
    alike = [at for at, cell in enumerate(header) if cell and plain(cell) == plain(name)]
    numbered = [at for at in range(len(header)) if str(at + 1) == name]
    return numbered or exact or alike


def _file_columns(lines: list[Line]) -> list[int]:
    """Return the columns in which most of the first cells end in a known extension."""
    lines = lines[:_HEADER_SEARCH_ROWS]
    counts = Counter(
        at
        for _, cells in lines
        for at, cell in enumerate(cells)
        if any(map(names_a_file, cell.split("@")))  # the id of a cut clip holds its video's
    )
    return sorted(at for at, count in counts.items() if 2 * count > len(lines))


def _headless(sheet: Sheet, first: Line, named: Mapping[str, str]) -> TableLayout:
    """Read two columns as file and label; more need the flags."""
    layout = layout_from(sheet, first[0])
    if not all(name in layout.header for name in named.values()):
        raise InputError(unclear(first[1], named))
    places = {role: layout.header.index(name) for role, name in named.items()}
    used = set(np.flatnonzero(layout.body.cells.astype(bool).any(axis=0)).tolist())
    free = sorted(used - set(places.values()))
    files = [at for at in _file_columns(_below_titles(sheet.head)) if at in free]
    if "file" not in places and (len(files) == 1 or (not files and len(used) == 2)) and free:
        places["file"] = (files or free)[0]
        free.remove(places["file"])
    if "label" not in places and len(free) == 1:
        places["label"] = free[0]
    has_values = "label" in places or ("group" in places and not free)
    if "file" not in places or not has_values:
        raise InputError(unclear(first[1], named))
    return layout._replace(places=places)


def _from_line(grid: TextGrid, line: int) -> TextGrid:
    return grid.take(slice(np.searchsorted(grid.lines, line), None))


def _width(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _regular_lines(grid: list[Line]) -> int:
    """Count the lines that have the commonest number of cells, which must be two or more."""
    return max(Counter(len(cells) for _, cells in grid if _width(cells) > 1).values(), default=0)


def _below_titles(grid: list[Line]) -> list[Line]:
    for position, (_, cells) in enumerate(grid):
        if any(map(names_a_file, cells)) or (_width(cells) > 1 and not cells[0].startswith("#")):
            return grid[position:]
    return grid
