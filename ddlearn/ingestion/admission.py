"""Matching what a source holds with what a store already has."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ddlearn.display import name_some
from ddlearn.errors import InputError
from ddlearn.ingestion import tracking
from ddlearn.ingestion.precedence import Offer, overruled_folders, take_labels
from ddlearn.sources import Listing, Preparation
from ddlearn.sources.preparation import as_flags
from ddlearn.store import Catalog, Item, Store


class Terms(NamedTuple):
    """What a run may do to a store that is already finished.

    Attributes
    ----------
    append : bool
        Add new items, and take none out of view.
    mirror : bool
        Add new items, and store edited files anew: the store stands in for one folder.
    folders : str or None
        What folders' names are, if the user said so; see `Catalog.folders`.
    """

    append: bool = False
    mirror: bool = False
    folders: str | None = None

    @property
    def adds(self) -> bool:
        """Whether new items are taken in."""
        return self.append or self.mirror


def inherited_preparation(
    catalog: Catalog, given: Preparation, completed: Preparation, *, append: bool
) -> Preparation | None:
    """Return the preparation of a store that has frames, if that is what `given` asks for.

    `completed` is `given` with those defaults that do not depend on the footage.
    """
    if not catalog.slots("decoded", "ready", "missing"):
        return None
    stored = Preparation.from_dict(catalog.preparation)
    asked = replace(completed, levels=completed.levels or stored.levels, stills=stored.stills)
    if not (asked.resizes or asked.crop):
        asked = replace(asked, working_side=stored.working_side)
    if asked != stored and not (append and given == Preparation()):
        raise InputError(
            f"The store's preparation is {as_flags(catalog.preparation)}, not "
            f"{as_flags(completed.to_dict())}. Use the same settings, or a new store."
        )
    return stored


def items_of(listing: Listing) -> list[Item]:
    """Return what the catalog keeps of each entry before it is decoded."""
    return [
        Item(
            entry.id,
            entry.label,
            entry.group,
            entry.fingerprint(),
            entry.path,
            segment=list(entry.segment) if entry.segment else None,
            metadata=dict(entry.metadata) or None,
            stamp=entry.reader.stamp(),
            label_given=listing.has_given_labels,
        )
        for entry in listing.entries
    ]


def admit(
    store: Store,
    catalog: Catalog,
    files: Sequence[Item],
    offered: Sequence[Item],
    terms: Terms,
    say: Callable[[str], None],
) -> list[int]:
    """Bring the catalog in line with the source, and give each offered item a slot, old or new.

    `files` are the source's entries, and `offered` the same, or the clips to cut from them.
    """
    is_established = bool(catalog.slots("ready"))
    overruled = set() if terms.folders else overruled_folders(catalog, files)
    catalog.folders = terms.folders or catalog.folders
    notes = tracking.follow_files(catalog, files, str(store))
    slot_of = {item.id: slot for slot, item in enumerate(catalog.items)}
    slots: list[int] = []
    new, edited = [], []
    for item in offered:
        item = _without_clash(item, catalog, slot_of, may_add=terms.adds)
        unlabelled = replace(item, label=None, group=None, metadata=None)
        if item.id not in slot_of:
            slot_of[item.id] = len(catalog.items)
            catalog.items.append(unlabelled)
            new.append(item.id)
        known = catalog.items[slot := slot_of[item.id]]
        if known.fingerprint != item.fingerprint and known.state == "ready":
            edited.append(len(slots))
        elif known.fingerprint == item.fingerprint and _was_left_for_its_size(known):
            # Taking it in unasked would make the store mixed, and change its answers.
            catalog.items[slot] = unlabelled if terms.adds else known
        elif known.fingerprint != item.fingerprint or known.state not in ("decoded", "ready"):
            catalog.items[slot] = unlabelled
        else:
            known.path, known.stamp = item.path, known.stamp or item.stamp
        slots.append(slot)
    notes += renew(catalog, slots, {at: offered[at] for at in edited}, terms)
    if new and is_established and not terms.adds:
        raise InputError(
            f"The store lacks {name_some(new)}. Use --append to add them, or name a new store."
        )
    notes += tracking.set_aside_deleted(catalog, files, append=terms.append)
    offers = {slot: Offer(slot, item) for slot, item in zip(slots, offered, strict=True)}
    offers = _offers_to_earlier_cuts(catalog, offered) | offers
    insists = terms.folders == "labels"
    notes += take_labels(catalog, list(offers.values()), overruled, folders_first=insists)
    for note in notes:
        say(note)
    return slots


def renew(catalog: Catalog, slots: list[int], edited: dict[int, Item], terms: Terms) -> list[str]:
    """Give edited files new slots, in place in `slots`, or refuse them. They keep their labels.

    `edited` holds each file as it is now, by its position in `slots`.
    """
    if not edited:
        return []
    ids = [catalog.items[slots[at]].id for at in edited]
    if not terms.mirror:
        raise InputError(
            f"{name_some(ids)} changed after the store was made. Stored frames never change: "
            "use a new store, or give the new content another name and use --append."
        )
    for at, item in edited.items():
        old = catalog.items[slots[at]]
        catalog.items.append(replace(item, id=old.id, **old.labelling._asdict()))
        tracking.set_aside(catalog, slots[at])
        catalog.history.redirect(slots[at], len(catalog.items) - 1)
        slots[at] = len(catalog.items) - 1
    return [f"Stored anew, as their files changed: {len(ids):,} ({name_some(ids)}). Labels stay."]


def _offers_to_earlier_cuts(catalog: Catalog, offered: Sequence[Item]) -> dict[int, Offer]:
    """Extend what the source says of a video to all the clips that were ever cut from it."""
    cuts = defaultdict(list)
    for slot in catalog.slots("ready"):
        cuts[catalog.items[slot].video, catalog.items[slot].fingerprint].append(slot)
    videos = {(item.video, item.fingerprint): item for item in offered if item.video}
    return {slot: Offer(slot, item) for key, item in videos.items() for slot in cuts[key]}


def conclude(catalog: Catalog, slots: Sequence[int]) -> None:
    """Make the decoded items of a finished ingest visible, and forget bad files that have gone."""
    for item in catalog.items:
        if item.state in ("pending", "skipped") and item.path and not Path(item.path).exists():
            item.state = "withdrawn"
    for slot in slots:
        item = catalog.items[slot]
        catalog.history.revision += item.state == "decoded"
        item.state = "ready" if item.state in ("decoded", "ready") else "skipped"


def record_listing(catalog: Catalog, listing: Listing, slots: Sequence[int]) -> None:
    """Keep a source's official splits and labellings, under the ids that its items were given."""
    id_of = {e.id: catalog.items[s].id for e, s in zip(listing.entries, slots, strict=True)}
    splits = [[[id_of[i] for i in side if i in id_of] for side in pair] for pair in listing.splits]
    if len(splits) == len(catalog.splits):
        for stored, pair in zip(catalog.splits, splits, strict=True):
            listed = {*pair[0], *pair[1]}
            for side in (0, 1):
                stored[side] = [i for i in stored[side] if i not in listed] + pair[side]
    elif splits:
        catalog.splits = splits
    for name, labels in listing.labellings.items():
        catalog.labellings.setdefault(name, {}).update(zip(id_of.values(), labels, strict=True))
    catalog.dataset = catalog.dataset or listing.dataset


