"""A folder that is given where a store would do, ingested on the way."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ddlearn.clips import Clips
from ddlearn.display import name_some
from ddlearn.errors import InputError, StoreError
from ddlearn.ingestion.admission import Terms
from ddlearn.ingestion.tracking import root_of
from ddlearn.ingestion.whole import ingest_listing
from ddlearn.parallel import Runner
from ddlearn.sources import Listing, Preparation
from ddlearn.sources.preparation import as_flags
from ddlearn.store import Catalog, Location, Store


def default_store(
    folder: str | os.PathLike[str], listing: Listing, say: Callable[[str], None]
) -> Path:
    """Find the store of a folder, or name a new one after it.

    A new one lies in the current folder, or beside the footage if that would be among it. Before
    one is begun, both places are searched for labels that it would lack.
    """
    footage, here = Path(folder).expanduser().resolve(), Path.cwd().resolve()
    parent = footage.parent if here.is_relative_to(footage) else here
    contents = cache(lambda: {entry.fingerprint() for entry in listing.entries})

    def holds_these(catalog: Catalog) -> bool:
        stored = {catalog.items[slot].fingerprint for slot in catalog.slots("ready")}
        return 2 * len(stored & contents()) > min(len(stored), len(contents()))

    for new in _names(parent, footage.name):
        if not new.exists():
            break
        if (catalog := _catalog_at(new)) is None or not _is_plain(catalog):
            continue
        if _reads_from(catalog, footage):
            return new
        if (_is_orphan(catalog) or _has_own_labels(catalog)) and holds_these(catalog):
            return new
    for path in sorted({*parent.glob("*.zarr"), *footage.parent.glob("*.zarr")}):
        catalog = _catalog_at(path)
        if catalog is None or not _has_own_labels(catalog) or not holds_these(catalog):
            continue
        if _is_plain(catalog) and (path.stem == footage.name or _is_orphan(catalog)):
            return path
        say(
            f"Warning: {path} has labels or groups for this footage, from a table or corrected. "
            "They are not used here. To use them, give that store in place of the folder."
        )
    return new


def ingest_folder(
    listing: Listing,
    location: Location,
    runner: Runner,
    *,
    skip_bad: bool,
    folders: str | None,
    descriptors: Sequence[Any] = (),
) -> Clips:
    """Bring the store in line with the folder, and return only the listed items."""
    if (store := Store.find(location)) and store.catalog().recipe:
        raise InputError(f"{location} holds clips cut by compile. Name another store.")
    terms = Terms(mirror=True, folders=folders)
    whole, slots = ingest_listing(
        listing, location, Preparation(), terms, runner, skip_bad=skip_bad, descriptors=descriptors
    )
    catalog = whole.catalog
    if _has_own_settings(catalog):
        runner.say(f"The store prepares frames with {as_flags(catalog.preparation)}.")
    pairs = zip(listing.entries, (catalog.items[slot] for slot in slots), strict=True)
    kept = {
        "groups": catalog.folders != "groups" and any(i.group != e.group for e, i in pairs),
        "splits": catalog.splits and not listing.splits,
    }
    for name in (name for name, is_kept in kept.items() if is_kept):
        runner.say(f"The store has {name} that it was given before, and those are used.")
    alone = [catalog.items[slot].id for slot in slots if catalog.items[slot].group is None]
    if kept["groups"] and alone:
        runner.say(
            f"Warning: no group for {name_some(alone)}, so a split may part them from related "
            "items. Give --labels and --group-column again."
        )
    return whole[np.isin(whole.slots, slots)]


def _names(parent: Path, stem: str) -> Iterator[Path]:
    yield parent / f"{stem}.zarr"
    yield from (parent / f"{stem}-{number}.zarr" for number in itertools.count(2))


def _catalog_at(path: Path) -> Catalog | None:
    try:
        store = Store.find(Location(path))
        return store.catalog() if store else Catalog()
    except StoreError:
        return None


def _reads_from(catalog: Catalog, footage: Path) -> bool:
    parents = {Path(item.path or "/").parent for item in catalog.items}
    # One is enough: a link may lead out of the folder.
    return not parents or any(parent.resolve().is_relative_to(footage) for parent in parents)


def _is_orphan(catalog: Catalog) -> bool:
    """Tell whether a folder that the store was made from is no longer where it was."""
    roots = {root_of(catalog.items[slot]) for slot in catalog.slots("ready")}
    return any(root and not Path(root).exists() for root in roots)


def _has_own_labels(catalog: Catalog) -> bool:
    """Tell whether a store knows anything that a new one would not get from folders' names."""
    known = (item.label_given or item.uncorrected or item.group for item in catalog.items)
    return catalog.folders != "labels" or (not catalog.recipe and any(known))


def _is_plain(catalog: Catalog) -> bool:
    return not catalog.recipe and not _has_own_settings(catalog)


def _has_own_settings(catalog: Catalog) -> bool:
    """Tell whether flags cut or resized the frames, as no default does."""
    usual = {"working_side", "levels", "colour", "channel", "rgb_grey", "stills"} | (
        {"size"} if catalog.kind == "images" else set()
    )
    return any(value for name, value in catalog.preparation.items() if name not in usual)
