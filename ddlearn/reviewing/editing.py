"""The changes that a user can make to a store's annotations. Each is one step to undo."""

import hashlib
import math
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence

from ddlearn.detection.scoring import allowed_cells
from ddlearn.errors import InputError
from ddlearn.events import Box, Zones
from ddlearn.recordings.annotations import FOLDER, Annotations, Stretch, footage_of
from ddlearn.recordings.journal import Journal, Values
from ddlearn.recordings.marks import WATCHED, Marked
from ddlearn.recordings.stored import IndexedRecording
from ddlearn.store import Location

_CLASS_KEYS = "1234567890"
_LONGEST_NAME = 200
_DELETED: Values = {}  # it keeps its name, so that the table it came from cannot bring it back
_GONE = "That was removed meanwhile, in another tab or by undo."

Times = Sequence[float]


class Editor:
    """Checks changes and saves them. Recordings are named by their keys."""

    def __init__(self, location: Location, recordings: Mapping[str, IndexedRecording]) -> None:
        self._journal, self._recordings = Journal(location, FOLDER), recordings
        self._lock = threading.RLock()
        self._latest = Annotations(self._journal)

    def read(self) -> Annotations:
        """Return the annotations as they are in the store now."""
        with self._lock:
            self._journal.refresh()
            if self._latest.revision != self._journal.revision:
                self._latest = Annotations(self._journal)
            return self._latest

    def history(self) -> Values:
        """Return the revision, and the titles of the steps that undo and redo would take."""
        with self._lock:
            journal = self._journal
            undo, redo = (s[-1].title if s else None for s in (journal.done, journal.undone))
            lost = journal.damaged
            return {"revision": journal.revision, "undo": undo, "redo": redo, "damaged": lost}

    def recording(self, key: str) -> IndexedRecording:
        """Look a recording up."""
        if key not in self._recordings:
            raise InputError("The store has no such recording. Reload the page.")
        return self._recordings[key]

    def undo(self, revision: int) -> None:
        """Take back the last step, if the caller has seen it."""
        with self._lock:
            self._journal.reverse("undo", revision)

    def redo(self, revision: int) -> None:
        """Take the last undone step again."""
        with self._lock:
            self._journal.reverse("redo", revision)

    def decide(
        self,
        recording: str,
        label: str | None,
        start: float,
        end: float,
        box: Times | None = None,
        watched: Sequence[Times] = (),
    ) -> str:
        """Mark an event, or with no label say that nothing happens, and return the entry's name.

        `watched` is the time around it in which the user saw nothing else.
        """
        own, name = self.recording(recording), _new_name("stretch")
        stretch = _stretch(own, label, start, end, box)
        around = {_new_name("stretch"): _stretch(own, None, a, b)._asdict() for a, b in watched}

        def plan(now: Annotations) -> Values:
            _check_class(now, label)
            if any(_repeats(stretch, other) for other in now.stretches(own).values()):
                raise InputError(
                    "That is in the store already. Select it on the timeline to change it."
                )
            return {name: stretch._asdict()} | around

        self._change(f"{'mark' if label else 'background'} in {own.id}", plan)
        return name

    def adjust(self, recording: str, name: str, changes: Values) -> None:
        """Change any of a stretch's "label", "start", "end" and "box", and leave the rest."""
        own = self.recording(recording)

        def plan(now: Annotations) -> Values:
            if (old := now.stretches(own).get(name)) is None:
                raise InputError(_GONE)
            new = _stretch(own, *(changes.get(f, getattr(old, f)) for f in Stretch._fields[2:]))
            _check_class(now, new.label)
            return {name: new._asdict()} if new != old else {}

        self._change(f"change in {own.id}", plan)

    def delete(self, recording: str, name: str) -> None:
        """Remove a stretch or a zone."""
        own = self.recording(recording)

        def plan(now: Annotations) -> Values:
            if name not in now.stretches(own) and name not in now.zone_entries(own):
                raise InputError(_GONE)
            return {name: _DELETED}

        self._change(f"deletion in {own.id}", plan)

    def add_zone(self, recording: str, box: Times, ignore: bool) -> None:
        """Look only, or never, in a box of all recordings that have this one's size."""
        own = self.recording(recording)
        drawn = _within_frame(own, box)

        def plan(now: Annotations) -> Values:
            old = now.zones(own)
            zones = [*old.zones, *[drawn] * (not ignore)], [*old.ignore, *[drawn] * bool(ignore)]
            allowed_cells(Zones(*zones), own.grid, own.id)
            size = [own.grid.height, own.grid.width]
            return {_new_name("zone"): {"size": size, "box": drawn, "ignore": bool(ignore)}}

        self._change("new zone", plan)

    def add_classes(self, names: Sequence[str]) -> list[str]:
        """Return the entries of classes with these names, and make those that are missing."""
        names = [_class_name(name) for name in names]
        self._change("new class", lambda now: _new_classes(now.classes, names))
        entries = {one["name"]: entry for entry, one in self.read().classes.items()}
        return [entries[name] for name in names]

    def rename_class(self, label: str, name: str) -> None:
        """Give a class another name. It keeps its marks and its key."""
        name = _class_name(name)

        def plan(now: Annotations) -> Values:
            _check_class(now, label)
            if any(one["name"] == name for entry, one in now.classes.items() if entry != label):
                raise InputError(f"There is a class named {name!r} already.")
            return {label: now.classes[label] | {"name": name}}

        self._change(f"renaming to {name}", plan)

    def add_table(self, table: Sequence[Marked]) -> None:
        """Add what is new in a table. Rows that were added once keep any later correction."""

        def plan(now: Annotations) -> Values:
            rows = {name: row for one in table for name, row in self._new_rows(now, one)}
            change = _new_classes(now.classes, [row.label for row in rows.values() if row.label])
            entries = {one["name"]: entry for entry, one in (now.classes | change).items()}
            for name, row in rows.items():
                change[name] = row._replace(label=entries.get(row.label))._asdict()
            regrouped = (m for m in table if m.group not in (None, now.marked(m.recording).group))
            return change | {f"group/{one.recording.key}": one.group for one in regrouped}

        self._change("rows of a table", plan)

    def _new_rows(self, now: Annotations, one: Marked) -> Iterable[tuple[str, Stretch]]:
        own, held = one.recording, now.marked(one.recording)
        whole = [(0.0, own.seconds)] if one.watched is None else one.watched
        unseen = [
            t for t in whole if not any(a <= t[0] and t[1] <= b for a, b in held.watched or ())
        ]
        rows = [_stretch(own, *mark) for mark in one.marks if mark not in held.marks]
        for row in [*rows, *(_stretch(own, None, *times) for times in unseen)]:
            name = f"stretch/{hashlib.sha256(repr(row[:5]).encode()).hexdigest()[:16]}"
            if name not in self._journal.values:
                yield name, row

    def _change(self, title: str, plan: Callable[[Annotations], Values]) -> None:
        with self._lock:
            self._journal.change(title, lambda: plan(self.read()))


