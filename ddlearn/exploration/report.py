"""What goes on the page of an exploration, and what is left out to keep it light."""

import hashlib
from os import PathLike
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from ddlearn.display import as_text
from ddlearn.exploration.findings import Findings
from ddlearn.exploration.previews import previews_of
from ddlearn.exploration.structure import MAP_LANDMARKS, flat_map
from ddlearn.tables import check_output_path
from ddlearn.viz.gallery import Group, Page, Tab

# A preview takes about 25 kB.
_CARDS_OF_CLUSTERS = 400
_CARDS_OF_A_LIST = 30
_DUPLICATE_SETS, _CARDS_OF_A_SET = 40, 4


def write_report(found: Findings, path: str | PathLike[str]) -> None:
    """Write the page. Every clip is on its map and can be labelled; a sample has previews."""
    check_output_path(path)
    clips, items = found._clips, found.items
    tabs = [_clusters(items), _duplicates(found), *_lists(found)]
    shown = sorted({clip for tab in tabs for group in tab.groups for clip in group.shown})
    notes = [
        "A preview is up to 16 frames, from start to end.",
        "Your labels stay in this browser, through a reload. To put them in the store, download "
        "them and run: ddlearn label STORE labels.csv",
        f"Store: {clips.url}",
        f"Descriptors: {', '.join(found.descriptors)}",
    ]
    if len(shown) < len(clips):
        notes[0] += (
            f" {len(shown):,} of the {len(clips):,} have one: an even sample of each cluster, and "
            "the first of each list. “Label all” and the map reach the others too."
        )
    if len(clips) > MAP_LANDMARKS:
        placed = f"The map is t-SNE of a random {MAP_LANDMARKS:,}. The rest lie by their nearest."
        notes.insert(1, placed)
    Page(
        title=PurePosixPath(clips.url).name,
        # A copy of a store keeps its id, and a store that is made anew keeps its place.
        key=hashlib.sha256(ascii((clips.store.id, clips.url)).encode()).hexdigest()[:24],
        noun=clips.catalog.kind.removesuffix("s"),
        ids=list(items["id"]),
        labels=[None if label is None else str(label) for label in items["label"]],
        clusters=items["cluster"].tolist(),
        places=flat_map(found._points, found._seed),
        previews=dict(zip(shown, previews_of(clips, shown), strict=True)),
        tabs=tabs,
        notes=notes,
    ).write(path)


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


def _duplicates(found: Findings) -> Tab:
    sets, groups = found._duplicate_sets(), []
    for number, ids in enumerate(sets[:_DUPLICATE_SETS]):
        members = found._clips._find(ids).tolist()
        shown = members[:_CARDS_OF_A_SET]
        captions = [_size(found, clip) for clip in shown]
        groups.append(Group(f"Set {number}", members, shown, captions))
    about = "Copies, perhaps re-encoded, rescaled, brightened or trimmed."
    return Tab("Duplicates", len(sets), about + _part(len(groups), len(sets)), groups)


def _size(found: Findings, clip: int) -> str:
    item = found._clips.items[clip]
    return f"{item.height} × {item.width}" + (
        f", {item.length:,} frames" if item.length > 1 else ""
    )


def _lists(found: Findings) -> list[Tab]:
    def tab(name: str, about: str, table: pd.DataFrame, caption: str) -> Tab:
        rows = table[:_CARDS_OF_A_LIST].map(as_text).to_dict("records")
        members = found._clips._find(list(table["id"])).tolist()
        group = Group(name, members, members[: len(rows)], [caption.format(**row) for row in rows])
        return Tab(name, len(table), about, [group] if rows else [])

    oddest = found.outliers[:_CARDS_OF_A_LIST].round(2)
    return [
        tab(
            "Oddest",
            "Least like those nearest to them. 1 is ordinary.",
            oddest,
            "oddness {oddness}",
        ),
        tab("Blank or frozen", "Nothing to see, or nothing changes.", found.faults, "{fault}"),
        tab(
            "Doubtful labels",
            "The other labels point to another class. The most doubtful come first.",
            found.doubtful,
            "looks like {suggested}",
        ),
        tab("Label next", "A model would learn most from these.", found.suggestions, ""),
    ]


def _part(shown: int, total: int) -> str:
    return f" These are the first {shown} of {total:,}." if shown < total else ""
