"""What a store knows of its items."""

from collections import defaultdict
from dataclasses import dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self

from ddlearn.display import name_some
from ddlearn.store.history import History, Labelling

Label = str | int

# Put before a heading, this names a column of `Item.metadata` where "label" or "group" would do.
COLUMN = "column "


@dataclass(slots=True)
class Item:
    """One clip or image. Its place in the catalog is its *slot* in every stored array.

    An item is "pending" until its frames are stored, then "decoded", and "ready" once the whole
    ingest has ended. From then on its frames never change, so nothing computed from them goes
    stale. A bad file is "skipped", and an unfinished one that left the source is "withdrawn".
    A ready item whose file has gone is "missing": out of view, but kept for the file's return.

    `label`, `group` and `metadata` are what every command uses. A correction outranks the source,
    whose own value waits in `uncorrected`, under the name of each corrected field. `label_given`
    tells a label that came from a table or a list from one that a folder's name gave.
    """

    id: str
    label: Label | None
    group: str | None
    fingerprint: str
    path: str | None
    video: str | None = None
    window: list[int] | None = None
    state: Literal["pending", "decoded", "ready", "skipped", "withdrawn", "missing"] = "pending"
    problem: str | None = None
    length: int = 0
    digest: str | None = None
    fps: float | None = None
    height: int = 0
    width: int = 0
    has_times: bool = False
    has_colour: bool = False
    segment: list[Any] | None = None
    metadata: dict[str, str] | None = None
    notes: list[str] | None = None
    stamp: str | None = None
    is_blank: bool = False
    label_given: bool = False
    uncorrected: dict[str, Any] | None = None
    still_bytes: int = 0

    @property
    def labelling(self) -> Labelling:
        """What a change can alter. Its dicts are replaced, never changed, so it stays as read."""
        return Labelling(self.label, self.group, self.metadata, self.label_given, self.uncorrected)

    @labelling.setter
    def labelling(self, values: Labelling) -> None:
        self.label, self.group, self.metadata, self.label_given, self.uncorrected = values

    def is_corrected(self, name: str) -> bool:
        """Tell whether a field holds a correction."""
        return name in (self.uncorrected or ())

    def get(self, name: str) -> Any:
        """Return a field: "label", "group", or `COLUMN` and a heading."""
        if name.startswith(COLUMN):
            return (self.metadata or {}).get(name.removeprefix(COLUMN))
        return getattr(self, name)

    def offer(self, name: str, value: Label | None) -> None:
        """Take what the source says of a field. It shows unless the field was corrected."""
        if self.uncorrected and name in self.uncorrected:
            self.uncorrected = self.uncorrected | {name: value}
        else:
            self._put(name, value)

    def correct(self, name: str, value: Label | None) -> None:
        """Set a field, whatever the source says now or later."""
        self.uncorrected = {name: self.get(name)} | (self.uncorrected or {})
        self._put(name, value)

    def reset(self) -> None:
        """Drop every correction."""
        for name, value in (self.uncorrected or {}).items():
            self._put(name, value)
        self.uncorrected = None

    def _put(self, name: str, value: Any) -> None:
        if name.startswith(COLUMN):
            columns = (self.metadata or {}) | {name.removeprefix(COLUMN): value}
            self.metadata = {k: text for k, text in columns.items() if text is not None} or None
        else:
            setattr(self, name, value)


class Extent(NamedTuple):
    """What a worker must know to read one item's frames."""

    slot: int
    id: str
    shape: tuple[int, int, int]
    fps: float | None
    has_times: bool
    has_colour: bool
    still_bytes: int


@dataclass
class Catalog:
    """The items of a store, and how their frames were made.

    `folders` says what the names of the source's folders are: "labels", "groups" or "ignore".
    `home` is where the store lay when it last saw its source.
    """

    kind: str = "clips"
    dataset: str | None = None
    preparation: dict[str, Any] = field(default_factory=dict)
    recipe: dict[str, Any] | None = None
    frame_chunk: list[int] | None = None
    items: list[Item] = field(default_factory=list)
    splits: list[list[list[str]]] = field(default_factory=list)
    labellings: dict[str, dict[str, Label | None]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    folders: str = "labels"
    home: str | None = None
    history: History = field(default_factory=History)

    def extent(self, slot: int) -> Extent:
        """Return the extent of the item in `slot`."""
        item = self.items[slot]
        shape = (item.length, item.height, item.width)
        parts = item.has_times, item.has_colour, item.still_bytes
        return Extent(int(slot), item.id, shape, item.fps, *parts)

    def remarks(self) -> list[str]:
        """Say what was dropped, rescaled or guessed: each thing once, with the items concerned."""
        concerned = defaultdict(list)
        for item in self.items:
            for note in item.notes or () if item.state == "ready" else ():
                concerned[note].append(item.id)
        tallied = [f"{name_some(ids, limit=3)}: {note}" for note, ids in concerned.items()]
        return [*self.notes, *tallied]

    def slots(self, *states: str) -> list[int]:
        """Return the slots of the items that are in one of `states`."""
        return [slot for slot, item in enumerate(self.items) if item.state in states]

    def duplicates(self) -> list[list[Item]]:
        """Return the sets of ready items whose frames are the same."""
        by_digest = defaultdict(list)
        for slot in self.slots("ready"):
            by_digest[self.items[slot].digest].append(self.items[slot])
        return [same for same in by_digest.values() if len(same) > 1]

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values, with the items as columns."""
        columns = {f.name: [getattr(item, f.name) for item in self.items] for f in fields(Item)}
        return {**vars(self), "items": columns, "history": self.history.to_dict()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """Undo `to_dict`."""
        if "history" in saved:
            columns, history = saved["items"], History.from_dict(saved["history"])
        else:
            from ddlearn.legacy.catalogs import item_columns

            columns, history = item_columns(saved), History()
        rows = zip(*columns.values(), strict=True)
        items = [Item(**dict(zip(columns, row, strict=True))) for row in rows]
        return cls(**{**saved, "items": items, "history": history})
