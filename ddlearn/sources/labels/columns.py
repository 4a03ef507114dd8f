"""Finding a label table's header, and which of its columns holds what."""

import re
from collections import Counter
from collections.abc import Container, Mapping
from typing import NamedTuple

from ddlearn.errors import InputError
from ddlearn.sources.labels.grids import Grid, names_a_file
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


class Layout(NamedTuple):
    """A table's headings, the lines below them, and the position of each known column.

    ``header_line`` is None where there is no header; the headings are then "1", "2" and so on.
    """

    header: list[str]
    header_line: int | None
    body: Grid
    places: dict[str, int]


def find_layout(
    grids: list[Grid], named: Mapping[str, str], *, are_sheets: bool, need_label: bool
) -> Layout:
    """Pick the grid that is the table, and find its columns.

    Parameters
    ----------
    grids : list
        A workbook's sheets, or one text split in several ways.
    named : mapping
        The heading or number that the user gave for "file", "label" or "group".
    are_sheets : bool
    need_label : bool
        False if a column of groups will do instead.
    """
    if not any(grids):
        raise InputError("is empty; write the header 'file,label', then one row per file")
    # Spaces also split titles and values, so they are the delimiter only where none does better.
    likeliest = max(filter(None, grids), key=_regular_lines)
    grids = [g for g in grids if are_sheets or g is likeliest or g is not grids[-1]]
    for rarer in (False, True):
        layouts = [found for grid in grids if (found := _headed(grid, named, rarer, need_label))]
        if are_sheets and len(layouts) > 1:
            raise InputError("several sheets have 'file' and 'label' columns; keep only one")
        if layouts:
            return layouts[0]
    if are_sheets and sum(_regular_lines(grid) > 0 for grid in grids) > 1:
        raise InputError(unclear(_below_titles(likeliest)[0][1], named))
    return _headless(_below_titles(likeliest), named)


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


def _headed(grid: Grid, named: Mapping[str, str], rarer: bool, need_label: bool) -> Layout | None:
    for position, (line, header) in enumerate(grid[:_HEADER_SEARCH_ROWS]):
        if rarer and any(map(names_a_file, header)):
            break  # the rows have begun, and a label such as "action" is no heading
        body = [(at, cells) for at, cells in grid[position + 1 :] if cells != header]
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
        return Layout(header, line, body, {role: at[0] for role, at in found.items() if at})
    return None


def _candidates(
    header: list[str], body: Grid, named: Mapping[str, str], rarer: bool
) -> dict[str, list[int]]:
    found = {role: _positions(header, name) for role, name in named.items()}
    taken = [at for role in ("file", "label") for at in found.get(role, [])]
    headings = {at: plain(cell) for at, cell in enumerate(header) if cell and at not in taken}

    def matching(patterns: tuple[str, ...], among: Container[int] = headings) -> list[int]:
        fits = ([at for at, h in headings.items() if re.fullmatch(p, h)] for p in patterns)
        return next(filter(None, ([at for at in fit if at in among] for fit in fits)), [])

    found = {role: matching(usual) for role, usual in _USUAL.items()} | found
    if rarer and "label" not in named:
        found["label"] = found["label"] or matching(_RARER["label"])
    if rarer and "file" not in named and not found["file"]:
        files = [at for at in _file_columns(body) if at not in found["group"] + found["label"]]
        found["file"] = matching(_RARER["file"], files or headings) or files
    return found


def _positions(header: list[str], name: str) -> list[int]:
    exact = [at for at, cell in enumerate(header) if cell == name]
    alike = [at for at, cell in enumerate(header) if cell and plain(cell) == plain(name)]
    numbered = [at for at in range(len(header)) if str(at + 1) == name]
    return numbered or exact or alike


def _file_columns(lines: Grid) -> list[int]:
    """Return the columns in which most of the first cells end in a known extension."""
    lines = lines[:_HEADER_SEARCH_ROWS]
    counts = Counter(
        at
        for _, cells in lines
        for at, cell in enumerate(cells)
        if any(map(names_a_file, cell.split("@")))  # the id of a cut clip holds its video's
    )
    return sorted(at for at, count in counts.items() if 2 * count > len(lines))


def _headless(body: Grid, named: Mapping[str, str]) -> Layout:
    """Read two columns as file and label; more need the flags."""
    first = body[0][1]
    header = [str(at + 1) for at in range(max(len(cells) for _, cells in body))]
    if not all(name in header for name in named.values()):
        raise InputError(unclear(first, named))
    places = {role: header.index(name) for role, name in named.items()}
    used = {at for _, cells in body for at, cell in enumerate(cells) if cell}
    free = sorted(used - set(places.values()))
    files = [at for at in _file_columns(body) if at in free]
    if "file" not in places and (len(files) == 1 or (not files and len(used) == 2)) and free:
        places["file"] = (files or free)[0]
        free.remove(places["file"])
    if "label" not in places and len(free) == 1:
        places["label"] = free[0]
    has_values = "label" in places or ("group" in places and not free)
    if "file" not in places or not has_values:
        raise InputError(unclear(first, named))
    return Layout(header, None, body, places)


def _width(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _regular_lines(grid: Grid) -> int:
    """Count the lines that have the commonest number of cells, which must be two or more."""
    return max(Counter(len(cells) for _, cells in grid if _width(cells) > 1).values(), default=0)


def _below_titles(grid: Grid) -> Grid:
    for position, (_, cells) in enumerate(grid):
        if any(map(names_a_file, cells)) or (_width(cells) > 1 and not cells[0].startswith("#")):
            return grid[position:]
    return grid