def _stretch(
    recording: IndexedRecording,
    label: str | None,
    start: float,
    end: float,
    box: Times | None = None,
) -> Stretch:
    if not all(isinstance(time, int | float) and math.isfinite(time) for time in (start, end)):
        raise InputError("A start and an end are numbers of seconds.")
    start, end = round(max(float(start), 0.0), 3), min(round(float(end), 3), recording.seconds)
    if end <= start:
        raise InputError("A stretch must end after it starts, and lie within its recording.")
    place = _within_frame(recording, box) if box is not None and label else None
    return Stretch(recording.key, footage_of(recording), label, start, end, place)


def _repeats(new: Stretch, old: Stretch) -> bool:
    """Two events of one class at one time are two only if the new one has a box of its own."""
    is_same_event = new.start < old.end and old.start < new.end and new.box in (None, old.box)
    return new == old or (new.label is not None and new.label == old.label and is_same_event)


def _within_frame(recording: IndexedRecording, box: Times) -> list[float]:
    x, y, width, height = Box.parse(box).rounded()
    width, height = min(width, recording.grid.width - x), min(height, recording.grid.height - y)
    if min(width, height) < 2:
        raise InputError("That box is too small, or outside the picture.")
    return [x, y, width, height]


def _check_class(now: Annotations, label: str | None) -> None:
    if label is not None and label not in now.classes:
        raise InputError(_GONE)


def _class_name(typed: str) -> str:
    name = str(typed).strip()
    if not 0 < len(name) <= _LONGEST_NAME or name == WATCHED:
        raise InputError(f"A class needs a name of 1 to {_LONGEST_NAME} characters, not {WATCHED}.")
    return name


def _new_classes(classes: Values, names: Iterable[str]) -> Values:
    taken = {field: {one[field] for one in classes.values()} for field in ("name", "key")}
    keys = (key for key in _CLASS_KEYS if key not in taken["key"])
    new = [name for name in dict.fromkeys(names) if name not in taken["name"]]
    return {_new_name("class"): {"name": name, "key": next(keys, None)} for name in new}


def _new_name(kind: str) -> str:
    return f"{kind}/{uuid.uuid4().hex[:16]}"
