"""Which label wins: a correction, then a table or a list, then a folder's name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.store import Catalog, Item, Label
from ddlearn.store.catalog import COLUMN
from ddlearn.store.history import LabelEdit


class Offer(NamedTuple):
    """What the source now says of the item in a slot."""

    slot: int
    listed: Item


def take_labels(
    catalog: Catalog, offers: Sequence[Offer], overruled: set[Label], *, folders_first: bool
) -> list[str]:
    """Give items what their source says, where nothing outranks it. Return what the user must know.

    The `overruled` folders give no label. With `folders_first`, folders' names replace what a
    table gave. A change to items that are on view goes into the history, so it can be undone.
    """
    items = catalog.items
    before = {slot: items[slot].labelling for slot, _ in offers if items[slot].state == "ready"}
    concerned: dict[str, list[str]] = defaultdict(list)
    for slot, listed in offers:
        item = items[slot]
        if folders_first and listed.label is not None:
            item.label_given = False
        for name, value in _fields(catalog, item, listed, overruled):
            old, kind = item.get(name), name.split()[0]
            item.offer(name, value)
            if item.is_corrected(name) and value not in (None, old):
                concerned[f"corrected {kind}"].append(item.id)
            elif slot in before and old is not None and item.get(name) != old:
                concerned[f"replaced {kind}"].append(item.id)
        item.label_given |= listed.label_given
        if listed.label_given or listed.label is None or catalog.folders != "labels":
            continue
        if item.label_given and not item.is_corrected("label") and item.label != listed.label:
            concerned["given"].append(item.id)
        elif item.label is None and not item.is_corrected("label"):
            concerned["unlabelled"].append(item.id)
    check_label_types(catalog)
    shown = ("label", "group", "metadata")
    changed = {
        slot: old
        for slot, old in before.items()
        if any(getattr(old, name) != getattr(items[slot], name) for name in shown)
    }
    if changed:
        source = "labels given" if offers[0].listed.label_given else "folders' names"
        catalog.history.record(LabelEdit(f"the change made by the {source}", changed))
    return [_note(case, list(dict.fromkeys(ids)), offers) for case, ids in concerned.items()]


def overruled_folders(catalog: Catalog, files: Sequence[Item]) -> set[Label]:
    """Return the folders whose names have been replaced in every item that has a label.

    They are cameras, or classes that have a new name, so a file that arrives in one must not bring
    the old name back. If no folder's name is a label any more, new folders give none either.
    """
    names = {file.label for file in files if file.label is not None and not file.label_given}
    stored = [catalog.items[slot] for slot in catalog.slots("ready")]
    in_use = names & {item.label for item in stored}
    replaced = {
        folder
        for item in stored
        if item.label_given or item.is_corrected("label")
        for folder in item.id.split("/")[:-1]
    }
    return names if names & replaced and not in_use else (names & replaced) - in_use


def folder_labels(items: Sequence[Item]) -> list[Label]:
    """Return the labels that items have only from the folders in which they lie."""
    plain = (item for item in items if not (item.label_given or item.is_corrected("label")))
    return sorted({x.label for x in plain if x.label and x.label in x.id.split("/")[:-1]})


def check_label_types(catalog: Catalog) -> None:
    """Refuse a mix of text and numbers, which could not be sorted into classes."""
    labels = (catalog.items[slot].label for slot in catalog.slots("pending", "decoded", "ready"))
    if len({type(label) for label in labels if label is not None}) > 1:
        raise InputError("The store's labels and these must be all text or all whole numbers.")


def _fields(
    catalog: Catalog, item: Item, listed: Item, overruled: set[Label]
) -> Iterator[tuple[str, Label | None]]:
    """Yield the fields on which the source has a say, with its values."""
    group = listed.group
    if listed.label_given:
        yield "label", listed.label
    elif listed.label is not None:
        is_barred = listed.label in overruled and not item.is_corrected("label")
        if not item.label_given:
            yield "label", None if is_barred or catalog.folders != "labels" else listed.label
        if catalog.folders == "groups":
            group = group or str(listed.label)
    # A clip that is cut from a video has that video for its group, unless it was given another.
    if group and not (item.group and item.id.startswith(f"{group}@")):
        yield "group", group
    for heading, text in (listed.metadata or {}).items():
        yield COLUMN + heading, text


def _note(case: str, ids: list[str], offers: Sequence[Offer]) -> str:
    count, some = f"{len(ids):,}", name_some(ids)
    source = "the labels given" if offers[0].listed.label_given else "the folders' names"
    if case == "given":
        return (
            "The store has labels that it was given before, and those are used in place of "
            f"the folders' names: {count} ({some})."
        )
    if case == "unlabelled":
        return (
            f"No label for {count} ({some}): the store's labels are not the folders' names. Use "
            "label or --labels; or, if the folders are classes, ingest with --folders labels."
        )
    outcome, kind = case.split()
    if outcome == "corrected":
        return (
            f"Corrected {kind}s are used in place of {source}: {count} ({some}). "
            "label --reset drops corrections."
        )
    return (
        f"Warning: {source} replace {count} of the store's {kind}s ({some}). "
        "label --undo takes that back."
    )
