"""Giving each item the row of a label table that names it."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from ddlearn.errors import InputError
from ddlearn.sources.entry import Entry, Listing
from ddlearn.sources.folders import is_item, walk
from ddlearn.sources.names import composed, some
from ddlearn.sources.tables import Row


def apply_table(listing: Listing, rows: list[Row], table: Path) -> Listing:
    """Keep the items that have a row, with its label, group and split; name the rest in notes."""
    matched, unmatched = _match(listing.entries, rows, table)
    if not matched:
        raise InputError(
            f"{table}: no row names an item of the source. Rows name "
            f"{some((row.file for row in rows), limit=3)}, and items are "
            f"{some((entry.id for entry in listing.entries), limit=3)}; make them agree"
        )
    grouped = any(row.group for row in matched.values())
    labelled = listing.narrowed(
        [
            replace(entry, label=row.label, group=row.group or (entry.id if grouped else None))
            for entry in listing.entries
            if (row := matched.get(entry.id))
        ]
    )
    ids = [entry.id for entry in labelled.entries]
    remarks = {
        "rows without a file": [f"{row.file} (line {row.line})" for row in unmatched],
        "files without a row, passed over": [e.id for e in listing.entries if e.id not in matched],
        "no group, so each is its own": [id_ for id_ in ids if grouped and not matched[id_].group],
    }
    if any(row.split for row in matched.values()):
        train, test, neither = (
            [id_ for id_ in ids if matched[id_].split == side] for side in ("train", "test", "")
        )
        labelled.splits = [(train, test)]
        remarks["on neither side of the official split"] = neither
    labelled.notes += [f"{table.name}: {text}: {some(it)}" for text, it in remarks.items() if it]
    return labelled


def image_folders_named(root: Path, rows: list[Row]) -> str | None:
    """Tell from what the rows name whether folders of images are clips."""
    named = {parts[-1] for row in rows if (parts := _parts(row.file))}
    folders = {composed(folder.name).casefold() for folder, _ in walk(root) if folder != root}
    if named & folders:
        return None if any(is_item(Path(name)) for name in named) else "clips"
    return "classes"


def _match(entries: list[Entry], rows: list[Row], table: Path) -> tuple[dict[str, Row], list[Row]]:
    by_name = defaultdict(list)
    for entry in entries:
        *folders, name = _parts(entry.id)
        for spelling in {name, Path(name).stem if is_item(Path(name)) else name}:
            by_name[spelling].append((folders, entry.id))
    matched: dict[str, Row] = {}
    unmatched = []
    for row in rows:
        *folders, name = _parts(row.file) or [""]
        ids = _closest(folders, by_name[name])
        if len(ids) > 1:  # perhaps files whose names differ only in letter case
            ids = [id_ for id_ in ids if id_ == row.file.replace("\\", "/")] or ids
        if len(ids) > 1:
            raise InputError(
                f"{table}: line {row.line}: {row.file!r} could be any of {some(ids)}; "
                "write its path from the source folder"
            )
        if not ids:
            unmatched.append(row)
            continue
        earlier = matched.setdefault(ids[0], row)
        if (earlier.label, earlier.group, earlier.split) != (row.label, row.group, row.split):
            raise InputError(
                f"{table}: lines {earlier.line} and {row.line} disagree about {ids[0]}; keep one"
            )
    return matched, unmatched


def _closest(folders: list[str], candidates: list[tuple[list[str], str]]) -> list[str]:
    """Return the ids whose folders end as the row's do, keeping those that share the most.

    The row may say less than the id (a bare name) or more (a path on another machine).
    """
    shared = {}
    for own, id_ in candidates:
        if all(a == b for a, b in zip(reversed(own), reversed(folders), strict=False)):
            shared[id_] = (min(len(own), len(folders)), len(own) <= len(folders))
    best = max(shared.values(), default=None)
    return [id_ for id_, score in shared.items() if score == best]


def _parts(path: str) -> list[str]:
    return [part for part in re.split(r"[\\/]", path.casefold()) if part not in ("", ".")]
