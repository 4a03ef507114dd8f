"""What users have decided about a store's recordings. See docs/formats.md."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ddlearn.events import Box, Zones
from ddlearn.recordings.journal import Journal, Values
from ddlearn.recordings.marks import WATCHED, Mark, Marked
from ddlearn.recordings.stored import IndexedRecording

FOLDER = "records/review"
TABLE_COLUMNS = ("file", "label", "start", "end", *Box._fields, "group")


class Stretch(NamedTuple):
    """A marked event, or without a `label` time that was watched.

    Attributes
    ----------
    recording : str
        Its key in the store.
    footage : int
        The checksum of its first step, since other footage may come to take that key.
    label : str or None
        The name of a class's entry, which outlasts a renaming.
    start, end : float
    box : list of float, optional
    """

    recording: str
    footage: int
    label: str | None
    start: float
    end: float
    box: list[float] | None = None


class Annotations:
    """A journal's values as they were at one revision.

    Attributes
    ----------
    revision : int
    classes : dict of str to dict
        Each class's "name" and its "key" on the keyboard, by the name of its entry.
    """

    def __init__(self, journal: Journal) -> None:
        self.revision, self._values = journal.revision, dict(journal.values)
        self.classes = self._entries("class")
        self._zones = self._entries("zone")
        self._stretches: dict[str, dict[str, Stretch]] = defaultdict(dict)
        for name, value in self._entries("stretch").items():
            self._stretches[value["recording"]][name] = Stretch(**value)

    def stretches(self, recording: IndexedRecording) -> dict[str, Stretch]:
        """Return a recording's marks and watched stretches, by the names of their entries."""
        own = self._stretches.get(recording.key, {})
        return {name: one for name, one in own.items() if one.footage == footage_of(recording)}

    def is_outdated(self, recording: IndexedRecording) -> bool:
        """Tell whether there are stretches of footage that this recording has replaced."""
        return len(self.stretches(recording)) < len(self._stretches.get(recording.key, ()))

    def zone_entries(self, recording: IndexedRecording) -> Values:
        """Return the zones that were drawn on any recording of this size."""
        size = [recording.grid.height, recording.grid.width]
        return {name: zone for name, zone in self._zones.items() if zone["size"] == size}

    def zones(self, recording: IndexedRecording) -> Zones:
        """Return where to look in a recording."""
        drawn = self.zone_entries(recording).values()
        return Zones(*([z["box"] for z in drawn if z["ignore"] == kind] for kind in (False, True)))

    def marked(self, recording: IndexedRecording) -> Marked:
        """Return a recording as training takes it. The time of a mark counts as watched."""
        own = sorted(self.stretches(recording).values(), key=lambda one: one.start)
        marks = [
            Mark(self.classes[label]["name"], start, end, Box(*box) if box else None)
            for _, _, label, start, end, box in own
            if label in self.classes
        ]
        group = self._values.get(f"group/{recording.key}")
        return Marked(recording, marks, group, united((one.start, one.end) for one in own))

    def table(self, recordings: Sequence[IndexedRecording]) -> Iterator[dict[str, Any]]:
        """Yield the rows of an event table, which `read_marks` turns into the same `Marked`."""
        for one in map(self.marked, recordings):
            watched = [Mark(WATCHED, *stretch) for stretch in one.watched or ()]
            about = {"file": one.recording.id, "group": one.group}
            if one.watched == [(0, one.recording.seconds)]:  # as a table says without those rows
                watched = []
                yield from [about] * (not one.marks)
            for label, start, end, box in [*one.marks, *watched]:
                times = {"label": label, "start": start, "end": end}
                yield about | times | (box._asdict() if box else {})

    def _entries(self, kind: str) -> Values:
        prefix = f"{kind}/"
        return {name: x for name, x in self._values.items() if x and name.startswith(prefix)}


def united(stretches: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """Join stretches that touch or overlap."""
    joined: list[tuple[float, float]] = []
    for start, end in sorted(stretches):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(joined.pop()[1], end)
        joined.append((start, end))
    return joined


@functools.lru_cache(maxsize=2**16)
def footage_of(recording: IndexedRecording) -> int:
    """Return a number that follows a recording as it grows or moves, but not if it is replaced."""
    return int(recording.array("checksum")[0])  # type: ignore[arg-type]
