"""Training on the annotations, and keeping the result in the store for the next start."""

import base64
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from ddlearn.api.recordings import train_detector
from ddlearn.detection.alarms import confidence_of, level_of
from ddlearn.detection.counting import Track, count_events, tracks_of
from ddlearn.detection.templates import EventScorer
from ddlearn.errors import InputError
from ddlearn.model import Detector, load_model
from ddlearn.parallel import Runner
from ddlearn.recordings.annotations import Annotations
from ddlearn.recordings.stored import IndexedRecording
from ddlearn.reviewing.queues import LENGTH, QueueEntry
from ddlearn.store import Store

THRESHOLDS = [n / 20 for n in range(1, 20)]

_RECORD = "review-model"

Report = dict[str, Any]


class DetectorTraining(NamedTuple):
    """A detector, with how it and the one before it did on held-out footage.

    Attributes
    ----------
    detector : Detector
    labels : list of str or None
        The class's entry for each of its labels; None for "unusual".
    report, previous : dict, optional
        A model that the user brought has none.
    mistakes : list of QueueEntry
    """

    detector: Detector
    labels: Sequence[str | None]
    report: Report | None = None
    previous: Report | None = None
    mistakes: Sequence[QueueEntry] = ()

    @classmethod
    def load(cls, store: Store) -> Self | None:
        """Return the last training on a store, if there is one."""
        if (saved := store.record(_RECORD)) is None:
            return None
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "saved.model")).write_bytes(base64.b64decode(saved["detector"]))
            saved["detector"] = load_model(path)
        return cls(**saved | {"mistakes": [QueueEntry(*one) for one in saved["mistakes"]]})

    def save(self, store: Store) -> None:
        """Keep it in the store, in one write."""
        model = base64.b64encode(self.model_file({})).decode()
        store.save_record(_RECORD, self._asdict() | {"detector": model})

    def model_file(self, names: Mapping[str, str]) -> bytes:
        """Return the model as a file, with the present `names` of its classes."""
        detector, scorer = self.detector, self.detector._scorer
        if isinstance(scorer, EventScorer):
            new = {
                old: names.get(own or "", old)
                for old, own in zip(scorer.labels, self.labels, strict=True)
            }
            held_out = {new[old]: x for old, x in detector.settings["held_out"].items()}
            templates = [replace(one, label=new[one.label]) for one in scorer.templates]
            settings = detector.settings | {"held_out": held_out}
            detector = Detector(
                replace(scorer, templates=templates), settings, detector._signatures
            )
        with tempfile.TemporaryDirectory() as folder:
            detector.save(path := Path(folder, "saved.model"))
            return path.read_bytes()


def train(
    annotations: Annotations,
    recordings: Sequence[IndexedRecording],
    previous: Report | None,
    runner: Runner,
) -> DetectorTraining:
    """Learn the marks against the watched time, and nothing from the rest."""
    started = time.monotonic()
    marked = [one for one in map(annotations.marked, recordings) if one.watched]
    if not any(one.marks for one in marked):
        raise InputError("Mark an event first, or accept one from the queue.")
    if not any(one.background(margin=1).any() for one in marked) and len(annotations.classes) < 2:
        raise InputError("Training needs some background too. Select a stretch, and press N.")
    detector, trained = train_detector(marked, runner)
    entries = {one["name"]: entry for entry, one in annotations.classes.items()}
    tracks = tracks_of(marked, trained.scorer.labels, trained.held_out)
    report = {
        "revision": annotations.revision,
        "watched": detector.settings["seconds"],
        "notes": trained.notes,
        "thresholds": [
            {"threshold": one} | count_events(tracks, level_of(one), intervals=False)
            for one in THRESHOLDS
        ],
        "seconds": round(time.monotonic() - started, 1),
    }
    mistakes = [one for track in tracks for one in _mistakes(track, entries[track.label])]
    mistakes.sort(key=lambda one: -abs((one.confidence or 0) - 0.5))
    labels = [entries[name] for name in trained.scorer.labels]
    return DetectorTraining(detector, labels, report, previous, mistakes[:LENGTH])


def _mistakes(track: Track, label: str) -> Iterator[QueueEntry]:
    key, (times, scores) = track.marked.recording.key, track.alarms(0.0)
    is_true, was_found = track.matches(times)
    for start, end in track.marks[~was_found].tolist():
        yield QueueEntry(key, start, end, "missed", label)
    for (start, end), score in zip(times[~is_true].tolist(), scores[~is_true], strict=True):
        yield QueueEntry(
            key, start, end, "false alarm", label, round(float(confidence_of(score)), 3)
        )
