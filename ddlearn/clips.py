"""A view of the items in a store."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ddlearn.descriptors.footage import Footage
from ddlearn.display import name_some, summary_html, summary_text
from ddlearn.errors import InputError, StoreError
from ddlearn.sources.labels.values import checked_labels
from ddlearn.sources.preparation import as_flags
from ddlearn.store import Catalog, Item, Label, LostChunkError, Store

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

_CLASSES_SHOWN = 40


@dataclass(frozen=True, eq=False, repr=False)
class Clips:
    """Some or all of the clips or images in a store, with their labels.

    `ingest`, `compile_clips` and `open_store` return one. Selecting and relabelling make a new
    view, which shares everything that the store holds. The members ``store``, ``catalog``,
    ``slots``, ``items``, ``of``, ``at``, ``columns``, ``column`` and ``footage`` are
    internal, and may change.

    Attributes
    ----------
    groups : ndarray, shape (n,), or None
        The groups that splits keep on one side.
    """

    store: Store
    catalog: Catalog
    slots: np.ndarray
    _labels: list[Label | None]
    groups: np.ndarray | None

    @classmethod
    def of(cls, store: Store, catalog: Catalog | None = None) -> Self:
        """Return all the ready items of a store."""
        catalog = catalog or store.catalog()
        slots = catalog.slots("ready")
        if not slots:
            raise StoreError(
                f"The first ingest into {store} is unfinished. Run the same command again."
            )
        return cls(store, catalog, np.empty(0, int), [], None).at(np.array(slots))

    def at(self, slots: np.ndarray) -> Self:
        """Return the items of the same store in these slots, labelled as the store has them."""
        items = [self.catalog.items[slot] for slot in slots]
        labels, groups = [item.label for item in items], _column([item.group for item in items])
        return replace(self, slots=np.asarray(slots), _labels=labels, groups=groups)

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, items: Any) -> Self:
        return self.select(items)

    # Without this, Python would iterate by index, and NumPy would take a view for a sequence.
    __iter__ = None

    @cached_property
    def items(self) -> list[Item]:
        """The catalog's entry for each item."""
        return [self.catalog.items[slot] for slot in self.slots]

    @property
    def url(self) -> str:
        """The store's path or URL."""
        return self.store.location.url

    @cached_property
    def ids(self) -> np.ndarray:
        """Stable names, shape (n,): the path in the source, and the window of a cut clip."""
        return np.array([item.id for item in self.items], dtype=object)

    @cached_property
    def labels(self) -> np.ndarray:
        """Labels, shape (n,). An item without one has None."""
        return np.array(self._labels)

    @cached_property
    def videos(self) -> np.ndarray | None:
        """The video that each clip was cut from, shape (n,); None if none was cut."""
        return _column([item.video for item in self.items])

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of frames in each item, shape (n,)."""
        return np.array([item.length for item in self.items])

    @cached_property
    def sizes(self) -> np.ndarray:
        """The (height, width) of each item's frames, shape (n, 2)."""
        return np.array([(item.height, item.width) for item in self.items])

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """The (height, width) of every frame; the greatest of each, if the items differ."""
        return tuple(self.sizes.max(axis=0).tolist())

    @property
    def n_groups(self) -> int | None:
        """How many groups there are, or None. An item without one counts as its own."""
        if self.groups is None:
            return None
        named = [group for group in self.groups if group is not None]
        return len(set(named)) + len(self) - len(named)

    @cached_property
    def metadata(self) -> dict[str, np.ndarray]:
        """The label table's other columns, each of shape (n,): text, or None where it had none."""
        rows = [item.metadata or {} for item in self.items]
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: np.array([row.get(name) or None for row in rows], object) for name in names}

    @property
    def classes(self) -> dict[Label, int]:
        """How many items have each label."""
        return dict(sorted(Counter(x for x in self._labels if x is not None).items()))

    @property
    def skipped(self) -> dict[str, str]:
        """Why each file that `skip_bad` left out was bad, by id."""
        items = self.catalog.items
        return {item.id: item.problem or "" for item in items if item.state == "skipped"}

    @property
    def duplicates(self) -> list[list[str]]:
        """The ids of each set of items in the store whose frames are the same."""
        return [[item.id for item in same] for same in self.catalog.duplicates()]

    @property
    def official_splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The data set's own splits, as (train, test) positions in this view."""

        def positions(ids: list[str]) -> np.ndarray:
            return np.array([self._positions[i] for i in ids if i in self._positions], dtype=int)

        return [(positions(train), positions(test)) for train, test in self.catalog.splits]

    @property
    def frames(self) -> "xr.DataArray":
        """A Dask-backed array (item, time, y, x). A clip is zero beyond its own shape."""
        import xarray as xr

        from ddlearn.parallel.lazy import lazy_frames

        extents = [self.catalog.extent(slot) for slot in self.slots]
        values = lazy_frames(self.store.frames(self.catalog), extents)
        coords = {
            "item": self.ids,
            "label": ("item", self.labels),
            "length": ("item", self.lengths),
            "height": ("item", self.sizes[:, 0]),
            "width": ("item", self.sizes[:, 1]),
        }
        return xr.DataArray(values, coords, ("item", "time", "y", "x"), name="frames")

    def read(self, item: str | int, *, colour: bool = False) -> np.ndarray:
        """Return the frames of one item, by id or position.

        Returns
        -------
        ndarray of uint8, shape (time, height, width)
            With `colour`, RGB of shape (time, height, width, 3), if the store keeps it.
        """
        clip = self.footage(item, colour=colour)
        if not colour:
            return clip.frames
        if not self.catalog.preparation.get("colour"):
            raise InputError(f"{self.url} keeps no colour. Ingest into a new store with --colour.")
        return clip.frames[..., None].repeat(3, axis=3) if clip.colour is None else clip.colour

    def times(self, item: str | int) -> np.ndarray | None:
        """Return each frame's time in seconds, shape (time,); None for arrays and images."""
        return self.footage(item, colour=False).times

    def footage(self, item: str | int, *, colour: bool = True) -> Footage:
        """Return all that is stored of one item."""
        (position,) = self._find([item])
        extent = self.catalog.extent(self.slots[position])
        return self.store.frames(self.catalog).read(extent, colour=colour)

    def select(
        self,
        items: Any = None,
        *,
        labels: Iterable[Label] | None = None,
        groups: Any = None,
        where: Mapping[str, Any] | None = None,
    ) -> Self:
        """Return a view of some items. ``clips[items]`` is short for ``clips.select(items)``.

        Parameters
        ----------
        items : ids, positions, a slice or a boolean mask, optional
        labels, groups : list, optional
            Keep only these classes, or these groups.
        where : dict, optional
            Keep only these values of `metadata` columns, such as ``{"site": ["north", "east"]}``.
        """
        positions = np.arange(len(self)) if items is None else self._find(items)
        if labels is not None:
            wanted = {labels} if np.isscalar(labels) else set(labels)
            if unknown := wanted - self.classes.keys():
                raise InputError(
                    f"No item has the label {name_some(sorted(unknown, key=str))}. "
                    f"The labels are {name_some(list(self.classes), limit=20)}."
                )
            positions = positions[[self._labels[position] in wanted for position in positions]]
        if not isinstance(where, Mapping | None):
            raise InputError('where maps columns to values, such as {"site": "north"}.')
        columns = [] if groups is None else [("group", groups)]
        for name, values in [*columns, *(where or {}).items()]:
            positions = positions[self._having(name, values)[positions]]
        if len(positions) == 0 or len(np.unique(positions)) < len(positions):
            raise InputError("A selection needs at least one item, and no item twice.")
        kept = [self._labels[position] for position in positions]
        groups = None if self.groups is None else self.groups[positions]
        return replace(self, slots=self.slots[positions], _labels=kept, groups=groups)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """What the items can be grouped or selected by: "group", "video" and `metadata`."""
        columns = {"group": self.groups, "video": self.videos}
        return self.metadata | {name: x for name, x in columns.items() if x is not None}

    def column(self, name: str) -> np.ndarray:
        """Return one of `columns`, shape (n,), in any letter case."""
        present = self.columns
        by_spelling = {known.casefold(): values for known, values in present.items()}
        if (found := present.get(name, by_spelling.get(name.casefold()))) is not None:
            return found
        lack = f"{name}s" if name in ("group", "video") else f"column {name!r}"
        raise InputError(
            f"These items have no {lack} (columns: {name_some(list(present)) or 'none'}). "
            "Groups and other columns come from a label table, and videos from compile."
        )

    def relabel(self, labels: str | Sequence[Any] | Mapping[Any, Any]) -> Self:
        """Return a view with other labels, less the items whose new label is None.

        Parameters
        ----------
        labels : sequence, mapping or str
            One label per item; new labels by id or by old label, for those that change; or the
            name of one of the data set's labellings, such as UCLA's "50", "9" and "8".
        """
        if isinstance(labels, str):
            if labels not in self.catalog.labellings:
                known = name_some(list(self.catalog.labellings)) or "none"
                raise InputError(f"There is no labelling {labels!r}. This store has {known}.")
            new = [self.catalog.labellings[labels].get(id_) for id_ in self.ids]
        elif isinstance(labels, Mapping):
            if unknown := labels.keys() - self._positions.keys() - self.classes.keys():
                raise InputError(f"{name_some(sorted(unknown, key=str))}: no such id or label.")
            pairs = zip(self.ids, self._labels, strict=True)
            new = [labels.get(id_, labels.get(old, old)) for id_, old in pairs]
        else:
            new = list(labels)
        if len(new) != len(self):
            raise InputError(f"Give {len(self)} labels, one per item, not {len(new)}.")
        view = self.select([label is not None for label in new])
        kept = [label for label in new if label is not None]
        return replace(view, _labels=list(checked_labels(kept, len(kept))))

    def examples(self) -> dict[Label, np.ndarray]:
        """Return the frames of the first item of each class."""
        return {label: self.read(self._labels.index(label)) for label in self.classes}

    def plot_frames(self) -> "Figure":
        """Draw a strip of frames for each class."""
        from ddlearn.viz.plots import plot_frames

        return plot_frames(self.examples() or {self.ids[0]: self.read(0)})

    def __repr__(self) -> str:
        return summary_text(*self._summary())

    def _repr_html_(self) -> str:
        return summary_html(*self._summary())

    def _summary(self) -> tuple[str, dict[str, Any], dict[str, list[dict[str, Any]]]]:
        facts = {
            "store": self.url,
            "frames": _span(self.lengths),
            "frame size": " × ".join(_span(sides) for sides in self.sizes.T),
            "groups": self.n_groups or "none",
            "other columns": list(self.metadata),
            "preparation": as_flags(self.catalog.preparation),
            "official splits": len(self.catalog.splits),
            "unlabelled": self._labels.count(None),
            "skipped": len(self.skipped),
            "unfinished items": len(self.catalog.slots("pending", "decoded")),
        }
        rows: list[dict[str, Any]] = [{"label": k, "items": n} for k, n in self.classes.items()]
        if len(rows) > _CLASSES_SHOWN:
            rest = rows[_CLASSES_SHOWN:]
            total = sum(row["items"] for row in rest)
            rows[_CLASSES_SHOWN:] = [{"label": f"({len(rest)} more)", "items": total}]
        title = f"{len(self):,} {self.catalog.kind} in {len(self.classes)} classes"
        return title, {name: fact for name, fact in facts.items() if fact}, {"Classes": rows}

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {id_: position for position, id_ in enumerate(self.ids)}

    def _having(self, name: str, values: Any) -> np.ndarray:
        column = self.column(name).tolist()
        wanted = {str(value) for value in ([values] if np.isscalar(values) else values)}
        if unknown := wanted.difference(column):
            known = name_some(sorted(set(column) - {None}), limit=20)
            raise InputError(
                f"No item has the {name} {name_some(sorted(unknown))}. There are {known}."
            )
        return np.array([value in wanted for value in column])

    def _find(self, items: Any) -> np.ndarray:
        if not isinstance(items, slice):
            items = sorted(items) if isinstance(items, set | frozenset) else items
            items = np.atleast_1d(items if np.size(items) else np.empty(0, int))
            if items.dtype.kind in "UOT":
                if unknown := [str(item) for item in items if item not in self._positions]:
                    raise InputError(
                        f"There is no item {name_some(unknown)}. Ids look like {self.ids[0]!r}."
                    )
                items = [self._positions[item] for item in items]
        try:
            return np.arange(len(self))[items].ravel()
        except (IndexError, TypeError) as error:
            raise InputError(f"Cannot select from {len(self)} items: {error}.") from None


def _span(values: np.ndarray) -> str:
    return " to ".join(map(str, sorted({values.min(), values.max()})))


def _column(values: list[str | None]) -> np.ndarray | None:
    return np.array(values, dtype=object) if any(value is not None for value in values) else None


class LostFramesError(StoreError):
    """Work on `clips` met a missing or damaged chunk, which their files may restore."""

    clips: Clips


@contextmanager
def reading_frames(clips: Clips) -> Iterator[None]:
    """Say which clips were being read, if a chunk turns out to be lost."""
    try:
        yield
    except LostChunkError as lost:
        error = LostFramesError(*lost.args)
        error.clips = clips
        raise error from None
