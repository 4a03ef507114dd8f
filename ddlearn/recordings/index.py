"""A store's recordings, as users get them, and the way from any source to them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ddlearn.display import name_some, summary_html, summary_text
from ddlearn.errors import InputError, StoreError
from ddlearn.parallel import Runner
from ddlearn.recordings.admission import is_replaced, renamed
from ddlearn.recordings.catalog import holds_recordings, read_catalog
from ddlearn.recordings.indexing import index_entries
from ddlearn.recordings.stored import IndexedRecording
from ddlearn.sources import Entry
from ddlearn.sources.footage import Unreadable, footage_at
from ddlearn.store import Location, Store
from ddlearn.store.root import looks_like_store

if TYPE_CHECKING:
    import xarray as xr

Source = str | os.PathLike[str]

_ROWS_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Index:
    """Recordings whose cells are in a store. `index` returns one.

    Attributes
    ----------
    computed_seconds : float
        The seconds of footage that were new in the call that returned this.
    skipped : dict of str to str
        Each file that was left out, with its problem.
    """

    _store: Store
    _recordings: list[IndexedRecording]
    computed_seconds: float = 0.0
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        """The recordings' names: their paths below the folder that was indexed."""
        return [recording.id for recording in self._recordings]

    @property
    def seconds(self) -> float:
        """The length of all the footage."""
        return round(sum(recording.seconds for recording in self._recordings), 3)

    def cells(self, file: str) -> xr.Dataset:
        """Return one recording's statistics, as Dask arrays over (time, y, x, bin).

        The variables are "flow", "peaks", "coherence", "colour" and "appearance", and "activity"
        over time.
        """
        import xarray as xr

        from ddlearn.store.zarr_store import open_zarr_store

        if file not in self.files:
            raise InputError(f"{self._store} has no recording named {file!r}. See `files`.")
        store = open_zarr_store(self._store.location, read_only=True)
        key = self._recordings[self.files.index(file)].key
        return xr.open_zarr(store, group=key, consolidated=False)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        return {
            "store": str(self._store),
            "recordings": len(self),
            "seconds": self.seconds,
            "computed_seconds": round(self.computed_seconds, 3),
            "files": self._rows(self._recordings),
            "skipped": self.skipped,
        }

    def __len__(self) -> int:
        return len(self._recordings)

    def __repr__(self) -> str:
        return summary_text(*self._summary())

    def _repr_html_(self) -> str:
        return summary_html(*self._summary())

    def _summary(self) -> tuple[str, dict[str, str], dict[str, list[dict[str, Any]]]]:
        facts = {
            "store": str(self._store),
            "footage": in_words(self.seconds),
            "newly indexed": in_words(self.computed_seconds),
        }
        caption = "Recordings" if len(self) <= _ROWS_SHOWN else f"The first {_ROWS_SHOWN}"
        title = f"Index of {len(self):,} recording{'s' * (len(self) != 1)}"
        return title, facts, {caption: self._rows(self._recordings[:_ROWS_SHOWN])}

    @staticmethod
    def _rows(recordings: list[IndexedRecording]) -> list[dict[str, Any]]:
        return [
            {"file": r.id, "seconds": r.seconds, "width": r.grid.width, "height": r.grid.height}
            for r in recordings
        ]


def in_words(seconds: float) -> str:
    """Write a length of time, such as ``9.4 min``."""
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def open_index(location: Location, runner: Runner) -> Index:
    """Return a store's finished recordings."""
    store = Store.find(location)
    if store is None or not holds_recordings(store):
        what = "There is no store at" if store is None else "There are only clips in"
        raise StoreError(f"{what} {location}. Make an index of recordings with index.")
    catalog = read_catalog(store)
    finished = [line for line in catalog if line.steps is not None]
    if not finished:
        raise StoreError(f"No recording in {store} is finished. Run index again to go on.")
    if len(finished) < len(catalog):
        runner.say(
            f"Left out {len(catalog) - len(finished):,} recordings whose index is unfinished. "
            "Run index again to go on."
        )
    if replaced := [line.id for line in finished if is_replaced(line, store)]:
        runner.say(
            f"Other footage has replaced {name_some(replaced)}. The store describes what was there "
            "before, which cannot be shown or cut. Run index again to take in the new."
        )
    recordings = (line.in_store(store) for line in finished)
    return Index(store, [replace(r, path=None) if r.id in replaced else r for r in recordings])


def as_index(
    source: object,
    runner: Runner,
    *,
    store: Source | None = None,
    skip_bad: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> Index:
    """Open an index, or bring `store` up to date with a file or folder and return those."""
    if not isinstance(source, Index | str | os.PathLike):
        raise InputError(
            "Give a video, a folder of videos, or a store made by index, "
            f"not a {type(source).__name__}."
        )
    if isinstance(source, Index) or looks_like_store(source):
        if store is not None:
            raise InputError("--store goes with a video or a folder, and this is a store already.")
        if isinstance(source, Index):
            return source
        return open_index(Location(source, storage_options), runner)
    notes: list[str] = []
    found = footage_at(source, of_images=False, skip=looks_like_store, notes=notes)
    bad = {one.id: one.problem for one in found if isinstance(one, Unreadable)}
    if bad and not skip_bad:
        raise InputError(next(iter(bad.values())))
    root = Path(os.path.abspath(Path(source).expanduser()))  # noqa: PTH100 (links keep their names)
    if store is None:
        store = default_store(root)
        notes.append(f"Keeping the index in {store}.")
    for note in [*notes, *(f"Skipped {problem}" for problem in bad.values())]:
        runner.say(note)
    entries = [renamed(one, root) for one in found if isinstance(one, Entry)]
    done = index_entries(entries, Location(store, storage_options), runner, skip_bad=skip_bad)
    return Index(done.store, done.recordings, done.computed_seconds, bad | done.skipped)


def default_store(source: Path) -> Path:
    """Name a store after the footage: in the current folder, or beside it if that lies within."""
    parent = source.parent if Path.cwd().is_relative_to(source) else Path.cwd()
    return parent / f"{source.name if source.is_dir() else source.stem}-index.zarr"
