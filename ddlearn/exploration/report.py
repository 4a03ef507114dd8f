"""What goes on the page of an exploration, and what is left out to keep it light."""

import hashlib
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from ddlearn.display import as_text
from ddlearn.errors import InputError
from ddlearn.exploration.findings import Survey
from ddlearn.exploration.previews import previews_of
from ddlearn.exploration.structure import MAP_LANDMARKS, flat_map
from ddlearn.sources import open_entry
from ddlearn.store import Item, Label
from ddlearn.tables import check_output_path
from ddlearn.viz.gallery import Group, Page, Snapshot, Tab, write_offline

KEYS_RECORD = "review-keys"  # the names that go with each number key

# A preview takes about 25 kB.
_CARDS_OF_CLUSTERS = 400
_CARDS_OF_A_LIST = 30
_DUPLICATE_SETS, _CARDS_OF_A_SET = 40, 4


def write_report(found: Survey, path: str | PathLike[str]) -> None:
    """Write the page. Every clip is on its map and can be labelled; a sample has previews."""
    check_output_path(path)
    clips = found._clips
    tabs = [
        *fixed_tabs(found),
        doubtful_tab(_positions(found, found.doubtful), found.doubtful["suggested"]),
        queue_tab(_positions(found, found.suggestions)),
    ]
    shown = sorted({clip for tab in tabs for group in tab.groups for clip in group.shown})
    notes = [
        "A preview is up to 16 frames, from start to end.",
        "Your labels stay in this browser until you download them and run the command that is "
        "then shown. ddlearn review saves each at once, and plays the original footage.",
    ]
    if len(shown) < len(clips):
        notes[0] += (
            f" {len(shown):,} of the {len(clips):,} have one: an even sample of each cluster, and "
            "the first of each list. “Label all” and the map reach the others too."
        )
    nearest = np.reshape(_positions(found, found.neighbors), (len(clips), -1))
    snapshot = Snapshot(
        # A copy of a store keeps its id, and a store that is made anew keeps its place.
        key=hashlib.sha256(ascii((clips.store.id, clips.url)).encode()).hexdigest()[:24],
        revision=clips.catalog.history.revision,
        command=f"ddlearn label {shlex.quote(clips.url)}",
        labels=as_names(found.items["label"]),
        keys=clips.store.record(KEYS_RECORD) or [],
        tabs=tabs,
        previews=dict(zip(shown, previews_of(clips, shown), strict=True)),
        neighbors={clip: nearest[clip].tolist() for clip in shown},
    )
    write_offline(page_of(found, notes), snapshot, path)


def page_of(found: Survey, notes: Sequence[str]) -> Page:
    """Return what any page says of the clips, with `notes` on that kind of page."""
    clips, catalog = found._clips, found._clips.catalog
    notes = [*notes, f"Store: {clips.url}", f"Descriptors: {', '.join(found.descriptors)}"]
    if len(clips) > MAP_LANDMARKS:
        notes.append(
            f"The map is t-SNE of a random {MAP_LANDMARKS:,}. The rest lie by their nearest."
        )
    others = set(catalog.slots("ready")).difference(clips.slots.tolist())
    return Page(
        title=PurePosixPath(clips.url).name,
        noun=catalog.kind.removesuffix("s"),
        ids=list(found.items["id"]),
        clusters=found.items["cluster"].tolist(),
        places=flat_map(found._points, found._seed),
        other_classes=sorted(map(str, {catalog.items[slot].label for slot in others} - {None})),
        has_numbers=any(isinstance(item.label, int) for item in catalog.items),
        notes=notes,
    )


def as_names(labels: Iterable[Label | None]) -> list[str | None]:
    """Return labels as a page holds them."""
    return [None if label is None else str(label) for label in labels]


def fixed_tabs(found: Survey) -> list[Tab]:
    """Return the galleries that do not depend on labels."""
    oddest, faults = found.outliers[:_CARDS_OF_A_LIST], found.faults
    return [
        _clusters(found.items),
        _duplicates(found),
        list_tab(
            "Oddest",
            "Least like those nearest to them. 1 is ordinary.",
            _positions(found, oddest),
            [f"oddness {value:.2f}" for value in oddest["oddness"]],
        ),
        list_tab(
            "Blank or frozen",
            "Nothing to see, or nothing changes.",
            _positions(found, faults),
            list(faults["fault"]),
        ),
    ]


def doubtful_tab(members: list[int], suggested: Iterable[Label]) -> Tab:
    """Return the gallery of labels that the others contradict."""
    about = "The other labels point to another class. The most doubtful come first."
    captions = [f"looks like {as_text(label)}" for label in suggested]
    return list_tab("Doubtful labels", about, members, captions)


def queue_tab(members: list[int]) -> Tab:
    """Return the gallery of what to label next."""
    about = "A model would learn most from these. Each label moves on to the next."
    return replace(list_tab("Label next", about, members, [""] * len(members)), is_queue=True)


def list_tab(
    name: str, about: str, members: list[int], captions: list[str], most: int = _CARDS_OF_A_LIST
) -> Tab:
    """Return a gallery of one group, which shows its first members."""
    groups = [Group(name, members, members[:most], captions[:most])] if members else []
    return Tab(name, len(members), about, groups)


def _positions(found: Survey, table: pd.DataFrame) -> list[int]:
    return found._clips._find(list(table["id"])).tolist()


def _clusters(items: pd.DataFrame) -> Tab:
    clusters = items.sort_values("rank_in_cluster").groupby("cluster")
    each = len(items) if len(items) <= _CARDS_OF_CLUSTERS else _CARDS_OF_CLUSTERS // len(clusters)
    groups = []
    for number, rows in clusters:
        members, count = rows.index.tolist(), min(max(each, 1), len(rows))
        shown = [members[rank] for rank in np.linspace(0, len(members) - 1, count).astype(int)]
        captions = ["most typical", *[""] * (count - 1)]
        groups.append(Group(f"Cluster {number}", members, shown, captions, colour=number))
    about = "Each runs from its most typical to its least: check the last before you label all."
    return Tab("Clusters", len(groups), about, groups)


def _duplicates(found: Survey) -> Tab:
    sets, groups = found._duplicate_sets(), []
    for number, ids in enumerate(sets[:_DUPLICATE_SETS]):
        members = found._clips._find(ids).tolist()
        shown = members[:_CARDS_OF_A_SET]
        captions = [_size(found._clips.items[clip]) for clip in shown]
        groups.append(Group(f"Set {number}", members, shown, captions))
    about = "Copies, perhaps re-encoded, rescaled, brightened or trimmed."
    if len(groups) < len(sets):
        about += f" These are the first {len(groups)} of {len(sets):,}."
    return Tab("Duplicates", len(sets), about, groups)


def _size(item: Item) -> str:
    """Give the size of the file's frames, by which one chooses the copy to keep."""
    size = None
    with suppress(InputError, OSError):  # the file may be gone
        size = open_entry(item.path).size() if item.path else None
    sides = f"{size[0]} × {size[1]}" if size else f"stored at {item.height} × {item.width}"
    return sides + (f", {item.length:,} frames" if item.length > 1 else "")