def warnings_about(catalog: Catalog) -> list[str]:
    """Point out what was dropped or guessed in decoding, mixed frame rates and duplicates."""
    notes = catalog.remarks()[len(catalog.notes) :]
    ready = [catalog.items[slot] for slot in catalog.slots("ready")]
    rates = sorted({round(item.fps, 1) for item in ready if item.fps})
    if rates and rates[-1] > 1.02 * rates[0]:
        notes.append(
            f"The frame rates are mixed ({rates[0]:g} to {rates[-1]:g} a second). The default "
            "descriptors allow for that; for others, --fps R brings all clips to one rate."
        )
    sides = [(set(train), set(test)) for train, test in catalog.splits]
    duplicates = catalog.duplicates()
    straddling = [
        same
        for same in duplicates
        if any(all(any(item.id in side for item in same) for side in pair) for pair in sides)
    ]
    disputed = [same for same in duplicates if len({item.label for item in same}) > 1]
    for found, what in (
        (duplicates, "sets of duplicate items"),
        (straddling, "duplicates that straddle an official split"),
        (disputed, "duplicates that disagree on their label"),
    ):
        if found:
            examples = [" = ".join(item.id for item in same[:3]) for same in found]
            notes.append(f"Warning: {what}: {len(found)} ({name_some(examples, limit=3)}).")
    return notes


def _was_left_for_its_size(item: Item) -> bool:
    """Tell an item that ddlearn 0.1, which took only one frame size, skipped."""
    return item.state == "skipped" and "and the others' are" in (item.problem or "")


def _without_clash(item: Item, catalog: Catalog, slot_of: dict[str, int], *, may_add: bool) -> Item:
    """Number an item whose id is taken by other content from another place, as ``id~2``."""
    for count in itertools.count(1):
        name = item.id if count == 1 else f"{item.id}~{count}"
        known = catalog.items[slot_of[name]] if name in slot_of else None
        if known is None and not may_add:
            return item
        if known is None or known.fingerprint == item.fingerprint or known.state != "ready":
            break
        if item.path is not None and known.path == item.path:
            break
    return item if name == item.id else replace(item, id=name)
