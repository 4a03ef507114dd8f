"""Giving each item the row of a label table that names it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ddlearn.errors import InputError
from ddlearn.sources.entry import Listing
from ddlearn.sources.folders import file_reader, walk
from ddlearn.sources.labels.clocks import on_own_clocks, times_apply
from ddlearn.sources.labels.file_index import FileIndex, parts
from ddlearn.sources.labels.grids import names_a_file
from ddlearn.sources.labels.rows import Row, Table
from ddlearn.sources.labels.segments import lineage, segment_id
from ddlearn.sources.labels.tables import read_table
from ddlearn.sources.names import composed, some
from ddlearn.sources.reader import Reader

if TYPE_CHECKING:
    from ddlearn.sources.labels.tables import TableSource

Matches = dict[str, dict[str, Row]]  # by the id of a file, then by that of its clip

_TRIMMED = re.compile(r"_\d{6}_\d{6}")


def apply_table(listing: Listing, table: Table) -> Listing:
    """Keep the items that have a row, cut at its times, with its label, group and split."""
    index = FileIndex({entry.id: entry.reader for entry in listing.entries})
    if listing.kind == "images":
        table = _without_times(table)
    table, ids = on_own_clocks(table, index)
    _check_times(table)
    if not times_apply(table, ids, index):
        table = _without_times(table)
        table.note("the files are as long as their stretches, so they are taken as already cut")
    matches, unmatched = _match(table, ids, index)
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
    for text, examples in remarks.items():
        table.note(text, examples)
    labelled.notes += table.notes
    return labelled


def labels_for(
    ids: Iterable[str],
    table: TableSource,
    *,
    paths: Iterable[str | None] = (),
    **options: Any,
) -> tuple[dict[str, Row], list[str]]:
    """Find what a table says of items that are already stored.

    A row names an item by its id, or by its file and times. A row for a whole video serves every
    clip cut from it, wherever the clip's own row is missing or blank.

    Parameters
    ----------
    ids : iterable of str
    table : path or DataFrame
        It may cover only some items, leave labels blank, or give only groups.
    paths : iterable of str or None, optional
        Each item's file, which is opened only if the times cannot be told without it.
    **options
        Any of `Columns`.

    Returns
    -------
    rows : dict of str to Row
        For each item that gets a label, a group or another column; the rest may be empty.
    notes : list of str
    """
    read = read_table(table, need_label=False, **options)
    lineages = {id_: lineage(id_) for id_ in ids}
    known: dict[str, Reader | None] = {name: None for names in lineages.values() for name in names}
    if read.unit == "frames" or read.playlists.astype(bool).any():
        videos = {names[-1]: path for names, path in zip(lineages.values(), paths, strict=False)}
        known |= {id_: file_reader(Path(path)) for id_, path in videos.items() if path}
    # Numbers are the ids of arrays, but a column of them may only count the rows.
    has_ids = all(id_ in lineages and not id_.isdecimal() for id_ in read.others.get("id", [""]))
    if has_ids and options.get("file_column") is None:
        read = replace(read, files=read.others["id"])
    read, found_ids = on_own_clocks(read, index := FileIndex(known))
    _check_times(read)
    matches, unmatched = _match(read, found_ids, index)
    rows: dict[str, Row] = {}
    for id_, row in (clip for clips in matches.values() for clip in clips.items()):
        _add(rows, id_, row, read)
    unmatched += [f"{id_} (line {row.line})" for id_, row in rows.items() if id_ not in known]
    if not rows.keys() & known:
        raise InputError(_nothing_matches(read, lineages))
    found = {}
    for id_, names in lineages.items():
        given = [rows[name] for name in names if name in rows]
        if given := [row for row in given if row.label or row.group or any(row.metadata.values())]:
            found[id_] = given[0]._replace(
                label=next((row.label for row in given if row.label), ""),
                group=next((row.group for row in given if row.group), ""),
            )
    read.note("rows without an item", unmatched)
    if read.splits.any():
        read.note("the column of splits is not used; only ingest --labels takes it")
    return found, read.notes


def image_folders_named(root: Path, table: Table) -> str | None:
    """Tell from what the rows name whether folders of images are clips."""
    folders = {composed(folder.name).casefold() for folder, _ in walk(root) if folder != root}
    named = {own[-1] for file in set(table.files) if folders and (own := parts(file))}
    numbers = {folder.lstrip("0") for folder in folders if folder.isdecimal()}
    if named & folders:
        return None if any(map(names_a_file, named)) else "clips"
    return "clips" if named and named <= numbers else "classes"


def _without_times(table: Table) -> Table:
    blank = np.full(len(table.lines), np.nan)
    return replace(table, starts=blank, ends=blank)


def _check_times(table: Table) -> None:
    has_start, has_end = ~np.isnan(table.starts), ~np.isnan(table.ends)
    for line in table.lines[has_end & ~has_start]:
        raise InputError(
            f"{table.path}: line {line} has no start time; write 0 for the start of the video"
        )
    if has_start.any():
        endless = table.lines[~has_end & (table.labels != "")]
        table.note("lines with no end time, read to the end of the video", endless)


def _match(table: Table, ids: np.ndarray, index: FileIndex) -> tuple[Matches, list[str]]:
    """Return the rows that name items, and a few words on each of the others."""
    if not ids.all() and any(map(_TRIMMED.search, index.readers)):
        table, ids = _with_trimmed(table, ids, index)
    if table.if_header and not ids[0]:
        raise InputError(f"{table.path}: {table.if_header}")
    is_found = ids != ""
    if not is_found.any():
        raise InputError(_nothing_matches(table, index.readers))
    matches: Matches = {}
    for id_, row in zip(ids[is_found].tolist(), table.take(is_found).rows(), strict=True):
        is_part = "@" in id_ and not index.readers.keys().isdisjoint(lineage(id_)[1:2])
        clip = id_ if is_part else segment_id(id_, row.segment)
        _add(matches.setdefault(id_, {}), clip, row, table)
    others = zip(table.files[~is_found].tolist(), table.lines[~is_found].tolist(), strict=True)
    return matches, [f"{file} (line {line})" for file, line in others]


def _add(rows: dict[str, Row], id_: str, row: Row, table: Table) -> None:
    earlier = rows.setdefault(id_, row)
    if (earlier.label, earlier.group, earlier.split) != (row.label, row.group, row.split):
        cause = f"lines {earlier.line} and {row.line} disagree about"
        if earlier.line == row.line:
            cause = f"line {row.line} gives two labels to"
        raise InputError(f"{table.path}: {cause} {id_}; keep one")


def _with_trimmed(table: Table, ids: np.ndarray, index: FileIndex) -> tuple[Table, np.ndarray]:
    """Match the names that Kinetics and its like give stretches that are files of their own."""
    rows = np.flatnonzero((ids == "") & ~np.isnan(table.ends))
    spans = zip(
        table.files[rows], table.starts[rows].tolist(), table.ends[rows].tolist(), strict=True
    )
    names = np.array([f"{file}_{int(a):06d}_{int(b):06d}" for file, a, b in spans], object)
    ids = ids.copy()
    ids[rows] = index.ids_for(replace(table.take(rows), files=names))
    is_trimmed = np.isin(np.arange(len(ids)), rows) & (ids != "")
    starts, ends = (np.where(is_trimmed, np.nan, times) for times in (table.starts, table.ends))
    groups = np.where(is_trimmed & (table.groups == ""), table.files, table.groups)
    return replace(table, starts=starts, ends=ends, groups=groups), ids


def _order(row: Row) -> tuple[float, float]:
    start, end = row.segment or (0, None)
    return start, end or float("inf")


def _nothing_matches(table: Table, ids: Iterable[str]) -> str:
    rows = some(segment_id(row.file, row.segment) for row in table.take(slice(3)).rows())
    return (
        f"{table.path}: no row names an item of the source. Its first rows name {rows}, and items "
        f"are {some(ids, limit=3)}; make them agree, or name another column with --file-column"
    )
