"""The list of a store's recordings."""

from dataclasses import asdict, dataclass, field

from ddlearn.cells.grid import Grid
from ddlearn.errors import StoreError
from ddlearn.recordings.stored import GROUP, IndexedRecording
from ddlearn.store import Store

_COPIES = ("recordings-spare", "recordings")


@dataclass
class Listed:
    """One recording's line in the list.

    Attributes
    ----------
    number : int
        The name of its group.
    size, modified, fingerprint
        The file's bytes, time in nanoseconds and digest, as it was indexed.
    steps : int or None
        None until all of it is indexed.
    notes : list of str
    """

    number: int
    id: str
    path: str
    height: int
    width: int
    size: int
    modified: int
    fingerprint: str
    steps: int | None = None
    seconds: float = 0.0
    notes: list[str] = field(default_factory=list)

    def in_store(self, store: Store) -> IndexedRecording:
        """Return the reader and writer of its arrays."""
        key, grid = f"{GROUP}/{self.number}", Grid(self.height, self.width)
        length = self.steps or 0
        return IndexedRecording(store.location, key, self.id, self.path, grid, length, self.seconds)


def holds_recordings(store: Store) -> bool:
    """Tell an index of recordings from a store of clips."""
    return bool(store.location.children(GROUP))


def read_catalog(store: Store) -> list[Listed]:
    """Read the list, from its spare copy if need be."""
    for name in reversed(_COPIES):
        if (saved := store.record(name)) is not None:
            return [Listed(**line) for line in saved]
    if holds_recordings(store):
        raise StoreError(f"The list of recordings in {store} is damaged. Index into a new store.")
    return []


def save_catalog(store: Store, catalog: list[Listed]) -> None:
    """Write the list."""
    for name in _COPIES:
        store.save_record(name, [asdict(line) for line in catalog])
