"""The loop of looking, correcting and retraining on an index of recordings."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ddlearn.detection.alarms import level_of
from ddlearn.detection.searching import Query, query_of, search_recordings
from ddlearn.errors import InputError
from ddlearn.events import Box, Zones
from ddlearn.model import Detector
from ddlearn.parallel import Runner
from ddlearn.recordings.index import Index
from ddlearn.recordings.marks import Marked
from ddlearn.recordings.stored import IndexedRecording
from ddlearn.reviewing import queues
from ddlearn.reviewing.background import Background
from ddlearn.reviewing.editing import Editor
from ddlearn.reviewing.queues import QueueEntry
from ddlearn.reviewing.scanning import Finder, Focus, Scan, learn_usual
from ddlearn.reviewing.training import DetectorTraining, Report, train

if TYPE_CHECKING:
    from distributed import Client


class Workbench:
    """A store's annotations, its model, and the work that keeps the model's scores up to date.

    Attributes
    ----------
    recordings : dict of str to IndexedRecording
    editor : Editor
    background : Background
    training : DetectorTraining or None
    scan : Scan or None
    focus : (str, float)
        What is on show, which is scanned first.
    version : int
        It grows whenever there are new scores or hits to show.
    """

    def __init__(
        self, index: Index, model: Detector | None, table: Sequence[Marked], client: Client | None
    ) -> None:
        self.store = index._store
        self.recordings = {recording.key: recording for recording in index._recordings}
        self.editor = Editor(self.store.location, self.recordings)
        self.editor.add_table(table)
        self.training = DetectorTraining.load(self.store)
        if model is not None:
            names = model.classes.tolist()
            labels = self.editor.add_classes(names) if model.method == "events" else [None]
            self.training = DetectorTraining(model, labels, previous=self._last_report())  # type: ignore[arg-type]
        self.scan: Scan | None = None
        self.focus: Focus = (next(iter(self.recordings)), 0.0)
        self.version = 0
        self._activity: dict[str, np.ndarray] = {}
        self._similar: list[QueueEntry] = []
        self._followed = -1  # the revision whose zones were last compared with the scan's
        self._rescanning = threading.RLock()
        self.background = Background(("train", "search", "scan"), client)
        self.background.start("scan", self._begin)

    def activity(self, recording: IndexedRecording) -> np.ndarray:
        """Return the share of the frame that changes at each step."""
        if recording.key not in self._activity:
            self._activity[recording.key] = recording.series("activity")
        return self._activity[recording.key]

    def queue(self, kind: str = "useful", threshold: float = 0.5) -> list[QueueEntry]:
        """Return the "useful" things to look at, the "found", the "similar" or the "mistakes"."""
        annotations, scan, level = self.editor.read(), self.scan, level_of(threshold)
        marked = {key: annotations.marked(one) for key, one in self.recordings.items()}
        if kind == "mistakes":
            mistakes = self.training.mistakes if self.training else ()
            return [one for one in mistakes if one.recording in marked]
        if kind == "similar":
            return queues.apart(c for c in self._similar if queues.is_open(c, marked[c.recording]))
        every = list(marked.values())
        if kind == "found":
            return queues.highest(scan, every, level, only_alarms=True) if scan else []
        if scan is None:
            ranked = []
        elif None in scan.finder.labels:
            ranked = queues.highest(scan, every, level, only_alarms=False)
        else:
            ranked = queues.most_doubtful(scan, every, level)
        if len(ranked) < queues.LENGTH:
            busy = queues.busiest(every, self._activity)
            ranked += [one for one in busy if queues.is_open(one, marked[one.recording])]
        return queues.apart(ranked)

    def retrain(self) -> None:
        """Start training. The held-out figures come first, and then the scan."""
        self.background.start("train", self._train)
        if self.scan is None:  # learning what is usual cannot pause, so it must start over
            self.background.start("scan", self._begin)

    def search(
        self, recording: str, start: float, end: float, box: Sequence[float] | None = None
    ) -> None:
        """Start filling the queue of what is "similar" to a stretch."""
        own = self.editor.recording(recording)
        query = query_of(own, start, end, Box.parse(box) if box else None)
        self._similar = []
        example = QueueEntry(recording, start, end, "example")
        self.background.start("search", partial(self._search, query, example, self._similar))

    def follow_zones(self) -> None:
        """Scan again if the zones have changed."""
        with self._rescanning:
            revision = self.editor.read().revision
            if revision != self._followed and self.scan and self.scan.zones != self._zones():
                self._rescan(self.scan.finder)
            self._followed = revision

    def _begin(self, runner: Runner) -> Iterator[None]:
        runner.reach(self.store)
        for recording in self.recordings.values():
            self.activity(recording)
            self.version += 1
        yield None
        if self.training:
            self._rescan(Finder(self.training.detector._scorer, self.training.labels, {}))
            return
        with suppress(InputError):  # with too little footage, the queue goes by activity
            self._rescan(learn_usual(list(self.recordings.values()), runner))

    def _train(self, runner: Runner) -> Iterator[None]:
        runner.reach(self.store)
        recordings = list(self.recordings.values())
        self.training = training = train(
            self.editor.read(), recordings, self._last_report(), runner
        )
        self._rescan(Finder(training.detector._scorer, training.labels, {}))
        training.save(self.store)
        yield None

    def _search(
        self, query: Query, example: QueueEntry, hits: list[QueueEntry], runner: Runner
    ) -> Iterator[float]:
        order = sorted(self.recordings.values(), key=lambda one: one.key != example.recording)
        for count, own in enumerate(order, start=1):
            found = [
                QueueEntry(own.key, h.start, h.end, "similar", None, h.score, h.box.rounded())
                for h in search_recordings(query, [own], queues.LENGTH, runner)
                if own.key != example.recording or h.end <= example.start or example.end <= h.start
            ]
            hits[:] = sorted([*hits, *found], key=lambda one: -(one.confidence or 0))
            self.version += 1
            yield count / len(order)

    def _rescan(self, finder: Finder) -> None:
        with self._rescanning:
            self.scan = scan = Scan(finder, list(self.recordings.values()), self._zones())
            self.version += 1
            self.background.start("scan", partial(self._scan, scan))

    def _scan(self, scan: Scan, runner: Runner) -> Iterator[float]:
        for share in scan.run(runner, lambda: self.focus):
            self.version += 1
            yield share

    def _zones(self) -> dict[str, Zones]:
        annotations = self.editor.read()
        return {key: annotations.zones(one) for key, one in self.recordings.items()}

    def _last_report(self) -> Report | None:
        return (self.training.report or self.training.previous) if self.training else None
