"""Keeping up with files that were moved, renamed or deleted. A file is known by its content."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ddlearn.display import name_some
from ddlearn.sources.labels.segments import lineage
from ddlearn.sources.names import composed
from ddlearn.store import Catalog, Item

_MISSING = "(missing {slot}) "


def root_of(item: Item) -> str | None:
    """Return the folder in which an item's id is its path; None for data in memory."""
    if item.path is None:
        return None
    root, name = os.path.split(item.path)
    *folders, last = item.id.split("/")
    if not last.startswith(composed(name)):  # one clip of a stack, as in clips.npy/3
        return None
    for _ in folders:
        root = root.rpartition(os.sep)[0]
    return root


def follow_files(catalog: Catalog, files: Sequence[Item], home: str) -> list[str]:
    """Give stored items the paths and ids that their files have now, and say which moved.

    `files` are the source's entries, and `home` is where the store lies. An item keeps its slot,
    and so its corrections and all that was computed from it.
    """
    items = catalog.items
    stored = catalog.slots("decoded", "ready")
    _follow_root([items[slot] for slot in stored], files, catalog.home not in (None, home))
    catalog.home = home
    in_place = {(items[slot].path, items[slot].fingerprint) for slot in stored}
    listed = {(file.path, file.fingerprint) for file in files}
    arrived = [f for f in files if f.path and (f.path, f.fingerprint) not in in_place]
    wanted, paths = {f.fingerprint for f in arrived}, {str(f.path).casefold() for f in files}

    # By content, then by former path: the clips that were cut from one video move together.
    departed: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for slot in [*stored, *reversed(catalog.slots("missing"))]:
        item = items[slot]
        if item.path is None or item.fingerprint not in wanted:
            continue
        is_displaced = (item.path, item.fingerprint) not in listed and (
            item.path.casefold() in paths or not Path(item.path).exists()
        )
        if is_displaced or item.state == "missing":
            departed[item.fingerprint][item.path].append(slot)
    moves: dict[int, Item] = {}
    for file in arrived:
        if origins := departed[file.fingerprint]:
            name = Path(str(file.path)).name
            origin = next(
                (path for path in origins if Path(path).name == name), next(iter(origins))
            )
            # An edit too small to change the fingerprint leaves older versions of one clip.
            versions = {str(items[slot].window): slot for slot in reversed(origins.pop(origin))}
            moves |= dict.fromkeys(versions.values(), file)
    return _move(catalog, moves)


def set_aside_deleted(catalog: Catalog, files: Sequence[Item], *, append: bool) -> list[str]:
    """Take the source's items whose files are gone out of view, unless this run only appends."""
    roots, listed = set(map(root_of, files)) - {None}, {(f.path, f.fingerprint) for f in files}
    paths = {file.path for file in files}
    gone, unlisted = [], []
    for slot in catalog.slots("ready"):
        item = catalog.items[slot]
        if (item.path, item.fingerprint) not in listed and root_of(item) in roots:
            if not Path(str(item.path)).exists():
                gone.append(slot)
            elif item.label is not None and (item.segment or item.path not in paths):
                unlisted.append(item.id)
    notes, ids = [], [catalog.items[slot].id for slot in gone]
    if gone and append:
        notes.append(
            f"The files of {len(gone):,} stored items are gone ({name_some(ids)}). They stay in "
            "use, since --append only adds. Run this again without it to leave them out."
        )
    elif gone:
        corrected = sum(bool(catalog.items[slot].uncorrected) for slot in gone)
        kept = f" The corrections of {corrected:,} are kept for their return." if corrected else ""
        notes.append(f"Left out, as their files are gone: {len(gone):,} ({name_some(ids)}).{kept}")
        for slot in gone:
            set_aside(catalog, slot)
    if unlisted and not append:
        notes.append(
            f"The store also has {len(unlisted):,} labelled items of this folder that are not "
            f"listed now ({name_some(unlisted)}). A command that is given the store uses them, "
            "until label --remove takes their labels away."
        )
    return notes


def set_aside(catalog: Catalog, slot: int) -> None:
    """Take an item out of view, and free its id for another."""
    item = catalog.items[slot]
    item.id = _MISSING.format(slot=slot) + item.id
    item.state = "missing" if item.digest else "withdrawn"
    catalog.history.revision += 1


def _follow_root(stored: list[Item], files: Sequence[Item], store_moved: bool) -> None:
    """If a folder has moved, or was copied with the store, seek all its files at the new place."""
    if (new := next(filter(None, map(root_of, files)), None)) is None:
        return
    by_root = defaultdict(list)
    for item in stored:
        by_root[root_of(item)].append(item)
    known = {item.fingerprint for item in by_root.pop(new, [])}
    arrived = {file.fingerprint for file in files} - known
    for old, items in by_root.items():
        found = sum(item.fingerprint in arrived for item in items)
        is_copy = store_moved and 2 * found > len(items)
        if old is not None and found and (is_copy or not Path(old).exists()):
            for item in items:
                item.path = new + str(item.path).removeprefix(old)


def _move(catalog: Catalog, moves: dict[int, Item]) -> list[str]:
    slot_of = {item.id: slot for slot, item in enumerate(catalog.items) if slot not in moves}
    renamed, returned, overwritten = {}, [], []
    for slot, file in moves.items():
        item = catalog.items[slot]
        window = "@" + item.id.rpartition("@")[2] if item.window else ""
        name = wanted = file.id + window
        while name in slot_of:
            other = catalog.items[slot_of[name]]
            if other.path == file.path or other.state not in ("decoded", "ready"):
                overwritten += [name] if other.state == "ready" else []
                set_aside(catalog, slot_of.pop(name))
            else:  # a namesake from another folder
                name = f"{wanted}~{int(name.removeprefix(wanted)[1:] or 1) + 1}"
        old = item.id.removeprefix(_MISSING.format(slot=slot))
        if item.state == "missing":
            item.state = "ready"
            returned.append(name)
        if old != name:
            renamed[old] = name
        if old.startswith(f"{item.group}@"):  # its group is the video that it was cut from
            item.offer("group", lineage(file.id)[-1])
        item.id, item.path, item.video = name, file.path, item.video and file.id
        slot_of[name] = slot
    catalog.splits = [[[renamed.get(i, i) for i in s] for s in pair] for pair in catalog.splits]
    for name, labels in catalog.labellings.items():
        catalog.labellings[name] = {renamed.get(id_, id_): value for id_, value in labels.items()}
    catalog.history.revision += bool(moves)
    pairs = [f"{old} to {new}" for old, new in renamed.items()]
    found = {
        "Moved or renamed": pairs,
        "Back in use, as their files are back": returned,
        "Left out with their labels, as other stored files took their place": overwritten,
    }
    return [f"{text}: {len(x):,} ({name_some(x, limit=3)})." for text, x in found.items() if x]
