"""Giving each item the row of a label table that names it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ddlearn.errors import InputError
from ddlearn.sources.entry import Listing
from ddlearn.sources.folders import walk
from ddlearn.sources.labels.durations import times_apply
from ddlearn.sources.labels.grids import names_a_file
from ddlearn.sources.labels.segments import lineage, segment_id
from ddlearn.sources.labels.tables import Row, Table, read_table
from ddlearn.sources.names import composed, some

Matches = dict[str, dict[str, Row]]  # by the id of a file, then by that of its clip


def apply_table(listing: Listing, table: Table) -> Listing:
    """Keep the items that have a row, cut at its times, with its label, group and split."""
    ids = [entry.id for entry in listing.entries]
    if listing.kind == "images":
        table = _without_times(table)
    matches, unmatched = _match(ids, table)
    videos = [(e, list(matches[e.id].values())) for e in listing.entries if e.id in matches]
    if not times_apply(videos, table):
        note = "the files are as long as their stretches, so they are taken as already cut"
        table = _without_times(table)._replace(notes=[*table.notes, f"{table.path.name}: {note}"])
        matches, unmatched = _match(ids, table)
    clips = [
        (entry, id_, row)
        for entry in listing.entries
        for id_, row in sorted(matches.get(entry.id, {}).items(), key=lambda it: _order(it[1]))
    ]
    has_groups = any(row.group for _, _, row in clips)
    grouped = has_groups or any(row.segment for _, _, row in clips)
    labelled = listing.narrowed([entry for entry, _, _ in clips])
    labelled.entries = [
        replace(
            entry,
            id=id_,
            label=row.label,
            group=row.group or (entry.id if grouped else None),
            segment=row.segment,
            metadata=row.metadata,
        )
        for entry, id_, row in clips
    ]
    labelled.splits = [
        ([c for id_ in train for c in matches[id_]], [c for id_ in test for c in matches[id_]])
        for train, test in labelled.splits
    ]
    remarks = {
        "rows without a file": unmatched,
        "files without a row, passed over": [e.id for e in listing.entries if e.id not in matches],
        "no group, so each is its own": list(
            dict.fromkeys(entry.id for entry, _, row in clips if has_groups and not row.group)
        ),
    }
    if any(row.split for _, _, row in clips):
        train, test, neither = (
            [id_ for _, id_, row in clips if row.split == side] for side in ("train", "test", "")
        )
        labelled.splits = [(train, test)]
        remarks["on neither side of the official split"] = neither
        remarks["on both sides of the official split"] = [
            id_
            for id_, rows in matches.items()
            if {r.split for r in rows.values()} >= {"train", "test"}
        ]
    labelled.notes += _notes(table, remarks)
    return labelled


def labels_for(
    ids: Iterable[str],
    table: str | os.PathLike[str],
    **options: Any,
) -> tuple[dict[str, Row], list[str]]:
    """Find what a table says of items that are already stored.

    A row names an item by its id, or by its file and times. A row for a whole video serves every
    clip cut from it, wherever the clip's own row is missing or blank.

    Parameters
    ----------
    ids : iterable of str
    table : path
        It may cover only some items, leave labels blank, or give only groups.
    **options
        Any of `Columns`.

    Returns
    -------
    rows : dict of str to Row
        For each item that gets a label or a group; the other of the two may be empty.
    notes : list of str
    """
    read = read_table(Path(table).expanduser(), need_label=False, **options)
    lineages = {id_: lineage(id_) for id_ in ids}
    known = dict.fromkeys(name for names in lineages.values() for name in names)
    if options.get("file_column") is None and all(_is_id(row, lineages) for row in read.rows):
        read = read._replace(rows=[row._replace(file=row.metadata["id"]) for row in read.rows])
    matches, unmatched = _match(list(known), read)
    rows: dict[str, Row] = {}
    for id_, row in (clip for clips in matches.values() for clip in clips.items()):
        _add(rows, id_, row, read)
    unmatched += [f"{id_} (line {row.line})" for id_, row in rows.items() if id_ not in known]
    if not rows.keys() & known:
        raise InputError(_nothing_matches(read, lineages))
    found = {}
    for id_, names in lineages.items():
        given = [rows[name] for name in names if name in rows]
        if given := [row for row in given if row.label or row.group]:
            found[id_] = given[0]._replace(
                label=next((row.label for row in given if row.label), ""),
                group=next((row.group for row in given if row.group), ""),
            )
    return found, _notes(read, {"rows without an item": unmatched})


def image_folders_named(root: Path, rows: list[Row]) -> str | None:
    """Tell from what the rows name whether folders of images are clips."""
    named = {parts[-1] for row in rows if (parts := _parts(row.file))}
    folders = {composed(folder.name).casefold() for folder, _ in walk(root) if folder != root}
    if named & folders:
        return None if any(map(names_a_file, named)) else "clips"
    return "classes"


def _without_times(table: Table) -> Table:
    return table._replace(rows=[row._replace(segment=None) for row in table.rows])


def _is_id(row: Row, ids: Mapping[str, list[str]]) -> bool:
    """Tell a column of our ids from one of row numbers, which are also the ids of arrays."""
    id_ = row.metadata.get("id", "")
    return id_ in ids and not id_.isdecimal()


def _match(ids: list[str], table: Table) -> tuple[Matches, list[str]]:
    index = _Index(ids)
    matches: Matches = {}
    unmatched = []
    for row in table.rows:
        found = index.find(row.file)
        if not found and (trimmed := _trimmed_name(row)) and (found := index.find(trimmed)):
            row = row._replace(segment=None, group=row.group or row.file)
        if len(found) > 1:
            raise InputError(
                f"{table.path}: line {row.line}: {row.file!r} could be any of {some(found)}; "
                "write its path from the source folder"
            )
        if found:
            is_part = len(lineage(found[0])) > 1 and lineage(found[0])[1] in index.ids
            clip = found[0] if is_part else segment_id(found[0], row.segment)
            _add(matches.setdefault(found[0], {}), clip, row, table)
        elif table.if_header and row is table.rows[0]:
            raise InputError(f"{table.path}: {table.if_header}")
        else:
            unmatched.append(f"{row.file} (line {row.line})")
    if not matches:
        raise InputError(_nothing_matches(table, ids))
    return matches, unmatched


def _add(rows: dict[str, Row], id_: str, row: Row, table: Table) -> None:
    earlier = rows.setdefault(id_, row)
    if (earlier.label, earlier.group, earlier.split) != (row.label, row.group, row.split):
        raise InputError(
            f"{table.path}: lines {earlier.line} and {row.line} disagree about {id_}; keep one"
        )


def _trimmed_name(row: Row) -> str | None:
    """Return the name that Kinetics and its like give a stretch once it is a file of its own."""
    start, end = row.segment or (0, None)
    return None if end is None else f"{row.file}_{int(start):06d}_{int(end):06d}"


def _order(row: Row) -> tuple[float, float]:
    start, end = row.segment or (0, None)
    return start, end or float("inf")


def _nothing_matches(table: Table, ids: Iterable[str]) -> str:
    rows = some((segment_id(row.file, row.segment) for row in table.rows), limit=3)
    return (
        f"{table.path}: no row names an item of the source. Rows name {rows}, and items are "
        f"{some(ids, limit=3)}; make them agree, or name another column with --file-column"
    )


def _notes(table: Table, remarks: Mapping[str, list[str]]) -> list[str]:
    named = [f"{table.path.name}: {text}: {some(it)}" for text, it in remarks.items() if it]
    return table.notes + named


class _Index:
    """Ids by the last part of their path, with and without its extension."""

    def __init__(self, ids: list[str]) -> None:
        self.ids = set(ids)
        self.by_name = defaultdict(list)
        for id_ in ids:
            *folders, name = _parts(id_) or [""]
            for spelling in {name, Path(name).stem if names_a_file(name) else name}:
                self.by_name[spelling].append((folders, id_))

    def find(self, path: str) -> list[str]:
        """Return the ids whose folders end as the path's do, keeping those that share the most.

        The path may say less than the id (a bare name) or more (a path on another machine).
        """
        if (exact := path.replace("\\", "/")) in self.ids:
            return [exact]
        *folders, name = _parts(path) or [""]
        shared = {}
        for own, id_ in self.by_name[name]:
            if all(a == b for a, b in zip(reversed(own), reversed(folders), strict=False)):
                shared[id_] = (min(len(own), len(folders)), len(own) <= len(folders))
        best = max(shared.values(), default=None)
        return [id_ for id_, score in shared.items() if score == best]


def _parts(path: str) -> list[str]:
    return [part for part in re.split(r"[\\/]", path.casefold()) if part not in ("", ".")]
