"""Deciding whether a file is new to a store, or one of its recordings: moved, grown or replaced."""

import itertools
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ddlearn.errors import InputError, StoreError
from ddlearn.recordings.catalog import Listed
from ddlearn.recordings.footage import FootageFile
from ddlearn.recordings.recording import Log
from ddlearn.sources import Entry, open_entry
from ddlearn.sources.entry import naming
from ddlearn.sources.folders import children, is_item
from ddlearn.sources.video.file import VideoFile
from ddlearn.store import Store

UNSETTLED_STEPS = 5
"""The last frames of a file that is still being written may change as more arrive."""

_PROBES = 4


class Inspected(NamedTuple):
    """A file's size, time and digest, and how it opens; or why it does not."""

    size: int = 0
    modified: int = 0
    fingerprint: str = ""
    footage: FootageFile | None = None
    problem: str | None = None


def is_untouched(line: Listed) -> bool:
    """Tell, without reading it, that a finished recording's file is as it was."""
    path = Path(line.path)
    return line.steps is not None and path.is_file() and _stamp(path) == (line.size, line.modified)


def is_replaced(line: Listed, store: Store) -> bool:
    """Tell whether other footage lies at a recording's path, as when a recorder reuses a name."""
    try:
        if _stamp(Path(line.path)) == (line.size, line.modified):
            return False
        found = inspect(open_entry(line.path))
    except (OSError, InputError):  # whatever needs the file says that it is gone
        return False
    is_other = found.footage is not None and found.fingerprint != line.fingerprint
    return is_other and not _has_grown(line, found, store)


def inspect(entry: Entry) -> Inspected:
    """Open a file. The stamp is taken first, so that any later growth is seen next time."""
    try:
        with naming(entry.id):
            stamp = _stamp(Path(str(entry.path)))
        return Inspected(*stamp, entry.fingerprint(), FootageFile.open(entry))
    except InputError as error:
        return Inspected(problem=str(error))


class Admission:
    """Enters files in a store's catalog, each at a cost that does not grow with the catalog."""

    def __init__(self, catalog: list[Listed], store: Store) -> None:
        self._catalog, self._store = catalog, store
        self._numbers = itertools.count(1 + max((line.number for line in catalog), default=-1))
        self._by_path = {line.path: line for line in catalog}
        self._ids = {line.id for line in catalog}
        self._by_fingerprint: dict[str, list[Listed]] = defaultdict(list)
        for line in catalog:
            self._by_fingerprint[line.fingerprint].append(line)

    def admit(self, found: Inspected) -> tuple[Listed, str | None]:
        """Return the file's line, brought up to date, and a note if it needs one."""
        assert found.footage is not None
        footage, path, note = found.footage, str(found.footage.path), None
        line = self._by_path.get(path) or next(
            (one for one in self._by_fingerprint[found.fingerprint] if _has_moved(one, found)), None
        )
        if line is None:
            line = Listed(
                next(self._numbers), self._take_id(footage.id, path), path, 0, 0, 0, 0, ""
            )
            self._catalog.append(line)
            if line.id != footage.id:
                note = f"The store has another {footage.id}. In its tables, call this {line.id}."
        elif line.fingerprint != found.fingerprint:
            if not _has_grown(line, found, self._store):
                self._forget(line)
                note = f"{footage.id} is not the footage that was indexed, so it is indexed afresh."
            line.steps = None
        elif _may_be_edited(line, found):
            self._forget(line)
            note = f"{footage.id} has been written to, so it is indexed afresh."
        if Path(line.path).name != Path(path).name:
            self._ids.discard(line.id)
            line.id = self._take_id(footage.id, path)
        self._by_path.pop(line.path, None)
        self._by_path[path] = line
        line.path, line.height, line.width = path, footage.grid.height, footage.grid.width
        line.size, line.modified, line.fingerprint = found.size, found.modified, found.fingerprint
        return line, note

    def _forget(self, line: Listed) -> None:
        self._store.location.delete(line.in_store(self._store).key)
        line.notes, line.seconds, line.steps = [], 0.0, None

    def _take_id(self, wanted: str, path: str) -> str:
        """Put folders before a name that another camera's file already has."""
        parts = Path(path).parts
        longer = ("/".join(parts[-n:]) for n in range(wanted.count("/") + 2, len(parts)))
        self._ids.add(name := next((n for n in (wanted, *longer) if n not in self._ids), path))
        return name


def _stamp(path: Path) -> tuple[int, int]:
    """Return a file's size and time. Those of a folder are its count and its latest file's."""
    if path.is_dir():
        times = [child.stat().st_mtime_ns for child in children(path) if is_item(child)]
        return len(times), max(times, default=0)
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _may_be_edited(line: Listed, found: Inspected) -> bool:
    """Raw frames can change where the digest does not look. Encoding a video changes all of it."""
    assert found.footage is not None
    reader = found.footage.entry.reader
    is_rewritten = line.path == found.footage.path and line.modified != found.modified
    return is_rewritten and not isinstance(reader, VideoFile) and reader.stamp() is not None


def _has_moved(line: Listed, found: Inspected) -> bool:
    """A project that was copied with its store has the same files under the same names."""
    assert found.footage is not None
    return line.fingerprint == found.fingerprint and (
        line.id == found.footage.id or not Path(line.path).exists()
    )


def _has_grown(line: Listed, found: Inspected, store: Store) -> bool:
    """Compare pixels at a few places, since closing or copying a video rewrites its bytes."""
    assert found.footage is not None
    stored = line.in_store(store)
    if found.size <= line.size or found.footage.grid != stored.grid:
        return False
    try:
        done = np.flatnonzero(stored.series("activity") >= 0)[:-UNSETTLED_STEPS]
        checksums = stored.series("checksum")
    except StoreError:
        return False
    for step in np.unique(done[np.linspace(0, len(done) - 1, min(len(done), _PROBES), dtype=int)]):
        now = next(found.footage.describe(int(step), step + 1, Log()), None)
        if now is None or now.checksums[0] != checksums[step]:
            return False
    return True


def renamed(entry: Entry, source: Path) -> Entry:
    """Name a file by its path below the folder that was given."""
    path = Path(str(entry.path))
    return replace(entry, id=path.name if path == source else path.relative_to(source).as_posix())
