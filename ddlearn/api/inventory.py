"""What a store holds, and what in it is unfinished."""

import re
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ddlearn.clips import Clips
from ddlearn.compute.description import undescribed
from ddlearn.display import name_some, summary_html, summary_text
from ddlearn.ingestion.decoding import lost_frames
from ddlearn.parallel import Runner
from ddlearn.parallel.tiles import most_patches, shortfall, survey
from ddlearn.sources.preparation import as_flags
from ddlearn.store import Descriptions, Label, Matrix, Store


@dataclass(frozen=True, repr=False)
class Inventory:
    """The content of a store, with every chunk checked.

    Attributes
    ----------
    store : str
    items : int
        Those that are ready for use.
    classes : dict of label to int
    groups : int or None
        How many there are.
    frame_shape : list of int
        The greatest height and width.
    preparation : dict
    official_splits : int
    skipped : list of str
    descriptors, distances : list of dict
        Each one's name, key, and how many items or pairs are done of the total.
    unfinished : list of str
        What is missing or damaged, in words. Empty if nothing is.
    notes : list of str
        What was dropped, rescaled or guessed at ingest.
    """

    store: str
    items: int
    classes: dict[Label, int]
    groups: int | None
    frame_shape: list[int]
    preparation: dict[str, Any]
    official_splits: int
    skipped: list[str]
    descriptors: list[dict[str, Any]]
    distances: list[dict[str, Any]]
    unfinished: list[str]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as JSON values."""
        return asdict(self)

    def __repr__(self) -> str:
        return summary_text(*self._summary(), notes=[*self.unfinished, *self.notes])

    def _repr_html_(self) -> str:
        return summary_html(*self._summary(), notes=[*self.unfinished, *self.notes])

    def _summary(self) -> tuple[str, dict[str, Any], dict[str, list[dict[str, Any]]]]:
        facts = {
            "items": self.items,
            "groups": self.groups or "none",
            "largest frame": " × ".join(map(str, self.frame_shape)),
            "preparation": as_flags(self.preparation),
            "official splits": self.official_splits,
            "skipped": name_some(self.skipped) or "none",
            "unfinished": "see below" if self.unfinished else "nothing",
        }
        classes = [{"label": label, "items": count} for label, count in self.classes.items()]
        tables = {"Classes": classes, "Descriptions": self.descriptors, "Pairs": self.distances}
        return self.store, facts, tables


def take_inventory(store: Store, runner: Runner) -> Inventory:
    """Read every chunk of a store, and write nothing."""
    runner.reach(store)
    catalog, location = store.catalog(), store.location
    slots = np.array(catalog.slots("ready"), dtype=int)
    unfinished = []
    if catalog.slots("pending", "decoded") or not len(slots):
        names = [catalog.items[slot].id for slot in catalog.slots("pending")]
        unfinished.append(
            f"An ingest is unfinished, with {len(names):,} items not decoded"
            f"{f' ({name_some(names)})' if names else ''}. Run it again."
        )
    if lost := lost_frames(store, catalog, slots.tolist(), runner):
        names = [catalog.items[slot].id for slot in lost]
        unfinished.append(f"The frames of {name_some(names)} are lost. Run their ingest again.")

    clips = Clips.of(store, catalog) if len(slots) else None
    if clips and not store.is_published(catalog):
        unfinished.append(
            "The coordinates for xarray are damaged. Any command that computes mends them."
        )

    descriptors, distances = [], []
    for key in location.children("descriptors"):
        if key != "zarr.json" and (described := Descriptions.open(location, key)):
            missing = undescribed(described, slots, runner)
            descriptors.append(_row(key, len(slots) - len(missing), len(slots)))
            asked = described.asked()
            unfinished += _lacks(
                key, int(np.isin(missing, asked).sum()), len(asked), "descriptions"
            )
    for key in location.children("distances"):
        if key != "zarr.json" and (matrix := Matrix.open(location, key)):
            row, problems = _check_matrix(key, matrix, slots, runner)
            distances.append(row)
            unfinished += problems
    unfinished += [f"A fit ({name}) was interrupted. Run it again." for name in store.checkpoints()]
    return Inventory(
        store=location.url,
        items=len(slots),
        classes=clips.classes if clips else {},
        groups=clips.n_groups if clips else None,
        frame_shape=list(clips.frame_shape) if clips else [],
        preparation=catalog.preparation,
        official_splits=len(catalog.splits),
        skipped=[catalog.items[slot].id for slot in catalog.slots("skipped")],
        descriptors=descriptors,
        distances=distances,
        unfinished=unfinished,
        notes=catalog.remarks(),
    )


def _check_matrix(
    key: str, matrix: Matrix, slots: np.ndarray, runner: Runner
) -> tuple[dict[str, Any], list[str]]:
    columns = np.arange(matrix.reference["slots"]) if matrix.reference else slots
    patches = matrix.patches([(slots, columns)], most_patches(runner.threads))
    total = sum(map(matrix.pairs_in, patches))
    found = survey("check-tiles", matrix, patches, runner)
    problems = _lacks(key, *shortfall(matrix, patches, found), "pairs")
    if damaged := sum(answer.unsound for answer in found):
        problems.append(f"{key} has {damaged:,} tiles to rewrite. Run distances again.")
    return _row(key, total - sum(answer.missing for answer in found), total), problems


def _lacks(key: str, count: int, asked: int, unit: str) -> list[str]:
    cure = "A command that needs them will compute them."
    return [f"{key} lacks {count:,} of {asked:,} {unit}. {cure}"] if count else []


def _row(key: str, done: int, total: int) -> dict[str, Any]:
    name = re.sub(r"-[0-9a-f]{16}(-[0-9a-f]{12})?$", "", key)
    return {"name": name, "key": key, "done": done, "total": total}
